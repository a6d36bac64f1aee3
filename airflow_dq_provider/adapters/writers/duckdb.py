"""Tables in a DuckDB database, and Parquet files that DuckDB writes."""

from __future__ import annotations

import glob
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Lock

from airflow_dq_provider.adapters.writers.parquet import ParquetWriter
from airflow_dq_provider.adapters.writers.split import Existing, Split, Written
from airflow_dq_provider.adapters.writers.tables import TableOutput, TransactionWriter
from airflow_dq_provider.model.errors import ServiceError
from airflow_dq_provider.model.names import ObjectName

_WIDE = ("HUGEINT", "UHUGEINT")
# DuckDB keeps other processes out by itself. Two transactions of one process could both add the same partition.
_ONE_AT_A_TIME = Lock()


class DuckDbWriter(TransactionWriter):
    def write(self, split: Split, outputs: Sequence[TableOutput]) -> Written:
        with _ONE_AT_A_TIME:
            return super().write(split, outputs)

    def describe(self, name: ObjectName) -> Existing | None:
        parts = zip(("database_name", "schema_name", "table_name"), name, strict=True)
        same = " AND ".join(f"LOWER({column}) = LOWER({self._sql.text(part)})" for column, part in parts if part)
        columns = self._query(f"SELECT column_name, data_type FROM duckdb_columns() WHERE {same} ORDER BY column_index")
        if not columns:
            return None
        comments = [row["COMMENT"] or "" for row in self._query(f"SELECT comment FROM duckdb_tables() WHERE {same}")]
        return Existing({row["COLUMN_NAME"]: row["DATA_TYPE"] for row in columns}, "".join(comments))


class DuckDbParquetWriter(ParquetWriter):
    @contextmanager
    def _staged(self, query: str, folder: Path) -> Iterator[str]:
        stage = "temp.main.dq_quarantine"
        self._query(f"CREATE TEMPORARY TABLE dq_quarantine AS\n{query}")
        try:
            yield stage
        finally:
            with suppress(ServiceError):
                self._query(f"DROP TABLE {stage}")

    def _rows_in(self, path: Path) -> str:
        pattern = self._sql.text(glob.escape(str(path)))
        return f"READ_PARQUET({pattern}, hive_partitioning = false, can_have_nan = true)"

    def _types_in(self, rows: str) -> dict[str, str]:
        return {row["COLUMN_NAME"]: row["COLUMN_TYPE"] for row in self._query(f"DESCRIBE SELECT * FROM {rows}")}

    def _stored_types(self, stage: str, folder: Path) -> dict[str, str]:
        self._copy(f"SELECT * FROM {stage} LIMIT 0", folder / "types.tmp", "")
        return self._types_in(self._rows_in(folder / "types.tmp"))

    def _copy(self, query: str, path: Path, note: str) -> None:
        # DuckDB would store its widest integers as floats, and so round them.
        wide = [self._sql.quoted(name) for name, type_ in self._types_in(f"({query})").items() if type_ in _WIDE]
        if casts := ", ".join(f"{self._sql.as_decimal(name, 0)} AS {name}" for name in wide):
            query = f"SELECT * REPLACE ({casts}) FROM ({query})"
        metadata = f"KV_METADATA {{airflow_dq: {self._sql.text(note)}}}"
        self._query(f"COPY ({query}) TO {self._sql.text(str(path))} (FORMAT parquet, {metadata})")
