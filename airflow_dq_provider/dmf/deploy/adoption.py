"""What DataHub's own compiler left behind for the ids that the files have."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from airflow_dq_provider.adapters.snowflake import SnowflakeAdapter
from airflow_dq_provider.dmf.compile.compiler import Dmf
from airflow_dq_provider.dmf.compile.naming import DATAHUB_PREFIX, Signature
from airflow_dq_provider.dmf.deploy.account_state import AccountState
from airflow_dq_provider.dmf.deploy.associations import Association, Expectation
from airflow_dq_provider.model.names import ObjectName, SchemaName
from airflow_dq_provider.model.problems import Problem, warning

_ARGUMENTS = re.compile(r"\(\s*TABLE\s*\((.*)\)\s*\)\s*RETURN", re.DOTALL)


def _function_name(dmf: Dmf) -> str:
    return DATAHUB_PREFIX + dmf.bound.assertion.id.upper()


def _leftovers(found: AccountState) -> Iterator[tuple[Dmf, Association]]:
    """DataHub's compiler writes no expectations, so one that has any is someone's own, or ours."""
    for table, entry in found.desired.tables.items():
        bare = {a.target.function.name: a for a in found.attached.get(table, {}).values() if not a.expectations}
        yield from ((dmf, bare[_function_name(dmf)]) for dmf in entry.dmfs if _function_name(dmf) in bare)


def leftover_warnings(found: AccountState) -> list[Problem]:
    return [
        warning(
            dmf.bound.assertion.location,
            f"DataHub's compiler left {association.target} on {dmf.bound.table.name}. It goes on running and billing "
            "beside ours. Pass --adopt-datahub to replace it.",
        )
        for dmf, association in _leftovers(found)
    ]


def adopt(found: AccountState, warehouse: SnowflakeAdapter) -> AccountState:
    """The survey as it would be had we made those ourselves, in an outdated form. Planning then replaces them."""
    settings, leftovers = found.project.settings, list(_leftovers(found))
    names = {_function_name(dmf) for dmf in found.desired.dmfs}
    schemas = {settings.require_dmf_schema(), *(SchemaName(*a.target.function[:2]) for _, a in leftovers)}
    adopted: dict[ObjectName, list[Signature | None]] = {}
    for schema in sorted(schemas):
        for row in warehouse.query(f"SHOW DATA METRIC FUNCTIONS IN SCHEMA {schema} STARTS WITH '{DATAHUB_PREFIX}'"):
            types = _ARGUMENTS.search(row["ARGUMENTS"])
            # One with a signature is of this tool, though perhaps of another project.
            if row["NAME"] in names and types and not Signature.read(row["DESCRIPTION"] or ""):
                signature = Signature(settings.owner, "adopted", (types[1],))
                adopted.setdefault(schema.object(row["NAME"]), []).append(signature)
    attached = {table: dict(associations) for table, associations in found.attached.items()}
    for dmf, association in leftovers:
        if association.target.function in adopted:
            claimed = replace(association, expectations=(Expectation("DataHub's", "", dmf.claim),))
            attached[dmf.bound.table.name][association.target] = claimed
    functions = {name: [*filter(None, found.functions.get(name, ())), *more] for name, more in adopted.items()}
    return replace(found, attached=attached, functions={**found.functions, **functions})
