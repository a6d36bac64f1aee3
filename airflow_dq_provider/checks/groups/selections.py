"""What to select for an assertion that is measured for each group, or for each of many periods."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from decimal import Decimal
from typing import Any

from airflow_dq_provider.checks.group_classifier import Classifier, Estimate, estimate, estimate_difference
from airflow_dq_provider.checks.groups.periods import periods_needed
from airflow_dq_provider.checks.selection import Scan, Selection, Split, shared_scope
from airflow_dq_provider.freshness import columns, windows
from airflow_dq_provider.metrics import conditions
from airflow_dq_provider.metrics.binding import BoundAssertion
from airflow_dq_provider.metrics.comparisons import aligned_pair
from airflow_dq_provider.metrics.difference import difference
from airflow_dq_provider.metrics.grouping import Grouped, expected_keys, group_keys, grouped, is_group
from airflow_dq_provider.metrics.measure import table_scope
from airflow_dq_provider.metrics.rule import rule_of
from airflow_dq_provider.metrics.scope import Operand, Scope, filtered, group_by_sql
from airflow_dq_provider.metrics.time_filters import periods_of
from airflow_dq_provider.model.assertion import Assertion, ComparisonAssertion, FreshnessAssertion, NumberAssertion
from airflow_dq_provider.model.platforms import WATERMARK
from airflow_dq_provider.model.result import Measurement
from airflow_dq_provider.model.tables import ColumnType
from airflow_dq_provider.model.values import DAY_MICROS, to_micros


def is_split(assertion: Assertion) -> bool:
    return bool(assertion.groups or periods_needed(assertion) > 1)


def is_judged_in_warehouse(assertion: Assertion) -> bool:
    """Whether its groups have one fixed bound, so that those which pass need not be fetched."""
    if isinstance(assertion, NumberAssertion):
        return not assertion.uses_earlier_values and assertion.condition.operator != conditions.ANYTHING
    if isinstance(assertion, FreshnessAssertion):
        return not assertion.needs_history and assertion.source != WATERMARK
    return True


def split_selection(bound: BoundAssertion, now: datetime, partition: str | None) -> Selection:
    assertion = bound.assertion
    if isinstance(assertion, ComparisonAssertion):
        return _both_sides(bound, assertion, now, partition)
    count = periods_needed(assertion)
    scope, scan = shared_scope(bound, now, partition, count)
    keys = group_keys(bound)
    if isinstance(assertion, FreshnessAssertion):
        split = _split(bound, scope.count(), None, _freshness_classifier(assertion, scope, now))
        aggregates = columns.aggregates(assertion.source, scope)
        return Selection(bound, scan._replace(keys=keys), aggregates, None, scope.own_filter, split=split)
    periods: Sequence[int] = ()
    if count > 1:
        assert bound.time_column
        numbering = periods_of(assertion, bound.time_column)
        periods = numbering.latest(now, count)
        keys += (Operand(numbering.index_sql(bound.dialect, bound.time_column.sql), ColumnType("NUMBER", 0)),)
    own = grouped(bound, scope, keys)
    classifier = (
        Classifier.of_rule(rule_of(assertion), _estimate(own, scope)) if is_judged_in_warehouse(assertion) else None
    )
    split = replace(_split(bound, own.rows, own.measure.read, classifier), joins=own.joins, periods=periods)
    scan, own_filter = (Scan(own.source), None) if own.source else (scan, scope.own_filter)
    return Selection(bound, scan._replace(keys=own.keys), own.measure.aggregates, None, own_filter, split=split)


def _split(
    bound: BoundAssertion,
    rows: str,
    read: Callable[[Mapping[str, Any]], Measurement] | None,
    classifier: Classifier | None,
) -> Split:
    assertion = bound.assertion

    def expected(keys: Sequence[Operand]) -> list[str]:
        return [is_group(assertion, bound.dialect, keys, key) for key in expected_keys(bound)]

    # The size of a group that is measured in several parts is known only once they are put together.
    in_one_part = periods_needed(assertion) == 1 and not _is_a_side(assertion)
    return Split(rows, read, classifier, expected, assertion.groups.min_rows if assertion.groups and in_one_part else 0)


def _is_a_side(assertion: Assertion) -> bool:
    return isinstance(assertion, NumberAssertion) and assertion.condition.operator == conditions.ANYTHING


def _estimate(own: Grouped, scope: Scope, column: Callable[[str], str] = str) -> Estimate:
    whole = bool(scope.operands) and scope.type.name == "NUMBER" and scope.type.scale == 0
    return estimate(own.measure, scope.dialect, column, whole=whole)


def _freshness_classifier(assertion: FreshnessAssertion, scope: Scope, now: datetime) -> Classifier | None:
    """The number is the age in microseconds. Where the platform cannot apply the zone, it may be a day out."""
    window = windows.window_of(assertion, now, None) if is_judged_in_warehouse(assertion) else None
    if window is None or window.start is None:
        return None
    starts = [window.warn[0], window.start] if window.warn else [window.start]
    sql, limits = scope.dialect, [Decimal(to_micros(now) - start) for start in starts]
    is_exact = sql.converts_zones or scope.type.zoned or scope.timezone == "UTC"
    top = columns.aggregates(assertion.source, scope)[0]
    broken = (f"{scope.count(scope.unreadable)} > 0",) if scope.unreadable else ()
    estimated = Estimate(f"{to_micros(now)} - {sql.as_float(top)}", str(DAY_MICROS), is_exact, broken=broken)
    return Classifier(estimated, limits, lambda age: age is not None and age < limits[0])


def _both_sides(
    bound: BoundAssertion, assertion: ComparisonAssertion, now: datetime, partition: str | None
) -> Selection:
    """Each side is grouped alone. Their groups are then put one under the other, and grouped again."""
    sql = bound.dialect
    scopes = [table_scope(side, now, own) for side, own in zip(bound.sides, (partition, None), strict=True)]
    sides = [grouped(side, scope, group_keys(side)) for side, scope in zip(bound.sides, scopes, strict=True)]
    names = [
        {
            own: f"DQ_SIDE{at}_{position}"
            for position, own in enumerate(dict.fromkeys((side.rows, *side.measure.aggregates)))
        }
        for at, side in enumerate(sides)
    ]
    pairs = [aligned_pair(sql, *pair) for pair in zip(sides[0].keys, sides[1].keys, strict=True)]
    selects = []
    for at, (side, scope) in enumerate(zip(sides, scopes, strict=True)):
        keys = [pair[at] for pair in pairs]
        selected = [f"{key.sql} AS DQ_PART{position}" for position, key in enumerate(keys)]
        selected += [
            f"{own if mine is names[at] else 'NULL'} AS {name}" for mine in names for own, name in mine.items()
        ]
        source = side.source or filtered("\n".join([scope.table, *side.joins]), *scope.predicates)
        selects.append(f"SELECT {', '.join(selected)}\nFROM {source}\nGROUP BY {group_by_sql(sql, keys)}")
    ours, theirs = ({own: f"MAX({name})" for own, name in mine.items()} for mine in names)

    def read(values: Mapping[str, Any]) -> Measurement:
        own, other = (
            side.measure.read({aggregate: values[column] for aggregate, column in mine.items()})
            for side, mine in zip(sides, (ours, theirs), strict=True)
        )
        return difference(own, other, percentage=assertion.percentage)

    same = None
    if len({tuple(operand.type for operand in scope.operands) for scope in scopes}) == 1:
        equal = zip(*(side.measure.aggregates for side in sides), strict=False)
        same = " AND ".join(f"{ours[own]} = {theirs[other]}" for own, other in equal)
    first, second = map(_estimate, sides, scopes, (ours.__getitem__, theirs.__getitem__))
    estimate = estimate_difference(first, second, same, percentage=assertion.percentage)
    classifier = Classifier.of_rule(rule_of(assertion), estimate)
    rows = f"GREATEST(COALESCE({ours[sides[0].rows]}, 0), COALESCE({theirs[sides[1].rows]}, 0))"
    keys = [Operand(f"DQ_PART{position}", pair[0].type) for position, pair in enumerate(pairs)]
    scan = Scan(sql.subquery("\nUNION ALL ".join(selects)), keys=tuple(keys))
    return Selection(bound, scan, [*ours.values(), *theirs.values()], split=_split(bound, rows, read, classifier))
