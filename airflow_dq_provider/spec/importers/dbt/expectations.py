"""The tests of dbt_expectations that one of our assertions counts alike."""

from __future__ import annotations

from typing import Any

from airflow_dq_provider.spec.importers.dbt.built_in_and_utils import DISTINCT
from airflow_dq_provider.spec.importers.dbt.generic import (
    Entry,
    Scope,
    Translation,
    all_of,
    among,
    between_sql,
    each_group,
    each_row,
    listed,
    may_hold_or,
    null_test,
    repeated_values,
    require,
    within,
)

_FINDS = {
    "duckdb": "regexp_matches({column}, '{regex}')",
    "postgres": "coalesce({column} ~ '{regex}', false)",
    "snowflake": "regexp_instr({column}, '{regex}') > 0",
}
"""By dbt's adapter, SQL that finds a pattern as the package does. The pattern is in the database's own syntax."""


def _is(operator: str) -> Translation:
    def translate(scope: Scope, column_name: str, row_condition: str | None = None) -> Entry:
        return null_test(scope, column_name, operator, row_condition)

    return translate


def _between(*, length: bool) -> Translation:
    def translate(
        scope: Scope,
        column_name: str,
        min_value: Any = None,
        max_value: Any = None,
        row_condition: str | None = None,
        strictly: Any = False,
    ) -> Entry:
        return within(scope, column_name, min_value, max_value, strictly, row_condition, length=length)

    return translate


def _length_equal(scope: Scope, column_name: str, value: Any, row_condition: str | None = None) -> Entry:
    return within(scope, column_name, value, value, False, row_condition, length=True)


def _in_set(operator: str, **keys: Any) -> Translation:
    def translate(
        scope: Scope, column_name: str, value_set: Any, quote_values: Any = True, row_condition: str | None = None
    ) -> Entry:
        entry = among(scope, column_name, operator, value_set, quote_values, filters=row_condition, **keys)
        values = entry["condition"]["value"]
        # The package joins to the set, and so counts a row once for each time that its value is listed.
        require(operator == "in" or len(set(values)) == len(values))
        return entry

    return translate


def _regex(*, negated: bool) -> Translation:
    def translate(scope: Scope, column_name: str, regex: str, row_condition: str | None = None) -> Entry:
        require(scope.adapter in _FINDS and scope.field(column_name))
        finds = _FINDS[scope.adapter].format(column=column_name, regex=regex)
        return each_row(f"NOT ({finds})" if negated else finds, row_condition)

    return translate


def _like(operator: str) -> Translation:
    def translate(_: Scope, column_name: str, like_pattern: str, row_condition: str | None = None) -> Entry:
        return each_row(f"{column_name} {operator} '{like_pattern}'", row_condition)

    return translate


def _like_list(operator: str) -> Translation:
    def translate(
        _: Scope, column_name: str, like_pattern_list: Any, match_on: str = "any", row_condition: str | None = None
    ) -> Entry:
        tests = [f"{column_name} {operator} '{pattern}'" for pattern in listed(like_pattern_list)]
        return each_row((" AND " if match_on == "all" else " OR ").join(tests), row_condition)

    return translate


def _unique(scope: Scope, column_name: str, row_condition: str | None = None) -> Entry:
    return _compound_unique(scope, [column_name], row_condition=row_condition)


def _compound_unique(
    scope: Scope, column_list: Any, ignore_row_if: str = "all_values_are_missing", row_condition: str | None = None
) -> Entry:
    require(not may_hold_or(row_condition))
    fields = scope.fields(column_list)
    if ignore_row_if == "any_value_is_missing" or len(fields) == 1:
        return repeated_values(fields, exclude_nulls=True, filters=row_condition)
    any_present = " OR ".join(f"{column} IS NOT NULL" for column in column_list)
    return repeated_values(fields, exclude_nulls=False, filters=all_of(row_condition, any_present))


def _pair_greater(
    _: Scope,
    column_A: str,  # noqa: N803
    column_B: str,  # noqa: N803
    or_equal: Any = False,
    row_condition: str | None = None,
) -> Entry:
    return each_row(f"{column_A} {'>=' if or_equal else '>'} {column_B}", row_condition)


def _pair_equal(_: Scope, column_A: str, column_B: str, row_condition: str | None = None) -> Entry:  # noqa: N803
    return each_row(f"{column_A} = {column_B}", row_condition)


