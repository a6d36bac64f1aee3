"""When a table was last written to, for freshness assertions, from ACCESS_HISTORY and QUERY_HISTORY."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Literal, NamedTuple

from airflow_dq_provider.adapters.change_sources import DAY, HOUR, SECOND, Write, empty, latest_write, permanent_error
from airflow_dq_provider.adapters.database import Database
from airflow_dq_provider.adapters.snowflake.change_sources import metadata_or_errors
from airflow_dq_provider.adapters.snowflake.metadata import TableMetadata
from airflow_dq_provider.model.batches import batches
from airflow_dq_provider.model.errors import ServiceError, StatementError
from airflow_dq_provider.model.freshness import FreshnessProbe, Observation
from airflow_dq_provider.model.names import ObjectName
from airflow_dq_provider.model.tables import TableKind
from airflow_dq_provider.model.values import describe_instant, from_micros
from airflow_dq_provider.sql import quoting

_LAG, _REACH = 3 * HOUR, 365 * DAY
_CTAS = "CREATE_TABLE_AS_SELECT"
_WRITES = {
    **{kind: kind for kind in ("INSERT", "UPDATE", "DELETE", "MERGE", "COPY")},
    "MULTI_TABLE_INSERT": "INSERT",
    "TRUNCATE_TABLE": "TRUNCATE",
    _CTAS: "CREATE",
}
_USE_METADATA = "Use source_type: information_schema."


class _Statement(NamedTuple):
    """A write that succeeded, and that the log does not show to be rolled back."""

    write: Write
    """Its time is that of the commit, if the log has one."""
    began: int
    outcome: Literal["committed", "no rows", "unknown"]
    """It is unknown if the log has neither a COMMIT nor a ROLLBACK for the statement's transaction."""


def read_log(warehouse: Database, probes: Sequence[FreshnessProbe], now: int) -> list[Observation]:
    """Return each table's last write in the audit log. The table's metadata tells whether the log lacks a later one."""
    answers = [
        (probe, _never_logged(probe, answer, now) or answer if isinstance(answer, TableMetadata) else answer)
        for probe, answer in zip(probes, metadata_or_errors(probes, warehouse, now), strict=True)
    ]
    readable = [(probe, answer) for probe, answer in answers if isinstance(answer, TableMetadata)]
    start = min((_log_start(probe, metadata, now) for probe, metadata in readable), default=now)
    logged = _read_statements(warehouse, {probe.table for probe, _ in readable}, start)
    return [
        answer if isinstance(answer, Observation) else _observe(probe, answer, logged[probe.table], now)
        for probe, answer in answers
    ]


def _never_logged(probe: FreshnessProbe, metadata: TableMetadata, now: int) -> Observation | None:
    if metadata.is_view:
        return permanent_error(f"nothing writes to a view, so the audit log never shows it. {_USE_METADATA}", now)
    if probe.kind == TableKind.DYNAMIC:
        return permanent_error(f"the audit log does not list the refreshes of a dynamic table. {_USE_METADATA}", now)
    return None


def _log_start(probe: FreshnessProbe, metadata: TableMetadata, now: int) -> int:
    """The log is slow to query, so it is read only from the window's start, or a stale table's last change."""
    start = now if probe.window.start is None else probe.window.start
    return max(max(min(start, metadata.touched), start - 30 * DAY) - DAY, 0)


def _observe(probe: FreshnessProbe, metadata: TableMetadata, logged: Sequence[_Statement], now: int) -> Observation:
    if metadata.rows == 0:
        return empty(now)
    # A statement that began after the table's last commit was rolled back, or is in a transaction that is still open.
    possible = [one for one in logged if metadata.committed is None or one.began <= metadata.committed + SECOND]
    changed = latest_write(probe, (one.write for one in possible if one.outcome == "committed"), now)
    doubtful = latest_write(probe, (one.write for one in possible if one.outcome == "unknown"), now)
    touched = metadata.touched
    unlisted = all(one.write.at + SECOND < touched for one in possible)
    if doubtful is not None and doubtful > (changed or 0):
        note = f"the audit log does not say whether the write at {_when(doubtful)} was committed"
        return Observation(now, changed, maybe=min(max(doubtful, metadata.changed), now), note=note)
    if unlisted and touched > now - _LAG:
        note = f"it was altered at {_when(touched)}, and the audit log lags by up to 3 hours"
        return Observation(now, changed, maybe=min(touched, now), note=note)
    if unlisted and touched >= _log_start(probe, metadata, now):
        note = (
            f"it was altered at {_when(touched)} by something that the audit log does not list, "
            f"such as Snowpipe, the provider of a share or a swap. {_USE_METADATA}"
        )
        return Observation(now, changed, maybe=touched, note=note)
    if changed is None:
        return Observation(
            now, maybe=min(touched, now - _REACH), note="the audit log holds no such write in the window"
        )
    return Observation(now, changed)


