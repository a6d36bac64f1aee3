"""Writes results, and reads the latest of each series.

Every read names its series and a range of time. PostgreSQL and SQLite answer that from an index, and Snowflake skips
the micro-partitions outside the range, so a read costs the same however long the history is.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any

from airflow_dq_provider.history import format1
from airflow_dq_provider.history.access import HistoryAccess
from airflow_dq_provider.history.databases import KEYS_A_QUERY, marks
from airflow_dq_provider.history.entries import Entry, oldest_first
from airflow_dq_provider.history.spans import Span, origin_of
from airflow_dq_provider.history.tables import DETAIL_COLUMNS, ENTRY_COLUMNS, FLOAT, RESULTS
from airflow_dq_provider.model.batches import batches

NEVER = 2**62
RETRIES_WITHIN = timedelta(days=35)
"""How far from a baseline Snowflake is searched for a run's first try. The other databases have an index for it."""
_ALL = ", ".join(ENTRY_COLUMNS)
_FINEST_GRAIN = 2**30  # About 18 minutes.
_WIDENING = 16
_RANGES_A_QUERY = 100


def insert_results(access: HistoryAccess, entries: Sequence[Entry]) -> None:
    """Add results. One whose key is taken is left out, except on Snowflake, where readers drop the repeat."""
    store, columns = access.store, ", ".join(RESULTS.columns)
    for query, values in store.as_queries(RESULTS.columns, (_row(access.owner, entry) for entry in entries)):
        if not store.dialect.has_indexes:
            store.insert(RESULTS, RESULTS.columns, query, values)
            continue
        # The unique index leaves out the rows of format 1.
        new = (
            f"SELECT {columns} FROM ({query}) AS N WHERE NOT EXISTS (SELECT 1 FROM {access.results} AS R "
            "WHERE R.OWNER_ID = N.OWNER_ID AND R.KIND = N.KIND AND R.ENTRY_KEY = N.ENTRY_KEY)"
        )
        store.upsert(RESULTS, new, values)


def _row(owner: str, entry: Entry) -> tuple[Any, ...]:
    members = (
        _float(entry.detail.get(member)) if type_ == FLOAT else entry.detail.get(member)
        for member, type_ in DETAIL_COLUMNS.values()
    )
    # FORMAT_VERSION is the oldest format whose readers understand the row.
    return (1, owner, *entry.to_row(), entry.at, _float(entry.value), *members, 0)


def _float(text: str | None) -> str | None:
    """Return it as text. Snowflake would look for one decimal type that fits all the numbers of a VALUES column."""
    return None if text is None or not math.isfinite(number := float(text)) else repr(number)


@dataclass(frozen=True)
class Search:
    """Looks for a span's latest ``count`` results between two times."""

    span: Span
    count: int
    start: int
    end: int

    @classmethod
    def back_from(cls, span: Span, end: int, count: int) -> Search:
        """Start with a range that holds enough results if they came at their usual pace."""
        return cls(span, count, end - (count - 1) * span.spacing * 5 // 4, end)

    def widened(self) -> Search:
        length = max((self.end - self.start) * _WIDENING, 4 * self.span.spacing, _FINEST_GRAIN)
        return replace(self, start=self.end - length)

    def rounded(self) -> tuple[int, int]:
        """Return a slightly wider range, which series that were measured together share."""
        grain = max(_FINEST_GRAIN, 1 << ((self.end - self.start) // 4).bit_length())
        return max(self.start // grain * grain, -NEVER), min((self.end // grain + 1) * grain, NEVER)


def latest(access: HistoryAccess, searches: Iterable[Search], where: str = "TRUE", *, run: str = "") -> list[Entry]:
    """Return the results that the searches find among those that meet ``where``, oldest first.

    With ``run``, a series' results are left out from that run's first try on.
    """
    found: list[Entry] = []
    todo = [search for search in searches if search.end >= search.span.first]
    while todo:
        by_span = defaultdict(list)
        for entry in oldest_first(_search(access, todo, where, run)):
            by_span[entry.series, entry.reader, origin_of(entry)].append(entry)
        again = []
        for search in todo:
            start = search.rounded()[0]
            own = [entry for entry in by_span[search.span[:3]] if entry.at >= start]
            if len({entry.at for entry in own}) < search.count and start > search.span.first:
                again.append(search.widened())
            else:
                oldest = min(sorted({entry.at for entry in own})[-search.count :], default=0)
                found += [entry for entry in own if entry.at >= oldest]
        todo = again
    return oldest_first(found)


def last_of(access: HistoryAccess, spans: Iterable[Span], where: str = "TRUE", *, until: int = NEVER) -> list[Entry]:
    """Return each span's last result that meets ``where``, oldest first. The search goes back from ``until``."""
    return latest(access, (Search.back_from(span, min(span.last, until), 1) for span in spans), where)


def _search(access: HistoryAccess, searches: Sequence[Search], where: str, run: str) -> Iterable[Entry]:
    for some in batches(searches, KEYS_A_QUERY):
        by_range: dict[tuple[int, int, str], set[str]] = defaultdict(set)
        origins: dict[tuple[int, int, str], set[str]] = defaultdict(set)
        for search in some:
            key = (*search.rounded(), search.span.reader)
            by_range[key].add(search.span.series)
            origins[key].add(search.span.origin)
        for ranges in batches(sorted(by_range), _RANGES_A_QUERY):
            parts, values = [], list[Any]()
            for key in ranges:
                series, sources = sorted(by_range[key]), sorted(origins[key])
                parts.append(
                    f"SELECT {_ALL} FROM {access.results} WHERE SERIES IN ({marks(series)}) "
                    f"AND AT_MICROS BETWEEN {key[0]} AND {key[1]} AND {access.ours_unindexed} "
                    f"AND KIND IN ('result', 'group') AND READER = %s AND {format1.ORIGIN} IN ({marks(sources)}) "
                    f"AND {where}"
                )
                values += [*series, key[2], *sources]
            count = max(search.count for search in some)
            tries = _before_first_try(access, (end for _, end, _ in ranges)) if run else ""
            sql = (
                f"SELECT {_ALL} FROM (SELECT {_ALL}, DENSE_RANK() OVER (PARTITION BY SERIES, READER, {format1.ORIGIN} "
                f"ORDER BY AT_MICROS DESC) AS PLACE FROM ({' UNION ALL '.join(parts)}) AS FOUND "
                f"{tries}) AS RANKED WHERE PLACE <= {count}"
            )
            yield from map(Entry.from_row, access.store.query(sql, [*values, run] if run else values))


def _before_first_try(access: HistoryAccess, ends: Iterable[int]) -> str:
    reach = RETRIES_WITHIN // timedelta(microseconds=1)
    near = " OR ".join(f"AT_MICROS BETWEEN {end - reach} AND {end + reach}" for end in sorted(set(ends)))
    bounded = "" if access.store.dialect.has_indexes else f"AND ({near})"
    return (
        f"LEFT JOIN (SELECT SERIES AS TRIED, MIN(RECORDED_MICROS) AS FIRST_TRY FROM {access.results} "
        f"WHERE SOURCE_ID = %s {bounded} GROUP BY SERIES) AS TRIES ON TRIED = SERIES "
        "WHERE FIRST_TRY IS NULL OR RECORDED_MICROS < FIRST_TRY"
    )
