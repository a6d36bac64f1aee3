"""``--show-rows``: fetches some of the rows behind a failure."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

from airflow_dq_provider.adapters.base import Adapter
from airflow_dq_provider.metrics.binding import BoundAssertion
from airflow_dq_provider.metrics.catalog import COPIES
from airflow_dq_provider.model.errors import ServiceError
from airflow_dq_provider.model.result import Result


def with_rows(result: Result, bound: BoundAssertion, adapter: Adapter, count: int) -> Result:
    query = result.rows_query
    if bound.statement:  # It may have a LIMIT of its own.
        query = "SELECT * FROM " + bound.dialect.subquery(f"\n{query}\n")
    try:
        rows = adapter.query(f"{query} LIMIT {int(count)}", exact_names=True)
    except ServiceError as error:
        message = f"{result.verdict.message}; its rows could not be read: {error}"
        return replace(result, verdict=replace(result.verdict, message=message))
    ours = {COPIES, COPIES.lower()} - bound.table.columns.keys()
    shown = [{name: _showable(value) for name, value in row.items() if name not in ours} for row in rows]
    return replace(result, rows=shown)


def _showable(value: Any) -> Any:
    """JSON has no bytes, NaN or infinity."""
    if isinstance(value, (bytes, bytearray, memoryview)):
        return f"0x{value.hex()}"
    if isinstance(value, list):
        return list(map(_showable, value))
    if isinstance(value, dict):
        return {key: _showable(member) for key, member in value.items()}
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value
