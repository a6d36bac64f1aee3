"""SQLite, which only ever holds history."""

from __future__ import annotations

import sqlite3
from pathlib import Path
from typing import Any

from airflow_dq_provider.adapters.database import Database
from airflow_dq_provider.model.errors import StatementError


class SqliteDatabase(Database):
    placeholder = "?"

    def __init__(self, path: str) -> None:
        super().__init__("SQLite")
        self._path = path

    def json_member(self, column: str, key: str) -> str:
        return f"JSON_EXTRACT({column}, '$.{key}')"

    def _connect(self) -> sqlite3.Connection:
        Path(self._path).parent.mkdir(exist_ok=True)
        return sqlite3.connect(self._path, timeout=60, isolation_level=None, check_same_thread=False)

    def _interrupt(self, session: Any) -> None:
        session.interrupt()

    def _classify(self, error: Exception) -> Exception:
        if not isinstance(error, sqlite3.Error):
            return error
        missing = "no such table" in str(error)
        retryable = not missing and isinstance(error, (sqlite3.OperationalError, sqlite3.InterfaceError))
        return StatementError(str(error), missing=missing, retryable=retryable)
