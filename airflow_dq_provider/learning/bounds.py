"""Learns the lower and upper bounds of a metric's next value from its earlier measurements."""

from __future__ import annotations

import math
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterable
from dataclasses import replace
from datetime import date, datetime, timedelta, tzinfo
from decimal import Decimal
from itertools import pairwise, takewhile

from airflow_dq_provider.learning import growth, restate
from airflow_dq_provider.learning.forecast import NEW_ZERO_POINTS, Range
from airflow_dq_provider.learning.freshness import is_regular, learn_age_limit
from airflow_dq_provider.learning.outlook import Options
from airflow_dq_provider.learning.predictor import Prediction, Predictor
from airflow_dq_provider.learning.results import ANY_NUMBER, AgeLimit, Bounds, NotEnoughHistory, ValueRange
from airflow_dq_provider.learning.robust_stats import median
from airflow_dq_provider.learning.text import format_duration, format_number
from airflow_dq_provider.learning.timeline import DAY, WEEK, Point, Timeline, build_timeline, date_of, history_size
from airflow_dq_provider.model.bounds import Sensitivity
from airflow_dq_provider.model.calendars import holidays_between
from airflow_dq_provider.model.values import EXACT, counted, is_whole
from airflow_dq_provider.model.zones import zone_of

MIN_POINTS = 14
_MIN_WEEKS, _MIN_MONTHS = 8, 6
_MIN_DAYS = 3
_MIN_CHANGES = 4


def max_history_points(spacing: timedelta | None = None) -> int:
    """Return how many of the latest points ``learn_bounds`` can use. The default spacing is one hour."""
    return history_size(spacing.total_seconds() if spacing else 3600)


def learn_bounds(
    earlier: Iterable[tuple[datetime, Decimal]],
    at: datetime,
    *,
    sensitivity: Sensitivity = "medium",
    timezone: str = "UTC",
    skip_dates: Collection[date] = (),
    calendar: str | None = None,
    accepted: Collection[datetime] = (),
    per_period: bool = False,
    limits: ValueRange = ANY_NUMBER,
) -> Bounds | NotEnoughHistory:
    """Return the bounds of the value measured at ``at``, or ``NotEnoughHistory`` if there is too little history.

    ``earlier`` should hold every measurement, failed ones too, in any order. Those at or after ``at`` are ignored.
    A skipped date is not judged, so its result is ``NotEnoughHistory`` with ``needed`` 0. A holiday of ``calendar`` is
    judged, by wider bounds. For each time in ``accepted``, the latest value up to then is taken as the new normal. That
    may be a value at ``at`` itself, as when a period is judged again.

    ``per_period`` says that each value is that of one period alone, so that a steady rise is not taken for a total's.
    """
    zone = zone_of(timezone)
    if (today := at.astimezone(zone).date()) in skip_dates:
        return NotEnoughHistory(0, f"not judged, as {today} is a skipped date")
    points = [(time.timestamp(), value) for time, value in earlier]
    timeline = build_timeline(points, at.timestamp(), zone, skip_dates)
    if needed := _points_missing(timeline):
        have = counted(len(timeline.values), "earlier measurement")
        return NotEnoughHistory(needed, f"still learning: it has {have} and needs {needed:,} more")
    options = Options(sensitivity, calendar, all(map(is_whole, timeline.values[-60:])))
    predictor = Predictor(options, zone, skip_dates, limits, per_period)
    timeline = timeline if limits.highest is not None else restate.for_month_length(timeline)
    for time in sorted(time.timestamp() for time in accepted):
        if point := max((point for point in points if point[0] <= time <= at.timestamp()), default=None):
            timeline = _with_accepted(timeline, point, predictor, timezone)
    return _judge(timeline, predictor, timezone)[0]


def _with_accepted(timeline: Timeline, accepted: Point, predictor: Predictor, timezone: str) -> Timeline:
    """Return the timeline with its earlier values adjusted to the level of an accepted value.

    If the accepted value was within its bounds anyway, the values stay as they are.
    """
    (time, value), values = accepted, timeline.values
    # A later point of the same period may have taken its place. That can be the very point being judged.
    index = bisect_left(timeline.times, time)
    timeline = replace(timeline, accepted_at=time)
    # If the value has been measured several times, it is the first of them that broke with the past.
    first = index - sum(1 for _ in takewhile(value.__eq__, reversed(values[:index])))
    for place in sorted({first, index}) if index >= timeline.recent_start else ():
        if place >= _MIN_CHANGES:
            bounds, missed = _judge(timeline.as_of(place), predictor, timezone)
            if not bounds.holds(value):
                return restate.at_accepted_level(timeline, place, value, missed, predictor.limits)
    return timeline


def _judge(timeline: Timeline, predictor: Predictor, timezone: str) -> tuple[Bounds, Prediction]:
    """Return the bounds and the prediction behind them. During an outage, use the bounds from before it began."""
    latest = _compute_bounds(timeline, predictor, timezone)
    if (outage := _outage_length(timeline.recent(), predictor.limits)) and latest[0].holds(timeline.values[-1]):
        before = _compute_bounds(timeline.drop_latest(outage), predictor, timezone, outage)
        return latest if before[0].holds(timeline.values[-1]) else before
    return latest


