"""What to select for one assertion, and the one statement that selects it for all of a table's assertions."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from airflow_dq_provider.adapters.database import Row
from airflow_dq_provider.checks.dmf_calls import dmf_measure
from airflow_dq_provider.checks.groups.selections import is_split, split_selection
from airflow_dq_provider.checks.groups.statement import GroupStatement
from airflow_dq_provider.checks.row_counts import RowCounters, counters_for, counters_of_copies
from airflow_dq_provider.checks.selection import Scan, Selection, needed_rows, shared_scope
from airflow_dq_provider.freshness import columns
from airflow_dq_provider.metrics.binding import BoundAssertion
from airflow_dq_provider.metrics.catalog import copies
from airflow_dq_provider.metrics.comparisons import BothSides
from airflow_dq_provider.metrics.comparisons_joined import joined_count
from airflow_dq_provider.metrics.comparisons_keyed import any_row
from airflow_dq_provider.metrics.measure import Measure, measure, repeats_measure, table_scope
from airflow_dq_provider.metrics.scope import Scope
from airflow_dq_provider.model.assertion import ComparisonAssertion, DmfAssertion, FreshnessAssertion, MetricAssertion
from airflow_dq_provider.model.batches import STATEMENT_BYTES
from airflow_dq_provider.model.values import to_micros

_REPEATS_IN_GROUPS = 10


def selection_for(bound: BoundAssertion, now: datetime, partition: str | None) -> Selection:
    """Raises ``NotCallableError`` for a DMF that no query can stand in for."""
    assertion = bound.assertion
    if is_split(assertion):
        return split_selection(bound, now, partition)
    scope, scan = shared_scope(bound, now, partition)
    if isinstance(assertion, FreshnessAssertion):
        return _freshness(bound, assertion.source, scan, scope, now)
    if isinstance(assertion, MetricAssertion) and (repeats := repeats_measure(assertion, scope)):
        counters = counters_of_copies(assertion, scope)
        return Selection(bound, Scan(copies(scope)), repeats.aggregates, repeats, None, counters)
    if isinstance(assertion, DmfAssertion):
        measured = dmf_measure(assertion, bound, scope, partitioned=bool(partition))
    else:
        measured = measure(bound, scope)
    if isinstance(assertion, ComparisonAssertion) and assertion.compares == "key":
        return _keyed(bound, assertion, measured, BothSides(scope, table_scope(bound.sides[1], now)))
    if measured.source:
        return Selection(bound, Scan(measured.source), measured.aggregates, measured)
    return Selection(bound, scan, measured.aggregates, measured, scope.own_filter, counters_for(assertion, scope))


def _keyed(bound: BoundAssertion, assertion: ComparisonAssertion, grouped: Measure, sides: BothSides) -> Selection:
    # Two sides without rows agree, which needs a warning. Counting all their rows would take another scan.
    rows = any_row(sides)
    exact = Selection(bound, Scan(grouped.source or ""), grouped.aggregates, grouped, None, RowCounters(rows, rows))
    # The join also counts each side's rows, which for a view or a file costs more than it saves.
    if not bound.dialect.joins_to_compare or any(one.table.source or one.table.kind.is_view for one in bound.sides):
        return exact
    value, source = joined_count(sides, assertion.key_length)
    joined = replace(grouped, value=value, source=source)
    return replace(
        exact,
        scan=Scan(source),
        aggregates=joined.aggregates,
        measure=joined,
        follow_up=lambda values: exact if values[value] is None else None,
        fallback=exact,
    )


def _freshness(bound: BoundAssertion, source: str, scan: Scan, scope: Scope, now: datetime) -> Selection:
    exact = Selection(bound, scan, columns.aggregates(source, scope), None, scope.own_filter)
    if not columns.starts_bare(source, bound.dialect):
        return exact
    bare = columns.aggregates(source, scope, bare=True)
    return replace(
        exact,
        aggregates=bare,
        follow_up=lambda values: exact if columns.is_ahead(values[bare[0]], to_micros(now)) else None,
    )


def in_batches(selections: Sequence[Selection]) -> list[list[Selection]]:
    """Return one table's selections by statement: those without groups together, and those with the same groups."""
    alike: dict[Scan | None, list[Selection]] = defaultdict(list)
    for one in selections:
        alike[one.scan if one.split or one.fallback else None].append(one)
    return [batch for own in alike.values() for batch in _within_limits(own)]


def _within_limits(selections: Sequence[Selection]) -> list[list[Selection]]:
    """Split selections where a single statement would be too wide or too long."""
    # A group's aggregates are written out again for its class, which also takes some columns.
    repeats = _REPEATS_IN_GROUPS if selections[0].split else 1
    most_columns, most_bytes = selections[0].bound.dialect.most_columns // repeats, STATEMENT_BYTES // repeats
    parts: list[list[Selection]] = [[]]
    columns_so_far: set[tuple[Scan, str]] = set()
    length = 0

    def additions(one: Selection) -> tuple[set[tuple[Scan, str]], int]:
        """The columns and the length that a selection adds. What the statement already selects costs nothing."""
        own_class = [one.bound.assertion.id] if one.split else []
        new = {(one.scan, aggregate) for aggregate in ("COUNT(*)", *one.selected, *own_class)} - columns_so_far
        scan = one.scan.sql() if (one.scan, "COUNT(*)") in new else None
        texts = (*(aggregate for _, aggregate in new), scan, one.measure and one.measure.join, one.own_filter)
        return new, sum(len(sql) + 20 for sql in texts if sql)

    for one in selections:
        new, size = additions(one)
        if parts[-1] and (len(columns_so_far) + len(new) > most_columns or length + size > most_bytes):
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
        return needed_rows(one.own_filter for one in self.selections if one.scan == scan)

    def answers(self, rows: Sequence[Row]) -> dict[Selection, dict[str, Any]]:
        """Return each assertion's values in the statement's row, by the aggregate's SQL."""
        (row,) = rows
        return {one: {own: row[self._aliases[one.scan][own]] for own in one.selected} for one in self.selections}


def statement_for(selections: Sequence[Selection]) -> Statement | GroupStatement:
    """``selections`` are one of the batches that ``in_batches`` gave, or a part of one."""
    return GroupStatement(selections) if selections[0].split else Statement(selections)
