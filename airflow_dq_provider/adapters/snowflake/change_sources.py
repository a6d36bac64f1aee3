"""When a table last changed, for freshness assertions: from Snowflake's table metadata, or from its audit log."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from airflow_dq_provider.adapters.change_sources import (
    DAY,
    HOUR,
    SECOND,
    Write,
    empty,
    from_metadata,
    latest_write,
    missing_table,
    permanent_error,
    read_each_or_error,
)
from airflow_dq_provider.adapters.database import Database
from airflow_dq_provider.adapters.snowflake.metadata import (
    TABLES_A_STATEMENT,
    DataChange,
    TableMetadata,
    read_metadata_of,
)
from airflow_dq_provider.adapters.snowflake.views import ViewGraph, read_view_graph
from airflow_dq_provider.model.batches import batches
from airflow_dq_provider.model.errors import ServiceError, StatementError
from airflow_dq_provider.model.freshness import FreshnessProbe, Observation
from airflow_dq_provider.model.names import ObjectName
from airflow_dq_provider.model.tables import TableKind
from airflow_dq_provider.model.values import describe_instant, from_micros
from airflow_dq_provider.sql import quoting

_LOG_LAG, _LOG_REACH = 3 * HOUR, 365 * DAY
_WRITES = {
    **{kind: kind for kind in ("INSERT", "UPDATE", "DELETE", "MERGE", "COPY")},
    "MULTI_TABLE_INSERT": "INSERT",
    "TRUNCATE_TABLE": "TRUNCATE",
    "CREATE_TABLE_AS_SELECT": "CREATE",
}
_USE_A_COLUMN = "Give it a last_modified_field."
_SOURCES_HIDDEN = "this role cannot see all that the view reads, so that change may be DDL"


def read_metadata(warehouse: Database, probes: Sequence[FreshnessProbe], now: int) -> list[Observation]:
    """Return what the tables' metadata says of their last change, in the order of the probes."""
    answers = list(zip(probes, _metadata_of(probes, warehouse, now), strict=True))
    # The metadata says what is a view, and not the probe: a table may have been replaced while a sensor waited.
    graph = read_view_graph(
        warehouse, (p.table for p, one in answers if isinstance(one, TableMetadata) and one.is_view)
    )
    return [
        answer
        if isinstance(answer, Observation)
        else _as_of(_of_view(probe.table, answer, graph, now) if answer.is_view else _of_table(answer, now))
        for probe, answer in answers
    ]


def _metadata_of(probes: Sequence[FreshnessProbe], warehouse: Database, now: int) -> list[TableMetadata | Observation]:
    """Return each table's metadata or, where it has none, the observation that says why."""

    def ask(batch: Sequence[FreshnessProbe]) -> list[TableMetadata | Observation]:
        by_name = read_metadata_of(warehouse, [probe.table for probe in batch if probe.kind != TableKind.EXTERNAL])
        return [
            permanent_error(f"Snowflake keeps no reliable time of change for an external table. {_USE_A_COLUMN}", now)
            if probe.kind == TableKind.EXTERNAL
            else by_name.get(probe.table) or missing_table(probe, now)
            for probe in batch
        ]

    answers = warehouse.map(lambda batch: read_each_or_error(ask, batch, now), batches(probes, TABLES_A_STATEMENT))
    return [answer for batch in answers for answer in batch]


def _as_of(observation: Observation) -> Observation:
    details = {name: getattr(observation, name) for name in ("maybe", "mark", "rows", "note")}
    return from_metadata(observation.changed, observation.at, **details)


def _of_table(metadata: TableMetadata, now: int) -> Observation:
    if metadata.rows == 0:
        return replace(empty(now), mark=metadata.token)
    certain = Observation(now, metadata.written, mark=metadata.token, rows=metadata.rows)
    if metadata.change_since(metadata.written or 0) is DataChange.UNKNOWN:
        return replace(certain, maybe=metadata.touched, note=_hidden_by_ddl(metadata.touched))
    return certain


def _of_view(view: ObjectName, metadata: TableMetadata, graph: ViewGraph, now: int) -> Observation:
    """Only a view's change token follows its tables. DDL may update it too, so DDL at that time puts it in doubt."""
    time, complete = metadata.committed, graph.ends_in_tables(view)
    sources = [graph.objects[name].metadata for name in graph.upstream([view]) - {view} if name in graph.objects]
    if time is None:
        return Observation(
            now, maybe=now, mark=metadata.token, note=f"the view's change token tells no time. {_USE_A_COLUMN}"
        )
    if complete and all(one.rows == 0 for one in sources if not one.is_view):
        return replace(empty(now), mark=metadata.token, note="the tables that it reads are empty")
    if not any(0 <= time - one.ddl <= SECOND and one.ddl >= one.altered for one in (metadata, *sources)):
        return Observation(now, time, mark=metadata.token, note="" if complete else _SOURCES_HIDDEN)
    known = max((one.written for one in sources if one.written is not None), default=None)
    return Observation(now, known, maybe=time, mark=metadata.token, note=_hidden_by_ddl(time))


