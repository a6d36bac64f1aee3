"""What a statement has to select for one assertion, and from where."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from airflow_dq_provider.checks.group_classifier import Classifier
from airflow_dq_provider.checks.row_counts import RowCounters
from airflow_dq_provider.metrics.binding import BoundAssertion
from airflow_dq_provider.metrics.measure import Measure, table_scope
from airflow_dq_provider.metrics.scope import Operand, Scope, filtered
from airflow_dq_provider.model.assertion import AggregateAssertion
from airflow_dq_provider.model.errors import QueryTimeoutError, ServiceError
from airflow_dq_provider.model.result import Measurement


class Scan(NamedTuple):
    """A FROM clause. Aggregates that have the same one are computed in one pass."""

    table: str
    predicates: tuple[str, ...] = ()
    keys: tuple[Operand, ...] = ()
    """What it is grouped by: the ``group_by`` columns, and then the period's number if several are measured."""

    def sql(self, joins: Iterable[str] = (), needed: str | None = None) -> str:
        return filtered("\n".join([self.table, *joins]), *self.predicates, needed)


@dataclass(frozen=True, slots=True)
class Split:
    """What a selection needs besides its aggregates, if those are computed for each group or period."""

    rows: str
    """The aggregate that counts a group's rows."""
    read: Callable[[Mapping[str, Any]], Measurement] | None
    """Gives a group's measurement. None for freshness."""
    classifier: Classifier | None
    """None if every group has to be fetched."""
    expected: Callable[[Sequence[Operand]], Sequence[str]]
    """Given the key columns, returns the test for each expected group."""
    min_rows: int = 0
    joins: tuple[str, ...] = ()
    periods: Sequence[int] = ()
    """Their numbers, oldest first."""


@dataclass(frozen=True, slots=True, eq=False)
class Selection:
    """The aggregates that one assertion needs."""

    bound: BoundAssertion
    scan: Scan
    aggregates: Sequence[str]
    measure: Measure | None = None
    """How to read their values. None for freshness, which ``freshness.columns`` reads."""
    own_filter: str | None = None
    """The filter that the aggregates apply for themselves. They ignore every other row of the scan."""
    counters: RowCounters | None = None
    """None for freshness, which fails without rows, and where we do not see the rows, as in a user's query."""
    follow_up: Callable[[Mapping[str, Any]], Selection | None] | None = None
    """Given the values, returns a costlier selection whose values must take their place, if these will not do."""
    fallback: Selection | None = None
    """Takes its place if its statement fails, as a join may for lack of memory. That statement is its own."""
    split: Split | None = None

    @property
    def selected(self) -> list[str]:
        return [*self.aggregates, *filter(None, [self.split.rows] if self.split else self.counters or ())]

    def replacement(self, answer: Mapping[str, Any] | ServiceError) -> Selection | None:
        """Return the selection to run next, if this one's answer will not do."""
        if isinstance(answer, ServiceError):
            return None if isinstance(answer, QueryTimeoutError) else self.fallback
        return self.follow_up(answer) if self.follow_up else None

    @property
    def whole_table(self) -> bool:
        """Whether a partition cannot be applied to it, as with a user's query that names its table itself."""
        if self.bound.statement:
            return self.bound.ignores_partition
        return bool(self.measure and self.measure.unit == "query")


def shared_scope(bound: BoundAssertion, now: datetime, partition: str | None, periods: int = 1) -> tuple[Scope, Scan]:
    """Return the assertion's scope, and the scan that it can share with the table's other assertions."""
    # Few platforms take a correlated subquery inside an aggregate, so a filter that has one gets a scan of its own.
    # So does a user's aggregate with any filter, since we cannot put that inside it.
    assertion = bound.assertion
    alone = isinstance(assertion, AggregateAssertion) or bool(assertion.filter and assertion.filter.has_query)
    scope = table_scope(bound, now, partition, shared=not alone, periods=periods)
    return scope, Scan(scope.table, scope.predicates if alone else (partition,) if partition else ())


def needed_rows(own_filters: Iterable[str | None]) -> str | None:
    """If each assertion of a scan has a filter, a condition by which the engine can skip partitions or use indexes."""
    filters = dict.fromkeys(one or "" for one in own_filters)
    return None if "" in filters else f"({' OR '.join(filters)})"
