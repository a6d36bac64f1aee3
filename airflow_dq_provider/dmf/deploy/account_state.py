"""Reads the tables, functions, associations and schedules that planning and fetching results need."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass

from airflow_dq_provider.adapters.snowflake import SnowflakeAdapter
from airflow_dq_provider.adapters.snowflake.catalog import SnowflakeCatalog
from airflow_dq_provider.dmf.compile.desired_state import (
    DesiredState,
    DesiredTable,
    apply_existing_schedules,
    cross_table_warnings,
    desired_state,
)
from airflow_dq_provider.dmf.deploy.associations import (
    Association,
    Attached,
    Functions,
    read_attached,
    read_functions,
    read_schedule,
)
from airflow_dq_provider.dmf.deploy.matches import Match, in_service, match
from airflow_dq_provider.metrics.binding import tables_of
from airflow_dq_provider.model.names import ObjectName
from airflow_dq_provider.model.project import Project
from airflow_dq_provider.model.tables import Table, TableKind
from airflow_dq_provider.spec.schedules import meaning


@dataclass(frozen=True)
class AccountState:
    project: Project
    desired: DesiredState
    tables: Mapping[ObjectName, Table]
    """The existing tables that the files name, or that history says we applied to before."""
    attached: Attached
    functions: Functions
    schedules: Mapping[ObjectName, str]
    """Each table's current schedule. It is not read for a table that has no DMFs and will be given a schedule."""
    held: Collection[ObjectName] = ()
    """Functions that cannot be replaced, because they are attached to a table outside this run."""

    def all_matches(self) -> Iterator[Match]:
        """Yield what measures each assertion now, which may be a DMF that the next apply replaces."""
        for table in self.desired.tables:
            for planned in self.matches(table):
                yield in_service(planned, self.attached.get(table, {}), self.functions, self.project.settings)

    def matches(self, table: ObjectName) -> list[Match]:
        """Return the DMFs that the table should have, each with its association if it has one."""
        entry, attached = self.desired.tables.get(table), self.attached.get(table, {})
        return [match(dmf, attached, self.functions, self.project.settings) for dmf in (entry.dmfs if entry else ())]


def read_account_state(
    project: Project, warehouse: SnowflakeAdapter, earlier_tables: Iterable[ObjectName] = ()
) -> AccountState:
    settings = project.settings
    functions = read_functions(warehouse, settings.require_dmf_schema(), settings.owner)
    named = [assertion for assertion in project.selected if assertion.entity.can_have_dmfs]
    earlier = set(earlier_tables)
    catalog = SnowflakeCatalog(warehouse, tables_of(named), earlier)
    desired = desired_state(project, catalog)
    names = earlier | {catalog.name(assertion.entity.table) for assertion in named}
    tables = {name: table for name, table in sorted(catalog.tables.items()) if name in names}
    attached = read_attached(warehouse, (t for t in tables.values() if t.kind is not TableKind.HYBRID), settings.owner)
    schedules = _schedules(warehouse, desired, attached)
    apply_existing_schedules(desired, settings.style, schedules.__getitem__)
    desired.problems += cross_table_warnings(desired, schedules.__getitem__)
    return AccountState(project, desired, tables, attached, functions, schedules)


def _schedules(warehouse: SnowflakeAdapter, desired: DesiredState, attached: Attached) -> dict[ObjectName, str]:
    """Return each table's schedule, from its associations if possible, since asking a table costs a statement."""
    schedules, unknown = {}, []
    for name, entry in desired.tables.items():
        associations = list(attached.get(name, {}).values())
        if shown := _shown_schedule(entry, associations):
            schedules[name] = shown
        elif associations or not entry.schedule:
            unknown.append(name)
    return schedules | dict(
        zip(unknown, warehouse.map(lambda name: read_schedule(warehouse, name), unknown), strict=True)
    )


def _shown_schedule(entry: DesiredTable, associations: list[Association]) -> str | None:
    for association in associations:
        # For ten minutes after a change, an association may still show the schedule before it.
        agrees = entry.schedule and meaning(association.schedule) == meaning(entry.schedule)
        if association.schedule and (agrees or "PENDING" not in association.status):
            return association.schedule
    return None
