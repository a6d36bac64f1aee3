"""Converts schedules to Snowflake's DATA_METRIC_SCHEDULE syntax, and compares them."""

from __future__ import annotations

import itertools
import re
from collections.abc import Hashable
from datetime import datetime, timezone
from decimal import Decimal
from functools import lru_cache

from airflow_dq_provider.model import cron
from airflow_dq_provider.model.schedule import Schedule
from airflow_dq_provider.model.values import describe_duration

ON_CHANGE = "TRIGGER_ON_CHANGES"
_NATIVE_MINUTES = (5, 15, 30, 60, 720, 1440)
# A cron step restarts each hour or day, so only steps that divide the hour or the day are evenly spaced.
_CRON_BY_MINUTES = {
    **{minutes: f"*/{minutes} * * * *" for minutes in range(5, 60) if 60 % minutes == 0},
    **{hours * 60: f"0 */{hours} * * *" for hours in range(1, 24) if 24 % hours == 0},
    24 * 60: "0 0 * * *",
    7 * 24 * 60: "0 0 * * 0",
}
_MINUTES = re.compile(r"(\d+) ?M(?:INUTES?)?")
_UTC_NAMES = ("ETC/UTC", "GMT", "ETC/GMT", "UCT", "UNIVERSAL", "ZULU")


class ScheduleRefusedError(ValueError):
    """Snowflake has no such schedule."""


@lru_cache(maxsize=1024)
def to_snowflake(schedule: Schedule) -> str:
    if schedule.kind == "on_table_change":
        return ON_CHANGE
    if schedule.kind == "cron":
        _check_cron(schedule.cron)
        return f"USING CRON {schedule.cron.upper()} {schedule.timezone}"
    minutes = schedule.seconds / 60
    if minutes in _NATIVE_MINUTES:
        return f"{int(minutes)} MINUTE"
    if minutes in _CRON_BY_MINUTES:
        return f"USING CRON {_CRON_BY_MINUTES[int(minutes)]} UTC"
    below = max((option for option in _CRON_BY_MINUTES if option < minutes), default=None)
    above = min((option for option in _CRON_BY_MINUTES if option > minutes), default=None)
    options = [describe_duration(Decimal(option * 60)) for option in (below, above) if option]
    raise ScheduleRefusedError(
        f"Snowflake has no schedule that runs exactly every {describe_duration(schedule.seconds)}. "
        f"The nearest {'are' if len(options) > 1 else 'is'} {' and '.join(options)}. Or write a cron."
    )


def _check_cron(expression: str) -> None:
    weekdays = expression.split()[4]
    if "#" in weekdays or re.search(r"(?<!/)7", weekdays):
        raise ScheduleRefusedError(
            f"Snowflake's cron has no '{weekdays}'. Its weekdays are 0 to 6, SUN to SAT, and 5L."
        )
    minutes, hours = (
        list(range(size)) if field == ("*",) else [int(value) for value in field]
        for field, size in zip(cron.expand(expression), (60, 24), strict=False)
    )
    day = sorted(hour * 60 + minute for hour in hours for minute in minutes)
    if any(later - earlier < 5 for earlier, later in itertools.pairwise([*day, day[0] + 24 * 60])):
        raise ScheduleRefusedError("Snowflake runs a schedule at most every 5 minutes. The nearest is '*/5 * * * *'.")


def as_cron(parameter: str) -> tuple[str, str] | None:
    """Return the cron and zone of a DATA_METRIC_SCHEDULE, as we set it or as Snowflake shows it, or None."""
    words = parameter.split()
    if match := _MINUTES.fullmatch(" ".join(words).upper()):
        return (_CRON_BY_MINUTES[int(match[1])], "UTC") if int(match[1]) in _CRON_BY_MINUTES else None
    if len(words) < 6 or cron.cron_error(expression := " ".join(words[-6:-1])):
        return None
    return expression, words[-1]


@lru_cache(maxsize=1024)
def runs_a_day(parameter: str) -> float:
    """Return a schedule's runs per day, averaged over a year. It is 0 for an on-change or empty schedule."""
    if not (clock := as_cron(parameter)):
        return 0
    minutes, hours = (
        size if field == ("*",) else len(field) for field, size in zip(cron.expand(clock[0]), (60, 24), strict=False)
    )
    days = " ".join(clock[0].split()[2:])
    year_end = datetime(2023, 12, 30, 12, tzinfo=timezone.utc)  # The end of 52 whole weeks.
    ticks = cron.previous_ticks(f"0 0 {days}", "UTC", year_end)
    return minutes * hours * len(list(itertools.takewhile(lambda tick: tick.year == 2023, ticks))) / 364


@lru_cache(maxsize=1024)
def meaning(parameter: str) -> Hashable:
    """Return a value that is equal for two spellings of the same schedule."""
    if clock := as_cron(parameter):
        return cron.expand(clock[0]), "UTC" if clock[1].upper() in _UTC_NAMES else clock[1].upper()
    return parameter.strip().upper()
