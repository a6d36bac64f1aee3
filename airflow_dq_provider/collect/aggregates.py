"""Many aggregates over one table in one scan, where a column that Snowflake refuses costs only itself."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from airflow_dq_provider.adapters.snowflake import SnowflakeAdapter
from airflow_dq_provider.collect.objects import Column
from airflow_dq_provider.model.batches import batches
from airflow_dq_provider.model.errors import StatementError
from airflow_dq_provider.model.tables import Family
from airflow_dq_provider.sql import quoting

COMPARABLE = (Family.NUMBER, Family.TEXT, Family.BOOLEAN, Family.DATE, Family.TIMESTAMP, Family.TIME, Family.BYTES)
TIMES = (Family.DATE, Family.TIMESTAMP)
_AGGREGATES_A_QUERY = 1500


@dataclass
class Aggregated:
    """``values`` are by column and then by name. Each column's also have ``rows``, the number that were read."""

    rows: int = 0
    values: dict[str, dict[str, Any]] = field(default_factory=dict)
    refused: dict[str, str] = field(default_factory=dict)


def aggregate(warehouse: SnowflakeAdapter, source: str, wanted: Mapping[str, Mapping[str, str]]) -> Aggregated:
    """Raises if the table itself cannot be read."""
    done = Aggregated()
    readable = False

    def scan(columns: list[str]) -> None:
        nonlocal readable
        keys = [(column, name) for column in columns for name in wanted[column]]
        selected = (f"{wanted[column][name]} AS V{position}" for position, (column, name) in enumerate(keys))
        try:
            (row,) = warehouse.query(f"SELECT {', '.join(['COUNT(*) AS N', *selected])}\nFROM {source}")
        except StatementError as error:
            if not columns:
                raise
            if not readable:
                scan([])
            if len(columns) == 1:
                done.refused[columns[0]] = str(error)
            else:
                scan(columns[: len(columns) // 2])
                scan(columns[len(columns) // 2 :])
            return
        readable, done.rows = True, int(row["N"])
        for position, (column, name) in enumerate(keys):
            done.values.setdefault(column, {"rows": done.rows})[name] = row[f"V{position}"]

    for batch in list(batches(wanted, len(wanted), lambda column: len(wanted[column]), _AGGREGATES_A_QUERY)) or [[]]:
        scan(batch)
    return done


def count_of(test: str) -> str:
    return f"COUNT(CASE WHEN {test} THEN 1 END)"


def finite(column: Column) -> str:
    """A number column, with NULL for NaN and the infinities. Snowflake sorts NaN above every number."""
    name = quoting.quoted(column.name)
    return f"CASE WHEN ABS({name}) < CAST('inf' AS FLOAT) THEN {name} END" if column.type.name == "FLOAT" else name


def micros(column: Column) -> str:
    """A date or a time in epoch microseconds, as an assertion in UTC would read it."""
    return SnowflakeAdapter.dialect.epoch_micros(quoting.quoted(column.name), column.type)
