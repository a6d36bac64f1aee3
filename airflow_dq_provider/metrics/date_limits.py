"""Warns when a timestamp must equal a date or be at most one. The date means 00:00, which leaves out its own day."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from datetime import date, timedelta

from airflow_dq_provider.model.assertion import (
    AggregateAssertion,
    Assertion,
    ExpressionAssertion,
    RowAssertion,
    SqlAssertion,
)
from airflow_dq_provider.model.fragment import DateLimit
from airflow_dq_provider.model.names import TableRef
from airflow_dq_provider.model.problems import Location, Problem, warning
from airflow_dq_provider.model.tables import ColumnType, Family
from airflow_dq_provider.model.values import parse_moment

Columns = Iterable[tuple[str, ColumnType]]


def date_limit_warnings(assertion: Assertion, columns: Columns) -> Iterator[Problem]:
    """Look at the assertion's row condition, filter and SQL. ``columns`` are those of its own table."""
    limits = [(limit, "filters") for limit in assertion.filter.date_limits] if assertion.filter else []
    if isinstance(assertion, SqlAssertion):
        limits += [(limit, "statement") for limit in assertion.statement.date_limits if limit.table]
    if isinstance(assertion, (ExpressionAssertion, AggregateAssertion)):
        limits += [(limit, "expression") for limit in assertion.expression.date_limits]
    if (
        isinstance(assertion, RowAssertion)
        and not assertion.reading
        and assertion.topic in ("less_than_or_equal_to", "between", "between_excluding_min")
    ):
        limits.append((DateLimit(assertion.fields[0], assertion.condition.values[-1].text), "condition"))
    known = list(columns) if limits else []
    for limit, key in limits:
        yield from limit_warnings(limit, assertion.entity.table, known, key, assertion.at(key))


def limit_warnings(
    limit: DateLimit, table: TableRef, columns: Columns, key: str, location: Location
) -> Iterator[Problem]:
    wanted, day = limit.column.text.upper(), parse_moment(limit.written)
    if type(day) is not date or day == date.max or (limit.table and not _is_same(limit.table.table_from(table), table)):
        return
    if any(name.upper() == wanted and type_.family is Family.TIMESTAMP for name, type_ in columns):
        reach, start = ("be only", f"at least {day} and ") if limit.exact else ("run up to", "")
        yield warning(
            location,
            f"{key} lets the timestamp {limit.column} {reach} {day}, which means 00:00 and leaves out the rest of that "
            f"day. Ask for {start}less than {day + timedelta(days=1)}, or write '{day} 00:00' if midnight is meant.",
        )


def _is_same(named: TableRef | None, table: TableRef) -> bool:
    return named is not None and [part.text.upper() for part in named] == [part.text.upper() for part in table]
