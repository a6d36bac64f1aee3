"""The local Snowflake server, with the controls that tests and the command line use."""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any

from airflow_dq_provider.sandbox.errors import NetworkError, SandboxError
from airflow_dq_provider.sandbox.snowflake import tls
from airflow_dq_provider.sandbox.snowflake.catalog.directory import ACCOUNT, USER, WAREHOUSE
from airflow_dq_provider.sandbox.snowflake.catalog.securable import ROLE
from airflow_dq_provider.sandbox.snowflake.listener import HOST, Listener
from airflow_dq_provider.sandbox.snowflake.protocol import Protocol
from airflow_dq_provider.sandbox.snowflake.rows_read import rows_read
from airflow_dq_provider.sandbox.snowflake.runtime.account import Account
from airflow_dq_provider.sandbox.snowflake.runtime.execution import Execution
from airflow_dq_provider.sandbox.snowflake.runtime.sessions import Session
from airflow_dq_provider.sandbox.snowflake.scheduler import Scheduler, run_all
from airflow_dq_provider.sandbox.snowflake.statements.dispatch import run_script
from airflow_dq_provider.sandbox.snowflake.tokens import parse_name

_LOG_BYTES = 64 << 20
_STRING_OVERHEAD = 64


class SnowflakeServer:
    """One account, reached by the unmodified connector over loopback TLS.

    :ivar statements: What clients sent, in order. Once it holds 64 MB, the older half is forgotten.
    :ivar intercept: Called before each of those runs. An `SqlError` or `SandboxError` from it reaches the client as
        an SQL error, and a `NetworkError` as the connector's `OperationalError`.
    """

    def __init__(self, latency_ms: float = 0, scheduler: bool = True) -> None:
        self.statements: list[str] = []
        self.intercept: Callable[[str], None] | None = None
        self._latency = latency_ms / 1000
        self._runs_on_schedule = scheduler
        self._logged_bytes = 0
        self._log_lock = threading.Lock()

    def __enter__(self) -> SnowflakeServer:
        self.ca_bundle = tls.ca_bundle()
        self.account = Account()
        self._protocol = Protocol(self.account, self._log, self._before)
        self._listener = Listener(tls.server_context(), self._protocol.respond)
        self._scheduler = Scheduler(self.account)
        if self._runs_on_schedule:
            self._scheduler.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._scheduler.stop()
        self.account.close()  # Before the listener, so that waiting clients are told of the cancellation.
        self._listener.close()

    @property
    def airflow_connection(self) -> dict[str, Any]:
        """Return the Airflow connection. It has no database or schema, so names that are not fully qualified fail."""
        extra = {"account": ACCOUNT, "warehouse": WAREHOUSE, "role": ROLE, "host": HOST, "port": self._listener.port}
        return {
            "conn_type": "snowflake",
            "login": USER,
            "password": self._protocol.password,
            # Despite its name this only turns off OCSP look-ups. The certificate is still verified.
            "extra": {**extra, "insecure_mode": True},
        }

    @property
    def usage_lag(self) -> timedelta:
        """How long a row takes to show in ACCOUNT_USAGE."""
        return self.account.usage_lag

    @usage_lag.setter
    def usage_lag(self, lag: timedelta | None) -> None:
        self.account.usage_lag = lag or timedelta()

    @property
    def standard_edition(self) -> bool:
        """While true, DMFs, policies and materialized views are refused, and ACCESS_HISTORY is empty."""
        return self.account.standard_edition

    @standard_edition.setter
    def standard_edition(self, standard: bool) -> None:
        self.account.standard_edition = standard

    @property
    def ddl_moves_change_token(self) -> bool:
        """While true, every ALTER and COMMENT moves SYSTEM$LAST_CHANGE_COMMIT_TIME. Snowflake does not rule it out."""
        return self.account.catalog.ddl_moves_change_token

    @ddl_moves_change_token.setter
    def ddl_moves_change_token(self, moves: bool) -> None:
        self.account.catalog.ddl_moves_change_token = moves

    @property
    def unreachable(self) -> bool:
        """While true, every request, a login too, fails with the connector's `HttpError`."""
        return self._protocol.unreachable

    @unreachable.setter
    def unreachable(self, unreachable: bool) -> None:
        self._protocol.unreachable = unreachable

    def execute(self, sql: str) -> list[tuple[Any, ...]]:
        return run_script(self.account, sql)

    def rows_read(self, statement: str) -> Counter[str]:
        """Estimate how many rows of each table a statement reads, if only conditions on numbers and times save any."""
        return rows_read(self.account, statement)

    def advance(self, duration: timedelta) -> None:
        """Move the DMF clock forward, running each scheduled time on the way."""
        if duration < timedelta(0):
            raise SandboxError("The DMF clock only moves forward. To make late results, use run_dmfs(at=...).")
        self._scheduler.advance(duration)

    def run_dmfs(self, at: datetime | None = None, table: str | None = None) -> None:
        """Run every started association now, or those of one table. If `at` is given, the results carry that time."""
        if at is not None and at.utcoffset() is None:
            raise SandboxError(f"The time {at} has no zone.")
        session = Session(self.account)
        run_all(Execution(session), at, session.table(parse_name(table), "Table") if table else None)

    def _before(self, execution: Execution, sql: str) -> None:
        execution.sleep(self._latency)
        if intercept := self.intercept:
            try:
                intercept(sql)
            except NetworkError as fault:
                execution.answer_lost = True
                if not fault.after_running:
                    raise

    def _log(self, sql: str) -> None:
        with self._log_lock:
            self.statements.append(sql)
            self._logged_bytes += len(sql) + _STRING_OVERHEAD
            if self._logged_bytes < _LOG_BYTES:
                return
            # Measured afresh, because the list's owner may have cleared it.
            if self._log_size() >= _LOG_BYTES:
                del self.statements[: len(self.statements) // 2]
            self._logged_bytes = self._log_size()

    def _log_size(self) -> int:
        return sum(map(len, self.statements)) + _STRING_OVERHEAD * len(self.statements)
