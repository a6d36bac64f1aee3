"""Places measurements on a regular grid in local time, allowing for late, missing and repeated ones.

The grid's step is between an hour and a day. A tick is a position on the grid: with a step of one hour, two
measurements that are a day apart are 24 ticks apart.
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


def history_size(spacing: float) -> int:
    """Return how many points to learn from, if they are ``spacing`` seconds apart: four weeks, and at least 70."""
    if spacing < _MIN_SCHEDULE_SECONDS:
        return 70
    return max(70, math.ceil(4 * WEEK / max(spacing, 300)) + 2)


@dataclass(frozen=True, slots=True)
class Timeline:
    """The earlier measurements, oldest first, and the time of the point being judged.

    ``times`` and ``ticks`` end with that point, so they are one longer than ``values``.
    """

    values: list[Decimal]
    times: list[float]
    ticks: list[int]
    """Each point's position on the grid. Tick 0 is on a Monday."""
    step: int
    """The seconds in one tick."""
    spacing: float
    """The usual seconds between two points."""
    regular: bool
    """Whether most gaps are close to ``spacing``."""
    is_repeat: bool
    """Whether the point being judged follows the last so closely that it may measure the same data again."""

    @property
    def per_day(self) -> int:
        return DAY // self.step

    @property
    def scheduled(self) -> bool:
        return self.spacing >= _MIN_SCHEDULE_SECONDS

    def drop_latest(self, count: int) -> Timeline:
        """Return the timeline without its latest ``count`` values."""
        kept = len(self.values) - count
        times, ticks = [*self.times[:kept], self.times[-1]], [*self.ticks[:kept], self.ticks[-1]]
        return replace(self, values=self.values[:kept], times=times, ticks=ticks, is_repeat=False)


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
    return Timeline(values, [times[index] for index in kept], ticks, step, spacing, regular, is_repeat)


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
