"""Turns a check's bound assertions into the statements that measure them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import datetime

from airflow_dq_provider.adapters.base import Adapter
from airflow_dq_provider.checks.dmf_calls import NotCallableError
from airflow_dq_provider.checks.groups.selections import is_judged_in_warehouse
from airflow_dq_provider.checks.partition import Partition
from airflow_dq_provider.checks.scans import TableScan
from airflow_dq_provider.checks.selection import Scan, Selection
from airflow_dq_provider.checks.statements import in_batches, selection_for
from airflow_dq_provider.metrics.binding import BoundAssertion, sharing_sources
from airflow_dq_provider.metrics.comparisons import check_groups_pair
from airflow_dq_provider.metrics.grouping import group_keys
from airflow_dq_provider.model.assertion import Assertion, ComparisonAssertion, FreshnessAssertion, SchemaAssertion
from airflow_dq_provider.model.errors import InvalidInputError
from airflow_dq_provider.outcomes.services import Services


def far_sides(assertions: Iterable[Assertion]) -> list[Assertion]:
    """Return the other side of each comparison across connections, which has to be bound by itself."""
    return [one.theirs for one in assertions if isinstance(one, ComparisonAssertion) and not one.on_one_connection]


class ScanPlan:
    def __init__(
        self,
        assertions: Iterable[Assertion],
        bound: Mapping[str, BoundAssertion],
        partition: Partition,
        services: Services,
        now: datetime,
    ) -> None:
        """``bound`` is by id, and has the ``far_sides`` too."""
        self._partition = partition
        self.errors: dict[str, str] = {}
        """Why an assertion cannot be measured, by its id."""
        self.selections: dict[str, list[Selection]] = defaultdict(list)
        """By assertion id: its one selection, or one for each side of a comparison."""
        parts = [(a.id, part) for a in assertions if a.id in bound and _reads_rows(a) for part in self._parts(a, bound)]
        for (own, _), part in zip(parts, sharing_sources([part for _, part in parts]), strict=True):
            try:
                self.selections[own].append(self.select(part, now))
            except NotCallableError as error:
                self.errors[own] = str(error)
            except InvalidInputError as error:
                self.errors[own] = f"the partition does not fit: {error.problems[0].message}"
        self.selections = {own: found for own, found in self.selections.items() if own not in self.errors}
        self.scans = self._by_adapter(services)

    def select(self, bound: BoundAssertion, now: datetime) -> Selection:
        return selection_for(self._partition.on_their_side(bound), now, self._partition.over_periods(bound, now))

    def _parts(self, assertion: Assertion, bound: Mapping[str, BoundAssertion]) -> list[BoundAssertion]:
        """Metrics are compared by measuring each side in its own table's scan, unless groups can be matched there."""
        whole = bound[assertion.id]
        if not isinstance(assertion, ComparisonAssertion) or assertion.compares != "metric":
            return [whole]
        sides = whole.sides if assertion.on_one_connection else (*whole.sides, bound[assertion.theirs.id])
        try:
            check_groups_pair(assertion, *map(group_keys, sides))
        except InvalidInputError as error:
            self.errors[assertion.id] = f"{error.problems[0].location}: {error.problems[0].message}"
            return []
        if assertion.groups and assertion.on_one_connection and is_judged_in_warehouse(assertion):
            return [whole]
        # These say how many periods a side has to measure.
        memory = {name: getattr(assertion, name) for name in ("change", "learned", "from_last_pass")}
        return [replace(side, assertion=replace(side.assertion, **memory)) for side in sides]

    def _by_adapter(self, services: Services) -> dict[Adapter, list[TableScan]]:
        by_table: dict[tuple[Adapter, str], list[Selection]] = defaultdict(list)
        for one in (one for own in self.selections.values() for one in own):
            by_table[services.adapter(one.bound.assertion.entity), one.bound.dialect.table(one.bound.table)].append(one)
        scans: dict[Adapter, list[TableScan]] = defaultdict(list)
        for (adapter, table), selections in by_table.items():
            predicates = {predicate for one in selections if (predicate := self._partition.predicate(one.bound))}
            shared = Scan(table, tuple(predicates))
            scans[adapter] += [TableScan(adapter, batch, shared) for batch in in_batches(selections)]
        return scans


def _reads_rows(assertion: Assertion) -> bool:
    if isinstance(assertion, FreshnessAssertion):
        return assertion.reads_rows
    return not isinstance(assertion, SchemaAssertion)
