"""Finds a decline that is too slow for any one value to stand out, since the forecast follows it down.

The latest week's level is compared with the lowest level of a period some weeks before. Using the lowest means that
coming down from a peak does not count as a decline.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from airflow_dq_provider.learning.forecast import Range
from airflow_dq_provider.learning.robust_stats import median, robust_stdev
from airflow_dq_provider.learning.timeline import WEEK, Timeline
from airflow_dq_provider.model.bounds import Sensitivity


class _Limit(NamedTuple):
    """A decline is a fall of over ``share`` from the lowest of the ``period`` weeks that ended ``weeks`` ago."""

    weeks: int
    period: int
    share: float
    needs_whole_period: bool = False


_LIMITS = (
    # These are a little more than a yearly season of 30% either way can fall in that time.
    *(_Limit(8, 13, 0.3), _Limit(13, 13, 0.37), _Limit(18, 13, 0.43), _Limit(26, 13, 0.48)),
    # This looks back over a whole year, so the low season is part of what it compares with.
    _Limit(26, 26, 0.25, needs_whole_period=True),
)
_POWERS: dict[Sensitivity, float] = {"low": 1.5, "medium": 1.0, "high": 0.6}
"""What is left at the limit is raised to this power, so that 30% becomes 41% at ``low`` and 19% at ``high``."""
_SWING = -math.log(0.6)
"""A series that has lately climbed quickly is known to swing, so it may fall by another 40%."""
_MIN_STEPS = 3
_SUDDEN = 0.12
_YEAR = 52 * WEEK


@dataclass(frozen=True, slots=True)
class Decline:
    left: float
    """The present level, as a share of the earlier one."""
    since: float
    """When the series was last at the earlier level, in epoch seconds."""

    def range_before(self, followed: Range) -> Range:
        """Scale the forecast's range back up to the level before the decline. A halfway recovery is in range."""
        expected = followed.expected / self.left
        return Range((followed.expected + expected) / 2, expected, followed.upper / self.left)


def find_decline(values: Sequence[float], timeline: Timeline, sensitivity: Sensitivity) -> Decline | None:
    """Return the decline that the series is in, if any. Only values from the latest accepted one on are looked at."""
    if not timeline.scheduled or median(values) <= 0:
        return None
    block = max(WEEK, timeline.spacing)
    times, levels = _levels(values, timeline, block)
    if len(levels) < _MIN_STEPS + 3:
        return None
    noise = robust_stdev(a - 2 * b + c for a, b, c in zip(levels, levels[1:], levels[2:], strict=False)) / math.sqrt(6)
    smooth = [median(levels[max(0, index - 1) : index + 2]) for index in range(len(levels) - 1)]
    # A week of a few points may be all incidents.
    smooth.append(median(levels[-3:]) if timeline.is_sparse else levels[-1])
    if _as_a_year_ago(times, smooth):
        return None
    swing = _SWING if _has_climbed_quickly(times, smooth, block) else 0.0
    for limit in _LIMITS:
        allowed = max(swing - math.log(1 - limit.share) * _POWERS[sensitivity], 5 * noise)
        if decline := _beyond(limit, allowed, times, smooth, block):
            return decline
    return None


def _levels(values: Sequence[float], timeline: Timeline, block: float) -> tuple[list[float], list[float]]:
    """Return the time and the logarithm of the level of each week or longer block, oldest first, without zeros."""
    week = 7 * timeline.per_day
    points = [
        (time, tick % week, math.log(value))
        for value, time, tick in zip(values, timeline.times, timeline.ticks, strict=False)
        if value > 0 and time >= timeline.accepted_at
    ]
    by_block, by_slot = defaultdict(list), defaultdict(list)
    for time, slot, log in points:
        by_block[(points[-1][0] - time + timeline.spacing / 2) // block].append((time, slot, log))
    blocks = list(by_block.values())
    # Take out each weekday's and hour's own effect, so that every point says the same about its week.
    for one in blocks:
        middle = median([log for _, _, log in one])
        for _, slot, log in one:
            by_slot[slot].append(log - middle)
    effects = {slot: median(logs) for slot, logs in by_slot.items()}
    times = [(one[0][0] + one[-1][0]) / 2 for one in blocks]
    return times, [median([log - effects[slot] for _, slot, log in one]) for one in blocks]


def _as_a_year_ago(times: Sequence[float], levels: Sequence[float]) -> bool:
    """Return whether the level is about what it was at this time last year, so that the fall is seasonal."""
    then = [level for time, level in zip(times, levels, strict=True) if abs(times[-1] - _YEAR - time) < 2.5 * WEEK]
    return bool(then) and min(then) - 0.2 <= levels[-1] <= max(then) + 0.35


def _has_climbed_quickly(times: Sequence[float], levels: Sequence[float], block: float) -> bool:
    """Return whether the level has lately risen by over a fifth within eight weeks, and not in one step."""
    # In a series' first year any such climb counts, as there is no year before to show its seasons.
    lately = _YEAR if times[-1] - times[0] < _YEAR else _YEAR / 2
    recent = [level for time, level in zip(times, levels, strict=True) if times[-1] - time < lately]
    rises, span = [after - before for before, after in pairwise(recent)], max(round(8 * WEEK / block), 1)
    return any(sum(min(rise, _SUDDEN) for rise in rises[start : start + span]) > 0.2 for start in range(len(rises)))


def _beyond(limit: _Limit, allowed: float, times: list[float], levels: list[float], block: float) -> Decline | None:
    """Return the decline, if the level has gradually fallen by over ``allowed`` (a logarithm) and is still falling."""
    ages = [(times[-1] - time + block / 2) / WEEK for time in times]
    if limit.needs_whole_period and ages[0] < limit.weeks + limit.period:
        return None
    # A young series is compared with its first weeks.
    end = max(sum(age >= limit.weeks for age in ages), 3)
    lowest = min(levels[min(sum(age >= limit.weeks + limit.period + 1 for age in ages), end - 3) : end])
    if lowest - levels[-1] <= allowed:
        return None
    start = max(index for index, level in enumerate(levels) if level >= lowest)
    drops = [before - after for before, after in pairwise(levels[start:])]
    # A sudden drop has already failed and become the new level, so it does not count again.
    sudden = sum(drop for index, drop in enumerate(drops) if _is_sudden(drop, drops[max(0, index - 2) : index + 3]))
    lately = sum(drops[-max(_MIN_STEPS, len(drops) // 3) :])
    if len(drops) < _MIN_STEPS or lowest - levels[-1] - sudden <= allowed or lately < 0.04:
        return None
    return Decline(math.exp(levels[-1] - lowest), times[start])


def _is_sudden(drop: float, around: Sequence[float]) -> bool:
    return drop > _SUDDEN and sum(other > drop / 3 for other in around) < _MIN_STEPS
