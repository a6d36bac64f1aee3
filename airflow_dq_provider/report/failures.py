"""A result as the page shows it. A failure also says since when it has lasted, and what ``explain`` found."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from airflow_dq_provider.history import page_queries
from airflow_dq_provider.history.entries import PASSING, Entry
from airflow_dq_provider.history.failure_periods import Checked, failure_periods
from airflow_dq_provider.history.page_queries import Trace
from airflow_dq_provider.history.spans import Span, spans_with
from airflow_dq_provider.history.store import History
from airflow_dq_provider.report.health import only_warns
from airflow_dq_provider.report.partitions import Partitions

_EXPLANATION_VERSION = 1
_PASSWORD_IN_URL = re.compile(r"(://[^\s/:@]*):[^\s/@]+@")
_TASK = re.compile(r"task:([^/]+)/(.+?)(?:\[\d+\])?")


def without_passwords(text: str | None) -> str | None:
    """For prose, such as a driver's message. SQL is never changed, since people copy and run it."""
    return _PASSWORD_IN_URL.sub(r"\1:***@", text) if text and "://" in text else text


def describe_result(entry: Entry) -> dict[str, Any]:
    members = {
        "at": entry.at // 10**6,
        "reader": entry.reader,
        "status": "silent" if entry.source == page_queries.SILENCE else "warn" if only_warns(entry) else entry.status,
        "value": entry.value,
        "message": without_passwords(entry.detail.get("message")),
        "query": entry.detail.get("rows_query"),
        "partition": entry.partition,
        "task": entry.detail.get("task_run") or _task_of(entry.reader),
    }
    return {name: value for name, value in members.items() if value is not None}


def _task_of(reader: str) -> dict[str, str] | None:
    """A result that was recorded without its task run still names its task."""
    found = _TASK.fullmatch(reader)
    return {"dag_id": found[1], "task_id": found[2]} if found else None


class Failures:
    """What history knows of the present failures, beyond their latest results."""

    def __init__(
        self,
        history: History,
        latest: Iterable[Entry],
        traces: Mapping[str, Mapping[str, Trace]],
        partitions: Mapping[str, Partitions],
        until: int,
    ) -> None:
        """``latest`` are each reader's latest results on whole tables."""
        failing = {entry.assertion_id for entry in latest if entry.status not in PASSING}
        spans: dict[Checked, list[Span]] = defaultdict(list)
        for span in spans_with(history.access, "ASSERTION_ID", failing, "SCOPE = 'table'"):
            spans[Checked(span.assertion_id, None)].append(span)
        for result in (result for own in partitions.values() for result in own.failed):
            spans[_checked(result)] = partitions[result.assertion_id].spans[result.partition or ""]
        learning = {Checked(own, None): _learning_times(traces.get(own, {}).values()) for own in failing}
        self._periods = failure_periods(history, spans, learning, until)
        stored = history.current("explanation").values() if spans else ()
        readable = (entry for entry in stored if entry.detail.get("version") == _EXPLANATION_VERSION)
        self._explanations = {_checked(entry): entry for entry in sorted(readable, key=lambda entry: entry.at)}

    def describe(self, result: Entry) -> dict[str, Any]:
        members, period = describe_result(result), self._periods.get(_checked(result))
        if period is None or result.status in PASSING:
            return members
        members["since"] = min(period.since or result.at, result.at) // 10**6
        explanation = self._explanations.get(_checked(result))
        # One from before the latest pass is about an earlier failure.
        if explanation and explanation.at > period.last_passed and result.status == "fail":
            members["explanation"] = {"at": explanation.at // 10**6, "lines": explanation.detail["lines"]}
        return members


def _checked(entry: Entry) -> Checked:
    return Checked(entry.assertion_id, entry.partition)


def _learning_times(traces: Iterable[Trace]) -> set[int]:
    return {at for trace in traces for at, status in zip(trace.times, trace.statuses, strict=True) if status == "l"}
