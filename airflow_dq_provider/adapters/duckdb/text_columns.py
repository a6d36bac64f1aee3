"""Gives types to columns that were read as text: those of CSV and JSON files, and Hive partitions.

DuckDB guesses a type from a sample, and then rounds a later 4.5 to fit it. It also reads NO as false and 01/02/2024 as
1 February. Here a column has a type only if all of its values can be cast to it unchanged, and is otherwise text.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntFlag, auto
from typing import Any

from airflow_dq_provider.adapters.database import Row
from airflow_dq_provider.adapters.duckdb.dialect import SQL, column_type
from airflow_dq_provider.model.tables import Family

Query = Callable[[str], list[Row]]

_SAMPLE_ROWS = 2048
_MOST_DIGITS = 38
_WHOLE = r"[+-]?(0|[1-9]\d*)"
_PLAIN = r"[+-]?((0|[1-9]\d*)(\.\d*)?|\.\d+)"
_DATE = r"\d{4}-\d\d-\d\d"
_TIME = r"\d\d:\d\d(:\d\d(\.\d+)?)?"
_OTHER_DATES = r"\d\d?/\d\d?/\d\d|\d\d?[/. -](\d\d?|[A-Za-z]{3})[/. -]\d{4}|\d{4}/\d\d?/\d\d?|[A-Za-z]{3} \d\d?, \d{4}"


class Kind(IntFlag):
    """What one value looks like. A column's kinds are those of all its values."""

    INTEGER = auto()
    LONG_INTEGER = auto()
    FRACTION = auto()
    LONG_FRACTION = auto()
    FLOAT = auto()
    BOOLEAN = auto()
    DATE = auto()
    TIMESTAMP = auto()
    ZONED = auto()
    TIME = auto()
    FORMATTED_DATE = auto()
    FORMATTED_TIMESTAMP = auto()
    OTHER_DATE = auto()
    TEXT = auto()


_LONG = Kind.LONG_INTEGER | Kind.LONG_FRACTION
"""Numbers that a DOUBLE may not hold exactly."""
_NUMBERS = Kind.INTEGER | Kind.FRACTION | Kind.FLOAT | _LONG
_TYPES = {
    Kind.INTEGER: "BIGINT",
    Kind.INTEGER | Kind.FRACTION | Kind.FLOAT: "DOUBLE",
    Kind.BOOLEAN: "BOOLEAN",
    Kind.DATE: "DATE",
    Kind.DATE | Kind.TIMESTAMP: "TIMESTAMP",
    Kind.ZONED: "TIMESTAMPTZ",
    Kind.TIME: "TIME",
}


@dataclass
class TextColumn:
    name: str
    text: str
    """SQL for its value as text."""
    options: Mapping[str, Any]
    declared: str | None = None
    """The type that ``types`` gives it."""
    is_string: bool = False
    """The file itself says that it holds strings, so "5" is no number."""
    kinds: Kind = field(default=Kind(0), init=False)
    type: str | None = field(default=None, init=False)
    """Set by ``settle_types``, unless the column has no values."""

    def typed(self) -> str:
        """Return SQL for the value in its type."""
        if self.type == "VARCHAR":
            return self.text
        return f"CAST({self._castable(self.type)} AS {self.type})" if self.type else "NULL"

    @property
    def needs_only_a_cast(self) -> bool:
        return self.type is not None and self._castable(self.type) == self.text

    def misfit(self) -> str:
        """Return SQL for whether a value cannot have the declared type, or would be rounded or cut to get it."""
        type_, value = column_type(self.declared or ""), self._castable(self.declared or "", "TRY_")
        cast = f"TRY_CAST({value} AS {self.declared})"
        wrong = f"{cast} IS NULL"
        if type_.name == "NUMBER":
            wrong += f" OR {_decimals(f'''RTRIM({value}, '0 ')''')} > {type_.scale or 0} AND {value} NOT ILIKE '%e%'"
            wrong += f" OR {value} ILIKE '%e%' AND TRY_CAST({value} AS DOUBLE) <> CAST({cast} AS DOUBLE)"
        elif type_.time_kind in ("date", "naive"):
            wrong += f" OR TRY_CAST({value} AS TIMESTAMPTZ) <> CAST({cast} AS TIMESTAMPTZ)"
        if type_.time_kind:
            wrong += f" OR NOT {self._has_whole_year(cast)}"
        return f"({self.text} IS NOT NULL AND ({wrong}))"

    def kind(self) -> str:
        """Return SQL for the ``Kind`` of a value."""
        text, number = self.text, self._number()
        tests = {}
        if not self.is_string:
            short = f"STRLEN({text}) <= 15"
            exact = f"({short} OR CAST(TRY_CAST({number} AS DOUBLE) AS VARCHAR) = {number})"
            tests = {
                _matches(number, _WHOLE): f"IF({short}, {Kind.INTEGER:d}, {Kind.LONG_INTEGER:d})",
                _matches(number, _PLAIN): f"IF({exact}, {Kind.FRACTION:d}, {Kind.LONG_FRACTION:d})",
                _matches(number, rf"(?i:{_PLAIN}e[+-]?\d\d?\d?|[+-]?(nan|inf|infinity))"): f"{Kind.FLOAT:d}",
                f"({text} ILIKE 'true' OR {text} ILIKE 'false')": f"{Kind.BOOLEAN:d}",
            }
        for option, kind in (("date_format", Kind.FORMATTED_DATE), ("timestamp_format", Kind.FORMATTED_TIMESTAMP)):
            if option in self.options:
                tests[self._has_whole_year(f"TRY_STRPTIME({text}, {SQL.text(self.options[option])})")] = f"{kind:d}"
        for kind, regex, type_ in (
            (Kind.DATE, _DATE, "DATE"),
            (Kind.TIMESTAMP, f"{_DATE}[ T]{_TIME}", "TIMESTAMP"),
            (Kind.ZONED, rf"{_DATE}[ T]{_TIME}(Z| UTC|[+-]\d\d(:?\d\d)?)", "TIMESTAMPTZ"),
            (Kind.TIME, _TIME, "TIME"),
        ):
            tests[_matches(text, regex)] = f"IF(TRY_CAST({text} AS {type_}) IS NULL, {Kind.TEXT:d}, {kind:d})"
        tests[_matches(text, f"({_OTHER_DATES})( .*)?")] = f"{Kind.OTHER_DATE:d}"
        cases = " ".join(f"WHEN {test} THEN {kind}" for test, kind in tests.items())
        return f"CASE WHEN {text} IS NULL THEN 0 {cases} ELSE {Kind.TEXT:d} END"

    def warning(self) -> str | None:
        if self.declared:
            return None
        if self.kinds & Kind.OTHER_DATE and not self.kinds & Kind.TEXT:
            formats = [self.options[key] for key in ("date_format", "timestamp_format") if key in self.options]
            return (
                f"{self.name} is read as text, since its dates are not all written like "
                f"{' or '.join(formats) or '2024-12-31'}. Set date_format or timestamp_format, such as '%d/%m/%Y' for "
                "31/12/2024, or '%d/%m/%y' for 31/12/24."
            )
        if self.kinds & _LONG and self.type == "DOUBLE":
            return f"{self.name} is read as DOUBLE, which rounds its longest numbers. Set types: to choose another."
        return None

    def _has_whole_year(self, moment: str) -> str:
        """Both a cast and %Y take the 24 of 31/12/24 for a year of the first century."""
        year = f"YEAR({moment})"
        return f"({year} >= 1000 OR CONTAINS({self.text}, LPAD(CAST({year} AS VARCHAR), 4, '0')))"

    def _number(self) -> str:
        # With a decimal comma the two marks swap, so that 1.234 is not taken for a fraction.
        return f"TRANSLATE({self.text}, ',.', '.,')" if self.options.get("decimal") == "," else self.text

    def _castable(self, type_: str, prefix: str = "") -> str:
        family = column_type(type_).family
        if family is Family.NUMBER:
            return self._number()
        option = {Family.DATE: "date_format", Family.TIMESTAMP: "timestamp_format"}.get(family, "")
        formatted = self.declared or self.kinds & (Kind.FORMATTED_DATE | Kind.FORMATTED_TIMESTAMP)
        if formatted and option in self.options:
            return f"{prefix}STRPTIME({self.text}, {SQL.text(self.options[option])})"
        return self.text


