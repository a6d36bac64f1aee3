"""BigQuery's partition metadata and its log of jobs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from airflow_dq_provider.adapters.change_sources import (
    DAY,
    Write,
    empty,
    from_log,
    from_metadata,
    gone,
    isolating,
    log_start,
    refusal,
)
from airflow_dq_provider.model.batches import batches
from airflow_dq_provider.model.errors import ServiceError
from airflow_dq_provider.model.freshness import FreshnessProbe, Observation
from airflow_dq_provider.model.names import ObjectName
from airflow_dq_provider.model.values import from_micros
from airflow_dq_provider.outcomes.services import Services
from airflow_dq_provider.warehouse.engines import Engine

_TABLES_A_STATEMENT = 500  # PARTITIONS takes at most 1,000.
_REACH = 180 * DAY
_WRITES = {
    **{kind: kind for kind in ("INSERT", "UPDATE", "DELETE", "MERGE", "COPY")},
    "LOAD": "COPY",
    "LOAD_DATA": "COPY",
    "SELECT": "INSERT",  # One with the table as its destination.
    "TRUNCATE_TABLE": "TRUNCATE",
    "CREATE_TABLE_AS_SELECT": "CREATE",
}


def read_metadata(watches: Sequence[FreshnessProbe], services: Services, now: int) -> list[Observation]:
    """PARTITIONS, because the table's own time of modification also moves when its description does."""
    engine = services.engine("bigquery")

    def ask(batch: Sequence[FreshnessProbe]) -> list[Observation]:
        by_dataset: dict[tuple[str, ...], list[str]] = defaultdict(list)
        for watch in batch:
            by_dataset[watch.table[:2]].append(watch.table.name)
        rows = engine.query("\nUNION ALL ".join(_partitions(engine, *pair) for pair in by_dataset.items()))
        found = {ObjectName(row["DB"], row["SCH"], row["TBL"]): row for row in rows}
        return [answer(watch, found.get(watch.table)) for watch in batch]

    def answer(watch: FreshnessProbe, row: dict[str, str] | None) -> Observation:
        if row is None:
            return gone(watch, now)
        if row["KIND"] in ("VIEW", "EXTERNAL"):
            return refusal(
                f"BigQuery keeps no time of change for this {row['KIND']}. Give it a last_modified_field.", now
            )
        if not row["HELD"] and not row["STREAMING"]:
            return empty(now)
        return from_metadata(None if row["CHANGED"] is None else int(row["CHANGED"]), now)

    return [seen for batch in batches(watches, _TABLES_A_STATEMENT) for seen in isolating(ask, batch, now)]


def _partitions(engine: Engine, dataset: tuple[str, ...], tables: list[str]) -> str:
    dialect = engine.dialect
    views, names = f"{dialect.name(*dataset)}.INFORMATION_SCHEMA", ", ".join(map(dialect.text, tables))
    return (
        "SELECT t.table_catalog AS db, t.table_schema AS sch, t.table_name AS tbl, t.table_type AS kind,\n"
        f"  {dialect.micros('MAX(p.last_modified_time)', 'zoned')} AS changed, SUM(p.total_rows) AS held,\n"
        "  COUNT(CASE WHEN p.partition_id = '__STREAMING_UNPARTITIONED__' THEN 1 END) AS streaming\n"
        f"FROM {views}.TABLES AS t LEFT JOIN (SELECT * FROM {views}.PARTITIONS WHERE table_name IN ({names})) AS p\n"
        f"ON p.table_name = t.table_name WHERE t.table_name IN ({names}) GROUP BY 1, 2, 3, 4"
    )


def read_log(watches: Sequence[FreshnessProbe], services: Services, now: int) -> list[Observation]:
    engine, start = services.engine("bigquery"), log_start(watches, now, _REACH)
    if not engine.location:
        raise ServiceError("BigQuery's log is kept by region. Give the connection a 'location'.", retryable=False)
    writes: dict[ObjectName, list[Write]] = defaultdict(list)
    for project in {watch.table.database for watch in watches}:
        for row in engine.query(_jobs(engine, project, [watch.table for watch in watches], start)):
            if row["KIND"] in _WRITES:
                write = Write(int(row["ENDED"]), _WRITES[row["KIND"]], row["WHO"])
                writes[ObjectName(project, row["SCH"], row["TBL"])].append(write)
    # The log goes on showing a table that has since been emptied or dropped.
    return [
        seen if seen.error or seen.rows == 0 else from_log(watch, writes[watch.table], now, start)
        for watch, seen in zip(watches, read_metadata(watches, services, now), strict=True)
    ]


def _jobs(engine: Engine, project: str, tables: Sequence[ObjectName], start: int) -> str:
    dialect = engine.dialect
    names = ", ".join(map(dialect.text, sorted({table.name for table in tables if table.database == project})))
    affected = " + ".join(
        f"COALESCE(dml_statistics.{done}_row_count, 0)" for done in ("inserted", "updated", "deleted")
    )
    return (
        "SELECT destination_table.dataset_id AS sch, destination_table.table_id AS tbl, user_email AS who,\n"
        f"  COALESCE(statement_type, job_type) AS kind, {dialect.micros('MAX(end_time)', 'zoned')} AS ended\n"
        f"FROM {dialect.name(project, f'region-{engine.location}'.lower())}.INFORMATION_SCHEMA.JOBS\n"
        f"WHERE creation_time >= {dialect.moment(from_micros(start - DAY))}\n"
        "  AND state = 'DONE' AND error_result IS NULL\n"
        f"  AND destination_table.project_id = {dialect.text(project)} AND destination_table.table_id IN ({names})\n"
        f"  AND (COALESCE(statement_type, '') NOT IN ('INSERT', 'UPDATE', 'DELETE', 'MERGE') OR {affected} > 0)\n"
        "GROUP BY 1, 2, 3, 4"
    )
