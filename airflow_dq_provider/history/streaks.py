"""Works out since when an assertion has been failing, for one reader and partition."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from airflow_dq_provider.history.access import HistoryAccess
from airflow_dq_provider.history.entries import PASSING, Entry
from airflow_dq_provider.history.format1 import PASSED
from airflow_dq_provider.history.spans import Span, spans_with
from airflow_dq_provider.model.batches import batches
from airflow_dq_provider.model.values import to_micros, utc_now

_SERIES_A_QUERY = 100


class Subject(NamedTuple):
    assertion_id: str
    reader: str
    partition: str | None


class Streak(NamedTuple):
    last: int
    """The time of the latest result."""
    failing_since: int | None


def with_failing_since(access: HistoryAccess, entries: Sequence[Entry]) -> list[Entry]:
    """Return the entries, with ``failing_since`` in the detail of each result that is a failure."""
    results = sorted((entry for entry in entries if entry.kind == "result"), key=lambda entry: entry.at)
    failures = [entry for entry in results if entry.status not in PASSING]
    # A trial with 'check --now' may have left a result that is dated ahead of all of these.
    until = max([to_micros(utc_now()), *(entry.at for entry in results)])
    streaks = read_streaks(access, set(map(_subject, failures)), until)
    starts = {}
    for entry in results:
        before = streaks.get(_subject(entry), Streak(entry.at, None))
        if entry.status not in PASSING:
            starts[entry.key] = min(entry.at, entry.at if before.failing_since is None else before.failing_since)
        if entry.at >= before.last:  # A late result says nothing of how the table is now.
            streaks[_subject(entry)] = Streak(entry.at, starts.get(entry.key))
    return [replace(e, detail={**e.detail, "failing_since": starts[e.key]}) if e.key in starts else e for e in entries]


def read_streaks(
    access: HistoryAccess, subjects: Collection[Subject], until: int | None = None
) -> dict[Subject, Streak]:
    """Results after ``until`` are left out."""
    streaks, unknown = {}, dict[Span, int]()
    for subject, own in _spans_of(access, subjects, until).items():
        newest = max(own, key=lambda span: (span.last, span.failing_since is not None))
        # If the newest span fails, a pass of its own since the failures began came late, as a backfill's does.
        passes = (span.last_passed for span in own if span is not newest or span.failing_since is None)
        passed = max((at for at in passes if at is not None), default=None)
        if newest.failing_since is not None and (passed is None or passed <= newest.failing_since):
            streaks[subject] = Streak(newest.last, newest.failing_since)
        else:
            streaks[subject] = Streak(newest.last, None)
            unknown |= {span: span.first if passed is None else passed + 1 for span in own}
    for subject, since in first_results(access, {span: at for span, at in unknown.items() if at <= span.last}):
        known = streaks[subject].failing_since
        streaks[subject] = streaks[subject]._replace(failing_since=since if known is None else min(known, since))
    return streaks


def last_passes(access: HistoryAccess, subjects: Collection[Subject]) -> dict[Subject, int]:
    """Return the time of each subject's latest pass up to now, or 0 if it has had none."""
    spans = _spans_of(access, subjects, to_micros(utc_now()))
    return {subject: max(span.last_passed or 0 for span in own) for subject, own in spans.items()}


def _spans_of(access: HistoryAccess, subjects: Collection[Subject], until: int | None) -> dict[Subject, list[Span]]:
    spans: dict[Subject, list[Span]] = defaultdict(list)
    for partition in {subject.partition for subject in subjects}:
        ids = {subject.assertion_id for subject in subjects if subject.partition == partition}
        where = "SCOPE = 'table'" if partition is None else "SCOPE = 'partition' AND PARTITION_KEY = %s"
        for span in spans_with(access, "ASSERTION_ID", ids, where, [] if partition is None else [partition]):
            if (subject := Subject(span.assertion_id, span.reader, partition)) not in subjects:
                continue
            if kept := span if until is None else up_to(access, span, until):
                spans[subject].append(kept)
    return spans


def up_to(access: HistoryAccess, span: Span, until: int) -> Span | None:
    """Return the span without its later results, or None if it has no others."""
    if span.last <= until:
        return span
    (row,) = access.store.query(
        f"SELECT MAX(AT_MICROS) AS LATEST, MAX(CASE WHEN {PASSED} THEN AT_MICROS END) AS PASSED FROM {access.results} "
        f"WHERE SERIES = %s AND READER = %s AND AT_MICROS BETWEEN {span.first} AND {until} AND {access.ours_unindexed}",
        [span.series, span.reader],
    )
    if row["LATEST"] is None:
        return None
    return span._replace(last=row["LATEST"], last_passed=row["PASSED"], failing_since=None)


def first_results(access: HistoryAccess, starts: Mapping[Span, int]) -> Iterable[tuple[Subject, int]]:
    """Yield the time of each span's first result from a given time on."""
    for batch in batches(starts, _SERIES_A_QUERY):
        parts = (
            f"SELECT {place} AS PLACE, MIN(AT_MICROS) AS SINCE FROM {access.results} WHERE SERIES = %s AND READER = %s "
            f"AND AT_MICROS BETWEEN {starts[span]} AND {span.last} AND {access.ours_unindexed}"
            for place, span in enumerate(batch)
        )
        for row in access.store.query(" UNION ALL ".join(parts), [value for span in batch for value in span[:2]]):
            if row["SINCE"] is not None:
                span = batch[row["PLACE"]]
                yield Subject(span.assertion_id, span.reader, span.partition), row["SINCE"]


def _subject(entry: Entry) -> Subject:
    return Subject(entry.assertion_id, entry.reader, entry.partition)
