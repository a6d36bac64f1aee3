"""Computes many aggregates over one table in one scan, leaving out only the columns that the platform refuses."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

from airflow_dq_provider.adapters.base import Adapter
from airflow_dq_provider.collect.objects import Column
from airflow_dq_provider.model.batches import batches, is_refusal, isolate_failures
from airflow_dq_provider.model.errors import ServiceError
from airflow_dq_provider.model.tables import Family
from airflow_dq_provider.sql.dialect import Dialect

COMPARABLE = (Family.NUMBER, Family.TEXT, Family.BOOLEAN, Family.DATE, Family.TIMESTAMP, Family.TIME, Family.BYTES)


class Aggregated(NamedTuple):
    rows: int
    values: dict[str, dict[str, Any]]
    """By column, and then by the aggregate's name. Each column also has ``rows``, the number that were read for it."""
    refused: dict[str, str]
    """The platform's error for each column that has no values."""


def aggregate(adapter: Adapter, source: str, wanted: Mapping[str, Mapping[str, str]]) -> Aggregated:
    """Compute ``wanted``, which is SQL by column and then by name. Raise if the table itself cannot be read."""
    refused: dict[str, str] = {}

    @cache
    def count_rows() -> int:
        return int(adapter.query(f"SELECT COUNT(*) AS N FROM {source}")[0]["N"])

    def scan(columns: Sequence[str]) -> list[tuple[str, dict[str, Any]]]:
        keys = [(column, name) for column in columns for name in wanted[column]]
        selected = (f"{wanted[column][name]} AS V{position}" for position, (column, name) in enumerate(keys))
        (row,) = adapter.query(f"SELECT {', '.join(['COUNT(*) AS N', *selected])}\nFROM {source}")
        found = {column: {"rows": int(row["N"])} for column in columns}
        for position, (column, name) in enumerate(keys):
            found[column][name] = row[f"V{position}"]
        return list(found.items())

    def leave_out(column: str, error: ServiceError) -> tuple[()]:
        refused[column] = str(error)
        return ()

    def is_about_a_column(error: ServiceError) -> bool:
        if is_refusal(error):
            count_rows()  # Raises if the table itself cannot be read.
        return is_refusal(error)

    groups = batches(wanted, len(wanted), lambda column: len(wanted[column]), adapter.dialect.most_columns - 1)
    values = dict(pair for group in groups for pair in isolate_failures(scan, group, leave_out, is_about_a_column))
    return Aggregated(next(iter(values.values()))["rows"] if values else count_rows(), values, refused)


def finite(dialect: Dialect, column: Column) -> str:
    """Return SQL for a number column, with NULL in place of NaN and the infinities."""
    name, largest = dialect.quoted(column.name), dialect.as_float(f"'{sys.float_info.max}'")
    return f"CASE WHEN ABS({name}) <= {largest} THEN {name} END" if dialect.can_be_nan(column.type) else name


def micros(dialect: Dialect, column: Column) -> str:
    """Return SQL for a date or a time in epoch microseconds. One without a zone is read as UTC."""
    return dialect.epoch_micros(dialect.quoted(column.name), column.type)
