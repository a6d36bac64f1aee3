"""Snowflake's table metadata and its audit log."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from airflow_dq_provider.adapters.change_sources import (
    DAY,
    HOUR,
    SECOND,
    Write,
    each_or_error,
    empty,
    from_metadata,
    gone,
    latest_write,
    refusal,
)
from airflow_dq_provider.adapters.database import Database
from airflow_dq_provider.adapters.snowflake.metadata import (
    TABLES_A_STATEMENT,
    TableMetadata,
    ViewSources,
    read_metadata_of,
    read_view_sources,
)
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
_UNSEEN = "this role cannot see all that the view reads, so that change may be DDL"


def read_metadata(warehouse: Database, probes: Sequence[FreshnessProbe], now: int) -> list[Observation]:
    by_table = _metadata_of(probes, warehouse, now)
    views = [probe.table for probe, metadata in zip(probes, by_table, strict=True) if _is_view(metadata)]
    beneath = read_view_sources(warehouse, views)
    return [
        metadata
        if isinstance(metadata, Observation)
        else _as_of(_of_view(metadata, beneath[probe.table], now) if probe.table in views else _of_table(metadata, now))
        for probe, metadata in zip(probes, by_table, strict=True)
    ]


def _is_view(metadata: TableMetadata | Observation) -> bool:
    """As it is now: a table may have been replaced by a view while we watched."""
    return isinstance(metadata, TableMetadata) and metadata.is_view


def _metadata_of(probes: Sequence[FreshnessProbe], warehouse: Database, now: int) -> list[TableMetadata | Observation]:
    """A table that has none gets its answer here."""

    def ask(batch: Sequence[FreshnessProbe]) -> list[TableMetadata | Observation]:
        found = read_metadata_of(warehouse, [probe.table for probe in batch if probe.kind != TableKind.EXTERNAL])
        return [
            refusal(f"Snowflake keeps no reliable time of change for an external table. {_USE_A_COLUMN}", now)
            if probe.kind == TableKind.EXTERNAL
            else found.get(probe.table) or gone(probe, now)
            for probe in batch
        ]

    answers = warehouse.map(lambda batch: each_or_error(ask, batch, now), batches(probes, TABLES_A_STATEMENT))
    return [answer for batch in answers for answer in batch]


def _as_of(seen: Observation) -> Observation:
    return from_metadata(seen.changed, seen.at, maybe=seen.maybe, mark=seen.mark, rows=seen.rows, note=seen.note)


def _of_table(metadata: TableMetadata, now: int) -> Observation:
    if metadata.rows == 0:
        return replace(empty(now), mark=metadata.token)
    seen = Observation(now, metadata.written, mark=metadata.token, rows=metadata.rows)
    if metadata.hidden_until is None:
        return seen
    return replace(seen, maybe=metadata.hidden_until, note=_hidden(metadata.hidden_until))


def _of_view(metadata: TableMetadata, underlying: ViewSources, now: int) -> Observation:
    """Only the token follows a view's tables. DDL may move it too, so DDL at that very time puts it in doubt."""
    time, (beneath, whole) = metadata.committed, underlying
    if time is None:
        return Observation(
            now, maybe=now, mark=metadata.token, note=f"the view's change token tells no time. {_USE_A_COLUMN}"
        )
    if whole and all(one.rows == 0 for one in beneath if not one.is_view):
        return replace(empty(now), mark=metadata.token, note="the tables that it reads are empty")
    if not any(abs(one.ddl - time) <= SECOND and one.ddl >= one.altered for one in (metadata, *beneath)):
        return Observation(now, time, mark=metadata.token, note="" if whole else _UNSEEN)
    known = max((one.written for one in beneath if one.written is not None), default=None)
    return Observation(now, known, maybe=time, mark=metadata.token, note=_hidden(time))


def _hidden(until: int) -> str:
    return f"DDL at {describe_instant(from_micros(until))} hides any load before it"


def read_log(warehouse: Database, probes: Sequence[FreshnessProbe], now: int) -> list[Observation]:
    """The log lags by hours, but the metadata does not, and tells whether there is anything for the lag to hide."""
    by_table = _metadata_of(probes, warehouse, now)
    live = [
        (probe, metadata)
        for probe, metadata in zip(probes, by_table, strict=True)
        if isinstance(metadata, TableMetadata)
    ]
    starts = [_log_start(probe, metadata, now) for probe, metadata in live]
    writes = _read_writes(warehouse, {probe.table: metadata for probe, metadata in live}, min(starts, default=now))
    return [
        metadata if isinstance(metadata, Observation) else _of_log(probe, metadata, writes[probe.table], now)
        for probe, metadata in zip(probes, by_table, strict=True)
    ]


def _log_start(probe: FreshnessProbe, metadata: TableMetadata, now: int) -> int:
    """The views are slow, so they are read only from the window's start, or a stale table's last alteration."""
    start = now if probe.window.start is None else probe.window.start
    return max(max(min(start, metadata.altered), start - 30 * DAY) - DAY, 0)


def _of_log(probe: FreshnessProbe, metadata: TableMetadata, writes: Sequence[Write], now: int) -> Observation:
    if metadata.is_view:
        return refusal("nothing writes to a view, so the audit log never shows it. Use information_schema.", now)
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
    warehouse: Database, by_table: dict[ObjectName, TableMetadata], start: int
) -> dict[ObjectName, list[Write]]:
    # It is not documented whether the log quotes a name that needs it.
    names = {spelt: table for table in by_table for spelt in (".".join(table), str(table))}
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
        committed = by_table[table].committed
        # A statement that began after the table's last commit was rolled back, or is in a transaction still open.
        if row["QUERY_TYPE"] in _WRITES and (committed is None or int(row["BEGAN"]) <= committed + SECOND):
            writes[table].append(Write(int(row["ENDED"]), _WRITES[row["QUERY_TYPE"]], row["USER_NAME"]))
    return writes
