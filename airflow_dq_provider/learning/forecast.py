"""Forecasts the next value of a series by exponential smoothing, leaving out incidents (values outside their range).

The level is tracked on the square roots of the values. That evens out the noise of small counts, and leaves more room
above the forecast than below it, which suits row counts. Seasonal effects multiply the level. A series with negative
values is first shifted up so far that the roots and the effects behave as if they were linear.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import groupby, pairwise
from typing import NamedTuple

from airflow_dq_provider.learning.robust_stats import median, quantile, robust_stdev
from airflow_dq_provider.learning.seasonality import Seasonality, find_seasonality, find_trend
from airflow_dq_provider.model.bounds import Sensitivity

NEW_LEVEL_POINTS = 4
"""This many outliers in a row, if they are close to each other, become the new level."""
NEW_ZERO_POINTS = 14
"""A drop to 0 is more likely an outage than a new level, so it is accepted only after this many points and a week."""
_RECOVERY_POINTS = 4
"""For this many points after a new level is accepted, a return to the previous level passes too."""
REGULAR_LOAD_SHARE = 0.7
"""If more than this share of the points bring a load, one is expected each time."""
_MAX_POINTS = 120
_SMOOTHING = 0.3
_MAX_GROWTH = 100
"""The most that a trend may add to a logarithm. A steep one would otherwise overflow across a long pause."""


class Tolerance(NamedTuple):
    """How far from the forecast a value may be. The widest of the three margins applies."""

    deviations: float
    """A margin in standard deviations of the noise."""
    swing: float
    """The largest share by which a seasonal series may be off, since such series also have unusual days."""
    least: float
    """The share by which any series may be off."""


TOLERANCES: dict[Sensitivity, Tolerance] = {
    "low": Tolerance(5.5, 0.4, 0.05),
    "medium": Tolerance(4.0, 0.28, 0.01),
    "high": Tolerance(2.8, 0.1, 0.0),
}


class Range(NamedTuple):
    lower: float
    expected: float
    upper: float


@dataclass(slots=True)
class Forecast:
    next: Range
    by_weekday: list[float]
    """The value that would be expected at the same time of day on each weekday, from Monday."""
    seasonality: Seasonality
    trend: float
    """The relative change per tick."""
    incidents: set[int]
    """The positions of the values that were outside their expected range."""
    level_shift_at: int | None
    """The position at which a new level began, if that was recent."""
    past: dict[int, Range]
    """The range that was expected of each recent value, by position."""


def forecast(
    values: Sequence[float],
    ticks: Sequence[int],
    per_day: int,
    tolerance: Tolerance,
    first: int,
    ignored: Collection[int],
    *,
    whole: bool,
    rates: bool,
) -> Forecast:
    """Return the range expected of the next value, whose tick is the last of ``ticks``.

    It learns from the values from position ``first`` on, except those at the ``ignored`` positions.
    ``whole`` says that the values are integers. ``rates`` says that each is an average per tick since the one before.
    """
    values, ticks, ignored = values[first:], ticks[first:], {index - first for index in ignored}
    offset = _positive_offset(values, whole)
    usable = [index for index in _without_outages(values, ticks, 7 * per_day) if index not in ignored]
    logs = {index: math.log(max(values[index] + offset, offset / 4)) for index in usable}
    filled = [index for index in usable if values[index]]
    trend = find_trend([ticks[index] for index in filled], [logs[index] for index in filled], per_day)
    steepest = _MAX_GROWTH / max(ticks[-1] - ticks[0], 1)
    trend = max(-steepest, min(trend, steepest))
    flat = [log - trend * (ticks[index] - ticks[-1]) if values[index] else log for index, log in logs.items()]
    seasonality = find_seasonality(
        [ticks[index] for index in usable], flat, [not values[index] for index in usable], per_day
    )
    start = max(0, len(values) - _MAX_POINTS)
    factors = [
        _seasonal_factor(seasonality, ticks[i - 1] if rates and i else ticks[i], ticks[i])
        for i in range(start, len(ticks))
    ]
    deviations, most, least = tolerance
    swing = 1 - (quantile(factors, 0.1) / (quantile(factors, 0.9) or 1)) ** 2
    share = max(least, min(most, swing * deviations / 2))
    # After a long gap, extend the trend by no more than the length of the history.
    reach = [min(tick, 2 * ticks[-2] - ticks[start]) - ticks[-1] for tick in ticks[start:]]
    factors = [factor * math.exp(trend * ahead / 2) for factor, ahead in zip(factors, reach, strict=True)]
    ignored = {index - start for index in ignored}
    tracker = _LevelTracker(values[start:], ticks[start:], factors, offset, deviations, share, whole, per_day, ignored)
    tracker.fit(min(seasonality.effects_per_point, 0.5))
    slots = [day * per_day + ticks[-1] % per_day for day in range(7)]
    start += first
    return Forecast(
        tracker.next(),
        [max((tracker.level * _seasonal_factor(seasonality, slot, slot)) ** 2 - offset, 0.0) for slot in slots],
        seasonality,
        trend * (1 + offset / abs(values[-1])) if values[-1] else 0.0,
        {start + index for index in tracker.incidents},
        None if tracker.level_shift_at is None else start + tracker.level_shift_at,
        {start + index: expected for index, expected in tracker.past.items()},
    )


def _without_outages(values: Sequence[float], ticks: Sequence[int], week: int) -> list[int]:
    """Return the positions of the values, except in runs of zeros of a week or more, which hide the seasonality."""
    if all(values):
        return list(range(len(values)))
    runs = [(zero, list(run)) for zero, run in groupby(range(len(values)), lambda index: not values[index])]
    return [index for zero, run in runs if not zero or ticks[run[-1]] - ticks[run[0]] < week - 1 for index in run]


def _positive_offset(values: Sequence[float], whole: bool) -> float:
    """Return what to add to make the values positive. Rare negative values are incidents, and are ignored."""
    size = median(abs(value) for value in values[-_MAX_POINTS:] if value) or 1.0
    if sum(value < 0 for value in values) > max(2, len(values) / 30) or max(values[-NEW_LEVEL_POINTS:]) < 0:
        return 100 * max(size, -quantile(values, 0.03), -median(values[-NEW_LEVEL_POINTS:]))
    return max(0.375 if whole else 0.0, size / 1000)


def _seasonal_factor(seasonality: Seasonality, since: int, tick: int) -> float:
    """Return what the level is multiplied by, averaged over the ticks after ``since``. It is 0 for an idle slot."""
    week = len(seasonality.effects)
    if tick - since < 2:
        return 0.0 if tick % week in seasonality.idle else math.exp(seasonality.effects[tick % week] / 2)
    passed = [slot % week for slot in range(max(since + 1, tick - week + 1), tick)]
    slots = [slot for slot in passed if slot in seasonality.seen] + [tick % week]
    return math.sqrt(
        sum(math.exp(seasonality.effects[slot]) for slot in slots if slot not in seasonality.idle) / len(slots)
    )


def _noise_of(errors: Sequence[float]) -> float:
    """Return the errors' standard deviation, even if over a quarter of them come from incidents."""
    spread, middle = robust_stdev(errors), median(map(abs, errors))
    # Noise alone gives a spread of one and a half times the middle error, and seldom a few times.
    return 3 * middle if spread > 6 * middle > 0 else spread


