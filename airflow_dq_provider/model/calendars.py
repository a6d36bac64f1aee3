"""Holiday calendars of countries (``US``), their subdivisions (``DE-BY``) and financial markets (``NYSE``).

The dates come from the ``holidays`` package, which is imported only when a calendar is used.
"""

from __future__ import annotations

from collections.abc import Mapping
from datetime import date
from functools import cache
from typing import TYPE_CHECKING

from airflow_dq_provider.model.errors import invalid
from airflow_dq_provider.model.problems import nearest, suggest

if TYPE_CHECKING:
    from holidays import HolidayBase

_EXAMPLES = "a country such as US, a subdivision such as DE-BY, or a market such as NYSE"


def find_calendar(written: str) -> str | None:
    """Return the proper spelling of a calendar's name, or None if there is no such calendar."""
    code, dash, subdivision = written.strip().partition("-")
    if (code := code.upper()) not in _codes():
        return None
    if not dash:
        return code
    return next((f"{code}-{one}" for one in _load(code).subdivisions if one.upper() == subdivision.upper()), None)


def calendar_error(written: str) -> str | None:
    """Return a message that says why this is not a calendar's name and what to write, or None if it is one."""
    if find_calendar(written):
        return None
    code, _, subdivision = written.strip().replace("_", "-").replace("/", "-").partition("-")
    hint = _suggest_subdivision(code.upper(), subdivision) if code.upper() in _codes() else _suggest_code(written)
    return f"'{written}' is not a holiday calendar.{hint}"


def holiday_on(calendar: str | None, day: date) -> str | None:
    """Return the name of the holiday on this day, or None if it is none or there is no calendar."""
    return _holidays_in(calendar, day.year).get(day) if calendar else None


def holidays_between(calendar: str | None, first: date, last: date) -> dict[date, str]:
    """Return the names of the holidays from ``first`` to ``last``, both included, by date."""
    years = [_holidays_in(calendar, year) for year in range(first.year, last.year + 1)] if calendar else []
    return {day: name for year in years for day, name in year.items() if first <= day <= last}


def is_day_off(calendar: str | None, day: date) -> bool:
    return day.weekday() in weekend_of(calendar) or holiday_on(calendar, day) is not None


@cache
def weekend_of(calendar: str | None) -> frozenset[int]:
    """Return the days of the weekend, where 0 is Monday. Without a calendar they are Saturday and Sunday."""
    return frozenset(_load(_checked(calendar)).weekend if calendar else (5, 6))


@cache
def _codes() -> dict[str, bool]:
    """Return the codes of all countries and markets, and whether each is a market's."""
    from holidays.registry import EntityLoader

    markets = dict.fromkeys(EntityLoader.get_financial_codes(), True)
    return markets | dict.fromkeys(EntityLoader.get_country_codes(), False)


def _load(calendar: str, year: int | None = None) -> HolidayBase:
    import holidays

    code, _, subdivision = calendar.partition("-")
    load = holidays.financial_holidays if _codes()[code] else holidays.country_holidays
    return load(code, subdiv=subdivision or None, years=year, language="en_US")


def _checked(calendar: str) -> str:
    # History stores a calendar's name, and another release of the holidays package may not have it.
    if found := find_calendar(calendar):
        return found
    raise invalid(None, calendar_error(calendar) or "")


@cache
def _holidays_in(calendar: str, year: int) -> Mapping[date, str]:
    return dict(_load(_checked(calendar), year))


def _suggest_subdivision(code: str, written: str) -> str:
    whole = _load(code)
    if not written or not whole.subdivisions:
        return f" Did you mean '{code}'?"
    if name := nearest(written, whole.subdivisions_aliases):
        return f" Did you mean '{code}-{whole.subdivisions_aliases[name]}' ({name})?"
    if exact := find_calendar(f"{code}-{written}"):
        return f" Did you mean '{exact}'?"
    return f" Write {code}, or add one of its subdivisions: {', '.join(whole.subdivisions)}."


def _suggest_code(written: str) -> str:
    from holidays.registry import COUNTRIES

    by_name = {name.replace("_", " ").title(): spellings[1] for name, spellings in COUNTRIES.items()}
    if len(written) > 4 and (name := nearest(written, by_name)):
        return f" Did you mean '{by_name[name]}' ({name})?"
    return f"{suggest(written, _codes())} Write {_EXAMPLES}."
