"""Freshness from BigQuery's partition metadata and from its log of jobs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from airflow_dq_provider.adapters.base import Adapter
from airflow_dq_provider.adapters.change_sources import (
    DAY,
    Write,
    empty,
    from_log,
    from_metadata,
    log_start,
    missing_table,
    permanent_error,
    read_each_or_error,
)
from airflow_dq_provider.model.batches import batches
from airflow_dq_provider.model.errors import ServiceError
from airflow_dq_provider.model.freshness import FreshnessProbe, Observation
from airflow_dq_provider.model.names import ObjectName
from airflow_dq_provider.model.tables import ColumnType
from airflow_dq_provider.model.values import from_micros

_TABLES_A_STATEMENT = 500  # PARTITIONS takes at most 1,000.
_REACH = 180 * DAY
_TIME = ColumnType("TIMESTAMP_LTZ")
_WRITES = {
    **{kind: kind for kind in ("INSERT", "UPDATE", "DELETE", "MERGE", "COPY")},
    "LOAD": "COPY",
    "LOAD_DATA": "COPY",
    "SELECT": "INSERT",  # One with the table as its destination.
    "TRUNCATE_TABLE": "TRUNCATE",
    "CREATE_TABLE_AS_SELECT": "CREATE",
}


def read_metadata(adapter: Adapter, probes: Sequence[FreshnessProbe], now: int) -> list[Observation]:
    """Read change times from PARTITIONS. The table's own time also changes when its description is edited."""

    def ask(batch: Sequence[FreshnessProbe]) -> list[Observation]:
        by_dataset: dict[tuple[str, ...], list[str]] = defaultdict(list)
        for probe in batch:
            by_dataset[probe.table[:2]].append(probe.table.name)
        rows = adapter.query("\nUNION ALL ".join(_partitions(adapter, *pair) for pair in by_dataset.items()))
        found = {ObjectName(row["DB"], row["SCH"], row["TBL"]): row for row in rows}
        return [answer(probe, found.get(probe.table)) for probe in batch]

    def answer(probe: FreshnessProbe, row: dict[str, str] | None) -> Observation:
        if row is None:
            return missing_table(probe, now)
        if row["KIND"] in ("VIEW", "EXTERNAL"):
            return permanent_error(
                f"BigQuery keeps no time of change for this {row['KIND']}. Give it a last_modified_field.", now
            )
        if not row["HELD"] and not row["STREAMING"]:
            return empty(now)
        return from_metadata(None if row["CHANGED"] is None else int(row["CHANGED"]), now)

    return [seen for batch in batches(probes, _TABLES_A_STATEMENT) for seen in read_each_or_error(ask, batch, now)]


def _partitions(adapter: Adapter, dataset: tuple[str, ...], tables: list[str]) -> str:
    dialect = adapter.dialect
    views, names = f"{dialect.name(*dataset)}.INFORMATION_SCHEMA", ", ".join(map(dialect.text, tables))
    return (
        "SELECT t.table_catalog AS db, t.table_schema AS sch, t.table_name AS tbl, t.table_type AS kind,\n"
        f"  {dialect.epoch_micros('MAX(p.last_modified_time)', _TIME)} AS changed, SUM(p.total_rows) AS held,\n"
        "  COUNT(CASE WHEN p.partition_id = '__STREAMING_UNPARTITIONED__' THEN 1 END) AS streaming\n"
        f"FROM {views}.TABLES AS t LEFT JOIN (SELECT * FROM {views}.PARTITIONS WHERE table_name IN ({names})) AS p\n"
        f"ON p.table_name = t.table_name WHERE t.table_name IN ({names}) GROUP BY 1, 2, 3, 4"
    )


def read_log(adapter: Adapter, probes: Sequence[FreshnessProbe], now: int, location: str | None) -> list[Observation]:
    start = log_start(probes, now, _REACH)
    if not location:
        raise ServiceError("BigQuery's log is kept by region. Give the connection a 'location'.", retryable=False)
    writes: dict[ObjectName, list[Write]] = defaultdict(list)
    for project in {probe.table.database for probe in probes}:
        for row in adapter.query(_jobs(adapter, location, project, [probe.table for probe in probes], start)):
            if row["KIND"] in _WRITES:
                write = Write(int(row["ENDED"]), _WRITES[row["KIND"]], row["WHO"])
                writes[ObjectName(project, row["SCH"], row["TBL"])].append(write)
    # The log goes on showing a table that has since been emptied or dropped.
    return [
        seen if seen.error or seen.rows == 0 else from_log(probe, writes[probe.table], now, start)
        for probe, seen in zip(probes, read_metadata(adapter, probes, now), strict=True)
    ]


def _jobs(adapter: Adapter, location: str, project: str, tables: Sequence[ObjectName], start: int) -> str:
    dialect = adapter.dialect
    names = ", ".join(map(dialect.text, sorted({table.name for table in tables if table.database == project})))
    affected = " + ".join(
        f"COALESCE(dml_statistics.{done}_row_count, 0)" for done in ("inserted", "updated", "deleted")
    )
    # A statement inside a transaction takes effect when that commits, and not at all if it is rolled back.
    return (
        "WITH done AS (SELECT destination_table, user_email, statement_type, job_type, end_time, transaction_id,\n"
        f"  {affected} AS affected\n"
        f"  FROM {dialect.name(project, f'region-{location}'.lower())}.INFORMATION_SCHEMA.JOBS\n"
        f"  WHERE creation_time >= {dialect.moment(from_micros(start - DAY))}\n"
        "  AND state = 'DONE' AND error_result IS NULL),\n"
        "commits AS (SELECT transaction_id, end_time AS committed FROM done\n"
        "  WHERE statement_type = 'COMMIT_TRANSACTION')\n"
        "SELECT destination_table.dataset_id AS sch, destination_table.table_id AS tbl, user_email AS who,\n"
        "  COALESCE(statement_type, job_type) AS kind,\n"
        f"  {dialect.epoch_micros('MAX(COALESCE(committed, end_time))', _TIME)} AS ended\n"
        "FROM done LEFT JOIN commits USING (transaction_id) WHERE (transaction_id IS NULL OR committed IS NOT NULL)\n"
        f"  AND destination_table.project_id = {dialect.text(project)} AND destination_table.table_id IN ({names})\n"
        "  AND (COALESCE(statement_type, '') NOT IN ('INSERT', 'UPDATE', 'DELETE', 'MERGE') OR affected > 0)\n"
        "GROUP BY 1, 2, 3, 4"
    )
