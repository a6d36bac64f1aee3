"""Learns the lower and upper bounds of a metric's next value from its earlier measurements."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta, tzinfo
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_UP, Decimal
from itertools import pairwise, takewhile

from airflow_dq_provider.learning import growth
from airflow_dq_provider.learning.forecast import NEW_ZERO_POINTS, Forecast, Range, forecast
from airflow_dq_provider.learning.freshness import is_regular, learn_age_limit
from airflow_dq_provider.learning.results import ANY_NUMBER, AgeLimit, Bounds, NotEnoughHistory, ValueRange
from airflow_dq_provider.learning.robust_stats import median
from airflow_dq_provider.learning.text import format_clock, format_duration, format_number, format_weekday
from airflow_dq_provider.learning.timeline import (
    DAY,
    WEEK,
    Timeline,
    build_timeline,
    day_numbers,
    history_size,
    wall_clock,
)
from airflow_dq_provider.model.assertion import Sensitivity
from airflow_dq_provider.model.values import EXACT, counted, is_whole
from airflow_dq_provider.model.zones import zone_of

MIN_POINTS = 14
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
    limits: ValueRange = ANY_NUMBER,
) -> Bounds | NotEnoughHistory:
    """Return the bounds of the value measured at ``at``, or ``NotEnoughHistory`` if there is too little history.

    ``earlier`` should hold every measurement, failed ones too, in any order. Those at or after ``at`` are ignored.
    On a skipped date the result is ``NotEnoughHistory`` with ``needed`` 0, so that a holiday is not judged.
    """
    zone = zone_of(timezone)
    if (today := at.astimezone(zone).date()) in skip_dates:
        return NotEnoughHistory(0, f"not judged, as {today} is a skipped date")
    timeline = build_timeline([(time.timestamp(), value) for time, value in earlier], at.timestamp(), zone, skip_dates)
    if needed := _points_missing(timeline):
        have = counted(len(timeline.values), "earlier measurement")
        return NotEnoughHistory(needed, f"still learning: it has {have} and needs {needed:,} more")
    predictor = _Predictor(sensitivity, zone, skip_dates, limits, all(map(is_whole, timeline.values[-60:])))
    bounds = _compute_bounds(timeline, predictor, timezone)
    if (outage := _outage_length(timeline, limits)) and bounds.holds(timeline.values[-1]):
        before = _compute_bounds(timeline.drop_latest(outage), predictor, timezone, outage)
        return bounds if before.holds(timeline.values[-1]) else before
    return bounds


def _outage_length(timeline: Timeline, limits: ValueRange) -> int:
    """Return how many of the latest values are stuck at 0 or at the highest limit, or 0 if that has become normal."""
    last = timeline.values[-1]
    if last not in (0, limits.highest):
        return 0
    count = sum(1 for _ in takewhile(last.__eq__, reversed(timeline.values)))
    before = timeline.values[:-count][-NEW_ZERO_POINTS:]
    long_lived = count >= NEW_ZERO_POINTS and timeline.times[-2] - timeline.times[-1 - count] >= WEEK
    return 0 if long_lived or len(before) < NEW_ZERO_POINTS or last in before else count


def _compute_bounds(timeline: Timeline, predictor: _Predictor, timezone: str, left_out: int = 0) -> Bounds:
    changes = _changes_only(timeline, predictor.zone)
    prediction = predictor.predict(changes or timeline)
    may_be_unchanged = _next_change_can_wait(changes, timezone, predictor.skip_dates) if changes else timeline.is_repeat
    lower, expected, upper = predictor.rounded(prediction)
    reasons, last = prediction.reasons, timeline.values[-1]
    if may_be_unchanged and prediction.last_is_normal and not lower <= last <= upper:
        lower, upper = min(lower, predictor.limits.clamp(last)), max(upper, predictor.limits.clamp(last))
        reasons = [*reasons, "or no change yet"]
    if lower <= last <= upper and (stall := growth.find_stall(timeline, predictor.zone, predictor.skip_dates)):
        ends = sorted(predictor.limits.clamp(EXACT.add(last, gain)) for gain in stall.gains)
        if last not in ends:
            lower, expected, upper = ends
            reasons = [f"it has been {format_number(last)} for {format_duration(stall.seconds)}, far longer than usual"]
    span = format_number(lower) if lower == upper else f"{format_number(lower)} to {format_number(upper)}"
    count, incidents = len((changes or timeline).values) + left_out, prediction.incidents + left_out
    basis = counted(count, "earlier change" if changes else "earlier measurement")
    ignored = f", leaving out {counted(incidents, 'incident')}" if incidents else ""
    return Bounds(lower, upper, expected, f"expected {span}: {', '.join(reasons)}; learned from {basis}{ignored}")


def _points_missing(timeline: Timeline) -> int:
    needed = MIN_POINTS - len(timeline.values)
    if len(timeline.values) > 1 and timeline.scheduled:
        # Fourteen hourly points do not show a whole day, so a scheduled series also needs a few days.
        short = _MIN_DAYS * DAY - (timeline.times[-1] - timeline.times[0])
        needed = max(needed, math.ceil(short / timeline.spacing - 0.5))
    return max(needed, 0)


def _changes_only(timeline: Timeline, zone: tzinfo) -> Timeline | None:
    """Return only the points where the value changed, if it is measured more often than its table is loaded."""
    values = timeline.values
    starts = [index for index in range(len(values)) if not index or values[index] != values[index - 1]]
    long_lived = sum(end - start > 1 for start, end in pairwise(starts))
    distinct = len({values[start] for start in starts})
    if len(starts) < _MIN_CHANGES or long_lived < 0.75 * (len(starts) - 1) or distinct <= max(3, 0.5 * len(starts)):
        return None
    points = [(timeline.times[start], values[start]) for start in starts]
    # Forecast for when the next change is due, even if this measurement comes sooner.
    due = max(timeline.times[-1], points[-1][0] + median(b[0] - a[0] for a, b in pairwise(points)))
    changes = build_timeline(points, due, zone)
    return replace(changes, times=[*changes.times[:-1], timeline.times[-1]]) if len(changes.values) > 2 else None


def _next_change_can_wait(changes: Timeline, timezone: str, skip_dates: Collection[date]) -> bool:
    """Return whether an unchanged value is acceptable, because the next load is not overdue yet."""
    *times, now = (datetime.fromtimestamp(time, zone_of(timezone)) for time in changes.times)
    if not is_regular(times[1:], timezone=timezone):
        return True
    limit = learn_age_limit(times[1:], now, timezone=timezone, skip_dates=skip_dates)
    return not isinstance(limit, AgeLimit) or changes.times[-1] - changes.times[-2] <= limit.seconds


@dataclass(frozen=True, slots=True)
class _Prediction:
    """The next value is expected at ``origin + sign * range``. For a growing total, ``origin`` is its last value."""

    origin: Decimal
    sign: int
    range: Range
    reasons: list[str]
    incidents: int
    last_is_normal: bool


@dataclass(frozen=True, slots=True)
class _Predictor:
    """Chooses how to forecast a series, and explains the forecast. ``whole`` says that the values are integers."""

    sensitivity: Sensitivity
    zone: tzinfo
    skip_dates: Collection[date]
    limits: ValueRange
    whole: bool

    def predict(self, timeline: Timeline) -> _Prediction:
        if sign := growth.direction(timeline):
            return self._predict_total(timeline, sign)
        origin, sign = Decimal(0), 1
        values = list(map(float, timeline.values))
        lowest, highest = self.limits
        if highest is not None and median(values[-30:]) > float(highest + (lowest or 0)) / 2:
            # What matters about 99.9% is its distance from 100.
            origin, sign, values = highest, -1, [float(highest) - value for value in values]
        elif max(values[-30:]) <= 0 > median(values[-30:]):
            sign, values = -1, [-value for value in values]
        found = forecast(values, timeline.ticks, timeline.per_day, self.sensitivity, whole=self.whole, rates=False)
        prediction = _Prediction(
            origin, sign, found.next, [], len(found.incidents), len(values) - 1 not in found.incidents
        )
        if highest is not None and 0 < found.next.lower < found.next.expected / 5:
            # A percentage may reach 0 or 100, unlike a row count, where 0 would be a missing load.
            prediction = replace(prediction, range=found.next._replace(lower=0.0))
        usual = f"about {format_number(self.rounded(prediction)[1])} is usual{self._describe_season(found, timeline)}"
        return replace(prediction, reasons=[usual, *self._describe_trend(found, timeline, sign, 0)])

    def _predict_total(self, timeline: Timeline, sign: int) -> _Prediction:
        days = range(*(int(wall // DAY) for wall in wall_clock(timeline.times[-2:], self.zone)))
        skipped = sum(day in days for day in day_numbers(self.skip_dates))
        share = skipped / len(days) if skipped else 0.0
        found = growth.forecast_growth(timeline, sign, self.sensitivity, whole=self.whole, skipped=share)
        prediction = _Prediction(found.base, sign, found.gain, [], len(found.forecast.incidents), found.last_is_normal)
        expected = self.rounded(prediction)[1]
        step = format_number(EXACT.subtract(expected, found.base).copy_abs())
        if found.gain.expected < 0 or found.gain.lower > 2 * found.forecast.next.upper * (len(days) + 1):
            usual = f"its course before the latest incident leads to about {format_number(expected)}"
        else:
            verb = "grows" if sign > 0 else "shrinks"
            season = self._describe_season(found.forecast, timeline)
            usual = f"it was {format_number(found.base)} and {verb} by about {step}{season}"
        return replace(prediction, reasons=[usual, *self._describe_trend(found.forecast, timeline, 0, 1)])

    def _describe_season(self, found: Forecast, timeline: Timeline) -> str:
        """Return a phrase such as " on a Monday at 09:00 UTC", with only the parts that affect the forecast."""
        day = f" on a {format_weekday(timeline.ticks[-1] // timeline.per_day)}" if found.seasonality.weekly else ""
        local = datetime.fromtimestamp(timeline.times[-1], self.zone)
        return day + (f" at {format_clock(local)}" if found.seasonality.daily else "")

    def _describe_trend(self, found: Forecast, timeline: Timeline, sign: int, offset: int) -> list[str]:
        """Return phrases such as "rising by 7% a week". ``offset`` is 1 if gains were forecast, and otherwise 0."""
        notes = []
        weekly = sign * math.expm1(min(found.trend * 7 * timeline.per_day, 5)) if timeline.scheduled else 0
        if abs(weekly) >= 0.01 and self.limits.highest is None:
            notes.append(f"{'rising' if weekly > 0 else 'falling'} by {abs(weekly):.0%} a week")
        if found.level_shift_at is not None:
            since = datetime.fromtimestamp(timeline.times[found.level_shift_at + offset], self.zone)
            notes.append(f"at a new {'pace' if offset else 'level'} since {since.date()}")
        return notes

    def rounded(self, prediction: _Prediction) -> tuple[Decimal, Decimal, Decimal]:
        """Return the lower, expected and upper values, within the metric's limits and without meaningless digits."""
        low, middle, high = sorted(prediction.sign * end for end in prediction.range)
        # Take the precision from the nearer bound, so that it is not rounded onto the expected value.
        digits = max(math.floor(math.log10(max(2 * min(high - middle, middle - low), 1e-9))) - 2, -9)
        # For integers, rounding the bounds inwards passes the same values and gives a shorter message.
        inwards = self.whole and digits <= 0
        unit = Decimal(1).scaleb(0 if inwards else digits)

        def end(distance: float, way: str) -> Decimal:
            value = EXACT.add(prediction.origin, Decimal(f"{distance:.12g}" if abs(distance) > 1e-10 else 0))
            return EXACT.add(self.limits.clamp(value.quantize(unit, way, EXACT)), 0)

        expected = end(middle, ROUND_HALF_UP)
        ways = (ROUND_CEILING, ROUND_FLOOR) if inwards else (ROUND_HALF_UP, ROUND_HALF_UP)
        lower, upper = end(low, ways[0]), end(high, ways[1])
        if prediction.sign > 0 and low > 0 and lower <= prediction.origin:
            lower = end(low, ROUND_CEILING)
        return min(lower, expected), expected, max(upper, expected)
