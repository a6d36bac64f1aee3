"""Finds out what format one project's history is in, and creates or upgrades it when there is something to write.

Reading never creates or alters a table, but it takes in the rows that release 0.1.0 has added, unless the run is
read-only. A history that is still in format 1, or whose new tables this role may not use, is read and written as
release 0.1.0 did. That is slower and gives the same answers.
"""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable, Sequence
from enum import Enum, auto
from typing import Any, TypeVar

from airflow_dq_provider.adapters.database import Row
from airflow_dq_provider.history import format1, schema
from airflow_dq_provider.history.databases import HistoryDatabase
from airflow_dq_provider.history.entries import Entry
from airflow_dq_provider.history.tables import FORMAT, FORMAT_1_COLUMNS, INTEGER, LATEST, RESULTS, STATE, TABLES
from airflow_dq_provider.history.upgrade import Upgrade
from airflow_dq_provider.model.errors import ServiceError, StatementError
from airflow_dq_provider.sql import quoting

log = logging.getLogger(__name__)
T = TypeVar("T")
_FACTS = {
    "STORED_FORMAT": "SELECT MAX(VALUE_TEXT) FROM {state} WHERE OWNER_ID = '' AND KIND = 'format'",
    "SHARED": "SELECT COUNT(*) FROM {state} WHERE {ours} AND KIND = 'format' AND STATUS = 'on'",
    "SUBSCRIPTIONS": "SELECT COUNT(*) FROM {state} WHERE {ours} AND KIND = 'subscription'",
    "OPEN_BATCHES": "SELECT COUNT(*) FROM {state} WHERE {ours} AND KIND = 'upgrade'",
    # Without ORDER BY, PostgreSQL may expect to meet such a row soon, and scan the whole table for it.
    "OLD_ROWS": (
        "SELECT COUNT(*) FROM (SELECT UPGRADE_BATCH FROM {results} WHERE {ours} AND UPGRADE_BATCH IS NULL "
        "ORDER BY UPGRADE_BATCH LIMIT 1) AS ANY_ROW"
    ),
}
"""Subqueries that are added to every read of state or spans, to find out the format without another statement."""


class StoredFormat(Enum):
    NOTHING = auto()
    FORMAT_1 = auto()
    FORMAT_2 = auto()


