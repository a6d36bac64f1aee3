"""Runs statements on a database, with a time limit and a way to cancel them. Adapters and history build on this."""

from __future__ import annotations

import logging
import re
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import closing, suppress
from contextvars import copy_context
from decimal import Decimal
from typing import Any, ClassVar, TypeVar

from airflow_dq_provider.model.batches import is_refusal
from airflow_dq_provider.model.errors import CancelledError, DataQualityError, QueryTimeoutError, ServiceError
from airflow_dq_provider.model.values import counted

T = TypeVar("T")
R = TypeVar("R")
Row = dict[str, Any]

log = logging.getLogger(__name__)
_INTERRUPTS, _SECONDS_TO_STOP = 3, 2
_QUOTED_VALUE = re.compile(r"'.*'|\".*\"", re.DOTALL)
_BAD_LOGIN = re.compile(
    "authentication failed|no password supplied|invalid access token|invalid_grant|not permitted to log in"
    "|pg_hba.conf|permission.denied|(role|user|database) .+ does not exist",
    re.IGNORECASE,
)


class Database(ABC):
    """A pool of sessions, each opened on first use and used by one statement at a time.

    A statement runs in a thread of its own while the caller waits. So a timeout or a kill ends the wait even when the
    driver is blocked in C code, or the network has stopped answering.
    """

    threads: ClassVar[int] = 8
    """How many statements ``map`` runs at once."""
    placeholder: ClassVar[str] = "%s"

    def __init__(self, title: str, timeout: float | None = None) -> None:
        self.title, self.timeout = title, timeout
        self._idle: list[Any] = []
        self._busy: list[Any] = []
        # A kill arrives as a signal, whose handler may run while this thread holds the lock.
        self._lock = threading.RLock()
        self._cancelled = False
        self._closings = 0

    # What a subclass provides

    @abstractmethod
    def _connect(self) -> Any:
        """Return a new session, in which each statement commits by itself."""

    @abstractmethod
    def _interrupt(self, session: Any) -> None:
        """Stop what a session is running. It is called from another thread."""

    @abstractmethod
    def _classify(self, error: Exception) -> Exception:
        """Return the error to raise for a driver's.

        That is a ``StatementError`` if the fault is this statement's, and else a ``ServiceError`` that says whether a
        retry may help. The message holds no row's value and no secret.
        """

    def _execute(self, session: Any, sql: str, parameters: Sequence[Any] | None) -> list[Row]:
        """Return the rows of a statement. This default is for Python's database API."""
        with closing(session.cursor()) as cursor:
            cursor.execute(*((sql, parameters) if parameters else (sql,)))
            return rows_of(cursor)

    def _disconnect(self, session: Any) -> None:
        session.close()

    def _connection_error(self, error: Exception) -> DataQualityError:
        # Trying a bad password again and again would lock the user out.
        retryable = not _BAD_LOGIN.search(str(error))
        return ServiceError(f"Cannot connect to {self.title}: {one_line(error)}", retryable=retryable)

    def json_member(self, column: str, key: str) -> str:
        """SQL for one member of a JSON object that is stored as text. Only databases that can hold history have it."""
        raise NotImplementedError

    # What callers use

    def query(self, sql: str, parameters: Sequence[Any] | None = None, *, exact_names: bool = False) -> list[Row]:
        """Return the rows, by column name. The names are upper-cased unless ``exact_names`` is set."""
        log.debug("Running %s", sql)
        rows = self._with_session(lambda session: self._execute(session, sql, parameters))
        return rows if exact_names else upper_cased(rows)

    def map(self, work: Callable[[T], R], items: Iterable[T]) -> list[R]:
        """Do the work for several items at once, and return the results in order."""
        todo = list(items)
        if len(todo) < 2 or self.threads < 2:
            return [work(item) for item in todo]
        pool = ThreadPoolExecutor(self.threads, thread_name_prefix="airflow-dq")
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
        """Run several statements at once, and return all their rows."""
        return [row for rows in self.map(self.query, statements) for row in rows]

    def cancel(self) -> None:
        """Stop what is running, and start nothing more."""
        with self._lock:
            self._cancelled = True
            sessions = list(self._busy)
        for session in sessions:
            self._try_to_interrupt(session)

    def close(self) -> None:
        """Close the sessions. One that is still at work is closed when it is done. A later statement opens another."""
        with self._lock:
            sessions, self._idle = self._idle, []
            self._closings += 1
        for session in sessions:
            self._close(session)

    def _with_session(self, work: Callable[[Any], R]) -> R:
        closings, session = self._closings, self._borrow()
        future = Future[R]()

        def run() -> None:
            try:
                future.set_result(work(session))
            except BaseException as error:
                future.set_exception(error)

        reusable = False
        try:
            threading.Thread(target=copy_context().run, args=(run,), name="airflow-dq-statement", daemon=True).start()
            self._await(future, session)
            error = future.exception()
            if error is None:
                reusable = True
                return future.result()
            if self._cancelled:
                raise CancelledError("The run was cancelled.")
            failure = self._classify(error) if isinstance(error, Exception) else error
            reusable = isinstance(failure, ServiceError) and is_refusal(failure)
            raise failure from None
        finally:
            with self._lock:
                self._busy.remove(session)
                if kept := reusable and closings == self._closings:
                    self._idle.append(session)
            if not kept:
                future.add_done_callback(lambda _: self._close(session))

    def _await(self, future: Future[Any], session: Any) -> None:
        deadline = time.monotonic() + (self.timeout or float("inf"))
        try:
            while not wait([future], max(0, min(1, deadline - time.monotonic()))).done:
                if self._cancelled:
                    raise CancelledError("The run was cancelled.")
                if self.timeout and time.monotonic() >= deadline:
                    raise self._timed_out()
        except BaseException:
            # An interrupt that arrives before the statement has started is lost, so it is repeated.
            for _ in range(_INTERRUPTS):
                if not future.done():
                    self._try_to_interrupt(session)
                    wait([future], _SECONDS_TO_STOP)
            raise

    def _timed_out(self) -> QueryTimeoutError:
        limit = counted(Decimal(str(self.timeout)), "second")
        return QueryTimeoutError(
            f"{self.title} gave no answer within query_timeout ({limit}), so the query was cancelled."
        )

    def _try_to_interrupt(self, session: Any) -> None:
        try:
            self._interrupt(session)
        except Exception as error:
            log.warning("A query could not be cancelled: %s", error)

    def _borrow(self) -> Any:
        with self._lock:
            session = self._idle.pop() if self._idle else None
        if session is None and not self._cancelled:
            try:
                session = self._connect()
            except DataQualityError:
                raise
            except Exception as error:
                raise self._connection_error(error) from None
        with self._lock:
            if self._cancelled:
                self._idle += [] if session is None else [session]
                raise CancelledError("The run was cancelled.")
            self._busy.append(session)
        return session

    def _close(self, session: Any) -> None:
        with suppress(Exception):  # It may be broken already, which is why it is being closed.
            self._disconnect(session)


def rows_of(cursor: Any) -> list[Row]:
    """The rows of a cursor of Python's database API. A connection's settings can make its rows mappings."""
    names = [column[0] for column in cursor.description or ()]
    rows = cursor.fetchall() if names else ()
    return [dict(row if isinstance(row, Mapping) else zip(names, row, strict=True)) for row in rows]


def upper_cased(rows: list[Row]) -> list[Row]:
    if not rows or all(name == name.upper() for name in rows[0]):
        return rows
    return [{name.upper(): value for name, value in row.items()} for row in rows]


def one_line(error: object) -> str:
    """A driver's message, without the excerpt of the statement that some add."""
    return " ".join(str(error).split("\nLINE ")[0].split())[:1000]


def without_values(message: str) -> str:
    """A data exception quotes the offending value, and row values leave the database only on request."""
    return _QUOTED_VALUE.sub("'...'", message)
