"""Redshift: what differs from PostgreSQL, and its audit log."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from airflow_dq_provider.adapters.base import Adapter
from airflow_dq_provider.adapters.catalog import among, tables_in
from airflow_dq_provider.adapters.change_sources import DAY, Write, each_or_error, empty, from_log, log_start
from airflow_dq_provider.adapters.database import Row
from airflow_dq_provider.adapters.postgres import PostgresAdapter, PostgresDialect
from airflow_dq_provider.model.batches import batches
from airflow_dq_provider.model.errors import ServiceError, StatementError
from airflow_dq_provider.model.freshness import FreshnessProbe, Observation
from airflow_dq_provider.model.platforms import PLATFORMS
from airflow_dq_provider.model.tables import ColumnType, Table
from airflow_dq_provider.model.values import from_micros
from airflow_dq_provider.sql.dialect import Dialect

_REACH = 7 * DAY
_TIME = ColumnType("TIMESTAMP_NTZ")
_WRITES = {"CTAS": "CREATE", **{kind: kind for kind in ("INSERT", "UPDATE", "DELETE", "MERGE", "COPY")}}
_ONLY_OWN = "a user sees others' statements only with SYSLOG ACCESS UNRESTRICTED"


def read_log(adapter: Adapter, probes: Sequence[FreshnessProbe], now: int) -> list[Observation]:
    start = log_start(probes, now, _REACH)
    writes = _read_writes(adapter, probes, start)

    def ask(batch: Sequence[FreshnessProbe]) -> list[Observation]:
        """The log goes on showing a table that has since been emptied or dropped."""
        selects = (
            f"SELECT {position} AS place FROM (SELECT 1 AS one FROM {adapter.dialect.name(*probe.table)} LIMIT 1) AS t"
            for position, probe in enumerate(batch)
        )
        filled = {row["PLACE"] for row in adapter.query("\nUNION ALL ".join(selects))}
        found = (from_log(probe, writes[probe.table[1:]], now, start) for probe in batch)
        return [
            empty(now) if position not in filled else replace(seen, note=seen.note and f"{seen.note}; {_ONLY_OWN}")
            for position, seen in enumerate(found)
        ]

    return [seen for batch in batches(probes, 100) for seen in each_or_error(ask, batch, now)]


def _read_writes(adapter: Adapter, probes: Sequence[FreshnessProbe], start: int) -> dict[tuple[str, ...], list[Write]]:
    dialect = adapter.dialect
    schemas, tables = (", ".join(map(dialect.text, sorted({w.table[part] for w in probes}))) for part in (1, 2))
    # A statement that succeeded can still be rolled back, so only its transaction's commit counts.
    sql = (
        "SELECT n.nspname AS sch, c.relname AS tbl, TRIM(h.query_type) AS kind, TRIM(d.step_name) AS step,\n"
        f"  u.usename AS who, {dialect.epoch_micros('MAX(t.commit_end_time)', _TIME)} AS ended\n"
        "FROM sys_query_detail AS d JOIN sys_query_history AS h ON h.query_id = d.query_id\n"
        "JOIN sys_transaction_history AS t ON t.transaction_id = h.transaction_id\n"
        "JOIN pg_class AS c ON c.oid = d.table_id JOIN pg_namespace AS n ON n.oid = c.relnamespace\n"
        "LEFT JOIN pg_user AS u ON u.usesysid = h.user_id\n"
        f"WHERE n.nspname IN ({schemas}) AND c.relname IN ({tables}) AND TRIM(d.step_name) IN ('insert', 'delete')\n"
        "  AND d.output_rows > 0 AND TRIM(h.status) = 'success' AND TRIM(t.status) = 'committed' AND h.user_id <> 1\n"
        f"  AND h.end_time >= {dialect.moment(from_micros(start).replace(tzinfo=None))}\n"
        "GROUP BY 1, 2, 3, 4, 5"
    )
    try:
        rows = adapter.query(sql)
    except StatementError as error:
        advice = "The audit log needs GRANT SELECT ON sys_transaction_history, and SYSLOG ACCESS UNRESTRICTED."
        raise ServiceError(f"{error}. {advice}", retryable=False) from None
    writes: dict[tuple[str, ...], list[Write]] = defaultdict(list)
    for row in rows:
        # VACUUM and the like move rows without changing any.
        if row["KIND"] not in ("UTILITY", "COMMAND", "DDL"):
            kind = _WRITES.get(row["KIND"], row["STEP"].upper())
            writes[row["SCH"], row["TBL"]].append(Write(int(row["ENDED"]), kind, row["WHO"]))
    return writes


class RedshiftDialect(PostgresDialect):
    platform = PLATFORMS["redshift"]

    def text(self, text: str) -> str:
        return Dialect.text(self, text.replace("\\", "\\\\"))

    def count_if(self, test: str) -> str:
        return Dialect.count_if(self, test)


class RedshiftAdapter(PostgresAdapter):
    platform = PLATFORMS["redshift"]
    dialect = RedshiftDialect()

    def list_tables(self, database: str, schema: str, names: Sequence[str] | None) -> list[Table]:
        rows = self.query(
            "SELECT table_catalog AS db, table_schema AS sch, table_name AS tbl, column_name AS col, data_type AS typ\n"
            f"FROM svv_columns WHERE {among(self.dialect, 'table_schema', [schema])}\n"
            f"AND {among(self.dialect, 'table_name', names)}"
        )
        return tables_in(rows, self.column_type)

    def observe(self, source: str, probes: Sequence[FreshnessProbe], now: int) -> list[Observation]:
        return read_log(self, probes, now)

    def _open(self) -> Any:
        if self.target.url or self._airflow_connection().conn_type != "redshift":
            return super()._open()
        from airflow.providers.amazon.aws.hooks.redshift_sql import RedshiftSQLHook

        return RedshiftSQLHook(redshift_conn_id=self.target.conn).get_conn()

    def _prepare(self, session: Any) -> None:
        pass

    def _execute(self, session: Any, sql: str, parameters: Sequence[Any] | None) -> list[Row]:
        return Adapter._execute(self, session, sql, parameters)

    def _classify(self, error: Exception) -> Exception:
        if error.args and isinstance(fields := error.args[0], dict):  # As Amazon's driver raises.
            return self._by_sqlstate(fields.get("C", ""), fields.get("M", ""))
        return super()._classify(error)


ADAPTER = RedshiftAdapter
