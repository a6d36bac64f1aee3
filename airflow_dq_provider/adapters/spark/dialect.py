"""Spark's SQL and its types. Our sessions are in UTC and in ANSI mode, so an overflow fails the statement."""

from __future__ import annotations

import re
from decimal import Decimal

from airflow_dq_provider.model.platforms import PLATFORMS
from airflow_dq_provider.model.tables import NAIVE, NO_VALUES, ColumnType, Family, Table
from airflow_dq_provider.sql import percentiles
from airflow_dq_provider.sql.dialect import Dialect, Path
from airflow_dq_provider.sql.nested_types import find_member
from airflow_dq_provider.sql.regex_translation import RegexSyntax, anchored, translate

_REGEX = RegexSyntax(lambda point: f"\\x{{{point:X}}}", r"\z")
# Spark would replace ${name} with a variable, even inside quotes.
_SPECIAL = re.compile(r"[\\']|(?<=\$)\{")
_CONTROLS = str.maketrans({"\n": "\\n", "\r": "\\r", "\0": "\\u0000"})
_REPEATED_GROUP = re.compile(r"\)(?:[*+]|\{\d+,(?:\d{3,})?\})")
LONGEST_FOR_GROUPS, TOO_LONG = 1000, "DQ_TOO_LONG_FOR_REGEX"
_MOST_DIGITS, _DIGITS_OF_A_DOUBLE, _DIGITS_OF_A_BIGINT = 38, 15, 20


def column_type(native: str) -> ColumnType:
    """From a type as DESCRIBE shows it, such as ``array<int>`` or ``string collate UTF8_LCASE``."""
    if native == "void":
        return NO_VALUES
    word = native.partition("<")[0].partition(" ")[0]
    return ColumnType.parse("TIMESTAMP_LTZ" if word == "timestamp" else word)._replace(native=native)


def _precision(type_: ColumnType) -> int:
    stated = re.match(r"decimal\((\d+)", type_.native)
    return int(stated[1]) if stated else _DIGITS_OF_A_BIGINT


