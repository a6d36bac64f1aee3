"""Reads Soda's checks: SodaCL files (Soda 3) and contracts (Soda 4)."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from airflow_dq_provider.model.problems import Problem
from airflow_dq_provider.spec.importers.base import Check, Context, unsupported, yaml_documents
from airflow_dq_provider.spec.importers.soda.checks import Section, read_checks
from airflow_dq_provider.spec.importers.soda.contracts import (
    Place,
    is_contract_check,
    read_contract,
    read_contract_checks,
)
from airflow_dq_provider.spec.importers.soda.identity import numbered, with_stated_id
from airflow_dq_provider.spec.importers.soda.options import Options
from airflow_dq_provider.spec.importers.soda.sodacl import read_sodacl
from airflow_dq_provider.spec.importers.soda.variables import ContractVariables, Variables
from airflow_dq_provider.spec.nodes import Members, Node, node_of

__all__ = ["read", "table_checks"]


def read(path: Path, context: Context) -> Iterator[Check | Problem]:
    """Yield the checks of a file, or of a folder of files, and whatever cannot be carried over."""
    for one in numbered(_read(path, context)):
        yield with_stated_id(one) if isinstance(one, Check) else one


def _read(path: Path, context: Context) -> Iterator[Check | Problem]:
    sodacl: list[Members] = []
    for document in yaml_documents(path):
        if isinstance(document, Problem):
            yield document
        elif not isinstance(document.value, dict):
            reason = "Soda expects sections here. Start the checks with 'checks for TABLE:'."
            yield unsupported(document.location, Path(document.file).name, reason)
        elif "dataset" in document.value:
            yield from read_contract(document.value, context)
        elif not document.value.keys() >= {"type", "connection"}:  # That is a data source of Soda 4.
            sodacl.append(document.value)
    yield from read_sodacl(sodacl, context)


def table_checks(node: Node, entity: str, context: Context, column: str | None = None) -> Iterator[Check | Problem]:
    """Yield the checks of one table, or of one of its columns, that a file of another format holds.

    ``node`` is a check of SodaCL or of Soda 4, a list of them, or ``checks`` sections. Whatever table those name, the
    checks are on ``entity``.
    """
    variables = ContractVariables(context)
    of_column = Options.of(node_of({"name": column}, node.location), "column", variables) if column else None
    place, section = Place(Options({}, variables), of_column, entity), Section(Variables(context), entity)
    yield from numbered(
        one
        for item in _items(node)
        for one in (read_contract_checks([item], place) if is_contract_check(item) else read_checks([item], section))
    )


def _items(node: Node) -> list[Node]:
    if isinstance(node.value, dict) and node.value and all(key.startswith("checks") for key in node.value):
        return [item for _, section in node.value.values() for item in _items(section)]
    return node.value if isinstance(node.value, list) else [node]
