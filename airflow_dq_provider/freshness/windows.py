"""Computes the time after which a table must have changed, and judges an observation against it."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from decimal import Decimal

from airflow_dq_provider.learning.freshness import MIN_CHANGES_KEPT, learn_age_limit
from airflow_dq_provider.learning.results import AgeLimit
from airflow_dq_provider.model.assertion import FreshnessAssertion
from airflow_dq_provider.model.bounds import Learned
from airflow_dq_provider.model.calendars import holiday_on
from airflow_dq_provider.model.cron import previous_ticks
from airflow_dq_provider.model.freshness import FreshnessProbe, Observation, Window
from airflow_dq_provider.model.platforms import METADATA, WATERMARK
from airflow_dq_provider.model.result import Status, Verdict
from airflow_dq_provider.model.values import describe_duration, describe_instant, from_micros, to_micros

_HOLIDAY_SEARCH = timedelta(days=3 * 366)


def window_of(freshness: FreshnessAssertion, at: datetime, previous: Observation | None) -> Window:
    """Return the assertion's window at the time ``at``.

    With ``cron: 0 8 * * *``, the window after 08:00 on Tuesday starts at 08:00 on Monday.
    """
    if freshness.lookback:
        end = at if freshness.as_of is None else from_micros(freshness.as_of)
        warn = _looking_back(end, freshness.warn) if freshness.warn else None
        return Window(*_looking_back(end, freshness.lookback), previous, warn=warn, end=freshness.as_of)
    if freshness.cron:
        return after(_previous_deadline(freshness, freshness.cron, at), previous)
    if previous is None:
        return Window(None, "the first check")
    # The previous check has already counted a change whose timestamp was slightly ahead of our clock.
    return Window(
        max(previous.at, previous.changed or 0), f"since the last check, at {_format_time(previous.at)}", previous
    )


def _looking_back(at: datetime, seconds: Decimal) -> tuple[int, str]:
    start = to_micros(at) - int(seconds * 10**6)
    return start - 1, f"within {describe_duration(seconds)}, since {_format_time(start)}"


def _previous_deadline(freshness: FreshnessAssertion, cron: str, at: datetime) -> datetime:
    """Return the second-latest cron time up to ``at``, not counting those on skipped dates and holidays."""

    def ticks() -> Iterator[datetime]:
        return (
            tick for tick in previous_ticks(cron, freshness.timezone, at) if tick.date() not in freshness.skip_dates
        )

    recent = itertools.takewhile(lambda tick: at - tick < _HOLIDAY_SEARCH, ticks())
    working = (tick for tick in recent if not holiday_on(freshness.calendar, tick.date()))
    # If a schedule falls only on holidays, such as each 1 January, it is meant to. Otherwise nothing would ever be due.
    return next(itertools.islice(working, 1, None), None) or next(itertools.islice(ticks(), 1, None))


def learned_window(
    learned: Learned, at: datetime, observations: Sequence[Observation], previous: Observation | None
) -> Window:
    changes = sorted(
        {
            time
            for observation in observations
            for time in (*observation.before, observation.changed)
            if time is not None
        }
    )
    limit = learn_age_limit(
        map(from_micros, changes),
        at,
        check_times=(from_micros(observation.at) for observation in observations),
        sensitivity=learned.sensitivity,
        timezone=learned.timezone,
        skip_dates=learned.skip_dates,
        calendar=learned.calendar,
    )
    start = to_micros(at) - limit.seconds * 10**6 - 1 if isinstance(limit, AgeLimit) else None
    return Window(
        start, limit.explanation.removeprefix("expected a change "), previous, tuple(changes[-MIN_CHANGES_KEPT:])
    )


def after(instant: datetime, previous: Observation | None = None) -> Window:
    return Window(to_micros(instant), f"after {describe_instant(instant)}", previous)


def with_earlier_observation(
    probe: FreshnessProbe, observation: Observation, earlier: Observation | None
) -> Observation:
    """Return a metadata observation, with the time of any load that only the earlier observation shows.

    Metadata shows only the last thing that happened to a table, so an ALTER TABLE hides the load before it. An earlier
    observation may have seen that load, or a different row count.
    """
    if (
        probe.source != METADATA
        or not earlier
        or observation.error
        or earlier.error
        or observation.rows == 0
        or earlier.at > observation.at
    ):
        return observation
    if observation.mark and observation.mark == earlier.mark:
        return replace(earlier, at=observation.at, note=earlier.note or observation.note)
    rows_moved = None not in (observation.rows, earlier.rows) and observation.rows != earlier.rows
    known = [observation.changed, earlier.changed, earlier.at + 1 if rows_moved else None]
    return replace(observation, changed=max((time for time in known if time is not None), default=None))


def judge_observation(probe: FreshnessProbe, observation: Observation) -> Verdict:
    """Return the verdict. Its ``observation`` is the next check's baseline, or None if the source could not tell."""
    if observation.error:
        return Verdict(Status.ERROR, f"the latest change could not be read: {observation.error}")
    verdict = (
        _judge_watermark(probe, observation) if probe.source == WATERMARK else _judge_time(probe.window, observation)
    )
    if verdict.status is Status.PASS and probe.window.warn:
        warning = _judge_time(Window(*probe.window.warn, end=probe.window.end), observation)
        if warning.status is Status.FAIL:
            return replace(warning, only_warns=True).noted("this is only a warning")
    if verdict.status is not Status.NO_DATA:
        return verdict
    # If on_no_data turns this into a pass, it must become the baseline. Otherwise one COMMENT ON TABLE, which may or
    # may not hide a load, would pass every later run.
    return replace(verdict, status=Status.PASS) if probe.pass_on_no_data else replace(verdict, observation=None)


