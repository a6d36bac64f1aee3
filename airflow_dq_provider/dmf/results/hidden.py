"""Tells a DMF that our role may not see from one that is gone. Snowflake leaves both out of its lists, silently."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from airflow_dq_provider.adapters.snowflake import SnowflakeAdapter
from airflow_dq_provider.adapters.snowflake.refusals import is_denied
from airflow_dq_provider.dmf.deploy.account_state import AccountState
from airflow_dq_provider.dmf.deploy.associations import CALLS_A_UNION
from airflow_dq_provider.dmf.deploy.error_messages import SEE_DOCTOR
from airflow_dq_provider.history.entries import Entry
from airflow_dq_provider.model.batches import batches, isolate_failures
from airflow_dq_provider.model.errors import ServiceError, StatementError
from airflow_dq_provider.model.names import ObjectName


def hidden_dmfs(account: AccountState, bindings: Iterable[Entry], warehouse: SnowflakeAdapter) -> dict[str, str]:
    """Return why our role cannot see an assertion's DMF, by the assertion's id, where a grant is what is missing."""
    unseen = {match.dmf.bound.assertion.id: match.dmf for match in account.all_matches() if not match.association}
    tables = {dmf.bound.table.name for dmf in unseen.values()} - {name for name, on in account.attached.items() if on}
    unreadable = _unreadable(warehouse, sorted(tables))
    reasons = {
        own: f"this role lacks SELECT on {dmf.bound.table.name}, so it cannot see the table's DMFs. {SEE_DOCTOR}"
        for own, dmf in unseen.items()
        if dmf.bound.table.name in unreadable
    }
    for binding in (one for one in bindings if one.status == "open" and one.assertion_id in unseen):
        # We never drop a function before its bindings are closed.
        if "function" in binding.detail and (name := ObjectName(*binding.detail["function"])) not in account.functions:
            reason = f"this role lacks USAGE on its DMF, {name}, unless someone has dropped that. {SEE_DOCTOR}"
            reasons.setdefault(binding.assertion_id, reason)
    return reasons


def _unreadable(warehouse: SnowflakeAdapter, tables: Sequence[ObjectName]) -> set[ObjectName]:
    def select_nothing(some: Sequence[ObjectName]) -> list[ObjectName]:
        warehouse.query(" UNION ALL ".join(f"SELECT 1 FROM {table} WHERE FALSE" for table in some))
        return []

    def refused(table: ObjectName, error: ServiceError) -> list[ObjectName]:
        return [table] if isinstance(error, StatementError) and is_denied(error) else []

    parts = (isolate_failures(select_nothing, batch, refused) for batch in batches(tables, CALLS_A_UNION))
    return {table for part in parts for table in part}
