"""Freshness from Redshift's log of queries."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

from airflow_dq_provider.adapters.base import Adapter
from airflow_dq_provider.adapters.change_sources import (
    DAY,
    Write,
    empty,
    from_log,
    log_start,
    permanent_error,
    read_each_or_error,
)
from airflow_dq_provider.model.batches import batches
from airflow_dq_provider.model.errors import ServiceError, StatementError
from airflow_dq_provider.model.freshness import FreshnessProbe, Observation
from airflow_dq_provider.model.names import ObjectName
from airflow_dq_provider.model.tables import ColumnType
from airflow_dq_provider.model.values import from_micros

_Table = tuple[str, str]
"""A schema and a name."""
_REACH = 7 * DAY
_TIME = ColumnType("TIMESTAMP_NTZ")
_WRITES = {"CTAS": "CREATE", **{kind: kind for kind in ("INSERT", "UPDATE", "DELETE", "MERGE", "COPY")}}
_NO_LOG = "Redshift logs no writes to a view or an external table. Give it a last_modified_field."
_ONLY_OWN = "a user sees others' statements only with SYSLOG ACCESS UNRESTRICTED"


def read_log(adapter: Adapter, probes: Sequence[FreshnessProbe], now: int) -> list[Observation]:
    start = log_start(probes, now, _REACH)
    stored = _stored_tables(adapter, probes)
    writes = _read_writes(adapter, set(stored.values()), start) if stored else {}

    def ask(batch: Sequence[FreshnessProbe]) -> list[Observation]:
        """The log goes on showing a table that has since been emptied or dropped."""
        selects = (
            f"SELECT {position} AS place FROM (SELECT 1 AS one FROM {adapter.dialect.name(*probe.table)} LIMIT 1) AS t"
            for position, probe in enumerate(batch)
        )
        filled = {row["PLACE"] for row in adapter.query("\nUNION ALL ".join(selects))}
        return [answer(probe, has_rows=position in filled) for position, probe in enumerate(batch)]

    def answer(probe: FreshnessProbe, *, has_rows: bool) -> Observation:
        if probe.table not in stored:
            return permanent_error(_NO_LOG, now)
        seen = from_log(probe, writes[stored[probe.table]], now, start)
        return replace(seen, note=seen.note and f"{seen.note}; {_ONLY_OWN}") if has_rows else empty(now)

    return [seen for batch in batches(probes, 100) for seen in read_each_or_error(ask, batch, now)]


def _stored_tables(adapter: Adapter, probes: Sequence[FreshnessProbe]) -> dict[ObjectName, _Table]:
    """Return the table that holds the rows of each. A materialized view has a hidden one, and other views have none."""
    holders = {
        probe.table: [(probe.table.schema, form.format(probe.table.name)) for form in ("{}", "mv_tbl__{}__0")]
        for probe in probes
    }
    rows = adapter.query(
        "SELECT n.nspname AS sch, c.relname AS tbl\n"
        "FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = c.relnamespace\n"
        f"WHERE c.relkind = 'r' AND {_among(adapter, [one for own in holders.values() for one in own])}"
    )
    found = {(row["SCH"], row["TBL"]) for row in rows}
    return {name: one for name, own in holders.items() for one in reversed(own) if one in found}


def _among(adapter: Adapter, tables: Collection[_Table]) -> str:
    schemas, names = (", ".join(map(adapter.dialect.text, sorted(set(part)))) for part in zip(*tables, strict=True))
    return f"n.nspname IN ({schemas}) AND c.relname IN ({names})"


def _read_writes(adapter: Adapter, tables: Collection[_Table], start: int) -> dict[_Table, list[Write]]:
    dialect = adapter.dialect
    # A statement that succeeded can still be rolled back, so only its transaction's commit counts.
    sql = (
        "SELECT n.nspname AS sch, c.relname AS tbl, TRIM(h.query_type) AS kind, TRIM(d.step_name) AS step,\n"
        f"  u.usename AS who, {dialect.epoch_micros('MAX(t.commit_end_time)', _TIME)} AS ended\n"
        "FROM sys_query_detail AS d JOIN sys_query_history AS h ON h.query_id = d.query_id\n"
        "JOIN sys_transaction_history AS t ON t.transaction_id = h.transaction_id\n"
        "JOIN pg_class AS c ON c.oid = d.table_id JOIN pg_namespace AS n ON n.oid = c.relnamespace\n"
        "LEFT JOIN pg_user AS u ON u.usesysid = h.user_id\n"
        f"WHERE {_among(adapter, tables)} AND TRIM(d.step_name) IN ('insert', 'delete')\n"
        "  AND d.output_rows > 0 AND TRIM(h.status) = 'success' AND TRIM(t.status) = 'committed' AND h.user_id <> 1\n"
        f"  AND h.end_time >= {dialect.moment(from_micros(start).replace(tzinfo=None))}\n"
        "GROUP BY 1, 2, 3, 4, 5"
    )
    try:
        rows = adapter.query(sql)
    except StatementError as error:
        advice = "The audit log needs GRANT SELECT ON sys_transaction_history, and SYSLOG ACCESS UNRESTRICTED."
        raise ServiceError(f"{error}. {advice}", retryable=False) from None
    writes: dict[_Table, list[Write]] = defaultdict(list)
    for row in rows:
        # VACUUM and the like move rows without changing any.
        if row["KIND"] not in ("UTILITY", "COMMAND", "DDL"):
            kind = _WRITES.get(row["KIND"], row["STEP"].upper())
            writes[row["SCH"], row["TBL"]].append(Write(int(row["ENDED"]), kind, row["WHO"]))
    return writes
