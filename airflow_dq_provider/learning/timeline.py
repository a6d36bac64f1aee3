"""Places measurements on a regular grid in local time, allowing for late, missing and repeated ones.

The grid's step is between an hour and a day. A tick is a position on the grid: with a step of one hour, two
measurements that are a day apart are 24 ticks apart. Monthly measurements are put one week apart, because their weekday
means nothing.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, tzinfo
from decimal import Decimal
from itertools import pairwise
from operator import itemgetter

from airflow_dq_provider.learning.robust_stats import median, quantile

HOUR, DAY, WEEK = 3600, 86400, 7 * 86400
_STEPS = tuple(hours * HOUR for hours in (24, 12, 8, 6, 4, 3, 2, 1))
_EPOCH_DAY = date(1970, 1, 1).toordinal()
_MIN_SCHEDULE_SECONDS = 55
"""Points that are closer together than this are taken for runs by hand, which have no daily pattern to learn."""
_LONG_HISTORY, _LONG_HISTORY_POINTS = 400 * DAY, 1600
_MONTH = (27 * DAY, 32 * DAY)

Point = tuple[float, Decimal]
"""Epoch seconds and a value."""


def wall_clock(times: Sequence[float], zone: tzinfo) -> list[float]:
    """Convert ascending epoch seconds to local seconds, by adding the zone's UTC offset at each time."""

    def offset(time: float) -> float:
        shift = datetime.fromtimestamp(time, zone).utcoffset()
        return shift.total_seconds() if shift else 0.0

    if not times:
        return []
    # Looking up an offset is slow, and no zone changes its clocks and back again within two weeks.
    if times[-1] - times[0] <= 2 * WEEK and (shift := offset(times[0])) == offset(times[-1]):
        return [time + shift for time in times]
    middle = len(times) // 2
    return wall_clock(times[:middle], zone) + wall_clock(times[middle:], zone)


def day_numbers(dates: Iterable[date]) -> set[int]:
    """Return the dates as days since 1970, to compare with ``wall_clock(...) // DAY``."""
    return {day.toordinal() - _EPOCH_DAY for day in dates}


def date_of(number: int) -> date:
    """Return the date that is this many days after the start of 1970."""
    return date.fromordinal(number + _EPOCH_DAY)


def history_size(spacing: float) -> int:
    """Return how many points to keep. Month ends and slow declines need up to a little over a year of them."""
    long = min(math.ceil(_LONG_HISTORY / spacing), _LONG_HISTORY_POINTS) if spacing >= _MIN_SCHEDULE_SECONDS else 0
    return max(_recent_size(spacing), long)


def _recent_size(spacing: float) -> int:
    """Return how many points to forecast from, if they are ``spacing`` seconds apart: four weeks, and at least 70."""
    if spacing < _MIN_SCHEDULE_SECONDS:
        return 70
    return max(70, math.ceil(4 * WEEK / max(spacing, 300)) + 2)


@dataclass(frozen=True, slots=True)
class Timeline:
    """The earlier measurements, oldest first, and the time of the point being judged.

    ``times``, ``ticks`` and ``days`` end with that point, so they are one longer than ``values``.
    """

    values: list[Decimal]
    times: list[float]
    ticks: list[int]
    """Each point's position on the grid. Tick 0 is on a Monday."""
    days: list[int]
    """Each point's local date, as days since 1970."""
    step: int
    """The seconds in one tick."""
    spacing: float
    """The usual seconds between two points."""
    regular: bool
    """Whether most gaps are close to ``spacing``."""
    is_repeat: bool
    """Whether the point being judged follows the last so closely that it may measure the same data again."""
    accepted_at: float = -math.inf
    """The time of the latest value that a user has accepted as the new normal."""
    noise_known: bool = True
    """False if some of the values stand in for zeros, so that they vary less than real ones will."""

    @property
    def per_day(self) -> int:
        return DAY // self.step

    @property
    def scheduled(self) -> bool:
        return self.spacing >= _MIN_SCHEDULE_SECONDS

    @property
    def is_sparse(self) -> bool:
        """Whether each point stands for about a week or more."""
        return self.spacing >= 5 * DAY

    @property
    def is_monthly(self) -> bool:
        return self.regular and _MONTH[0] <= self.spacing <= _MONTH[1]

    @property
    def recent_start(self) -> int:
        """The position of the first of the points that the level and the weekly rhythm are learned from."""
        return max(0, len(self.values) - _recent_size(self.spacing))

    def recent(self) -> Timeline:
        return self.drop_oldest(self.recent_start)

    def drop_oldest(self, count: int) -> Timeline:
        times, ticks, days = self.times[count:], self.ticks[count:], self.days[count:]
        return replace(self, values=self.values[count:], times=times, ticks=ticks, days=days)

    def drop_latest(self, count: int) -> Timeline:
        """Return the timeline without its latest ``count`` values."""
        kept = len(self.values) - count
        times, ticks = [*self.times[:kept], self.times[-1]], [*self.ticks[:kept], self.ticks[-1]]
        days = [*self.days[:kept], self.days[-1]]
        return replace(self, values=self.values[:kept], times=times, ticks=ticks, days=days, is_repeat=False)

    def as_of(self, index: int) -> Timeline:
        """Return the timeline as it was when the value at this position was judged."""
        times, ticks, days = self.times[: index + 1], self.ticks[: index + 1], self.days[: index + 1]
        return replace(self, values=self.values[:index], times=times, ticks=ticks, days=days, is_repeat=False)


