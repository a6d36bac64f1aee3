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
    empty,
    from_metadata,
    gone,
    isolating,
    latest_write,
    refusal,
)
from airflow_dq_provider.adapters.snowflake.adapter import SnowflakeAdapter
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
from airflow_dq_provider.outcomes.services import Services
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


def read_metadata(watches: Sequence[FreshnessProbe], services: Services, now: int) -> list[Observation]:
    stamps = _stamps(watches, services.warehouse, now)
    views = [watch.table for watch, stamp in zip(watches, stamps, strict=True) if _is_view(stamp)]
    beneath = read_view_sources(services.warehouse, views)
    return [
        stamp
        if isinstance(stamp, Observation)
        else _as_of(_of_view(stamp, beneath[watch.table], now) if watch.table in views else _of_table(stamp, now))
        for watch, stamp in zip(watches, stamps, strict=True)
    ]


def _is_view(stamp: TableMetadata | Observation) -> bool:
    """As it is now: a table may have been replaced by a view while we watched."""
    return isinstance(stamp, TableMetadata) and stamp.is_view


def _stamps(
    watches: Sequence[FreshnessProbe], warehouse: SnowflakeAdapter, now: int
) -> list[TableMetadata | Observation]:
    """A table that has none gets its answer here."""

    def ask(batch: Sequence[FreshnessProbe]) -> list[TableMetadata | Observation]:
        found = read_metadata_of(warehouse, [watch.table for watch in batch if watch.kind != TableKind.EXTERNAL])
        return [
            refusal(f"Snowflake keeps no reliable time of change for an external table. {_USE_A_COLUMN}", now)
            if watch.kind == TableKind.EXTERNAL
            else found.get(watch.table) or gone(watch, now)
            for watch in batch
        ]

    answers = warehouse.map(lambda batch: isolating(ask, batch, now), batches(watches, TABLES_A_STATEMENT))
    return [answer for batch in answers for answer in batch]


def _as_of(seen: Observation) -> Observation:
    return from_metadata(seen.changed, seen.at, maybe=seen.maybe, mark=seen.mark, rows=seen.rows, note=seen.note)


def _of_table(stamp: TableMetadata, now: int) -> Observation:
    if stamp.rows == 0:
        return replace(empty(now), mark=stamp.token)
    seen = Observation(now, stamp.written, mark=stamp.token, rows=stamp.rows)
    if stamp.hidden_until is None:
        return seen
    return replace(seen, maybe=stamp.hidden_until, note=_hidden(stamp.hidden_until))


def _of_view(stamp: TableMetadata, underlying: ViewSources, now: int) -> Observation:
    """Only the token follows a view's tables. DDL may move it too, so DDL at that very time puts it in doubt."""
    time, (beneath, whole) = stamp.committed, underlying
    if time is None:
        return Observation(
            now, maybe=now, mark=stamp.token, note=f"the view's change token tells no time. {_USE_A_COLUMN}"
        )
    if whole and all(one.rows == 0 for one in beneath if not one.is_view):
        return replace(empty(now), mark=stamp.token, note="the tables that it reads are empty")
    if not any(abs(one.ddl - time) <= SECOND and one.ddl >= one.altered for one in (stamp, *beneath)):
        return Observation(now, time, mark=stamp.token, note="" if whole else _UNSEEN)
    known = max((one.written for one in beneath if one.written is not None), default=None)
    return Observation(now, known, maybe=time, mark=stamp.token, note=_hidden(time))


def _hidden(until: int) -> str:
    return f"DDL at {describe_instant(from_micros(until))} hides any load before it"


def read_log(watches: Sequence[FreshnessProbe], services: Services, now: int) -> list[Observation]:
    """The log lags by hours, but the metadata does not, and tells whether there is anything for the lag to hide."""
    stamps = _stamps(watches, services.warehouse, now)
    live = [(watch, stamp) for watch, stamp in zip(watches, stamps, strict=True) if isinstance(stamp, TableMetadata)]
    starts = [_log_start(watch, stamp, now) for watch, stamp in live]
    writes = _read_writes(services.warehouse, {watch.table: stamp for watch, stamp in live}, min(starts, default=now))
    return [
        stamp if isinstance(stamp, Observation) else _of_log(watch, stamp, writes[watch.table], now)
        for watch, stamp in zip(watches, stamps, strict=True)
    ]


def _log_start(watch: FreshnessProbe, stamp: TableMetadata, now: int) -> int:
    """The views are slow, so they are read only from the window's start, or a stale table's last alteration."""
    start = now if watch.window.start is None else watch.window.start
    return max(max(min(start, stamp.altered), start - 30 * DAY) - DAY, 0)


def _of_log(watch: FreshnessProbe, stamp: TableMetadata, writes: Sequence[Write], now: int) -> Observation:
    if stamp.is_view:
        return refusal("nothing writes to a view, so the audit log never shows it. Use information_schema.", now)
    if stamp.rows == 0:
        return empty(now)
    changed, touched = latest_write(watch, writes, now), stamp.touched
    if touched > now - _LOG_LAG and touched > max((write.at for write in writes), default=0) + SECOND:
        note = f"it was altered at {describe_instant(from_micros(touched))}, and the audit log lags by up to 3 hours"
        return Observation(now, changed, maybe=min(touched, now), note=note)
    if changed is None:
        return Observation(
            now, maybe=min(touched, now - _LOG_REACH), note="the audit log holds no such write in the window"
        )
    return Observation(now, changed)


def _read_writes(
    warehouse: SnowflakeAdapter, stamps: dict[ObjectName, TableMetadata], start: int
) -> dict[ObjectName, list[Write]]:
    # It is not documented whether the log quotes a name that needs it.
    names = {spelt: table for table in stamps for spelt in (".".join(table), str(table))}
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
        committed = stamps[table].committed
        # A statement that began after the table's last commit was rolled back, or is in a transaction still open.
        if row["QUERY_TYPE"] in _WRITES and (committed is None or int(row["BEGAN"]) <= committed + SECOND):
            writes[table].append(Write(int(row["ENDED"]), _WRITES[row["QUERY_TYPE"]], row["USER_NAME"]))
    return writes
