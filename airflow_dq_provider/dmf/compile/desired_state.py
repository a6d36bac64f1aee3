"""The DMFs that the files ask for, table by table."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from airflow_dq_provider.dmf.compile.compiler import Dmf, Target, compile_dmf
from airflow_dq_provider.metrics.binding import Catalog, bind_all, tables_of
from airflow_dq_provider.metrics.date_limits import date_limit_warnings
from airflow_dq_provider.model.assertion import Assertion, FreshnessAssertion
from airflow_dq_provider.model.names import ObjectName, TableRef
from airflow_dq_provider.model.problems import Problem, warning
from airflow_dq_provider.model.project import Project
from airflow_dq_provider.model.tables import Table, TableKind
from airflow_dq_provider.spec.placement import ON_CHANGE_MISSES_STALLS, place
from airflow_dq_provider.spec.schedules import ON_CHANGE, meaning


@dataclass
class DesiredTable:
    table: Table
    schedule: str | None
    """None keeps the schedule that the table already has."""
    dmfs: list[Dmf] = field(default_factory=list)


@dataclass
class DesiredState:
    tables: dict[ObjectName, DesiredTable] = field(default_factory=dict)
    in_pipeline: list[tuple[Assertion, str]] = field(default_factory=list)
    """The assertions that run as queries rather than as DMFs, each with the reason."""
    missing: list[tuple[Assertion, Problem]] = field(default_factory=list)
    """The assertions whose table or column does not exist."""
    mistyped: list[tuple[Assertion, Problem]] = field(default_factory=list)
    """The assertions that do not suit their column's type, which a reload of the table may have changed."""
    unattachable: list[tuple[Assertion, Problem]] = field(default_factory=list)
    """The assertions that Snowflake could not attach as they are written."""
    problems: list[Problem] = field(default_factory=list)

    @property
    def refused(self) -> list[tuple[Assertion, Problem]]:
        """The assertions whose tables and columns exist, and that still get no DMF."""
        return [*self.mistyped, *self.unattachable]

    @property
    def dmfs(self) -> Iterator[Dmf]:
        return (dmf for table in self.tables.values() for dmf in table.dmfs)


def dmf_candidates(project: Project) -> list[Assertion]:
    """Return the selected assertions that become DMFs, as far as can be told without connecting."""
    in_pipeline = place(project.loaded, project.settings.style).in_pipeline
    return [assertion for assertion in project.assertions if assertion.id not in in_pipeline]


def desired_state(project: Project, catalog: Catalog) -> DesiredState:
    def table_of(assertion: Assertion) -> ObjectName:
        table = catalog.table(assertion.entity.table)
        return table.name if table else assertion.entity.table.assumed

    # Assertions that are not selected still count towards their table's schedule.
    placement = place(project.loaded, project.settings.style, table_of)
    desired = DesiredState(problems=placement.problems)
    desired.in_pipeline = [
        (a, placement.in_pipeline[a.id]) for a in project.assertions if a.id in placement.in_pipeline
    ]
    bindings = bind_all((a for a in project.assertions if a.id not in placement.in_pipeline), catalog)
    desired.missing, desired.mistyped = bindings.missing, bindings.mistyped
    first_by_target: dict[tuple[ObjectName, Target], Dmf] = {}
    first_with_detection: dict[tuple[ObjectName, Target], Dmf] = {}
    ordered = _with_declared_columns_first(project, catalog)
    for bound in bindings.bound:
        name = bound.table.name
        dmf = compile_dmf(replace(bound, table=ordered[name]) if name in ordered else bound, project.settings)
        schedule = placement.schedules.get(name)
        key = name, dmf.target
        clash = _sensitivity_conflict(dmf, first_with_detection.setdefault(key, dmf)) if dmf.anomaly_detection else None
        if problem := clash or _why_not_attachable(dmf, schedule, first_by_target.setdefault(key, dmf)):
            desired.unattachable.append((bound.assertion, problem))
        else:
            desired.tables.setdefault(name, DesiredTable(bound.table, schedule)).dmfs.append(dmf)
        desired.problems += date_limit_warnings(bound.assertion, bound.table.columns.items())
    return desired


def _with_declared_columns_first(project: Project, catalog: Catalog) -> dict[ObjectName, Table]:
    """Return the tables whose columns need reordering to put those in ``meta.entity_schema`` first.

    A DMF that reads no column is attached to the first one, which must be the same with and without a connection.
    """
    firsts: dict[ObjectName, tuple[Table, dict[str, None]]] = {}
    for ref, declared in dict.fromkeys((a.entity.table, a.entity.columns) for a in project.loaded if a.entity.columns):
        if table := catalog.table(ref):
            picked = (name.pick(table.columns) for name, _ in declared)
            firsts.setdefault(table.name, (table, {}))[1].update(dict.fromkeys(filter(None, picked)))
    return {
        name: replace(table, columns={**{column: table.columns[column] for column in first}, **table.columns})
        for name, (table, first) in firsts.items()
        if list(first) != list(table.columns)[: len(first)]
    }


