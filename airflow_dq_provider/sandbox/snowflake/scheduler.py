"""Runs DMFs: on their schedules, after a table changes, and on request."""

from __future__ import annotations

import logging
import threading
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta

import duckdb

from airflow_dq_provider.sandbox.snowflake import errors
from airflow_dq_provider.sandbox.snowflake.catalog.metrics import effective_schedule, schedule_status
from airflow_dq_provider.sandbox.snowflake.catalog.objects import Association, Table
from airflow_dq_provider.sandbox.snowflake.compiler.context import Compilation
from airflow_dq_provider.sandbox.snowflake.compiler.metrics import measure_association
from airflow_dq_provider.sandbox.snowflake.dmf.expectations import MetricValue
from airflow_dq_provider.sandbox.snowflake.dmf.schedules import ON_CHANGES
from airflow_dq_provider.sandbox.snowflake.dmf.system import MetricInput
from airflow_dq_provider.sandbox.snowflake.query_compiler import QueryCompiler
from airflow_dq_provider.sandbox.snowflake.runtime.account import Account
from airflow_dq_provider.sandbox.snowflake.runtime.dmf_results import RunTimes
from airflow_dq_provider.sandbox.snowflake.runtime.execution import Execution
from airflow_dq_provider.sandbox.snowflake.runtime.sessions import Session

_MINUTE = timedelta(minutes=1)
_MAX_CATCH_UP = timedelta(days=1)
_RECORD_EVERY = 1000
log = logging.getLogger(__name__)


class Scheduler:
    """Runs associations when they are due, in a background thread or when a test advances the clock."""

    def __init__(self, account: Account) -> None:
        self._account = account
        self._monitor = account.monitor
        self._ran_until = self._monitor.now()
        self._clock_lock = threading.Lock()
        self._changes: dict[Table, datetime] = {}
        self._wake = threading.Event()
        self._stopping = False
        self._background = Execution(Session(account))
        self._thread: threading.Thread | None = None

    def start(self) -> None:
        self._monitor.on_table_change = self._note_change
        self._thread = threading.Thread(target=self._keep_running, name="sandbox-dmf-scheduler", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopping = True
        self._background.cancel()
        self._wake.set()
        if self._thread is not None:
            self._thread.join()

    def advance(self, duration: timedelta) -> None:
        with self._clock_lock:
            start = self._ran_until if self._thread else self._monitor.now()
            self._monitor.clock_offset += duration
            self._ran_until = self._monitor.now()
            execution = Execution(Session(self._account))
            for minute, due in self._due_runs(start, self._ran_until):
                _run(execution, due, minute, measured_at=minute)
            self._forget_dropped_tables()

    def _keep_running(self) -> None:
        while not self._stopping:
            self._wake.wait(1)
            self._wake.clear()
            try:
                self._run_for_changes()
                self._run_for_clock()
            except Exception:
                log.debug("A round of scheduled DMFs was cut short", exc_info=True)

    def _run_for_clock(self) -> None:
        with self._clock_lock:
            now = self._monitor.now()
            start, self._ran_until = max(self._ran_until, now - _MAX_CATCH_UP), now
            if start.replace(second=0, microsecond=0) + _MINUTE > now:
                return
            # If several runs were missed, as when the machine slept, only the last one is made up.
            latest = {association: minute for minute, due in self._due_runs(start, now) for association in due}
            for minute in sorted(set(latest.values())):
                _run(self._background, [association for association in latest if latest[association] == minute], minute)
            self._forget_dropped_tables()

    def _due_runs(self, start: datetime, end: datetime) -> Iterator[tuple[datetime, list[Association]]]:
        catalog = self._account.catalog
        with self._account.lock:
            started = _started(self._account, self._monitor.associations)
            crons = {
                effective_schedule(association, catalog, moment).cron
                for association in started
                for moment in (start, end)
            }
        minute = start.replace(second=0, microsecond=0) + _MINUTE
        while minute <= end and started:
            if matching := {cron for cron in crons if cron and cron.matches(minute)}:
                due = [
                    association
                    for association in started
                    if effective_schedule(association, catalog, minute).cron in matching
                ]
                yield minute, [association for association in due if association.created < minute]
            minute += _MINUTE

    def _run_for_changes(self) -> None:
        with self._account.lock:
            changes, self._changes = self._changes, {}
            triggered = dict(changes)
            for table in self._monitor.dynamic_tables if changes else ():
                sources = QueryCompiler(self._background).refresh_sources(table)
                if commits := [changes[source] for source in sources if source in changes]:
                    triggered[table] = max(commits)
        for table, committed in triggered.items():
            with self._account.lock:
                due = [
                    association
                    for association in _started(self._account, table.associations)
                    if effective_schedule(association, self._account.catalog, committed) is ON_CHANGES
                    and association.created <= committed
                ]
            _run(self._background, due, self._monitor.now(), committed=committed)  # Assumption.TRIGGERED_TIME

    def _note_change(self, table: Table) -> None:
        self._changes[table] = table.last_write
        self._wake.set()

    def _forget_dropped_tables(self) -> None:
        with self._account.lock:
            self._monitor.forget_dropped_tables()


def run_all(execution: Execution, at: datetime | None = None, table: Table | None = None) -> tuple[int, int]:
    """Run every started association, or a table's, and return how many gave a result and how many were tried."""
    account = execution.account
    with account.lock:
        due = _started(account, table.associations if table else account.monitor.associations)
    return _run(execution, due, at or account.monitor.now(), measured_at=at), len(due)


def _started(account: Account, associations: Iterable[Association]) -> list[Association]:
    now = account.monitor.now()
    return [
        association
        for association in associations
        if schedule_status(association, account.catalog, now).startswith("STARTED")
        and association.metric.input_kind is not MetricInput.PERIODS
    ]


def _run(
    execution: Execution,
    due: Sequence[Association],
    scheduled: datetime,
    measured_at: datetime | None = None,
    committed: datetime | None = None,
) -> int:
    """Measure the associations and record their results. Return how many gave a result."""
    account = execution.account
    # A session of its own, so the caller's zone and open transaction play no part (Assumption.RUN_TIME_ZONE).
    service = Execution(Session(account))
    recorded = 0
    for first in range(0, len(due), _RECORD_EVERY):
        values = {}
        for association in due[first : first + _RECORD_EVERY]:
            service.session.role = association.runner
            try:
                values[association] = _measure(execution, QueryCompiler(service, scheduled), association)
            except (errors.SqlError, duckdb.Error):
                execution.check()
                # Assumption.FAILED_RUN
                log.debug("%s failed on %s", association.metric.name, association.table.name, exc_info=True)
        with account.lock:
            times = RunTimes(scheduled, committed, measured_at or account.monitor.now())
            account.monitor.records.add((association, times, value) for association, value in values.items())
            account.monitor.records.record_usage(due[first : first + _RECORD_EVERY], times)
        recorded += len(values)
    return recorded


def _measure(execution: Execution, compilation: Compilation, association: Association) -> MetricValue:
    with execution.account.lock:
        value = measure_association(association, compilation)
        association.schema_changes_at_last_run = association.table.schema_changes
    return execution.scalar(value.sql, compilation)
