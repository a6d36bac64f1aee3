"""A running statement: its DuckDB connection, its locks and its cancellation."""

from __future__ import annotations

import threading
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from decimal import Decimal
from typing import Any, Protocol

import duckdb

from airflow_dq_provider.sandbox.snowflake import errors
from airflow_dq_provider.sandbox.snowflake.catalog.objects import Table
from airflow_dq_provider.sandbox.snowflake.clock import DEFAULT_ZONE, now
from airflow_dq_provider.sandbox.snowflake.runtime.access import Access
from airflow_dq_provider.sandbox.snowflake.runtime.sessions import Session, Transaction

_POLL_SECONDS = 0.02


class CompiledStatement(Protocol):
    """What DuckDB needs, besides the SQL, to run a compiled statement."""

    session: Session
    reads: set[Table]
    inputs: dict[str, Any]


class Execution:
    def __init__(self, session: Session) -> None:
        self.id = str(uuid.uuid4())
        self.session = session
        self.account = session.account
        self.started = now()
        self.access = Access()
        self.answer_lost = False
        self.children: list[str] = []  # In a request of several statements, the id of each.
        self._stopped = threading.Event()
        self._stop_reason = errors.cancelled()
        self._connection: duckdb.DuckDBPyConnection | None = None
        self._connection_lock = threading.Lock()

    @property
    def session_id(self) -> int:
        return self.session.id

    def finish(self) -> None:
        """Make this statement the session's LAST_QUERY_ID()."""
        self.session.last_query_id = self.id

    def cancel(self, reason: errors.SqlError | None = None) -> None:
        if self._stopped.is_set():
            return
        self._stop_reason = reason or self._stop_reason
        self._stopped.set()
        threading.Thread(target=self._keep_interrupting, name="sandbox-cancel", daemon=True).start()

    def _keep_interrupting(self) -> None:
        # DuckDB forgets an interrupt that arrives just before a query starts, so one is not enough.
        pause = threading.Event()
        while True:
            with self._connection_lock:
                if self._connection is None:
                    return
                self._connection.interrupt()
            pause.wait(_POLL_SECONDS)

    def check(self) -> None:
        if self._stopped.is_set():
            raise self._stop_reason

    def sleep(self, seconds: float) -> None:
        self._stopped.wait(min(seconds, threading.TIMEOUT_MAX))
        self.check()

    @contextmanager
    def reading(self, compilation: CompiledStatement) -> Iterator[duckdb.DuckDBPyConnection]:
        """Yield a connection for a query.

        It sees the latest commits. If the session has uncommitted writes to a table that the query reads, it is the
        connection of that transaction instead.
        """
        transaction, zone = compilation.session.transaction, compilation.session.zone
        with ExitStack() as stack:
            if transaction is not None and any(write.table in compilation.reads for write in transaction.writes):
                yield stack.enter_context(self._within(transaction, compilation))
                return
            connection = stack.enter_context(self.account.connect())
            if zone != DEFAULT_ZONE:
                connection.execute(f"SET SESSION TimeZone = '{zone}'")
            yield stack.enter_context(self._using(connection, compilation))

    def fetch(self, sql: str, compilation: CompiledStatement) -> Any:
        with self.reading(compilation) as connection:
            return connection.sql(sql).to_arrow_table()

    def scalar(self, expression: str, compilation: CompiledStatement) -> Decimal | float | None:
        with self.reading(compilation) as connection:
            value: Decimal | float | None = connection.execute(f"SELECT {expression}").fetchall()[0][0]
        return Decimal(value) if isinstance(value, int) else value

    @contextmanager
    def writing(self, table: Table, compilation: CompiledStatement, exclusive: bool) -> Iterator[Transaction]:
        """Yield the session's open transaction, or a new one that commits when the block ends.

        `exclusive` takes the table's write lock, which Snowflake needs for all DML but INSERT.
        """
        session = self.session
        autocommit = session.parameters["AUTOCOMMIT"] and not session.began
        takes_lock = exclusive and not (session.transaction and table in session.transaction.locked)
        if takes_lock:
            self._lock(table)
        with self.account.lock:
            transaction = session.transaction or Transaction(self.account, session.zone)
            session.transaction = None if autocommit else transaction
            transaction.locked += [table] if takes_lock else []
        try:
            with self._within(transaction, compilation):
                yield transaction
        except BaseException:
            if not transaction.writes or autocommit:  # Nothing is lost, so the session can carry on.
                session.transaction = None
                transaction.end(commit=False)
            raise
        if autocommit:
            transaction.end(commit=True)

    def _lock(self, table: Table) -> None:
        for _ in range(int(int(self.session.parameters["LOCK_TIMEOUT"]) / _POLL_SECONDS) + 1):
            if table.write_lock.acquire(timeout=_POLL_SECONDS):
                return
            self.check()
        raise errors.SqlError(f"Statement '{self.id}' timed out waiting for a lock on '{table.name}'.", 625, "57014")

    @contextmanager
    def _within(self, transaction: Transaction, compilation: CompiledStatement) -> Iterator[duckdb.DuckDBPyConnection]:
        with transaction.busy:
            if transaction.failed:
                raise errors.not_modelled("continuing a transaction after a failed statement; send ROLLBACK")
            transaction.use_zone(self.session.zone)
            try:
                with self._using(transaction.connection, compilation) as connection:
                    yield connection
            except BaseException:
                transaction.failed = True
                raise
            for name in compilation.inputs:
                connection.unregister(name)

    @contextmanager
    def _using(
        self, connection: duckdb.DuckDBPyConnection, compilation: CompiledStatement
    ) -> Iterator[duckdb.DuckDBPyConnection]:
        for name, rows in compilation.inputs.items():
            connection.register(name, rows)
        with self._connection_lock:
            self._connection = connection
        try:
            self.check()
            yield connection
        except (duckdb.Error, OSError):  # Arrow reports an interrupt as an OSError.
            self.check()
            raise
        finally:
            with self._connection_lock:
                self._connection = None
