"""DuckDB's SQL and its types."""

from __future__ import annotations

from airflow_dq_provider.model.platforms import PLATFORMS
from airflow_dq_provider.model.tables import NO_VALUES, ColumnType, Family, Table
from airflow_dq_provider.sql.dialect import Dialect

_TYPES = {
    **dict.fromkeys(("UTINYINT", "USMALLINT", "UINTEGER", "UBIGINT", "UHUGEINT"), "INTEGER"),
    **dict.fromkeys(("TIMESTAMP_S", "TIMESTAMP_MS", "TIMESTAMP_NS"), "TIMESTAMP_NTZ"),
    "TIMESTAMP WITH TIME ZONE": "TIMESTAMP_LTZ",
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


SQL = DuckDbDialect()
