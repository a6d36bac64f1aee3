"""The aggregates that measure an assertion, and the measurement that their values make."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import Any

from airflow_dq_provider.metrics import conditions
from airflow_dq_provider.metrics.arguments import compares_instants
from airflow_dq_provider.metrics.binding import BoundAssertion, Reference
from airflow_dq_provider.metrics.catalog import METRICS, Metric, Unit
from airflow_dq_provider.metrics.scope import Operand, Ratio, Scope
from airflow_dq_provider.model.assertion import MetricAssertion, RowAssertion, SqlAssertion
from airflow_dq_provider.model.result import Measurement
from airflow_dq_provider.model.tables import UNSTATED
from airflow_dq_provider.model.values import EXACT, digest, rounded

NOT_FINITE = Measurement(error="the value is NaN, infinite or too large")
SEVERAL_VALUES = Measurement(error="the query must return one column and at most one row, and returns more")
_MOST_DIGITS = 100
_TESTS_OF_SPELLING = ("matches_regex", "not_empty")


@dataclass(frozen=True, slots=True)
class Measure:
    """An aggregate over the scope's rows, or over a ``source`` of its own."""

    value: str | Ratio
    unit: Unit = "count"
    zero_on_no_rows: bool = True
    source: str | None = None
    join: str | None = None
    """What the scan has to join for it. It never adds or removes a row."""
    nans: str | None = None
    """Counts the NaNs among the values, which a minimum or a median would pass over."""
    is_extreme: bool = False
    skips_nan: bool = False

    @property
    def aggregates(self) -> list[str]:
        """What a query selects for ``read``."""
        own = list(self.value) if isinstance(self.value, Ratio) else [self.value]
        return [*own, *filter(None, (self.nans, "COUNT(*)" if self.unit == "query" else None))]

    def read(self, values: Mapping[str, Any]) -> Measurement:
        """The measurement, from the value of each of the aggregates."""
        if self.unit == "query" and values["COUNT(*)"] > 1:
            return SEVERAL_VALUES
        try:
            number, divisor = (
                map(_number, map(values.get, self.value))
                if isinstance(self.value, Ratio)
                else (_number(values[self.value]), Decimal(1))
            )
        except ArithmeticError:
            return Measurement(error="the query must return a number or a boolean")
        if self.nans and values[self.nans]:
            return NOT_FINITE
        if number is None or not divisor:
            return Measurement(Decimal(0) if self.zero_on_no_rows else None)
        if not number.is_finite() or number.adjusted() > _MOST_DIGITS:
            return NOT_FINITE
        exact = EXACT.divide(EXACT.multiply(number, 100 if self.unit == "percentage" else 1), divisor)
        # A minimum of 1e-12 is above zero, and must not be judged as zero.
        return Measurement(rounded(exact) or (exact if self.is_extreme else Decimal(0)))


def _number(value: Any) -> Decimal | None:
    return None if value is None else Decimal(value if isinstance(value, int) else str(value))


def table_scope(
    bound: BoundAssertion, now: datetime | None, partition: str | None = None, *, shared: bool = False
) -> Scope:
    """The real table. With ``shared``, the scan is of the whole partition and each aggregate filters for itself."""
    return Scope(
        bound.dialect,
        bound.dialect.table(bound.table),
        tuple(filter(None, (partition, bound.filter))),
        tuple(Operand(bound.dialect.quoted(column.name), column.type) for column in bound.columns),
        now,
        bound.assertion.timezone,
        bound.filter if shared else None,
    )


