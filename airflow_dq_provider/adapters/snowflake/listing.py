"""Lists the tables and views of a Snowflake schema, with their columns."""

from __future__ import annotations

from collections.abc import Sequence

from airflow_dq_provider.adapters.catalog import among
from airflow_dq_provider.adapters.database import Database
from airflow_dq_provider.adapters.snowflake.catalog import SnowflakeCatalog
from airflow_dq_provider.adapters.snowflake.refusals import rows_if_visible
from airflow_dq_provider.model.names import ObjectName
from airflow_dq_provider.model.tables import Table
from airflow_dq_provider.sql import quoting


def list_tables(warehouse: Database, database: str, schema: str, names: Sequence[str] | None) -> list[Table]:
    """Names match in any letter case, so the tables may be of several databases or schemas."""
    sql = SnowflakeCatalog.dialect
    wanted = f"{among(sql, 'TABLE_SCHEMA', [schema])} AND {among(sql, 'TABLE_NAME', names)}"
    found = []
    for stored in (row["NAME"] for row in warehouse.query("SHOW DATABASES") if row["NAME"].upper() == database.upper()):
        views = quoting.qualified(stored, "INFORMATION_SCHEMA")
        rows = rows_if_visible(warehouse, f"SELECT TABLE_SCHEMA, TABLE_NAME FROM {views}.TABLES WHERE {wanted}")
        found += [ObjectName(stored, row["TABLE_SCHEMA"], row["TABLE_NAME"]) for row in rows]
    return list(SnowflakeCatalog(warehouse, (), found).tables.values())
