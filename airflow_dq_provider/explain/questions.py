"""Decides what to look for in the rows of a failed assertion."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from airflow_dq_provider.adapters.base import Adapter
from airflow_dq_provider.checks.groups.periods import describe_latest
from airflow_dq_provider.checks.partition import Partition
from airflow_dq_provider.checks.selection import Scan, shared_scope
from airflow_dq_provider.explain.cells import Question
from airflow_dq_provider.explain.concentration import Concentration
from airflow_dq_provider.explain.dimensions import Dimension, dimensions_of, usable_columns
from airflow_dq_provider.explain.movement import Movement, Statistic
from airflow_dq_provider.explain.row_tests import counted_test, direction_of, is_too_low, metric_of, row_test
from airflow_dq_provider.metrics.binding import BoundAssertion
from airflow_dq_provider.metrics.catalog import METRICS
from airflow_dq_provider.metrics.grouping import group_keys, is_group
from airflow_dq_provider.metrics.measure import table_scope
from airflow_dq_provider.metrics.scope import Scope
from airflow_dq_provider.metrics.time_filters import periods_of
from airflow_dq_provider.model.assertion import (
    AggregateAssertion,
    ExpressionAssertion,
    MetricAssertion,
    NumberAssertion,
)
from airflow_dq_provider.model.errors import DataQualityError
from airflow_dq_provider.model.result import Verdict
from airflow_dq_provider.model.tables import Family

_PERIODS_A_CYCLE = {"hour": 24, "day": 7}


class NothingToSegmentError(DataQualityError):
    """The message is a sentence that says why."""


@dataclass(frozen=True)
class Failure:
    """A failed assertion, or one side of a failed comparison, with all that it takes to read its rows."""

    bound: BoundAssertion
    verdict: Verdict
    now: datetime
    partition: Partition
    adapter: Adapter
    withheld: Collection[str]
    """The columns that are masked or keys."""

    def columns(self) -> list[str]:
        """Return the stored names of the columns to search."""
        bound, assertion = self.bound, self.bound.assertion
        checked = list(assertion.fields)
        if isinstance(assertion, (ExpressionAssertion, AggregateAssertion)):
            checked += [part for one in assertion.expression.mentions if one.kind == "column" for part in one.parts]
        stored = {name.pick(bound.table.columns, bound.dialect.platform.fold) or "" for name in checked}
        return usable_columns(bound.table, {*stored, *self.withheld})

    def dimensions(self) -> list[Dimension]:
        return dimensions_of(self.bound.table, self.columns(), self.bound.dialect, self.bound.assertion.timezone)

    def in_failing_groups(self, most: int | None = None) -> str | None:
        """Return the bracketed test for the rows of the groups that failed, if there are groups."""
        bound, groups = self.bound, (self.verdict.groups or ())[:most]
        tests = [is_group(bound.assertion, bound.dialect, group_keys(bound), group.key) for group in groups]
        return f"({' OR '.join(tests)})" if tests else None


@dataclass(frozen=True)
class Amount:
    """What each row adds to a metric."""

    statistic: Statistic
    subject: str
    sql: str
    note: str | None = None


def questions_of(failure: Failure) -> list[Question]:
    """Return the question about an assertion on one table, and any to fall back on if that finds no segment."""
    bound, assertion = failure.bound, failure.bound.assertion
    if isinstance(assertion, NumberAssertion) and assertion.per and assertion.uses_earlier_values:
        return _between_periods(failure, assertion)
    if question := _failing_rows(failure):
        return [question]
    if isinstance(assertion, NumberAssertion) and assertion.per:
        return _between_periods(failure, assertion)
    metric = METRICS.get(metric_of(bound, table_scope(bound, failure.now)) or "")
    is_count = metric and metric.unit in ("count", "percentage")
    if is_count and isinstance(assertion, NumberAssertion) and is_too_low(assertion, failure.verdict):
        why = "The count is too low, so the rows at fault are not in the table."
    else:
        why = "No single row is at fault for this number."
    advice = " With 'per', the segments that moved since an earlier period are shown."
    raise NothingToSegmentError(why + (advice if isinstance(assertion, (MetricAssertion, AggregateAssertion)) else ""))


def _failing_rows(failure: Failure) -> Concentration | None:
    bound = failure.bound
    metric = METRICS[bound.assertion.metric] if isinstance(bound.assertion, MetricAssertion) else None
    if metric and metric.counted_test and metric.compares_rows and (worst := failure.in_failing_groups(1)):
        # Each group has its own limits for outliers.
        bound = replace(bound, filter=f"({bound.filter} AND {worst})" if bound.filter else worst)
    scope, scan = shared_scope(bound, failure.now, failure.partition.predicate(bound))
    if not (test := row_test(bound, scope, failure.verdict, failure.adapter)):
        return None
    return Concentration(
        adapter=failure.adapter,
        scan=scan,
        dimensions=failure.dimensions(),
        measures=[only_where(scope.own_filter, "1"), only_where(scope.own_filter, only_where(test.sql, "1"))],
        needed=scope.own_filter,
        joins=test.joins,
        is_about_nulls=bound.assertion.topic.startswith(("is_not_null", "null_", "empty_")),
    )


def _between_periods(failure: Failure, assertion: NumberAssertion) -> list[Question]:
    """A change is compared with the period before. Otherwise a Monday is compared with a Monday, if there is one."""
    bound, now = failure.bound, failure.now
    assert bound.time_column
    periods = periods_of(assertion, bound.time_column)
    cycle = 1 if assertion.change and not assertion.from_last_pass else _PERIODS_A_CYCLE.get(periods.period, 1)
    # A partition lets earlier periods through only for an assertion that has a memory.
    partition = failure.partition.over_periods(replace(bound, assertion=replace(assertion, change="absolute")), now)
    current = table_scope(bound, now, shared=True)
    amount = amount_of(failure, current)
    questions: list[Question] = []
    for back in dict.fromkeys((cycle, 1)):
        then = periods.start(periods.latest(now, back)[0])
        earlier = table_scope(bound, then, shared=True)
        ours, theirs = ((scope.own_filter, amount.sql) for scope in (current, earlier))
        question = Movement(
            adapter=failure.adapter,
            scan=Scan(current.table, (partition,) if partition else ()),
            dimensions=failure.dimensions(),
            measures=movement_measures(ours, theirs, failure.in_failing_groups()),
            needed=f"({current.own_filter} OR {earlier.own_filter})",
            statistic=amount.statistic,
            subject=amount.subject,
            baseline=describe_latest(periods, then),
            note=amount.note,
            direction=0 if amount.note else direction_of(assertion, failure.verdict),
        )
        questions.append(question)
    return questions


def amount_of(failure: Failure, scope: Scope) -> Amount:
    """A metric that is no sum over rows is explained by the nearest one that is: the mean, or the row count."""
    sql, name = scope.dialect, metric_of(failure.bound, scope)
    metric, field = METRICS.get(name or ""), ", ".join(map(str, failure.bound.assertion.fields))
    if metric and metric.counted_test and not metric.compares_rows:
        counted = only_where(counted_test(metric, scope, failure.adapter), "1")
        return Amount("count" if metric.unit == "count" else "percentage", f"the {name} of {field}", counted)
    stands_in = "This metric cannot be split up, so these are the segments whose {} moved."
    if metric and metric.unit in ("column", "fraction") and scope.type.family is Family.NUMBER:
        value = sql.without_nan(sql.as_float(scope.x))
        if name == "sum":
            return Amount("sum", f"the sum of {field}", value)
        return Amount("mean", f"the mean of {field}", value, None if name == "mean" else stands_in.format("mean"))
    return Amount("count", "the row count", "1", None if name == "row_count" else stands_in.format("row count"))


def movement_measures(ours: Sequence[str | None], theirs: Sequence[str | None], in_groups: str | None) -> list[str]:
    """Return the measures of ``Sides``. Each side is the test for its rows, and what each of those adds."""
    (is_ours, own), (is_theirs, other) = ours, theirs
    summed = [
        (is_ours, only_where(f"{own} IS NOT NULL", "1")),
        (is_ours, f"COALESCE({own}, 0)"),
        (is_theirs, only_where(f"{other} IS NOT NULL", "1")),
        (is_theirs, f"COALESCE({other}, 0)"),
        (is_theirs, f"COALESCE({other} * {other}, 0)"),
    ]
    size = f"{only_where(is_ours, '1')} + {only_where(is_theirs, '1')}"
    return [size, *(only_where(side, only_where(in_groups, value)) for side, value in summed)]


def only_where(test: str | None, value: str) -> str:
    """Return SQL that is 0 on the other rows. The value is not computed for those, so a filter can guard it."""
    return f"CASE WHEN {test} THEN {value} ELSE 0 END" if test else value
