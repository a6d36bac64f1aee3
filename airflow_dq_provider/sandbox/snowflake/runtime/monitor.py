"""The account's DMF associations, their results, and the clock that they run on."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from weakref import WeakSet

from airflow_dq_provider.sandbox.snowflake import clock
from airflow_dq_provider.sandbox.snowflake.catalog.catalog import Catalog
from airflow_dq_provider.sandbox.snowflake.catalog.metrics import effective_schedule, schedule_of
from airflow_dq_provider.sandbox.snowflake.catalog.objects import Association, CustomMetric, Kind, Table
from airflow_dq_provider.sandbox.snowflake.dmf.schedules import OFF
from airflow_dq_provider.sandbox.snowflake.runtime.dmf_results import DmfResults

MAX_ASSOCIATIONS = 50_000
_SCHEDULE_LAG = timedelta(minutes=10)
_DROPPED_TABLE_RETENTION = timedelta(days=1)  # Assumption.DROPPED_TABLE_HOLDS_DMF


class Monitor:
    def __init__(self, catalog: Catalog) -> None:
        self.records = DmfResults()
        self.associations: dict[Association, None] = {}  # A set that keeps its order.
        self.dynamic_tables: WeakSet[Table] = WeakSet()  # The dynamic tables that have had a DMF attached.
        self.clock_offset = timedelta()
        self.on_table_change: Callable[[Table], None] | None = None  # Set by the scheduler when it starts.
        self._catalog = catalog

    def now(self) -> datetime:
        """Return the time on the DMF clock: the real time, plus however far a test has advanced it."""
        return clock.now() + self.clock_offset

    def attach(self, association: Association) -> None:
        association.table.associations.append(association)
        self.associations[association] = None
        if association.table.kind is Kind.DYNAMIC:
            self.dynamic_tables.add(association.table)
        if isinstance(association.metric, CustomMetric):
            association.metric.associations[association] = None

    def detach(self, association: Association) -> None:
        association.table.associations.remove(association)
        del self.associations[association]
        if isinstance(association.metric, CustomMetric):
            del association.metric.associations[association]

    @contextmanager
    def rescheduling(self, tables: Iterable[Table]) -> Iterator[None]:
        """Wrap a change of schedule, so that existing associations keep their old schedule for ten more minutes."""
        now = self.now()
        before = [
            (association, effective_schedule(association, self._catalog, now), schedule_of(table, self._catalog)[0])
            for table in tables
            for association in table.associations
        ]
        yield
        for association, running, declared in before:
            if schedule_of(association.table, self._catalog)[0].reference != declared.reference:
                association.previous_schedule = None if OFF in (running, declared) else (running, now + _SCHEDULE_LAG)

    def table_changed(self, table: Table) -> None:
        if self.on_table_change is not None:
            self.on_table_change(table)

    def forget_dropped_tables(self) -> None:
        """Remove the associations of tables that were dropped more than a day ago."""
        limit = self.now() - _DROPPED_TABLE_RETENTION
        for association in list(self.associations):
            if association.table.dropped and association.table.dropped < limit:
                self.detach(association)
