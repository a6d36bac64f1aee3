"""From an assertion's window to the instant that a change must be later than, and from what was seen to a verdict."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from decimal import Decimal

from airflow_dq_provider.learning.freshness import MIN_CHANGES_KEPT, learn_age_limit
from airflow_dq_provider.learning.results import AgeLimit
from airflow_dq_provider.model.assertion import FreshnessAssertion, Learned
from airflow_dq_provider.model.cron import ticks_back
from airflow_dq_provider.model.freshness import FreshnessProbe, Observation, Window
from airflow_dq_provider.model.platforms import METADATA, WATERMARK
from airflow_dq_provider.model.result import Status, Verdict
from airflow_dq_provider.model.values import describe_duration, describe_instant, from_micros, to_micros


def window_of(freshness: FreshnessAssertion, at: datetime, previous: Observation | None) -> Window:
    """The window as it stands at one moment. A wait keeps that of its first try, however long it takes."""
    if freshness.lookback:
        start = to_micros(at) - int(freshness.lookback * 10**6)
        words = f"within {describe_duration(freshness.lookback)}, since {_when(start)}"
        return Window(start - 1, words, previous)
    if freshness.cron:
        due = (
            tick
            for tick in ticks_back(freshness.cron, freshness.timezone, at)
            if tick.date() not in freshness.skip_dates
        )
        return after(next(itertools.islice(due, 1, None)), previous)
    if previous is None:
        return Window(None, "the first look")
    # A change that was stamped a little ahead of our clock has been counted already.
    return Window(max(previous.at, previous.changed or 0), f"since the last check, at {_when(previous.at)}", previous)


def learned_window(
    how: Learned, at: datetime, observations: Sequence[Observation], previous: Observation | None
) -> Window:
    changes = sorted(
        {time for observe in observations for time in (*observe.before, observe.changed) if time is not None}
    )
    limit = learn_age_limit(
        map(from_micros, changes),
        at,
        check_times=(from_micros(observe.at) for observe in observations),
        sensitivity=how.sensitivity,
        timezone=how.timezone,
        skip_dates=how.skip_dates,
    )
    start = to_micros(at) - limit.seconds * 10**6 - 1 if isinstance(limit, AgeLimit) else None
    return Window(
        start, limit.explanation.removeprefix("expected a change "), previous, tuple(changes[-MIN_CHANGES_KEPT:])
    )


def after(instant: datetime, previous: Observation | None = None) -> Window:
    return Window(to_micros(instant), f"after {describe_instant(instant)}", previous)


def with_earlier_observation(probe: FreshnessProbe, seen: Observation, earlier: Observation | None) -> Observation:
    """Metadata shows only the last thing that happened to a table. An earlier look can tell what that hides."""
    if probe.source != METADATA or not earlier or seen.error or earlier.error or seen.rows == 0 or earlier.at > seen.at:
        return seen
    if seen.mark and seen.mark == earlier.mark:
        return replace(earlier, at=seen.at, note=earlier.note or seen.note)
    rows_moved = None not in (seen.rows, earlier.rows) and seen.rows != earlier.rows
    known = [seen.changed, earlier.changed, earlier.at + 1 if rows_moved else None]
    return replace(seen, changed=max((time for time in known if time is not None), default=None))


def judge_observation(probe: FreshnessProbe, seen: Observation) -> Verdict:
    """The verdict carries what the reader's next window starts from, unless the source could not tell."""
    if seen.error:
        return Verdict(Status.ERROR, f"the latest change could not be read: {seen.error}")
    verdict = _judge_watermark(probe, seen) if probe.source == WATERMARK else _judge_time(probe.window, seen)
    if verdict.status is not Status.NO_DATA:
        return verdict
    # A doubt that was let through is used up. Otherwise one comment would pass every later run.
    return replace(verdict, status=Status.PASS) if probe.pass_on_no_data else replace(verdict, mark=None)


def _judge_time(window: Window, seen: Observation) -> Verdict:
    age = None if seen.changed is None else Decimal(max(0, -((seen.changed - seen.at) // 10**6)))
    if window.start is None:
        status = Status.FAIL if seen.changed is None and seen.maybe is None else Status.LEARNING
    elif seen.changed is not None and seen.changed > window.start:
        status = Status.PASS
    else:
        status = Status.NO_DATA if seen.maybe is not None and seen.maybe > window.start else Status.FAIL
    last = "no change seen" if seen.changed is None else f"last changed {_when(seen.changed)}"
    expected = window.words if window.start is None else f"expected a change {window.words}"
    note = f"; {seen.note}" if seen.note and (status is not Status.PASS or seen.maybe is None) else ""
    mark = replace(seen, before=window.learned_from or ()).to_text()
    verdict = Verdict(status, f"{last} ({expected}){note}", age, mark=mark)
    if window.learned_from is None or window.start is None:
        return verdict
    return replace(verdict, upper=Decimal(max(0, seen.at - window.start) // 10**6))


def _judge_watermark(probe: FreshnessProbe, seen: Observation) -> Verdict:
    previous = probe.window.previous
    before = previous.mark if previous else None

    def shown(mark: str) -> str:
        return mark if probe.column_type in ("NUMBER", "FLOAT") else _when(int(mark))

    subject = f"the high watermark of {probe.column}"
    if seen.mark is None:
        # The old one stays, so that loading the same rows again is no rise.
        return Verdict(
            Status.FAIL, f"{subject} is missing: no row has a value", mark=replace(seen, mark=before).to_text()
        )
    if previous is None:
        status, what = Status.LEARNING, f"is {shown(seen.mark)} (the first look)"
    elif before is None or Decimal(seen.mark) > Decimal(before):
        status, what = Status.PASS, f"rose from {shown(before) if before else 'nothing'} to {shown(seen.mark)}"
    elif Decimal(seen.mark) < Decimal(before):
        status, what = Status.FAIL, f"went down from {shown(before)} to {shown(seen.mark)}, where the next run starts"
    else:
        status, what = Status.FAIL, f"is still {shown(before)} (expected a rise {probe.window.words})"
    return Verdict(status, f"{subject} {what}", mark=seen.to_text())


def _when(micros: int) -> str:
    try:
        return describe_instant(from_micros(micros))
    except OverflowError:
        return "a time outside the years 1 to 9999"