class HistoryAccess:
    def __init__(self, store: HistoryDatabase, owner: str) -> None:
        self.store, self.owner = store, owner
        self.ours = f"OWNER_ID = {quoting.text(owner)}"
        self.ours_unindexed = f"OWNER_ID || '' = {quoting.text(owner)}"
        """Keeps a planner from preferring an index that starts with the owner, and so covers all of its results."""
        self.results = store.name(RESULTS.name)
        self.shared = False
        """Whether state is written in format 1 too, for workers that may still run release 0.1.0."""
        self.subscribed = False
        """Whether any reader reports to a DataHub."""
        self.refusal: StatementError | None = None
        """Why this role could not upgrade the history, or use its new tables."""
        self.read_only = False
        """Whether writes are skipped. State that is put is then only kept in memory."""
        self._found: StoredFormat | None = None
        self._upgraded = False

    @property
    def in_format_1(self) -> bool:
        return self._found is StoredFormat.FORMAT_1

    @property
    def state(self) -> str:
        """The state table, or a query in its place."""
        return (
            f"({format1.state(self.store, self.ours)}) AS OLD_STATE"
            if self.in_format_1
            else self.store.name(STATE.name)
        )

    @property
    def latest(self) -> str:
        """The table of each series' span, or a query in its place."""
        if not self.in_format_1:
            return self.store.name(LATEST.name)
        partition = self.store.database.json_member("DETAIL", "partition")
        return f"({format1.latest(self.store, self.ours, partition)}) AS OLD_LATEST"

    def forget(self) -> None:
        if not self.refusal:
            self._found = None

    def exists(self) -> bool:
        if self._found is None:
            self.read(lambda: "SELECT 1 AS ONE")
        return self._found is not StoredFormat.NOTHING

    def read(self, query: Callable[[], str], values: Sequence[Any] = ()) -> list[Row]:
        """Return a query's rows, whose first column must not be NULL. The same statement checks the format.

        ``query`` is called once it is known what ``state`` and ``latest`` are.
        """
        if self.read_only and self.store.file and not self.store.file.exists():
            self._found = StoredFormat.NOTHING
        if self._found in (None, StoredFormat.FORMAT_2):
            try:
                return self._read_format_2(query, values)
            except StatementError as error:
                if error.retryable:
                    raise
                if not self._fall_back():
                    # Another run may have created the tables just now.
                    return self._read_or_explain(query, values)
        return self.store.query(query(), values) if self.in_format_1 else []

    def write(self, action: Callable[[], T]) -> T | None:
        """Do something that writes, after creating or upgrading the history if need be."""
        if self.read_only:
            return None
        self.prepare()
        try:
            return action()
        except StatementError as error:
            if error.retryable or self.in_format_1:
                raise
            if not self.shared:
                raise self._advice(error) from None
            self._stay_in_format_1(error)
            return action()

    def prepare(self) -> None:
        exists = self.exists()
        if self._found is StoredFormat.FORMAT_2 or self.refusal or self.read_only:
            return
        try:
            schema.create(self.store, exists=exists)
        except StatementError as error:
            if exists and not error.retryable:
                self._stay_in_format_1(error)
                return
            raise ServiceError(
                f"Cannot create the history table {self.store.shown(RESULTS.name)}: {error} "
                "Its schema must exist, and the role needs CREATE TABLE there.",
                retryable=error.retryable,
            ) from None
        self._found = None
        self.exists()

    def require_format_2(self) -> None:
        self.prepare()
        if self.refusal:
            raise self._advice(self.refusal)

    def append_format_1(self, entries: Iterable[Entry]) -> None:
        """Add rows as release 0.1.0 does. Where they only repeat format 2, the upgrade is told to pass them over."""
        columns = FORMAT_1_COLUMNS if self.in_format_1 else FORMAT_1_COLUMNS | {"UPGRADE_BATCH": INTEGER}
        rows = ((1, self.owner, *entry.to_row(), 0)[: len(columns)] for entry in entries)
        for query, values in self.store.as_queries(columns, rows):
            self.store.insert(RESULTS, columns, query, values)

    def _read_format_2(self, query: Callable[[], str], values: Sequence[Any]) -> list[Row]:
        statement = f"SELECT * FROM ({self._facts()}) AS FACTS LEFT JOIN ({query()}) AS WANTED ON 1 = 1"
        rows = self.store.query(statement, values)
        facts = rows[0]
        if facts["STORED_FORMAT"] is None:
            raise StatementError("Its tables are not complete.")
        if int(facts["STORED_FORMAT"]) > FORMAT:
            raise ServiceError(
                f"The history is in format {facts['STORED_FORMAT']}, and this release reads up to {FORMAT}. "
                "Upgrade airflow-dq-provider.",
                retryable=False,
            )
        self.shared, self.subscribed = bool(facts["SHARED"]), bool(facts["SUBSCRIPTIONS"])
        needs_upgrade = facts["OLD_ROWS"] or (facts["OPEN_BATCHES"] and not self._upgraded)
        if needs_upgrade and self.read_only:
            if self._found is None and self._fall_back():
                return self.store.query(query(), values) if self.in_format_1 else []
        elif needs_upgrade:
            try:
                Upgrade(self.store, self.owner, self.ours).run(shared=self.shared)
            except StatementError as error:
                self.refusal = None if error.retryable else error
                raise
            self.shared = self._upgraded = True
            rows = self.store.query(statement, values)
        self._found, self.refusal = StoredFormat.FORMAT_2, None
        first = list(facts)[len(_FACTS)]
        return [row for row in rows if row[first] is not None]

    def _facts(self) -> str:
        names = {"state": self.store.name(STATE.name), "results": self.results, "ours": self.ours}
        return "SELECT " + ", ".join(f"({query.format(**names)}) AS {fact}" for fact, query in _FACTS.items())

    def _fall_back(self) -> bool:
        """Return whether the history does not exist, or ``DQ_HISTORY`` alone holds all of the owner's."""
        try:
            self.store.query(f"SELECT KIND FROM {self.results} WHERE 1 = 0")
        except StatementError as error:
            if not error.missing:
                raise
            self._found = StoredFormat.NOTHING
            return True
        try:
            kinds = self.store.query(
                f"SELECT DISTINCT KIND FROM {self.results} WHERE {self.ours} AND UPGRADE_BATCH = 0"
            )
        except StatementError as error:
            if error.retryable:
                raise
            kinds = []  # The column has not been added.
        if kinds and "format" not in {row["KIND"] for row in kinds}:
            return False
        self._found = StoredFormat.FORMAT_1
        return True

    def _stay_in_format_1(self, error: StatementError) -> None:
        self._found, self.refusal = StoredFormat.FORMAT_1, error
        log.info("This run uses the history in format 1, which is slower. %s", self._advice(error))

    def _read_or_explain(self, query: Callable[[], str], values: Sequence[Any]) -> list[Row]:
        try:
            return self._read_format_2(query, values)
        except StatementError as error:
            raise error if error.retryable else self._advice(error) from None

    def _advice(self, error: StatementError) -> ServiceError:
        names = ", ".join(self.store.shown(table.name) for table in TABLES)
        return ServiceError(
            f"Cannot use the history: {error} A role needs SELECT on {names}, and to record also INSERT, UPDATE and "
            f"DELETE. Only the owner of {RESULTS.name} can upgrade it from format 1.",
            retryable=False,
        )
