"""The query that shows the rows behind a failure, in the SQL of the table's platform."""

from __future__ import annotations

import re
from dataclasses import replace
from datetime import datetime

from airflow_dq_provider.metrics import conditions
from airflow_dq_provider.metrics.arguments import literal
from airflow_dq_provider.metrics.binding import BoundAssertion
from airflow_dq_provider.metrics.catalog import METRICS
from airflow_dq_provider.metrics.comparisons import BothSides
from airflow_dq_provider.metrics.comparisons_distribution import widest_gaps_query
from airflow_dq_provider.metrics.comparisons_keyed import differing_keys_query
from airflow_dq_provider.metrics.comparisons_metric import both_values_query
from airflow_dq_provider.metrics.measure import failing_expression, failing_test, statement_of, table_scope
from airflow_dq_provider.metrics.reading import any_of
from airflow_dq_provider.metrics.scope import Operand, Scope
from airflow_dq_provider.model.assertion import (
    ComparisonAssertion,
    DmfAssertion,
    ExpressionAssertion,
    FreshnessAssertion,
    MetricAssertion,
    NumberAssertion,
    RowAssertion,
    SchemaAssertion,
)

_UPPER_BOUNDS = ("less_than", "less_than_or_equal_to")
_LOWER_BOUNDS = ("greater_than", "greater_than_or_equal_to")


def failing_rows_query(bound: BoundAssertion, at: datetime, partition: str | None = None) -> str:
    """Selects the rows at fault where single rows are, and otherwise those that the number was made from."""
    assertion, scope = bound.assertion, table_scope(bound, at, partition)
    if bound.statement:
        return statement_of(bound, scope)
    if isinstance(assertion, ComparisonAssertion):
        return _comparison_query(assertion, [scope, *(table_scope(side, at) for side in bound.sides[1:])])
    if isinstance(assertion, SchemaAssertion):
        return bound.dialect.describe(bound.table)
    rows = scope.rows
    if isinstance(assertion, FreshnessAssertion) and scope.operands:
        unreadable_first = f"{scope.unreadable} DESC, " if scope.unreadable else ""
        rows = f"{rows} ORDER BY {unreadable_first}{scope.column} DESC NULLS LAST"
    elif isinstance(assertion, MetricAssertion):
        rows = _metric_rows(assertion.metric, assertion, scope)
    elif isinstance(assertion, RowAssertion):
        rows = scope.where(failing_test(assertion, bound, scope))
    elif isinstance(assertion, ExpressionAssertion):
        plain = replace(scope, table=bound.dialect.table(bound.table), holds=bound.predicate, own_filter=bound.filter)
        rows = plain.where(plain.kept(failing_expression(assertion, plain)))  # The filter may guard it from an error.
    elif isinstance(assertion, DmfAssertion) and bound.predicate:
        rows = scope.where(f"NOT {bound.predicate}")
    elif isinstance(assertion, DmfAssertion) and (name := metric_behind(assertion, scope)):
        rows = _metric_rows(name, assertion, scope)
    return f"SELECT * FROM {rows}"


def _comparison_query(assertion: ComparisonAssertion, scopes: list[Scope]) -> str:
    if assertion.compares == "metric":
        return both_values_query(assertion, scopes)
    if assertion.compares == "key":
        return differing_keys_query(BothSides(*scopes), assertion)
    return widest_gaps_query(BothSides(*scopes), assertion.fields[0].text)


def metric_behind(assertion: DmfAssertion, scope: Scope) -> str | None:
    """Return the metric that looks at the same rows as a system DMF, if one is known to."""
    name = re.sub("_percent$", "_count", assertion.system_name.lower())
    metric = METRICS.get(name)
    if not metric or not (metric.system or metric.extreme_of) or not scope.operands:
        return None
    fits = len(scope.operands) == 1 and (not metric.accepts or scope.type.family in metric.accepts)
    return name if fits or name == "duplicate_count" else None


def _metric_rows(name: str, assertion: NumberAssertion, scope: Scope) -> str:
    metric = METRICS[name]
    # The limits of a change or a learned condition are not ones that a row's value could be compared with.
    operator = None if assertion.uses_earlier_values else assertion.condition.operator
    if name == "unique_percentage" and operator in _UPPER_BOUNDS:
        return scope.rows  # There are too few repeated values, so those are not the ones at fault.
    if metric.counted_rows:
        return metric.counted_rows(scope)
    if not metric.extreme_of:
        unreadable = any_of(scope.unreadable, scope.unplaced)
        return f"{scope.rows} ORDER BY CASE WHEN {unreadable} THEN 0 ELSE 1 END" if unreadable else scope.rows
    subject = Operand(metric.extreme_of(scope), conditions.LENGTH if metric.unit == "length" else scope.type)
    written = (literal(limit, subject.type, scope.timezone, scope.dialect) for limit in assertion.condition.values)
    limits = list(filter(None, written))
    if len(limits) < len(assertion.condition.values):  # Seconds since 1970, for a column of times.
        operator = None
    test = _extreme_test(subject, operator, limits, scope, is_max=name.startswith("max"))
    if scope.dialect.can_be_nan(subject.type):  # One NaN makes the result an error.
        test = f"{test} OR NOT ({scope.dialect.is_not_nan(subject.sql)})"
    return scope.where(test)


def _extreme_test(subject: Operand, operator: str | None, limits: list[str], scope: Scope, *, is_max: bool) -> str:
    """Return the test for the rows behind a failed maximum, or minimum.

    Each row above the upper bound of a maximum is at fault. No row is for being below its lower bound, and there, as
    for any other condition, the rows to see are those that hold the maximum.
    """
    if operator in (_UPPER_BOUNDS if is_max else _LOWER_BOUNDS):
        return f"NOT ({conditions.OPERATORS[operator].test(scope.dialect, subject, limits)})"
    holds_it = f"{subject.sql} = (SELECT {'MAX' if is_max else 'MIN'}({subject.sql}) FROM {scope.rows})"
    if operator not in ("between", "equal_to"):
        return holds_it
    return f"{subject.sql} {f'> {limits[-1]}' if is_max else f'< {limits[0]}'} OR {holds_it}"
