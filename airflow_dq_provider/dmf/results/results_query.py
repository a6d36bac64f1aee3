"""Reads the rows that scheduled DMFs leave in Snowflake."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta
from typing import NamedTuple

from airflow_dq_provider.adapters.database import Row
from airflow_dq_provider.adapters.snowflake import SnowflakeAdapter
from airflow_dq_provider.adapters.snowflake.refusals import is_denied
from airflow_dq_provider.dmf.deploy.associations import CALLS_A_UNION, unquoted
from airflow_dq_provider.model.batches import batches
from airflow_dq_provider.model.errors import StatementError
from airflow_dq_provider.model.names import ObjectName
from airflow_dq_provider.model.values import from_micros
from airflow_dq_provider.sql import quoting

RESULT_DELAY = timedelta(minutes=15)
"""How long after a tick or a change its result may take."""
_ANOMALIES = "SNOWFLAKE.LOCAL.DATA_QUALITY_MONITORING_ANOMALY_DETECTION_STATUS"
RESULTS = "SNOWFLAKE.LOCAL.DATA_QUALITY_MONITORING_RESULTS"
_TABLE = ("TABLE_DATABASE", "TABLE_SCHEMA", "TABLE_NAME")
_MEASURED = ", ".join(("VALUE", *_TABLE))
_ASSOCIATIONS_A_QUERY = 5000


class Cursor(NamedTuple):
    """Where to read an association's rows from. Triggers carry these, so they hold only plain values."""

    association: str
    since: int
    """In epoch microseconds, inclusive."""
    table: str | None
    """The arguments that name its table to Snowflake's table functions, unless the table is gone."""


def read_measurements(warehouse: SnowflakeAdapter, cursors: Sequence[Cursor]) -> dict[str, dict[int, object]]:
    """Return each association's stored values, by measurement time."""
    rows = read_rows(warehouse, cursors)
    return {association: {at: value for at, (_, value) in by_time.items()} for association, by_time in rows.items()}


def read_rows(
    warehouse: SnowflakeAdapter, cursors: Sequence[Cursor]
) -> dict[str, dict[int, tuple[ObjectName, object]]]:
    """Return the stored values with their table's name at the time, since associations follow a swap or a rename."""
    try:
        rows = warehouse.gather(_query(RESULTS, batch) for batch in batches(cursors, _ASSOCIATIONS_A_QUERY))
    except StatementError as error:
        if not is_denied(error):
            raise
        # The view needs an application role. The function is open to all, but may not show a removed association.
        rows = warehouse.gather(_by_function(cursors))
    measurements: dict[str, dict[int, tuple[ObjectName, object]]] = defaultdict(dict)
    for row in rows:
        table = ObjectName(*(unquoted(row[part] or "") for part in _TABLE))
        measurements[row["REFERENCE_ID"]][int(row["AT_MICROS"])] = table, row["VALUE"]
    return dict(measurements)


def read_anomaly_rows(warehouse: SnowflakeAdapter, cursors: Sequence[Cursor]) -> list[Row]:
    columns = "R.IS_ANOMALY, R.LOWERBOUND, R.UPPERBOUND"
    return warehouse.gather(_query(_ANOMALIES, batch, columns) for batch in batches(cursors, _ASSOCIATIONS_A_QUERY))


def without_results(warehouse: SnowflakeAdapter, cursors: Sequence[Cursor]) -> list[Cursor]:
    """Return the cursors whose associations have no row yet."""
    arrived = read_measurements(warehouse, cursors)
    return [cursor for cursor in cursors if cursor.association not in arrived]


def _by_function(cursors: Iterable[Cursor]) -> Iterable[str]:
    by_table: dict[str, list[Cursor]] = defaultdict(list)
    for cursor in cursors:
        if cursor.table:
            by_table[cursor.table].append(cursor)
    for tables in batches(by_table, CALLS_A_UNION):
        calls = (
            f"SELECT REFERENCE_ID, MEASUREMENT_TIME, {_MEASURED} FROM TABLE({RESULTS}({table}))" for table in tables
        )
        yield _query(f"({' UNION ALL '.join(calls)})", [cursor for table in tables for cursor in by_table[table]])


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
