"""Tables in PostgreSQL and Redshift."""

from __future__ import annotations

from collections.abc import Sequence
from uuid import uuid4

from airflow_dq_provider.adapters.writers.split import Existing, Split, Written
from airflow_dq_provider.adapters.writers.tables import TableOutput, TransactionWriter
from airflow_dq_provider.model.errors import invalid
from airflow_dq_provider.model.names import ObjectName
from airflow_dq_provider.model.values import digest


class _CatalogWriter(TransactionWriter):
    def describe(self, name: ObjectName) -> Existing | None:
        in_schema = f" AND n.nspname = {self._sql.text(name.schema)}" if name.schema else ""
        rows = self._query(
            "SELECT a.attname, a.atttypid, a.atttypmod,\n"
            "  CASE WHEN c.relkind IN ('r', 'p') THEN OBJ_DESCRIPTION(c.oid, 'pg_class') END AS note\n"
            "FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = c.relnamespace\n"
            "JOIN pg_attribute AS a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped\n"
            f"WHERE c.relname = {self._sql.text(name.name)}{in_schema} ORDER BY a.attnum"
        )
        types = {row["ATTNAME"]: f"{row['ATTTYPID']}({row['ATTTYPMOD']})" for row in rows}
        return Existing(types, rows[0]["NOTE"] or "") if rows else None


class PostgresWriter(_CatalogWriter):
    def _begin(self, outputs: Sequence[TableOutput]) -> None:
        # At a stricter level, a run that has waited for another would not see that one's rows, and so keep them.
        self._query("BEGIN ISOLATION LEVEL READ COMMITTED")
        # Unlike LOCK TABLE, this also works for a table that does not exist yet.
        for key in sorted(int(digest("quarantine", *one.place, length=15), 16) for one in outputs):
            self._query(f"SELECT PG_ADVISORY_XACT_LOCK({key}) IS NULL AS locked")

    def _write(self, split: Split, outputs: Sequence[TableOutput]) -> Written:
        existing = [output for output in outputs if self.ours(output)]
        for output in existing:
            self._refuse_cascades(output)
        # With logical replication, _create_both would send the bad rows to those who subscribe to the good table.
        logical = "SELECT 1 AS dq_one WHERE CURRENT_SETTING('wal_level') = 'logical'"
        if existing or not split.query_on_copy or self._query(logical):
            return super()._write(split, outputs)
        return self._create_both(split, *outputs)

    def _create_both(self, split: Split, bad: TableOutput, good: TableOutput) -> Written:
        """Copy all the rows to the good table and move the bad ones out, which saves writing the good ones twice.

        No other session can see either table before the transaction commits, so a row's ``ctid`` stays the same.
        """
        assert split.query_on_copy
        bad_table, good_table = self._sql.name(*bad.place), self._sql.name(*good.place)
        key, failed = f"dq_ctid_{uuid4().hex}", self._sql.quoted(split.failed)
        self._query(f"CREATE TABLE {good_table} AS SELECT {self._listed(split.columns)} FROM {split.source}")
        marked = self._sql.subquery(split.query_on_copy(f"SELECT *, ctid AS {key} FROM {good_table}", key))
        # The planner expects nearly every row to meet IS NOT NULL, and would then not scan in parallel.
        self._query(f"CREATE TABLE {bad_table} AS SELECT * FROM {marked} WHERE LEFT({failed}, 1) = '['")
        self._query(f"DELETE FROM {good_table} WHERE ctid IN (SELECT {key} FROM {bad_table})")
        self._query(f"ALTER TABLE {bad_table} DROP COLUMN {key}")
        for output in (bad, good):
            self._mark(output)
        (row,) = self._query(
            f"SELECT (SELECT COUNT(*) FROM {good_table}) AS good, (SELECT COUNT(*) FROM {bad_table}) AS bad"
        )
        return Written(row["GOOD"], row["BAD"])

    def _refuse_cascades(self, output: TableOutput) -> None:
        """Raise if deleting an output's rows would also delete or change the rows of someone else's table."""
        table = f"CAST({self._sql.text(self._sql.name(*output.place))} AS REGCLASS)"
        for row in self._query(
            "SELECT CAST(CAST(conrelid AS REGCLASS) AS TEXT) AS other, 'foreign key with an ON DELETE action' AS link\n"
            f"FROM pg_constraint WHERE confrelid = {table} AND conrelid <> confrelid\n"
            "AND confdeltype IN ('c', 'n', 'd')\n"
            "UNION ALL SELECT CAST(CAST(oid AS REGCLASS) AS TEXT), 'INHERITS clause'\n"
            f"FROM pg_inherits JOIN pg_class ON oid = inhrelid WHERE inhparent = {table} AND NOT relispartition"
        ):
            raise invalid(
                None,
                f"replacing the rows of {output.label} would also delete or change rows of {row['OTHER']}, because of "
                f"that table's {row['LINK']}. Remove that, or choose another output.",
            )


class RedshiftWriter(_CatalogWriter):
    def _begin(self, outputs: Sequence[TableOutput]) -> None:
        # The lock must come before the transaction's first query, which fixes the rows that it sees.
        existing = sorted(self._sql.name(*one.place) for one in outputs if self.ours(one))
        self._query("BEGIN")
        if existing:
            self._query(f"LOCK {', '.join(existing)}")
