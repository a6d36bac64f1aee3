"""``results --wait``: gets each assertion a current result, from its DMF if one comes in time and else by query."""

from __future__ import annotations

import itertools
import logging
import time
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from typing import NamedTuple

from airflow_dq_provider.adapters import time_limits
from airflow_dq_provider.adapters.snowflake import SnowflakeAdapter
from airflow_dq_provider.adapters.snowflake.metadata import DataChange
from airflow_dq_provider.checks.check import Check, CheckOptions
from airflow_dq_provider.checks.deployed import FileOrigin, without
from airflow_dq_provider.dmf.compile.compiler import SYSTEM, Dmf
from airflow_dq_provider.dmf.compile.desired_state import other_tables
from airflow_dq_provider.dmf.deploy import bindings
from airflow_dq_provider.dmf.deploy.associations import entity_arguments
from airflow_dq_provider.dmf.deploy.matches import Match
from airflow_dq_provider.dmf.results.earlier_failures import remember_failed_changes, with_earlier_failures
from airflow_dq_provider.dmf.results.edited import read_only_run, with_own_verdicts
from airflow_dq_provider.dmf.results.poll import Poll
from airflow_dq_provider.dmf.results.results_query import RESULT_DELAY, Cursor, without_results
from airflow_dq_provider.dmf.results.status import runs_on_changes, stop_reason
from airflow_dq_provider.model.cron import previous_ticks
from airflow_dq_provider.model.errors import ServiceError, invalid
from airflow_dq_provider.model.problems import warning
from airflow_dq_provider.model.project import Project
from airflow_dq_provider.model.result import Status
from airflow_dq_provider.model.values import counted, describe_instant, from_micros, to_micros, utc_now
from airflow_dq_provider.outcomes.outcome import Outcome, record_and_report
from airflow_dq_provider.outcomes.services import Run, Services
from airflow_dq_provider.spec.schedules import as_cron

log = logging.getLogger(__name__)
_QUERIED = "so the gate measured by query"
_LONGEST_WAIT = timedelta(days=2)
_SECONDS_FOR_THE_LAST_POLL = 60
_CLOCK_SKEW = timedelta(minutes=1)
_TIME_DEPENDENT = ("FRESHNESS", "FUTURE", "_PAST_", "TODAY", "YESTERDAY")
"""Parts of the names of the system DMFs that compare with the time of their run."""


class PendingResults(NamedTuple):
    cursors: list[Cursor]
    until: datetime
    """When they should all have come. After that, a query is likely to be quicker than waiting."""


def pending_results(
    project: Project, services: Services, since: datetime, deadline: datetime, origin: FileOrigin
) -> PendingResults:
    """Return the associations that have no current result, and can be expected to give one by the deadline."""
    polled = Poll(project, services, origin)
    cursors: dict[Cursor, None] = {}
    until = polled.now
    if polled.edited:
        edited = pending_results(
            *read_only_run(project, services, polled.edited), since, deadline, FileOrigin.PRODUCTION
        )
        cursors, until = dict.fromkeys(edited.cursors), edited.until
    for match in _with_statuses(polled):
        if (
            match.serving
            and not _is_current(match, polled, since)
            and (run := _next_run(match, polled, since, deadline))
        ):
            needed = to_micros(since if as_cron(polled.account.schedules[match.dmf.bound.table.name]) else run)
            cursors[Cursor(match.serving.id, needed, entity_arguments(match.dmf.bound.table))] = None
            until = max(until, run + RESULT_DELAY)
    return PendingResults(list(cursors), min(until, deadline))


def wait(warehouse: SnowflakeAdapter, cursors: Sequence[Cursor], deadline: datetime, interval: float) -> None:
    """Poll until the results come: often at first, then every ``interval`` seconds, as polls keep a warehouse on."""
    pause = min(1.0, interval)
    while cursors and (left := (deadline - utc_now()).total_seconds()) > 0:
        log.info("Waiting for %s, until %s at the latest", counted(len(cursors), "DMF"), describe_instant(deadline))
        time.sleep(min(pause, left))
        pause = min(pause * 2, interval)
        try:
            with time_limits.deadline(left + _SECONDS_FOR_THE_LAST_POLL, "before the end of the wait"):
                cursors = without_results(warehouse, cursors)
        except ServiceError as error:
            if not error.retryable:
                raise
            log.warning("This poll failed, and will be repeated: %s", error)
            warehouse.close()


