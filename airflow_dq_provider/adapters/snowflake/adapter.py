"""A few Snowflake sessions, opened on first use and each used by one thread at a time."""

from __future__ import annotations

import logging
import re
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import copy_context
from typing import Any, TypeVar

from airflow_dq_provider.model.errors import DataQualityError, ServiceError, StatementError
from airflow_dq_provider.sql import quoting

T = TypeVar("T")
R = TypeVar("R")
Row = dict[str, Any]
log = logging.getLogger(__name__)

_THREADS = 8
_CANCELLED, _NO_WAREHOUSE = 604, 606
_CLIENT_OR_SESSION_ERRORS = (*range(25, 31), 39)  # The first two of six digits.
_PASSING_STATES = ("XX", "57")  # An internal error, and a timeout.
_BAD_LOGINS = ("Incorrect username or password", "JWT token is invalid", "specified in the connect string", "is locked")
_QUOTED_VALUE = re.compile(r"'.*'|\".*\"", re.DOTALL)


class SnowflakeAdapter:
    """``connect`` gives a connection of Snowflake's Python connector, in autocommit mode."""

    def __init__(self, connect: Callable[[], Any]) -> None:
        self._connect = connect
        self._idle: list[Any] = []
        self._busy: list[Any] = []
        # A kill arrives as a signal, whose handler may run while this thread holds the lock.
        self._lock = threading.RLock()
        self._cancelled = False
        self._closings = 0

    def query(self, sql: str, parameters: Sequence[Any] | None = None, *, exact_names: bool = False) -> list[Row]:
        """The rows, by column name, which is upper-cased unless it is to be exact."""
        log.debug("Running %s", sql)
        with self._session() as session, session.cursor() as cursor:
            cursor.execute(sql, parameters)
            return _rows(cursor, exact_names=exact_names)

    def map(self, work: Callable[[T], R], items: Iterable[T]) -> list[R]:
        """Several at once, with the results in order."""
        todo = list(items)
        if len(todo) < 2:
            return [work(item) for item in todo]
        pool = ThreadPoolExecutor(_THREADS, thread_name_prefix="airflow-dq")
        try:
            # Airflow keeps what a hook needs to find its connection in context variables.
            futures = [pool.submit(copy_context().run, work, item) for item in todo]
            return [future.result() for future in futures]
        except BaseException as error:
            if not isinstance(error, DataQualityError):  # An interrupt or a timeout: nobody will read the answers.
                self.cancel()
            raise
        finally:
            pool.shutdown(cancel_futures=True)

    def gather(self, statements: Iterable[str]) -> list[Row]:
        return [row for rows in self.map(self.query, statements) for row in rows]

    def submit(self, sql: str) -> str:
        """Start a query that outlives this process, and return its id."""
        with self._session() as session, session.cursor() as cursor:
            cursor.execute_async(sql)
            return str(cursor.sfqid)

    def is_running(self, query_id: str) -> bool:
        with self._session() as session:
            return bool(session.is_still_running(session.get_query_status(query_id)))

    def fetch(self, query_id: str) -> list[Row]:
        with self._session() as session, session.cursor() as cursor:
            cursor.get_results_from_sfqid(query_id)
            return _rows(cursor)

    def cancel(self, query_ids: Iterable[str] = ()) -> None:
        """Stop what the sessions are running and the given submitted queries, and start nothing more."""
        with self._lock:
            self._cancelled = True
            calls = [f"SYSTEM$CANCEL_ALL_QUERIES({int(session.session_id)})" for session in self._busy]
        calls += [f"SYSTEM$CANCEL_QUERY({quoting.text(query_id)})" for query_id in query_ids]
        if not calls:
            return
        canceller = SnowflakeAdapter(self._connect)
        for call in calls:
            try:
                canceller.query(f"SELECT {call}")
            except ServiceError as error:
                log.warning("A query could not be cancelled: %s", error)
        canceller.close()

    def close(self) -> None:
        """A session that is still at work, as a cancelled trigger's may be, is closed when it is done."""
        with self._lock:
            sessions, self._idle = self._idle, []
            self._closings += 1
        for session in sessions:
            _close(session)

    @contextmanager
    def _session(self) -> Iterator[Any]:
        closings = self._closings
        session = self._borrow()
        try:
            yield session
        except Exception as error:
            raise _translated(error) from None
        except BaseException:
            self.cancel()
            raise
        finally:
            with self._lock:
                self._busy.remove(session)
                if kept := closings == self._closings:
                    self._idle.append(session)
            if not kept:
                _close(session)

    def _borrow(self) -> Any:
        with self._lock:
            session = self._idle.pop() if self._idle else None
        if session is None and not self._cancelled:
            try:
                session = self._connect()
            except DataQualityError:
                raise
            except Exception as error:
                # Trying a bad password again and again would lock the user out.
                lasting = any(words in str(error) for words in _BAD_LOGINS)
                raise ServiceError(f"Cannot connect to Snowflake: {error}", retryable=not lasting) from None
        with self._lock:
            if self._cancelled:
                self._idle += [session] if session else []
                raise ServiceError("The run was cancelled.")
            self._busy.append(session)
        return session


def _close(session: Any) -> None:
    with suppress(Exception):  # The work is done, and Snowflake ends an abandoned session by itself.
        session.close()


def _rows(cursor: Any, *, exact_names: bool = False) -> list[Row]:
    rows = cursor.fetchall()
    names = [column[0] if exact_names else column[0].upper() for column in cursor.description]
    return [dict(zip(names, row, strict=True)) for row in rows]


def _translated(error: Exception) -> Exception:
    """Tell a fault of this one statement from one that any other would meet too."""
    from snowflake.connector.errors import Error, IntegrityError, ProgrammingError

    if not isinstance(error, Error):
        return ServiceError(f"Snowflake failed: {error}") if isinstance(error, OSError) else error
    message = " ".join(str(error.raw_msg or error.msg).split())
    if str(error.sqlstate).startswith("22"):
        message = without_values(message)
    if error.errno == _NO_WAREHOUSE:
        return ServiceError(f"{message} Name one in the connection, or pass --warehouse.", retryable=False)
    refused = isinstance(error, (ProgrammingError, IntegrityError))
    if not refused or error.errno == _CANCELLED or (error.errno or 0) // 10_000 in _CLIENT_OR_SESSION_ERRORS:
        return ServiceError(f"Snowflake failed: {message}")
    lasting = not str(error.sqlstate).startswith(_PASSING_STATES)
    return StatementError(message, missing="does not exist" in message, retryable=not lasting)


def without_values(message: str) -> str:
    """A data exception quotes the offending value, and row values leave the warehouse only on request."""
    return _QUOTED_VALUE.sub("'...'", message)