class SparkDialect(Dialect):
    platform = PLATFORMS["spark"]
    text_type, float_type, single_float_type = "STRING", "DOUBLE", "float"
    time_types = {"date": "DATE", "naive": "TIMESTAMP_NTZ", "zoned": "TIMESTAMP_LTZ"}  # noqa: RUF012

    def quoted(self, name: str) -> str:
        return "`" + name.replace("`", "``") + "`"

    def text(self, text: str) -> str:
        return "'" + _SPECIAL.sub(r"\\\g<0>", text).translate(_CONTROLS) + "'"

    def number(self, number: Decimal, type_: ColumnType) -> str:
        digits = super().number(number, type_)
        if self.is_single_float(type_):
            return digits
        # Where 38 digits cannot hold both sides, Spark rounds the fractions: a DECIMAL(38, 0) of 2 would equal 1.6.
        whole, _, fraction = digits.lstrip("-").partition(".")
        scale = type_.scale or 0
        needed = max(len(whole), _precision(type_) - scale) + max(len(fraction), scale)
        return f"{digits}D" if needed > _MOST_DIGITS else digits

    def pattern(self, regex: str) -> str:
        return self.text(anchored(regex, _REGEX))

    def search_pattern(self, regex: str) -> str:
        return self.text(translate(regex, _REGEX))

    def describe(self, table: Table) -> str:
        return f"DESCRIBE QUERY SELECT * FROM {self.table(table)}"

    def comparable(self, value: str, type_: ColumnType) -> str:
        if type_.family is not Family.TEXT or type_.native == NO_VALUES.native:
            return super().comparable(value, type_)
        binary = f"({value} COLLATE UTF8_BINARY)" if "collate" in type_.native.lower() else value
        return f"RTRIM({binary})" if type_.native.startswith("char") else binary

    def starts_with(self, value: str, part: str) -> str:
        return f"STARTSWITH({value}, {part})"

    def ends_with(self, value: str, part: str) -> str:
        return f"ENDSWITH({value}, {part})"

    def matches(self, value: str, pattern: str) -> str:
        test = f"REGEXP_LIKE({value}, {pattern})"
        if not _REPEATED_GROUP.search(pattern):
            return test
        # Java recurses for each repeat of a group. Running out of stack ends the executor, or all of a local Spark.
        return f"IF(LENGTH({value}) > {LONGEST_FOR_GROUPS}, RAISE_ERROR('{TOO_LONG}'), {test})"

    def keep_groups(self, value: str, regex: str) -> str:
        return f"REGEXP_REPLACE({value}, {self.text(translate(regex, _REGEX, keep_groups=True))}, '$1')"

    def is_not_json(self, value: str) -> str:
        # The standard allows the escape of half a surrogate pair, and the parser does not.
        for half in (r"\ud", r"\uD"):
            value = f"REPLACE({value}, {self.text(half)}, {self.text(half[:-1] + '0')})"
        # The parser ignores whatever follows the first value. Only a single value fits in both an array and an object.
        wrapped = (f"CONCAT('[', {value}, ']')", f"""CONCAT('{{"a":', {value}, '}}')""")
        return "(" + " OR ".join(f"TRY_PARSE_JSON({text}) IS NULL" for text in wrapped) + ")"

    def member(self, value: str, type_: ColumnType, step: str | int) -> tuple[str, ColumnType] | None:
        kind, _, inner = type_.native.removesuffix(">").partition("<")
        if kind == "array" and isinstance(step, int):
            return f"GET({value}, {step})", column_type(inner)
        if kind == "struct" and isinstance(step, str) and (found := find_member(inner, step, ":")):
            return f"{value}.{self.quoted(found[0])}", column_type(found[1])
        return None

    def parse_json(self, text: str) -> str:
        return f"TRY_PARSE_JSON({text})"

    def to_json(self, value: str, type_: ColumnType) -> str:
        return value if type_.name == "VARIANT" else f"PARSE_JSON(TO_JSON({value}))"

    def json_text(self, json: str, path: Path) -> str:
        return self._json_at(json, path, "STRING")

    def json_length(self, json: str, path: Path) -> str:
        return self.array_length(self._json_at(json, path, "ARRAY<VARIANT>"))

    def _json_at(self, json: str, path: Path, type_name: str) -> str:
        steps = ""
        for step in path:
            if isinstance(step, int) or step.isidentifier():
                steps += f"[{step}]" if isinstance(step, int) else f".{step}"
            else:  # A path has no way to escape a quote.
                members = f"TRY_VARIANT_GET({json}, {self.text('$' + steps)}, 'MAP<STRING, VARIANT>')"
                json, steps = f"TRY_ELEMENT_AT({members}, {self.text(step)})", ""
        return f"TRY_VARIANT_GET({json}, {self.text('$' + steps)}, '{type_name}')"

    def wall_clock(self, value: str, zone: str) -> str:
        return f"CONVERT_TIMEZONE('UTC', {self.zone(zone)}, CAST({value} AS TIMESTAMP_NTZ))"

    def micros_in_zone(self, value: str, zone: str) -> str:
        return self.epoch_micros(f"CONVERT_TIMEZONE({self.zone(zone)}, 'UTC', {value})", NAIVE)

    def from_micros(self, micros: str) -> str:
        return f"TIMESTAMP_MICROS({self.as_integer(micros)})"

    def as_instant(self, value: str) -> str:
        return f"CAST({value} AS TIMESTAMP_LTZ)"

    def epoch_micros(self, value: str, type_: ColumnType, zone: str = "UTC") -> str:
        return f"UNIX_MICROS({value if type_.zoned else f'CAST({value} AS TIMESTAMP_LTZ)'})"

    def total(self, value: str, type_: ColumnType) -> str:
        if type_.native != "bigint":
            return super().total(value, type_)
        # A sum of BIGINTs has only 64 bits, and one of DECIMALs is slow. So each third of the bits is summed apart.
        high, middle, low = (
            f"CAST(SUM({part}) AS DECIMAL(19, 0))"
            for part in (f"SHIFTRIGHT({value}, 42)", f"SHIFTRIGHT({value}, 21) & 2097151", f"{value} & 2097151")
        )
        return f"({high} * {2**42} + {middle} * {2**21} + {low})"

    def median(self, value: str, type_: ColumnType, rows: str) -> str:
        if type_.name == "FLOAT" or not type_.native.startswith(("bigint", "decimal")):
            return f"MEDIAN({value})"
        # Spark's percentiles work in doubles. The values that are too long for one, usually none, are sorted in a list.
        scale = type_.scale or 0
        limit = f"1E{_DIGITS_OF_A_DOUBLE - scale}"
        short = f"{value} > -{limit} AND {value} < {limit}"
        long_ones = f"SORT_ARRAY(COLLECT_LIST(CASE WHEN NOT ({short}) THEN {value} END))"
        below, shorts = self.count_if(f"{value} <= -{limit}"), self.count_if(short)
        exact = f"DECIMAL(35, {min(scale, 35)})"  # With more digits, halving the sum would round it.

        def middle(position: str, order: str) -> str:
            nearest = f"PERCENTILE_DISC(0.5) WITHIN GROUP (ORDER BY {value} {order})"
            index = f"CAST({position} - IF({position} < {below}, 0, {shorts}) AS INT)"
            return (
                f"IF({position} >= {below} AND {position} < {below} + {shorts}, "
                f"CAST({nearest} AS {exact}), CAST(GET({long_ones}, {index}) AS {exact}))"
            )

        count = f"COUNT({value})"
        return f"({middle(f'({count} - 1) DIV 2', 'ASC')} + {middle(f'{count} DIV 2', 'DESC')}) * 0.5"

    def exact_percentile(self, value: str, type_: ColumnType, rows: str, fraction: Decimal) -> str:
        def nth(value: str, test: str, position: str) -> str:
            return f"GET(SORT_ARRAY(COLLECT_LIST(CASE WHEN {test} THEN {value} END)), {position})"

        return percentiles.from_floats_and_list(self, value, type_, fraction, nth)
