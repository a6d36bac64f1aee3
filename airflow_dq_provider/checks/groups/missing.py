"""Finds the groups that history knows, and that this run has not measured."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from airflow_dq_provider.checks.earlier_results import EarlierResults
from airflow_dq_provider.history import results
from airflow_dq_provider.history.entries import PASSING
from airflow_dq_provider.history.results import Search
from airflow_dq_provider.history.spans import Span, spans_with
from airflow_dq_provider.metrics.grouping import describe_key
from airflow_dq_provider.model.assertion import Assertion
from airflow_dq_provider.model.problems import Problem, warning
from airflow_dq_provider.model.result import GroupKey
from airflow_dq_provider.model.values import counted, to_micros
from airflow_dq_provider.outcomes.records import group_key_of, group_series

_NAMED = 5


class MissingGroup(NamedTuple):
    assertion_id: str
    key: GroupKey
    was_failing: bool
    was_in_previous_run: bool


def missing_groups(present: Mapping[str, Collection[GroupKey]], past: EarlierResults) -> Iterator[MissingGroup]:
    """Yield the absent groups that the previous run judged or that last failed. ``present`` is by assertion id."""
    if not (past.history and present):
        return
    access, parents = past.history.access, {own: past.series(past.bound[own].assertion) for own in present}
    spans = spans_with(access, "ASSERTION_ID", present, "SCOPE = 'group' AND READER = %s", [past.run.reader])
    spans = sorted((span for span in spans if span.partition == past.partition), key=lambda span: span.last)
    previous = {span.assertion_id: span.last for span in spans}
    known = {group_series(parents[own], key).key for own, keys in present.items() for key in keys}

    def is_wanted(span: Span) -> bool:
        is_of_note = span.last == previous[span.assertion_id] or span.last_passed != span.last
        return is_of_note and span.series not in known and previous[span.assertion_id] <= to_micros(past.now)

    found = results.latest(access, [Search(span, 1, span.last, span.last) for span in spans if is_wanted(span)])
    for entry in {entry.series: entry for entry in found}.values():
        own, key = entry.assertion_id, group_key_of(entry)
        if key and entry.series == group_series(parents[own], key).key:  # Else it is from before an edit.
            yield MissingGroup(own, key, entry.status not in PASSING, entry.at == previous[own])


def missing_groups_warning(assertion: Assertion, keys: Collection[GroupKey]) -> Problem:
    assert assertion.groups
    names = sorted(map(describe_key, keys))
    listed = ", ".join(names[:_NAMED]) + f" and {len(names) - _NAMED:,} more" * (len(names) > _NAMED)
    why = f"fewer than {assertion.groups.min_rows:,} rows" if assertion.groups.min_rows > 1 else "no rows"
    earlier = "appeared in the period before" if assertion.per else "the previous run checked"
    return warning(
        assertion.at("group_by"),
        f"{counted(len(names), 'group')} that {earlier} had {why} this time, and so got no verdict: "
        f"{listed}. "
        "List those that must always arrive in expected_groups.",
    )
