"""Redshift's audit log: the SYS views, which provisioned and Serverless deployments share."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from airflow_dq_provider.adapters.change_sources import DAY, Write, empty, from_log, isolating, log_start
from airflow_dq_provider.model.batches import batches
from airflow_dq_provider.model.errors import ServiceError, StatementError
from airflow_dq_provider.model.freshness import FreshnessProbe, Observation
from airflow_dq_provider.model.values import from_micros
from airflow_dq_provider.outcomes.services import Services
from airflow_dq_provider.warehouse.engines import Engine

_REACH = 7 * DAY
_WRITES = {"CTAS": "CREATE", **{kind: kind for kind in ("INSERT", "UPDATE", "DELETE", "MERGE", "COPY")}}
_ONLY_OWN = "a user sees others' statements only with SYSLOG ACCESS UNRESTRICTED"


def read_log(watches: Sequence[FreshnessProbe], services: Services, now: int) -> list[Observation]:
    engine, start = services.engine("redshift"), log_start(watches, now, _REACH)
    writes = _read_writes(engine, watches, start)

    def ask(batch: Sequence[FreshnessProbe]) -> list[Observation]:
        """The log goes on showing a table that has since been emptied or dropped."""
        selects = (
            f"SELECT {position} AS place FROM (SELECT 1 AS one FROM {engine.dialect.name(*watch.table)} LIMIT 1) AS t"
            for position, watch in enumerate(batch)
        )
        filled = {row["PLACE"] for row in engine.query("\nUNION ALL ".join(selects))}
        found = (from_log(watch, writes[watch.table[1:]], now, start) for watch in batch)
        return [
            empty(now) if position not in filled else replace(seen, note=seen.note and f"{seen.note}; {_ONLY_OWN}")
            for position, seen in enumerate(found)
        ]

    return [seen for batch in batches(watches, 100) for seen in isolating(ask, batch, now)]


def _read_writes(engine: Engine, watches: Sequence[FreshnessProbe], start: int) -> dict[tuple[str, ...], list[Write]]:
    dialect = engine.dialect
    schemas, tables = (", ".join(map(dialect.text, sorted({w.table[part] for w in watches}))) for part in (1, 2))
    # A statement that succeeded can still be rolled back, so only its transaction's commit counts.
    sql = (
        "SELECT n.nspname AS sch, c.relname AS tbl, TRIM(h.query_type) AS kind, TRIM(d.step_name) AS step,\n"
        f"  u.usename AS who, {dialect.micros('MAX(t.commit_end_time)', 'naive')} AS ended\n"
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
        rows = engine.query(sql)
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
