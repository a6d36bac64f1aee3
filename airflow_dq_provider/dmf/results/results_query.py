"""Reads the rows that scheduled DMFs leave in Snowflake."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import NamedTuple

from airflow_dq_provider.adapters.database import Row
from airflow_dq_provider.adapters.snowflake import SnowflakeAdapter
from airflow_dq_provider.adapters.snowflake.refusals import is_denied
from airflow_dq_provider.dmf.deploy.associations import CALLS_A_UNION, unquoted
from airflow_dq_provider.model.batches import batches, isolate_failures
from airflow_dq_provider.model.errors import ServiceError, StatementError
from airflow_dq_provider.model.names import ObjectName
from airflow_dq_provider.model.values import from_micros
from airflow_dq_provider.sql import quoting

RESULT_DELAY = timedelta(minutes=15)
"""How long after a tick or a change its result may take."""
VIEWER_ROLE = ("SNOWFLAKE", "DATA_QUALITY_MONITORING_VIEWER")
_ANOMALIES = "SNOWFLAKE.LOCAL.DATA_QUALITY_MONITORING_ANOMALY_DETECTION_STATUS"
RESULTS = "SNOWFLAKE.LOCAL.DATA_QUALITY_MONITORING_RESULTS"
_TABLE = ("TABLE_DATABASE", "TABLE_SCHEMA", "TABLE_NAME")
_TIMES = ("SCHEDULED_TIME", "CHANGE_COMMIT_TIME")
_MEASURED = ", ".join(("VALUE", *_TABLE, *(f"DATE_PART(EPOCH_MICROSECOND, R.{one}) AS {one}_MICROS" for one in _TIMES)))
_TOKEN_TOLERANCE = 10**6
"""A table's change token and a result's CHANGE_COMMIT_TIME tell of the same commit, but need not agree exactly."""
_ASSOCIATIONS_A_QUERY = 5000


class Cursor(NamedTuple):
    """Where to read an association's rows from. Triggers carry these, so they hold only plain values."""

    association: str
    since: int
    """In epoch microseconds, inclusive."""
    table: str | None
    """The arguments that name its table to Snowflake's table functions, unless the table is gone."""


class StoredResult(NamedTuple):
    """One row that a DMF's run has left."""

    value: object
    table: ObjectName
    """Its table's name at the time, since associations follow a swap or a rename."""
    covers: int
    """It describes every write that was committed up to this time. A load during the run may not be in it."""

    @classmethod
    def from_row(cls, row: Row) -> StoredResult:
        scheduled, committed = (int(row[f"{one}_MICROS"] or 0) for one in _TIMES)
        measured = int(row["AT_MICROS"])
        started = max(scheduled, committed and committed + _TOKEN_TOLERANCE) or measured
        return cls(row["VALUE"], ObjectName(*(unquoted(row[part] or "") for part in _TABLE)), min(started, measured))


@dataclass
class StoredResults:
    rows: dict[str, dict[int, StoredResult]] = field(default_factory=lambda: defaultdict(dict))
    """By association and measurement time."""
    refused: dict[str, str] = field(default_factory=dict)
    """Snowflake's reason, for each association whose rows it would not show."""
    by_function: bool = False
    """Our role lacks the viewer role, so the rows of an association that is gone may be missing."""


def read_results(warehouse: SnowflakeAdapter, cursors: Sequence[Cursor]) -> StoredResults:
    found = StoredResults()
    try:
        rows = warehouse.gather(_query(RESULTS, batch) for batch in batches(cursors, _ASSOCIATIONS_A_QUERY))
    except StatementError as error:
        if not is_denied(error):
            raise
        # The view needs an application role. The function is open to all, but may not show a removed association.
        rows, found.by_function = _read_by_function(warehouse, cursors, found.refused), True
    for row in rows:
        found.rows[row["REFERENCE_ID"]][int(row["AT_MICROS"])] = StoredResult.from_row(row)
    return found


def read_measurements(warehouse: SnowflakeAdapter, cursors: Sequence[Cursor]) -> dict[str, dict[int, object]]:
    """Return each association's stored values, by measurement time."""
    rows = read_results(warehouse, cursors).rows
    return {association: {at: row.value for at, row in by_time.items()} for association, by_time in rows.items()}


def read_anomaly_rows(warehouse: SnowflakeAdapter, cursors: Sequence[Cursor]) -> list[Row]:
    columns = "R.VALUE, R.IS_ANOMALY, R.LOWERBOUND, R.UPPERBOUND"
    return warehouse.gather(_query(_ANOMALIES, batch, columns) for batch in batches(cursors, _ASSOCIATIONS_A_QUERY))


def without_results(warehouse: SnowflakeAdapter, cursors: Sequence[Cursor]) -> list[Cursor]:
    """Return the cursors whose associations have no row yet, and are worth waiting for."""
    found = read_results(warehouse, cursors)
    settled = found.rows.keys() | found.refused.keys()
    return [cursor for cursor in cursors if cursor.association not in settled]


def _read_by_function(warehouse: SnowflakeAdapter, cursors: Sequence[Cursor], refused: dict[str, str]) -> list[Row]:
    """Ask table by table, and add to ``refused`` the associations of each table that Snowflake refuses."""
    by_table: dict[str, list[Cursor]] = defaultdict(list)
    for cursor in cursors:
        if cursor.table:
            by_table[cursor.table].append(cursor)
    columns = ", ".join(("REFERENCE_ID", "MEASUREMENT_TIME", "VALUE", *_TABLE, *_TIMES))

    def read(tables: Sequence[str]) -> list[Row]:
        union = " UNION ALL ".join(f"SELECT {columns} FROM TABLE({RESULTS}({table}))" for table in tables)
        return warehouse.query(_query(f"({union})", [cursor for table in tables for cursor in by_table[table]]))

    def skip(table: str, error: ServiceError) -> list[Row]:
        refused.update((cursor.association, str(error)) for cursor in by_table[table])
        return []

    parts = warehouse.map(lambda tables: isolate_failures(read, tables, skip), batches(by_table, CALLS_A_UNION))
    return [row for part in parts for row in part]


def _query(source: str, cursors: Sequence[Cursor], columns: str = _MEASURED) -> str:
    starts: Mapping[str, int] = {cursor.association: cursor.since for cursor in cursors}
    values = ", ".join(f"({quoting.text(association)}, {int(since)})" for association, since in starts.items())
    micros = "DATE_PART(EPOCH_MICROSECOND, R.MEASUREMENT_TIME)"
    # The second bound follows from the first, but only it lets Snowflake skip old partitions.
    earliest = quoting.moment(from_micros(min(starts.values())))
    return (
        f"SELECT R.REFERENCE_ID, {micros} AS AT_MICROS, {columns}\n"
        f"FROM {source} AS R JOIN (VALUES {values}) AS C(ASSOCIATION, SINCE) ON R.REFERENCE_ID = C.ASSOCIATION\n"
        f"WHERE {micros} >= C.SINCE AND R.MEASUREMENT_TIME >= {earliest}"
    )