def current_results(project: Project, services: Services, since: datetime, run: Run, origin: FileOrigin) -> Outcome:
    """Return each assertion's current DMF result, and run a query for each assertion that has none."""

    def by_these_files(project: Project, services: Services) -> Outcome:
        return current_results(project, services, since, run, FileOrigin.PRODUCTION)

    polled = Poll(project, services, origin)
    finish = partial(_current_results, polled, without(project, polled.edited), services, since, run)
    return with_own_verdicts(finish, project, services, polled.edited, by_these_files)


def _with_statuses(polled: Poll) -> list[Match]:
    return [match for match in polled.account.all_matches() if match.dmf.bound.assertion.id in polled.statuses]


def _current_results(polled: Poll, project: Project, services: Services, since: datetime, run: Run) -> Outcome:
    polled.confirm()
    current = {m.dmf.bound.assertion.id for m in _with_statuses(polled) if _is_current(m, polled, since)}
    others = tuple(assertion for assertion in project.assertions if assertion.id not in current)
    if others and since > polled.now + _CLOCK_SKEW:
        when = describe_instant(since)
        raise invalid(None, f"since, {when}, is in the future, so no query can give a result that new. Mind the zone.")
    polled.name_failing_groups(a.id for a in project.assertions if a.id in current)
    outcome = polled.finish([polled.statuses[a.id].result for a in project.assertions if a.id in current])
    if services.datahub and current and not outcome.service_errors:
        # An earlier gate may have measured these by query while DataHub was down, so send what it could not.
        unqueried = replace(project, selected=tuple(a for a in project.assertions if a.id in current))
        outcome.add(record_and_report(Outcome([]), [], run.reader, unqueried, services))
    if others:
        outcome.add(_by_query(replace(project, selected=others, warnings=()), polled, services, run))
    results = {result.assertion.id: result for result in outcome.results}
    outcome.results = [results[assertion.id] for assertion in project.assertions]
    return with_earlier_failures(outcome, polled.entries, services, run, gate=True, mark_shown=not polled.edited)


def _by_query(project: Project, polled: Poll, services: Services, run: Run) -> Outcome:
    late = {assertion.id for assertion in project.assertions if assertion.id in polled.statuses}
    outcome, entries = Check(project, services, CheckOptions(in_place_of_dmfs=late), run).evaluate()
    # These become the baselines of other gates, which would never see the change.
    remember_failed_changes(services.require_history(), (entry for entry in entries if entry.assertion_id in late))
    outcome.results = [one if one.status is Status.ERROR else one.noted("measured by query") for one in outcome.results]
    if late:
        message = f"no DMF gave a current result in time for {counted(len(late), 'assertion')}, {_QUERIED}."
        outcome.problems.append(warning(None, message))
    return record_and_report(outcome, entries, run.reader, project, services)


def _is_current(match: Match, polled: Poll, since: datetime) -> bool:
    status, table = polled.statuses[match.dmf.bound.assertion.id], match.dmf.bound.table.name
    if status.silent:
        return False
    # On an on-change table, a status that is not silent covers the table's last write, however old it is.
    unchanged = runs_on_changes(table, polled.account) and _reads_only_its_table(match.dmf)
    return status.covers >= to_micros(since) or unchanged


def _reads_only_its_table(dmf: Dmf) -> bool:
    """Whether the DMF's value depends on its own table alone, and not on another table or on the time."""
    if dmf.function:
        return "DATA_METRIC_SCHEDULED_TIME" not in dmf.function.body and not other_tables(dmf)
    function = dmf.target.function
    # There is no telling what someone's own function reads.
    return function.database == SYSTEM.database and not any(word in function.name for word in _TIME_DEPENDENT)


def _next_run(match: Match, polled: Poll, since: datetime, deadline: datetime) -> datetime | None:
    """Return the tick or the change whose result is still to come. Attaching a DMF does not itself start a run."""
    if match.serving is None or stop_reason(match, polled.account):
        return None
    table = match.dmf.bound.table.name
    attached = from_micros(polled.bindings[bindings.binding_key(match.dmf, match.serving)].at)
    earliest = max(attached, polled.now - RESULT_DELAY)
    if cron := as_cron(polled.account.schedules[table]):
        horizon = min(deadline, max(earliest, since) + _LONGEST_WAIT)
        return min(
            itertools.takewhile(lambda tick: tick >= max(earliest, since), previous_ticks(*cron, horizon)), default=None
        )
    metadata, unmeasured = polled.metadata.get(table), polled.statuses[match.dmf.bound.assertion.id].pending
    if metadata and unmeasured and metadata.change_since(to_micros(earliest)) is DataChange.CHANGED:
        return from_micros(metadata.changed)
    return None
