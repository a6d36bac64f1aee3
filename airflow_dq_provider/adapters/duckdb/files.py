"""Parquet, CSV and JSON lines as DuckDB's table functions read them."""

from __future__ import annotations

from collections.abc import Callable

from airflow_dq_provider.adapters.database import Row
from airflow_dq_provider.adapters.duckdb.dialect import DuckDbDialect, column_type
from airflow_dq_provider.model.files import FileTable
from airflow_dq_provider.model.tables import Table

_SQL = DuckDbDialect()


def describe_file(query: Callable[[str], list[Row]], file: FileTable) -> Table:
    options = [_SQL.text(file.path), "hive_partitioning = true", "union_by_name = true"]
    if file.format == "parquet":
        # Writers leave NaN out of a column's statistics, from which DuckDB would conclude that no row can fail.
        options.append("can_have_nan = true")
    if "delimiter" in file.options:
        options.append(f"delim = {_SQL.text(file.options['delimiter'])}")
    return described(query, file, f"read_{file.format}({', '.join(options)})")


def described(query: Callable[[str], list[Row]], file: FileTable, source: str) -> Table:
    columns = {row["COLUMN_NAME"]: column_type(row["COLUMN_TYPE"]) for row in query(f"DESCRIBE SELECT * FROM {source}")}
    return Table(file.stored_name, columns, source=source)