@dataclass
class _LevelTracker:
    """Goes through a series in order, keeping its level, its noise and its incidents.

    Points are put in bands by their seasonal factor: 0 to 2 from quiet to busy, and 3 for idle slots.
    """

    values: Sequence[float]
    ticks: Sequence[int]
    factors: Sequence[float]
    offset: float
    deviations: float
    share: float
    """However quiet the series, a point may be off by this share."""
    whole: bool
    per_day: int
    ignored: Collection[int]
    incidents: set[int] = field(default_factory=set)
    past: dict[int, Range] = field(default_factory=dict)
    level_shift_at: int | None = None

    def __post_init__(self) -> None:
        self.roots = [math.sqrt(max(value + self.offset, 0.0)) for value in self.values]
        self.counted = [index for index in range(len(self.values)) if index not in self.ignored]
        self.active = [index for index in self.counted if self.factors[index]]
        self.levels = {index: self.roots[index] / self.factors[index] for index in self.active}
        self.top = quantile(filter(None, self.factors), 0.9) or 1.0
        self.bands = [min(int(3 * factor / self.top), 2) if factor else 3 for factor in self.factors]
        self.level = self.previous_level = median(self.levels[index] for index in self.active[:7]) or math.sqrt(
            self.offset
        )
        self.noise = [0.0] * 4
        """The noise of each band, as a share of the level. Quiet hours are not as noisy as busy ones."""
        self.min_margin = 0.0

    def fit(self, effects_per_point: float) -> None:
        """Move the level towards each value that is in its expected range, and record the others as incidents."""
        overfit_correction = math.sqrt((1 + 2 * effects_per_point) / (1 - effects_per_point))
        self._estimate_noise(overfit_correction)
        errors: dict[int, float] = {}
        run: list[int] = []
        for index, value in enumerate(self.values):
            expected = self.past[index] = self._range(index)
            factor = self.factors[index]
            if index in self.ignored:
                continue
            if not expected.lower <= value <= expected.upper:
                self.incidents.add(index)
                run = self._add_outlier(run, index) if factor else run
                continue
            if self._may_recover(index) and not self._fits_level(index, self.level):
                if abs(self.levels[index] - self.previous_level) < abs(self.levels[index] - self.level):
                    self.incidents.update(i for i in range(self.level_shift_at or 0, index) if i not in self.ignored)
                    self.level, self.level_shift_at = self.previous_level, None
                continue
            errors[index] = (self.roots[index] - (self.level * factor or math.sqrt(self.offset))) / self.level
            if factor:
                weight = min(1.0, factor / self.top) ** 2
                self.level += _SMOOTHING * weight * (self.levels[index] - self.level)
                run = run if weight < 0.25 else []
        self.noise = [
            overfit_correction * (1 + 5 / len(own)) * 1.25 * sum(map(abs, own)) / len(own) if own else before
            for own, before in zip(self._errors_by_band(errors), self.noise, strict=True)
        ]

    def _estimate_noise(self, overfit_correction: float) -> None:
        """Make a first estimate from the median of each point's neighbours, before the incidents are known."""
        levels = [self.levels[index] for index in self.active]
        errors, usual = {}, []
        for place, index in enumerate(self.active):
            low = max(0, min(place - 3, len(levels) - 7))
            level = median(levels[low:place] + levels[place + 1 : low + 7]) or self.level
            errors[index] = (levels[place] - level) * self.factors[index] / level
            usual.append(level)
        typical = median(usual) or self.level
        idle = (index for index in self.counted if not self.factors[index])
        errors |= {index: (self.roots[index] - math.sqrt(self.offset)) / typical for index in idle}
        self.noise = [
            overfit_correction * (1 + 5 / len(own)) * _noise_of(own) if own else 0.0
            for own in self._errors_by_band(errors)
        ]
        if self.whole:
            # Small counts move in whole steps. If they often move by 1 or 2, always allow a difference of 2.
            steps = sum(0 < abs(later - earlier) <= 2 for earlier, later in pairwise(self.values))
            self.min_margin = 2.0 if steps >= max(5, len(self.values) * (0.33 if median(self.values) else 0.1)) else 0.0

    def _errors_by_band(self, errors: dict[int, float]) -> list[list[float]]:
        """Group the errors by band. A band with fewer than 12 uses those of all the bands that are not idle."""
        bands: list[list[float]] = [[], [], [], []]
        for index, error in errors.items():
            bands[self.bands[index]].append(error)
        pooled = [*bands[0], *bands[1], *bands[2]]
        return [*(own if len(own) >= 12 else pooled for own in bands[:3]), bands[3]]

    def _add_outlier(self, run: list[int], index: int) -> list[int]:
        """Return the run of outliers with this one added, or an empty run if they have become the new level."""
        run = [*run, index]
        latest = run[-NEW_LEVEL_POINTS:]
        level = median(self.levels[member] for member in latest)
        if len(latest) < NEW_LEVEL_POINTS or level == 0:
            return run
        if any(self.values[member] == 0 for member in latest) and not self._was_zero(run[0]):
            if len(run) < NEW_ZERO_POINTS or self.ticks[index] - self.ticks[run[0]] < 7 * self.per_day:
                return run
        elif len(run) < 2 * NEW_LEVEL_POINTS and not all(self._fits_level(member, level) for member in latest):
            return run
        self.previous_level, self.level, self.level_shift_at = self.level, level, latest[0]
        self.incidents.difference_update(latest)
        return []

    def _was_zero(self, before: int) -> bool:
        """Return whether 0 was normal until recently, as for a count of bad rows. A return to 0 is then a recovery."""
        earlier = [index for index in self.active if index < before]
        zeros = [index for index in earlier if not self.values[index] and index not in self.incidents]
        return len(zeros) >= NEW_ZERO_POINTS and sum(index > zeros[-1] for index in earlier) < NEW_ZERO_POINTS

    def _fits_level(self, index: int, level: float) -> bool:
        own = self._range_at_level(index, level)
        return own.lower <= self.values[index] <= own.upper

    def _may_recover(self, index: int) -> bool:
        """Return whether the level changed so recently that the previous level still passes."""
        return self.level_shift_at is not None and index < self.level_shift_at + NEW_LEVEL_POINTS + _RECOVERY_POINTS

    def _range(self, index: int) -> Range:
        own = self._range_at_level(index, self.level)
        if not self._may_recover(index):
            return own
        previous_level = self._range_at_level(index, self.previous_level)
        return Range(min(own.lower, previous_level.lower), own.expected, max(own.upper, previous_level.upper))

    def _range_at_level(self, index: int, level: float) -> Range:
        root = level * self.factors[index] or math.sqrt(self.offset)
        margin = self.deviations * self.noise[self.bands[index]] * level
        expected = root * root - self.offset
        below = max(self.share * abs(expected), self.min_margin, 1e-9 * root * root)
        above = max(self.share / (1 - self.share) * abs(expected), below)
        lower, upper = max(root - margin, 0.0) ** 2 - self.offset, (root + margin) ** 2 - self.offset
        return Range(min(lower, expected - below), expected, max(upper, expected + above))

    def next(self) -> Range:
        """Return the range expected of the point after the last value."""
        lower, expected, upper = self._range(len(self.values))
        if self.level_shift_at is not None and len(self.values) > self.level_shift_at + 4 * NEW_LEVEL_POINTS:
            self.level_shift_at = None
        busy = [self.values[index] for index in self.active if self.bands[index] >= self.bands[-1]]
        filled = [value for value in busy if value > 0]
        spells = sum(not earlier and later > 0 for earlier, later in pairwise(busy))
        if spells >= 5 and 0.2 * len(busy) <= len(filled) <= REGULAR_LOAD_SHARE * len(busy):
            # The table is loaded on some days and not on others, so both 0 and a usual load pass.
            most = quantile(filled, 0.9) * (1 + self.deviations / 4)
            self.incidents = {index for index in self.incidents if not 0 <= self.values[index] <= most}
            return Range(min(lower, 0.0), min(expected, most), most)
        steady = len(filled) >= 0.85 * len(busy) > 0 and min(busy) >= 0
        if lower <= 0 < expected and steady and (not self.whole or expected >= 15 or not self.min_margin):
            # However noisy a series is, it is not expected to be empty if it hardly ever was.
            lower = min(expected, *filled) / 10
        return Range(lower, expected, upper)
