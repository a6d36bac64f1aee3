"""BigQuery's SQL and its types."""

from __future__ import annotations

from decimal import Decimal

from airflow_dq_provider.model.platforms import PLATFORMS
from airflow_dq_provider.model.tables import ColumnType, Family, Table
from airflow_dq_provider.sql import quoting
from airflow_dq_provider.sql.dialect import Dialect

_ESCAPES = str.maketrans({"\\": "\\\\", "\n": "\\n", "\r": "\\r"})
_TYPES = {"TIMESTAMP": "TIMESTAMP_LTZ", "NUMERIC": "NUMERIC(38, 9)", "BIGNUMERIC": "BIGNUMERIC(76, 38)"}


def column_type(native: str) -> ColumnType:
    word = native.partition("<")[0]
    return ColumnType.parse(_TYPES.get(word, word))._replace(native=word)


class BigQueryDialect(Dialect):
    platform = PLATFORMS["bigquery"]
    text_type, float_type = "STRING", "FLOAT64"
    time_types = {"date": "DATE", "naive": "DATETIME", "zoned": "TIMESTAMP"}  # noqa: RUF012
    has_correlated_subqueries = False
    respells_whole_names = False

    def quoted(self, name: str) -> str:
        return "`" + name.translate(_ESCAPES).replace("`", "\\`") + "`"

    def table(self, table: Table) -> str:
        # A column that is named like its table would mean the whole row, which is never NULL.
        clash = table.name.name.lower() in map(str.lower, table.columns)
        return super().table(table) + (" AS DQ_TABLE" if clash else "")

    def text(self, text: str) -> str:
        return "'" + text.translate(_ESCAPES).replace("'", "\\'") + "'"

    def number(self, number: Decimal, type_: ColumnType) -> str:
        digits = quoting.number(number)
        if "." not in digits and abs(number) < 2**63:
            return digits
        # A bare fraction is a float, and would turn a whole number that it is compared with into one.
        return f"{digits}e0" if type_.name == "FLOAT" else f"BIGNUMERIC '{digits}'"

    def pattern(self, regex: str) -> str:
        return self.text(f"^(?:{regex})$")

    def comparable(self, value: str, type_: ColumnType) -> str:
        if type_.family in (Family.ARRAY, Family.STRUCT):  # These cannot be counted distinctly or cast to text.
            return f"IF({value} IS NULL, NULL, TO_JSON_STRING({value}))"
        return f"COLLATE({value}, '')" if type_.family is Family.TEXT else value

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

    def epoch_micros(self, value: str, type_: ColumnType, zone: str = "UTC") -> str:
        return f"UNIX_MICROS({value})" if type_.zoned else f"UNIX_MICROS(TIMESTAMP({value}, 'UTC'))"

    def total(self, value: str, type_: ColumnType) -> str:
        return f"SUM({value})" if type_.name == "FLOAT" else f"SUM(CAST({value} AS BIGNUMERIC))"

    # An exact percentile exists only as a window function.

    def percentile(self, value: str, fraction: float) -> str:
        return f"PERCENTILE_CONT({value}, {fraction}) OVER ()"

    def count_beside_percentile(self, value: str) -> str:
        return f"COUNT({value}) OVER ()"

    def summary(self, expression: str, rows: str) -> str:
        return f"(SELECT {expression} FROM {rows} LIMIT 1)"

    def median(self, value: str, type_: ColumnType, rows: str) -> str:
        if type_.name == "FLOAT":
            return self.summary(self.percentile(value, 0.5), rows)
        return self.summary(f"PERCENTILE_CONT(CAST({value} AS BIGNUMERIC), BIGNUMERIC '0.5') OVER ()", rows)
