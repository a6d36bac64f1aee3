"""Tables in PostgreSQL and Redshift."""

from __future__ import annotations

from collections.abc import Sequence

from airflow_dq_provider.adapters.writers.split import Existing
from airflow_dq_provider.adapters.writers.tables import TableOutput, TransactionWriter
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


class RedshiftWriter(_CatalogWriter):
    def _begin(self, outputs: Sequence[TableOutput]) -> None:
        # The lock must come before the transaction's first query, which fixes the rows that it sees.
        existing = sorted(self._sql.name(*one.place) for one in outputs if self.ours(one))
        self._query("BEGIN")
        if existing:
            self._query(f"LOCK {', '.join(existing)}")
