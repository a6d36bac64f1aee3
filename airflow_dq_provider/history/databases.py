"""The three places where history can live, behind one interface."""

from __future__ import annotations

import sqlite3
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from airflow_dq_provider.adapters.snowflake.adapter import Row, SnowflakeAdapter
from airflow_dq_provider.model.errors import DataQualityError, ServiceError, StatementError
from airflow_dq_provider.model.names import SchemaName

TABLE = "DQ_HISTORY"
_INDEXED = {"KEY": "OWNER_ID, KIND, ENTRY_KEY", "SERIES": "SERIES, AT_MICROS", "SOURCE": "SOURCE_ID, AT_MICROS"}
_INDEXES = tuple(f"CREATE INDEX IF NOT EXISTS {TABLE}_{name} ON {TABLE} ({on})" for name, on in _INDEXED.items())
_POSTGRES_UNDEFINED_TABLE = "42P01"


@dataclass(frozen=True)
class Database:
    """``query`` takes ``%s`` marks, commits by itself, and raises a ``missing`` StatementError for an absent table."""

    table: str
    query: Callable[[str, Sequence[Any]], list[Row]]
    close: Callable[[], None]
    indexes: tuple[str, ...] = ()


def in_snowflake(warehouse: SnowflakeAdapter, schema: SchemaName) -> Database:
    # The connector formats the statement with the % operator, even when that leaves nothing to fill in.
    table = str(schema.object(TABLE)).replace("%", "%%")
    return Database(
        table, lambda sql, values: warehouse.query(sql if values else sql % (), values or None), lambda: None
    )


def in_sqlite(path: str) -> Database:
    return _through_dbapi(
        "SQLite",
        lambda: sqlite3.connect(path, timeout=60, isolation_level=None, check_same_thread=False),
        "?",
        lambda error: "no such table" in str(error),
    )


def in_postgres(connect: Callable[[], Any]) -> Database:
    def open_connection() -> Any:
        connection = connect()
        connection.autocommit = True
        return connection

    def is_missing(error: Exception) -> bool:
        return _POSTGRES_UNDEFINED_TABLE in (getattr(error, "pgcode", None), getattr(error, "sqlstate", None))

    return _through_dbapi("PostgreSQL", open_connection, "%s", is_missing)


def _through_dbapi(
    name: str, connect: Callable[[], Any], mark: str, is_missing: Callable[[Exception], bool]
) -> Database:
    opened: list[Any] = []

    def query(sql: str, values: Sequence[Any]) -> list[Row]:
        try:
            if not opened:
                opened.append(connect())
        except DataQualityError:
            raise
        except Exception as error:
            raise ServiceError(f"Cannot open the history in {name}: {error}") from None
        try:
            cursor = opened[0].cursor()
            cursor.execute(sql.replace("%s", mark), tuple(values))
            names = [column[0].upper() for column in cursor.description or ()]
            return [dict(zip(names, row, strict=True)) for row in cursor.fetchall()] if names else []
        except opened[0].Error as error:
            lasting = not isinstance(error, (opened[0].OperationalError, opened[0].InterfaceError))
            message = f"The history in {name} failed: {error}"
            raise StatementError(message, missing=is_missing(error), retryable=not lasting) from None

    def close() -> None:
        while opened:
            opened.pop().close()

    return Database(TABLE, query, close, _INDEXES)
