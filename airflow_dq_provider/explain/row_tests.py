"""Says of each row whether it is behind a failure, for the assertions where single rows are."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from airflow_dq_provider.adapters.base import Adapter
from airflow_dq_provider.metrics import conditions
from airflow_dq_provider.metrics.arguments import literal
from airflow_dq_provider.metrics.binding import BoundAssertion
from airflow_dq_provider.metrics.catalog import METRICS, Metric
from airflow_dq_provider.metrics.failing_rows import metric_behind
from airflow_dq_provider.metrics.grouping import group_keys
from airflow_dq_provider.metrics.measure import failing_expression, failing_test, reference_join
from airflow_dq_provider.metrics.reading import any_of
from airflow_dq_provider.metrics.scope import Operand, Scope
from airflow_dq_provider.model.assertion import (
    DmfAssertion,
    ExpressionAssertion,
    MetricAssertion,
    NumberAssertion,
    RowAssertion,
)
from airflow_dq_provider.model.bounds import Condition
from airflow_dq_provider.model.result import Verdict

_RANGES, _LIMITS = ("between", "equal_to"), ("greater_than", "less_than")


class RowTest(NamedTuple):
    sql: str
    """True on the failing rows."""
    joins: tuple[str, ...] = ()


def metric_of(bound: BoundAssertion, scope: Scope) -> str | None:
    """Return the name of the assertion's metric, or of the one that does what its system DMF does."""
    assertion = bound.assertion
    if isinstance(assertion, DmfAssertion):
        return metric_behind(assertion, scope)
    return assertion.metric if isinstance(assertion, MetricAssertion) else None


def row_test(bound: BoundAssertion, scope: Scope, verdict: Verdict, adapter: Adapter) -> RowTest | None:
    """Return None if no row is at fault by itself, as when a mean is off or a count is too low."""
    assertion = bound.assertion
    if isinstance(assertion, RowAssertion):
        if bound.reference and scope.dialect.joins_references:
            join, is_found = reference_join(bound.reference, scope)
            return RowTest(failing_test(assertion, bound, scope, is_found), (join,))
        return RowTest(failing_test(assertion, bound, scope))
    if isinstance(assertion, ExpressionAssertion):
        return RowTest(failing_expression(assertion, scope))
    if isinstance(assertion, DmfAssertion) and bound.predicate:
        return RowTest(f"NOT {bound.predicate}")
    if not isinstance(assertion, NumberAssertion) or not (name := metric_of(bound, scope)):
        return None
    metric, is_low = METRICS[name], is_too_low(assertion, verdict)
    test = None
    if name == "unique_percentage" and is_low:
        test = f"{_is_repeated(bound, scope)} OR {scope.column} IS NULL"
    elif metric.of_copies and not is_low:
        test = _is_repeated(bound, scope) + (f" AND {scope.present}" if scope.skips_nulls else "")
    elif metric.counted_test and not is_low:
        test = counted_test(metric, scope, adapter)
    elif metric.extreme_of and not assertion.uses_earlier_values:
        test = _is_beyond_bound(metric, _broken_condition(assertion, verdict), scope, is_min=name.startswith("min"))
    return RowTest(any_of(f"({test})", scope.unreadable) or test) if test else None


def counted_test(metric: Metric, scope: Scope, adapter: Adapter) -> str:
    """Return the test for the rows that a metric counts.

    The limits for outliers are read first, in one scan. As subqueries they would take two in each statement.
    """
    assert metric.counted_test
    sql, counts = scope.dialect, metric.counted_test
    limits: dict[str, str] = {}
    naming = sql.in_groups([], lambda limit: limits.setdefault(limit, f"DQ_LIMIT{len(limits)}"))
    test = counts(replace(scope, dialect=naming))
    if not limits:
        return test
    selected = ", ".join(f"{limit} AS {name}" for limit, name in limits.items())
    row = next(iter(adapter.query(f"SELECT * FROM {sql.summary(selected, scope.rows)} AS DQ_LIMITS")), {})
    values = {
        limit: sql.as_float("NULL" if row.get(name) is None else sql.text(repr(float(row[name]))))
        for limit, name in limits.items()
    }
    return counts(replace(scope, dialect=sql.in_groups([], values.__getitem__)))


def is_too_low(assertion: NumberAssertion, verdict: Verdict) -> bool:
    """Whether the value is below its bounds, or has fallen. With groups, it is that of the worst."""
    value = verdict.groups[0].value if verdict.groups else verdict.value
    if assertion.learned:
        return value is not None and verdict.lower is not None and value < verdict.lower
    if assertion.change:
        return value is not None and value < 0
    condition = _broken_condition(assertion, verdict)
    if condition.operator.startswith(_LIMITS):
        return condition.operator.startswith("greater_than")
    lowest = condition.values[0].number if condition.operator in _RANGES else None
    return value is not None and lowest is not None and value < lowest


def direction_of(assertion: NumberAssertion, verdict: Verdict) -> int:
    """Return 1 if the value is above fixed or learned bounds, -1 if below, and 0 if the verdict does not tell."""
    is_bounded = assertion.learned or _broken_condition(assertion, verdict).operator.startswith((*_RANGES, *_LIMITS))
    if verdict.groups or assertion.change or not is_bounded:
        return 0
    return -1 if is_too_low(assertion, verdict) else 1


def _broken_condition(assertion: NumberAssertion, verdict: Verdict) -> Condition:
    return assertion.warn if verdict.only_warns and assertion.warn else assertion.condition


def _is_repeated(bound: BoundAssertion, scope: Scope) -> str:
    sql = scope.dialect
    groups = (Operand(sql.equatable(*key), key.type) for key in group_keys(bound))
    keys = [sql.window_key(*key) for key in (*groups, *scope.keys)]
    if scope.own_filter:
        keys.append(f"CASE WHEN {scope.own_filter} THEN 1 ELSE 0 END")
    return f"COUNT(*) OVER (PARTITION BY {', '.join(keys)}) > 1"


def _is_beyond_bound(metric: Metric, condition: Condition, scope: Scope, *, is_min: bool) -> str | None:
    """Return the test for the rows below the bound of a minimum, or above that of a maximum."""
    assert metric.extreme_of
    subject = Operand(metric.extreme_of(scope), conditions.LENGTH if metric.unit == "length" else scope.type)
    limits = [literal(one, subject.type, scope.timezone, scope.dialect) or "" for one in condition.values]
    if not limits or not all(limits):
        return None
    if condition.operator in _RANGES:
        return f"{subject.sql} < {limits[0]}" if is_min else f"{subject.sql} > {limits[-1]}"
    if condition.operator.startswith("greater_than" if is_min else "less_than"):
        return f"NOT ({conditions.OPERATORS[condition.operator].test(scope.dialect, subject, limits)})"
    return None
