"""SQLite, which only ever holds history."""

from __future__ import annotations

import sqlite3
from pathlib import Path
from typing import Any

from airflow_dq_provider.adapters.database import Database
from airflow_dq_provider.adapters.time_limits import LOCK_SECONDS
from airflow_dq_provider.model.errors import ServiceError, StatementError

_REFUSALS = ("no such table", "no such column", "duplicate column", "already exists", "readonly database")


class SqliteDatabase(Database):
    placeholder = "?"

    def __init__(self, path: str, timeout: float | None = None) -> None:
        super().__init__("SQLite", timeout)
        self._path = path

    def json_member(self, column: str, key: str) -> str:
        return f"JSON_EXTRACT({column}, '$.{key}')"

    def _connect(self) -> sqlite3.Connection:
        Path(self._path).parent.mkdir(exist_ok=True)
        seconds = min(LOCK_SECONDS, self.statement_seconds)  # An interrupt does not end the wait for a lock.
        return sqlite3.connect(self._path, timeout=seconds, isolation_level=None, check_same_thread=False)

    def _interrupt(self, session: Any) -> None:
        session.interrupt()

    def _classify(self, error: Exception) -> Exception:
        if not isinstance(error, sqlite3.Error):
            return error
        if str(error) == "database is locked":
            return ServiceError(f"Another session holds a lock on {self._path}, and SQLite stopped waiting for it.")
        missing = "no such table" in str(error)
        refused = any(words in str(error) for words in _REFUSALS)
        retryable = not refused and isinstance(error, (sqlite3.OperationalError, sqlite3.InterfaceError))
        return StatementError(str(error), missing=missing, retryable=retryable)
