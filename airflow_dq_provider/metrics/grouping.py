"""Measures an assertion for each group of its rows, and names a group in SQL and in results."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from datetime import date, datetime, time, timezone
from decimal import Decimal
from typing import Any, NamedTuple

from airflow_dq_provider.metrics.arguments import literal
from airflow_dq_provider.metrics.binding import BoundAssertion
from airflow_dq_provider.metrics.catalog import COPIES, copies
from airflow_dq_provider.metrics.measure import Measure, measure, repeats_measure
from airflow_dq_provider.metrics.scope import Operand, Scope, group_by_sql
from airflow_dq_provider.model.assertion import Assertion, MetricAssertion
from airflow_dq_provider.model.result import GroupKey
from airflow_dq_provider.model.slices import Value
from airflow_dq_provider.model.tables import ColumnType, Family
from airflow_dq_provider.model.values import EXACT, as_datetime, digest, parse_moment
from airflow_dq_provider.model.zones import zone_of
from airflow_dq_provider.sql import quoting
from airflow_dq_provider.sql.dialect import Dialect

_LONGEST_NUMBER = 38
"""Some platforms refuse a number that is written with more digits, which a float may need."""


class Grouped(NamedTuple):
    """An assertion's aggregates, for ``SELECT ... FROM table joins WHERE predicates GROUP BY keys``."""

    measure: Measure
    keys: tuple[Operand, ...]
    rows: str
    """The aggregate that counts the rows to check in a group."""
    joins: tuple[str, ...] = ()
    source: str | None = None
    """What follows FROM in place of the scope's table and predicates, if the metric has a source of its own."""


def group_keys(bound: BoundAssertion, columns: Sequence[str] | None = None) -> tuple[Operand, ...]:
    """Return the ``group_by`` columns. ``columns`` is their SQL, where they go by other names."""
    sql = bound.dialect
    names = [sql.quoted(column.name) for column in bound.group_columns] if columns is None else columns
    return tuple(
        Operand(sql.comparable(name, column.type), column.type)
        for name, column in zip(names, bound.group_columns, strict=True)
    )


def grouped(bound: BoundAssertion, scope: Scope, keys: tuple[Operand, ...]) -> Grouped:
    """Return the SQL parts that measure each group of a row, metric or aggregate assertion."""
    if isinstance(bound.assertion, MetricAssertion) and (repeats := repeats_measure(bound.assertion, scope)):
        return _repeats(repeats, scope, keys)
    summaries: dict[str, str] = {}

    def summary_column(expression: str) -> str:
        return summaries.setdefault(expression, f"DQ_SUMMARY_{digest(expression, scope.rows, length=8)}")

    sql = scope.dialect.in_groups([scope.dialect.window_key(*key) for key in keys], summary_column)
    measured = measure(bound, replace(scope, dialect=sql))
    if summaries and measured.unit == "fraction":  # The number is itself a summary, and the same on a group's rows.
        measured = replace(measured, value=f"MAX({measured.value})")
    joins = [_summary_join(sql, scope.rows, keys, *one) for one in summaries.items()]
    return Grouped(measured, keys, scope.count(), (*filter(None, [measured.join]), *joins))


def _summary_join(sql: Dialect, rows: str, keys: Sequence[Operand], expression: str, name: str) -> str:
    own = [f"{name}_KEY{at}" for at in range(len(keys))]
    selected = [*(f"{key.sql} AS {alias}" for key, alias in zip(keys, own, strict=True)), f"{expression} AS {name}"]
    same = (
        sql.is_same(sql.equatable(alias, key.type), sql.equatable(*key)) for key, alias in zip(keys, own, strict=True)
    )
    query = sql.summaries(", ".join(selected), rows, group_by_sql(sql, keys))
    return f"LEFT JOIN ({query}) AS {name}_ROWS ON {' AND '.join(same)}"