def settle_types(query: Query, rows: str, columns: Sequence[TextColumn], also: Sequence[str] = ()) -> list[Any]:
    """Set each column's type from all the rows, in one pass. Return the values of the aggregates in ``also``."""
    guessed = [column for column in columns if not column.declared]
    # One word settles that a column is text, so the first rows spare most of the work on the rest.
    _read_kinds(query, f"(SELECT * FROM {rows} LIMIT {_SAMPLE_ROWS})", guessed, ())
    found = _read_kinds(query, rows, [column for column in guessed if not column.kinds & Kind.TEXT], also)
    long = [column for column in guessed if column.kinds & _LONG and column.kinds in _NUMBERS]
    for column in columns:
        column.type = column.declared or _type_of(column)
    sizes = aggregate(query, rows, [_size(column._number()) for column in long])
    for column, (whole, decimals) in zip(long, sizes, strict=True):
        column.type = _long_type(column.kinds, whole, decimals)
    return found


def aggregate(query: Query, rows: str, aggregates: Sequence[str]) -> list[Any]:
    """Return the value of each aggregate over some rows."""
    selected = ", ".join(f"{sql} AS DQ_{position}" for position, sql in enumerate(aggregates))
    return list(query(f"SELECT {selected} FROM {rows}")[0].values()) if aggregates else []


def _read_kinds(query: Query, rows: str, columns: Sequence[TextColumn], also: Sequence[str]) -> list[Any]:
    found = aggregate(query, rows, [*(f"BIT_OR({column.kind()})" for column in columns), *also])
    for column, kinds in zip(columns, found, strict=False):
        column.kinds = Kind(kinds or 0)
    return found[len(columns) :]


def _type_of(column: TextColumn) -> str | None:
    zoned = "%z" in column.options.get("timestamp_format", "").lower()
    types = _TYPES | {Kind.FORMATTED_DATE: "DATE", Kind.FORMATTED_TIMESTAMP: "TIMESTAMPTZ" if zoned else "TIMESTAMP"}
    return next((name for kinds, name in types.items() if column.kinds in kinds), "VARCHAR") if column.kinds else None


def _long_type(kinds: Kind, whole: int, decimals: int) -> str:
    if kinds in Kind.INTEGER | Kind.LONG_INTEGER:
        return "BIGINT" if whole <= 18 else "HUGEINT" if whole <= _MOST_DIGITS else "VARCHAR"
    fits = whole + decimals <= _MOST_DIGITS and not kinds & Kind.FLOAT
    return f"DECIMAL({_MOST_DIGITS}, {decimals})" if fits else "DOUBLE"


def _size(number: str) -> str:
    """SQL for the most digits before the decimal point, and after it."""
    return f"[MAX(STRLEN(SPLIT_PART(TRIM({number}, '+- '), '.', 1))), MAX({_decimals(f'TRIM({number})')})]"


def _decimals(number: str) -> str:
    return f"STRLEN(SPLIT_PART({number}, '.', 2))"


def _matches(text: str, regex: str) -> str:
    return f"REGEXP_FULL_MATCH({text}, ' *{regex} *')"
