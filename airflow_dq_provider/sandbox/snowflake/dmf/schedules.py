"""DATA_METRIC_SCHEDULE. The cron dialect is Snowflake's, so it is read here rather than by a library."""

from __future__ import annotations

import re
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise

import pendulum

from airflow_dq_provider.sandbox.snowflake import errors

_MINUTES_AS_CRON = {
    5: "*/5 * * * *",
    15: "*/15 * * * *",
    30: "*/30 * * * *",
    60: "0 */1 * * *",
    720: "0 */12 * * *",
    1440: "0 */24 * * *",
}
_MIN_GAP_MINUTES = 5
_MONTHS = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
_WEEKDAYS = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")
_RANGE = re.compile(r"(?:\*|(?P<first>\w+)(?:-(?P<last>\w+))?)(?:/(?P<step>[1-9]\d*))?", re.ASCII)


@dataclass(frozen=True)
class Cron:
    minutes: frozenset[int]
    hours: frozenset[int]
    days: frozenset[int]
    last_day: bool
    months: frozenset[int]
    weekdays: frozenset[int]
    last_weekdays: frozenset[int]
    either_day: bool  # Both day fields are given, so matching one is enough.
    zone: str

    def matches(self, minute: datetime) -> bool:
        """Return whether a run is due at this minute.

        When clocks change, a repeated local time runs twice and a skipped one does not run.
        """
        local = pendulum.instance(minute).in_timezone(self.zone)
        if local.minute not in self.minutes or local.hour not in self.hours or local.month not in self.months:
            return False
        days_left = local.days_in_month - local.day
        weekday = local.isoweekday() % 7
        by_date = local.day in self.days or (self.last_day and days_left == 0)
        by_weekday = weekday in self.weekdays or (weekday in self.last_weekdays and days_left < 7)
        return by_date or by_weekday if self.either_day else by_date and by_weekday

    @property
    def gaps(self) -> set[int]:
        """Return the distinct intervals between runs, in minutes, including the one across midnight."""
        times = sorted(hour * 60 + minute for hour in self.hours for minute in self.minutes)
        return {later - earlier for earlier, later in pairwise([*times, times[0] + 1440])}


@dataclass(frozen=True)
class Schedule:
    parameter: str  # As SHOW PARAMETERS gives it.
    reference: str | None  # As DATA_METRIC_FUNCTION_REFERENCES gives it.
    cron: Cron | None = None


ON_CHANGES = Schedule("TRIGGER_ON_CHANGES", "TRIGGER_ON_CHANGES")
OFF = Schedule("", None)  # Assumption.EMPTY_SCHEDULE


def parse_schedule(text: str) -> Schedule:
    try:
        return _parse(text)
    except ValueError as error:
        message = f"invalid value ['{text}'] for parameter 'DATA_METRIC_SCHEDULE': {error}"
        raise errors.compilation(message, 1008, "22023") from None


def _parse(text: str) -> Schedule:
    words = text.split()
    match [word.upper() for word in words]:
        case [] if not text:
            return OFF
        case ["TRIGGER_ON_CHANGES"]:
            return ON_CHANGES
        case [count, "M" | "MINUTE" | "MINUTES"] if count.isdecimal() and int(count) in _MINUTES_AS_CRON:
            layout = _MINUTES_AS_CRON[int(count)]
            # Assumption.MINUTES_RESPELT
            return Schedule(f"{int(count)} MINUTES", f"{layout} UTC", _cron(layout.split(), "UTC"))
        case ["USING", "CRON", *parts, _] if len(parts) == 5:
            return Schedule(text, " ".join(words[2:]), _cron(parts, words[-1]))
    raise ValueError("use 5, 15, 30, 60, 720 or 1440 MINUTE, USING CRON <5 fields> <zone>, or TRIGGER_ON_CHANGES")


def _cron(parts: list[str], zone: str) -> Cron:
    if zone not in pendulum.timezones():
        raise ValueError(f"unknown time zone {zone}")
    minutes, hours, days, months, weekdays = (part.split(",") for part in parts)
    weekdays = ["SAT" if item == "L" else item for item in weekdays]
    cron = Cron(
        minutes=_values(minutes, 0, 59),
        hours=_values(hours, 0, 23),
        days=_values([item for item in days if item != "L"], 1, 31),
        last_day="L" in days,
        months=_values(months, 1, 12, _MONTHS),
        weekdays=_values([item for item in weekdays if not item.endswith("L")], 0, 6, _WEEKDAYS),
        last_weekdays=frozenset(_value(item[:-1], 0, 6, _WEEKDAYS) for item in weekdays if item.endswith("L")),
        either_day=days != ["*"] and weekdays != ["*"],
        zone=zone,
    )
    if min(cron.gaps) < _MIN_GAP_MINUTES:
        raise ValueError(f"runs must be at least {_MIN_GAP_MINUTES} minutes apart")
    return cron


def _values(items: list[str], low: int, high: int, names: tuple[str, ...] = ()) -> frozenset[int]:
    values: set[int] = set()
    for item in items:
        found = _RANGE.fullmatch(item)
        if found is None:
            raise ValueError(f"cannot read the cron field {item}")
        first = _value(found["first"], low, high, names) if found["first"] else low
        open_ended = found["step"] or not found["first"]
        last = _value(found["last"], low, high, names) if found["last"] else high if open_ended else first
        if last < first:
            raise ValueError(f"the range {item} runs backwards")
        values.update(range(first, last + 1, int(found["step"] or 1)))
    return frozenset(values)


def _value(word: str, low: int, high: int, names: tuple[str, ...]) -> int:
    if word in names:
        return low + names.index(word)
    if not (word.isdecimal() and low <= int(word) <= high):
        raise ValueError(f"{word} is not from {low} to {high}")
    return int(word)


HOURLY = Schedule("60 MINUTES", "0 */1 * * * UTC", _cron(_MINUTES_AS_CRON[60].split(), "UTC"))
