"""An assertion's state on the page. It looks healthy only after a recent pass of the condition as it is today."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from decimal import Decimal
from itertools import pairwise

from airflow_dq_provider.dmf.results.missed_runs import missed_two_runs
from airflow_dq_provider.history.entries import CLI_READER, DMF_READER, PASSING, Entry
from airflow_dq_provider.history.page_queries import RESTATED, SILENCE
from airflow_dq_provider.metrics import conditions
from airflow_dq_provider.metrics.rule import Rule
from airflow_dq_provider.model.assertion import Assertion, FreshnessAssertion
from airflow_dq_provider.model.values import describe_duration, from_micros, to_micros
from airflow_dq_provider.outcomes.records import group_condition, series_of
from airflow_dq_provider.report.results import only_warns
from airflow_dq_provider.spec.placement import Placement
from airflow_dq_provider.spec.schedules import as_cron

_HOUR, _DAY = 3600 * 10**6, 86400 * 10**6
_ENOUGH_RESULTS = 4
_WORST_LAST = ("pass", "learning", "warn", "no_data", "error", "fail")
_NEVER_CHECKED = "No task or command has recorded a result in this history. Run its DAG, or 'airflow-dq check'."
_NEVER_POLLED = (
    "This history has no result of it yet. Its DMF's results get here after 'airflow-dq apply' and a poll with "
    "'airflow-dq results', or their tasks. 'airflow-dq check' measures it now."
)


@dataclass(frozen=True, slots=True)
class Health:
    state: str
    """A result's status, or ``silent``, ``overdue``, ``unchecked`` or ``disabled``."""
    latest: Entry | None = None
    note: str | None = None
    """Why the state is not simply that of the latest result."""

    def yields_to(self, partition: Entry) -> bool:
        """Whether a partition's result says more: the whole table was never checked, or only by a command long ago."""
        if self.latest is None:
            return self.state == "unchecked"
        return self.state == "overdue" and self.latest.reader == CLI_READER and self.latest.at < partition.at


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
        results = [entry for entry in entries if entry.source != SILENCE]
        latest = deciding_result(results)
        if not assertion.enabled:
            return Health("disabled", latest, "It is disabled.")
        if silence := self._silence(assertion, entries):
            # If the latest result is a failure it stays one, and another reader's pass does not hide a silent DMF.
            state = "fail" if latest and latest.status == "fail" and not only_warns(latest) else "silent"
            return Health(state, latest, _sentence(silence.detail["message"]))
        if latest is None:
            return Health("unchecked", None, _NEVER_CHECKED if self._has_no_dmf(assertion) else _NEVER_POLLED)
        apart = failures_on_other_baselines(assertion, latest, results)
        if failure := deciding_result([one for one in apart if not self._lateness(assertion, one, times)]):
            return Health("fail", failure, "It has passed elsewhere since, but against other earlier values.")
        note = self._lateness(assertion, latest, times) or _edit_since(assertion, rule, latest)
        return Health("overdue" if note and latest.status in PASSING else latest.status, latest, note)

    def _has_no_dmf(self, assertion: Assertion) -> bool:
        return assertion.id in self.placement.in_pipeline

    def _silence(self, assertion: Assertion, entries: Sequence[Entry]) -> Entry | None:
        if self._has_no_dmf(assertion):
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
        if schedule or self._has_no_dmf(assertion):
            return None
        return as_cron(self.placement.schedules.get(assertion.entity.table.assumed, ""))


def deciding_result(results: Sequence[Entry], *, as_recorded: bool = False) -> Entry | None:
    """Return the newest result. One that is still learning has judged nothing, so it does not clear a failure.

    The newest is the one with the latest evaluation time or, with ``as_recorded``, the one that was recorded last.
    """
    ordered = sorted(results, key=lambda entry: (entry.recorded if as_recorded else 0, entry.at, _gravity(entry)))
    judged = [entry for entry in ordered if entry.status != "learning"]
    if judged and judged[-1].status != "pass":
        return judged[-1]
    beside = [one for one in judged if one.status != "pass" and _are_mapped_together(one, judged[-1])]
    return max(beside, key=_gravity, default=ordered[-1] if ordered else None)


def _are_mapped_together(one: Entry, other: Entry) -> bool:
    """Instances of a mapped task check different data, so within a DAG run one does not clear another's failure."""
    own, theirs = (entry.detail.get("task_run") for entry in (one, other))
    return bool(own and theirs and all(own[key] == theirs[key] for key in ("dag_id", "task_id", "run_id")))


def failures_on_other_baselines(assertion: Assertion, passed: Entry, results: Iterable[Entry]) -> list[Entry]:
    """Return the failures of tasks and DMFs that a later pass says nothing about.

    Each reader is compared with its own earlier values. After a table has halved, two runs of ``check`` find no
    change, while the task that saw it halve still fails.
    """
    if not assertion.needs_history or passed.status != "pass":
        return []
    failed = (one for one in results if one.status == "fail" and one.reader != CLI_READER)
    return [one for one in failed if one.series != passed.series and not _measured_otherwise(assertion, one)]


def _edit_since(assertion: Assertion, rule: Rule, result: Entry) -> str | None:
    """Return why a result does not hold for the assertion as the files now have it, or None if it may."""
    if _measured_otherwise(assertion, result):
        return "It has been edited since this result, which measured something else."
    met_condition = result.status == "pass" or only_warns(result)
    if met_condition and result.value and _fails_condition(assertion, rule, Decimal(result.value)):
        return "It passed another condition, and that value would fail the one in the files."
    if met_condition and result.detail.get("group_condition") not in (None, group_condition(assertion)):
        return "Its groups passed another condition than the one in the files."
    return None


def _measured_otherwise(assertion: Assertion, result: Entry) -> bool:
    """Whether the assertion's filters, SQL or the like have changed since the result, going by its series' key.

    Release 0.1.0, whose results have no severity, made those keys in other ways, and its DMFs keep theirs.
    """
    if result.reader == DMF_READER or "severity" not in result.detail:
        return False
    readers = (result.reader, DMF_READER)  # A check that stands in for a DMF joins the DMF's series.
    return all(series_of(assertion, reader, result.partition).key != result.series for reader in readers)


def _fails_condition(assertion: Assertion, rule: Rule, value: Decimal) -> bool:
    """Whether a value fails the fixed condition as the files now have it. A count of groups cannot tell."""
    if assertion.groups:
        return False
    if isinstance(assertion, FreshnessAssertion):
        lookback = assertion.lookback
        return value > lookback if lookback else False
    condition = rule.condition
    operator = conditions.OPERATORS.get(condition.operator)
    fixed = operator and operator.holds and (condition.values or condition.operator.startswith("is_"))
    return bool(fixed or condition.operator == conditions.EXPECTATION) and not conditions.holds(condition, value)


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
