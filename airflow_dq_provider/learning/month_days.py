"""Finds jumps that come back each month, such as on its last working day, and expects the next one.

A value is a jump if it is far from those at the same time in the three weeks on either side. A day's place in its month
can be described in several ways, such as "the 31st" and "the last working day". A place that has a jump nearly every
month is a pattern. In a monthly series the place is the month of the year, so there the jumps come back each year.
"""

from __future__ import annotations

import math
from calendar import monthrange
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from functools import lru_cache
from typing import NamedTuple

from airflow_dq_provider.learning.forecast import Range, Tolerance
from airflow_dq_provider.learning.robust_stats import median
from airflow_dq_provider.learning.text import format_month, format_ordinal
from airflow_dq_provider.learning.timeline import Timeline, date_of
from airflow_dq_provider.model.calendars import is_day_off

_DAYS_COMPARED = 190
_EDGE_DAYS = 5
"""This many days at each end of a month, and as many working days, are where jumps are most likely."""
_LEAST_JUMP = 0.1
_JUMP_DEVIATIONS = 4
_POSSIBLE, _CERTAIN = 0.05, 0.0005
"""A jump may come, or must, if incidents and noise would make its pattern less often than this."""


class _Place(NamedTuple):
    words: str
    """Such as "on the last day of a month"."""
    likely: bool
    """Whether jumps are common here. Elsewhere a pattern needs one more month to be believed."""


@dataclass(frozen=True, slots=True)
class _Pattern:
    place: _Place
    hour: int
    sign: int
    jumps: list[int]
    """The positions at which the jump came."""
    misses: int
    certain: bool


class MonthlyPatterns:
    """The jumps of one series that come back at the same place in each month."""

    def __init__(
        self, values: Sequence[float], timeline: Timeline, calendar: str | None, holidays: Collection[int]
    ) -> None:
        self._values, self._timeline, self._calendar = values, timeline, calendar
        self._by_tick = dict(zip(timeline.ticks, values, strict=False))
        since = -math.inf if timeline.is_monthly else timeline.days[-1] - _DAYS_COMPARED
        recent = [index for index in range(len(values)) if timeline.days[index] >= since]
        self._usual = self._usual_values(recent) if timeline.scheduled else {}
        self._noise = _spread(values[index] / usual - 1 for index, usual in self._usual.items() if usual)
        self._patterns = self._find_patterns(self._find_jumps(), holidays)

    @property
    def positions(self) -> set[int]:
        """The positions of the jumps that have come more than once."""
        return {index for pattern in self._patterns if len(pattern.jumps) > 1 for index in pattern.jumps}

    def expect(self, ordinary: Range, tolerance: Tolerance, *, mirrored: bool) -> tuple[Range, str] | None:
        """Return the range for the point being judged and the reason for it, if a monthly jump is due or possible."""
        today = len(self._values)
        at_this_hour = [pattern for pattern in self._patterns if pattern.hour == self._hour(today)]
        due = [pattern for pattern in at_this_hour if pattern.place in self._places(self._timeline.days[today])]
        others = [pattern for pattern in at_this_hour if pattern not in due]
        # The last day of a month is often its last working day, so the jumps may be those of a place that is not today.
        due = [one for one in due if not _explained(one, [other for other in others if other.misses < one.misses])]
        if not due:
            return None
        pattern = max(due, key=lambda one: (one.certain, len(one.jumps), -one.misses))
        jumped = self._range_of_jump(pattern, ordinary, tolerance)
        change = "higher" if (pattern.sign > 0) != mirrored else "lower"
        if pattern.certain and not _explained(pattern, [other for other in others if other.misses <= pattern.misses]):
            return jumped, f"as it is {change} {pattern.place.words}"
        either = Range(min(ordinary.lower, jumped.lower), ordinary.expected, max(ordinary.upper, jumped.upper))
        return either, f"but it has been {change} {pattern.place.words}"

    def _range_of_jump(self, pattern: _Pattern, ordinary: Range, tolerance: Tolerance) -> Range:
        """Return a range around all the earlier jumps, whether they multiply the day's usual value or add to it."""
        earlier = [(self._values[index], self._usual[index]) for index in pattern.jumps]
        added = [ordinary.expected + value - usual for value, usual in earlier]
        multiplied = [ordinary.expected * value / usual for value, usual in earlier if usual]
        low, high = min(added + multiplied), max(added + multiplied)
        share = min(max(tolerance.deviations * self._noise, tolerance.swing), 0.9)
        lower, upper = low - share * abs(low), high + share / (1 - share) * abs(high)
        # A missing jump should fail, so stop halfway to the ordinary value if the noise allows that.
        close = 0.75 * tolerance.deviations * self._noise
        if pattern.sign > 0:
            lower = max(lower, min((low + ordinary.expected) / 2, low - close * abs(low)))
        else:
            upper = min(upper, max((high + ordinary.expected) / 2, high + close * abs(high)))
        return Range(lower, median(multiplied or added), upper)

    def _weeks_around(self, index: int) -> tuple[list[float], list[float]]:
        """Return the values at the same time of the week in the three weeks before, and in the three after."""
        tick, week, known = self._timeline.ticks[index], 7 * self._timeline.per_day, self._by_tick
        return (
            [known[at] for at in (tick - 3 * week, tick - 2 * week, tick - week) if at in known],
            [known[at] for at in (tick + week, tick + 2 * week, tick + 3 * week) if at in known],
        )

    def _usual_values(self, positions: Sequence[int]) -> dict[int, float]:
        around = zip(positions, map(self._weeks_around, positions), strict=True)
        return {index: median(near) for index, (before, after) in around if len(near := before + after) > 1}

    def _find_jumps(self) -> dict[int, int]:
        """Return 1 for each position with a jump up, and -1 for each with a jump down."""
        errors = {index: self._values[index] - usual for index, usual in self._usual.items()}
        share, least = max(_JUMP_DEVIATIONS * self._noise, _LEAST_JUMP), 2 * _spread(errors.values())
        jumps = {}
        for index, error in errors.items():
            if abs(error) > max(share * abs(self._usual[index]), least):
                # Beside a change of level, a value differs from the weeks on one side only.
                sides = (median(side) for side in self._weeks_around(index) if len(side) > 1)
                if all((self._values[index] - side) / error > 0.5 for side in sides):
                    jumps[index] = 1 if error > 0 else -1
        return jumps

    def _find_patterns(self, jumps: dict[int, int], holidays: Collection[int]) -> list[_Pattern]:
        if not jumps:
            return []
        by_day: dict[int, dict[int, int]] = defaultdict(dict)
        for index in self._usual:
            by_day[self._timeline.days[index]][self._hour(index)] = index
        by_place, plain = defaultdict(list), []
        for day, by_hour in by_day.items():
            for place in (places := self._places(day)):
                by_place[place].append(by_hour)
            if not any(place.likely for place in places):
                plain += [jumps.get(index, 0) for index in by_hour.values()]
        chances = {sign: plain.count(sign) / max(len(plain), 1) for sign in (1, -1)}
        candidates = {
            (place, self._hour(index), sign)
            for index, sign in jumps.items()
            for place in self._places(self._timeline.days[index])
        }
        patterns = []
        for place, hour, sign in sorted(candidates):
            visits = (by_hour[hour] for by_hour in by_place[place] if hour in by_hour)
            # A holiday explains a dip, and also a jump that did not come.
            fair = [index for index in visits if index not in holidays or jumps.get(index) == sign == 1]
            came = [index for index in fair if jumps.get(index) == sign]
            needed = 2 + (not place.likely) + (sign < 0)
            chance = math.comb(len(fair), len(came)) * chances[sign] ** len(came)
            if len(came) >= max(needed - 1, 2 / 3 * len(fair)) and came[-1] in fair[-2:] and chance < _POSSIBLE:
                certain = len(came) >= needed and chance < _CERTAIN
                patterns.append(_Pattern(place, hour, sign, came, len(fair) - len(came), certain))
        return patterns

    def _hour(self, index: int) -> int:
        return self._timeline.ticks[index] % self._timeline.per_day

    def _places(self, day: int) -> Sequence[_Place]:
        if self._timeline.is_monthly:
            return [_Place(f"in {format_month(date_of(day).month)}", likely=True)]
        return _places_of_week(day) if self._timeline.is_sparse else _places_of_day(day, self._calendar)


