"""Redshift's SQL, where it is not PostgreSQL's."""

from __future__ import annotations

from decimal import Decimal

from airflow_dq_provider.adapters.postgres import PostgresDialect
from airflow_dq_provider.adapters.redshift.regex import END_MARK, whole_value, with_groups
from airflow_dq_provider.model.platforms import PLATFORMS
from airflow_dq_provider.model.tables import ColumnType, Family
from airflow_dq_provider.sql import percentiles
from airflow_dq_provider.sql.dialect import Dialect, Path


class RedshiftDialect(PostgresDialect):
    platform = PLATFORMS["redshift"]
    text_type = "VARCHAR(65535)"  # A cast to TEXT, or to VARCHAR without a size, keeps only 256 bytes.
    has_correlated_subqueries = False
    sorts_to_group = False

    computed_once = Dialect.computed_once
    count_if = Dialect.count_if
    upper = Dialect.upper
    lower = Dialect.lower
    can_be_nan = Dialect.can_be_nan

    def text(self, text: str) -> str:
        # A backslash always escapes, and there is no E'...'.
        return Dialect.text(self, text.replace("\\", "\\\\"))

    def pattern(self, regex: str) -> str:
        return self.text(whole_value(regex))

    def search_pattern(self, regex: str) -> str:
        return Dialect.search_pattern(self, regex)  # A plain search could match the end mark.

    def comparable(self, value: str, type_: ColumnType) -> str:
        if type_.family is not Family.TEXT:
            return value
        # A CHAR loses its padding in the cast.
        return f"COLLATE({value if 'varying' in type_.native else self.as_text(value)}, 'case_sensitive')"

    def equatable(self, value: str, type_: ColumnType) -> str:
        return _with_end_mark(value) if type_.family is Family.TEXT else value

    def printed(self, value: str, type_: ColumnType) -> str:
        if type_.family is Family.BOOLEAN:  # Redshift has no such cast.
            return f"CASE {value} WHEN TRUE THEN 'true' WHEN FALSE THEN 'false' END"
        return self.as_text(value)

    def is_not_nan(self, value: str) -> str:
        # As text, since Amazon does not say whether NaN equals itself.
        return f"LOWER(CAST({value} AS VARCHAR)) <> 'nan'"

    def starts_with(self, value: str, part: str) -> str:
        return f"{_with_end_mark(f'LEFT({value}, LENGTH({part}))')} = {_with_end_mark(part)}"

    def ends_with(self, value: str, part: str) -> str:
        return f"{_with_end_mark(f'RIGHT({value}, LENGTH({part}))')} = {_with_end_mark(part)}"

    def matches(self, value: str, pattern: str) -> str:
        return f"REGEXP_COUNT({_with_end_mark(value)}, {pattern}, 1, 'p') > 0"

    def keep_groups(self, value: str, regex: str) -> str:
        return f"REGEXP_REPLACE({value}, {self.text(with_groups(regex))}, '\\\\1', 1, 'p')"

    def is_not_json(self, value: str) -> str:
        return f"NOT CAN_JSON_PARSE({value})"  # IS_VALID_JSON takes only objects.

    def array_length(self, value: str) -> str:
        return f"GET_ARRAY_LENGTH({value})"

    # JSON is read as text, since a path into a SUPER ignores letter case unless the session says otherwise.

    def parse_json(self, text: str) -> str:
        return f"CASE WHEN CAN_JSON_PARSE({text}) THEN {text} END"

    def to_json(self, value: str, type_: ColumnType) -> str:
        return f"JSON_SERIALIZE({value})"

    def json_text(self, json: str, path: Path) -> str:
        if not path:  # Only what is taken out of something loses its quotes.
            json, path = f"'[' || {json} || ']'", [0]
        for step in path:
            if isinstance(step, int):
                json = f"JSON_EXTRACT_ARRAY_ELEMENT_TEXT({json}, {step}, TRUE)"
            else:
                json = f"JSON_EXTRACT_PATH_TEXT({json}, {self.text(step)}, TRUE)"
        return json

    def json_length(self, json: str, path: Path) -> str:
        found = self.json_text(json, path)
        return f"CASE WHEN {found} LIKE '[%' THEN JSON_ARRAY_LENGTH({found}, TRUE) END"

    def epoch_micros(self, value: str, type_: ColumnType, zone: str = "UTC") -> str:
        # It is a float, of which Redshift prints only 15 digits.
        return f"CAST({super().epoch_micros(value, type_)} AS BIGINT)"

    def any_value(self, value: str) -> str:
        return f"ANY_VALUE({value})"

    def total(self, value: str, type_: ColumnType) -> str:
        # The sum of anything narrower has only 19 digits.
        return super().total(value if type_.scale is None else f"CAST({value} AS DECIMAL(38, {type_.scale}))", type_)

    def stddev(self, value: str, type_: ColumnType) -> str:
        return f"STDDEV_SAMP({self.as_float(value)})"

    def median(self, value: str, type_: ColumnType, rows: str) -> str:
        # With 38 digits, MEDIAN cuts its result short. With these it is exact, or the cast fails.
        exact = self.as_float(value) if type_.scale is None else f"CAST({value} AS DECIMAL(36, {type_.scale + 1}))"
        # It cannot share a SELECT with the median of another column, nor with COUNT(DISTINCT ...).
        return self.summary(f"MEDIAN({exact})", rows)

    def exact_percentile(self, value: str, type_: ColumnType, rows: str, fraction: Decimal) -> str:
        exact = self.as_decimal(value, percentiles.decimals_of(type_, fraction), 36)
        return self.summary(self.percentile(exact, fraction), rows)

    def float_percentile(self, value: str, rows: str, fraction: Decimal) -> str:
        return self.summary(self.percentile(value, fraction), rows)


def _with_end_mark(text: str) -> str:
    """Redshift ignores trailing spaces when it compares text, so this puts something after them."""
    return f"({text} || '{END_MARK}')"
