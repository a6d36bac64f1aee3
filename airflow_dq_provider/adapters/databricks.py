"""Databricks: its SQL warehouses, and the history of a Delta table."""

from __future__ import annotations

import json
import math
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime, timezone
from typing import Any

from airflow_dq_provider.adapters.base import Adapter, LineageName
from airflow_dq_provider.adapters.change_sources import Write, empty, from_log, read_each_or_error
from airflow_dq_provider.adapters.database import Row, one_line, rows_of
from airflow_dq_provider.adapters.governance import is_about, masked_names
from airflow_dq_provider.adapters.spark import errors
from airflow_dq_provider.adapters.spark.catalog import DescribedCatalog, list_tables
from airflow_dq_provider.adapters.spark.dialect import SparkDialect
from airflow_dq_provider.adapters.writers.spark import SparkWriter
from airflow_dq_provider.model.errors import ServiceError
from airflow_dq_provider.model.freshness import FreshnessProbe, Observation
from airflow_dq_provider.model.names import ObjectName, TableRef
from airflow_dq_provider.model.platforms import PLATFORMS
from airflow_dq_provider.model.tables import Table
from airflow_dq_provider.model.values import to_micros

# The driver waits for a quarter of an hour by default, also while it connects.
_DRIVER_LIMITS = ("_socket_timeout", "_retry_stop_after_attempts_duration")
_LEAST_DRIVER_SECONDS, _MOST_DRIVER_SECONDS = 60, 540
_DENIED = (401, 403)
_VERSIONS = 1000
_OUTPUT = ("numOutputRows",)
_WRITES = {
    "WRITE": ("INSERT", _OUTPUT),
    "STREAMING UPDATE": ("INSERT", _OUTPUT),
    "COPY INTO": ("COPY", _OUTPUT),
    "CREATE TABLE AS SELECT": ("CREATE", _OUTPUT),
    "REPLACE TABLE AS SELECT": ("CREATE", _OUTPUT),
    "CREATE OR REPLACE TABLE AS SELECT": ("CREATE", _OUTPUT),
    "CLONE": ("CREATE", ()),
    "RESTORE": ("UPDATE", ("numRestoredFiles", "numRemovedFiles")),
    "UPDATE": ("UPDATE", ("numUpdatedRows",)),
    "DELETE": ("DELETE", ("numDeletedRows", "numRemovedFiles")),
    "TRUNCATE": ("TRUNCATE", ()),
    "MERGE": ("MERGE", ("numTargetRowsInserted", "numTargetRowsUpdated", "numTargetRowsDeleted")),
}
"""Each operation that writes rows, with the metrics that show whether it did."""


def read_history(adapter: Adapter, probes: Sequence[FreshnessProbe], now: int) -> list[Observation]:
    """Read the table's history, for both sources. DESCRIBE DETAIL would count OPTIMIZE or a comment as a change."""

    def ask(batch: Sequence[FreshnessProbe]) -> list[Observation]:
        (probe,) = batch
        table = adapter.dialect.name(*probe.table)
        if adapter.query(f"DESCRIBE DETAIL {table}")[0].get("NUMFILES") == 0:
            return [empty(now)]
        versions = adapter.query(f"DESCRIBE HISTORY {table} LIMIT {_VERSIONS}")
        writes = [
            Write(_time(row), _WRITES[row["OPERATION"]][0], row.get("USERNAME")) for row in versions if _wrote(row)
        ]
        whole = any(row["VERSION"] == 0 for row in versions)
        return [from_log(probe, writes, now, 0 if whole else min(map(_time, versions), default=now))]

    return [seen for probe in probes for seen in read_each_or_error(ask, [probe], now)]


def _wrote(row: Row) -> bool:
    if row["OPERATION"] not in _WRITES:
        return False
    # The driver gives a map as pairs or as JSON. A delete of whole partitions counts only files.
    given = row["OPERATIONMETRICS"]
    metrics = json.loads(given) if isinstance(given, str) else dict(given if given is not None else ())
    counts = [int(metrics[name]) for name in _WRITES[row["OPERATION"]][1] if name in metrics]
    return not counts or any(counts)


