"""The other warehouses, which are only ever asked when a table last changed."""

from __future__ import annotations

import logging
import re
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from airflow_dq_provider.adapters.snowflake.adapter import Row, without_values
from airflow_dq_provider.model.errors import DataQualityError, ServiceError, StatementError
from airflow_dq_provider.sql.dialects import DIALECTS

log = logging.getLogger(__name__)

_REFUSALS = {"ProgrammingError", "DataError", "NotSupportedError", "ServerOperationError"}
# The classes of SQLSTATE for a lost connection, a deadlock, a lack of resources, a shutdown and an internal error.
_PASSING_STATES = ("08", "40", "53", "57", "58", "XX")
_BAD_LOGIN = re.compile(
    "authentication failed|no password supplied|invalid access token|invalid_grant|not permitted to log in"
    "|pg_hba.conf|permission.denied|(role|user|database) .+ does not exist",
    re.IGNORECASE,
)


class UnfilledError(StatementError):
    """A materialized view has yet to be refreshed, so it cannot be read."""


class Engine:
    """One connection, opened on first use and again after a fault."""

    def __init__(
        self,
        platform: str,
        connect: Callable[[], Any],
        run: Callable[[Any, str], list[Row]] | None = None,
        location: str | None = None,
    ) -> None:
        """``run`` is for a connection that is not of Python's database API. ``location`` is BigQuery's."""
        self.platform, self.dialect, self.location = platform, DIALECTS[platform], location
        self._connect, self._run = connect, run or _through_cursor
        self._connection: Any = None
        self._lock = threading.Lock()

    def query(self, sql: str) -> list[Row]:
        """The rows, by upper-cased column name."""
        log.debug("Running %s", sql)
        with self._lock:
            self._connection = self._connection or self._open()
            try:
                return [
                    {name.upper(): value for name, value in row.items()} for row in self._run(self._connection, sql)
                ]
            except Exception as error:
                failure = self._translated(error)
                if failure.retryable:
                    self.close()
                raise failure from None

    def close(self) -> None:
        connection, self._connection = self._connection, None
        with suppress(Exception):  # It may be broken already, which is why it is being closed.
            if connection:
                connection.close()

    def _open(self) -> Any:
        try:
            return self._connect()
        except DataQualityError:
            raise
        except Exception as error:
            lasting = bool(_BAD_LOGIN.search(str(error)))
            raise ServiceError(f"Cannot connect to {self.platform}: {_words(error)}", retryable=not lasting) from None

    def _translated(self, error: Exception) -> ServiceError:
        """Tell a refusal of this statement from a fault that may pass."""
        fields = error.args[0] if error.args and isinstance(error.args[0], dict) else {}  # As Redshift's driver raises.
        state = str(getattr(error, "pgcode", None) or getattr(error, "sqlstate", None) or fields.get("C") or "")
        message = str(fields.get("M") or _words(error))
        if state == "55000" and "not been populated" in message:
            return UnfilledError(message)
        by_driver = bool(_REFUSALS & {kind.__name__ for kind in type(error).__mro__})
        # Google's client has HTTP statuses, and answers 403 both to a missing privilege and to too many calls.
        by_google = getattr(error, "code", None) in (400, 403, 404) and "ratelimit" not in message.lower().replace(
            " ", ""
        )
        if (by_driver or by_google) and not state.startswith(_PASSING_STATES):
            return StatementError(without_values(message) if state.startswith("22") else message)
        return ServiceError(f"{self.platform} failed: {message}")


def _words(error: Exception) -> str:
    return " ".join(str(error).split("\nLINE ")[0].split())[:1000]


def _through_cursor(connection: Any, sql: str) -> list[Row]:
    cursor = connection.cursor()
    try:
        cursor.execute(sql)
        names = [column[0] for column in cursor.description]
        # A connection's extra can choose a cursor whose rows are mappings.
        return [dict(row if isinstance(row, Mapping) else zip(names, row, strict=True)) for row in cursor.fetchall()]
    finally:
        with suppress(Exception):
            cursor.close()
