"""The few pieces of SQL that differ among platforms. Metrics and conditions are written once, over these.

The defaults are standard SQL. Each adapter has a subclass that overrides what its platform spells differently, and
``tests/adapters`` holds every subclass to the meanings given here. Arguments called ``value`` are SQL expressions.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from datetime import date, datetime, time, timezone
from decimal import Decimal
from typing import ClassVar

from airflow_dq_provider.model.names import ObjectName
from airflow_dq_provider.model.platforms import Platform
from airflow_dq_provider.model.tables import NO_VALUES, ZONED, ColumnType, Family, Table, TimeKind
from airflow_dq_provider.model.zones import latest_wall_clock
from airflow_dq_provider.sql import quoting

_NUMBER = r"\s*[-+]?(0*\d{1,38}(\.\d*)?|\.\d+)([eE][-+]?\d+)?\s*"
# What Snowflake's INITCAP takes for the end of a word.
_IN_A_WORD = r'[^\s!?@"^#$&~_,.:;+*%/|\\\[\](){}<>-]'

# PostgreSQL and Spark take some of these for fixed offsets. The tz database links each to the zone beside it.
_ZONE_LINKS = {"CET": "Europe/Brussels", "MET": "Europe/Brussels", "EET": "Europe/Athens", "WET": "Europe/Lisbon"}

Path = Sequence[str | int]
"""Members' names, and positions in arrays from 0."""


