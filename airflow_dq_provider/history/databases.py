"""The three places where history can live: the DMF schema in Snowflake, PostgreSQL and SQLite."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from airflow_dq_provider.adapters import airflow_connections
from airflow_dq_provider.adapters.base import Target
from airflow_dq_provider.adapters.connections import Connections, adapter_class
from airflow_dq_provider.adapters.database import Database, Row
from airflow_dq_provider.model import urls
from airflow_dq_provider.model.errors import ServiceError, invalid
from airflow_dq_provider.model.names import SchemaName
from airflow_dq_provider.model.platforms import PLATFORMS

TABLE = "DQ_HISTORY"
_INDEXED = {"KEY": "OWNER_ID, KIND, ENTRY_KEY", "SERIES": "SERIES, AT_MICROS", "SOURCE": "SOURCE_ID, AT_MICROS"}
_POSTGRES = PLATFORMS["postgres"]
_STATEMENT_SECONDS = 300
"""Where ``query_timeout`` is not set. Unlike a check, no statement on history has a reason to take hours."""


@dataclass(frozen=True)
class HistoryTable:
    database: Database
    name: str = TABLE
    in_dmf_schema: bool = False

    @property
    def escaped_name(self) -> str:
        """The name with % doubled, because Snowflake's connector fills in parameters with the % operator."""
        return self.name.replace("%", "%%")

    @property
    def indexes(self) -> list[str]:
        indexed = {} if self.in_dmf_schema else _INDEXED
        return [f"CREATE INDEX IF NOT EXISTS {TABLE}_{name} ON {TABLE} ({on})" for name, on in indexed.items()]

    def query(self, sql: str, values: Sequence[Any] = ()) -> list[Row]:
        try:
            return self.database.query(sql, values)
        except ServiceError as error:
            if not self.in_dmf_schema:  # Say that history failed, or the error would seem to be about a checked table.
                error.args = (f"The history in {self.database.title} failed: {error}",)
            raise


def in_dmf_schema(connections: Connections, schema: SchemaName) -> HistoryTable:
    return HistoryTable(connections.snowflake, str(schema.object(TABLE)), in_dmf_schema=True)


def in_sqlite(path: str, timeout: float = _STATEMENT_SECONDS) -> HistoryTable:
    from airflow_dq_provider.adapters.sqlite import SqliteDatabase

    return HistoryTable(SqliteDatabase(path, timeout))


def open_history_table(conn: str, connections: Connections) -> HistoryTable:
    """``conn`` is the id or the URL of a PostgreSQL or SQLite connection."""
    if urls.is_url(conn):
        kind, path = urls.scheme_of(conn), urls.file_of(conn)
    else:
        connection = airflow_connections.find(conn)
        # Airflow reads sqlite:////var/history.db as a schema, and sqlite://history.db as a host.
        kind, path = connection.conn_type, connection.host or connection.schema
    timeout = connections.query_timeout or _STATEMENT_SECONDS
    if kind in _POSTGRES.conn_types:
        target = Target(conn, timeout=timeout, tag=connections.tag, read_only=False)
        return HistoryTable(adapter_class(_POSTGRES.name)(target))
    if kind != "sqlite":
        raise invalid(None, f"history needs a postgres or sqlite connection, and '{urls.shown(conn)}' is {kind}.")
    if not path:
        raise invalid(None, f"connection '{conn}' must have the SQLite file's path as its host.")
    return in_sqlite(path, timeout)
