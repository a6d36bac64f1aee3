"""Leases: keys that one run at a time may hold, and that lapse if it is killed.

Nothing here is cached, so a lease may be renewed from another thread. Times are by the workers' clocks.
"""

from __future__ import annotations

from collections.abc import Mapping
from datetime import datetime
from typing import Any, NamedTuple

from airflow_dq_provider.history import merges
from airflow_dq_provider.history.access import HistoryAccess
from airflow_dq_provider.history.entries import Entry
from airflow_dq_provider.history.tables import ENTRY_COLUMNS, STATE
from airflow_dq_provider.model.values import from_micros, to_micros, utc_now


class Lease(NamedTuple):
    holder: str
    since: datetime
    until: datetime
    detail: Mapping[str, Any]


class Leases:
    """Format 1 has no conditional write, so a run that must use it is granted every lease, as in release 0.1.0."""

    def __init__(self, access: HistoryAccess) -> None:
        self._access = access
        self._table = access.store.name(STATE.name)
        self._with_key = f"{access.ours} AND KIND = 'lease' AND ENTRY_KEY = %s"

    def claim(
        self, key: str, holder: str, seconds: float, detail: Mapping[str, Any] | None = None, *, replacing: str = ""
    ) -> Lease:
        """Take a key if it is free, has lapsed or is held by ``replacing``, and return whoever's lease it has now."""
        access, now = self._access, to_micros(utc_now())
        mine = Entry("lease", key, source=holder, at=now + round(seconds * 10**6), recorded=now, detail=detail or {})

        def write() -> Lease | None:
            if access.in_format_1:
                return _lease(mine)
            ((query, values),) = access.store.as_queries(STATE.columns, [(access.owner, *mine.to_row())])
            free = f"STORED.AT_MICROS <= {now} OR STORED.SOURCE_ID IN (EXCLUDED.SOURCE_ID, %s)"
            access.store.upsert(STATE, query, [*values, replacing or holder], merges.REPLACE_STATE, free)
            return self._read(key)

        # Without a lease, its holder has released it in between.
        return access.write(write) or self.claim(key, holder, seconds, detail)

    def renew(self, key: str, holder: str, seconds: float) -> bool:
        """Extend a lease, and return False if another holder has taken it."""
        if self._access.in_format_1:
            return True
        until = to_micros(utc_now()) + round(seconds * 10**6)
        update = f"UPDATE {self._table} SET AT_MICROS = {until} WHERE {self._with_key} AND SOURCE_ID = %s"
        self._access.store.query(update, [key, holder])
        held = self._access.store.query(f"SELECT SOURCE_ID FROM {self._table} WHERE {self._with_key}", [key])
        return [row["SOURCE_ID"] for row in held] == [holder]

    def release(self, key: str, holder: str) -> None:
        """Give up a lease, unless another holder has taken it."""
        if self._access.exists() and not self._access.in_format_1:
            delete = f"DELETE FROM {self._table} WHERE {self._with_key} AND SOURCE_ID = %s"
            self._access.store.query(delete, [key, holder])

    def _read(self, key: str) -> Lease | None:
        access, columns = self._access, ", ".join(ENTRY_COLUMNS)
        rows = access.read(lambda: f"SELECT {columns} FROM {access.state} WHERE {self._with_key}", [key])
        return _lease(Entry.from_row(rows[-1])) if rows else None


def _lease(entry: Entry) -> Lease:
    return Lease(entry.source, from_micros(entry.recorded), from_micros(entry.at), entry.detail)
