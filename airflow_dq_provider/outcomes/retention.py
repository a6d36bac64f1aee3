"""Decides which old results are still needed, by asking history what a run would read now, and prunes the others."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import timedelta
from typing import NamedTuple

from airflow_dq_provider.history import format1, results, streaks
from airflow_dq_provider.history.entries import DMF_READER, Entry, Series
from airflow_dq_provider.history.pruning import Expiry, Pruner
from airflow_dq_provider.history.results import Search
from airflow_dq_provider.history.spans import Span, read_spans, spans_with, write_spans
from airflow_dq_provider.history.store import History
from airflow_dq_provider.learning.bounds import max_history_points
from airflow_dq_provider.learning.freshness import CHANGE_HISTORY_WINDOW
from airflow_dq_provider.model.assertion import Assertion
from airflow_dq_provider.model.project import Project
from airflow_dq_provider.model.values import DAY_MICROS, to_micros, utc_now
from airflow_dq_provider.outcomes.baselines import OVERLAP, baseline_entries

_BASELINES_KEPT = 2
"""The latest, and the one that a retry of its run is compared with."""


class Pruned(NamedTuple):
    deleted: int = 0
    unsent: int = 0
    """Old results that stay because a DataHub has yet to receive them."""


def prune(project: Project, history: History, keep: timedelta, *, drop_unsent: bool = False) -> Pruned:
    """Delete the results older than ``keep`` that nothing needs. A part of a project prunes only its own assertions."""
    if not history.require_readable(may_create=False):
        return Pruned()
    pruner, before = Pruner(history), to_micros(utc_now()) - keep // timedelta(microseconds=1)
    whole = not project.partial and len(project.selected) == len(project.loaded)
    ids = None if whole else [assertion.id for assertion in project.selected]
    spans = read_spans(history.access) if ids is None else spans_with(history.access, "ASSERTION_ID", ids)
    assertions = {assertion.id: assertion for assertion in project.loaded}
    _store_failing_since(history, spans)
    if drop_unsent:
        pruner.drop_unsent(before, ids)
    finished = set(_finished_partitions(spans, assertions, before))
    old = {span.series for span in spans if span.first < before}
    live = [span for span in spans if span.series in old and span not in finished]
    expiries = [*_expiries(history, live, assertions, before), *(Expiry(s.series, before, (), 1) for s in finished)]
    deleted = pruner.delete_results(expiries)
    pruner.delete_emptied(finished, before)
    if whole:
        pruner.delete_format_1(before)
        failures = history.current("change_failure").items()
        pruner.delete_state(before, [key for key, entry in failures if entry.detail.get("shown_to")])
    pruner.finish()
    return Pruned(deleted, pruner.count_unsent(before))


def _subject(span: Span) -> streaks.Subject:
    return streaks.Subject(span.assertion_id, span.reader, span.partition)


def _store_failing_since(history: History, spans: Sequence[Span]) -> None:
    """Format 1 has no such time, so it is worked out from results that are about to go."""
    unknown = [s for s in spans if s.scope != "group" and s.failing_since is None and s.last != s.last_passed]
    found = streaks.read_streaks(history.access, set(map(_subject, unknown)))
    newest = (span for span in unknown if span.last == found[_subject(span)].last)
    write_spans(history.access, (s._replace(results=0, failing_since=found[_subject(s)].failing_since) for s in newest))


def _finished_partitions(spans: Sequence[Span], assertions: Mapping[str, Assertion], before: int) -> Iterator[Span]:
    """Yield the spans of partitions that passed long ago, and that nothing is compared with."""
    grouped = defaultdict(list)
    for span in spans:
        if span.scope == "partition" and not _reads_baselines(assertions.get(span.assertion_id)):
            grouped[_subject(span)].append(span)
    for own in grouped.values():
        newest = max(own, key=lambda span: span.last)
        if newest.last < before and newest.last == newest.last_passed and newest.failing_since is None:
            yield from own


def _expiries(
    history: History, spans: Sequence[Span], assertions: Mapping[str, Assertion], before: int
) -> Iterator[Expiry]:
    needed: dict[str, list[Entry]] = defaultdict(list)
    for entry in _latest(history, spans, assertions):
        needed[entry.series].append(entry)
    learning = {
        Series(span.series, span.series)
        for span in spans
        if _is_learned(assertions.get(span.assertion_id), needed[span.series])
    }
    learned = baseline_entries(history, learning, to_micros(utc_now()), "", _most_points)
    sizes = {span.series: span.results for span in sorted(spans, key=lambda span: span.results)}
    for series, size in sizes.items():
        # From the start of a day, so that many series share a statement.
        start = min(before, learned[series][0].at // DAY_MICROS * DAY_MICROS) if series in learned else before
        yield Expiry(series, start, {entry.key for entry in needed[series] if entry.at < start}, size)


def _latest(history: History, spans: Collection[Span], assertions: Mapping[str, Assertion]) -> list[Entry]:
    """Return each span's latest results and baselines. One that is dated ahead does not take their place."""
    now = to_micros(utc_now())

    def search(ends: Mapping[Span, int | None], where: str, count: int, count_for_dmfs: int) -> list[Entry]:
        searches = (
            Search.back_from(span, min(end, now), count_for_dmfs if span.reader == DMF_READER else count)
            for span, end in ends.items()
            if end is not None
        )
        return results.latest(history.access, searches, f"AT_MICROS <= {now} AND {where}")

    remembering = [span for span in spans if _reads_baselines(assertions.get(span.assertion_id))]
    baseline = "BASELINE_TEXT IS NOT NULL"
    return [
        # A poll that finds fewer than OVERLAP results of a DMF reads, and records, all of Snowflake's again.
        *search({span: span.last for span in spans}, "TRUE", 1, OVERLAP),
        *search({span: span.last_baseline for span in remembering}, baseline, _BASELINES_KEPT, OVERLAP + 1),
        *search(
            {span: span.last_passed_baseline for span in remembering},
            f"{baseline} AND {format1.PASSED}",
            _BASELINES_KEPT,
            OVERLAP + 1,
        ),
    ]


def _reads_baselines(assertion: Assertion | None) -> bool:
    """A sensor's assertions are in no file, so any that is unknown may read them."""
    return assertion is None or assertion.reads_history


def _is_learned(assertion: Assertion | None, latest: Sequence[Entry]) -> bool:
    """Whether a series is learned from. Where the files do not say so, its results may show it."""
    if any("lower" in entry.detail or "upper" in entry.detail for entry in latest):
        return True
    return bool(assertion.learned) if assertion else any(entry.status == "learning" for entry in latest)


def _most_points(spacing: timedelta) -> int:
    return max(max_history_points(spacing), CHANGE_HISTORY_WINDOW // max(spacing, timedelta(minutes=10)))
