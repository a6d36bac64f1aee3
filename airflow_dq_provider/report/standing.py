"""Where an assertion stands now. Only a recent pass of the condition as it is today looks healthy."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from decimal import Decimal
from itertools import pairwise

from airflow_dq_provider.dmf.results.results_query import RESULT_DELAY
from airflow_dq_provider.history.entries import Entry
from airflow_dq_provider.history.page_queries import RESTATED, SILENCE
from airflow_dq_provider.model.assertion import Assertion, FreshnessAssertion
from airflow_dq_provider.model.cron import second_latest_tick
from airflow_dq_provider.model.values import describe_duration, to_micros
from airflow_dq_provider.outcomes.records import DMF_READER
from airflow_dq_provider.report.rules import breaks
from airflow_dq_provider.spec.placement import Placement
from airflow_dq_provider.spec.schedules import as_cron

_HOUR, _DAY = 3600 * 10**6, 86400 * 10**6
_ENOUGH_RESULTS = 4
_WORST_LAST = ("pass", "learning", "no_data", "error", "fail")


@dataclass(frozen=True, slots=True)
class Standing:
    state: str
    """A result's status, or ``silent``, ``overdue``, ``unchecked`` or ``disabled``."""
    latest: Entry | None = None
    note: str | None = None
    """What the latest result does not say."""


def as_measured(entries: Sequence[Entry]) -> list[Entry]:
    """Each reader's latest result, dated when it was measured, and a silence that nothing has ended."""
    measured = {entry.reader: entry for entry in entries if entry.source not in (SILENCE, RESTATED)}
    own = (entry for entry in entries if entry.reader == DMF_READER)
    last = max(own, key=lambda entry: (entry.at, entry.source == SILENCE), default=None)
    if last and last.source == SILENCE:
        return [*measured.values(), last]
    if last and DMF_READER in measured and last.recorded >= measured[DMF_READER].recorded:
        measured[DMF_READER] = replace(last, at=measured[DMF_READER].at)
    return list(measured.values())


@dataclass
class Assessor:
    placement: Placement
    now: datetime
    _deadlines: dict[tuple[str, str], int] = field(default_factory=dict)

    def assess(self, assertion: Assertion, entries: Sequence[Entry], times: Sequence[int]) -> Standing:
        """``entries`` come from ``as_measured``, and ``times`` those of all recent results, ascending."""
        latest = _last_word([entry for entry in entries if entry.source != SILENCE])
        if not assertion.enabled:
            return Standing("disabled", latest, "It is disabled.")
        if silence := self._silence(assertion, entries):
            # A failure that is still the last word stays a failure, and a pass elsewhere does not excuse the DMF.
            state = "fail" if latest and latest.status == "fail" else "silent"
            return Standing(state, latest, _sentence(silence.detail["message"]))
        if latest is None:
            return Standing("unchecked", None, "No result on the whole table has been recorded.")
        note = self._lateness(assertion, latest, times)
        if not note and latest.status == "pass" and latest.value and breaks(assertion, Decimal(latest.value)):
            note = "It passed another condition, and that value would fail the one in the files."
        return Standing("overdue" if note and latest.status in ("pass", "learning") else latest.status, latest, note)

    def _silence(self, assertion: Assertion, entries: Sequence[Entry]) -> Entry | None:
        if assertion.id in self.placement.in_pipeline:
            return None
        return next((entry for entry in entries if entry.source == SILENCE), None)

    def _lateness(self, assertion: Assertion, latest: Entry, times: Sequence[int]) -> str | None:
        hint = " DMF results get here when they are polled." if latest.reader == DMF_READER else ""
        deadline = self._deadline(assertion)
        if deadline is not None:
            return f"Its schedule has come round twice since the latest result.{hint}" if latest.at < deadline else None
        patience = _patience(times)
        if isinstance(assertion, FreshnessAssertion) and assertion.lookback and len(times) < _ENOUGH_RESULTS:
            patience = min(patience, max(int(assertion.lookback) * 10**6, _HOUR))
        if to_micros(self.now) - latest.at > patience:
            return f"There has been no result for over {describe_duration(patience // _HOUR * 3600)}.{hint}"
        return None

    def _deadline(self, assertion: Assertion) -> int | None:
        """A result from before this has missed two runs. None without a clock schedule."""
        schedule, clock = assertion.schedule, None
        if schedule and schedule.kind == "interval":
            return to_micros(self.now - RESULT_DELAY) - int(2 * schedule.seconds * 10**6)
        if schedule and schedule.kind == "cron":
            clock = schedule.cron, schedule.timezone
        elif not schedule and assertion.id not in self.placement.in_pipeline:
            clock = as_cron(self.placement.schedules.get(assertion.entity.table.assumed, ""))
        if clock and clock not in self._deadlines:
            self._deadlines[clock] = to_micros(second_latest_tick(*clock, self.now - RESULT_DELAY))
        return self._deadlines[clock] if clock else None


def _last_word(results: Sequence[Entry]) -> Entry | None:
    """A reader that is still learning has judged nothing, so it does not clear what another has found."""
    ordered = sorted(results, key=lambda entry: (entry.at, _WORST_LAST.index(entry.status)))
    judged = [entry for entry in ordered if entry.status != "learning"]
    if judged and judged[-1].status != "pass":
        return judged[-1]
    return ordered[-1] if ordered else None


def _sentence(message: str) -> str:
    return f"{message[:1].upper()}{message[1:].rstrip('.')}."


def _patience(times: Sequence[int]) -> int:
    """How long a result lasts without a schedule: a long gap and a usual one. The longest may have been an outage."""
    if len(times) < _ENOUGH_RESULTS:
        return 2 * _DAY
    first = min(bisect_left(times, times[-1] - 30 * _DAY), len(times) - _ENOUGH_RESULTS)
    gaps = sorted(later - earlier for earlier, later in pairwise(times[first:]))
    return max(gaps[-2] + gaps[(len(gaps) - 1) // 2], _DAY)
