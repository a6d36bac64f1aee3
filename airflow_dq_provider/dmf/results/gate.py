"""A gate: every selected assertion ends with a current result, from its DMF if one comes and otherwise by query."""

from __future__ import annotations

import itertools
import logging
import time
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import NamedTuple

from airflow_dq_provider.adapters.snowflake import SnowflakeAdapter
from airflow_dq_provider.checks.check import Check, CheckOptions
from airflow_dq_provider.dmf.compile.compiler import SYSTEM, Dmf
from airflow_dq_provider.dmf.compile.desired_state import other_tables
from airflow_dq_provider.dmf.deploy import bindings
from airflow_dq_provider.dmf.deploy.associations import entity_arguments
from airflow_dq_provider.dmf.deploy.matches import Match
from airflow_dq_provider.dmf.results.poll import Poll
from airflow_dq_provider.dmf.results.results_query import RESULT_DELAY, Cursor, still_awaited
from airflow_dq_provider.dmf.results.status import stop_reason
from airflow_dq_provider.model.cron import ticks_back
from airflow_dq_provider.model.errors import ServiceError, invalid
from airflow_dq_provider.model.problems import warning
from airflow_dq_provider.model.project import Project
from airflow_dq_provider.model.result import Result
from airflow_dq_provider.model.values import counted, describe_instant, from_micros, to_micros, utc_now
from airflow_dq_provider.outcomes.outcome import Outcome, record_and_report
from airflow_dq_provider.outcomes.services import Run, Services
from airflow_dq_provider.spec.schedules import as_cron

log = logging.getLogger(__name__)
_QUERIED = "so the gate measured by query"
_LONGEST_WAIT = timedelta(days=2)
_CLOCKS_DIFFER = timedelta(minutes=1)
_BY_THE_CLOCK = ("FRESHNESS", "FUTURE", "_PAST_", "TODAY", "YESTERDAY")
"""Parts of the names of the system DMFs that compare with the time of their run."""


class Awaited(NamedTuple):
    cursors: list[Cursor]
    until: datetime
    """By when they should all have come. After that a query is the better bet."""


def awaited(project: Project, services: Services, since: datetime, deadline: datetime) -> Awaited:
    """The associations that have no current result, and can be expected to give one in time."""
    polled = Poll(project, services)
    cursors: dict[Cursor, None] = {}
    until = polled.now
    for match in polled.account.all_matches():
        if (
            match.serving
            and not _is_current(match, polled, since)
            and (run := _next_run(match, polled, since, deadline))
        ):
            needed = to_micros(since if as_cron(polled.account.schedules[match.dmf.bound.table.name]) else run)
            cursors[Cursor(match.serving.id, needed, entity_arguments(match.dmf.bound.table))] = None
            until = max(until, run + RESULT_DELAY)
    return Awaited(list(cursors), min(until, deadline))


def wait(warehouse: SnowflakeAdapter, cursors: Sequence[Cursor], deadline: datetime, interval: float) -> None:
    """Looks often at first, and then every ``interval`` seconds, since each look keeps a warehouse running."""
    pause = min(1.0, interval)
    while cursors and (left := (deadline - utc_now()).total_seconds()) > 0:
        log.info("Waiting for %s, until %s at the latest", counted(len(cursors), "DMF"), describe_instant(deadline))
        time.sleep(min(pause, left))
        pause = min(pause * 2, interval)
        try:
            cursors = still_awaited(warehouse, cursors)
        except ServiceError as error:
            if not error.retryable:
                raise
            log.warning("This look failed, and there will be another: %s", error)
            warehouse.close()


def settle(project: Project, services: Services, since: datetime, run: Run) -> Outcome:
    polled = Poll(project, services)
    current = {m.dmf.bound.assertion.id for m in polled.account.all_matches() if _is_current(m, polled, since)}
    others = tuple(assertion for assertion in project.assertions if assertion.id not in current)
    if others and since > polled.now + _CLOCKS_DIFFER:
        when = describe_instant(since)
        raise invalid(None, f"since, {when}, is in the future, so no query can give a result that new. Mind the zone.")
    outcome = polled.finish([polled.statuses[a.id].result for a in project.assertions if a.id in current])
    if services.datahub and current and not outcome.faults:
        # An earlier gate may have measured these by query, during an outage.
        unqueried = replace(project, selected=tuple(a for a in project.assertions if a.id in current))
        held_back = record_and_report(Outcome([]), [], run.reader, unqueried, services)
        outcome.reported += held_back.reported
        outcome.problems += held_back.problems
    if not others:
        return outcome
    queried = Check(replace(project, selected=others, warnings=()), services, CheckOptions(), run).finish()
    results = {result.assertion.id: result for result in (*outcome.results, *map(_by_query, queried.results))}
    problems = [*outcome.problems, *queried.problems]
    if late := sum(assertion.id in polled.statuses for assertion in others):
        problems.append(
            warning(None, f"no DMF gave a current result in time for {counted(late, 'assertion')}, {_QUERIED}.")
        )
    counts = outcome.recorded + queried.recorded, outcome.reported + queried.reported
    return Outcome([results[assertion.id] for assertion in project.assertions], problems, *counts)


def _by_query(result: Result) -> Result:
    message = f"{result.verdict.message.removesuffix('.')}; measured by query"
    return replace(result, verdict=replace(result.verdict, message=message))


def _is_current(match: Match, polled: Poll, since: datetime) -> bool:
    status = polled.statuses[match.dmf.bound.assertion.id]
    measured_at = status.result.measured_at
    if status.silent or measured_at is None:
        return False
    metadata = polled.metadata.get(match.dmf.bound.table.name)
    # DDL may hide a later load.
    covered = (
        metadata
        and to_micros(measured_at) >= (metadata.last_write or metadata.touched)
        and _reads_only_its_table(match.dmf)
    )
    return measured_at >= since or bool(covered)


def _reads_only_its_table(dmf: Dmf) -> bool:
    """Neither another table's changes nor the passing of time cause a run."""
    if dmf.function:
        return "DATA_METRIC_SCHEDULED_TIME" not in dmf.function.body and not other_tables(dmf)
    function = dmf.target.function
    # There is no telling what someone's own function reads.
    return function.database == SYSTEM.database and not any(word in function.name for word in _BY_THE_CLOCK)


def _next_run(match: Match, polled: Poll, since: datetime, deadline: datetime) -> datetime | None:
    """The tick or the change whose result is still to come. Attaching causes no run, so it is after that."""
    if match.serving is None or stop_reason(match, polled.account):
        return None
    table = match.dmf.bound.table.name
    attached = from_micros(polled.bindings[bindings.binding_key(match.dmf, match.serving)].at)
    earliest = max(attached, polled.now - RESULT_DELAY)
    if clock := as_cron(polled.account.schedules[table]):
        horizon = min(deadline, max(earliest, since) + _LONGEST_WAIT)
        return min(
            itertools.takewhile(lambda tick: tick >= max(earliest, since), ticks_back(*clock, horizon)), default=None
        )
    changed = polled.metadata[table].last_write if table in polled.metadata else None
    unmeasured = polled.statuses[match.dmf.bound.assertion.id].pending
    return from_micros(changed) if changed and unmeasured and from_micros(changed) > earliest else None
