"""Formats numbers, times and durations for the message of a learned result."""

from __future__ import annotations

from datetime import datetime
from decimal import Decimal

from airflow_dq_provider.model.values import EXACT, counted

_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)


def format_number(value: Decimal) -> str:
    return f"{value.normalize(EXACT):,f}" if value else "0"


def format_weekday(number: int) -> str:
    """Return the English name of a day, where 0 is Monday."""
    return _WEEKDAYS[number % 7]


def format_month(number: int) -> str:
    """Return the English name of a month, where 1 is January."""
    return _MONTHS[number - 1]


def format_ordinal(number: int) -> str:
    suffixes = {} if 10 < number % 100 < 14 else {1: "st", 2: "nd", 3: "rd"}
    return f"{number}{suffixes.get(number % 10, 'th')}"


def format_clock(local: datetime) -> str:
    return f"{local:%H:%M} {local.tzname()}"


def format_duration(seconds: float) -> str:
    """Return a rounded duration in one unit, such as "2.4 hours"."""
    units = ((4 * 86400, 86400, "day"), (2 * 3600, 3600, "hour"), (120, 60, "minute"), (0, 1, "second"))
    size, unit = next((size, unit) for least, size, unit in units if seconds >= least)
    return counted(Decimal(f"{seconds / size:.{0 if seconds >= 10 * size else 1}f}"), unit)