def measure(bound: BoundAssertion, scope: Scope) -> Measure:
    """For a row, metric or sql assertion."""
    assertion = bound.assertion
    if isinstance(assertion, MetricAssertion):
        return metric_measure(METRICS[assertion.metric], scope)
    if isinstance(assertion, SqlAssertion):
        # Two rows stand in for several columns: the error is then a result, and not a DMF that cannot be created.
        query = "SELECT 0 UNION ALL SELECT 0" if (assertion.statement.width or 1) > 1 else bound.statement
        return Measure(scope.dialect.any_value("DQ_RESULT"), "query", False, scope.dialect.one_column(query or ""))
    assert isinstance(assertion, RowAssertion)
    join, joined = (
        _joined(bound.reference, scope) if bound.reference and scope.dialect.joins_references else (None, None)
    )
    failing = scope.count(failing_test(assertion, bound, scope, joined))
    if not assertion.threshold.percentage:
        return Measure(failing, join=join)
    every_row = not assertion.exclude_nulls or assertion.topic in conditions.NULL_TESTS
    return Measure(
        Ratio(failing, scope.count(None if every_row else f"{scope.column} IS NOT NULL")), "percentage", join=join
    )


def metric_measure(metric: Metric, scope: Scope) -> Measure:
    of_numbers = metric.unit in ("column", "fraction") and scope.dialect.can_be_nan(scope.type)
    return Measure(
        metric.value(scope),
        metric.unit,
        metric.zero_on_no_rows,
        metric.source(scope) if metric.source else None,
        nans=scope.count(f"NOT ({scope.dialect.is_not_nan(scope.x)})") if of_numbers else None,
        is_extreme=bool(metric.extreme_of),
        skips_nan=metric.skips_nan,
    )


def failing_test(assertion: RowAssertion, bound: BoundAssertion, scope: Scope, holds: str | None = None) -> str:
    """The test that is true of the rows which fail. ``holds`` replaces the SQL of the condition itself."""
    name = assertion.topic
    if name in conditions.NULL_TESTS:
        return f"{scope.column} IS {'NOT ' if name == 'is_null' else ''}NULL"
    holds = holds or _condition_test(assertion, bound, scope)
    # A value that is not among others is NULL rather than FALSE when those hold a NULL.
    fails = f"NOT COALESCE({holds}, FALSE)" if bound.reference else f"NOT ({holds})"
    return (
        f"{scope.column} IS NOT NULL AND {fails}" if assertion.exclude_nulls else f"{scope.column} IS NULL OR {fails}"
    )


def _condition_test(assertion: RowAssertion, bound: BoundAssertion, scope: Scope) -> str:
    sql, operator = scope.dialect, conditions.OPERATORS[assertion.topic]
    if assertion.of_length:
        return operator.test(sql, Operand(sql.length(scope.text), conditions.LENGTH), bound.arguments)
    if compares_instants(assertion, scope.type):
        return operator.test(sql, Operand(sql.epoch_micros(scope.x, scope.type), scope.type), bound.arguments)
    if operator.subject == "equatable":
        return operator.test(sql, scope.keys[0], bound.arguments)
    subject = scope.text if operator.subject in ("text", "length") else scope.x
    if assertion.topic in _TESTS_OF_SPELLING:
        subject = sql.uncollated(subject, scope.type)
    elif operator.subject == "text":
        subject = sql.collated(subject, scope.type)
    test = operator.test(sql, Operand(subject, scope.type), bound.arguments)
    # Most platforms sort NaN above every number, and on all of them it is not zero.
    if assertion.topic.startswith(("greater_than", "is_true")) and sql.can_be_nan(scope.type):
        return f"{test} AND {sql.is_not_nan(subject)}"
    if assertion.topic.startswith("greater_than") and scope.type == UNSTATED:
        return f"{test} AND {scope.text} <> 'NaN'"
    return test


def _joined(reference: Reference, scope: Scope) -> tuple[str, str]:
    """A join to the other table's distinct values, and the test of whether a row found one."""
    own, other = scope.keys[0].sql, reference.column
    if "FLOAT" in (scope.type.name, reference.type.name):
        # Two whole numbers can equal one float, and the join would then double the row for every other assertion.
        other = scope.dialect.as_float(other)
    key = f"DQ_KEY_{digest(own, reference.table, other, length=8)}"
    keys = f"(SELECT DISTINCT {other} AS {key} FROM {reference.table}) AS {key}_ROWS"
    return f"LEFT JOIN {keys} ON {key} = {own}", f"{key} IS NOT NULL"
