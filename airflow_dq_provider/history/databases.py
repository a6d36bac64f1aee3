"""The three places where history can live: the DMF schema in Snowflake, PostgreSQL and SQLite."""

from __future__ import annotations

import random
import time
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from airflow_dq_provider.adapters import airflow_connections
from airflow_dq_provider.adapters.base import Target
from airflow_dq_provider.adapters.connections import Connections, adapter_class
from airflow_dq_provider.adapters.database import Database, Row
from airflow_dq_provider.history import dialects
from airflow_dq_provider.history.dialects import HistoryDialect
from airflow_dq_provider.history.tables import INTEGER, RESULTS, TIME, Table
from airflow_dq_provider.model import urls
from airflow_dq_provider.model.batches import STATEMENT_BYTES, batches
from airflow_dq_provider.model.errors import ServiceError, StatementError, invalid
from airflow_dq_provider.model.names import SchemaName
from airflow_dq_provider.model.platforms import PLATFORMS
from airflow_dq_provider.sql import quoting

KEYS_A_QUERY = 5000
_VALUES_A_STATEMENT = 32_000  # SQLite takes 32,766.
_TRIES_FOR_A_LOCK = 7
_POSTGRES = PLATFORMS["postgres"]
_STATEMENT_SECONDS = 300
"""Where ``query_timeout`` is not set. Unlike a check, no statement on history has a reason to take hours."""
# PostgreSQL skips a schema of the search path on which the role lacks USAGE, and says that the table does not exist.
_NOT_IN_A_CLOSED_SCHEMA = (
    f"SELECT 1 WHERE NOT EXISTS (SELECT 1 FROM pg_class WHERE relname = '{RESULTS.name.lower()}' "
    "AND NOT has_schema_privilege(relnamespace, 'USAGE'))"
)


@dataclass(frozen=True)
class HistoryDatabase:
    """Runs history's statements. They mark parameters with ``%s``, whatever the driver."""

    database: Database
    dialect: HistoryDialect
    schema: SchemaName | None = None
    """The DMF schema, if history is kept there."""
    proof_of_absence: str | None = None
    """A query that returns a row if the table, when the database says that it is missing, is not merely hidden."""
    file: Path | None = None
    """For SQLite, which creates it on connecting."""

    @property
    def in_dmf_schema(self) -> bool:
        return self.schema is not None

    def shown(self, name: str) -> str:
        return str(self.schema.object(name)) if self.schema else name

    def name(self, name: str) -> str:
        """Return a table's name for a statement. Snowflake's connector fills in parameters with the % operator."""
        return self.shown(name).replace("%", "%%")

    def type_name(self, type_: str) -> str:
        return self.dialect.time_type if type_ == TIME else type_

    def may_be_hidden(self) -> bool:
        """Whether the table may exist, although the database has said that it does not."""
        try:
            return bool(self.proof_of_absence) and not self.query(self.proof_of_absence or "")
        except StatementError as error:
            if error.missing:
                return True
            raise

    def query(self, sql: str, values: Sequence[Any] = ()) -> list[Row]:
        if self.in_dmf_schema:
            return self._query_in_turn(sql if values else sql.replace("%%", "%"), values)
        try:
            return self.database.query(sql.replace("%s", self.database.placeholder), values)
        except ServiceError as error:  # Say that history failed, or the error would seem to be about a checked table.
            error.args = (f"The history in {self.database.title} failed: {error}",)
            raise

    def _query_in_turn(self, sql: str, values: Sequence[Any]) -> list[Row]:
        """Snowflake lets only 20 statements wait for a table's lock, and turns the others away without running them."""
        for attempt in range(_TRIES_FOR_A_LOCK - 1):
            try:
                return self.database.query(sql, values)
            except StatementError as error:
                if "number of waiters" not in str(error):
                    raise
            time.sleep(random.uniform(0, 2**attempt))
        return self.database.query(sql, values)

    def as_queries(self, columns: Mapping[str, str], rows: Iterable[Sequence[Any]]) -> Iterator[tuple[str, list[Any]]]:
        """Yield queries that return these rows, each with its parameters. A time is given in microseconds."""
        selected = ", ".join(
            f"{self.typed(f'COLUMN{place}', type_)} AS {name}" for place, (name, type_) in enumerate(columns.items(), 1)
        )
        one_row = f"({marks(columns)})"
        for batch in batches(rows, _VALUES_A_STATEMENT // len(columns), lambda row: len(str(row)), STATEMENT_BYTES):
            query = f"SELECT {selected} FROM (VALUES {', '.join([one_row] * len(batch))}) AS LISTED"
            yield query, [value for row in batch for value in row]

    def typed(self, value: str, type_: str) -> str:
        """Return the SQL that casts a value. A time is read from microseconds."""
        return self.dialect.timestamp(f"CAST({value} AS {INTEGER})") if type_ == TIME else f"CAST({value} AS {type_})"

    def upsert(
        self,
        table: Table,
        query: str,
        values: Sequence[Any] = (),
        changes: Mapping[str, str] | None = None,
        when: str = "TRUE",
    ) -> None:
        """Insert the rows of a query whose keys are new. ``HistoryDialect.upsert`` says what happens to the others."""
        self.query(self.dialect.upsert(self.name(table.name), table, query, changes or {}, when), values)

    def insert(self, table: Table, columns: Iterable[str], query: str, values: Sequence[Any] = ()) -> None:
        self.query(f"INSERT INTO {self.name(table.name)} ({', '.join(columns)}) {query}", values)


def marks(values: Collection[Any]) -> str:
    """Return a comma-separated placeholder for each value."""
    return ", ".join(["%s"] * len(values))


def in_dmf_schema(connections: Connections, schema: SchemaName) -> HistoryDatabase:
    views, name = quoting.qualified(schema.database, "INFORMATION_SCHEMA"), quoting.text(schema.schema)
    # Snowflake lists only the tables on which a role has some privilege, so only the schema's owner is believed.
    proof = (
        f"SELECT 1 FROM {views}.SCHEMATA WHERE SCHEMA_NAME = {name} AND IS_ROLE_IN_SESSION(SCHEMA_OWNER) "
        f"AND NOT EXISTS (SELECT 1 FROM {views}.TABLES WHERE TABLE_SCHEMA = {name} AND TABLE_NAME = '{RESULTS.name}')"
    )
    return HistoryDatabase(connections.snowflake, dialects.Snowflake(), schema, proof.replace("%", "%%"))


def in_sqlite(path: str, timeout: float = _STATEMENT_SECONDS) -> HistoryDatabase:
    from airflow_dq_provider.adapters.sqlite import SqliteDatabase

    return HistoryDatabase(SqliteDatabase(path, timeout), dialects.Sqlite(), file=Path(path))


def open_history_database(conn: str, connections: Connections) -> HistoryDatabase:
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
        return HistoryDatabase(
            adapter_class(_POSTGRES.name)(target), dialects.Postgres(), None, _NOT_IN_A_CLOSED_SCHEMA
        )
    if kind != "sqlite":
        raise invalid(None, f"history needs a postgres or sqlite connection, and '{urls.shown(conn)}' is {kind}.")
    if not path:
        raise invalid(None, f"connection '{conn}' must have the SQLite file's path as its host.")
    return in_sqlite(path, timeout)
