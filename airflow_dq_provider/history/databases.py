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
from airflow_dq_provider.model.errors import ServiceError, StatementError, invalid
from airflow_dq_provider.model.names import SchemaName
from airflow_dq_provider.model.platforms import PLATFORMS
from airflow_dq_provider.sql import quoting

TABLE = "DQ_HISTORY"
_INDEXED = {"KEY": "OWNER_ID, KIND, ENTRY_KEY", "SERIES": "SERIES, AT_MICROS", "SOURCE": "SOURCE_ID, AT_MICROS"}
_POSTGRES = PLATFORMS["postgres"]
_STATEMENT_SECONDS = 300
"""Where ``query_timeout`` is not set. Unlike a check, no statement on history has a reason to take hours."""
# PostgreSQL skips a schema of the search path on which the role lacks USAGE, and says that the table does not exist.
_NOT_IN_A_CLOSED_SCHEMA = (
    f"SELECT 1 WHERE NOT EXISTS (SELECT 1 FROM pg_class WHERE relname = '{TABLE.lower()}' "
    "AND NOT has_schema_privilege(relnamespace, 'USAGE'))"
)


@dataclass(frozen=True)
class HistoryTable:
    database: Database
    name: str = TABLE
    in_dmf_schema: bool = False
    proof_of_absence: str | None = None
    """A query that returns a row if the table, when the database says that it is missing, is not merely hidden."""

    @property
    def escaped_name(self) -> str:
        """The name with % doubled, because Snowflake's connector fills in parameters with the % operator."""
        return self.name.replace("%", "%%")

    @property
    def indexes(self) -> list[str]:
        indexed = {} if self.in_dmf_schema else _INDEXED
        return [f"CREATE INDEX IF NOT EXISTS {TABLE}_{name} ON {TABLE} ({on})" for name, on in indexed.items()]

    def may_be_hidden(self) -> bool:
        """Whether the table may exist, although the database has said that it does not."""
        try:
            return bool(self.proof_of_absence) and not self.query(self.proof_of_absence or "")
        except StatementError as error:
            if error.missing:
                return True
            raise

    def query(self, sql: str, values: Sequence[Any] = ()) -> list[Row]:
        try:
            return self.database.query(sql, values)
        except ServiceError as error:
            if not self.in_dmf_schema:  # Say that history failed, or the error would seem to be about a checked table.
                error.args = (f"The history in {self.database.title} failed: {error}",)
            raise


def in_dmf_schema(connections: Connections, schema: SchemaName) -> HistoryTable:
    views, name = quoting.qualified(schema.database, "INFORMATION_SCHEMA"), quoting.text(schema.schema)
    # Snowflake lists only the tables on which a role has some privilege, so only the schema's owner is believed.
    proof = (
        f"SELECT 1 FROM {views}.SCHEMATA WHERE SCHEMA_NAME = {name} AND IS_ROLE_IN_SESSION(SCHEMA_OWNER) "
        f"AND NOT EXISTS (SELECT 1 FROM {views}.TABLES WHERE TABLE_SCHEMA = {name} AND TABLE_NAME = '{TABLE}')"
    )
    return HistoryTable(connections.snowflake, str(schema.object(TABLE)), True, proof)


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
        return HistoryTable(adapter_class(_POSTGRES.name)(target), proof_of_absence=_NOT_IN_A_CLOSED_SCHEMA)
    if kind != "sqlite":
        raise invalid(None, f"history needs a postgres or sqlite connection, and '{urls.shown(conn)}' is {kind}.")
    if not path:
        raise invalid(None, f"connection '{conn}' must have the SQLite file's path as its host.")
    return in_sqlite(path, timeout)