def _sensitivity_conflict(dmf: Dmf, first: Dmf) -> Problem | None:
    other = first.bound.assertion.location
    message = f"Snowflake has one sensitivity for this DMF, and {other} gives another. Make them the same."
    differs = dmf.anomaly_detection != first.anomaly_detection
    return Problem(dmf.bound.assertion.at("anomaly_detection"), message) if differs else None


def _why_not_attachable(dmf: Dmf, schedule: str | None, first: Dmf) -> Problem | None:
    assertion, table = dmf.bound.assertion, dmf.bound.table
    if table.kind is TableKind.HYBRID:
        message = f"{table.name} is a hybrid table, which cannot have DMFs. Give it 'schedule: {{type: manual}}'."
        return Problem(assertion.at("entity"), message)
    if schedule == ON_CHANGE and table.kind.is_view:
        message = (
            f"{table.name} is a {table.kind.value}, whose changes Snowflake cannot see. Use a cron or an interval."
        )
        return Problem(assertion.at("schedule"), message)
    if dmf.predicate != first.predicate:
        message = (
            f"Snowflake allows one {dmf.target}, and {first.bound.assertion.location} has another predicate. "
            "Use a field assertion with a condition instead."
        )
        return Problem(assertion.at("function"), message)
    return None


def apply_existing_schedules(desired: DesiredState, style: str, schedule_of: Callable[[ObjectName], str]) -> None:
    """Update ``desired`` for the tables that keep their existing schedule because the files give none.

    An empty or default schedule gets a warning. An on-change schedule moves freshness assertions to the pipeline.
    """
    for name, entry in desired.tables.items():
        if entry.schedule:
            continue
        existing, location = schedule_of(name), entry.dmfs[0].bound.assertion.location
        if not existing.strip():
            message = f"the schedule of {name} is empty, which suspends its DMFs. Give its assertions a 'schedule'."
            desired.problems.append(warning(location, message))
        elif meaning(existing) == meaning("60 MINUTE"):
            message = (
                f"no schedule is given for {name}, so its DMFs run hourly, as is Snowflake's default. Set 'schedule'."
            )
            desired.problems.append(warning(location, message))
        elif meaning(existing) == ON_CHANGE and style == "native":
            desired.in_pipeline += [
                (a, ON_CHANGE_MISSES_STALLS) for a in assertions_of(entry.dmfs) if isinstance(a, FreshnessAssertion)
            ]
            entry.dmfs = [dmf for dmf in entry.dmfs if not isinstance(dmf.bound.assertion, FreshnessAssertion)]


def other_tables(dmf: Dmf) -> list[TableRef]:
    """Return the tables that a DMF reads besides the one it is attached to."""
    attached_to = dmf.bound.table.name
    assertion = dmf.bound.assertion
    mentions = (one for sql in assertion.sql for one in sql.mentions) if dmf.bound.around_rows else ()
    own_rows = {one.full_name(assertion.entity.table) for one in mentions if one.is_dq_table}
    read = (ref for ref in tables_of([assertion]) if ref not in own_rows)
    return [ref for ref in read if not all(part.pick([stored]) for part, stored in zip(ref, attached_to, strict=True))]


def cross_table_warnings(desired: DesiredState, schedule_of: Callable[[ObjectName], str]) -> Iterator[Problem]:
    """Yield a warning for each on-change DMF that also reads another table, whose changes do not trigger it."""
    for name, entry in desired.tables.items():
        for dmf in entry.dmfs if meaning(entry.schedule or schedule_of(name)) == ON_CHANGE else ():
            if others := other_tables(dmf):
                message = (
                    f"'{dmf.bound.assertion.name}' also reads {others[0]}, but runs only when {name} changes, "
                    "so after a change to the other table, 'results' has to run a query. Give the table a cron or "
                    "an interval, or give this assertion 'schedule: {type: manual}'."
                )
                yield warning(dmf.bound.assertion.location, message)


def assertions_of(dmfs: Iterable[Dmf]) -> list[Assertion]:
    return [dmf.bound.assertion for dmf in dmfs]


def with_reasons(assertions: Iterable[tuple[Assertion, str]]) -> list[dict[str, Any]]:
    return [{**assertion.to_json(), "reason": reason} for assertion, reason in assertions]