class Dialect(ABC):
    platform: ClassVar[Platform]
    text_type: ClassVar[str] = "VARCHAR"
    float_type: ClassVar[str] = "DOUBLE PRECISION"
    integer_type: ClassVar[str] = "BIGINT"
    time_types: ClassVar[Mapping[TimeKind, str]] = {"date": "DATE", "naive": "TIMESTAMP", "zoned": "TIMESTAMPTZ"}
    single_float_type: ClassVar[str | None] = None
    """The native name of its 32-bit float, if it has one."""
    most_columns: ClassVar[int] = 1500
    """How many columns one statement may select."""
    most_digits: ClassVar[int | None] = None
    """Set if comparing two decimals widens both to the larger scale, and fails beyond this many digits."""
    has_qualify: ClassVar[bool] = False
    sorts_to_group: ClassVar[bool] = False
    """A comparison by key sorts its rows before grouping them, since the planner's hashing would spill to disk."""
    joins_to_compare: ClassVar[bool] = False
    """A comparison by key is quicker as a FULL JOIN, which here takes IS NOT DISTINCT FROM and stops at a LIMIT."""
    global_schemas: ClassVar[tuple[str, ...]] = ()
    """Schemas, in lower case, that belong to no database, and so cannot be named with one."""
    has_hidden_columns: ClassVar[bool] = True
    """A filter may name what the catalog does not list, such as ``_PARTITIONTIME`` or a member of a struct."""
    joins_references: ClassVar[bool] = True
    """A ``references`` condition joins the other table to the scan, since a subquery in an aggregate is slow."""
    has_correlated_subqueries: ClassVar[bool] = True
    """A correlated subquery is allowed in any condition. Warehouses that rewrite them as joins refuse some."""
    respells_whole_names: ClassVar[bool] = True
    """A table that a user's SQL names by all three parts is written again as the catalog spells it."""
    converts_zones: ClassVar[bool] = False
    """``epoch_micros`` applies the zone that it is given. Otherwise the caller has to."""
    file_time_column: ClassVar[str | None] = None
    """SQL for when each row's file was written, for the freshness source ``file_metadata``."""
    _group_keys: Sequence[str] = ()
    _summary_column: Callable[[str], str] | None = None

    # Names and literals

    def quoted(self, name: str) -> str:
        return quoting.quoted(name)

    def name(self, *parts: str) -> str:
        """An object's exact name. Empty parts are left out."""
        return ".".join(self.quoted(part) for part in parts if part)

    def shown(self, name: ObjectName) -> str:
        """An object's name for a message, without quotes."""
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

    def time_of_day(self, written: str, value: time) -> str:
        """A literal to compare with a TIME column."""
        return f"CAST('{value.isoformat()}' AS TIME)"

    def zone(self, name: str) -> str:
        return self.text(_ZONE_LINKS.get(name, name))

    def decimal_type(self, digits: int, scale: int) -> str:
        return f"DECIMAL({digits}, {scale})"

    def pattern(self, regex: str) -> str:
        """A user's regular expression as a literal for ``matches``. ``sql/regex.py`` defines what it means."""
        return self.text(regex)

    def search_pattern(self, regex: str) -> str:
        """As ``pattern``, for a regular expression that may match anywhere in the value."""
        return self.pattern(rf"[\s\S]*({regex})[\s\S]*")

    # Queries

    def subquery(self, query: str) -> str:
        """A query as something to select from."""
        return f"({query}) AS DQ_ROWS"

    def computed_once(self, query: str) -> str:
        """A ``subquery`` whose columns are not computed again for each row that a join makes of one."""
        return self.subquery(query)

    def one_column(self, query: str) -> str:
        """A user's query as a source with the one column DQ_RESULT. The statement fails if it returns several."""
        empty = "SELECT NULL AS DQ_RESULT FROM (SELECT 1 AS DQ_ONE) AS DQ_NONE WHERE FALSE"
        return self.subquery(f"{empty} UNION ALL SELECT * FROM (\n{query}\n) AS DQ_QUERY LIMIT 2")

    def is_among(self, values: Sequence[str], table: str, columns: Sequence[str]) -> str:
        """Whether one row of another table has the values in its columns."""
        if not self.has_correlated_subqueries:
            return f"{self.row(values)} IN (SELECT {', '.join(columns)} FROM {table})"
        keys = ", ".join(f"{column} AS DQ_KEY{at}" for at, column in enumerate(columns))
        same = " AND ".join(f"DQ_KEY{at} = {value}" for at, value in enumerate(values))
        return f"EXISTS (SELECT 1 FROM (SELECT {keys} FROM {table}) AS DQ_KEYS WHERE {same})"

    def row(self, values: Sequence[str]) -> str:
        return values[0] if len(values) == 1 else f"({', '.join(values)})"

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

    def as_decimal(self, value: str, scale: int, digits: int = 38) -> str:
        """An exact number with at least this many decimals. On overflow the statement fails."""
        return f"CAST({value} AS {self.decimal_type(digits, scale)})"

    def as_integer(self, value: str) -> str:
        """A whole number as a 64-bit integer."""
        return f"CAST({value} AS {self.integer_type})"

    def parsed(self, text: str, type_name: str) -> str:
        """Text cast to another type. Callers put it inside a CASE that has checked that the cast will succeed."""
        return f"CAST({text} AS {type_name})"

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

    def is_multiple(self, value: str, type_: ColumnType, step: Decimal) -> str:
        """Whether the value is an exact multiple. A float counts as it prints, rounded to nine places or the step's."""
        scale = max(9 if type_.scale is None else type_.scale, -int(step.normalize().as_tuple().exponent), 0)
        is_float = type_.name == "FLOAT"
        exact = self.as_decimal(self.as_text(value) if is_float else value, scale)
        test = f"MOD({exact}, {self.as_decimal(self.text(quoting.number(step)), scale)}) = 0"
        return f"CASE WHEN ABS({value}) < 1e28 THEN {test} ELSE FALSE END" if self.can_be_nan(type_) else test

    # Text

    def length(self, value: str) -> str:
        """The length of text in code points, not bytes."""
        return f"LENGTH({value})"

    def trim(self, value: str) -> str:
        """Without leading and trailing spaces. Tabs, line breaks and no-break spaces stay."""
        return f"TRIM({value})"

    def empty_if_blank(self, value: str) -> str:
        """Text to compare with ``''``: it is empty exactly if the value is empty or all spaces."""
        # Trimming every value would be the slowest part of a scan.
        return f"CASE WHEN {value} LIKE ' %' THEN {self.trim(value)} ELSE {value} END"

    def contains(self, value: str, part: str) -> str:
        """Whether text holds ``part``. Here and in the next two methods, ``%`` and ``_`` are not wildcards."""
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
        """Text in capitals. Like ``lower``, it must convert all of Unicode and not only ASCII."""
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

    # Arrays, structs and JSON

    def array_length(self, value: str) -> str:
        return f"ARRAY_SIZE({value})"

    def member(self, value: str, type_: ColumnType, step: str | int) -> tuple[str, ColumnType] | None:
        """A struct's member or an array's element, with its type. None if the catalog does not give that type."""
        return None

    @abstractmethod
    def parse_json(self, text: str) -> str:
        """Text as JSON for ``json_text`` and ``json_length``. It never fails the statement."""

    def is_unparsable(self, text: str) -> str:
        """Whether text that is not NULL is not JSON, or is more than ``parse_json`` can take."""
        return f"({self.is_not_json(text)} OR {self.parse_json(text)} IS NULL)"

    @abstractmethod
    def to_json(self, value: str, type_: ColumnType) -> str:
        """As ``parse_json``, for a column of JSON, a struct, a map or an array."""

    @abstractmethod
    def json_text(self, json: str, path: Path) -> str:
        """What lies at a path, as text. A string loses its quotes. What is absent, or JSON null, is NULL."""

    @abstractmethod
    def json_length(self, json: str, path: Path) -> str:
        """How many elements the array at a path has. NULL for anything but an array."""

    # Times

    def wall_clock(self, value: str, zone: str) -> str:
        """What a zone's clocks showed at an instant, as a timestamp without a zone."""
        return f"({value} AT TIME ZONE {self.zone(zone)})"

    def micros_in_zone(self, value: str, zone: str) -> str:
        """A timestamp without a zone, read in one, in epoch microseconds. For a repeated time, either instant."""
        return self.epoch_micros(f"({value} AT TIME ZONE {self.zone(zone)})", ZONED)

    @abstractmethod
    def from_micros(self, micros: str) -> str:
        """The instant for a whole number of epoch microseconds."""

    def parsed_wall_clock(self, text: str) -> str:
        """As ``parsed``, for a date in ISO 8601, alone or with a time that may lack its seconds."""
        return self.parsed(text, self.time_types["naive"])

    @abstractmethod
    def epoch_micros(self, value: str, type_: ColumnType, zone: str = "UTC") -> str:
        """A date or a time in epoch microseconds. One without a zone is read as UTC, unless ``converts_zones``."""

    def as_instant(self, value: str) -> str:
        """A date or a time whose type is not known, as an instant. One without a zone is read as UTC."""
        return self.from_micros(self.epoch_micros(value, ZONED))

    def is_after(self, value: str, type_: ColumnType, zone: str, instant: datetime | None) -> str:
        """Whether a date or a time lies after an instant. A value without a zone is read in ``zone``."""
        assert instant, "only a DMF has a clock of its own"
        if type_.zoned:
            return f"{value} > {self.moment(instant.astimezone(timezone.utc))}"
        limit = latest_wall_clock(instant, zone)
        return f"{value} > {self.moment(limit.date() if type_.family is Family.DATE else limit)}"

    # Aggregates

    def count_if(self, test: str) -> str:
        """The number of rows that meet a test. Over no rows it is 0, and not NULL."""
        return f"COUNT(CASE WHEN {test} THEN 1 END)"

    def count_filtered(self, test: str) -> str:
        """As ``count_if``, for a user's SQL. In ``n <> 0 AND 1 / n > 2``, the first part must be evaluated first."""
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

    def percentile(self, value: str, fraction: float | Decimal) -> str:
        """A percentile of floats, interpolated and never approximate. It is for use inside a ``summary``."""
        return f"PERCENTILE_CONT({fraction}) WITHIN GROUP (ORDER BY {value})"

    def count_beside_percentile(self, value: str) -> str:
        return f"COUNT({value})"

    def summary(self, expression: str, rows: str) -> str:
        """A scalar subquery that computes percentiles over some rows."""
        return self._summary_column(expression) if self._summary_column else self._whole_summary(expression, rows)

    def _whole_summary(self, expression: str, rows: str) -> str:
        return f"(SELECT {expression} FROM {rows})"

    def in_groups(self, keys: Sequence[str], summary_column: Callable[[str], str]) -> Dialect:
        """Return a copy for measuring each group, in which a ``summary`` is a column that the caller has to join."""
        own = copy(self)
        own._group_keys, own._summary_column = keys, summary_column
        return own

    def summaries(self, selected: str, rows: str, group_by: str) -> str:
        """The query that the caller of ``in_groups`` joins. It gives each group's summaries in one row."""
        return f"SELECT {selected} FROM {rows} GROUP BY {group_by}"

    def is_same(self, value: str, other: str) -> str:
        """Equality in which NULL equals NULL, in a form that a join can hash."""
        return f"{value} IS NOT DISTINCT FROM {other}"

    @abstractmethod
    def median(self, value: str, type_: ColumnType, rows: str) -> str:
        """An aggregate, or else a ``summary`` of ``rows``. It is exact unless the column is a float."""

    @abstractmethod
    def exact_percentile(self, value: str, type_: ColumnType, rows: str, fraction: Decimal) -> str:
        """As ``median``, at any fraction from 0 to 1, for whole numbers and decimals."""

    def float_percentile(self, value: str, rows: str, fraction: Decimal) -> str:
        """As ``exact_percentile``, for floats."""
        return self.percentile(value, fraction)
