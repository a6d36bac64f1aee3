"""The measurements of a table, from which ``rules.py`` writes assertions without running any query."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from decimal import Decimal
from typing import NamedTuple

from airflow_dq_provider.collect.objects import Column, ForeignKey, Relation
from airflow_dq_provider.learning.results import Bounds
from airflow_dq_provider.model.slices import Period
from airflow_dq_provider.model.tables import UNSTATED, Family
from airflow_dq_provider.sql.dialect import Dialect
from airflow_dq_provider.suggest.draft import yaml_name
from airflow_dq_provider.suggest.vocabulary import words_in

_IDENTIFIER = re.compile(r"(?i:(^|[_ ])(id|key|pk|sk|uuid|guid|code|no|nr|num|number))$|[a-z](Id|ID|Key)$")


class Format(NamedTuple):
    words: str
    regex: str


@dataclass
class ColumnStats:
    """What a column holds. ``low`` and ``high`` are numbers or epoch microseconds, or None if they were not read."""

    column: Column
    count: int
    distinct: int | None = None
    withheld: bool = False
    low: Decimal | None = None
    high: Decimal | None = None
    negatives: int = 0
    at_high: int = 0
    """How many values equal ``high``. It is counted only where that is an integer from 1 to 100."""
    is_integer: bool = False
    min_length: int = 0
    max_length: int = 0
    shape: str = ""
    """The shape of one of its texts, such as AAA-9999."""
    format: Format | None = None
    categories: dict[str, int] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.column.name

    @property
    def family(self) -> Family:
        return self.column.type.family

    @property
    def words(self) -> frozenset[str]:
        return words_in(self.name)

    @property
    def is_identifier(self) -> bool:
        """Whether its name says that it is an identifier rather than a quantity."""
        return bool(self.column.facts.get("identity") or _IDENTIFIER.search(self.name))


class Key(NamedTuple):
    """Columns that should be unique together. ``repeats`` is the number of rows beyond the first of each value."""

    columns: tuple[str, ...]
    declared: bool = False
    repeats: int = 0


class Reference(NamedTuple):
    """A foreign key, and why it was tried. It has a ``query`` for its orphans if ``references`` cannot check it."""

    key: ForeignKey
    reason: str
    rows: int
    orphans: int
    query: str | None


class ArrivalColumn(NamedTuple):
    """The column that tells when rows arrive. Its latest value's age and its longest recent gap are in seconds."""

    stats: ColumnStats
    age: int
    longest_pause: int
    is_regular: bool


class PeriodVolume(NamedTuple):
    """The rows of each period by one column, and how a learned condition would have judged the latest periods."""

    stats: ColumnStats
    period: Period
    typical: int
    replayed: int
    flagged: Sequence[date]
    """The first day of each replayed period that would have failed."""
    ended_on: date | None
    """The day of the last row, if the table has stopped."""
    failing_now: tuple[int, Bounds] | None
    """The rows and the bounds of the latest period, if it fails."""


class Ordering(NamedTuple):
    """Two columns that are in order in all the ``rows`` that have both. In ``ties`` of those they are equal."""

    greater: ColumnStats
    lesser: ColumnStats
    expression: str
    rows: int
    ties: int


@dataclass
class Evidence:
    dialect: Dialect
    table: Relation
    rows: int
    now: datetime
    columns: dict[str, ColumnStats]
    keys: list[Key] = field(default_factory=list)
    references: list[Reference] = field(default_factory=list)
    arrival: ArrivalColumn | None = None
    period_volume: PeriodVolume | None = None
    orderings: list[Ordering] = field(default_factory=list)

    @property
    def source(self) -> str:
        """What follows FROM to read the table."""
        return self.dialect.table(self.table.as_table)

    @property
    def label(self) -> str:
        return self.dialect.shown(self.table.name)

    def yaml_name(self, *stored: str) -> str:
        return yaml_name(self.dialect.platform, *stored)

    def in_key(self, name: str) -> bool:
        return any(name in key.columns for key in self.keys)


def comparable(dialect: Dialect, column: Column) -> str:
    """Return SQL for a column as ``check`` compares it, so that a rule drawn from it also passes."""
    return dialect.comparable(dialect.quoted(column.name), column.type)


def key_columns(dialect: Dialect, table: Relation, names: Sequence[str]) -> str:
    """Return a select list of some columns, called K1, K2 and so on. The table's columns need not be known."""
    columns = (table.columns.get(name, Column(name, UNSTATED)) for name in names)
    return ", ".join(f"{comparable(dialect, column)} AS K{number}" for number, column in enumerate(columns, 1))
