"""The aggregates that measure an assertion, and the measurement that their values make."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from decimal import Decimal
from typing import Any

from airflow_dq_provider.metrics import conditions
from airflow_dq_provider.metrics.arguments import compares_instants
from airflow_dq_provider.metrics.binding import BoundAssertion, Reference
from airflow_dq_provider.metrics.catalog import METRICS, Metric, Unit
from airflow_dq_provider.metrics.comparisons import BothSides
from airflow_dq_provider.metrics.comparisons_distribution import distance
from airflow_dq_provider.metrics.comparisons_keyed import differing_keys
from airflow_dq_provider.metrics.reading import any_of
from airflow_dq_provider.metrics.scope import Operand, Ratio, Scope
from airflow_dq_provider.metrics.time_filters import time_filter
from airflow_dq_provider.model.assertion import (
    AggregateAssertion,
    ComparisonAssertion,
    EachRowAssertion,
    ExpressionAssertion,
    MetricAssertion,
    RowAssertion,
    SqlAssertion,
)
from airflow_dq_provider.model.result import Measurement
from airflow_dq_provider.model.tables import UNSTATED, Family
from airflow_dq_provider.model.values import EXACT, counted, digest, rounded

NOT_FINITE = Measurement(error="the value is NaN, infinite or too large")
SEVERAL_VALUES = Measurement(error="the query must return one column and at most one row, but it returns more")
_MOST_DIGITS = 100
_TESTS_OF_SPELLING = (*conditions.REGEX_TESTS, "not_empty", "not_blank")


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
    unreadable: str | None = None
    """Counts the rows with a value that ``path`` or ``read_as`` cannot read. One makes the result an error."""
    zone: str | None = None
    """That of ``Measurement``."""

    @property
    def aggregates(self) -> list[str]:
        """What a query selects for ``read``."""
        own = list(self.value) if isinstance(self.value, Ratio) else [self.value]
        return [*own, *filter(None, (self.nans, self.unreadable, "COUNT(*)" if self.unit == "query" else None))]

    def read(self, values: Mapping[str, Any]) -> Measurement:
        """The measurement, from the value of each of the aggregates."""
        if self.unreadable and values[self.unreadable]:
            return Measurement(error=unreadable_error(values[self.unreadable]))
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
        return Measurement(rounded(exact) or (exact if self.is_extreme else Decimal(0)), zone=self.zone)


def unreadable_error(rows: Any) -> str:
    return f"{counted(int(rows), 'row')} with a value that cannot be read as path or read_as says"


def _number(value: Any) -> Decimal | None:
    return None if value is None else Decimal(value if isinstance(value, int) else str(value))


def table_scope(
    bound: BoundAssertion, now: datetime | None, partition: str | None = None, *, shared: bool = False, periods: int = 1
) -> Scope:
    """Return the scope for querying the assertion's own table, with its filter, window and partition.

    With ``shared``, the scan covers the whole partition and each aggregate applies the filter itself. With ``per``, the
    rows to check are those of the latest complete ``periods``.
    """
    assertion, sql, own = bound.assertion, bound.dialect, bound.filter
    if bound.time_column:
        assert now, "a DMF has no window"
        in_time = time_filter(assertion, bound.time_column, sql, now, periods)
        own = f"({in_time} AND {own})" if own else in_time
    scope = Scope(
        sql,
        sql.table(bound.table),
        tuple(filter(None, (partition, own))),
        (),
        now,
        assertion.timezone,
        own if shared else None,
        unplaced=bound.time_column.unreadable if bound.time_column else None,
    )
    measured = assertion.ours if isinstance(assertion, ComparisonAssertion) else assertion
    if isinstance(measured, MetricAssertion):
        skips_nulls = measured.exclude_nulls and METRICS[measured.metric].unit == "percentage"
        scope = replace(scope, skips_nulls=skips_nulls, percentile=measured.percentile, period=measured.period)
    elif isinstance(assertion, ExpressionAssertion):
        scope = replace(scope, holds=bound.predicate)
        if assertion.expression.has_query:  # Few platforms take a correlated subquery inside an aggregate.
            rows = f"(SELECT *, {scope.holds} AS DQ_HOLDS FROM {scope.table}) AS {sql.quoted(bound.table.name.name)}"
            scope = replace(scope, table=rows, holds="DQ_HOLDS")
    return with_columns(scope, bound, [sql.quoted(column.name) for column in bound.columns])


def with_columns(scope: Scope, bound: BoundAssertion, columns: Sequence[str]) -> Scope:
    """Return the scope with the checked values read from the given columns, such as those of a DMF's argument."""
    values = bound.values_in(columns)
    return replace(
        scope,
        operands=tuple(Operand(value.sql, value.type) for value in values),
        unreadable=any_of(*(value.unreadable for value in values)),
        elements=values[0].elements if values else None,
    )


