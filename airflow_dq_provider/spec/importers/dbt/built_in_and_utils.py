"""dbt's own four tests, and those of dbt_utils that one of our assertions counts alike."""

from __future__ import annotations

from typing import Any

from airflow_dq_provider.spec.importers.dbt.generic import (
    Entry,
    Scope,
    Translation,
    among,
    each_group,
    each_row,
    each_value,
    may_hold_or,
    null_test,
    repeated_values,
    require,
    within,
)

DISTINCT = {"type": "distinct_count"}


def _not_null(scope: Scope, column_name: str) -> Entry:
    return null_test(scope, column_name, "is_not_null")


def _unique(scope: Scope, column_name: str) -> Entry:
    return repeated_values(scope.fields([column_name]), exclude_nulls=True)


def _accepted_values(scope: Scope, column_name: str, values: Any, quote: Any = True) -> Entry:
    return among(scope, column_name, "in", values, quote, failure_threshold=DISTINCT)


def _relationships(scope: Scope, column_name: str, to: str, field: str) -> Entry:
    condition = {"type": "references", "entity": scope.entity(to), "field": scope.fields([field])[0]}
    return each_value(scope.fields([column_name])[0], condition)


def _relationships_where(
    scope: Scope, column_name: str, to: str, field: str, from_condition: str | None = None, to_condition: str = "1=1"
) -> Entry:
    require(to_condition == "1=1" and not may_hold_or(from_condition))
    return _relationships(scope, column_name, to, field) | {"filters": from_condition}


def _not_accepted_values(scope: Scope, column_name: str, values: Any, quote: Any = True) -> Entry:
    return among(scope, column_name, "not_in", values, quote, failure_threshold=DISTINCT)


def _unique_combination_of_columns(scope: Scope, combination_of_columns: Any, quote_columns: Any = False) -> Entry:
    return repeated_values(scope.fields(combination_of_columns, quote=quote_columns), exclude_nulls=False)


def _expression_is_true(_: Scope, expression: str, column_name: str | None = None) -> Entry:
    return each_row(str(expression) if column_name is None else f"{column_name} {expression}")


def _accepted_range(
    scope: Scope, column_name: str, min_value: Any = None, max_value: Any = None, inclusive: Any = True
) -> Entry:
    return within(scope, column_name, min_value, max_value, not inclusive)


def _not_empty_string(_: Scope, column_name: str, trim_whitespace: Any = True) -> Entry:
    # The database's own TRIM, which on some takes more than spaces.
    return each_row(f"trim({column_name}) <> ''" if trim_whitespace == 1 else f"{column_name} <> ''")


def _at_least_one(scope: Scope, column_name: str, group_by_columns: Any = None) -> Entry:
    return each_group(scope, f"count({column_name}) > 0", group_by_columns)


def _not_constant(scope: Scope, column_name: str, group_by_columns: Any = None) -> Entry:
    return each_group(scope, f"count(DISTINCT {column_name}) <> 1", group_by_columns)


def _not_null_proportion(
    scope: Scope, column_name: str, at_least: Any, at_most: Any = 1, group_by_columns: Any = None
) -> Entry:
    # Multiplying keeps the digits that a division would lose.
    holds = f"count({column_name}) BETWEEN ({at_least}) * count(*) AND ({at_most}) * count(*)"
    return each_group(scope, holds, group_by_columns)


TRANSLATIONS: dict[str, Translation] = {
    "dbt.not_null": _not_null,
    "dbt.unique": _unique,
    "dbt.accepted_values": _accepted_values,
    "dbt.relationships": _relationships,
    "dbt_utils.accepted_range": _accepted_range,
    "dbt_utils.at_least_one": _at_least_one,
    "dbt_utils.expression_is_true": _expression_is_true,
    "dbt_utils.not_accepted_values": _not_accepted_values,
    "dbt_utils.not_constant": _not_constant,
    "dbt_utils.not_empty_string": _not_empty_string,
    "dbt_utils.not_null_proportion": _not_null_proportion,
    "dbt_utils.relationships_where": _relationships_where,
    "dbt_utils.unique_combination_of_columns": _unique_combination_of_columns,
}
