"""Runs statements on a database, with a time limit and a way to cancel them. Adapters and history build on this."""

from __future__ import annotations

import logging
import re
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import closing
from contextvars import copy_context
from functools import partial
from typing import Any, ClassVar, Protocol, TypeVar

from airflow_dq_provider.adapters.time_limits import STATEMENT_SECONDS, TimeLimit, describe_seconds
from airflow_dq_provider.model.batches import is_refusal
from airflow_dq_provider.model.errors import CancelledError, DataQualityError, QueryTimeoutError, ServiceError
from airflow_dq_provider.model.threads import in_thread

T = TypeVar("T")
R = TypeVar("R")
Row = dict[str, Any]
DriverCall = Callable[[Callable[[], Any]], Any]

log = logging.getLogger(__name__)
_INTERRUPTS, _SECONDS_TO_STOP = 3, 2
_SECONDS_TO_CANCEL_OR_CLOSE = 10
_SECONDS_BEFORE_NOTICE = 60
_QUOTED_VALUE = re.compile(r"['\"].*\s\^(?=\s)|'.*'|\".*\"", re.DOTALL)
"""After the quoted value, DuckDB may repeat it without quotes, above a caret."""
_NUMBER = re.compile(r"(?<!\w)-?\d[\w.+-]*")
_BAD_LOGIN = re.compile(
    "authentication failed|no password supplied|invalid access token|invalid_grant|not permitted to log in"
    "|pg_hba.conf|permission.denied|(role|user|database) .+ does not exist",
    re.IGNORECASE,
)


class Query(Protocol):
    """Sends statements as one request, and returns its rows with upper-cased names."""

    def __call__(self, *statements: str) -> list[Row]: ...


