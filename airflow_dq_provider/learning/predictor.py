"""Chooses how to forecast a series, as a level or as a running total, and puts the forecast into words."""

from __future__ import annotations

import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import date, datetime, tzinfo
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_UP, Decimal

from airflow_dq_provider.learning import growth
from airflow_dq_provider.learning.decline import Decline, find_decline
from airflow_dq_provider.learning.forecast import Forecast, Range
from airflow_dq_provider.learning.outlook import Options, Outlook, look_ahead
from airflow_dq_provider.learning.results import ValueRange
from airflow_dq_provider.learning.robust_stats import median
from airflow_dq_provider.learning.text import format_clock, format_number, format_weekday
from airflow_dq_provider.learning.timeline import DAY, Timeline, day_numbers, wall_clock
from airflow_dq_provider.model.values import EXACT


@dataclass(frozen=True, slots=True)
class Prediction:
    """The next value is expected at ``origin + sign * range``. For a running total, ``origin`` is its last value."""

    origin: Decimal
    sign: int
    range: Range
    reasons: list[str]
    incidents: int
    last_is_normal: bool
    is_total: bool = False
    off_course: bool = False
    """Whether a total has fallen or leapt, and is expected back on its earlier course."""

    @property
    def expected(self) -> Decimal:
        return EXACT.add(self.origin, Decimal(f"{self.sign * self.range.expected:.12g}"))

    def is_leap(self, total: Decimal) -> bool:
        """Return whether a total has moved by more than an early, doubled or missed load could explain."""
        return growth.is_wrong_total(self.sign * float(EXACT.subtract(total, self.origin)), self.range)


@dataclass(frozen=True, slots=True)
class Predictor:
    options: Options
    zone: tzinfo
    skip_dates: Collection[date]
    limits: ValueRange
    per_period: bool

    @property
    def whole(self) -> bool:
        return self.options.whole

    def predict(self, timeline: Timeline) -> Prediction:
        sign = 0 if self.per_period else growth.direction(timeline)
        prediction, outlook = self._predict_total(timeline, sign) if sign else self._predict_level(timeline)
        if sign > 0 or outlook.on_holiday or prediction.expected <= 0:
            return prediction
        if decline := find_decline(list(map(float, timeline.values)), timeline, self.options.sensitivity):
            followed = Range(*sorted(float(prediction.origin) + prediction.sign * end for end in prediction.range))
            prediction = Prediction(Decimal(0), 1, decline.range_before(followed), [], prediction.incidents, False)
            usual = f"about {format_number(self.rounded(prediction)[1])} was usual"
            return replace(prediction, reasons=[usual + self._describe_decline(decline)])
        return prediction

    def _predict_level(self, timeline: Timeline) -> tuple[Prediction, Outlook]:
        origin, sign = Decimal(0), 1
        values = list(map(float, timeline.values))
        lowest, highest = self.limits
        if highest is not None and median(values[-30:]) > float(highest + (lowest or 0)) / 2:
            # What matters about 99.9% is its distance from 100.
            origin, sign, values = highest, -1, [float(highest) - value for value in values]
        elif max(values[-30:]) <= 0 > median(values[-30:]):
            sign, values = -1, [-value for value in values]
        outlook = look_ahead(values, timeline, self.options, mirrored=sign < 0)
        found, expected = outlook.ordinary, outlook.next
        if highest is not None and 0 < expected.lower < expected.expected / 5:
            # A percentage may reach 0 or 100, unlike a row count, where 0 would be a missing load.
            expected = expected._replace(lower=0.0)
        last_is_normal = len(values) - 1 not in found.incidents
        prediction = Prediction(origin, sign, expected, [], len(found.incidents), last_is_normal)
        usual = f"about {format_number(self.rounded(prediction)[1])} is usual{self._describe_season(found, timeline)}"
        reasons = [usual, *outlook.notes, *self._describe_trend(found, timeline, sign, 0)]
        return replace(prediction, reasons=reasons), outlook

    def _predict_total(self, timeline: Timeline, sign: int) -> tuple[Prediction, Outlook]:
        days = range(*(int(wall // DAY) for wall in wall_clock(timeline.times[-2:], self.zone)))
        skipped = sum(day in days for day in day_numbers(self.skip_dates))
        total = growth.forecast_growth(timeline, sign, self.options, skipped / len(days) if skipped else 0.0)
        outlook, found, gain = total.outlook, total.outlook.ordinary, total.gain
        decline = None
        if sign > 0 and gain.expected > 0 and not total.off_course and not outlook.on_holiday:
            decline = find_decline(total.rates, timeline.drop_oldest(1), self.options.sensitivity)
            gain = decline.range_before(gain) if decline else gain
        prediction = Prediction(
            total.base, sign, gain, [], len(found.incidents), total.last_is_normal, True, total.off_course
        )
        expected = self.rounded(prediction)[1]
        was, step = format_number(total.base), format_number(EXACT.subtract(expected, total.base).copy_abs())
        if decline:
            usual = f"it was {was} and grew by about {step}{self._describe_decline(decline, 'that')}"
        elif gain.expected < 0 or gain.lower > 2 * outlook.next.upper * (len(days) + 1):
            usual = f"without the latest incident it would be about {format_number(expected)} by now"
        else:
            verb = "grows" if sign > 0 else "shrinks"
            usual = f"it was {was} and {verb} by about {step}{self._describe_season(found, timeline)}"
        return replace(
            prediction, reasons=[usual, *outlook.notes, *self._describe_trend(found, timeline, 0, 1)]
        ), outlook

    def _describe_decline(self, decline: Decline, subject: str = "it") -> str:
        since = datetime.fromtimestamp(decline.since, self.zone).date()
        return f" around {since}, and {subject} has slowly fallen by {1 - decline.left:.0%} since"

    def _describe_season(self, found: Forecast, timeline: Timeline) -> str:
        """Return a phrase such as " on a Monday at 09:00 UTC", with only the parts that affect the forecast."""
        day = f" on a {format_weekday(timeline.ticks[-1] // timeline.per_day)}" if found.seasonality.weekly else ""
        local = datetime.fromtimestamp(timeline.times[-1], self.zone)
        return day + (f" at {format_clock(local)}" if found.seasonality.daily else "")

    def _describe_trend(self, found: Forecast, timeline: Timeline, sign: int, offset: int) -> list[str]:
        """Return phrases such as "rising by 7% a week". ``offset`` is 1 if gains were forecast, and otherwise 0."""
        notes = []
        rate = sign * math.expm1(min(found.trend * 7 * timeline.per_day, 5)) if timeline.scheduled else 0
        if abs(rate) >= 0.01 and self.limits.highest is None:
            period = "month" if timeline.is_monthly else "week"
            notes.append(f"{'rising' if rate > 0 else 'falling'} by {abs(rate):.0%} a {period}")
        if found.level_shift_at is not None:
            since = datetime.fromtimestamp(timeline.times[found.level_shift_at + offset], self.zone)
            notes.append(f"at a new {'pace' if offset else 'level'} since {since.date()}")
        return notes

    def rounded(self, prediction: Prediction) -> tuple[Decimal, Decimal, Decimal]:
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
        if low <= 0 <= high:
            # A total that may stand still must not be rounded out of its own range.
            unchanged = self.limits.clamp(prediction.origin)
            lower, upper = min(lower, unchanged), max(upper, unchanged)
        return min(lower, expected), expected, max(upper, expected)
