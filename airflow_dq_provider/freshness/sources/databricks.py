"""A Delta table's details and history. Databricks describes one table a statement."""

from __future__ import annotations

import json
from collections.abc import Sequence
from datetime import datetime, timezone

from airflow_dq_provider.adapters.change_sources import Write, empty, from_log, isolating
from airflow_dq_provider.adapters.snowflake.adapter import Row
from airflow_dq_provider.model.freshness import FreshnessProbe, Observation
from airflow_dq_provider.model.values import to_micros
from airflow_dq_provider.outcomes.services import Services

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


def read_history(watches: Sequence[FreshnessProbe], services: Services, now: int) -> list[Observation]:
    """It serves both sources, because the details' time also moves on OPTIMIZE, VACUUM and a new comment."""
    engine = services.engine("databricks")

    def ask(batch: Sequence[FreshnessProbe]) -> list[Observation]:
        (watch,) = batch
        table = engine.dialect.name(*watch.table)
        if engine.query(f"DESCRIBE DETAIL {table}")[0].get("NUMFILES") == 0:
            return [empty(now)]
        versions = engine.query(f"DESCRIBE HISTORY {table} LIMIT {_VERSIONS}")
        writes = [
            Write(_time(row), _WRITES[row["OPERATION"]][0], row.get("USERNAME")) for row in versions if _wrote(row)
        ]
        whole = any(row["VERSION"] == 0 for row in versions)
        return [from_log(watch, writes, now, 0 if whole else min(map(_time, versions), default=now))]

    return [seen for watch in watches for seen in isolating(ask, [watch], now)]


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
