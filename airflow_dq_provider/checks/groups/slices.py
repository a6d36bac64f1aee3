"""The groups and periods that a statement returned, with what was measured in each."""

from __future__ import annotations

import sys
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from statistics import median
from typing import Any, NamedTuple

from airflow_dq_provider.checks.group_classifier import PASSES
from airflow_dq_provider.checks.selection import Selection
from airflow_dq_provider.metrics.difference import difference
from airflow_dq_provider.metrics.grouping import expected_keys, key_part
from airflow_dq_provider.model.result import GroupKey, Measurement

NO_VALUES: Mapping[str, Any] = defaultdict(lambda: None)
"""What the aggregates are on no rows. A count is 0 there, but ``Measure.read`` takes NULL for that too."""


class Slice(NamedTuple):
    """The rows of one group, in one period if there are several."""

    rows: int
    values: Mapping[str, Any]
    """By the aggregate's SQL."""
    measurement: Measurement
    """Freshness has none: its ``values`` are read once the group's window is known."""


_AMBIGUOUS = Slice(sys.maxsize, NO_VALUES, Measurement(error="two groups have keys that cannot be told apart"))


@dataclass
class GroupSlices:
    by_period: dict[int | None, Slice] = field(default_factory=dict)
    """Under None without periods, as are the rows whose time cannot be read."""
    stands_for: int = 1
    """How many groups share its verdict. The worst group of a class has the size of the class, and the rest 0."""
    is_expected: bool = False

    def size(self, latest: int | None) -> float:
        """A group that is usually large is not left out on the day that most of its rows are missing."""
        rows = {period: one.rows for period, one in self.by_period.items()}
        return max(rows.get(latest, 0), rows.get(None, 0), median(rows.values() or [0]))


@dataclass
class Slices:
    """All that was measured for one assertion. Without ``group_by`` there is one group, whose key is empty."""

    groups: dict[GroupKey, GroupSlices]
    empty: Slice
    """What is measured on a group or a period that has no rows."""
    passing: int = 0
    """How many more groups there are, which the warehouse has shown to pass."""

    @classmethod
    def read(cls, selection: Selection, answer: Mapping[str, Any]) -> Slices:
        split, bound = selection.split, selection.bound
        assert split

        def slice_of(values: Mapping[str, Any]) -> Slice:
            return Slice(int(values[split.rows] or 0), values, split.read(values) if split.read else Measurement())

        expected = expected_keys(bound) if bound.group_columns else [()]
        slices = cls({key: GroupSlices(is_expected=True) for key in expected}, slice_of(NO_VALUES))
        types, selected = [key.type for key in selection.scan.keys], selection.selected
        for row in answer["rows"]:
            if row["class"] == PASSES:
                slices.passing += row["stands_for"]
                continue
            key = tuple(key_part(row[f"key{at}"], type_) for at, type_ in enumerate(types))
            number = row[f"key{len(types) - 1}"] if split.periods else None
            period = None if number is None else int(number)
            key = expected[-1 - row["class"]] if row["class"] < 0 else key[: len(bound.group_columns)]
            group = slices.groups.setdefault(key, GroupSlices(stands_for=row["stands_for"]))
            values = {aggregate: row[str(at)] for at, aggregate in enumerate(selected)}
            # A driver may cut two keys to one, as it does times that differ only in their nanoseconds.
            group.by_period[period] = _AMBIGUOUS if period in group.by_period else slice_of(values)
        return slices

    def minus(self, theirs: Slices, *, percentage: bool) -> Slices:
        """Return the slices of a comparison whose sides were measured apart. A group may be on one side only."""

        def between(own: Slice, other: Slice) -> Slice:
            gap = difference(own.measurement, other.measurement, percentage=percentage)
            return Slice(max(own.rows, other.rows), NO_VALUES, gap)

        groups = {}
        for key in self.groups | theirs.groups:
            own, other = (side.groups.get(key, GroupSlices()) for side in (self, theirs))
            by_period = {
                period: between(own.by_period.get(period, self.empty), other.by_period.get(period, theirs.empty))
                for period in own.by_period | other.by_period
            }
            groups[key] = GroupSlices(by_period, is_expected=own.is_expected)
        return Slices(groups, between(self.empty, theirs.empty))
