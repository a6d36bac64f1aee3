"""Copies one project's history to another database.

Only what the target lacks is written, so a copy that was stopped carries on when it is run again, and a second copy
brings over what has been recorded since the first.
"""

from __future__ import annotations

import logging
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple, get_args

from airflow_dq_provider.adapters.database import Row
from airflow_dq_provider.history.databases import KEYS_A_QUERY, marks
from airflow_dq_provider.history.entries import Entry, Kind, oldest_first
from airflow_dq_provider.history.results import insert_results
from airflow_dq_provider.history.spans import read_spans, spans_of, write_spans
from airflow_dq_provider.history.store import History
from airflow_dq_provider.history.tables import ENTRY_COLUMNS, IS_RESULT, OUTBOX
from airflow_dq_provider.model.batches import batches

log = logging.getLogger(__name__)
RESULTS_A_STEP = 20_000
_HOUR = 3600 * 10**6
_NOT_COPIED = {"result", "group", "lease", "subscription", "delivered", "format", "upgrade"}


class Copied(NamedTuple):
    results: int
    already_there: int
    state: int
    """The entries of state that the target lacked, or had an older form of."""


def copy_history(source: History, target: History) -> Copied:
    source.access.require_format_2()
    target.access.require_format_2()
    for history in (source, target):
        history.outbox.subscribe_as_in_format_1()
    for subscription in source.current("subscription").values():
        source.outbox.subscribe(subscription.source, subscription.reader)  # It may have been cut off.
        target.outbox.subscribe(subscription.source, subscription.reader)
    spans, copied, present = read_spans(source.access), 0, 0
    for start, end in _steps(source):
        series = {span.series for span in spans if span.first <= end and span.last >= start}
        there = {row["ENTRY_KEY"] for row in _between(target, "ENTRY_KEY", series, start, end)}
        found = oldest_first(map(Entry.from_row, _between(source, ", ".join(ENTRY_COLUMNS), series, start, end)))
        if new := [entry for entry in found if entry.key not in there]:
            write_spans(target.access, spans_of(new))
            _queue(source, target, new)
            insert_results(target.access, new)
            log.info("Copied %s results so far.", f"{copied + len(new):,}")
        copied, present = copied + len(new), present + len(found) - len(new)
    # After a prune, only the spans still know when an assertion last passed, and since when it has failed.
    write_spans(target.access, (span._replace(results=0) for span in spans))
    return Copied(copied, present, _copy_state(source, target))


def _steps(source: History) -> Iterator[tuple[int, int]]:
    """Yield ranges of time, oldest first. Snowflake can then skip by time in the target as well."""
    hours = source.store.query(
        "SELECT MIN(AT_MICROS) AS FIRST_MICROS, MAX(AT_MICROS) AS LAST_MICROS, COUNT(*) AS N "
        f"FROM {source.access.results} WHERE {source.access.ours} AND {IS_RESULT} "
        f"GROUP BY CAST(AT_MICROS / {_HOUR} AS BIGINT) ORDER BY 1"
    )
    for step in batches(hours, RESULTS_A_STEP, lambda hour: int(hour["N"]), RESULTS_A_STEP):
        yield step[0]["FIRST_MICROS"], step[-1]["LAST_MICROS"]


def _between(history: History, columns: str, series: Collection[str], start: int, end: int) -> Iterator[Row]:
    for batch in batches(series, KEYS_A_QUERY):
        yield from history.store.query(
            f"SELECT {columns} FROM {history.access.results} WHERE SERIES IN ({marks(batch)}) "
            f"AND AT_MICROS BETWEEN {start} AND {end} AND {history.access.ours_unindexed} AND {IS_RESULT}",
            batch,
        )


def _queue(source: History, target: History, entries: Sequence[Entry]) -> None:
    """Queue each result for the destinations of its reader, unless the source has sent it there."""
    subscriptions, tracked = target.current("subscription").values(), source.current("subscription")
    waiting = {
        (row["ENTRY_KEY"], row["DESTINATION"])
        for keys in batches((entry.key for entry in entries if tracked), KEYS_A_QUERY)
        for row in source.store.query(
            f"SELECT ENTRY_KEY, DESTINATION FROM {source.store.name(OUTBOX.name)} "
            f"WHERE {source.access.ours} AND ENTRY_KEY IN ({marks(keys)})",
            keys,
        )
    }
    rows = (
        (target.access.owner, entry.key, one.source, entry.reader, entry.assertion_id, entry.at)
        for one in subscriptions
        for entry in entries
        if entry.kind == "result" and entry.reader == one.reader
        if one.key not in tracked or (entry.key, one.source) in waiting
    )
    for query, values in target.store.as_queries(OUTBOX.columns, rows):
        target.store.upsert(OUTBOX, query, values)


def _copy_state(source: History, target: History) -> int:
    kinds = [kind for kind in get_args(Kind) if kind not in _NOT_COPIED]
    source.load(*kinds)
    target.load(*kinds)
    newer = [
        entry
        for kind in kinds
        for key, entry in source.current(kind).items()
        if (there := target.current(kind).get(key)) is None or there.recorded < entry.recorded
    ]
    target.append(newer)
    return len(newer)