def _time(row: Row) -> int:
    time: datetime = row["TIMESTAMP"]
    return to_micros(time if time.tzinfo else time.replace(tzinfo=timezone.utc))  # Our sessions are in UTC.


class DatabricksDialect(SparkDialect):
    platform = PLATFORMS["databricks"]
    file_time_column = "_metadata.file_modification_time"


@dataclass
class _Session:
    connection: Any
    cursor: Any = None
    """That of the running statement. Only a cursor can cancel one."""

    def close(self) -> None:
        self.connection.close()


class DatabricksAdapter(Adapter):
    platform = PLATFORMS["databricks"]
    dialect = DatabricksDialect()
    table_writer = SparkWriter
    connect_seconds = 600  # A warehouse that has stopped takes minutes to start.

    def catalog(self, refs: Iterable[TableRef]) -> DescribedCatalog:
        return DescribedCatalog(self, refs)

    def list_tables(self, database: str, schema: str, names: Sequence[str] | None) -> list[Table]:
        return list_tables(self, database, schema, names)

    def observe(self, source: str, probes: Sequence[FreshnessProbe], now: int) -> list[Observation]:
        return read_history(self, probes, now)

    def view_query(self, name: ObjectName) -> str:
        return f"SHOW CREATE TABLE {self.dialect.name(*name)}"

    def masked_columns(self, name: ObjectName) -> set[str]:
        if name.database.lower() == "hive_metastore":  # Only Unity Catalog has masks.
            return set()
        masks = self.dialect.name(name.database, "information_schema", "column_masks")
        rows = self.query(f"SELECT column_name FROM {masks} WHERE {is_about(self.dialect, name)}")
        return masked_names(row["COLUMN_NAME"] for row in rows)

    def lineage_dataset(self, name: ObjectName) -> LineageName:
        host = (self._airflow_connection().host or "").rpartition("://")[2].partition("/")[0]
        return LineageName(f"databricks://{host}", ".".join(name))

    def _connect(self) -> _Session:
        extra = self._airflow_connection().extra_dejson
        from airflow.providers.databricks.hooks.databricks_sql import DatabricksSqlHook

        settings = {"timezone": "UTC", "ansi_mode": "true"}
        seconds = math.ceil(self.statement_seconds + 1)
        if self.timeout:  # A little later than our own limit. It is for when this process dies and cannot cancel.
            settings["statement_timeout"] = str(seconds)
        per_request = min(max(seconds, _LEAST_DRIVER_SECONDS), _MOST_DRIVER_SECONDS)
        limits: dict[str, Any] = {name: per_request for name in _DRIVER_LIMITS if name not in extra}
        own = extra.get("session_configuration") or {}
        # The hook keeps its connection, so each session needs a hook of its own.
        hook = DatabricksSqlHook(
            databricks_conn_id=self.target.conn or "",
            session_configuration={key: own[key] for key in own if key.lower() not in settings} | settings,
            query_tags={**self.target.tag.members()},
            **limits,
        )
        return _Session(hook.get_conn())

    def _execute(self, session: _Session, sql: str, parameters: Sequence[Any] | None) -> list[Row]:
        with closing(session.connection.cursor()) as session.cursor:
            session.cursor.execute(sql)
            return rows_of(session.cursor)

    def _interrupt(self, session: _Session) -> None:
        if session.cursor:
            session.cursor.cancel()

    def _classify(self, error: Exception) -> Exception:
        from databricks.sql.exc import ServerOperationError

        if not isinstance(error, ServerOperationError):
            denied = (getattr(error, "context", None) or {}).get("http-code") in _DENIED
            return ServiceError(f"Databricks failed: {one_line(error)}", retryable=not denied)
        # A warehouse that has no room for a query says XX000.
        return errors.classify(self.title, str(error), outage_states=(*errors.OUTAGE_STATES, "XX"))


ADAPTER = DatabricksAdapter