def _repeats(measured: Measure, scope: Scope, keys: tuple[Operand, ...]) -> Grouped:
    own = tuple(Operand(f"DQ_PART{at}", key.type) for at, key in enumerate(keys))
    selected = [f"{key.sql} AS {one.sql}" for key, one in zip(keys, own, strict=True)]
    return Grouped(measured, own, f"SUM({COPIES})", source=copies(scope, selected, group_by_sql(scope.dialect, keys)))


def expected_keys(bound: BoundAssertion) -> list[GroupKey]:
    """Return ``expected_groups`` in the form of the keys that a query returns, without repeats."""
    groups, zone = bound.assertion.groups, bound.assertion.timezone
    keys = (
        tuple(_written(value, column.type, zone) for value, column in zip(values, bound.group_columns, strict=True))
        for values in (groups.expected if groups else ())
    )
    return list(dict.fromkeys(keys))


def _written(value: Value | None, type_: ColumnType, zone: str) -> Decimal | str | bool | None:
    if value is None:
        return None
    if type_.family is Family.NUMBER:
        return key_part(value.number, type_)
    if type_.family is Family.BOOLEAN:
        return value.text.lower() in ("true", "1")
    if not type_.time_kind or not (moment := parse_moment(value.text)):
        return value.text
    if type_.family is Family.DATE and not isinstance(moment, datetime):
        return moment.isoformat()
    written = as_datetime(moment)
    local = written.astimezone(zone_of(zone)) if written.tzinfo else written.replace(tzinfo=zone_of(zone))
    return key_part(local if type_.zoned else local.replace(tzinfo=None), type_)


def key_part(value: Any, type_: ColumnType) -> Decimal | str | bool | None:
    """Return what a driver gave for a ``group_by`` column in a form that is the same on every platform."""
    if value is None or isinstance(value, (bool, str)):
        return value
    if isinstance(value, (int, float, Decimal)):
        number = Decimal(str(value))
        if not number.is_finite():
            return str(float(number))
        return bool(number) if type_.family is Family.BOOLEAN else Decimal(quoting.number(EXACT.plus(number)))
    if isinstance(value, datetime):
        return (value.astimezone(timezone.utc) if type_.zoned else value).isoformat()
    if isinstance(value, (date, time)):
        return value.isoformat()
    return f"0x{value.hex()}" if isinstance(value, (bytes, bytearray, memoryview)) else str(value)


def is_group(assertion: Assertion, sql: Dialect, keys: Sequence[Operand], key: GroupKey) -> str:
    """Return the bracketed test for the rows of one group."""

    def test(column: Operand, part: Decimal | str | bool | None) -> str:
        if part is None:
            return f"{column.sql} IS NULL"
        if column.type.name == "FLOAT" and isinstance(part, str):
            infinite = f"{column.sql} = {sql.as_float(sql.text(part))}"
            return f"NOT ({sql.is_not_nan(column.sql)})" if part == "nan" else infinite
        text = quoting.number(part) if isinstance(part, Decimal) else str(part)
        if column.type.name == "FLOAT" and not sql.is_single_float(column.type) and len(text) > _LONGEST_NUMBER:
            return f"{column.sql} = {sql.as_float(sql.text(repr(float(text))))}"
        value = literal(Value(text), column.type, assertion.timezone, sql)
        return f"{sql.equatable(*column)} = {sql.equatable(value, column.type)}" if value else "1 = 0"

    return f"({' AND '.join(map(test, keys, key))})"


def describe_key(key: GroupKey) -> str:
    """Return a group as a message names it, such as ``'EU'`` or ``('EU', 3)``."""

    def shown(part: Decimal | str | bool | None) -> str:
        if isinstance(part, str):
            return repr(part if len(part) <= 60 else f"{part[:57]}...")
        return quoting.number(part) if isinstance(part, Decimal) else "NULL" if part is None else str(part).lower()

    parts = ", ".join(map(shown, key))
    return parts if len(key) == 1 else f"({parts})"
