"""The rows and columns that a metric's SQL is written against."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from airflow_dq_provider.model.tables import ColumnType, Family
from airflow_dq_provider.sql.dialect import Dialect


class Operand(NamedTuple):
    """A checked column."""

    sql: str
    type: ColumnType


class Ratio(NamedTuple):
    """Two aggregates to divide. A query returns both, so no platform's rules of division have a say."""

    numerator: str
    denominator: str


@dataclass(frozen=True, slots=True)
class Scope:
    """A real table or a DMF's argument. One definition of a metric serves both, so they cannot disagree."""

    dialect: Dialect
    table: str
    """What follows FROM."""
    predicates: tuple[str, ...]
    """Bracketed conditions that keep the rows to check."""
    operands: tuple[Operand, ...]
    now: datetime | None = None
    """The evaluation time. In a DMF it is that of each run."""
    timezone: str = "UTC"
    own_filter: str | None = None
    """In a scan that many assertions share, the filter that each aggregate has to apply for itself."""

    @property
    def rows(self) -> str:
        """What follows FROM to give the rows to check."""
        return filtered(self.table, *self.predicates)

    def where(self, test: str) -> str:
        """What follows FROM to give those of them that meet a test."""
        return filtered(self.table, *self.predicates, f"({test})" if self.predicates else test)

    @property
    def column(self) -> str:
        """The first checked column, as it is stored."""
        return self.operands[0].sql

    @property
    def type(self) -> ColumnType:
        return self.operands[0].type

    @property
    def x(self) -> str:
        """The same column, to compare."""
        return self.dialect.comparable(*self.operands[0])

    @property
    def text(self) -> str:
        return self.x if self.type.family is Family.TEXT else self.dialect.printed(self.x, self.type)

    @property
    def keys(self) -> list[Operand]:
        """All the checked columns, to test for equality."""
        sql = self.dialect
        return [Operand(sql.equatable(sql.comparable(*one), one.type), one.type) for one in self.operands]

    @property
    def key(self) -> str:
        """The same, to group by."""
        return ", ".join(one.sql for one in self.keys)

    def kept(self, value: str) -> str:
        """An aggregate's argument: the value on the rows to check, and NULL on the others."""
        return f"CASE WHEN {self.own_filter} THEN {value} END" if self.own_filter else value

    def count(self, test: str | None = None) -> str:
        """The aggregate that counts the rows to check, or those of them that meet a test."""
        if self.own_filter:
            return self.dialect.count_filtered(f"{self.own_filter} AND ({test})" if test else self.own_filter)
        return self.dialect.count_if(test) if test else "COUNT(*)"


def filtered(source: str, *predicates: str | None) -> str:
    """Predicates must come bracketed, so that an OR stays inside its own."""
    where = " AND ".join(filter(None, predicates))
    return f"{source} WHERE {where}" if where else source
