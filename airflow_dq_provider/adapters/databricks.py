"""Databricks: its SQL warehouses, and the history of a Delta table."""

from __future__ import annotations

import json
from collections.abc import Sequence
from datetime import datetime, timezone
from typing import Any

from airflow_dq_provider.adapters.base import Adapter, Dataset
from airflow_dq_provider.adapters.catalog import among, tables_in
from airflow_dq_provider.adapters.change_sources import Write, each_or_error, empty, from_log
from airflow_dq_provider.adapters.database import Row, one_line
from airflow_dq_provider.model.errors import ServiceError, StatementError
from airflow_dq_provider.model.freshness import FreshnessProbe, Observation
from airflow_dq_provider.model.names import ObjectName
from airflow_dq_provider.model.platforms import PLATFORMS
from airflow_dq_provider.model.tables import ColumnType, Table
from airflow_dq_provider.model.values import to_micros
from airflow_dq_provider.sql.dialect import Dialect
from airflow_dq_provider.sql.regex_translation import RegexSyntax, anchored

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
    """It serves both sources, because the details' time also moves on OPTIMIZE, VACUUM and a new comment."""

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

    return [seen for probe in probes for seen in each_or_error(ask, [probe], now)]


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


_ESCAPES = str.maketrans({"\\": "\\\\", "\n": "\\n", "\r": "\\r"})


class DatabricksDialect(Dialect):
    platform = PLATFORMS["databricks"]
    text_type, float_type = "STRING", "DOUBLE"
    time_types = {"date": "DATE", "naive": "TIMESTAMP_NTZ", "zoned": "TIMESTAMP"}  # noqa: RUF012
    file_time_column = "_metadata.file_modification_time"

    def quoted(self, name: str) -> str:
        return "`" + name.replace("`", "``") + "`"

    def text(self, text: str) -> str:
        return "'" + text.translate(_ESCAPES).replace("'", "\\'") + "'"

    def keep_groups(self, value: str, regex: str) -> str:
        return f"REGEXP_REPLACE({value}, {self.text(regex)}, '$1')"

    def pattern(self, regex: str) -> str:
        return self.text(anchored(regex, RegexSyntax(lambda point: f"\\x{{{point:X}}}", r"\z")))

    def matches(self, value: str, pattern: str) -> str:
        return f"REGEXP_LIKE({value}, {pattern})"

    def is_not_json(self, value: str) -> str:
        return f"TRY_PARSE_JSON({value}) IS NULL"

    def epoch_micros(self, value: str, type_: ColumnType, zone: str = "UTC") -> str:
        return f"UNIX_MICROS({value if type_.zoned else f'CAST({value} AS TIMESTAMP)'})"  # Our sessions are in UTC.

    def median(self, value: str, type_: ColumnType, rows: str) -> str:
        return f"MEDIAN({value})"


class DatabricksAdapter(Adapter):
    platform = PLATFORMS["databricks"]
    dialect = DatabricksDialect()

    def list_tables(self, database: str, schema: str, names: Sequence[str] | None) -> list[Table]:
        sql = self.dialect
        rows = self.query(
            "SELECT table_catalog AS db, table_schema AS sch, table_name AS tbl, column_name AS col, data_type AS typ\n"
            f"FROM {sql.name(database)}.INFORMATION_SCHEMA.COLUMNS\n"
            f"WHERE {among(sql, 'table_schema', [schema])} AND {among(sql, 'table_name', names)}"
        )
        return tables_in(
            rows, lambda native: ColumnType.parse("TIMESTAMP_LTZ" if native.upper() == "TIMESTAMP" else native)
        )

    def observe(self, source: str, probes: Sequence[FreshnessProbe], now: int) -> list[Observation]:
        return read_history(self, probes, now)

    def lineage_dataset(self, name: ObjectName) -> Dataset:
        return Dataset(f"databricks://{self._airflow_connection().host}", ".".join(name))

    def _connect(self) -> Any:
        own = self._airflow_connection().extra_dejson.get("session_configuration") or {}
        from airflow.providers.databricks.hooks.databricks_sql import DatabricksSqlHook

        # The hook keeps its connection, so each session needs a hook of its own.
        hook = DatabricksSqlHook(databricks_conn_id=self.target.conn or "")
        hook.session_config = {**own, "timezone": "UTC"}
        return hook.get_conn()

    def _interrupt(self, session: Any) -> None:
        session.close()

    def _classify(self, error: Exception) -> Exception:
        refused = "ServerOperationError" in {kind.__name__ for kind in type(error).__mro__}
        return StatementError(one_line(error)) if refused else ServiceError(f"Databricks failed: {one_line(error)}")


ADAPTER = DatabricksAdapter
