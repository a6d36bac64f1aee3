"""The few pieces of SQL that differ among platforms. Metrics and conditions are written once, over these.

The defaults are standard SQL. Each adapter has a subclass that overrides what its platform spells differently, and
``tests/adapters`` holds every subclass to the meanings given here. Arguments called ``value`` are SQL expressions.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from datetime import date, datetime, timezone
from decimal import Decimal
from typing import ClassVar

from airflow_dq_provider.model.names import ObjectName
from airflow_dq_provider.model.platforms import Platform
from airflow_dq_provider.model.tables import NO_VALUES, ColumnType, Family, Table, TimeKind
from airflow_dq_provider.model.zones import latest_wall_clock
from airflow_dq_provider.sql import quoting

_NUMBER = r"\s*[-+]?(0*\d{1,38}(\.\d*)?|\.\d+)([eE][-+]?\d+)?\s*"
# What Snowflake's INITCAP takes for the end of a word.
_IN_A_WORD = r'[^\s!?@"^#$&~_,.:;+*%/|\\\[\](){}<>-]'


class Dialect(ABC):
    platform: ClassVar[Platform]
    text_type: ClassVar[str] = "VARCHAR"
    float_type: ClassVar[str] = "DOUBLE PRECISION"
    time_types: ClassVar[Mapping[TimeKind, str]] = {"date": "DATE", "naive": "TIMESTAMP", "zoned": "TIMESTAMPTZ"}
    single_float_type: ClassVar[str | None] = None
    """The native name of its 32-bit float, if it has one."""
    most_columns: ClassVar[int] = 1500
    """How many one statement may select."""
    most_digits: ClassVar[int | None] = None
    """Set where exact numbers are compared at the larger scale, and overflow if that takes more digits than this."""
    has_qualify: ClassVar[bool] = False
    has_hidden_columns: ClassVar[bool] = True
    """A filter may name what the catalog does not list, such as ``_PARTITIONTIME`` or a member of a struct."""
    joins_references: ClassVar[bool] = True
    """A ``references`` condition joins the other table to the scan, since a subquery in an aggregate is slow."""
    has_correlated_subqueries: ClassVar[bool] = True
    """Wherever a condition may stand. The warehouses that rewrite them as joins refuse some."""
    respells_whole_names: ClassVar[bool] = True
    """A table that a user's SQL names by all three parts is written again as the catalog spells it."""
    converts_zones: ClassVar[bool] = False
    """``epoch_micros`` applies the zone that it is given. Otherwise the caller has to."""
    file_time_column: ClassVar[str | None] = None
    """When each row's file was written, for the freshness source ``file_metadata``."""

    # Names and literals

    def quoted(self, name: str) -> str:
        return quoting.quoted(name)

    def name(self, *parts: str) -> str:
        """An object's exact name. Empty parts are left out."""
        return ".".join(self.quoted(part) for part in parts if part)

    def shown(self, name: ObjectName) -> str:
        """The same name, for a message."""
        return ".".join(filter(None, name))

    def table(self, table: Table) -> str:
        """What follows FROM to read a table. A file goes by its table's name, so that a filter can use that."""
        return f"{table.source} AS {self.quoted(table.name.name)}" if table.source else self.name(*table.name)

    def text(self, text: str) -> str:
        return "'" + text.replace("'", "''") + "'"

    def number(self, number: Decimal, type_: ColumnType) -> str:
        """A literal to compare with a column. The 32-bit float 0.1 equals 0.1 only when both have 32 bits."""
        digits = quoting.number(number)
        if self.most_digits and type_.scale and number.copy_abs() >= 10 ** (self.most_digits - type_.scale):
            return self.as_float(self.text(digits))  # It is beyond the column's range, so no exactness is lost.
        return f"CAST('{digits}' AS {type_.native})" if self.is_single_float(type_) else digits

    def moment(self, moment: date) -> str:
        """A date or a time whose meaning does not depend on the session's zone."""
        if not isinstance(moment, datetime):
            return f"CAST('{moment.isoformat()}' AS {self.time_types['date']})"
        return f"CAST('{moment.isoformat(sep=' ')}' AS {self.time_types['zoned' if moment.tzinfo else 'naive']})"

    def pattern(self, regex: str) -> str:
        """A user's regular expression as a literal for ``matches``. ``sql/regex.py`` defines what it means."""
        return self.text(regex)

    # Queries

    def subquery(self, query: str) -> str:
        """A query as something to select from."""
        return f"({query}) AS DQ_ROWS"

    def one_column(self, query: str) -> str:
        """A user's query as a source with the one column DQ_RESULT. The statement fails if it returns several."""
        empty = "SELECT NULL AS DQ_RESULT FROM (SELECT 1 AS DQ_ONE) AS DQ_NONE WHERE FALSE"
        return self.subquery(f"{empty} UNION ALL SELECT * FROM (\n{query}\n) AS DQ_QUERY LIMIT 2")

    def is_among(self, value: str, table: str, column: str) -> str:
        """Whether another table has the value in a column."""
        if not self.has_correlated_subqueries:
            return f"{value} IN (SELECT {column} FROM {table})"
        return f"EXISTS (SELECT 1 FROM (SELECT {column} AS DQ_KEY FROM {table}) AS DQ_KEYS WHERE DQ_KEY = {value})"

    def describe(self, table: Table) -> str:
        """A statement that lists a table's columns, for someone to run."""
        return f"SELECT * FROM {self.table(table)} LIMIT 0"

    # Values

    def comparable(self, value: str, type_: ColumnType) -> str:
        """The value as conditions see it. Text compares by code point, unless ``type_.collation`` says otherwise."""
        if type_.native != NO_VALUES.native:
            return value
        types = {Family.NUMBER: self.float_type, Family.BOOLEAN: "BOOLEAN"}
        name = self.time_types[kind] if (kind := type_.time_kind) else types.get(type_.family, self.text_type)
        return f"CAST({value} AS {name})"

    def collated(self, value: str, type_: ColumnType) -> str:
        """A comparable value, for a test that follows ``type_.collation``, such as a search for some text in it."""
        return value

    def uncollated(self, value: str, type_: ColumnType) -> str:
        """A comparable value, for a test of its spelling, on which ``type_.collation`` must have no effect."""
        return value

    def equatable(self, value: str, type_: ColumnType) -> str:
        """A comparable value or a literal, for a test of equality or a grouping. Trailing spaces count."""
        return self.collated(value, type_)

    def window_key(self, value: str, type_: ColumnType) -> str:
        """An equatable value, for PARTITION BY."""
        return value

    def printed(self, value: str, type_: ColumnType) -> str:
        """A comparable value that is not text, as text. A decimal has all the digits of its scale."""
        return self.as_text(value)

    def as_text(self, value: str) -> str:
        return f"CAST({value} AS {self.text_type})"

    def as_float(self, value: str) -> str:
        return f"CAST({value} AS {self.float_type})"

    def as_boolean(self, value: str, type_: ColumnType) -> str:
        return f"({value} <> 0)" if type_.family is Family.NUMBER else value

    def is_single_float(self, type_: ColumnType) -> bool:
        return type_.native == self.single_float_type

    def can_be_nan(self, type_: ColumnType) -> bool:
        return type_.name == "FLOAT"

    def is_not_nan(self, value: str) -> str:
        return f"{value} <> CAST('NaN' AS {self.float_type})"

    def without_nan(self, value: str) -> str:
        """NULL for NaN, else the value."""
        return f"CASE WHEN {self.is_not_nan(value)} THEN {value} END"

    # Text

    def length(self, value: str) -> str:
        """In code points, not bytes."""
        return f"LENGTH({value})"

    def trim(self, value: str) -> str:
        """Without leading and trailing spaces. Tabs, line breaks and no-break spaces stay."""
        return f"TRIM({value})"

    def empty_if_blank(self, value: str) -> str:
        """Text to compare with ``''``: it is empty exactly if the value is empty or all spaces."""
        # Trimming every value would be the slowest part of a scan.
        return f"CASE WHEN {value} LIKE ' %' THEN {self.trim(value)} ELSE {value} END"

    def contains(self, value: str, part: str) -> str:
        """In this and the next two, ``%`` and ``_`` are no wildcards."""
        return f"CONTAINS({value}, {part})"

    def starts_with(self, value: str, part: str) -> str:
        return f"STARTS_WITH({value}, {part})"

    def ends_with(self, value: str, part: str) -> str:
        return f"ENDS_WITH({value}, {part})"

    @abstractmethod
    def matches(self, value: str, pattern: str) -> str:
        """Whether the whole value matches a literal that ``pattern`` gave."""

    @abstractmethod
    def keep_groups(self, value: str, regex: str) -> str:
        """The value with every match of one of our own regular expressions replaced by its first group."""

    def upper(self, value: str) -> str:
        """For all of Unicode, as is ``lower``."""
        return f"UPPER({value})"

    def lower(self, value: str) -> str:
        return f"LOWER({value})"

    def is_mixed_case(self, value: str) -> str:
        """Neither all upper, all lower nor title case. Each platform's INITCAP has its own idea of a word."""
        initials = self.keep_groups(value, f"({_IN_A_WORD}){_IN_A_WORD}*")
        rest = self.keep_groups(value, f"{_IN_A_WORD}({_IN_A_WORD}*)")
        titled = f"{initials} = {self.upper(initials)} AND {rest} = {self.lower(rest)}"
        return f"{value} <> {self.upper(value)} AND {value} <> {self.lower(value)} AND NOT ({titled})"

    def is_not_a_number(self, value: str) -> str:
        """Whether text cannot be read as a decimal number. Casts differ on ``NaN``, ``1_000`` and ``0x10``."""
        return f"NOT {self.matches(value, self.pattern(_NUMBER))}"

    @abstractmethod
    def is_not_json(self, value: str) -> str: ...

    # Times

    @abstractmethod
    def epoch_micros(self, value: str, type_: ColumnType, zone: str = "UTC") -> str:
        """A date or a time in epoch microseconds. One without a zone is read as UTC, unless ``converts_zones``."""

    def is_after(self, value: str, type_: ColumnType, zone: str, instant: datetime | None) -> str:
        """Whether a date or a time lies after an instant. A value without a zone is read in ``zone``."""
        assert instant, "only a DMF has a clock of its own"
        if type_.zoned:
            return f"{value} > {self.moment(instant.astimezone(timezone.utc))}"
        limit = latest_wall_clock(instant, zone)
        return f"{value} > {self.moment(limit.date() if type_.family is Family.DATE else limit)}"

    # Aggregates

    def count_if(self, test: str) -> str:
        """0, and not NULL, over no rows."""
        return f"COUNT(CASE WHEN {test} THEN 1 END)"

    def count_filtered(self, test: str) -> str:
        """The same for a test that holds someone's filter, in which one condition may guard the next from an error."""
        return self.count_if(test)

    def any_value(self, value: str) -> str:
        """The value of the only row, which may be a boolean."""
        return f"MAX({value})"

    def total(self, value: str, type_: ColumnType) -> str:
        """The sum. It is exact unless the column is a float, and on overflow the statement fails."""
        return f"SUM({self.as_float(value) if self.is_single_float(type_) else value})"

    def stddev(self, value: str, type_: ColumnType) -> str:
        """The sample deviation, which is NULL for one value. It may be computed in floats."""
        return f"STDDEV_SAMP({value})"

    def percentile(self, value: str, fraction: float) -> str:
        """Of floats, interpolated between neighbours and never approximate. It stands in a ``summary``."""
        return f"PERCENTILE_CONT({fraction}) WITHIN GROUP (ORDER BY {value})"

    def count_beside_percentile(self, value: str) -> str:
        return f"COUNT({value})"

    def summary(self, expression: str, rows: str) -> str:
        """A scalar subquery that computes percentiles over some rows."""
        return f"(SELECT {expression} FROM {rows})"

    @abstractmethod
    def median(self, value: str, type_: ColumnType, rows: str) -> str:
        """An aggregate, or else a ``summary`` of ``rows``. It is exact unless the column is a float."""
