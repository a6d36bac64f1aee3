"""Deletes old results and finished state, and gives their space back. ``outcomes/retention.py`` says what must stay."""

from __future__ import annotations

import logging
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

from airflow_dq_provider.history import schema
from airflow_dq_provider.history.databases import KEYS_A_QUERY, marks
from airflow_dq_provider.history.spans import Span
from airflow_dq_provider.history.store import History
from airflow_dq_provider.history.tables import IS_RESULT, LATEST, OUTBOX, RESULTS, STATE
from airflow_dq_provider.model.batches import batches
from airflow_dq_provider.model.errors import StatementError
from airflow_dq_provider.model.values import DAY_MICROS, to_micros, utc_now

log = logging.getLogger(__name__)
_FORMAT_1_GRACE = 30 * DAY_MICROS
_STATE_GRACE = 35 * DAY_MICROS
"""However little is kept, a run may be retried or a sensor may wait for this long."""
_ROWS_A_DELETE = 200_000
_WORTH_REWRITING = 0.2
"""The share of its rows that a table must lose to be rewritten, which locks it."""


class Expiry(NamedTuple):
    """A series' results from before a time may go, except those that have these keys."""

    series: str
    before: int
    needed: Collection[str]
    size: int
    """Roughly how many results the series has."""


class Pruner:
    def __init__(self, history: History) -> None:
        self._history, self._access, self._store = history, history.access, history.store
        self._ours, self._results = self._access.ours, self._access.results
        self._outbox = self._store.name(OUTBOX.name)
        self._rows_deleted = 0
        self._access.require_format_2()
        history.outbox.subscribe_as_in_format_1()

    def delete_results(self, expiries: Iterable[Expiry]) -> int:
        """Delete the results that have expired and wait for no DataHub, and return how many."""
        by_time, deleted = defaultdict(list), 0
        for expiry in expiries:
            by_time[expiry.before].append(expiry)
        unsent = (
            f"EXISTS (SELECT 1 FROM {self._outbox} AS Q WHERE Q.{self._ours} "
            f"AND Q.ENTRY_KEY = {RESULTS.name}.ENTRY_KEY)"
        )
        for before, alike in by_time.items():
            for batch in batches(alike, KEYS_A_QUERY, self._weight, KEYS_A_QUERY):
                series, needed = [one.series for one in batch], [key for one in batch for key in one.needed] or [""]
                deleted += self._delete_rows(
                    f"SERIES IN ({marks(series)}) AND AT_MICROS < {before} AND {self._access.ours_unindexed} "
                    f"AND {IS_RESULT} AND UPGRADE_BATCH IS NOT NULL AND ENTRY_KEY NOT IN ({marks(needed)}) "
                    f"AND NOT {unsent}",
                    [*series, *needed],
                )
        return deleted

    def delete_emptied(self, spans: Iterable[Span], before: int) -> None:
        """Forget those of these series that have no result left."""
        for series in batches({span.series for span in spans}, KEYS_A_QUERY):
            self._store.query(
                f"DELETE FROM {self._access.latest} WHERE {self._ours} AND SERIES IN ({marks(series)}) "
                f"AND LAST_MICROS < {before} AND NOT EXISTS (SELECT 1 FROM {self._results} AS R "
                f"WHERE R.SERIES = {LATEST.name}.SERIES AND R.AT_MICROS < {before})",
                series,
            )

    def delete_state(self, before: int, shown_failures: Collection[str]) -> None:
        """Delete the state of runs that ended long ago. ``shown_failures`` are keys of the kind ``change_failure``."""
        state = self._access.state
        old = f"{self._ours} AND AT_MICROS < {(end := min(before, to_micros(utc_now()) - _STATE_GRACE))}"
        superseded = (
            f"EXISTS (SELECT 1 FROM {state} AS L WHERE L.{self._ours} AND L.KIND = {STATE.name}.KIND "
            f"AND L.SERIES = {STATE.name}.SERIES AND L.AT_MICROS > {STATE.name}.AT_MICROS)"
        )
        conditions = (
            f"RECORDED_MICROS < {end} AND (KIND IN ('start', 'progress', 'lease', 'measurement', 'explanation') "
            "OR KIND = 'standing' AND STATUS = 'sound' OR KIND = 'alert' AND STATUS = 'sound' AND SERIES = '')",
            f"KIND IN ('attempt', 'intent', 'publication') AND {superseded}",
        )
        for condition in conditions:
            self._store.query(f"DELETE FROM {state} WHERE {old} AND {condition}")
        for keys in batches(shown_failures, KEYS_A_QUERY):
            where = f"{old} AND KIND = 'change_failure' AND ENTRY_KEY IN ({marks(keys)})"
            self._store.query(f"DELETE FROM {state} WHERE {where}", keys)
        self._history.clear_cache()

    def delete_format_1(self, before: int) -> None:
        """Delete what only release 0.1.0 reads: all of it once no worker has written format 1 for a month."""
        if not self._access.shared:
            return
        idle_since, flag = to_micros(utc_now()) - _FORMAT_1_GRACE, f"{self._ours} AND KIND = 'format'"
        in_use = self._store.query(
            f"SELECT 1 AS ONE FROM {self._results} WHERE {self._ours} AND RECORDED_MICROS >= {idle_since} "
            f"AND COALESCE(UPGRADE_BATCH, 1) > 0 UNION SELECT 1 FROM {self._store.name(STATE.name)} WHERE {flag} "
            f"AND AT_MICROS >= {idle_since}"
        )
        if in_use:
            self._delete_rows(
                f"{self._ours} AND KIND = 'delivered' AND AT_MICROS < {before} AND NOT EXISTS (SELECT 1 FROM "
                f"{self._results} AS R WHERE R.{self._ours} AND R.KIND = 'result' "
                f"AND R.ENTRY_KEY = {RESULTS.name}.ENTRY_KEY)"
            )
        else:
            taken_in = f"(UPGRADE_BATCH = 0 OR UPGRADE_BATCH > 0 AND RECORDED_MICROS < {idle_since})"
            self._delete_rows(f"{self._ours} AND NOT {IS_RESULT} AND {taken_in}")
            self._store.query(f"DELETE FROM {self._store.name(STATE.name)} WHERE {flag}")
            self._access.shared = False

    def drop_unsent(self, before: int, assertion_ids: Collection[str] | None) -> None:
        """Give up the old reports of these assertions, or of all."""
        delete = f"DELETE FROM {self._outbox} WHERE {self._ours} AND AT_MICROS < {before}"
        if assertion_ids is None:
            self._store.query(delete)
        for ids in batches(assertion_ids or (), KEYS_A_QUERY):
            self._store.query(f"{delete} AND ASSERTION_ID IN ({marks(ids)})", ids)

    def count_unsent(self, before: int) -> int:
        where = f"{self._ours} AND AT_MICROS < {before}"
        return int(
            self._store.query(f"SELECT COUNT(DISTINCT ENTRY_KEY) AS N FROM {self._outbox} WHERE {where}")[0]["N"]
        )

    def finish(self) -> None:
        """Give the deleted rows' space back, and create the view if an earlier role could not."""
        store = self._store
        if self._rows_deleted and store.dialect.free_space(self._results, rewrite=True):
            (left,) = store.query(f"SELECT COUNT(*) AS N FROM {self._results}")
            rewrite = self._rows_deleted >= _WORTH_REWRITING * (self._rows_deleted + left["N"])
            try:
                for statement in store.dialect.free_space(self._results, rewrite=rewrite):
                    store.database.run_outside_transaction(statement)
            except StatementError as error:
                log.warning("The deleted results' space was not given back, but new ones will use it. %s", error)
        schema.create_view(store)

    def _weight(self, expiry: Expiry) -> int:
        """Return a series' share of a statement, which has only so many keys and should not hold a lock for long."""
        rows = expiry.size if self._store.dialect.has_indexes else 0
        return max(1 + len(expiry.needed), rows * KEYS_A_QUERY // _ROWS_A_DELETE)

    def _delete_rows(self, where: str, values: Sequence[Any] = ()) -> int:
        count = int(self._store.query(f"SELECT COUNT(*) AS N FROM {self._results} WHERE {where}", values)[0]["N"])
        if count:
            self._store.query(f"DELETE FROM {self._results} WHERE {where}", values)
        self._rows_deleted += count
        return count