def _spread(errors: Iterable[float]) -> float:
    """Estimate the errors' standard deviation from the smaller half, since a quarter of the weeks end a month."""
    return median(map(abs, errors)) / 0.674


def _explained(pattern: _Pattern, others: Sequence[_Pattern]) -> bool:
    """Return whether each of a pattern's jumps also belongs to one of the others."""
    return set(pattern.jumps) <= {index for other in others for index in other.jumps}


@lru_cache(maxsize=4096)
def _places_of_day(number: int, calendar: str | None) -> list[_Place]:
    day = date_of(number)
    month = _days_of_month(day)
    places = _at_the_edges(day, month, "day")
    if _EDGE_DAYS < day.day <= 28:
        places.append(_Place(f"on the {format_ordinal(day.day)} of a month", likely=False))
    places += _at_the_edges(day, [one for one in month if not is_day_off(calendar, one)], "working day")
    # A check in the morning measures the day before.
    before = day - timedelta(days=1)
    working = [one for one in _days_of_month(before) if not is_day_off(calendar, one)]
    for word, ends in (("first", working[:1]), ("last", working[-1:])):
        if before in ends:
            places.append(_Place(f"on the day after the {word} working day of a month", likely=True))
    return places


def _days_of_month(day: date) -> list[date]:
    return [day.replace(day=number + 1) for number in range(monthrange(day.year, day.month)[1])]


def _at_the_edges(day: date, days: Sequence[date], noun: str) -> list[_Place]:
    if day not in days:
        return []
    first, last = days.index(day) + 1, len(days) - days.index(day)
    words = [
        *(["first" if first == 1 else format_ordinal(first)] if first <= _EDGE_DAYS else []),
        *(["last" if last == 1 else f"{format_ordinal(last)}-last"] if last <= _EDGE_DAYS else []),
    ]
    return [_Place(f"on the {word} {noun} of a month", likely=True) for word in words]


def _places_of_week(number: int) -> list[_Place]:
    """Return the places of a weekly point, whose time may be the start of its week or the end."""
    weeks = {
        "in the week in which a month ends": (0, 7),
        "in the week in which a month starts": (-1, 6),
        "after the week in which a month ends": (-7, 0),
        "after the week in which a month starts": (-8, -1),
    }
    return [
        _Place(words, likely=True)
        for words, (first, last) in weeks.items()
        if date_of(number + first).month != date_of(number + last).month
    ]
