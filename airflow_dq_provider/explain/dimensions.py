"""The columns that a segment may be made of."""

from __future__ import annotations

from collections.abc import Collection
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from typing import NamedTuple

from airflow_dq_provider.metrics.periods import Periods
from airflow_dq_provider.metrics.scope import Operand
from airflow_dq_provider.model.tables import NO_VALUES, ColumnType, Family, Table
from airflow_dq_provider.model.values import EPOCH, parse_number
from airflow_dq_provider.sql.dialect import Dialect

MOST_COLUMNS = 200
_LONGEST_VALUE = 200
_FAMILIES = (Family.TEXT, Family.BOOLEAN, Family.DATE, Family.TIMESTAMP, Family.NUMBER)

SegmentValue = Decimal | str | bool | None


class Dimension(NamedTuple):
    """A column whose values make segments. A date or a timestamp stands for its day."""

    name: str
    """As an assertion would write it."""
    type: ColumnType
    sql: str
    """Its value as text, so that one result column can hold the values of all dimensions."""

    @classmethod
    def of(cls, name: str, column: Operand, sql: Dialect, zone: str) -> Dimension:
        value, type_ = sql.comparable(*column), column.type
        if type_.time_kind:
            text = sql.as_text(_day_number(sql, value, type_, zone))
        elif type_.family is Family.TEXT:
            text = f"SUBSTRING({sql.uncollated(value, type_)}, 1, {_LONGEST_VALUE + 1})"
        else:
            text = sql.printed(value, type_)
        return cls(name, type_, text)


class Term(NamedTuple):
    """One value of one dimension, in the text that the database gave for it."""

    dimension: Dimension
    text: str | None

    @property
    def is_cut_off(self) -> bool:
        return len(self.text or "") > _LONGEST_VALUE

    @property
    def value(self) -> SegmentValue:
        type_, text = self.dimension.type, self.text
        if text is None or type_.family is Family.TEXT:
            return text
        if type_.family is Family.BOOLEAN:
            return text.lower() == "true"
        if type_.time_kind:
            return (EPOCH.date() + timedelta(days=int(text))).isoformat()
        number = parse_number(text)
        return text if number is None else number


def _day_number(sql: Dialect, value: str, type_: ColumnType, zone: str) -> str:
    """Return SQL for the days since 1970. Infinity, which has none, counts as the last day of the year 9999."""

    def midnight(day: date) -> str:
        is_date = type_.time_kind == "date"
        return sql.moment(day if is_date else datetime.combine(day, time(), timezone.utc if type_.zoned else None))

    first, last = ((day - EPOCH.date()).days for day in (date.min, date.max))
    return (
        f"CASE WHEN {value} >= {midnight(date.max)} THEN {last} "
        f"WHEN {value} < {midnight(date.min + timedelta(days=1))} THEN {first} "
        f"ELSE {Periods('day', zone, type_).index_sql(sql, value)} END"
    )


def usable_columns(table: Table, left_out: Collection[str]) -> list[str]:
    """Return the columns that can make segments. Of a very wide table, the numbers are the first to go."""
    names = [
        name
        for name, type_ in table.columns.items()
        if name not in left_out and type_.family in _FAMILIES and type_.native != NO_VALUES.native
    ]
    kinds = {name: (type_.family is Family.NUMBER, not type_.whole) for name, type_ in table.columns.items()}
    kept = set(sorted(names, key=kinds.__getitem__)[:MOST_COLUMNS])
    return [name for name in names if name in kept]


def written_name(stored: str, table: Table, sql: Dialect) -> str:
    """Return a column's name in lower case if that means the same column, as ``carrier`` means CARRIER on Snowflake."""
    lower = stored.lower()
    return (
        lower if lower.isidentifier() and sql.platform.fold(lower) == stored and lower not in table.columns else stored
    )


def dimensions_of(table: Table, columns: Collection[str], sql: Dialect, zone: str) -> list[Dimension]:
    return [
        Dimension.of(written_name(name, table, sql), Operand(sql.quoted(name), table.columns[name]), sql, zone)
        for name in columns
    ]
