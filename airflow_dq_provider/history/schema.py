"""Creates the tables of format 2, or adds what a history in format 1 lacks. Every step can be repeated."""

from __future__ import annotations

import logging
from collections.abc import Iterator

from airflow_dq_provider.history.databases import HistoryDatabase
from airflow_dq_provider.history.entries import Entry
from airflow_dq_provider.history.tables import ADDED_COLUMNS, FORMAT, RESULTS, STATE, TABLES, VIEW, Table
from airflow_dq_provider.model.errors import StatementError
from airflow_dq_provider.model.values import to_micros, utc_now

log = logging.getLogger(__name__)
# PostgreSQL refuses the slower of two runs that create something at the same moment, and may blame its own catalog.
_ALREADY_THERE = ("already exists", "duplicate column", 'unique constraint "pg_')


def create(store: HistoryDatabase, *, exists: bool) -> None:
    """``exists`` says that ``DQ_HISTORY`` is known to be there."""
    if not exists:
        _define(store, _create_table(store, RESULTS))
    # First, because only the table's owner may, and another role should leave nothing behind.
    _add_columns(store)
    for table in TABLES[1:]:
        _define(store, _create_table(store, table))
    for table in TABLES if store.dialect.has_indexes else ():
        for statement in _create_indexes(table):
            _define(store, statement)
    create_view(store)
    # Last, so that a run which finds this entry finds everything.
    now = to_micros(utc_now())
    done = Entry("format", "tables", value=str(FORMAT), at=now, recorded=now)
    for query, values in store.as_queries(STATE.columns, [("", *done.to_row())]):
        store.upsert(STATE, query, values)


def create_view(store: HistoryDatabase) -> None:
    """Create the view for dashboards. We never read it, so a role that may not create it carries on."""
    message = store.database.json_member("DETAIL", "message")
    view = (
        f"CREATE VIEW {store.name(VIEW)} AS SELECT DISTINCT OWNER_ID, ENTRY_KEY AS RESULT_ID, ASSERTION_ID, "
        "ASSERTION_NAME, ENTITY, READER, PARTITION_KEY, MEASURED_AT, STATUS, SEVERITY, VALUE_NUMBER, VALUE_TEXT, "
        f"LOWER_BOUND, UPPER_BOUND, FAILING_SINCE, {message} AS MESSAGE "
        f"FROM {store.name(RESULTS.name)} WHERE KIND = 'result' AND UPGRADE_BATCH IS NOT NULL"
    )
    try:
        _define(store, view)
    except StatementError as error:
        if error.retryable:
            raise
        log.info("The view %s was not created. 'history prune' tries again. %s", store.shown(VIEW), error)


def _add_columns(store: HistoryDatabase) -> None:
    name = store.name(RESULTS.name)
    try:
        store.query(f"SELECT {', '.join(ADDED_COLUMNS)} FROM {name} WHERE 1 = 0")
    except StatementError as error:
        if error.retryable or error.missing:
            raise
        for column, type_ in ADDED_COLUMNS.items():
            _define(store, f"ALTER TABLE {name} ADD COLUMN {column} {store.type_name(type_)}")


def _create_table(store: HistoryDatabase, table: Table) -> str:
    columns = ", ".join(f"{name} {store.type_name(type_)}" for name, type_ in table.columns.items())
    return f"CREATE TABLE IF NOT EXISTS {store.name(table.name)} ({columns})"


def _create_indexes(table: Table) -> Iterator[str]:
    name, where = table.name, f" WHERE {table.keyed_rows}" if table.keyed_rows else ""
    yield f"CREATE UNIQUE INDEX IF NOT EXISTS {name}_UNIQUE ON {name} ({', '.join(table.key)}){where}"
    for suffix, columns in table.indexes.items():
        yield f"CREATE INDEX IF NOT EXISTS {name}_{suffix} ON {name} ({columns})"


def _define(store: HistoryDatabase, statement: str) -> None:
    try:
        store.query(statement)
    except StatementError as error:
        if not any(words in str(error) for words in _ALREADY_THERE):
            raise
