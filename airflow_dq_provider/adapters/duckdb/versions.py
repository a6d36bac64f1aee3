"""Proves that a query over local files cannot have changed. DuckDB has no such proof for its own tables."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

from airflow_dq_provider.adapters.duckdb.dialect import SQL
from airflow_dq_provider.adapters.duckdb.text_columns import Query
from airflow_dq_provider.adapters.file_versions import version_of_files
from airflow_dq_provider.model import urls
from airflow_dq_provider.model.values import digest
from airflow_dq_provider.sql.inputs import inputs_of

_SETTINGS = (
    "Calendar",
    "default_collation",
    "default_null_order",
    "default_order",
    "ieee_floating_point_ops",
    "integer_division",
)


def read_versions(query: Query, queries: Sequence[str], *, has_database: bool) -> list[str | None]:
    @cache
    def session() -> str | None:
        # A database's macro can take the place of a built-in function.
        if has_database and query("SELECT 1 FROM duckdb_functions() WHERE NOT internal LIMIT 1"):
            return None
        names = ", ".join(map(SQL.text, _SETTINGS))
        return str(query(f"SELECT VERSION(), name, value FROM duckdb_settings() WHERE name IN ({names}) ORDER BY name"))

    @cache
    def files(pattern: str) -> str | None:
        if urls.is_url(pattern):
            return None
        return version_of_files(row["FILE"] for row in query(f"SELECT file FROM GLOB({SQL.text(pattern)})"))

    def version(sql: str) -> str | None:
        inputs = inputs_of(sql, SQL.platform.name)
        if inputs is None or inputs.tables or not inputs.files:
            return None
        parts = [session(), *map(files, sorted(inputs.files))]
        return digest(*parts, length=32) if all(parts) else None

    return list(map(version, queries))