def statement_of(bound: BoundAssertion, scope: Scope) -> str:
    """Return a user's query, with the scope's rows for ``dq_table``."""
    return f"(SELECT * FROM {scope.rows})".join(bound.around_rows) or bound.statement or ""


def measure(bound: BoundAssertion, scope: Scope) -> Measure:
    """Return the aggregates that measure a row, metric, aggregate, sql or comparison assertion."""
    return _up_to(bound.assertion.limit, _without_limit(bound, scope))


def _up_to(limit: int | None, counting: Measure) -> Measure:
    return replace(counting, value=f"LEAST({counting.value}, {limit})") if limit else counting


def repeats_measure(assertion: MetricAssertion, scope: Scope) -> Measure | None:
    """For a metric of repeated values, return its aggregates over ``copies``, from which rows can be counted too."""
    metric = METRICS[assertion.metric]
    if not metric.of_copies:
        return None
    unreadable = "SUM(DQ_UNREADABLE)" if scope.unreadable or scope.unplaced else None
    return _up_to(assertion.limit, Measure(metric.of_copies(scope), metric.unit, unreadable=unreadable))


def _without_limit(bound: BoundAssertion, scope: Scope) -> Measure:
    assertion = bound.assertion
    if isinstance(assertion, ComparisonAssertion):
        return comparison_measure(assertion, scope, table_scope(bound.sides[1], scope.now))
    if isinstance(assertion, MetricAssertion):
        return metric_measure(METRICS[assertion.metric], scope)
    if isinstance(assertion, SqlAssertion):
        return replace(_query_measure(assertion, bound, scope), unreadable=_unreadable_apart(scope))
    unplaced = scope.count(scope.unplaced) if scope.unplaced else None
    if isinstance(assertion, AggregateAssertion):
        assert bound.predicate
        assert not scope.own_filter, "a user's aggregate cannot apply a filter for itself"
        return Measure(bound.predicate, "expression", False, unreadable=unplaced)
    assert isinstance(assertion, EachRowAssertion)
    join = None
    if isinstance(assertion, RowAssertion):
        reference = bound.reference if scope.dialect.joins_references else None
        join, joined = reference_join(reference, scope) if reference else (None, None)
        test = failing_test(assertion, bound, scope, joined)
        failing = (
            _values_where(test, assertion, scope) if assertion.threshold.type == "distinct_count" else scope.count(test)
        )
    else:
        failing = scope.count(failing_expression(assertion, scope), guarded=True)
    if not assertion.threshold.percentage:
        return Measure(failing, join=join, unreadable=unplaced)
    return Measure(Ratio(failing, considered(assertion, scope)), "percentage", join=join, unreadable=unplaced)


def _values_where(test: str, assertion: RowAssertion, scope: Scope) -> str:
    """Return the aggregate that counts the distinct failing values. NULL and unreadable values together add one."""
    values = f"COUNT(DISTINCT {scope.kept(f'CASE WHEN {test} THEN {scope.keys[0].sql} END')})"
    if assertion.exclude_nulls and assertion.topic != "is_not_null" and not scope.unreadable:
        return values
    return f"({values} + LEAST({scope.count(f'{scope.column} IS NULL AND ({test})')}, 1))"


def considered(assertion: EachRowAssertion, scope: Scope) -> str:
    """Return the aggregate that counts the rows which are not passed over for being NULL."""
    all_count = assertion.threshold.type == "percentage_of_all_rows"
    if all_count or not assertion.exclude_nulls or assertion.topic in conditions.NULL_TESTS:
        return scope.count()
    return scope.count(f"{scope.holds} IS NOT NULL", guarded=True) if scope.holds else scope.count(scope.present)


def _query_measure(assertion: SqlAssertion, bound: BoundAssertion, scope: Scope) -> Measure:
    sql, query = scope.dialect, statement_of(bound, scope)
    if assertion.returns_rows:
        return Measure("COUNT(*)", source=sql.subquery(f"\n{query}\n"))
    # Two rows stand in for several columns: the error is then a result, and not a DMF that cannot be created.
    query = "SELECT 0 UNION ALL SELECT 0" if (assertion.statement.width or 1) > 1 else query
    return Measure(sql.any_value("DQ_RESULT"), "query", False, sql.one_column(query))


def _unreadable_apart(*scopes: Scope) -> str | None:
    """Return subqueries that count unreadable rows, for a measure that does not use the table's shared scan."""
    counts = [f"(SELECT COUNT(*) FROM {one.where('FALSE')})" for one in scopes if one.unreadable or one.unplaced]
    return " + ".join(counts) or None


