"""Finds and takes over the DMFs that DataHub's own compiler made for assertions with the same ids as ours."""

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


def _leftovers(account: AccountState) -> Iterator[tuple[Dmf, Association]]:
    """Yield each DMF with the association that DataHub's compiler made for it.

    That compiler writes no expectations, so an association that has any is ours or a user's, and is skipped.
    """
    for table, entry in account.desired.tables.items():
        without_expectations = {
            a.target.function.name: a for a in account.attached.get(table, {}).values() if not a.expectations
        }
        yield from (
            (dmf, without_expectations[_function_name(dmf)])
            for dmf in entry.dmfs
            if _function_name(dmf) in without_expectations
        )


def leftover_warnings(account: AccountState) -> list[Problem]:
    return [
        warning(
            dmf.bound.assertion.location,
            f"DataHub's compiler left {association.target} on {dmf.bound.table.name}. It goes on running and billing "
            "beside ours. Pass --adopt-datahub to replace it.",
        )
        for dmf, association in _leftovers(account)
    ]


def adopt(account: AccountState, warehouse: SnowflakeAdapter) -> AccountState:
    """Return the account state with DataHub's DMFs marked as ours and outdated, so that the plan replaces them."""
    settings, leftovers = account.project.settings, list(_leftovers(account))
    names = {_function_name(dmf) for dmf in account.desired.dmfs}
    schemas = {settings.require_dmf_schema(), *(SchemaName(*a.target.function[:2]) for _, a in leftovers)}
    adopted: dict[ObjectName, list[Signature | None]] = {}
    for schema in sorted(schemas):
        for row in warehouse.query(f"SHOW DATA METRIC FUNCTIONS IN SCHEMA {schema} STARTS WITH '{DATAHUB_PREFIX}'"):
            types = _ARGUMENTS.search(row["ARGUMENTS"])
            # A function with a signature was made by airflow-dq, though perhaps for another project.
            if row["NAME"] in names and types and not Signature.read(row["DESCRIPTION"] or ""):
                signature = Signature(settings.owner, "adopted", (types[1],))
                adopted.setdefault(schema.object(row["NAME"]), []).append(signature)
    attached = {table: dict(associations) for table, associations in account.attached.items()}
    for dmf, association in leftovers:
        if association.target.function in adopted:
            claimed = replace(association, expectations=(Expectation("DataHub's", "", dmf.tag),))
            attached[dmf.bound.table.name][association.target] = claimed
    functions = {name: [*filter(None, account.functions.get(name, ())), *more] for name, more in adopted.items()}
    return replace(account, attached=attached, functions={**account.functions, **functions})