def _when(micros: int) -> str:
    return describe_instant(from_micros(micros))


def _read_statements(
    warehouse: Database, tables: Collection[ObjectName], start: int
) -> dict[ObjectName, list[_Statement]]:
    # It is not documented whether the log quotes a name that needs it.
    names = {spelt: table for table in sorted(tables) for spelt in (".".join(table), str(table))}
    try:
        rows = warehouse.gather(_query(batch, start) for batch in batches(names, 5000))
    except StatementError as error:
        if not error.missing:
            raise
        advice = "The audit log needs Enterprise Edition and the database role SNOWFLAKE.GOVERNANCE_VIEWER."
        raise ServiceError(f"{error} {advice}", retryable=False) from None
    logged: dict[ObjectName, list[_Statement]] = defaultdict(list)
    for row in rows:
        write = Write(int(row["ENDED"]), _WRITES[row["QUERY_TYPE"]], row["USER_NAME"])
        logged[names[row["NAME"]]].append(_Statement(write, int(row["BEGAN"]), row["OUTCOME"]))
    return logged


def _query(names: Sequence[str], start: int) -> str:
    """A write that is alone in its transaction was autocommitted. So is every CREATE TABLE AS SELECT."""
    since, name = quoting.moment(from_micros(start)), 'O.VALUE:"objectName"::VARCHAR'
    rows = " + ".join(f"COALESCE(Q.ROWS_{done}, 0)" for done in ("INSERTED", "UPDATED", "DELETED"))
    return (
        "WITH TRANSACTIONS AS (\n"
        "  SELECT TRANSACTION_ID, MAX(IFF(QUERY_TYPE = 'COMMIT', END_TIME, NULL)) AS COMMITTED_AT,\n"
        "    MAX(IFF(QUERY_TYPE = 'ROLLBACK', END_TIME, NULL)) AS ROLLED_BACK_AT\n"
        "  FROM SNOWFLAKE.ACCOUNT_USAGE.QUERY_HISTORY\n"
        f"  WHERE START_TIME >= {since} AND EXECUTION_STATUS = 'SUCCESS' AND TRANSACTION_ID <> 0\n"
        f"    AND QUERY_TYPE IN ({_listed(['BEGIN_TRANSACTION', 'COMMIT', 'ROLLBACK', *_WRITES])})\n"
        "  GROUP BY TRANSACTION_ID HAVING COUNT(*) > 1\n"
        "), WRITES AS (\n"
        f"  SELECT {name} AS NAME, Q.QUERY_TYPE, Q.USER_NAME, DATE_PART(EPOCH_MICROSECOND, Q.START_TIME) AS BEGAN,\n"
        "    DATE_PART(EPOCH_MICROSECOND, COALESCE(T.COMMITTED_AT, Q.END_TIME)) AS ENDED,\n"
        f"    CASE WHEN {rows} = 0 AND Q.QUERY_TYPE <> '{_CTAS}' THEN 'no rows'\n"
        "      WHEN T.TRANSACTION_ID IS NULL OR T.COMMITTED_AT IS NOT NULL THEN 'committed'\n"
        "      ELSE 'unknown' END AS OUTCOME\n"
        "  FROM SNOWFLAKE.ACCOUNT_USAGE.ACCESS_HISTORY AS A\n"
        "  JOIN SNOWFLAKE.ACCOUNT_USAGE.QUERY_HISTORY AS Q ON Q.QUERY_ID = A.QUERY_ID\n"
        f"  LEFT JOIN TRANSACTIONS AS T ON T.TRANSACTION_ID = Q.TRANSACTION_ID AND Q.QUERY_TYPE <> '{_CTAS}',\n"
        "  LATERAL FLATTEN(INPUT => A.OBJECTS_MODIFIED) AS O\n"
        f"  WHERE A.QUERY_START_TIME >= {since} AND Q.START_TIME >= {since} AND Q.EXECUTION_STATUS = 'SUCCESS'\n"
        f"    AND Q.QUERY_TYPE IN ({_listed(_WRITES)}) AND T.ROLLED_BACK_AT IS NULL AND {name} IN ({_listed(names)})\n"
        ")\n"
        "SELECT * FROM WRITES\n"
        "QUALIFY ROW_NUMBER() OVER (PARTITION BY NAME, QUERY_TYPE, USER_NAME, OUTCOME ORDER BY ENDED DESC) <= 20"
    )


def _listed(texts: Iterable[str]) -> str:
    return ", ".join(map(quoting.text, texts))
