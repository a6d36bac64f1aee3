"""DuckDB's SQL and its types."""

from __future__ import annotations

from decimal import Decimal

from airflow_dq_provider.model.platforms import PLATFORMS
from airflow_dq_provider.model.tables import NO_VALUES, ColumnType, Family, Table
from airflow_dq_provider.sql import percentiles
from airflow_dq_provider.sql.dialect import Dialect, Path
from airflow_dq_provider.sql.nested_types import find_member

_TYPES = {
    **dict.fromkeys(("UTINYINT", "USMALLINT", "UINTEGER", "UBIGINT", "UHUGEINT"), "INTEGER"),
    **dict.fromkeys(("TIMESTAMP_S", "TIMESTAMP_MS", "TIMESTAMP_NS"), "TIMESTAMP_NTZ"),
    "TIMESTAMP WITH TIME ZONE": "TIMESTAMP_LTZ",
    "TIME_NS": "TIME",
    "UUID": "VARCHAR",
}
_NOT_STANDARD_JSON = r'^(?:[^"]|"(?:[^"\\]|\\.)*")*(?i:,\s*[\]}]|nan|inf)'
"""What DuckDB's parser allows beyond RFC 8259, outside any string: a last comma, NaN and infinity."""


def column_type(native: str) -> ColumnType:
    if native.strip('"') == NO_VALUES.native:
        return NO_VALUES
    word = "ARRAY" if native.endswith("]") else _TYPES.get(native, native)
    # An ENUM's name lists its values, which no message should show.
    return ColumnType.parse(word)._replace(native="ENUM" if word.startswith("ENUM") else native)


class DuckDbDialect(Dialect):
    platform = PLATFORMS["duckdb"]
    float_type = "DOUBLE"
    single_float_type = "FLOAT"
    most_digits = 38
    has_qualify = True
    joins_to_compare = True
    global_schemas = ("information_schema", "pg_catalog")

    def describe(self, table: Table) -> str:
        return f"DESCRIBE SELECT * FROM {self.table(table)}"

    def comparable(self, value: str, type_: ColumnType) -> str:
        if type_.family is not Family.TEXT or type_.native == NO_VALUES.native:
            return super().comparable(value, type_)
        return f'({value if type_.native == "VARCHAR" else self.as_text(value)} COLLATE "C")'

    def trim(self, value: str) -> str:
        return f"TRIM({value}, ' ')"  # By default it takes no-break spaces too.

    def matches(self, value: str, pattern: str) -> str:
        return f"REGEXP_FULL_MATCH({value}, {pattern})"

    def keep_groups(self, value: str, regex: str) -> str:
        return f"REGEXP_REPLACE({value}, {self.text(regex)}, '\\1', 'g')"

    def is_not_json(self, value: str) -> str:
        # The standard allows the escape of half a surrogate pair, and the parser does not.
        parsed = rf"JSON_VALID(REGEXP_REPLACE({value}, '\\u[dD]', '\\u0', 'g'))"
        return f"(NOT {parsed} OR REGEXP_MATCHES({value}, {self.text(_NOT_STANDARD_JSON)}))"

    def array_length(self, value: str) -> str:
        return f"LEN({value})"

    def member(self, value: str, type_: ColumnType, step: str | int) -> tuple[str, ColumnType] | None:
        native = type_.native
        if native.endswith("]"):
            element = column_type(native.rpartition("[")[0])
            return (f"LIST_EXTRACT({value}, {step + 1})", element) if isinstance(step, int) else None
        if isinstance(step, str) and native.startswith("STRUCT(") and (found := find_member(native[7:-1], step, " ")):
            return f"STRUCT_EXTRACT({value}, {self.text(found[0])})", column_type(found[1])
        return None

    def parse_json(self, text: str) -> str:
        return f"TRY_CAST({text} AS JSON)"

    def to_json(self, value: str, type_: ColumnType) -> str:
        return f"CAST({value} AS JSON)"

    def json_text(self, json: str, path: Path) -> str:
        return f"JSON_EXTRACT_STRING({self._json_at(json, path)}, '$')"

    def json_length(self, json: str, path: Path) -> str:
        found = self._json_at(json, path)
        return f"CASE JSON_TYPE({found}) WHEN 'ARRAY' THEN {self.as_integer(f'JSON_ARRAY_LENGTH({found})')} END"

    def _json_at(self, json: str, path: Path) -> str:
        if "*" in path:  # In the usual syntax it is a wildcard, even in quotes.
            pointer = "".join("/" + str(step).replace("~", "~0").replace("/", "~1") for step in path)
            return f"JSON_EXTRACT({json}, {self.text(pointer)})"
        steps = (
            f"[{step}]" if isinstance(step, int) else '."' + step.replace("\\", "\\\\").replace('"', '\\"') + '"'
            for step in path
        )
        return f"JSON_EXTRACT({json}, {self.text('$' + ''.join(steps))})"

    def from_micros(self, micros: str) -> str:
        return f"MAKE_TIMESTAMPTZ({self.as_integer(micros)})"

    def wall_clock(self, value: str, zone: str) -> str:
        # A zone's calendar is slow, even that of UTC.
        return f"MAKE_TIMESTAMP(EPOCH_US({value}))" if zone == "UTC" else super().wall_clock(value, zone)

    def epoch_micros(self, value: str, type_: ColumnType, zone: str = "UTC") -> str:
        return f"EPOCH_US({value if type_.zoned else f'CAST({value} AS TIMESTAMP)'})"

    def count_if(self, test: str) -> str:
        """It takes half the time of a CASE, but evaluates both sides of an AND for every row."""
        return f"COALESCE(COUNT_IF({test}), 0)"

    def count_filtered(self, test: str) -> str:
        return super().count_if(test)

    def median(self, value: str, type_: ColumnType, rows: str) -> str:
        if type_.name == "FLOAT":
            return f"MEDIAN({self.as_float(value)})"
        # MEDIAN works in floats, or cuts a DECIMAL to its scale. These are the two middle values, or twice the one.
        middle = f"QUANTILE_DISC({value}, [0.5, 0.500000000000001])"
        return f"(CAST({middle}[1] AS DECIMAL(38, {type_.scale or 0})) + {middle}[2]) * 0.5"

    def exact_percentile(self, value: str, type_: ColumnType, rows: str, fraction: Decimal) -> str:
        def nth(value: str, test: str, position: str) -> str:
            return f"LIST_EXTRACT(LIST_SORT(LIST({value}) FILTER (WHERE {test})), {position} + 1)"

        return percentiles.from_floats_and_list(self, value, type_, fraction, nth)


SQL = DuckDbDialect()