def _hidden_by_ddl(until: int) -> str:
    return f"DDL at {describe_instant(from_micros(until))} hides any load before it"


def read_log(warehouse: Database, probes: Sequence[FreshnessProbe], now: int) -> list[Observation]:
    """Return each table's last write in the audit log. That lags by hours, so metadata tells what it may yet lack."""
    answers = list(zip(probes, _metadata_of(probes, warehouse, now), strict=True))
    readable = [(probe, answer) for probe, answer in answers if isinstance(answer, TableMetadata)]
    starts = [_log_start(probe, metadata, now) for probe, metadata in readable]
    writes = _read_writes(warehouse, {probe.table: metadata for probe, metadata in readable}, min(starts, default=now))
    return [
        answer if isinstance(answer, Observation) else _of_log(probe, answer, writes[probe.table], now)
        for probe, answer in answers
    ]


def _log_start(probe: FreshnessProbe, metadata: TableMetadata, now: int) -> int:
    """The log is slow to query, so it is read only from the window's start, or a stale table's last alteration."""
    start = now if probe.window.start is None else probe.window.start
    return max(max(min(start, metadata.altered), start - 30 * DAY) - DAY, 0)


def _of_log(probe: FreshnessProbe, metadata: TableMetadata, writes: Sequence[Write], now: int) -> Observation:
    if metadata.is_view:
        return permanent_error(
            "nothing writes to a view, so the audit log never shows it. Use information_schema.", now
        )
    if metadata.rows == 0:
        return empty(now)
    changed, touched = latest_write(probe, writes, now), metadata.touched
    if touched > now - _LOG_LAG and touched > max((write.at for write in writes), default=0) + SECOND:
        note = f"it was altered at {describe_instant(from_micros(touched))}, and the audit log lags by up to 3 hours"
        return Observation(now, changed, maybe=min(touched, now), note=note)
    if changed is None:
        return Observation(
            now, maybe=min(touched, now - _LOG_REACH), note="the audit log holds no such write in the window"
        )
    return Observation(now, changed)


def _read_writes(
    warehouse: Database, tables: dict[ObjectName, TableMetadata], start: int
) -> dict[ObjectName, list[Write]]:
    # It is not documented whether the log quotes a name that needs it.
    names = {spelt: table for table in tables for spelt in (".".join(table), str(table))}
    since, name = quoting.moment(from_micros(start)), 'O.VALUE:"objectName"::VARCHAR'
    statements = (
        f"SELECT {name} AS NAME, Q.QUERY_TYPE, Q.USER_NAME,\n"
        "  DATE_PART(EPOCH_MICROSECOND, Q.START_TIME) AS BEGAN, DATE_PART(EPOCH_MICROSECOND, Q.END_TIME) AS ENDED\n"
        "FROM SNOWFLAKE.ACCOUNT_USAGE.ACCESS_HISTORY AS A\n"
        "JOIN SNOWFLAKE.ACCOUNT_USAGE.QUERY_HISTORY AS Q ON Q.QUERY_ID = A.QUERY_ID,\n"
        "LATERAL FLATTEN(INPUT => A.OBJECTS_MODIFIED) AS O\n"
        f"WHERE A.QUERY_START_TIME >= {since} AND Q.START_TIME >= {since} AND Q.EXECUTION_STATUS = 'SUCCESS'\n"
        "  AND (COALESCE(Q.ROWS_INSERTED, 0) + COALESCE(Q.ROWS_UPDATED, 0) + COALESCE(Q.ROWS_DELETED, 0) > 0\n"
        "    OR Q.QUERY_TYPE = 'CREATE_TABLE_AS_SELECT')\n"
        f"  AND {name} IN ({', '.join(map(quoting.text, batch))})\n"
        f"QUALIFY ROW_NUMBER() OVER (PARTITION BY {name}, Q.QUERY_TYPE, Q.USER_NAME ORDER BY Q.END_TIME DESC) <= 20"
        for batch in batches(names, 5000)
    )
    try:
        rows = warehouse.gather(statements)
    except StatementError as error:
        if not error.missing:
            raise
        advice = "The audit log needs Enterprise Edition and the database role SNOWFLAKE.GOVERNANCE_VIEWER."
        raise ServiceError(f"{error} {advice}", retryable=False) from None
    writes: dict[ObjectName, list[Write]] = defaultdict(list)
    for row in rows:
        table = names[row["NAME"]]
        committed = tables[table].committed
        # A statement that began after the table's last commit was rolled back, or is in a transaction still open.
        if row["QUERY_TYPE"] in _WRITES and (committed is None or int(row["BEGAN"]) <= committed + SECOND):
            writes[table].append(Write(int(row["ENDED"]), _WRITES[row["QUERY_TYPE"]], row["USER_NAME"]))
    return writes
