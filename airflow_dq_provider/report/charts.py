"""An assertion's charts: one for each reader of its whole table, and one for its partitions."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from operator import sub
from typing import Any

from airflow_dq_provider.history.entries import Entry
from airflow_dq_provider.history.page_queries import Trace
from airflow_dq_provider.model.assertion import Assertion
from airflow_dq_provider.report.partitions import Partitions
from airflow_dq_provider.report.results import letter_of, without_empty, without_passwords

_FEW_POINTS = 4


class Charts:
    def __init__(self, traces: Mapping[str, Mapping[str, Trace]], failures: Mapping[str, Sequence[Entry]]) -> None:
        """Both are by assertion. ``failures`` are the past failures of those for which ``needs_failures`` holds."""
        self._traces, self._failures = traces, failures
        self.partition_numbers: dict[str, int] = {}
        """Assertions share their partitions, so the page holds each name once, and charts hold its number."""

    def describe(self, assertion: Assertion, result: Entry | None, partitions: Partitions) -> list[dict[str, Any]]:
        """Return its charts. The page draws the first, which suits the ``result`` that the row is about."""
        by_reader = _in_order(self._traces.get(assertion.id, {}), result)
        charts = [_chart(reader, trace, self._failures.get(assertion.id, ())) for reader, trace in by_reader]
        if partitions.points:
            names, trace = partitions.trace()
            numbers = (self.partition_numbers.setdefault(name, len(self.partition_numbers)) for name in names)
            chart = {"reader": "partitions", "partitions": ",".join(map(str, numbers)), **packed(trace)}
            charts.insert(0 if assertion.per or (result and result.partition) else len(charts), chart)
        return charts


def packed(trace: Trace) -> dict[str, str]:
    """Return each column joined into one text, which the browser splits only when it draws the chart.

    ``steps`` are the seconds from each result to the next, starting from 1970.
    """
    seconds = [time // 1_000_000 for time in trace.times]
    columns = {"values": trace.values, "lowers": trace.lowers, "uppers": trace.uppers}
    return {
        "steps": ",".join(map(str, map(sub, seconds, [0, *seconds]))),
        "statuses": trace.statuses,
        **{name: column for name, column in columns.items() if column.lstrip(",")},
    }


def needs_failures(assertion: Assertion, traces: Mapping[str, Trace]) -> bool:
    """Whether its charts need past failures in full, for their groups or for why they have no value."""
    with_failures = (trace for trace in traces.values() if trace.statuses.strip("pl"))
    return any(assertion.groups or ",," in f",{trace.values}," for trace in with_failures)


def _in_order(traces: Mapping[str, Trace], latest: Entry | None) -> list[tuple[str, Trace]]:
    """Order the readers' traces, since the page charts the first.

    That is the trace with the latest result, unless it has few points and a longer one ends in the same status.
    """

    def rank(reader: str) -> tuple[bool, bool, bool, int]:
        trace, is_latest = traces[reader], latest is not None and reader == latest.reader
        agrees = is_latest or (latest is not None and trace.statuses[-1] == letter_of(latest))
        return not agrees, len(trace.times) < _FEW_POINTS, not is_latest, -trace.times[-1]

    return [(reader, traces[reader]) for reader in sorted(traces, key=rank)]


def _chart(reader: str, trace: Trace, failures: Sequence[Entry]) -> dict[str, Any]:
    unmeasured = (one for one in failures if one.reader == reader and one.value is None)
    reasons = {one.at: without_passwords(one.detail.get("message")) for one in unmeasured}
    messages = {index: reasons[at] for index, at in enumerate(trace.times) if at in reasons} if reasons else None
    return without_empty({"reader": reader, **packed(trace), "messages": messages})