def _aggregate_between(aggregate: str) -> Translation:
    def translate(
        scope: Scope,
        column_name: str | None = None,
        min_value: Any = None,
        max_value: Any = None,
        group_by: Any = None,
        row_condition: str | None = None,
        strictly: Any = False,
    ) -> Entry:
        holds = between_sql(aggregate.format(column_name), min_value, max_value, strictly)
        return each_group(scope, holds, group_by, row_condition)

    return translate


def _aggregate_compared(comparison: str) -> Translation:
    def translate(
        scope: Scope, value: Any, column_name: str | None = None, group_by: Any = None, row_condition: str | None = None
    ) -> Entry:
        return each_group(scope, f"{comparison.format(column_name)} {value}", group_by, row_condition)

    return translate


# The package answers the tests below while dbt compiles, so their compiled SQL would not see a later change.


def _schema(kind: str, **condition: Any) -> Entry:
    return {"type": "schema", "condition": {"type": kind, **condition}}


def _column_exists(scope: Scope, column_name: str, column_index: int | None = None) -> Entry:
    position = {"position": column_index} if column_index else {}
    return _schema("contains", columns=[{"name": scope.fields([column_name])[0], **position}])


def _column_type(scope: Scope, column_name: str, column_type: str) -> Entry:
    column = {"name": scope.fields([column_name])[0], "exact_type": column_type, "optional": True}
    return _schema("contains", columns=[column])


def _columns(kind: str) -> Translation:
    def translate(scope: Scope, column_list: Any, transform: str = "upper") -> Entry:
        require(transform in ("upper", "lower"))
        if kind == "forbidden":
            return _schema("contains", forbidden=scope.fields(column_list))
        return _schema(kind, columns=[{"name": name} for name in scope.fields(column_list)])

    return translate


_BY_NAME: dict[str, Translation] = {
    "column_values_to_be_null": _is("is_null"),
    "column_values_to_not_be_null": _is("is_not_null"),
    "column_values_to_be_between": _between(length=False),
    "column_value_lengths_to_be_between": _between(length=True),
    "column_value_lengths_to_equal": _length_equal,
    "column_values_to_be_in_set": _in_set("in", exclude_nulls=False),
    "column_values_to_not_be_in_set": _in_set("not_in"),
    "column_distinct_values_to_be_in_set": _in_set("in", exclude_nulls=False, failure_threshold=DISTINCT),
    "column_values_to_match_regex": _regex(negated=False),
    "column_values_to_not_match_regex": _regex(negated=True),
    "column_values_to_match_like_pattern": _like("LIKE"),
    "column_values_to_not_match_like_pattern": _like("NOT LIKE"),
    "column_values_to_match_like_pattern_list": _like_list("LIKE"),
    "column_values_to_not_match_like_pattern_list": _like_list("NOT LIKE"),
    "column_values_to_be_unique": _unique,
    "compound_columns_to_be_unique": _compound_unique,
    "column_pair_values_A_to_be_greater_than_B": _pair_greater,
    "column_pair_values_to_be_equal": _pair_equal,
    "table_row_count_to_be_between": _aggregate_between("count(*)"),
    "column_min_to_be_between": _aggregate_between("min({})"),
    "column_max_to_be_between": _aggregate_between("max({})"),
    "column_mean_to_be_between": _aggregate_between("avg({})"),
    "column_sum_to_be_between": _aggregate_between("sum({})"),
    "column_stdev_to_be_between": _aggregate_between("stddev({})"),
    "column_unique_value_count_to_be_between": _aggregate_between("count(DISTINCT {})"),
    "table_row_count_to_equal": _aggregate_compared("count(*) ="),
    "column_distinct_count_to_equal": _aggregate_compared("count(DISTINCT {}) ="),
    "column_distinct_count_to_be_greater_than": _aggregate_compared("count(DISTINCT {}) >"),
    "column_distinct_count_to_be_less_than": _aggregate_compared("count(DISTINCT {}) <"),
    "column_to_exist": _column_exists,
    "column_values_to_be_of_type": _column_type,
    "table_columns_to_contain_set": _columns("contains"),
    "table_columns_to_match_set": _columns("exact_match"),
    "table_columns_to_not_contain_set": _columns("forbidden"),
}
TRANSLATIONS = {f"dbt_expectations.expect_{name}": translation for name, translation in _BY_NAME.items()}
