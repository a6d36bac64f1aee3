"""The query that shows the rows behind a failure, in the SQL of the table's platform."""

from __future__ import annotations

from datetime import datetime

from airflow_dq_provider.metrics import conditions
from airflow_dq_provider.metrics.binding import BoundAssertion
from airflow_dq_provider.metrics.catalog import METRICS
from airflow_dq_provider.metrics.measure import failing_test, table_scope
from airflow_dq_provider.metrics.scope import Operand, Scope
from airflow_dq_provider.model.assertion import FreshnessAssertion, MetricAssertion, RowAssertion, SchemaAssertion


def failing_rows_query(bound: BoundAssertion, at: datetime, partition: str | None = None) -> str:
    """Selects the rows at fault where single rows are, and otherwise those that the number was made from."""
    assertion, scope = bound.assertion, table_scope(bound, at, partition)
    if bound.statement:
        return bound.statement
    if isinstance(assertion, SchemaAssertion):
        return bound.dialect.describe(bound.table)
    rows = scope.rows
    if isinstance(assertion, FreshnessAssertion) and scope.operands:
        rows = f"{rows} ORDER BY {scope.column} DESC NULLS LAST"
    elif isinstance(assertion, MetricAssertion):
        rows = _metric_rows(assertion, scope)
    elif isinstance(assertion, RowAssertion):
        rows = scope.where(failing_test(assertion, bound, scope))
    return f"SELECT * FROM {rows}"


def _metric_rows(assertion: MetricAssertion, scope: Scope) -> str:
    metric, condition = METRICS[assertion.metric], assertion.condition
    if metric.counted_rows:
        return metric.counted_rows(scope)
    # The limits of a change or a learned condition are not ones that a row's value could be compared with.
    if not metric.extreme_of or assertion.needs_history:
        return scope.rows
    subject = Operand(metric.extreme_of(scope), conditions.LENGTH if metric.unit == "length" else scope.type)
    limits = [scope.dialect.number(limit, subject.type) for limit in conditions.numbers(condition)]
    return scope.where(f"NOT ({conditions.OPERATORS[condition.operator].test(scope.dialect, subject, limits)})")
