"""Snowflake stores a scheduled DMF's NULL as 0. Our own DMFs never return NULL, but that of a ``type: dmf`` may."""

from __future__ import annotations

from airflow_dq_provider.adapters.snowflake.metadata import TableMetadata
from airflow_dq_provider.dmf.compile.compiler import Dmf
from airflow_dq_provider.dmf.compile.encoding import Encoding
from airflow_dq_provider.dmf.results.results_query import StoredResult
from airflow_dq_provider.model.assertion import DmfAssertion


def may_return_null(dmf: Dmf) -> bool:
    """Whether a stored 0 could be wrong, and a query could tell. For a count it is right even on an empty table."""
    assertion = dmf.bound.assertion
    if not isinstance(assertion, DmfAssertion):
        return False
    return not (assertion.system_name.endswith(("_COUNT", "ACCEPTED_VALUES")) or assertion.only_scheduled)


def stands_for_null(dmf: Dmf, row: StoredResult, table: TableMetadata | None) -> bool:
    """Whether the row is certain to be a NULL: a system DMF, such as NULL_PERCENT or MIN, ran on an empty table."""
    return _is_unclear_zero(dmf, row) and bool(_system_name(dmf)) and _rows_when_measured(row, table) == 0


def may_stand_for_null(dmf: Dmf, row: StoredResult, table: TableMetadata | None) -> bool:
    """Whether it takes a query to tell. MIN is NULL on a column of NULLs, and a share only on an empty table.

    Someone's own function is trusted on a table with rows, or each of its usual results would cost a query.
    """
    name = _system_name(dmf)
    needs_only_rows = not name or name.endswith("_PERCENT")
    return _is_unclear_zero(dmf, row) and not (needs_only_rows and _rows_when_measured(row, table))


def _is_unclear_zero(dmf: Dmf, row: StoredResult) -> bool:
    return may_return_null(dmf) and Encoding.PLAIN.decode(row.value).value == 0


def _system_name(dmf: Dmf) -> str:
    assertion = dmf.bound.assertion
    return assertion.system_name if isinstance(assertion, DmfAssertion) else ""


def _rows_when_measured(row: StoredResult, table: TableMetadata | None) -> int | None:
    return table.rows if table and table.changed <= row.covers else None
