"""The queue of results that a DataHub has yet to receive.

A reader subscribes to a destination the first time that it reports there, which queues all its results so far. From
then on each of its results is queued just before it is recorded, also in a run that reports nothing.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

from airflow_dq_provider.adapters.database import Row
from airflow_dq_provider.history import format1
from airflow_dq_provider.history.access import HistoryAccess
from airflow_dq_provider.history.databases import KEYS_A_QUERY, marks
from airflow_dq_provider.history.entries import Entry, oldest_first
from airflow_dq_provider.history.state import State
from airflow_dq_provider.history.tables import ENTRY_COLUMNS, OUTBOX, TEXT
from airflow_dq_provider.model.batches import batches
from airflow_dq_provider.model.values import digest, to_micros, utc_now

_ONE_DESTINATION = f"SELECT CAST(%s AS {TEXT}) AS DESTINATION, CAST(%s AS {TEXT}) AS READER"
_RESULT_COLUMNS = {name: type_ for name, type_ in OUTBOX.columns.items() if name != "DESTINATION"}


class Outbox:
    def __init__(self, access: HistoryAccess, state: State) -> None:
        self._access, self._state, self._store = access, state, access.store
        self._table = access.store.name(OUTBOX.name)
        self._just_recorded: dict[str, Entry] = {}

    def subscribe(self, destination: str, reader: str) -> None:
        """Have a reader's results, past and future, queued for a destination."""
        access, key = self._access, digest(destination, reader, length=32)

        def subscription(status: str) -> list[Entry]:
            return [Entry("subscription", key, reader=reader, source=destination, status=status)]

        def write() -> None:
            known = self._state.get("subscription", [key]).get(key)
            if not access.in_format_1 and not (known and known.status == "active"):
                # In two steps, so that results are queued while the earlier ones are, and a kill leaves none out.
                self._state.put(subscription("starting"))
                earlier = format1.undelivered(self._store, _ONE_DESTINATION, f"R.{access.ours}")
                self._store.upsert(OUTBOX, earlier, [destination, reader])
                self._state.put(subscription("active"))
            access.subscribed = True

        self._state.get("subscription", [key])  # The same statement finds out the format.
        access.write(write)

    def subscribe_as_in_format_1(self) -> None:
        """Subscribe the readers that reported in format 1, which had no subscriptions."""
        access = self._access
        if not access.shared:
            return
        pairs = self._store.query(
            f"SELECT DISTINCT D.SOURCE_ID, R.READER FROM {access.results} AS D JOIN {access.results} AS R "
            "ON R.OWNER_ID = D.OWNER_ID AND R.KIND = 'result' AND R.ENTRY_KEY = D.ENTRY_KEY "
            f"WHERE D.{access.ours} AND D.KIND = 'delivered'"
        )
        for pair in pairs:
            self.subscribe(pair["SOURCE_ID"], pair["READER"])
        # A DataHub that has never taken a result may have been down for any reader.
        known = {entry.source for entry in self._state.current("subscription").values()}
        for destination in {entry.source for entry in self._state.current("definition").values()} - known:
            for row in self._store.query(f"SELECT DISTINCT READER FROM {access.latest} WHERE {access.ours}"):
                self.subscribe(destination, row["READER"])

    def add(self, entries: Sequence[Entry]) -> None:
        """Queue results that are about to be recorded, for each destination of their reader."""
        access, results = self._access, [entry for entry in entries if entry.kind == "result"]
        if not access.subscribed or not results:
            return
        self._just_recorded = {entry.key: entry for entry in results}
        rows = ((access.owner, entry.key, entry.reader, entry.assertion_id, entry.at) for entry in results)
        for query, values in self._store.as_queries(_RESULT_COLUMNS, rows):
            subscribed = (
                f"SELECT N.*, S.SOURCE_ID AS DESTINATION FROM ({query}) AS N JOIN {access.state} AS S "
                f"ON S.{access.ours} AND S.KIND = 'subscription' AND S.READER = N.READER"
            )
            self.add_unless_recorded(subscribed, values, [entry.at for entry in results])

    def add_unless_recorded(self, query: str, values: Sequence[Any], times: Collection[int]) -> None:
        """Queue the rows of a query. A result that is recorded already was queued then, and may have been sent."""
        new = (
            f"SELECT * FROM ({query}) AS Q WHERE NOT EXISTS (SELECT 1 FROM {self._access.results} AS R "
            "WHERE R.OWNER_ID = Q.OWNER_ID AND R.KIND = 'result' AND R.ENTRY_KEY = Q.ENTRY_KEY "
            f"AND R.AT_MICROS BETWEEN {min(times)} AND {max(times)})"
        )
        self._store.upsert(OUTBOX, new, values)

    def pages(self, destination: str, reader: str, assertion_ids: Collection[str]) -> Iterator[list[Entry]]:
        """Yield the reader's results that wait for ``destination``, in pages, oldest first."""
        self.subscribe(destination, reader)
        access = self._access
        queue, given = self._table, []
        if access.in_format_1:
            queue = f"({format1.undelivered(self._store, _ONE_DESTINATION, f'R.{access.ours}')}) AS OLD_OUTBOX"
            given = [destination, reader]
        for batch in batches(assertion_ids, KEYS_A_QUERY):
            sql = (
                f"SELECT ENTRY_KEY, AT_MICROS FROM {queue} WHERE {access.ours} AND DESTINATION = %s AND READER = %s "
                f"AND ASSERTION_ID IN ({marks(batch)}) AND AT_MICROS >= %s AND (AT_MICROS > %s OR ENTRY_KEY > %s) "
                f"ORDER BY AT_MICROS, ENTRY_KEY LIMIT {KEYS_A_QUERY}"
            )
            after: list[Any] = [-(2**62), -(2**62), ""]
            while page := self._store.query(sql, [*given, destination, reader, *batch, *after]):
                yield self._results(page)
                if len(page) < KEYS_A_QUERY:
                    break
                after = [page[-1]["AT_MICROS"], page[-1]["AT_MICROS"], page[-1]["ENTRY_KEY"]]

    def remove(self, destination: str, entries: Sequence[Entry]) -> None:
        """Take results out of the queue, once they have been sent or given up."""
        access, now = self._access, to_micros(utc_now())

        def write() -> None:
            if access.in_format_1 or access.shared:
                access.append_format_1(
                    Entry("delivered", entry.key, source=destination, at=entry.at, recorded=now) for entry in entries
                )
            for keys in () if access.in_format_1 else batches((entry.key for entry in entries), KEYS_A_QUERY):
                self._store.query(
                    f"DELETE FROM {self._table} WHERE {access.ours} AND ENTRY_KEY IN ({marks(keys)}) "
                    "AND DESTINATION || '' = %s",
                    [*keys, destination],
                )

        if entries:
            access.write(write)

    def _results(self, queued: Iterable[Row]) -> list[Entry]:
        times = {row["ENTRY_KEY"]: row["AT_MICROS"] for row in queued}
        entries = [self._just_recorded[key] for key in times if key in self._just_recorded]
        if others := {key: at for key, at in times.items() if key not in self._just_recorded}:
            rows = self._store.query(
                f"SELECT {', '.join(ENTRY_COLUMNS)} FROM {self._access.results} WHERE {self._access.ours} "
                f"AND KIND = 'result' AND ENTRY_KEY IN ({marks(others)}) "
                f"AND AT_MICROS BETWEEN {min(others.values())} AND {max(others.values())}",
                list(others),
            )
            entries += map(Entry.from_row, rows)
        return oldest_first(entries)
