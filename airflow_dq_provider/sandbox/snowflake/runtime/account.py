"""Everything that the sessions of one sandbox share."""

from __future__ import annotations

import threading
from datetime import datetime, timedelta
from typing import Any, NamedTuple

import duckdb

from airflow_dq_provider.sandbox.errors import SqlError
from airflow_dq_provider.sandbox.snowflake.catalog.catalog import Catalog
from airflow_dq_provider.sandbox.snowflake.catalog.objects import Table
from airflow_dq_provider.sandbox.snowflake.catalog.policies import system_tags
from airflow_dq_provider.sandbox.snowflake.clock import DEFAULT_ZONE, now
from airflow_dq_provider.sandbox.snowflake.results import Result
from airflow_dq_provider.sandbox.snowflake.runtime.history import History
from airflow_dq_provider.sandbox.snowflake.runtime.monitor import Monitor
from airflow_dq_provider.sandbox.snowflake.runtime.queries import QueryRegistry
from airflow_dq_provider.sandbox.snowflake.sql.macros import MACROS

# Client SQL never reaches DuckDB as written. These settings are the second barrier between it and this machine.
_SETTINGS: dict[str, Any] = {
    "enable_external_access": False,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "temp_directory": "",
    "lambda_syntax": "ENABLE_SINGLE_ARROW",  # sqlglot writes lambdas with an arrow.
}


class Write(NamedTuple):
    """One statement of DML."""

    table: Table
    started: datetime
    rows_added: int
    affects_rows: bool


class Account:
    def __init__(self) -> None:
        # Guards the catalog and the associations. It is held to compile or to change them, not while rows are read.
        self.lock = threading.RLock()
        self.created = now()
        self.catalog = Catalog()
        self.system_tags = system_tags()
        self.queries = QueryRegistry()
        self.monitor = Monitor(self.catalog)
        self.view_cache: dict[tuple[str, str, str], tuple[int, Result]] = {}
        self.history = History()
        self.usage_lag = timedelta()
        self.standard_edition = False
        self._duckdb = duckdb.connect(":memory:", config=_SETTINGS)
        self._duckdb.execute(f"SET GLOBAL TimeZone = '{DEFAULT_ZONE}'; SET GLOBAL Calendar = 'gregorian'; {MACROS}")
        self._connecting = threading.Lock()
        self.catalog.add_schema(self.catalog.add_database("SANDBOX"), "DQ")

    def connect(self) -> duckdb.DuckDBPyConnection:
        with self._connecting:
            return self._duckdb.cursor()

    def run(self, sql: str) -> None:
        """Run SQL directly in DuckDB, outside any session's transaction."""
        with self.connect() as connection:
            connection.execute(sql).fetchall()

    def require_enterprise(self, feature: str = "DATA METRIC FUNCTION") -> None:
        if self.standard_edition:  # Assumption.STANDARD_EDITION
            raise SqlError(f"Unsupported feature '{feature}'.", 2, "0A000")

    def record_write(self, write: Write) -> None:
        """Record committed DML. LAST_ALTERED becomes the time it started, even if it affected no row."""
        table, started = write.table, write.started
        with self.lock:
            if not started < table.last_altered <= now():  # It is in the future if a test has turned the clock back.
                table.last_altered = started
            table.last_write = self.monitor.now()
            table.row_count += write.rows_added
            self.catalog.move_change_token(table)
            self.catalog.changed()
            if write.affects_rows:  # Assumption.IDLE_WRITES_FIRE_NOTHING
                self.monitor.table_changed(table)

    def close(self) -> None:
        self.queries.close()
        with self.lock, self._connecting:
            self._duckdb.close()
            # The catalog is full of cycles, so its memory would otherwise wait for a full collection.
            self.catalog.databases.clear()
            self.view_cache.clear()
