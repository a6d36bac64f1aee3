"""Snowflake's SQL. A custom DMF is named by the hash of its body, so a change here makes ``apply`` replace DMFs."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import time
from decimal import Decimal

from airflow_dq_provider.model.names import ObjectName
from airflow_dq_provider.model.platforms import SNOWFLAKE
from airflow_dq_provider.model.tables import NAIVE, UNSTATED, ColumnType, Family, Table
from airflow_dq_provider.sql import percentiles, quoting
from airflow_dq_provider.sql.dialect import Dialect, Path


class SnowflakeDialect(Dialect):
    platform = SNOWFLAKE
    float_type = "FLOAT"
    time_types = {"date": "DATE", "naive": "TIMESTAMP_NTZ", "zoned": "TIMESTAMP_TZ"}  # noqa: RUF012
    most_columns = 2000
    most_digits = 38
    has_qualify = True
    has_hidden_columns = False
    joins_references = False
    converts_zones = True

    def name(self, *parts: str) -> str:
        return quoting.qualified(*parts)

    def shown(self, name: ObjectName) -> str:
        return str(name)

    def text(self, text: str) -> str:
        return quoting.text(text)

    def time_of_day(self, written: str, value: time) -> str:
        return self.text(written)  # Deployed DMFs are named by the hash of this SQL.

    def subquery(self, query: str) -> str:
        return f"({query})"

    def one_column(self, query: str) -> str:
        return f"(SELECT NULL AS DQ_RESULT WHERE FALSE UNION ALL SELECT * FROM (\n{query}\n))"

    def is_among(self, values: Sequence[str], table: str, columns: Sequence[str]) -> str:
        # The alias keeps a name that the other table lacks from silently meaning a column of this one.
        theirs = ", ".join(f"DQ_REF.{column}" for column in columns)
        return f"{self.row(values)} IN (SELECT {theirs} FROM {table} AS DQ_REF)"

    def describe(self, table: Table) -> str:
        return f"DESCRIBE TABLE {table.name}"

    def uncollated(self, value: str, type_: ColumnType) -> str:
        return f"COLLATE({value}, '')" if type_.collation else value

    def parsed(self, text: str, type_name: str) -> str:
        return f"TRY_CAST({text} AS {type_name})"  # Snowflake may evaluate a branch of a CASE that it does not take.

    def as_boolean(self, value: str, type_: ColumnType) -> str:
        # The cast fails on NaN and infinity.
        return super().as_boolean(value, type_) if self.can_be_nan(type_) else f"CAST({value} AS BOOLEAN)"

    def without_nan(self, value: str) -> str:
        return f"NULLIF({value}, CAST('NaN' AS FLOAT))"

    def empty_if_blank(self, value: str) -> str:
        return self.trim(value)  # Deployed DMFs are named by the hash of this SQL.

    def starts_with(self, value: str, part: str) -> str:
        return f"STARTSWITH({value}, {part})"

    def ends_with(self, value: str, part: str) -> str:
        return f"ENDSWITH({value}, {part})"

    def matches(self, value: str, pattern: str) -> str:
        return f"REGEXP_LIKE({value}, {pattern})"

    def keep_groups(self, value: str, regex: str) -> str:
        return f"REGEXP_REPLACE({value}, {self.text(regex)}, '\\\\1')"

    def is_mixed_case(self, value: str) -> str:
        return f"{value} NOT IN (UPPER({value}), LOWER({value}), INITCAP({value}))"

    def is_not_a_number(self, value: str) -> str:
        return f"TRY_TO_NUMBER({value}) IS NULL"

    def is_not_json(self, value: str) -> str:
        return f"TRY_PARSE_JSON({value}) IS NULL"

    def parse_json(self, text: str) -> str:
        return f"TRY_PARSE_JSON({text})"

    def is_unparsable(self, text: str) -> str:
        return self.is_not_json(text)

    def to_json(self, value: str, type_: ColumnType) -> str:
        return value if type_.name == "VARIANT" else f"CAST({value} AS VARIANT)"

    def json_text(self, json: str, path: Path) -> str:
        return self.as_text(self._json_at(json, path))

    def json_length(self, json: str, path: Path) -> str:
        found = self._json_at(json, path)
        return f"CASE TYPEOF({found}) WHEN 'ARRAY' THEN ARRAY_SIZE({found}) END"

    def _json_at(self, json: str, path: Path) -> str:
        for step in path:
            json = f"GET({json}, {step if isinstance(step, int) else self.text(step)})"
        return json

    def wall_clock(self, value: str, zone: str) -> str:
        return f"CAST(CONVERT_TIMEZONE({self.zone(zone)}, {value}) AS TIMESTAMP_NTZ)"

    def micros_in_zone(self, value: str, zone: str) -> str:
        return self.epoch_micros(value, NAIVE, zone)

    def from_micros(self, micros: str) -> str:
        return f"TO_TIMESTAMP_LTZ({micros}, 6)"

    def as_instant(self, value: str) -> str:
        return self.from_micros(self.epoch_micros(value, UNSTATED))

    def epoch_micros(self, value: str, type_: ColumnType, zone: str = "UTC") -> str:
        if type_.family is Family.DATE:
            value = f"CAST({value} AS TIMESTAMP_NTZ)"
        elif type_ == UNSTATED:
            value = f"DATEADD(SECOND, 0, {value})"  # It may be a DATE, which has no microseconds.
        if zone != "UTC" and not type_.zoned:
            value = f"CONVERT_TIMEZONE({self.text(zone)}, 'UTC', {value})"
        return f"DATE_PART(EPOCH_MICROSECOND, {value})"

    def count_if(self, test: str) -> str:
        return f"COALESCE(COUNT_IF({test}), 0)"  # COUNT_IF is NULL over no rows.

    def stddev(self, value: str, type_: ColumnType) -> str:
        # Exact squares overflow on a large table.
        return f"STDDEV({value if type_.name == 'FLOAT' else self.as_float(value)})"

    def median(self, value: str, type_: ColumnType, rows: str) -> str:
        return f"MEDIAN({value})"

    def exact_percentile(self, value: str, type_: ColumnType, rows: str, fraction: Decimal) -> str:
        # The result has only three decimals more than the values.
        return self.percentile(self.as_decimal(value, percentiles.decimals_of(type_, fraction)), fraction)
