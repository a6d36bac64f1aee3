"""Takes one project's rows of format 1 into format 2: all of them at first, and later any that an old worker adds.

It works in batches. A batch is noted in the state table, then one UPDATE marks its rows and fills in their typed
columns, then they are merged into the other tables, and then the note is deleted. Whoever finds a note finishes its
batch, and a merge may be repeated, so neither a kill nor a second run loses anything. No row of format 1 is removed.
"""

from __future__ import annotations

import logging
import secrets
from dataclasses import dataclass

from airflow_dq_provider.history import format1, merges
from airflow_dq_provider.history.databases import HistoryDatabase
from airflow_dq_provider.history.entries import Entry
from airflow_dq_provider.history.tables import (
    DETAIL_COLUMNS,
    FLOAT,
    FORMAT_1_COLUMNS,
    LATEST,
    OUTBOX,
    RESULTS,
    STATE,
)
from airflow_dq_provider.model.values import DAY_MICROS, to_micros, utc_now

log = logging.getLogger(__name__)
ROWS_A_BATCH = 200_000
SHARED = "shared"
"""The key of the ``format`` entry which says that an owner's state is written in format 1 too."""
_LONGEST_NUMBER = 300  # A longer one may not fit a float.


@dataclass(frozen=True)
class Upgrade:
    store: HistoryDatabase
    owner: str
    ours: str
    """The condition for the owner's rows."""

    def run(self, *, shared: bool) -> None:
        results, state = self.store.name(RESULTS.name), self.store.name(STATE.name)
        if not shared:
            log.info("Upgrading the history to format 2. If this is stopped, the next run carries on.")
            self._start_sharing()
        for note in self.store.query(
            f"SELECT ENTRY_KEY, AT_MICROS FROM {state} WHERE {self.ours} AND KIND = 'upgrade'"
        ):
            batch = int(note["ENTRY_KEY"])
            # A note without rows may be that of a run which is about to mark them.
            if self._has_rows(f"= {batch}") or note["AT_MICROS"] < to_micros(utc_now()) - DAY_MICROS:
                self._merge(batch)
        while self._has_rows("IS NULL"):
            batch = secrets.randbelow(2**62) + 1
            self._note(Entry("upgrade", str(batch), at=to_micros(utc_now())))
            self._mark(batch)
            self._merge(batch)
        for statement in () if shared else self.store.dialect.after_upgrade(results):
            self.store.query(statement)

    def _start_sharing(self) -> None:
        """From now on state goes to ``DQ_HISTORY`` too, or an old worker would send reports and incidents again."""
        self._note(Entry("format", SHARED, at=to_micros(utc_now())))
        kinds = ", ".join(f"'{kind}'" for kind in sorted({"format", *format1.KINDS}))
        so_far = (
            f"SELECT 1, {', '.join(STATE.columns)}, 0 FROM {self.store.name(STATE.name)} "
            f"WHERE {self.ours} AND KIND IN ({kinds})"
        )
        self.store.insert(RESULTS, [*FORMAT_1_COLUMNS, "UPGRADE_BATCH"], so_far)
        self._note(Entry("format", SHARED, status="on", at=to_micros(utc_now())), replace=True)

    def _note(self, entry: Entry, *, replace: bool = False) -> None:
        for query, values in self.store.as_queries(STATE.columns, [(self.owner, *entry.to_row())]):
            self.store.upsert(STATE, query, values, merges.REPLACE_STATE if replace else None)

    def _has_rows(self, batch_test: str) -> bool:
        name = self.store.name(RESULTS.name)
        return bool(self.store.query(f"SELECT 1 FROM {name} WHERE {self.ours} AND UPGRADE_BATCH {batch_test} LIMIT 1"))

    def _mark(self, batch: int) -> None:
        store, name = self.store, self.store.name(RESULTS.name)

        def typed(text: str, type_: str) -> str:
            fits = f" AND LENGTH({text}) < {_LONGEST_NUMBER}" if type_ == FLOAT else ""
            return f"CASE WHEN KIND IN ('result', 'group'){fits} THEN {store.typed(text, type_)} END"

        values = {
            "UPGRADE_BATCH": str(batch),
            "MEASURED_AT": store.dialect.timestamp("AT_MICROS"),
            "VALUE_NUMBER": typed("VALUE_TEXT", FLOAT),
            **{
                column: typed(store.database.json_member("DETAIL", member), type_)
                for column, (member, type_) in DETAIL_COLUMNS.items()
            },
        }
        rows = store.dialect.some_rows(name, f"{self.ours} AND UPGRADE_BATCH IS NULL", ROWS_A_BATCH)
        store.query(f"UPDATE {name} SET {', '.join(f'{c} = {value}' for c, value in values.items())} WHERE {rows}")

    def _merge(self, batch: int) -> None:
        store, rows = self.store, f"{self.ours} AND UPGRADE_BATCH = {batch}"
        results, state, outbox = (store.name(table.name) for table in (RESULTS, STATE, OUTBOX))
        store.upsert(STATE, format1.state(store, rows), (), merges.REPLACE_STATE, merges.IS_NEWER)
        store.upsert(LATEST, format1.latest(store, rows, "PARTITION_KEY"), (), merges.EXTEND_SPAN)
        subscribed = f"SELECT SOURCE_ID AS DESTINATION, READER FROM {state} WHERE {self.ours} AND KIND = 'subscription'"
        store.upsert(OUTBOX, format1.undelivered(store, subscribed, f"R.{self.ours} AND R.UPGRADE_BATCH = {batch}"))
        store.query(
            f"DELETE FROM {outbox} WHERE {self.ours} AND EXISTS (SELECT 1 FROM {results} AS D WHERE D.{self.ours} "
            f"AND D.KIND = 'delivered' AND D.ENTRY_KEY = {OUTBOX.name}.ENTRY_KEY "
            f"AND D.SOURCE_ID = {OUTBOX.name}.DESTINATION)"
        )
        store.query(f"DELETE FROM {state} WHERE {self.ours} AND KIND = 'upgrade' AND ENTRY_KEY = '{batch}'")