def _outage_length(timeline: Timeline, limits: ValueRange) -> int:
    """Return how many of the latest values are stuck at 0 or at the highest limit, or 0 if that has become normal."""
    last = timeline.values[-1]
    if last not in (0, limits.highest):
        return 0
    count = sum(1 for _ in takewhile(last.__eq__, reversed(timeline.values)))
    before = timeline.values[:-count][-NEW_ZERO_POINTS:]
    long_lived = count >= NEW_ZERO_POINTS and timeline.times[-2] - timeline.times[-1 - count] >= WEEK
    return 0 if long_lived or len(before) < NEW_ZERO_POINTS or last in before else count


def _compute_bounds(
    timeline: Timeline, predictor: Predictor, timezone: str, left_out: int = 0
) -> tuple[Bounds, Prediction]:
    changes = None if predictor.per_period else _changes_only(timeline, predictor.zone)
    prediction = predictor.predict(changes or timeline)
    days = date_of(timeline.days[0]), date_of(timeline.days[-1])
    days_off = {*predictor.skip_dates, *holidays_between(predictor.options.calendar, *days)}
    may_be_unchanged = _next_change_can_wait(changes, timezone, days_off) if changes else timeline.is_repeat
    lower, expected, upper = predictor.rounded(prediction)
    reasons, last = prediction.reasons, timeline.values[-1]
    if may_be_unchanged and prediction.last_is_normal and not lower <= last <= upper:
        lower, upper = min(lower, predictor.limits.clamp(last)), max(upper, predictor.limits.clamp(last))
        reasons = [*reasons, "or no change yet"]
    may_stall = not predictor.per_period and lower <= last <= upper
    if may_stall and (stall := growth.find_stall(timeline.recent(), predictor.zone, days_off)):
        ends = sorted(predictor.limits.clamp(EXACT.add(last, gain)) for gain in stall.gains)
        if last not in ends:
            lower, expected, upper = ends
            gains = Range(*(abs(float(gain)) for gain in stall.gains))
            prediction = replace(prediction, origin=last, sign=-1 if expected < last else 1, range=gains, is_total=True)
            reasons = [f"it has been {format_number(last)} for {format_duration(stall.seconds)}, far longer than usual"]
    span = format_number(lower) if lower == upper else f"{format_number(lower)} to {format_number(upper)}"
    count, incidents = len((changes or timeline).recent().values) + left_out, prediction.incidents + left_out
    basis = counted(count, "earlier change" if changes else "earlier measurement")
    ignored = f", leaving out {counted(incidents, 'incident')}" if incidents else ""
    explanation = f"expected {span}: {', '.join(reasons)}; learned from {basis}{ignored}"
    return Bounds(lower, upper, expected, explanation), prediction


def _points_missing(timeline: Timeline) -> int:
    # Points a week or more apart have no weekly rhythm to learn, so fewer will do.
    sparse = _MIN_MONTHS if timeline.spacing > 3 * WEEK else _MIN_WEEKS
    needed = (sparse if timeline.is_sparse and timeline.regular else MIN_POINTS) - len(timeline.values)
    if len(timeline.values) > 1 and timeline.scheduled:
        # Fourteen hourly points do not show a whole day, so a scheduled series also needs a few days.
        short = _MIN_DAYS * DAY - (timeline.times[-1] - timeline.times[0])
        needed = max(needed, math.ceil(short / timeline.spacing - 0.5))
    return max(needed, 0)


def _changes_only(timeline: Timeline, zone: tzinfo) -> Timeline | None:
    """Return only the points where the value changed, if it is measured more often than its table is loaded."""
    values = timeline.values
    starts = [index for index in range(len(values)) if not index or values[index] != values[index - 1]]
    recent = starts[bisect_right(starts, timeline.recent_start) - 1 :]
    long_lived = sum(end - start > 1 for start, end in pairwise(recent))
    distinct = len({values[start] for start in recent})
    if len(recent) < _MIN_CHANGES or long_lived < 0.75 * (len(recent) - 1) or distinct <= max(3, 0.5 * len(recent)):
        return None
    points = [(timeline.times[start], values[start]) for start in starts]
    # Forecast for when the next change is due, even if this measurement comes sooner.
    due = max(timeline.times[-1], points[-1][0] + median(b[0] - a[0] for a, b in pairwise(points)))
    changes = build_timeline(points, due, zone)
    times = [*changes.times[:-1], timeline.times[-1]]
    changes = replace(changes, times=times, accepted_at=timeline.accepted_at, noise_known=timeline.noise_known)
    return changes if len(changes.values) > 2 else None


def _next_change_can_wait(changes: Timeline, timezone: str, skip_dates: Collection[date]) -> bool:
    """Return whether an unchanged value is acceptable, because the next load is not overdue yet."""
    *times, now = (datetime.fromtimestamp(time, zone_of(timezone)) for time in changes.times)
    if not is_regular(times[1:], timezone=timezone):
        return True
    limit = learn_age_limit(times[1:], now, timezone=timezone, skip_dates=skip_dates)
    return not isinstance(limit, AgeLimit) or changes.times[-1] - changes.times[-2] <= limit.seconds
