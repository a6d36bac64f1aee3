"""Where in time each series' results lie, so that they can be read by a bounded range, however old they are.

A span is written before its results. So after a kill it may promise a result that is not there, but it never hides one.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from operator import itemgetter
from typing import Any, Literal, NamedTuple

from airflow_dq_provider.history import merges
from airflow_dq_provider.history.access import HistoryAccess
from airflow_dq_provider.history.databases import KEYS_A_QUERY, marks
from airflow_dq_provider.history.entries import DMF_READER, PASSING, Entry
from airflow_dq_provider.history.tables import LATEST
from airflow_dq_provider.model.batches import batches

Scope = Literal["table", "partition", "group"]
_COLUMNS = list(LATEST.columns)[1:]


class Span(NamedTuple):
    """The results of one series from one reader and origin. Times are epoch microseconds."""

    series: str
    reader: str
    origin: str
    """The results' source if the reader is the DMFs. Other readers have a new source in every run, and "" here."""
    assertion_id: str
    scope: Scope
    partition: str | None
    results: int
    """Roughly how many there have been, pruned ones included."""
    first: int
    last: int
    last_baseline: int | None
    last_passed_baseline: int | None
    last_passed: int | None
    failing_since: int | None
    """When the last result's run of failures began. It is None for a failure too, if that was recorded in format 1."""

    @property
    def may_fail(self) -> bool:
        """False if its last result is known to have passed, or to be learning."""
        return self.failing_since is not None or self.last_passed != self.last

    @property
    def spacing(self) -> int:
        """The mean time between results."""
        return (self.last - self.first) // max(self.results - 1, 1)


def origin_of(entry: Entry) -> str:
    return entry.source if entry.reader == DMF_READER else ""


def read_spans(access: HistoryAccess, where: str = "TRUE", values: Sequence[Any] = ()) -> list[Span]:
    def query() -> str:
        return f"SELECT {', '.join(_COLUMNS)} FROM {access.latest} WHERE {access.ours} AND {where}"

    return [Span(*members) for members in map(itemgetter(*_COLUMNS), access.read(query, values))]


def spans_with(
    access: HistoryAccess, column: str, keys: Collection[str], where: str = "TRUE", values: Sequence[Any] = ()
) -> list[Span]:
    """Return the spans that have one of ``keys`` in ``column``, and meet a further condition."""
    return [
        span
        for batch in batches(keys, KEYS_A_QUERY)
        for span in read_spans(access, f"{column} IN ({marks(batch)}) AND {where}", [*batch, *values])
    ]


def table_spans(access: HistoryAccess, ids: Collection[str]) -> list[Span]:
    """Return the spans of these assertions' results on whole tables, in the order of ``ids``."""
    position = {own: index for index, own in enumerate(ids)}
    spans = spans_with(access, "ASSERTION_ID", ids, "SCOPE = 'table'")
    return sorted(spans, key=lambda span: position[span.assertion_id])


def write_spans(access: HistoryAccess, spans: Iterable[Span]) -> None:
    for query, values in access.store.as_queries(LATEST.columns, ((access.owner, *span) for span in spans)):
        access.store.upsert(LATEST, query, values, merges.EXTEND_SPAN)


def spans_of(entries: Iterable[Entry]) -> list[Span]:
    grouped: dict[tuple[str, str, str], list[Entry]] = defaultdict(list)
    for entry in sorted(entries, key=lambda entry: entry.at):
        grouped[entry.series, entry.reader, origin_of(entry)].append(entry)
    return [_span(*key, own) for key, own in grouped.items()]


def _span(series: str, reader: str, origin: str, entries: Sequence[Entry]) -> Span:
    def last(some: Iterable[Entry]) -> int | None:
        return max((entry.at for entry in some), default=None)

    newest, baselines = entries[-1], [entry for entry in entries if entry.baseline is not None]
    return Span(
        series,
        reader,
        origin,
        newest.assertion_id,
        "group" if newest.group is not None else "table" if newest.partition is None else "partition",
        newest.partition,
        len(entries),
        entries[0].at,
        newest.at,
        last(baselines),
        last(entry for entry in baselines if entry.status in PASSING),
        last(entry for entry in entries if entry.status in PASSING),
        newest.failing_since,
    )
