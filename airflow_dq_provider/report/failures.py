"""Since when each failure has lasted, and what ``explain`` found about it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from airflow_dq_provider.history.entries import EXPLANATION_VERSION, PASSING, Entry
from airflow_dq_provider.history.failure_periods import Checked, failure_periods
from airflow_dq_provider.history.page_queries import Trace
from airflow_dq_provider.history.spans import Span
from airflow_dq_provider.history.store import History
from airflow_dq_provider.report.partitions import Partitions
from airflow_dq_provider.report.results import describe_result


class Failures:
    """What history knows of the present failures, beyond their latest results."""

    def __init__(
        self,
        history: History,
        table_spans: Iterable[Span],
        latest: Sequence[Entry],
        traces: Mapping[str, Mapping[str, Trace]],
        partitions: Mapping[str, Partitions],
        until: int,
    ) -> None:
        """``latest`` are each reader's latest results on whole tables."""
        failing = {entry.assertion_id for entry in latest if entry.status not in PASSING}
        spans: dict[Checked, list[Span]] = defaultdict(list)
        for span in table_spans:
            if span.assertion_id in failing:
                spans[Checked(span.assertion_id, None)].append(span)
        for result in (result for own in partitions.values() for result in own.failed):
            spans[_checked(result)] = partitions[result.assertion_id].spans[result.partition or ""]
        learning = {Checked(own, None): _learning_times(traces.get(own, {}).values()) for own in failing}
        for entry in latest:  # It may be older than the charts.
            if entry.status == "learning" and entry.assertion_id in failing:
                learning[_checked(entry)].add(entry.at)
        self._periods = failure_periods(history, spans, learning, until)
        stored = history.current("explanation").values() if spans else ()
        readable = (entry for entry in stored if entry.detail.get("version") == EXPLANATION_VERSION)
        self._explanations = {_checked(entry): entry for entry in sorted(readable, key=lambda entry: entry.at)}

    def describe(self, result: Entry) -> dict[str, Any]:
        members, period = describe_result(result), self._periods.get(_checked(result))
        if period is None or result.status in PASSING:
            return members
        # A failure that outlasts another reader's pass has only its own reader's start.
        since = period.since if period.last_passed < result.at else result.failing_since
        members["since"] = min(since or result.at, result.at) // 10**6
        explanation = self._explanations.get(_checked(result))
        # One from before the latest pass is about an earlier failure.
        if explanation and explanation.at > period.last_passed and result.status == "fail":
            members["explanation"] = {"at": explanation.at // 10**6, "lines": explanation.detail["lines"]}
        return members


def _checked(entry: Entry) -> Checked:
    return Checked(entry.assertion_id, entry.partition)


def _learning_times(traces: Iterable[Trace]) -> set[int]:
    return {at for trace in traces for at, status in zip(trace.times, trace.statuses, strict=True) if status == "l"}