def _judge_time(window: Window, observation: Observation) -> Verdict:
    end = observation.at if window.end is None else window.end
    age = None if observation.changed is None else Decimal(max(0, -((observation.changed - end) // 10**6)))
    if window.start is None:
        status = Status.FAIL if observation.changed is None and observation.maybe is None else Status.LEARNING
    elif observation.changed is not None and observation.changed > window.start:
        status = Status.PASS
    else:
        status = Status.NO_DATA if observation.maybe is not None and observation.maybe > window.start else Status.FAIL
    last = "no change seen" if observation.changed is None else f"last changed {_format_time(observation.changed)}"
    expected = window.words if window.start is None else f"expected a change {window.words}"
    note = (
        f"; {observation.note}" if observation.note and (status is not Status.PASS or observation.maybe is None) else ""
    )
    stored = replace(observation, before=window.learned_from or ()).to_text()
    verdict = Verdict(status, f"{last} ({expected}){note}", age, observation=stored)
    if window.learned_from is None or window.start is None:
        return verdict
    return replace(verdict, upper=Decimal(max(0, observation.at - window.start) // 10**6))


def _judge_watermark(probe: FreshnessProbe, observation: Observation) -> Verdict:
    previous = probe.window.previous
    before = previous.mark if previous else None

    def shown(mark: str) -> str:
        return mark if probe.column_type in ("NUMBER", "FLOAT") else _format_time(int(mark))

    subject = f"the high watermark of {probe.column}"
    if observation.mark is None:
        # Keep the old watermark, so that loading the same rows again does not count as a rise.
        return Verdict(
            Status.FAIL,
            f"{subject} is missing: no row has a value",
            observation=replace(observation, mark=before).to_text(),
        )
    if previous is None:
        status, what = Status.LEARNING, f"is {shown(observation.mark)} (the first check)"
    elif before is None or Decimal(observation.mark) > Decimal(before):
        status, what = Status.PASS, f"rose from {shown(before) if before else 'nothing'} to {shown(observation.mark)}"
    elif Decimal(observation.mark) < Decimal(before):
        status, what = (
            Status.FAIL,
            f"went down from {shown(before)} to {shown(observation.mark)}. The next run compares with the lower value",
        )
    else:
        status, what = Status.FAIL, f"is still {shown(before)} (expected a rise {probe.window.words})"
    return Verdict(status, f"{subject} {what}", observation=observation.to_text())


def _format_time(micros: int) -> str:
    try:
        return describe_instant(from_micros(micros))
    except OverflowError:
        return "a time outside the years 1 to 9999"
