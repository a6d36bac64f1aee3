"""Recognises a dbt, Soda or ODCS file in a project, so that the error can say how to read it."""

from __future__ import annotations

from airflow_dq_provider.model.problems import Problem
from airflow_dq_provider.spec.nodes import Members, Node
from airflow_dq_provider.spec.shapes import child

_OURS = frozenset(("assertions", "publications", "rules"))
_DBT = frozenset(("models", "sources", "seeds", "snapshots", "unit_tests", "exposures", "config-version", "profile"))
_SODA = ("checks for ", "for each dataset ", "for each table ", "configurations for ", "filter ")
_ADVICE = "or list it under 'include' in dq.yml"


def foreign_file_problem(document: Node) -> Problem | None:
    members = document.value
    if not isinstance(members, dict) or not _OURS.isdisjoint(members):
        return None
    if child(document, "kind").value == "DataContract" or members.keys() >= {"apiVersion", "schema"}:
        return Problem(document.location, f"this is an ODCS data contract. Pass --from odcs, {_ADVICE}.")
    if not _DBT.isdisjoint(members) or members.keys() >= {"metadata", "nodes"}:
        message = f"this is a file of dbt. Pass --from dbt with the dbt project's folder or manifest.json, {_ADVICE}."
        return Problem(document.location, message)
    if _is_soda(members):
        return Problem(document.location, f"these checks are written for Soda. Pass --from soda, {_ADVICE}.")
    return None


def _is_soda(members: Members) -> bool:
    return "checks" in members or members.keys() >= {"dataset", "columns"} or any(k.startswith(_SODA) for k in members)