class Database(ABC):
    """A pool of sessions, each opened on first use and used by one statement at a time.

    Every call to the driver runs in a thread of its own while the caller waits. So a time limit or a kill ends the wait
    even when the driver is blocked in C code, or the network has stopped answering.
    """

    threads: ClassVar[int] = 8
    """How many statements ``map`` runs at once."""
    placeholder: ClassVar[str] = "%s"
    connect_seconds: ClassVar[float] = 60
    """How long opening a session may take."""

    def __init__(self, title: str, timeout: float | None = None) -> None:
        self.title = title
        self.timeout = timeout
        """``query_timeout``, if it is set. Only then may it replace a limit that the server has of its own."""
        self.statement_seconds = timeout or STATEMENT_SECONDS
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

    def _execute_bare(self, session: Any, statements: Sequence[str]) -> list[Row]:
        """Run statements as one request, without the transaction that an adapter may put around its queries."""
        return self._execute(session, ";\n".join(statements), None)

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
        rows = self._run_logged(sql, lambda session: self._execute(session, sql, parameters))
        return rows if exact_names else upper_cased(rows)

    def _run_logged(self, sql: str, execute: Callable[[Any], list[Row]]) -> list[Row]:
        log.debug("Running %s", sql)
        return self._with_session(execute)

    def run_outside_transaction(self, sql: str) -> None:
        """Run a statement such as VACUUM, without the transaction that an adapter may put around its queries."""
        self._with_session(lambda session: Database._execute(self, session, sql, None))

    def query_script(self, *statements: str) -> list[Row]:
        """Run statements as one request on any free session. This method is a ``Query``."""
        return upper_cased(self._with_session(lambda session: self._execute_bare(session, statements)))

    def in_one_session(self, work: Callable[[Query], R]) -> R:
        """Do work whose statements must share a session, as a transaction's do. The time limit is for them all."""
        return self._with_own_session(
            lambda session, call: work(lambda *sql: upper_cased(call(partial(self._execute_bare, session, sql))))
        )

    def _with_own_session(self, work: Callable[[Any, DriverCall], R]) -> R:
        """``work`` gets a session that is closed afterwards, and a function through which to call the driver.

        That function classifies errors. Once nobody waits for the work it refuses, so that no COMMIT can follow a kill.
        """
        abandoned = threading.Event()

        def call(driver: Callable[[], Any]) -> Any:
            if abandoned.is_set() or self._cancelled:
                raise CancelledError("The run was cancelled.")
            try:
                return driver()
            except Exception as error:
                raise self._classify(error) from None

        return self._with_session(lambda session: work(session, call), abandoned)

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
        self._try_to_interrupt(sessions)

    def close(self) -> None:
        """Close the sessions. One that is still at work is closed when it is done. A later statement opens another."""
        with self._lock:
            sessions, self._idle = self._idle, []
            self._closings += 1
        self._close(sessions)

    def _with_session(self, work: Callable[[Any], R], abandoned: threading.Event | None = None) -> R:
        """Run work on a pooled session. If ``abandoned`` is given, it is set on a timeout or a kill.

        The session is then closed afterwards, whatever happens, since it may hold a transaction or temporary tables.
        """
        closings, session = self._closings, self._borrow()
        future, reusable = None, False
        try:
            future = in_thread(partial(work, session), "statement")
            self._await_statement(future, session, abandoned)
            error = future.exception()
            if error is None:
                reusable = True
                return future.result()
            if self._cancelled:
                raise CancelledError("The run was cancelled.")
            is_ours = isinstance(error, DataQualityError)
            failure = self._classify(error) if isinstance(error, Exception) and not is_ours else error
            reusable = isinstance(failure, ServiceError) and is_refusal(failure)
            raise failure from None
        finally:
            with self._lock:
                self._busy.remove(session)
                if kept := reusable and not abandoned and closings == self._closings:
                    self._idle.append(session)
            if future and not kept:
                future.add_done_callback(lambda _: self._close([session]))

    def _await_statement(self, future: Future[Any], session: Any, abandoned: threading.Event | None) -> None:
        seconds = self.statement_seconds
        limit = TimeLimit.after(seconds, f"within query_timeout ({describe_seconds(seconds)})")
        try:
            if not self._ends_in_time(future, limit):
                raise QueryTimeoutError(f"{self.title} gave no answer {limit.words}, so the query was cancelled.")
        except BaseException:
            if abandoned:
                abandoned.set()
            # An interrupt that arrives before the statement has started is lost, so it is repeated.
            for _ in range(_INTERRUPTS):
                if future.done() or not self._try_to_interrupt([session]):
                    break
                wait([future], _SECONDS_TO_STOP)
            raise

    def _ends_in_time(self, future: Future[Any], limit: TimeLimit) -> bool:
        """Wait for a call, and log that it is slow each time the wait has doubled. Raise if the run is cancelled."""
        began, notice = time.monotonic(), _SECONDS_BEFORE_NOTICE
        while not wait([future], min(1, limit.seconds_left)).done:
            if self._cancelled:
                raise CancelledError("The run was cancelled.")
            if not limit.seconds_left:
                return False
            if time.monotonic() - began >= notice:
                message = "Still waiting for %s after %s. It must answer %s."
                log.info(message, self.title, describe_seconds(notice), limit.words)
                notice *= 2
        return True

    def _try_to_interrupt(self, sessions: Sequence[Any]) -> bool:
        """Return False if the server did not answer, so that asking again would be of no use."""
        requests = [in_thread(partial(self._interrupt, session), "interrupt") for session in sessions]
        answered, unanswered = wait(requests, _SECONDS_TO_CANCEL_OR_CLOSE)
        for error in filter(None, (request.exception() for request in answered)):
            log.warning("A query could not be cancelled: %s", error)
        if unanswered:
            log.warning("%s did not answer the request to cancel a query, which may still be running.", self.title)
        return not unanswered

    def _borrow(self) -> Any:
        limit = TimeLimit.after(self.connect_seconds, f"within {describe_seconds(self.connect_seconds)}")
        if not limit.seconds_left:
            raise QueryTimeoutError(f"{self.title} had to answer {limit.words}, and that time has run out.")
        with self._lock:
            session = self._idle.pop() if self._idle else None
        if session is None and not self._cancelled:
            session = self._new_session(limit)
        with self._lock:
            if self._cancelled:
                self._idle += [] if session is None else [session]
                raise CancelledError("The run was cancelled.")
            self._busy.append(session)
        return session

    def _new_session(self, limit: TimeLimit) -> Any:
        future = in_thread(self._connect, "connect")
        try:
            if not self._ends_in_time(future, limit):
                raise ServiceError(f"Cannot connect to {self.title}: it gave no answer {limit.words}.")
        except BaseException:
            future.add_done_callback(lambda late: self._close([] if late.exception() else [late.result()]))
            raise
        try:
            return future.result()
        except DataQualityError:
            raise
        except Exception as error:
            raise self._connection_error(error) from None

    def _close(self, sessions: Sequence[Any]) -> None:
        self._tidy_up(partial(self._disconnect, session) for session in sessions)

    def _tidy_up(self, calls: Iterable[Callable[[], object]]) -> None:
        """Make calls that release something. It may be broken already, so one that fails or hangs is ignored."""
        wait([in_thread(call, "close") for call in calls], _SECONDS_TO_CANCEL_OR_CLOSE)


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
    """Return an error message without the value that it quotes, since row values are shown only on request."""
    return _QUOTED_VALUE.sub("'...'", message)


def without_numbers(message: str) -> str:
    """Return an error message without its numbers, for platforms that show a row's number without quotes."""
    return _NUMBER.sub("...", message)
