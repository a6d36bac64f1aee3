"""An assertion's state on the page. It looks healthy only after a recent pass of the condition as it is today."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from decimal import Decimal
from itertools import pairwise

from airflow_dq_provider.dmf.results.missed_runs import missed_two_runs
from airflow_dq_provider.history.entries import Entry
from airflow_dq_provider.history.page_queries import RESTATED, SILENCE, WARNED
from airflow_dq_provider.metrics.rule import Rule
from airflow_dq_provider.model.assertion import Assertion, FreshnessAssertion
from airflow_dq_provider.model.values import describe_duration, from_micros, to_micros
from airflow_dq_provider.outcomes.records import DMF_READER
from airflow_dq_provider.report.rules import fails_condition
from airflow_dq_provider.spec.placement import Placement
from airflow_dq_provider.spec.schedules import as_cron

_HOUR, _DAY = 3600 * 10**6, 86400 * 10**6
_ENOUGH_RESULTS = 4
_WORST_LAST = ("pass", "learning", "warn", "no_data", "error", "fail")


@dataclass(frozen=True, slots=True)
class Health:
    state: str
    """A result's status, or ``silent``, ``overdue``, ``unchecked`` or ``disabled``."""
    latest: Entry | None = None
    note: str | None = None
    """Why the state is not simply that of the latest result."""


def only_warns(result: Entry) -> bool:
    """Whether it broke its assertion's ``warn`` bound alone."""
    return bool(result.detail.get("only_warns"))


def letter_of(result: Entry) -> str:
    """Return its status as a trace has it."""
    return WARNED if only_warns(result) else result.status[0]


def latest_by_reader(entries: Sequence[Entry]) -> list[Entry]:
    """Return each reader's latest result, dated when it was measured, and the DMF's silence if that goes on."""
    measured = {entry.reader: entry for entry in entries if entry.source not in (SILENCE, RESTATED)}
    of_dmf = (entry for entry in entries if entry.reader == DMF_READER)
    last = max(of_dmf, key=lambda entry: (entry.at, entry.source == SILENCE), default=None)
    if last and last.source == SILENCE:
        return [*measured.values(), last]
    if last and DMF_READER in measured and last.recorded >= measured[DMF_READER].recorded:
        measured[DMF_READER] = replace(last, at=measured[DMF_READER].at)
    return list(measured.values())


@dataclass
class HealthAssessor:
    placement: Placement
    now: datetime

    def assess(self, assertion: Assertion, rule: Rule, entries: Sequence[Entry], times: Sequence[int]) -> Health:
        """``entries`` come from ``latest_by_reader``. ``times`` are those of all recent results, ascending."""
        latest = deciding_result([entry for entry in entries if entry.source != SILENCE])
        if not assertion.enabled:
            return Health("disabled", latest, "It is disabled.")
        if silence := self._silence(assertion, entries):
            # If the latest result is a failure it stays one, and another reader's pass does not hide a silent DMF.
            state = "fail" if latest and latest.status == "fail" and not only_warns(latest) else "silent"
            return Health(state, latest, _sentence(silence.detail["message"]))
        if latest is None:
            return Health("unchecked", None, "No result has been recorded.")
        note = self._lateness(assertion, latest, times)
        met_condition = latest.status == "pass" or only_warns(latest)
        if not note and met_condition and latest.value and fails_condition(assertion, rule, Decimal(latest.value)):
            note = "It passed another condition, and that value would fail the one in the files."
        return Health("overdue" if note and latest.status in ("pass", "learning") else latest.status, latest, note)

    def _silence(self, assertion: Assertion, entries: Sequence[Entry]) -> Entry | None:
        if assertion.id in self.placement.in_pipeline:
            return None
        return next((entry for entry in entries if entry.source == SILENCE), None)

    def _lateness(self, assertion: Assertion, latest: Entry, times: Sequence[int]) -> str | None:
        hint = " DMF results get here when they are polled." if latest.reader == DMF_READER else ""
        if schedule := self._schedule(assertion):
            missed = missed_two_runs(schedule, from_micros(latest.at), self.now)
            return f"Its schedule has come round twice since the latest result.{hint}" if missed else None
        max_age = _max_age(times)
        if isinstance(assertion, FreshnessAssertion) and assertion.lookback and len(times) < _ENOUGH_RESULTS:
            max_age = min(max_age, max(int(assertion.lookback) * 10**6, _HOUR))
        if to_micros(self.now) - latest.at > max_age:
            return f"There has been no result for over {describe_duration(max_age // _HOUR * 3600)}.{hint}"
        return None

    def _schedule(self, assertion: Assertion) -> tuple[str, str] | timedelta | None:
        """Return its own cron and zone or interval, or else the cron of its table's DMFs, if it has any of these."""
        schedule = assertion.schedule
        if schedule and schedule.kind == "interval":
            return timedelta(seconds=float(schedule.seconds))
        if schedule and schedule.kind == "cron":
            return schedule.cron, schedule.timezone
        if schedule or assertion.id in self.placement.in_pipeline:
            return None
        return as_cron(self.placement.schedules.get(assertion.entity.table.assumed, ""))


def deciding_result(results: Sequence[Entry]) -> Entry | None:
    """Return the newest result. One that is still learning has judged nothing, so it does not clear a failure."""
    ordered = sorted(results, key=lambda entry: (entry.at, _gravity(entry)))
    judged = [entry for entry in ordered if entry.status != "learning"]
    if judged and judged[-1].status != "pass":
        return judged[-1]
    return ordered[-1] if ordered else None


def _gravity(result: Entry) -> int:
    return _WORST_LAST.index("warn" if only_warns(result) else result.status)


def _sentence(message: str) -> str:
    return f"{message[:1].upper()}{message[1:].rstrip('.')}."


def _max_age(times: Sequence[int]) -> int:
    """Return how long a result counts without a schedule: the second longest recent gap plus the median gap.

    The longest gap is left out, since it may have been an outage.
    """
    if len(times) < _ENOUGH_RESULTS:
        return 2 * _DAY
    first = min(bisect_left(times, times[-1] - 30 * _DAY), len(times) - _ENOUGH_RESULTS)
    gaps = sorted(later - earlier for earlier, later in pairwise(times[first:]))
    return max(gaps[-2] + gaps[(len(gaps) - 1) // 2], _DAY)
