"""Widens the expected range on a calendar's holidays and on the days around them.

Holidays differ too much from each other to forecast one from the last. So only what no holiday could explain fails: a
value above the busiest weekday's, or 0 from a table that is never empty.
"""

from __future__ import annotations

from collections.abc import Sequence
from datetime import date, timedelta
from enum import Enum
from functools import cache
from typing import NamedTuple

from airflow_dq_provider.learning.forecast import Forecast, Range
from airflow_dq_provider.learning.timeline import DAY, Timeline, date_of
from airflow_dq_provider.model.calendars import holiday_on, holidays_between, is_day_off, weekend_of

_ONE_DAY = timedelta(days=1)


class _Kind(Enum):
    """How close a day is to a holiday, nearest first. Each value is the phrase that messages use."""

    HOLIDAY = "it is"
    NEXT_TO = "it is next to"
    LONG_WEEKEND = "it is the weekend of"
    BACK_AT_WORK = "it is the first working day after"


class _NearHoliday(NamedTuple):
    kind: _Kind
    name: str


def holiday_positions(timeline: Timeline, calendar: str | None) -> set[int]:
    """Return the positions of the values on and around holidays, which say little about ordinary days."""
    if not calendar or timeline.is_sparse:
        return set()
    near = {day for day in set(timeline.days) if _near_holiday(calendar, date_of(day))}
    return {index for index, day in enumerate(timeline.days[:-1]) if day in near}


def allow_for_holidays(
    found: Forecast, values: Sequence[float], timeline: Timeline, calendar: str | None
) -> tuple[Range, str] | None:
    """Return the wider range and the reason for it, if the point being judged is on or near a holiday."""
    if not calendar:
        return None
    today = date_of(timeline.days[-1])
    if timeline.is_sparse:
        return _for_long_period(found.next, today, round(timeline.spacing / DAY), calendar)
    near = _near_holiday(calendar, today)
    if _trails_by_a_day(found.by_weekday, calendar) and (before := _near_holiday(calendar, today - _ONE_DAY)):
        near = min(filter(None, (near, before)), key=lambda one: list(_Kind).index(one.kind))
    if near is None:
        return None
    wider = _widened(found.next, found.by_weekday, near.kind)
    if near.kind is _Kind.HOLIDAY and _was_empty(near.name, values, timeline, calendar):
        wider = wider._replace(lower=min(wider.lower, 0.0))
    return wider, f"but {near.kind.value} {near.name}"


def _widened(usual: Range, by_weekday: Sequence[float], kind: _Kind) -> Range:
    lower, expected, upper = usual
    if expected <= 0:
        return usual
    as_quietest = lower * min(max(min(by_weekday), 0.0) / expected, 1.0)
    least = {
        _Kind.HOLIDAY: min(expected / 10, as_quietest / 2),
        _Kind.NEXT_TO: min(expected / 2, max(as_quietest, expected / 4)),
        _Kind.LONG_WEEKEND: max(as_quietest, expected / 4),
        _Kind.BACK_AT_WORK: lower,
    }[kind]
    return Range(min(lower, least), expected, upper * max(max(by_weekday) / expected, 1.0))


def _for_long_period(usual: Range, today: date, days: int, calendar: str) -> tuple[Range, str] | None:
    """Lower the range of a week or a month by its share of holidays. Its time may be its start or its end."""
    length = timedelta(days)
    periods = ((today, today + length - _ONE_DAY), (today - length, today))
    working = [
        [name for day, name in sorted(holidays_between(calendar, *ends).items()) if not _is_weekend(calendar, day)]
        for ends in periods
    ]
    if not (names := max(working, key=len)) or usual.lower <= 0:
        return None
    left = max(1 - len(names) / (days * 5 / 7), 0.1)
    return usual._replace(lower=usual.lower * left), f"but it may include {names[0]}"


def _trails_by_a_day(by_weekday: Sequence[float], calendar: str) -> bool:
    """Return whether the weekend shows a day late, as it does when each morning's check measures the day before."""
    weekend = weekend_of(calendar)
    starts = [by_weekday[day] for day in weekend if (day - 1) % 7 not in weekend]
    afters = [by_weekday[(day + 1) % 7] for day in weekend if (day + 1) % 7 not in weekend]
    return sum(afters) < 0.8 * sum(starts)


def _was_empty(name: str, values: Sequence[float], timeline: Timeline, calendar: str) -> bool:
    """Return whether the value was 0 at this time of day on the latest holiday, or on this one a year ago."""
    hour = timeline.ticks[-1] % timeline.per_day
    earlier = [
        (holiday, value)
        for value, tick, day in zip(values, timeline.ticks, timeline.days, strict=False)
        if tick % timeline.per_day == hour and (holiday := holiday_on(calendar, date_of(day)))
    ]
    return any(not value for holiday, value in earlier if holiday in (name, earlier[-1][0]))


@cache
def _near_holiday(calendar: str, day: date) -> _NearHoliday | None:
    if name := holiday_on(calendar, day):
        return _NearHoliday(_Kind.HOLIDAY, name)
    if _is_weekend(calendar, day):
        name = _holiday_beyond(calendar, day, -_ONE_DAY, bridges=1) or _holiday_beyond(calendar, day, _ONE_DAY, 1)
        return _NearHoliday(_Kind.LONG_WEEKEND, name) if name else None
    # People also take off the days beside a holiday in midweek. One that extends a weekend makes a break as it is.
    for step in (_ONE_DAY, -_ONE_DAY):
        beside, beyond = day + step, day + 2 * step
        if (name := holiday_on(calendar, beside)) and not any(_is_weekend(calendar, one) for one in (beside, beyond)):
            return _NearHoliday(_Kind.NEXT_TO, name)
    name = _holiday_beyond(calendar, day, -_ONE_DAY, bridges=0)
    return _NearHoliday(_Kind.BACK_AT_WORK, name) if name else None


def _holiday_beyond(calendar: str, day: date, step: timedelta, bridges: int) -> str | None:
    """Return the first holiday in one direction, if at most ``bridges`` working days come before it."""
    while bridges >= 0:
        day += step
        if name := holiday_on(calendar, day):
            return name
        bridges -= not is_day_off(calendar, day)
    return None


def _is_weekend(calendar: str, day: date) -> bool:
    return day.weekday() in weekend_of(calendar)
