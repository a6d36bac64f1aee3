"""Reads and appends the history of one project in one environment (its owner).

Nothing is ever updated or deleted. Snowflake enforces no key, so two runs at once may write one entry twice, and every
reader drops repeats. Until the first write there is no table, and history is simply empty.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import Any

from airflow_dq_provider.adapters.database import Row
from airflow_dq_provider.history.databases import HistoryTable
from airflow_dq_provider.history.entries import COLUMNS, Entry, Kind, Series
from airflow_dq_provider.model.batches import STATEMENT_BYTES, batches
from airflow_dq_provider.model.errors import ServiceError, StatementError
from airflow_dq_provider.model.values import to_micros, utc_now
from airflow_dq_provider.sql import quoting

_ALL = ", ".join(COLUMNS)
_ROWS_AN_INSERT = 2000  # SQLite takes 32,766 values in a statement.
_KEYS_A_QUERY = 5000
_PAGE = 10_000


class History:
    def __init__(self, table: HistoryTable, owner: str) -> None:
        self.table = table
        self.mark = table.database.placeholder
        self._owner = owner
        self._current: dict[Kind, dict[str, Entry]] = {}

    def marks(self, values: Collection[Any]) -> str:
        """Return a comma-separated placeholder for each value."""
        return ", ".join([self.mark] * len(values))

    def clear_cache(self) -> None:
        """Clear the cache, so that the next read sees what other runs have written."""
        self._current.clear()

    def close(self) -> None:
        self.table.database.close()

    def append(self, entries: Iterable[Entry]) -> None:
        now = to_micros(utc_now())
        rows = (replace(entry, recorded=entry.recorded or now).to_row(self._owner) for entry in entries)
        for batch in batches(rows, _ROWS_AN_INSERT, lambda row: len(str(row)), STATEMENT_BYTES):
            marks = ", ".join([f"({self.marks(COLUMNS)})"] * len(batch))
            insert = f"INSERT INTO {self.table.escaped_name} ({_ALL}) VALUES {marks}"
            values = [value for row in batch for value in row]
            try:
                self.table.query(insert, values)
            except StatementError as error:
                if not error.missing:
                    raise
                self._create()
                self.table.query(insert, values)

    def require_readable(self, *, may_create: bool) -> bool:
        """Return whether history exists. Raise if it may, and cannot be read: to other reads, it is then empty."""
        probe = f"SELECT KIND FROM {self.table.name} WHERE 1 = 0"
        try:
            self.table.query(probe)
        except StatementError as error:
            if not error.missing:
                raise
            if may_create:
                self._create()
                self.table.query(probe)
            elif self.table.may_be_hidden():
                raise ServiceError(
                    f"Cannot read the history table {self.table.name}: {error} Grant SELECT on it to this role. "
                    "If nothing has been recorded yet, run once with recording.",
                    retryable=False,
                ) from None
            return may_create
        return True

    def current(self, kind: Kind) -> dict[str, Entry]:
        """Return the newest entry for each key of this kind. The result is cached."""
        if kind not in self._current:
            newest = self._top(kind, "TRUE", [], per="ENTRY_KEY", by="RECORDED_MICROS DESC", count=1)
            self._current[kind] = {entry.key: entry for entry in newest}
        return self._current[kind]

    def find(self, kind: Kind, key: str) -> Entry | None:
        """Return the first entry that was written with this key."""
        return next(
            iter(self._top(kind, f"ENTRY_KEY = {self.mark}", [key], per="ENTRY_KEY", by="RECORDED_MICROS")), None
        )

    def newest(self, kind: Kind, key: str) -> Entry | None:
        return next(
            iter(self._top(kind, f"ENTRY_KEY = {self.mark}", [key], per="ENTRY_KEY", by="RECORDED_MICROS DESC")), None
        )

    def put(self, entries: Iterable[Entry]) -> None:
        """Make these the current entries for their keys, writing only those that differ from the current ones."""
        now = to_micros(utc_now())
        changed = []
        for entry in entries:
            before = self.current(entry.kind).get(entry.key)
            if entry != before:
                # Another machine's clock may be ahead of ours, and the new entry must still sort last.
                changed.append(
                    replace(entry, at=entry.at or now, recorded=max(now, before.recorded + 1 if before else 0))
                )
        self.append(changed)
        for entry in changed:
            self._current[entry.kind][entry.key] = entry

    def latest_by_source(self, sources: Collection[str], count: int) -> list[Entry]:
        """Return the latest ``count`` results of each series from each of these associations."""
        return [
            entry
            for batch in batches(sources, _KEYS_A_QUERY)
            for entry in self._top(
                "result", f"SOURCE_ID IN ({self.marks(batch)})", batch, "SERIES, SOURCE_ID", count=count
            )
        ]

    def latest_of(self, reader: str, assertion_ids: Collection[str]) -> list[Entry]:
        """Return a reader's latest result for each of these assertions."""
        order = "AT_MICROS DESC, RECORDED_MICROS DESC"
        return [
            entry
            for batch in batches(assertion_ids, _KEYS_A_QUERY)
            for entry in self._top(
                "result",
                f"READER = {self.mark} AND ASSERTION_ID IN ({self.marks(batch)})",
                [reader, *batch],
                "ASSERTION_ID",
                order,
            )
        ]

    def latest_in(self, kind: Kind, series: Collection[str], count: int = 1) -> list[Entry]:
        """Return each series' entries at its latest ``count`` times, oldest first.

        For a repeated key, the last wins.
        """
        return [
            entry
            for batch in batches(series, _KEYS_A_QUERY)
            for entry in self._top(kind, f"SERIES IN ({self.marks(batch)})", batch, "SERIES", count=count)
        ]

    def readers_of(self, assertion_ids: Collection[str]) -> set[str]:
        """Return the readers that have recorded a baseline for any of these assertions."""
        return {
            entry.reader
            for batch in batches(assertion_ids, _KEYS_A_QUERY)
            for entry in self._top(
                "result", f"ASSERTION_ID IN ({self.marks(batch)}) AND BASELINE_TEXT IS NOT NULL", batch, "READER"
            )
        }

    def baselines(
        self, series: Collection[Series], *, until: int, run: str = "", count: int = 1
    ) -> dict[str, list[Entry]]:
        """Return the newest results that can be compared with, by each series' key and oldest first.

        Those that ``run`` recorded, or that came after its first try, are left out, so a retry has the same baseline.
        """
        entries = []
        for batch in batches({key for one in series for key in one}, _KEYS_A_QUERY):
            first_tries = (
                f"SELECT SERIES AS TRIED, MIN(RECORDED_MICROS) AS FIRST_TRY FROM {self.table.escaped_name} "
                f"WHERE KIND = 'result' AND SOURCE_ID = {self.mark} GROUP BY SERIES"
            )
            entries += self._top(
                "result",
                f"SERIES IN ({self.marks(batch)}) AND BASELINE_TEXT IS NOT NULL AND AT_MICROS <= {self.mark} "
                "AND (FIRST_TRY IS NULL OR RECORDED_MICROS < FIRST_TRY)",
                [*batch, until],
                per="SERIES",
                count=count,
                join=(f"LEFT JOIN ({first_tries}) AS TRIES ON TRIED = SERIES", [run]),
            )
        by_key = defaultdict(list)
        for entry in entries:
            by_key[entry.series].append(entry)
        merged = {one.key: [entry for key in set(one) for entry in by_key[key]] for one in series}
        return {
            key: sorted(baselines, key=lambda entry: (entry.at, entry.recorded))[-count:]
            for key, baselines in merged.items()
            if baselines
        }

    def undelivered(self, destination: str, reader: str, assertion_ids: Collection[str]) -> Iterable[list[Entry]]:
        """Yield the reader's results that have not been sent to ``destination``, in pages, oldest first."""
        table = self.table.escaped_name
        for batch in batches(assertion_ids, _KEYS_A_QUERY):
            sql = (
                f"SELECT {_ALL} FROM {table} AS R WHERE OWNER_ID = {self.mark} AND KIND = 'result' "
                f"AND READER = {self.mark} AND ASSERTION_ID IN ({self.marks(batch)}) "
                f"AND NOT EXISTS (SELECT 1 FROM {table} AS D "
                f"WHERE D.OWNER_ID = {self.mark} AND D.KIND = 'delivered' AND D.SOURCE_ID = {self.mark} "
                "AND D.ENTRY_KEY = R.ENTRY_KEY) "
                f"AND (AT_MICROS > {self.mark} OR (AT_MICROS = {self.mark} AND ENTRY_KEY > {self.mark})) "
                f"ORDER BY AT_MICROS, ENTRY_KEY LIMIT {_PAGE}"
            )
            after: list[Any] = [-(2**62), 0, ""]
            while page := self._select(sql, [self._owner, reader, *batch, self._owner, destination, *after]):
                after = [page[-1].at, page[-1].at, page[-1].key]
                yield _distinct(page)
                if len(page) < _PAGE:
                    break

    def read(self, sql: str, values: Sequence[Any]) -> list[Row]:
        """Run a query on results, and return no rows if the table does not exist yet.

        In ``sql``, ``{table}`` is the table, ``{ours}`` is the condition for this owner's results, and ``{results}`` is
        short for ``{table} WHERE {ours}``.
        """
        table, ours = self.table.escaped_name, f"OWNER_ID = {quoting.text(self._owner)} AND KIND = 'result'"
        try:
            return self.table.query(sql.format(table=table, ours=ours, results=f"{table} WHERE {ours}"), values)
        except StatementError as error:
            if error.missing:
                return []
            raise

    def _top(
        self,
        kind: Kind,
        where: str,
        values: Sequence[Any],
        per: str,
        by: str = "AT_MICROS DESC",
        count: int = 1,
        join: tuple[str, Sequence[Any]] = ("", ()),
    ) -> list[Entry]:
        """Return the entries that rank in the first ``count`` of each ``per`` group, when ordered by ``by``."""
        sql = (
            f"SELECT {_ALL} FROM (SELECT {_ALL}, DENSE_RANK() OVER (PARTITION BY {per} ORDER BY {by}) AS PLACE "
            f"FROM {self.table.escaped_name} {join[0]} "
            f"WHERE OWNER_ID = {self.mark} AND KIND = {self.mark} AND {where}) AS RANKED "
            f"WHERE PLACE <= {count} ORDER BY AT_MICROS, RECORDED_MICROS"
        )
        return _distinct(self._select(sql, [*join[1], self._owner, kind, *values]))

    def _select(self, sql: str, values: Sequence[Any]) -> list[Entry]:
        try:
            return [Entry.from_row(row) for row in self.table.query(sql, values)]
        except StatementError as error:
            if error.missing:
                return []
            raise

    def _create(self) -> None:
        table = self.table.name
        columns = ", ".join(f"{name} {type_}" for name, type_ in COLUMNS.items())
        for statement in (f"CREATE TABLE IF NOT EXISTS {table} ({columns})", *self.table.indexes):
            try:
                self.table.query(statement, ())
            except StatementError as error:
                # PostgreSQL refuses the slower of two runs that create it at the same moment.
                if "already exists" not in str(error):
                    raise ServiceError(
                        f"Cannot create the history table {table}: {error} "
                        "Its schema must exist, and the role needs CREATE TABLE there.",
                        retryable=error.retryable,
                    ) from None


def _distinct(entries: list[Entry]) -> list[Entry]:
    return list({entry.key: entry for entry in entries}.values())
