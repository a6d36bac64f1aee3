"""Warns of a bare date as the upper bound of a timestamp. It stands for midnight, and so leaves out its own day."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from datetime import date, timedelta

from airflow_dq_provider.model.assertion import Assertion, RowAssertion
from airflow_dq_provider.model.fragment import DateLimit
from airflow_dq_provider.model.problems import Location, Problem, warning
from airflow_dq_provider.model.tables import ColumnType, Family
from airflow_dq_provider.model.values import parse_moment

Columns = Iterable[tuple[str, ColumnType]]


def date_limit_warnings(assertion: Assertion, columns: Columns) -> Iterator[Problem]:
    """Look at the assertion's row condition and its filter. ``columns`` holds those that they read."""
    limits = [(limit, "filters") for limit in assertion.filter.date_limits] if assertion.filter else []
    if isinstance(assertion, RowAssertion) and assertion.topic in ("less_than_or_equal_to", "between"):
        limits.append((DateLimit(assertion.fields[0], assertion.condition.values[-1].text), "condition"))
    known = list(columns) if limits else []
    for limit, key in limits:
        yield from limit_warnings(limit, known, key, assertion.at(key))


def limit_warnings(limit: DateLimit, columns: Columns, key: str, location: Location) -> Iterator[Problem]:
    wanted = limit.column.text.upper()
    if not any(name.upper() == wanted and type_.family is Family.TIMESTAMP for name, type_ in columns):
        return
    day = parse_moment(limit.written)
    if type(day) is date and day < date.max:
        yield warning(
            location,
            f"{key} lets the timestamp {limit.column} run up to {day}, which means 00:00 and leaves out the rest of "
            f"that day. Ask for less than {day + timedelta(days=1)}, or write '{day} 00:00' if midnight is meant.",
        )
