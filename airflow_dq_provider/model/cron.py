"""Five-field cron expressions in Snowflake's syntax, evaluated with croniter, as Airflow's own schedules are."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator
from datetime import datetime, timedelta, timezone
from functools import lru_cache

from croniter import CroniterError, croniter

from airflow_dq_provider.model.zones import zone_of

Fields = tuple[tuple[int | str, ...], ...]
_MONTH_OR_DAY = r"(?:\d+|[A-Z]{3})"
_ITEM = re.compile(rf"(?:\*|{_MONTH_OR_DAY}(?:-{_MONTH_OR_DAY})?)(?:/\d+)?|\d?L|\d#\d", re.ASCII)


def for_croniter(cron: str) -> str:
    # Snowflake writes the last Friday as 5L, and croniter as L5. A bare L among the weekdays is Saturday.
    *others, weekdays = cron.upper().split()
    items = ("6" if item == "L" else f"L{item[:-1]}" if item.endswith("L") else item for item in weekdays.split(","))
    return " ".join([*others, ",".join(items)])


@lru_cache(maxsize=1024)
def cron_error(cron: str) -> str | None:
    """Return why the expression cannot be used, or None if it can."""
    fields = cron.upper().split()
    if len(fields) != 5:
        return "it needs five fields: minute, hour, day of month, month and weekday, as in '0 5 * * *'"
    if odd := [item for field in fields for item in field.split(",") if not _ITEM.fullmatch(item)]:
        return f"'{odd[0]}' is not a number, a name, a range, a step or *"
    if not croniter.is_valid(for_croniter(cron)):
        return "a field is out of range (minute 0-59, hour 0-23, day 1-31, month 1-12, weekday 0-6)"
    try:
        croniter(for_croniter(cron), 0).get_next()
    except CroniterError:
        return "that date never comes"
    return None


@lru_cache(maxsize=1024)
def expand(cron: str) -> Fields:
    """Return the values of each field, so that two spellings of one schedule compare equal."""
    fields, nth_weekdays = croniter.expand(for_croniter(cron))[:2]
    nth = sorted(f"{day}#{which}" for day, all_of in nth_weekdays.items() for which in all_of)
    return (*map(tuple, fields), tuple(nth))


def previous_ticks(cron: str, zone: str, until: datetime) -> Iterator[datetime]:
    """Yield the scheduled times at or before ``until``, latest first, in the cron's own zone."""
    # Step through wall-clock times, so that 08:00 stays 08:00 on the days when the clocks change.
    tz = zone_of(zone)
    wall = until.astimezone(tz).replace(tzinfo=None) + timedelta(hours=2)
    steps = croniter(for_croniter(cron), wall)
    latest = until.astimezone(timezone.utc) + timedelta(microseconds=1)
    while True:
        tick = steps.get_prev(datetime).replace(tzinfo=tz).astimezone(timezone.utc)
        if tick < latest:
            latest = tick
            yield tick.astimezone(tz)


def second_latest_tick(cron: str, zone: str, until: datetime) -> datetime:
    """Return the second-latest scheduled time at or before ``until``. A result from before it has missed two runs."""
    return next(itertools.islice(previous_ticks(cron, zone, until), 1, None))
