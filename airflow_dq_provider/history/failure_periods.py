"""Since when an assertion has been failing, whichever DMFs, tasks and commands measured it."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from airflow_dq_provider.history.spans import Span
from airflow_dq_provider.history.store import History
from airflow_dq_provider.history.streaks import first_results, up_to


class Checked(NamedTuple):
    """An assertion on its whole table, or on one partition."""

    assertion_id: str
    partition: str | None


class FailurePeriod(NamedTuple):
    since: int | None
    """The time of the first failure after ``last_passed``, if history still has one."""
    last_passed: int
    """0 if it never has."""


def failure_periods(
    history: History, spans: Mapping[Checked, Sequence[Span]], learning: Mapping[Checked, Collection[int]], until: int
) -> dict[Checked, FailurePeriod]:
    """Return the present failure of each of the things that ``spans`` belong to. A pass by any reader ends a failure.

    Spans count a ``learning`` result as a pass, but it ends no failure. So ``learning`` gives those results' times.
    """
    periods, unknown = {}, {}
    for checked, whole in spans.items():
        own = [span for one in whole if (span := up_to(history.access, one, until))]
        passes = {span.last_passed for span in own} - set(learning.get(checked, ()))
        passed = max(filter(None, passes), default=0)
        starts = []
        for span in (span for span in own if passed < span.last != span.last_passed):
            if span.failing_since is None or span.failing_since <= passed:
                unknown[span] = max(passed + 1, (span.last_passed or 0) + 1, span.first)
            else:
                starts.append(span.failing_since)
        periods[checked] = FailurePeriod(min(starts, default=None), passed)
    for subject, since in first_results(history.access, unknown):
        period = periods[checked := Checked(subject.assertion_id, subject.partition)]
        periods[checked] = period._replace(since=min(since, period.since or since))
    return periods
