"""What to select for one assertion, and the one statement that selects it for all of a table's assertions."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from airflow_dq_provider.adapters.database import Row
from airflow_dq_provider.checks.dmf_calls import dmf_measure
from airflow_dq_provider.checks.row_counts import RowCounters, counters_for, duplicates_and_counters
from airflow_dq_provider.freshness import columns
from airflow_dq_provider.metrics.binding import BoundAssertion
from airflow_dq_provider.metrics.measure import Measure, measure, table_scope
from airflow_dq_provider.metrics.scope import filtered
from airflow_dq_provider.model.assertion import DmfAssertion, FreshnessAssertion, MetricAssertion
from airflow_dq_provider.model.batches import STATEMENT_BYTES


class Scan(NamedTuple):
    """A FROM clause. Aggregates that have the same one are computed in one pass."""

    table: str
    predicates: tuple[str, ...] = ()

    def sql(self, joins: Iterable[str] = (), needed: str | None = None) -> str:
        return filtered("\n".join([self.table, *joins]), *self.predicates, needed)


@dataclass(frozen=True, slots=True, eq=False)
class Selection:
    """The aggregates that one assertion needs."""

    bound: BoundAssertion
    scan: Scan
    aggregates: Sequence[str]
    measure: Measure | None = None
    """How to read their values. Freshness has its own way."""
    own_filter: str | None = None
    """The filter that the aggregates apply for themselves. They ignore every other row of the scan."""
    counters: RowCounters | None = None
    """None for freshness, which fails without rows, and where we do not see the rows, as in a user's query."""

    @property
    def selected(self) -> list[str]:
        return [*self.aggregates, *filter(None, self.counters or ())]

    @property
    def whole_table(self) -> bool:
        """Whether it has no filters for a partition to join, as a user's query has not."""
        return bool(self.measure and self.measure.unit == "query")


def selection_for(bound: BoundAssertion, now: datetime, partition: str | None) -> Selection:
    """Raises ``NotCallableError`` for a DMF that no query can stand in for."""
    assertion = bound.assertion
    # Few platforms take a correlated subquery inside an aggregate, so a filter that has one gets a scan of its own.
    alone = bool(assertion.filter and assertion.filter.has_query)
    scope = table_scope(bound, now, partition, shared=not alone)
    scan = Scan(scope.table, scope.predicates if alone else (partition,) if partition else ())
    if isinstance(assertion, FreshnessAssertion):
        return Selection(bound, scan, columns.aggregates(assertion.source, scope), None, scope.own_filter)
    if isinstance(assertion, MetricAssertion) and assertion.metric == "duplicate_count":
        measured, counters = duplicates_and_counters(assertion, scope)
        return Selection(bound, Scan(measured.source or ""), measured.aggregates, measured, None, counters)
    if isinstance(assertion, DmfAssertion):
        measured = dmf_measure(assertion, bound, scope, partitioned=bool(partition))
    else:
        measured = measure(bound, scope)
    if measured.source:
        return Selection(bound, Scan(measured.source), measured.aggregates, measured)
    return Selection(bound, scan, measured.aggregates, measured, scope.own_filter, counters_for(assertion, scope))


def in_batches(selections: Sequence[Selection]) -> list[list[Selection]]:
    """Split one table's selections where a single statement would be too wide or too long."""
    most_columns = selections[0].bound.dialect.most_columns
    parts: list[list[Selection]] = [[]]
    columns_so_far: set[tuple[Scan, str]] = set()
    length = 0

    def additions(one: Selection) -> tuple[set[tuple[Scan, str]], int]:
        """The columns and the length that a selection adds. What the statement already selects costs nothing."""
        new = {(one.scan, aggregate) for aggregate in ("COUNT(*)", *one.selected)} - columns_so_far
        scan = one.scan.sql() if (one.scan, "COUNT(*)") in new else None
        texts = (*(aggregate for _, aggregate in new), scan, one.measure and one.measure.join, one.own_filter)
        return new, sum(len(sql) + 20 for sql in texts if sql)

    for one in selections:
        new, size = additions(one)
        if parts[-1] and (len(columns_so_far) + len(new) > most_columns or length + size > STATEMENT_BYTES):
            parts.append([])
            columns_so_far, length = set(), 0
            new, size = additions(one)
        parts[-1].append(one)
        columns_so_far |= new
        length += size
    return parts


@dataclass
class Statement:
    """Gives one row. It has a subquery for each scan, and selects an aggregate once however many assertions need it."""

    selections: Sequence[Selection]
    sql: str = field(init=False)
    _aliases: dict[Scan, dict[str, str]] = field(init=False, default_factory=dict)

    def __post_init__(self) -> None:
        joins: dict[Scan, dict[str, None]] = {}
        for one in self.selections:
            aliases = self._aliases.setdefault(one.scan, {})
            position = list(self._aliases).index(one.scan)
            # With COUNT(*), a subquery gives exactly one row even if all else in it is a scalar subquery.
            for aggregate in ("COUNT(*)", *one.selected):
                aliases.setdefault(aggregate, f"DQ_{position}_{len(aliases)}")
            if one.measure and one.measure.join:
                joins.setdefault(one.scan, {})[one.measure.join] = None
        parts = [
            "(SELECT\n  "
            + ",\n  ".join(map(" AS ".join, aliases.items()))
            + f"\nFROM {scan.sql(joins.get(scan, ()), self._needed_rows(scan))}) AS DQ_PART{position}"
            for position, (scan, aliases) in enumerate(self._aliases.items())
        ]
        self.sql = "SELECT * FROM " + "\nCROSS JOIN ".join(parts)

    def _needed_rows(self, scan: Scan) -> str | None:
        """If every assertion has a filter, a condition by which the engine can skip partitions or use an index."""
        filters = dict.fromkeys(one.own_filter or "" for one in self.selections if one.scan == scan)
        return None if "" in filters else f"({' OR '.join(filters)})"

    def values(self, row: Row, selection: Selection) -> dict[str, Any]:
        """One assertion's values in the statement's row, by the aggregate's SQL."""
        aliases = self._aliases[selection.scan]
        return {aggregate: row[aliases[aggregate]] for aggregate in selection.selected}
