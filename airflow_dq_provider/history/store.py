"""The history of one project in one environment: its results, its state and its unsent reports.

In this package ``owner`` is the project id, which is stored as ``OWNER_ID``. It is never an assertion's owner.

Until the first write there are no tables, and history is simply empty.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from airflow_dq_provider.history import format1, results, streaks
from airflow_dq_provider.history.access import HistoryAccess
from airflow_dq_provider.history.databases import HistoryDatabase
from airflow_dq_provider.history.entries import CLI_READER, DMF_READER, Entry, Series, oldest_first
from airflow_dq_provider.history.leases import Leases
from airflow_dq_provider.history.outbox import Outbox
from airflow_dq_provider.history.results import Search
from airflow_dq_provider.history.spans import spans_of, spans_with, table_spans, write_spans
from airflow_dq_provider.history.state import State
from airflow_dq_provider.history.tables import RESULTS
from airflow_dq_provider.model.errors import ServiceError
from airflow_dq_provider.model.values import to_micros, utc_now


class History(State):
    def __init__(self, store: HistoryDatabase, owner: str) -> None:
        self.store, self.access = store, HistoryAccess(store, owner)
        super().__init__(self.access)
        self.outbox = Outbox(self.access, self)
        self.leases = Leases(self.access)

    def stop_writing(self) -> None:
        """From now on send no statement that writes, not even to create or upgrade the history."""
        self.access.read_only = True

    def read_only_copy(self) -> History:
        """Return the same history on the same connection, for a part of a run that must leave no trace."""
        copy = History(self.store, self.access.owner)
        copy.stop_writing()
        return copy

    def close(self) -> None:
        self.store.database.close()

    def require_readable(self, *, may_create: bool) -> bool:
        """Return whether history exists. Raise if it may, and cannot be read: to other reads, it is then empty."""
        if may_create:
            self.access.prepare()
        elif not self.access.exists() and self.store.may_be_hidden():
            raise ServiceError(
                f"Cannot read the history table {self.store.shown(RESULTS.name)}: it does not exist, or this role may "
                "not see it. Grant SELECT on it to this role. If nothing has been recorded yet, "
                "run once with recording.",
                retryable=False,
            )
        return self.access.exists()

    def append(self, entries: Iterable[Entry]) -> list[Entry]:
        """Record results and state, and return the results as stored, with ``failing_since``."""
        now, access = to_micros(utc_now()), self.access
        stamped = [entry if entry.recorded else replace(entry, recorded=now) for entry in entries]
        self._store(entry for entry in stamped if entry.is_state)
        new = list({entry.key: entry for entry in stamped if not entry.is_state}.values())
        if not new or access.read_only:
            return []
        new = streaks.with_failing_since(access, new)

        def write() -> None:
            if access.in_format_1:
                access.append_format_1(new)
            else:
                # The results go last. A span or a queued key without its result does no harm.
                write_spans(access, spans_of(new))
                self.outbox.add(new)
                results.insert_results(access, new)

        access.write(write)
        return new

    def latest_by_source(self, assertion_ids: Collection[str], counts: Mapping[str, int]) -> list[Entry]:
        """Return the DMFs' latest results of each series from each source. ``counts`` says how many, by source."""
        spans = spans_with(self.access, "ASSERTION_ID", assertion_ids, f"SCOPE = 'table' AND READER = '{DMF_READER}'")
        searches = [Search.back_from(span, span.last, counts[span.origin]) for span in spans if span.origin in counts]
        return results.latest(self.access, searches)

    def latest_of(self, reader: str, assertion_ids: Collection[str]) -> list[Entry]:
        """Return a reader's latest result for each of these assertions."""
        scopes = "SCOPE IN ('table', 'partition') AND READER = %s"
        spans = spans_with(self.access, "ASSERTION_ID", assertion_ids, scopes, [reader])
        times = {span.assertion_id: span.last for span in sorted(spans, key=lambda span: span.last)}
        found: dict[str, Entry] = {}
        # The second round is for a span whose latest result is missing, because its run was killed.
        for wanted in ([span for span in spans if span.last == times[span.assertion_id]], spans):
            done = {own for own, entry in found.items() if entry.at >= times[own]}
            left = (span for span in wanted if span.assertion_id not in done)
            found |= {entry.assertion_id: entry for entry in results.last_of(self.access, left, "KIND = 'result'")}
        return list(found.values())

    def readers_of(self, assertion_ids: Collection[str]) -> set[str]:
        """Return the readers that have recorded a baseline of a whole table for any of these assertions."""
        spans = table_spans(self.access, assertion_ids)
        return {span.reader for span in spans if span.last_baseline is not None}

    def failing_since(
        self, reader: str, assertion_ids: Collection[str], partition: str | None = None
    ) -> dict[str, int]:
        """Return when each of the assertions that fail for this reader began to, by id."""
        found = streaks.read_streaks(self.access, {streaks.Subject(own, reader, partition) for own in assertion_ids})
        return {subject.assertion_id: since for subject, (_, since) in found.items() if since is not None}

    def baselines(
        self, series: Collection[Series], *, until: int, run: str = "", count: int = 1, passed: bool = False
    ) -> dict[str, list[Entry]]:
        """Return the newest results that can be compared with, by each series' key and oldest first.

        Those that ``run`` recorded, or that came after its first try, are left out, so a retry has the same baseline.
        With ``passed``, so are the failures that nobody has accepted.
        """
        keys = {key for one in series for key in one}
        spans = spans_with(self.access, "SERIES", keys)
        ends = {span: span.last_passed_baseline if passed else span.last_baseline for span in spans}
        searches = [Search.back_from(span, min(end, until), count) for span, end in ends.items() if end is not None]
        where = f"BASELINE_TEXT IS NOT NULL AND AT_MICROS <= {until}" + (f" AND {format1.PASSED}" if passed else "")
        may_be_retry = any(span.reader != CLI_READER for span in spans)
        entries = results.latest(self.access, searches, where, run=run if may_be_retry else "")
        entries += [entry for entry in self.get("accepted", keys if passed else ()).values() if entry.at <= until]
        by_key = defaultdict(list)
        for entry in entries:
            by_key[entry.series].append(entry)
        merged = {one.key: [entry for key in set(one) for entry in by_key[key]] for one in series}
        return {key: oldest_first(baselines)[-count:] for key, baselines in merged.items() if baselines}

    def accept(self, entries: Iterable[Entry], *, by: str, reason: str = "") -> None:
        """Take the values of these results as their series' new normal."""
        self.put(
            replace(entry, kind="accepted", key=entry.series, detail={"result": entry.key, "by": by, "reason": reason})
            for entry in oldest_first(entries)
            if entry.baseline is not None
        )
