"""BigQuery's SQL and its types."""

from __future__ import annotations

from collections.abc import Sequence
from decimal import Decimal

from airflow_dq_provider.model.platforms import PLATFORMS
from airflow_dq_provider.model.tables import ColumnType, Family, Table
from airflow_dq_provider.sql import quoting
from airflow_dq_provider.sql.dialect import Dialect, Path
from airflow_dq_provider.sql.nested_types import find_member

_ESCAPES = str.maketrans({"\\": "\\\\", "\n": "\\n", "\r": "\\r"})
_TYPES = {"TIMESTAMP": "TIMESTAMP_LTZ", "NUMERIC": "NUMERIC(38, 9)", "BIGNUMERIC": "BIGNUMERIC(76, 38)"}


def column_type(native: str) -> ColumnType:
    word = native.partition("<")[0]
    return ColumnType.parse(_TYPES.get(word, word))._replace(native=native)


class BigQueryDialect(Dialect):
    platform = PLATFORMS["bigquery"]
    text_type, float_type, integer_type = "STRING", "FLOAT64", "INT64"
    time_types = {"date": "DATE", "naive": "DATETIME", "zoned": "TIMESTAMP"}  # noqa: RUF012
    has_correlated_subqueries = False
    respells_whole_names = False

    def quoted(self, name: str) -> str:
        return "`" + name.translate(_ESCAPES).replace("`", "\\`") + "`"

    def table(self, table: Table) -> str:
        # A column that is named like its table would mean the whole row, which is never NULL.
        clash = not table.source and table.name.name.lower() in map(str.lower, table.columns)
        return super().table(table) + (" AS DQ_TABLE" if clash else "")

    def text(self, text: str) -> str:
        return "'" + text.translate(_ESCAPES).replace("'", "\\'") + "'"

    def number(self, number: Decimal, type_: ColumnType) -> str:
        digits = quoting.number(number)
        if "." not in digits and abs(number) < 2**63:
            return digits
        # A bare fraction is a float, and would turn a whole number that it is compared with into one.
        return f"{digits}e0" if type_.name == "FLOAT" else f"BIGNUMERIC '{digits}'"

    def decimal_type(self, digits: int, scale: int) -> str:
        return "BIGNUMERIC"  # A cast takes no precision.

    def is_among(self, values: Sequence[str], table: str, columns: Sequence[str]) -> str:
        return super().is_among(values, table, [self.row(columns)])

    def pattern(self, regex: str) -> str:
        return self.text(f"^(?:{regex})$")

    def comparable(self, value: str, type_: ColumnType) -> str:
        if type_.family in (Family.ARRAY, Family.STRUCT):  # These cannot be counted distinctly or cast to text.
            return f"IF({value} IS NULL, NULL, TO_JSON_STRING({value}))"
        return f"COLLATE({value}, '')" if type_.family is Family.TEXT and type_.native else value

    def window_key(self, value: str, type_: ColumnType) -> str:
        # A window cannot be partitioned by a float. Adding 0 turns minus zero into zero.
        return self.as_text(f"{value} + 0") if type_.name == "FLOAT" else value

    def printed(self, value: str, type_: ColumnType) -> str:
        if type_.scale and "(" in type_.native:  # A cast would drop the last digit of 10.50.
            return f"FORMAT('%.{type_.scale}f', {value})"
        return self.as_text(value)

    def is_not_nan(self, value: str) -> str:
        return f"NOT IS_NAN({value})"

    def trim(self, value: str) -> str:
        return f"TRIM({value}, ' ')"  # By default it takes all white space.

    def contains(self, value: str, part: str) -> str:
        return f"STRPOS({value}, {part}) > 0"

    def matches(self, value: str, pattern: str) -> str:
        return f"REGEXP_CONTAINS({value}, {pattern})"

    def keep_groups(self, value: str, regex: str) -> str:
        return f"REGEXP_REPLACE({value}, {self.text(regex)}, r'\\1')"

    def is_not_json(self, value: str) -> str:
        return f"SAFE.PARSE_JSON({value}, wide_number_mode => 'round') IS NULL"

    def array_length(self, value: str) -> str:
        return f"ARRAY_LENGTH({value})"

    def member(self, value: str, type_: ColumnType, step: str | int) -> tuple[str, ColumnType] | None:
        kind, _, inner = type_.native.removesuffix(">").partition("<")
        if kind == "ARRAY" and isinstance(step, int):
            return f"{value}[SAFE_OFFSET({step})]", column_type(inner)
        if kind == "STRUCT" and isinstance(step, str) and (found := find_member(inner, step, " ")):
            return f"{value}.{self.quoted(found[0])}", column_type(found[1].removesuffix(" NOT NULL"))
        return None

    def parse_json(self, text: str) -> str:
        return f"SAFE.PARSE_JSON({text}, wide_number_mode => 'round')"

    def is_unparsable(self, text: str) -> str:
        return self.is_not_json(text)

    def to_json(self, value: str, type_: ColumnType) -> str:
        return value if type_.native == "JSON" else f"TO_JSON({value})"

    def json_text(self, json: str, path: Path) -> str:
        found = self._json_at(json, path)
        return f"COALESCE(JSON_VALUE({found}), NULLIF(TO_JSON_STRING({found}), 'null'))"

    def json_length(self, json: str, path: Path) -> str:
        return f"ARRAY_LENGTH(JSON_QUERY_ARRAY({self._json_at(json, path)}))"

    def _json_at(self, json: str, path: Path) -> str:
        return json + "".join(f"[{step if isinstance(step, int) else self.text(step)}]" for step in path)

    def wall_clock(self, value: str, zone: str) -> str:
        return f"DATETIME({value}, {self.zone(zone)})"

    def micros_in_zone(self, value: str, zone: str) -> str:
        return f"UNIX_MICROS(TIMESTAMP({value}, {self.zone(zone)}))"

    def from_micros(self, micros: str) -> str:
        return f"TIMESTAMP_MICROS({self.as_integer(micros)})"

    def parsed_wall_clock(self, text: str) -> str:
        return super().parsed_wall_clock(f"REGEXP_REPLACE({text}, '^(.{{16}})$', r'\\1:00')")

    def as_instant(self, value: str) -> str:
        # A cast alone would read a DATETIME in the project's default zone. Only a TIMESTAMP prints with an offset.
        has_zone = f"REGEXP_CONTAINS(CAST({value} AS STRING), r':.*[+-]')"
        return f"IF({has_zone}, CAST({value} AS TIMESTAMP), TIMESTAMP(CAST({value} AS DATETIME), 'UTC'))"

    def epoch_micros(self, value: str, type_: ColumnType, zone: str = "UTC") -> str:
        return f"UNIX_MICROS({value})" if type_.zoned else f"UNIX_MICROS(TIMESTAMP({value}, 'UTC'))"

    def total(self, value: str, type_: ColumnType) -> str:
        return f"SUM({value})" if type_.name == "FLOAT" else f"SUM(CAST({value} AS BIGNUMERIC))"

    # An exact percentile exists only as a window function.

    def percentile(self, value: str, fraction: float | Decimal) -> str:
        return f"PERCENTILE_CONT({value}, {fraction}) {self._over}"

    def count_beside_percentile(self, value: str) -> str:
        return f"COUNT({value}) {self._over}"

    @property
    def _over(self) -> str:
        """Percentiles are window functions here, and never aggregates."""
        return f"OVER (PARTITION BY {', '.join(self._group_keys)})" if self._group_keys else "OVER ()"

    def _whole_summary(self, expression: str, rows: str) -> str:
        return f"(SELECT {expression} FROM {rows} LIMIT 1)"

    def summaries(self, selected: str, rows: str, group_by: str) -> str:
        return f"SELECT DISTINCT {selected} FROM {rows}"

    def median(self, value: str, type_: ColumnType, rows: str) -> str:
        if type_.name == "FLOAT":
            return self.summary(self.percentile(value, 0.5), rows)
        return self.summary(f"PERCENTILE_CONT(CAST({value} AS BIGNUMERIC), BIGNUMERIC '0.5') {self._over}", rows)

    def exact_percentile(self, value: str, type_: ColumnType, rows: str, fraction: Decimal) -> str:
        return self.summary(
            f"PERCENTILE_CONT(CAST({value} AS BIGNUMERIC), BIGNUMERIC '{fraction:f}') {self._over}", rows
        )

    def float_percentile(self, value: str, rows: str, fraction: Decimal) -> str:
        return self.summary(self.percentile(value, fraction), rows)
