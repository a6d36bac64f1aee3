"""State: one entry for each kind and key, such as a binding or an incident."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import Any

from airflow_dq_provider.history import format1, merges
from airflow_dq_provider.history.access import HistoryAccess
from airflow_dq_provider.history.databases import KEYS_A_QUERY, marks
from airflow_dq_provider.history.entries import Entry, Kind, oldest_first
from airflow_dq_provider.history.tables import ENTRY_COLUMNS, STATE
from airflow_dq_provider.model.batches import batches
from airflow_dq_provider.model.values import to_micros, utc_now

_ALL = ", ".join(ENTRY_COLUMNS)


class State:
    def __init__(self, access: HistoryAccess) -> None:
        self._access = access
        self._cached: dict[Kind, dict[str, Entry]] = defaultdict(dict)
        self._whole_kinds: set[Kind] = set()
        self._asked_for: set[tuple[Kind, str]] = set()
        self._read_along: set[Kind] = set()

    def clear_cache(self) -> None:
        """Clear the cache, so that the next read sees what other runs have written."""
        self._cached, self._whole_kinds, self._asked_for = defaultdict(dict), set(), set()
        self._access.forget()

    def read_along(self, kind: Kind) -> None:
        """Add this kind to the next statement that loads a whole kind, so that it needs none of its own."""
        self._read_along.add(kind)

    def load(self, *kinds: Kind) -> None:
        """Read all entries of these kinds in one statement, so that ``current`` and ``get`` need none."""
        if not self._whole_kinds.issuperset(kinds):
            wanted = sorted({*kinds, *self._read_along} - self._whole_kinds)
            entries = self._select((f"KIND IN ({marks(wanted)})", wanted))
            for kind in wanted:
                self._cached[kind] = {entry.key: entry for entry in entries if entry.kind == kind}
            self._whole_kinds.update(wanted)

    def current(self, kind: Kind) -> dict[str, Entry]:
        """Return every entry of a kind, by key. The result is cached."""
        self.load(kind)
        return self._cached[kind]

    def get(self, kind: Kind, keys: Collection[str], *, and_load: Kind | None = None) -> dict[str, Entry]:
        """Return the entries that have these keys. They are cached. ``and_load`` spares ``load`` its own statement."""
        if kind not in self._whole_kinds:
            self._refresh(kind, {key for key in keys if (kind, key) not in self._asked_for}, and_load)
        return {key: entry for key in keys if (entry := self._cached[kind].get(key))}

    def find(self, kind: Kind, key: str) -> Entry | None:
        """Return the entry that has this key now, without using the cache."""
        self._refresh(kind, [key])
        return self._cached[kind].get(key)

    def latest_in(self, kind: Kind, series: Collection[str], count: int = 1) -> list[Entry]:
        """Return each series' entries at its latest ``count`` times, oldest first."""

        def read(batch: Sequence[str]) -> Iterable[Entry]:
            def query() -> str:
                return (
                    f"SELECT {_ALL} FROM (SELECT {_ALL}, DENSE_RANK() OVER (PARTITION BY SERIES "
                    f"ORDER BY AT_MICROS DESC) AS PLACE FROM {self._access.state} WHERE {self._access.ours} "
                    f"AND KIND = %s AND SERIES IN ({marks(batch)})) AS RANKED WHERE PLACE <= {count}"
                )

            return map(Entry.from_row, self._access.read(query, [kind, *batch]))

        stored = [entry for batch in batches(series, KEYS_A_QUERY) for entry in read(batch)]
        unwritten = self._cached[kind].values() if self._access.read_only else ()
        return oldest_first([*stored, *(entry for entry in unwritten if entry.series in series)])

    def put(self, entries: Iterable[Entry]) -> None:
        """Make these the entries for their keys, writing only those that differ from the stored ones."""
        now = to_micros(utc_now())
        # Another machine's clock may be ahead of ours, and the new entry must still count as the newer.
        self._store(
            replace(entry, at=entry.at or now, recorded=max(now, before.recorded + 1 if before else 0))
            for entry, before in self._changes(entries)
        )

    def put_unless_changed(self, entries: Iterable[Entry]) -> None:
        """Like ``put``, but where another run has written a key since we read it, that run's entry stays.

        Afterwards ``get`` and ``current`` return whichever entry is stored.
        """
        now, access = to_micros(utc_now()), self._access
        # Two runs that start from the same entry give theirs the same number, so only the first counts as newer.
        changed = [
            replace(entry, at=entry.at or now, recorded=before.recorded + 1 if before else 1)
            for entry, before in self._changes(entries)
        ]

        def write() -> None:
            if not access.in_format_1:
                self._upsert(changed, merges.IS_NEWER)
                for kind in {entry.kind for entry in changed}:
                    self._refresh(kind, [entry.key for entry in changed if entry.kind == kind])
            self._share(
                entry for entry in changed if access.in_format_1 or self._cached[entry.kind][entry.key] == entry
            )

        if changed:
            access.write(write)
            self._remember(changed if access.in_format_1 else ())

    def _changes(self, entries: Iterable[Entry]) -> list[tuple[Entry, Entry | None]]:
        """Return the entries that differ from the stored ones, each with that one."""
        given = {(entry.kind, entry.key): entry for entry in entries}
        kinds = {kind for kind, _ in given}
        stored = {kind: self.get(kind, [key for own, key in given if own == kind]) for kind in kinds}
        pairs = ((entry, stored[kind].get(key)) for (kind, key), entry in given.items())
        return [(entry, before) for entry, before in pairs if entry != before]

    def _store(self, entries: Iterable[Entry]) -> None:
        distinct = list({(entry.kind, entry.key): entry for entry in entries}.values())

        def write() -> None:
            if not self._access.in_format_1:
                self._upsert(distinct, merges.IS_NOT_OLDER)
            self._share(distinct)

        if distinct:
            self._access.write(write)
            self._remember(distinct)

    def _upsert(self, entries: Iterable[Entry], when: str) -> None:
        store, owner = self._access.store, self._access.owner
        for query, values in store.as_queries(STATE.columns, ((owner, *entry.to_row()) for entry in entries)):
            store.upsert(STATE, query, values, merges.REPLACE_STATE, when)

    def _share(self, entries: Iterable[Entry]) -> None:
        access = self._access
        access.append_format_1(e for e in entries if access.in_format_1 or (access.shared and e.kind in format1.KINDS))

    def _remember(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            self._cached[entry.kind][entry.key] = entry

    def _refresh(self, kind: Kind, keys: Collection[str], and_load: Kind | None = None) -> None:
        for batch in batches(keys, KEYS_A_QUERY):
            wanted = [(f"KIND = %s AND ENTRY_KEY IN ({marks(batch)})", [kind, *batch])]
            if and_load and (whole := sorted({and_load, *self._read_along} - self._whole_kinds)):
                found = self._select(*wanted, (f"KIND IN ({marks(whole)})", whole))
                self._whole_kinds.update(whole)
            else:
                found = self._select(*wanted)
            for key in batch:
                self._cached[kind].pop(key, None)
                self._asked_for.add((kind, key))
            self._remember(found)

    def _select(self, *conditions: tuple[str, Sequence[Any]]) -> list[Entry]:
        """Return the entries that meet each condition, given with its values. With OR, no index would be used."""
        access = self._access

        def query() -> str:
            parts = (f"SELECT {_ALL} FROM {access.state} WHERE {access.ours} AND {where}" for where, _ in conditions)
            return " UNION ALL ".join(parts)

        rows = access.read(query, [value for _, values in conditions for value in values])
        return sorted(map(Entry.from_row, rows), key=lambda entry: (entry.at, entry.recorded, entry.source))