def build_timeline(points: Iterable[Point], at: float, zone: tzinfo, skip_dates: Collection[date] = ()) -> Timeline:
    """Return the timeline of the points before ``at``. Of several in one period, only the last is kept."""
    earlier = sorted((point for point in points if point[0] < at), key=itemgetter(0))
    spacing, burst, regular = _measure_spacing([time for time, _ in earlier[-200:]])
    earlier = earlier[-2 * history_size(spacing) :]
    if _MIN_SCHEDULE_SECONDS <= spacing < 0.75 * HOUR and at - earlier[0][0] > 2 * DAY:
        earlier, spacing, regular = _sample_hourly(earlier, at), HOUR, True
    step = next((step for step in _STEPS if step <= 1.25 * spacing), HOUR)
    times = [time for time, _ in earlier] + [at]
    walls = wall_clock(times, zone)
    skipped = day_numbers(skip_dates)
    close = min(step, spacing) / 2 if regular else 0.0
    kept = [len(earlier)]
    for index in reversed(range(len(earlier))):
        later = kept[-1]
        gap = times[later] - times[index]
        same = gap <= burst and later < len(earlier) and earlier[later][1] == earlier[index][1]
        if gap > close and not same and walls[index] // DAY not in skipped:
            kept.append(index)
    kept = kept[history_size(spacing) :: -1]
    phase = _phase([walls[index] for index in kept[-60:]], step)
    # 1970 began on a Thursday.
    ticks = [round((walls[index] + 3 * DAY - phase) / step) for index in kept]
    is_repeat = len(kept) > 1 and at - times[kept[-2]] <= burst
    values = [earlier[index][1] for index in kept[:-1]]
    days = [tick // (DAY // step) - 3 for tick in ticks]
    timeline = Timeline(values, [times[index] for index in kept], ticks, days, step, spacing, regular, is_repeat)
    if timeline.is_monthly:
        return replace(timeline, ticks=[7 * round((day - days[0]) * 12 / 365.25) for day in days])
    return timeline


def _measure_spacing(times: Sequence[float]) -> tuple[float, float, bool]:
    """Return the usual gap, the gap below which a point counts as a retry, and whether the gaps are regular."""
    gaps = [later - earlier for earlier, later in pairwise(times) if later > earlier]
    if not gaps:
        return DAY, 0.0, False
    # Ignore the longest few gaps, or one long pause would make the scheduled points look like retries.
    burst = min(sorted(gaps)[max(0, min(int(0.9 * len(gaps)), len(gaps) - 4))] / 20, HOUR)
    gaps = [gap for gap in gaps if gap > burst]
    usual = median(gaps)
    near = [gap for gap in gaps if abs(gap - usual) <= 0.25 * usual]
    if len(near) >= 0.6 * len(gaps):
        return median(near), burst, True
    return quantile(gaps, 0.33), burst, False


def _sample_hourly(points: Sequence[Point], at: float) -> list[Point]:
    """Return the point nearest to one hour before ``at``, the one nearest to two hours before, and so on."""
    nearest: dict[int, tuple[float, Point]] = {}
    for point in points:
        hours = (at - point[0]) / HOUR
        whole = round(hours)
        off = abs(hours - whole)
        if whole and (whole not in nearest or off <= nearest[whole][0]):
            nearest[whole] = off, point
    return [point for _, point in nearest.values()]


def _phase(walls: Sequence[float], step: int) -> float:
    """Return how far into a step the points usually fall, so that 23:58 and 00:03 get the same daily tick."""
    angles = [wall % step / step * math.tau for wall in walls]
    east, north = sum(map(math.cos, angles)), sum(map(math.sin, angles))
    if math.hypot(east, north) < 0.3 * len(angles):
        return step / 2
    phase = math.atan2(north, east) / math.tau * step
    return phase if -step / 100 < phase < 0 else phase % step