def comparison_measure(assertion: ComparisonAssertion, ours: Scope, theirs: Scope) -> Measure:
    """Return the measure of a comparison by key or by distribution. To compare a metric, measure each side alone."""
    assert assertion.compares != "metric"
    sides, unreadable = BothSides(ours, theirs), _unreadable_apart(ours, theirs)
    if assertion.compares == "key":
        return Measure("COUNT(*)", source=differing_keys(sides, assertion.key_length), unreadable=unreadable)
    value, source, nans = distance(sides)
    return Measure(value, "fraction", False, source, nans=nans, unreadable=unreadable)


def metric_measure(metric: Metric, scope: Scope) -> Measure:
    of_numbers = metric.unit in ("column", "fraction") and scope.dialect.can_be_nan(scope.type)
    unreadable = any_of(scope.unreadable, scope.unplaced)
    return Measure(
        metric.value(scope),
        metric.unit,
        metric.zero_on_no_rows,
        metric.source(scope) if metric.source else None,
        nans=scope.count(f"NOT ({scope.dialect.is_not_nan(scope.x)})") if of_numbers else None,
        is_extreme=bool(metric.extreme_of),
        skips_nan=metric.skips_nan,
        unreadable=_unreadable_apart(scope) if metric.source else unreadable and scope.count(unreadable),
        zone=scope.timezone if metric.unit == "column" and scope.type.time_kind else None,
    )


def failing_expression(assertion: EachRowAssertion, scope: Scope) -> str:
    """The test that is true of the rows which fail a row expression."""
    return f"NOT {scope.holds}" if assertion.exclude_nulls else f"NOT COALESCE({scope.holds}, FALSE)"


def failing_test(assertion: RowAssertion, bound: BoundAssertion, scope: Scope, holds: str | None = None) -> str:
    """The test that is true of the rows which fail. ``holds`` replaces the SQL of the condition itself."""
    name = assertion.topic
    if name in conditions.NULL_TESTS:
        test = f"{scope.column} IS {'NOT ' if name == 'is_null' else ''}NULL"
    else:
        holds = holds or _condition_test(assertion, bound, scope)
        # A value that is not among others is NULL rather than FALSE when those hold a NULL.
        fails = f"NOT COALESCE({holds}, FALSE)" if bound.reference else f"NOT ({holds})"
        nulls, joint = ("IS NOT NULL", " AND ") if assertion.exclude_nulls else ("IS NULL", " OR ")
        test = joint.join([*(f"{one.sql} {nulls}" for one in scope.operands), fails])
    return f"{test} OR {scope.unreadable}" if scope.unreadable else test


def _condition_test(assertion: RowAssertion, bound: BoundAssertion, scope: Scope) -> str:
    sql, operator = scope.dialect, conditions.OPERATORS[assertion.topic]
    if bound.reference:
        return sql.is_among([key.sql for key in scope.keys], bound.arguments[0], bound.arguments[1:])
    if assertion.of_length or operator.on_length:
        return operator.test(sql, Operand(scope.length, conditions.LENGTH), bound.arguments)
    if assertion.topic == "not_empty" and scope.type.family is Family.ARRAY:
        return f"{scope.length} > 0"
    test = _value_test(assertion, bound, scope)
    return f"COALESCE({scope.elements} > 0, {test})" if assertion.topic == "not_empty" and scope.elements else test


def _value_test(assertion: RowAssertion, bound: BoundAssertion, scope: Scope) -> str:
    sql, operator = scope.dialect, conditions.OPERATORS[assertion.topic]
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
    if assertion.topic.startswith(("greater_than", "not_between", "is_true")) and sql.can_be_nan(scope.type):
        return f"{test} AND {sql.is_not_nan(subject)}"
    if assertion.topic.startswith(("greater_than", "not_between")) and scope.type == UNSTATED:
        return f"{test} AND {scope.text} <> 'NaN'"
    return test


def reference_join(reference: Reference, scope: Scope) -> tuple[str, str]:
    """A join to the other table's distinct values, and the test of whether a row found one."""
    own = [key.sql for key in scope.keys]
    # Two whole numbers can equal one float, and the join would then double the row for every other assertion.
    others = [
        scope.dialect.as_float(other.sql) if "FLOAT" in (key.type.name, other.type.name) else other.sql
        for key, other in zip(scope.keys, reference.columns, strict=True)
    ]
    name = f"DQ_KEY_{digest(*own, reference.table, *others, length=8)}"
    keys = [f"{name}_{at}" if at else name for at in range(len(own))]
    selected = ", ".join(map(" AS ".join, zip(others, keys, strict=True)))
    same = " AND ".join(map(" = ".join, zip(keys, own, strict=True)))
    join = f"LEFT JOIN (SELECT DISTINCT {selected} FROM {reference.table}) AS {name}_ROWS ON {same}"
    return join, f"{name} IS NOT NULL"
