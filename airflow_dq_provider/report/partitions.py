"""The partitions that each assertion was checked on. One that failed stays failed until that same partition passes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from airflow_dq_provider.history import page_queries
from airflow_dq_provider.history.entries import PASSING, Entry
from airflow_dq_provider.history.failure_periods import Checked
from airflow_dq_provider.history.page_queries import Point, Shown, Trace
from airflow_dq_provider.history.spans import Span
from airflow_dq_provider.history.store import History
from airflow_dq_provider.model.assertion import Assertion, FreshnessAssertion
from airflow_dq_provider.report.health import deciding_result, failures_on_other_baselines
from airflow_dq_provider.report.results import letter_of


@dataclass
class Partitions:
    """The partitions of one assertion."""

    latest: Entry | None = None
    """The result of the partition that was checked last."""
    failed: list[Entry] = field(default_factory=list)
    """Newest first, however old."""
    points: dict[str, Point] = field(default_factory=dict)
    """The result of each partition that is charted."""
    spans: dict[str, list[Span]] = field(default_factory=lambda: defaultdict(list))

    def failed_besides(self, result: Entry | None) -> list[Entry]:
        """Return the failures, less the periods of ``per`` that only repeat another of them, or ``result``."""

        def verdict(entry: Entry) -> tuple[str, str, str | None]:
            return entry.reader, entry.source, entry.detail.get("message")

        told = {verdict(entry) for entry in (result, *self.failed) if entry and entry.kind == "result"}
        return [entry for entry in self.failed if entry.kind == "result" or verdict(entry) not in told]

    def trace(self) -> tuple[list[str], Trace]:
        """Return the charted partitions and their results, in the order in which they were checked."""
        names = sorted(self.points, key=self.points.__getitem__)
        return names, Trace.of(self.points[name] for name in names)


def read_partitions(history: History, assertions: Sequence[Assertion], shown: Shown) -> dict[str, Partitions]:
    """Return the partitions by assertion. Whole results are read only of the latest, and of those that may fail.

    If a verdict does not depend on the evaluation time, a partition's last check counts, even if it was a backfill
    that is dated before an earlier check.
    """
    by_id = {one.id: one for one in assertions}
    timeless = {one.id for one in assertions if not _depends_on_time(one)}
    found: dict[str, Partitions] = defaultdict(Partitions)
    for span in page_queries.partition_spans(history, by_id, since=shown.since):
        if span.first <= shown.until:
            found[span.assertion_id].spans[span.partition or ""].append(span)
    every = [span for own in found.values() for spans in own.spans.values() for span in spans]
    backfills = page_queries.backfills(history, [span for span in every if span.assertion_id in timeless], shown)
    in_full, charted = _spans_to_read(found.values(), shown, {entry.series for entry in backfills})
    points = page_queries.last_points(history, [span.series for span in charted], shown)
    for span in sorted((span for span in charted if span.series in points), key=lambda span: span.last):
        found[span.assertion_id].points[span.partition or ""] = points[span.series]
    last = page_queries.last_results(history, in_full, until=shown.until)
    results = _deciding_results([*last, *backfills], by_id, timeless)
    for (assertion_id, partition), result in sorted(results.items(), key=lambda pair: -pair[1].at):
        own = found[assertion_id]
        if own.latest is None and result.kind == "result":
            own.latest = result
        if result.status not in PASSING:
            own.failed.append(result)
        if result.at >= shown.since:
            bounds = (result.detail.get(end, "") for end in ("lower", "upper"))
            own.points[partition or ""] = Point(result.at, letter_of(result), result.value or "", *bounds)
    return dict(found)


def _spans_to_read(
    partitions: Iterable[Partitions], shown: Shown, backfilled: Container[str]
) -> tuple[list[Span], list[Span]]:
    """Return the spans whose last result is needed in full, and those that are only charted."""
    in_full, charted = list[Span](), list[Span]()
    for own in partitions:
        newest_first = sorted(own.spans.items(), key=lambda pair: -max(span.last for span in pair[1]))
        for place, (name, spans) in enumerate(newest_first):
            # With ``per`` the newest may be a period, whose name ends in that of the partition that was checked.
            is_latest = place < 2 or newest_first[0][0].endswith(f", {name}")
            if is_latest or any(one.may_fail or one.last > shown.until or one.series in backfilled for one in spans):
                in_full += spans
            elif place < shown.most_points:
                charted += spans
    return in_full, charted


def _deciding_results(
    results: Sequence[Entry], assertions: Mapping[str, Assertion], timeless: Container[str]
) -> Mapping[Checked, Entry]:
    """``results`` are oldest first, except that backfills come last."""
    by_reader: dict[Checked, dict[str, Entry]] = defaultdict(dict)
    for result in results:
        own = by_reader[Checked(result.assertion_id, result.partition)]
        if result.assertion_id not in timeless or result.recorded >= own.get(result.reader, result).recorded:
            own[result.reader] = result
    deciding = {}
    for checked, own in by_reader.items():
        if last := deciding_result(list(own.values()), as_recorded=checked.assertion_id in timeless):
            apart = failures_on_other_baselines(assertions[checked.assertion_id], last, own.values())
            deciding[checked] = deciding_result(apart) or last
    return deciding


def _depends_on_time(assertion: Assertion) -> bool:
    """Whether the same rows could get another verdict at another evaluation time."""
    if isinstance(assertion, FreshnessAssertion) or assertion.window or assertion.per or assertion.reads_history:
        return True
    return "future_timestamp" in assertion.topic or any(sql.volatile for sql in assertion.sql)
