"""The query that shows the rows behind the groups that failed."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from airflow_dq_provider.metrics.binding import BoundAssertion
from airflow_dq_provider.metrics.catalog import METRICS
from airflow_dq_provider.metrics.failing_rows import failing_rows_query
from airflow_dq_provider.metrics.grouping import describe_key, group_keys, is_group
from airflow_dq_provider.model.assertion import ComparisonAssertion, MetricAssertion
from airflow_dq_provider.model.result import GroupKey

_IN_ONE_SCAN, _IN_A_SCAN_EACH = 20, 5


def rows_of_groups(bound: BoundAssertion, at: datetime, partition: str | None, keys: Sequence[GroupKey]) -> str:
    """``keys`` come worst first. Where a row's fault depends on the others in its group, each group is read alone."""
    assertion, sql = bound.assertion, bound.dialect

    def query(some: Sequence[GroupKey]) -> str:
        sides = tuple(_only(side, some) for side in bound.sides)
        return failing_rows_query(replace(_only(bound, some), sides=sides), at, partition)

    is_comparison = isinstance(assertion, ComparisonAssertion)
    metric = METRICS[assertion.metric] if isinstance(assertion, MetricAssertion) else None
    if not (is_comparison or (metric and (metric.compares_rows or metric.extreme_of))):
        return query(keys[:_IN_ONE_SCAN])
    selects = []
    for key in keys[:_IN_A_SCAN_EACH]:
        label = f"{sql.text(describe_key(key))} AS {sql.quoted('group')}, " if is_comparison else ""
        selects.append(f"SELECT {label}DQ_GROUP.* FROM ({query([key])}) AS DQ_GROUP")
    return "\nUNION ALL ".join(selects)


def _only(bound: BoundAssertion, keys: Sequence[GroupKey]) -> BoundAssertion:
    tests = " OR ".join(is_group(bound.assertion, bound.dialect, group_keys(bound), key) for key in keys)
    tests = tests if len(keys) == 1 else f"({tests})"
    return replace(bound, filter=f"({bound.filter} AND {tests})" if bound.filter else tests)
