"""An append-only table in memory, used for query history and DMF results."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from datetime import datetime
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from airflow_dq_provider.sandbox.snowflake.results import Result
from airflow_dq_provider.sandbox.snowflake.types import LTZ, Field

KEPT_ROWS = 500_000
_KEPT_BYTES = 256 << 20
_MAX_CHUNKS = 64
_MAX_PENDING = 256


class Log:
    """Keeps the newest rows up to a limit. Readers get a snapshot that later additions do not change."""

    def __init__(self, columns: Sequence[Field]) -> None:
        self._rows = Result.of(columns, [])
        self._positions = {column.name: position for position, column in enumerate(columns)}
        self._pending: list[Sequence[Any]] = []  # Arrow is slow to take rows one at a time.
        self._lock = threading.Lock()

    def extend(self, rows: Sequence[Sequence[Any]]) -> None:
        with self._lock:
            self._pending += rows
            if len(self._pending) >= _MAX_PENDING:
                self._absorb()

    def all(self) -> Result:
        with self._lock:
            if self._pending:
                self._absorb()
            return self._rows

    def among(self, column: str, values: Sequence[str]) -> Result:
        rows = self.all()
        wanted = pc.is_in(rows.table[self._positions[column]], pa.array(values, pa.string()))
        return Result(rows.fields, rows.table.filter(wanted))

    def until(self, column: str, moment: datetime | None) -> Result:
        rows = self.all()
        if moment is None:
            return rows
        wanted = pc.less_equal(rows.table[self._positions[column]], pa.scalar(moment, LTZ.arrow))
        return Result(rows.fields, rows.table.filter(wanted))

    def _absorb(self) -> None:
        pending, self._pending = self._pending, []
        table = pa.concat_tables([self._rows.table, Result.of(self._rows.fields, pending).table])
        kept = table.num_rows // 2 if table.nbytes > _KEPT_BYTES else KEPT_ROWS
        table = table.slice(max(0, table.num_rows - kept))
        self._rows = Result(self._rows.fields, table.combine_chunks() if table[0].num_chunks > _MAX_CHUNKS else table)
