"""The rows and columns that a metric's SQL is written against."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import NamedTuple

from airflow_dq_provider.model.slices import Period
from airflow_dq_provider.model.tables import ColumnType, Family
from airflow_dq_provider.sql.dialect import Dialect


class Operand(NamedTuple):
    """A checked column, or the value that ``path`` and ``read_as`` take from it."""

    sql: str
    type: ColumnType


class Ratio(NamedTuple):
    """Two aggregates to divide. A query returns both, so the platform's rounding cannot affect the result."""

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
    unreadable: str | None = None
    """The test for a row with a checked value that cannot be read. Its operand is NULL."""
    unplaced: str | None = None
    """The test for a row whose time, for ``window`` or ``per``, cannot be read. Such rows are among those to check."""
    elements: str | None = None
    """If the first operand comes from JSON: how many elements it has, or NULL if it is not an array."""
    holds: str | None = None
    """The outcome of a row expression."""
    skips_nulls: bool = False
    """For a share of repeats: a row with a NULL is among the rows to check, and yet repeats nothing."""
    percentile: Decimal | None = None
    period: Period | None = None

    @property
    def rows(self) -> str:
        """What follows FROM to give the rows to check."""
        return filtered(self.table, *self.predicates)

    def where(self, test: str) -> str:
        """Return what follows FROM to select the checked rows that meet a test, or that cannot be read."""
        test = " OR ".join(filter(None, (test, self.unreadable, self.unplaced)))
        return filtered(self.table, *self.predicates, f"({test})" if self.predicates else test)

    @property
    def column(self) -> str:
        """The first checked value, as it is stored or read."""
        return self.operands[0].sql

    @property
    def type(self) -> ColumnType:
        return self.operands[0].type

    @property
    def x(self) -> str:
        """The first checked value, in the form to use in comparisons such as ``<``."""
        return self.dialect.comparable(*self.operands[0])

    @property
    def text(self) -> str:
        return self.x if self.type.family is Family.TEXT else self.dialect.printed(self.x, self.type)

    @property
    def length(self) -> str:
        """Of an array in elements, and of anything else in characters."""
        if self.type.family is Family.ARRAY:
            return self.dialect.array_length(self.column)
        characters = self.dialect.length(self.text)
        return f"COALESCE({self.elements}, {characters})" if self.elements else characters

    @property
    def present(self) -> str:
        """SQL that is true if no checked column is NULL, or if ``path`` or ``read_as`` cannot read the row's value."""
        tests = " AND ".join(f"{one.sql} IS NOT NULL" for one in self.operands)
        return f"({tests} OR {self.unreadable})" if self.unreadable else tests

    @property
    def keys(self) -> list[Operand]:
        """All the checked columns, to test for equality."""
        sql = self.dialect
        return [Operand(sql.equatable(sql.comparable(*one), one.type), one.type) for one in self.operands]

    @property
    def key(self) -> str:
        """``keys`` as a comma-separated list, for GROUP BY."""
        return ", ".join(one.sql for one in self.keys)

    def kept(self, value: str) -> str:
        """An aggregate's argument: the value on the rows to check, and NULL on the others."""
        return f"CASE WHEN {self.own_filter} THEN {value} END" if self.own_filter else value

    def count(self, test: str | None = None, *, guarded: bool = False) -> str:
        """The aggregate that counts the rows to check, or those of them that meet a test.

        With ``guarded`` the test is a user's, and may raise an error on a row that the filter leaves out.
        """
        if guarded and test:
            return self.dialect.count_filtered(self.kept(test))
        if self.own_filter:
            return self.dialect.count_filtered(f"{self.own_filter} AND ({test})" if test else self.own_filter)
        return self.dialect.count_if(test) if test else "COUNT(*)"


def listed(columns: Iterable[Operand]) -> str:
    """Return the columns' SQL with commas between."""
    return ", ".join(column.sql for column in columns)


def group_by_sql(sql: Dialect, keys: Sequence[Operand]) -> str:
    """Return what follows GROUP BY to tell the keys' values apart exactly, and to let a query select them."""
    return ", ".join(dict.fromkeys(text for key in keys for text in (key.sql, sql.equatable(*key))))


def filtered(source: str, *predicates: str | None) -> str:
    """Return the source with a WHERE clause. Each predicate must be in brackets already, in case it has an OR."""
    where = " AND ".join(filter(None, predicates))
    return f"{source} WHERE {where}" if where else source
