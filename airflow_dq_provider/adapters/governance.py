"""Reads what a platform's catalog says of views and of masked columns.

Snowflake has more to say of both, and is read by ``snowflake/views.py`` and ``collect/masked_columns.py``.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Mapping, Sequence

from airflow_dq_provider.adapters.database import Database
from airflow_dq_provider.model.names import ObjectName
from airflow_dq_provider.sql.dialect import Dialect

_Query = Callable[[Dialect, ObjectName], str]
_CREATES_A_TABLE = re.compile(r"\s*CREATE (\w+ )?TABLE\b", re.IGNORECASE)


def _is(sql: Dialect, name: ObjectName, schema: str = "table_schema", table: str = "table_name") -> str:
    return f"LOWER({schema}) = {sql.text(name.schema.lower())} AND LOWER({table}) = {sql.text(name.name.lower())}"


def _postgres_view(sql: Dialect, name: ObjectName) -> str:
    # The definition leaves out the schema of a table that the session would find without it.
    return (
        "SELECT PG_GET_VIEWDEF(c.oid) AS definition, CURRENT_SCHEMA() AS home_schema FROM pg_class AS c "
        "JOIN pg_namespace AS n ON n.oid = c.relnamespace "
        f"WHERE c.relkind IN ('v', 'm') AND {_is(sql, name, 'n.nspname', 'c.relname')}"
    )


def _duckdb_view(sql: Dialect, name: ObjectName) -> str:
    here = f"LOWER(database_name) = {sql.text(name.database.lower())}"
    return f"SELECT sql FROM duckdb_views() WHERE {here} AND {_is(sql, name, 'schema_name', 'view_name')}"


def _bigquery_view(sql: Dialect, name: ObjectName) -> str:
    return f"SELECT view_definition FROM {sql.name(*name[:2])}.INFORMATION_SCHEMA.VIEWS WHERE {_is(sql, name)}"


def _spark_view(sql: Dialect, name: ObjectName) -> str:
    return f"SHOW CREATE TABLE {sql.name(*name)}"


def _redshift_masks(sql: Dialect, name: ObjectName) -> str:
    return f"SELECT output_columns FROM svv_attached_masking_policy WHERE {_is(sql, name, 'schema_name')}"


def _bigquery_masks(sql: Dialect, name: ObjectName) -> str:
    paths = f"{sql.name(*name[:2])}.INFORMATION_SCHEMA.COLUMN_FIELD_PATHS"
    return f"SELECT column_name FROM {paths} WHERE {_is(sql, name)} AND ARRAY_LENGTH(policy_tags) > 0"


def _databricks_masks(sql: Dialect, name: ObjectName) -> str:
    if name.database.lower() == "hive_metastore":  # Only Unity Catalog has masks.
        return ""
    masks = sql.name(name.database, "information_schema", "column_masks")
    return f"SELECT column_name FROM {masks} WHERE {_is(sql, name)}"


_VIEWS: Mapping[str, _Query] = {
    "postgres": _postgres_view,
    "redshift": _postgres_view,
    "duckdb": _duckdb_view,
    "bigquery": _bigquery_view,
    "spark": _spark_view,
    "databricks": _spark_view,
}
_MASKS: Mapping[str, _Query] = {
    "redshift": _redshift_masks,
    "bigquery": _bigquery_masks,
    "databricks": _databricks_masks,
}


def tables_in_views(database: Database, sql: Dialect, names: Sequence[ObjectName]) -> dict[ObjectName, set[ObjectName]]:
    from airflow_dq_provider.sql.parsing import tables_read

    platform, reads = sql.platform, {}
    if not (query := _VIEWS.get(platform.name)):
        return {}
    for name, rows in zip(names, database.map(lambda one: database.query(query(sql, one)), names), strict=True):
        for row in rows:
            definition, home = next(iter(row.values())) or "", (name.database, row.get("HOME_SCHEMA") or name.schema)
            if not _CREATES_A_TABLE.match(definition):
                tables = (
                    [part.folded(platform.fold) for part in one] for one in tables_read(definition, platform.name)
                )
                reads[name] = {ObjectName(*home[: 3 - len(parts)], *parts) for parts in tables}
    return reads


def masked_columns(database: Database, sql: Dialect, name: ObjectName) -> set[str] | None:
    if sql.platform.name not in _MASKS:
        return None
    masked, query = set(), _MASKS[sql.platform.name](sql, name)
    for row in database.query(query) if query else ():
        columns = json.loads(row["OUTPUT_COLUMNS"]) if "OUTPUT_COLUMNS" in row else [row["COLUMN_NAME"]]
        # A mask may be on a path inside the column.
        masked |= {part.lower() for column in columns for part in (column, column.partition(".")[0])}
    return masked
