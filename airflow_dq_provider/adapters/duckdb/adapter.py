"""DuckDB, in memory or on a database file, which is opened read-only."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any
from urllib.parse import parse_qsl

from airflow_dq_provider.adapters.base import Adapter, Dataset, Target, file_dataset
from airflow_dq_provider.adapters.catalog import among, tables_in
from airflow_dq_provider.adapters.database import Row, one_line, rows_of, without_values
from airflow_dq_provider.adapters.duckdb import files
from airflow_dq_provider.adapters.duckdb.dialect import DuckDbDialect, column_type
from airflow_dq_provider.model import urls
from airflow_dq_provider.model.errors import ServiceError, StatementError
from airflow_dq_provider.model.files import FRAME, FileTable
from airflow_dq_provider.model.names import ObjectName, TableRef
from airflow_dq_provider.model.platforms import PLATFORMS
from airflow_dq_provider.model.tables import Table

_MEMORY = ":memory:"


class DuckDbAdapter(Adapter):
    platform = PLATFORMS["duckdb"]
    dialect = DuckDbDialect()
    threads = 1  # One statement already uses every core.

    def __init__(self, target: Target) -> None:
        super().__init__(target)
        self._described: dict[ObjectName, Table] = {}

    def list_tables(self, database: str, schema: str, names: Sequence[str] | None) -> list[Table]:
        sql = self.dialect
        in_schema = among(sql, "schema_name", [schema]) if schema else "schema_name = CURRENT_SCHEMA()"
        rows = self.query(
            "SELECT database_name AS db, schema_name AS sch, table_name AS tbl, column_name AS col, data_type AS typ\n"
            f"FROM duckdb_columns() WHERE NOT internal AND {in_schema} AND {among(sql, 'table_name', names)}\n"
            f"{'' if database else 'AND database_name = CURRENT_DATABASE() '}ORDER BY column_index"
        )
        return tables_in(rows, column_type)

    def describe_file(self, file: FileTable) -> Table:
        if file.stored_name not in self._described:
            self._described[file.stored_name] = (
                files.described(self.query, file, self.dialect.quoted(str(file.name)))
                if file.format == FRAME
                else files.describe_file(self.query, file)
            )
        return self._described[file.stored_name]

    def lineage_dataset(self, name: ObjectName) -> Dataset:
        if (file := self.find_file(TableRef.exactly(name))) and file.format != FRAME:
            return file_dataset(file)
        return Dataset(f"duckdb://{self._database()}", self.dialect.shown(name))

    def _database(self) -> str:
        if self.target.conn and not self.target.url:
            return str(self._hook().get_database()).partition("?")[0]
        return urls.file_of(self.target.url or "") or _MEMORY

    def _hook(self, **options: Any) -> Any:
        self._airflow_connection()
        from airflow.providers.duckdb.hooks.duckdb import DuckDBHook

        return DuckDBHook(duckdb_conn_id=self.target.conn, **options)

    def _connect(self) -> Any:
        import duckdb

        read_only = self._database() != _MEMORY
        if self.target.conn and not self.target.url:
            session = self._hook(read_only=read_only).get_conn()
        else:
            settings: Any = dict(parse_qsl((self.target.url or "").partition("?")[2]))
            session = duckdb.connect(self._database(), read_only, settings)
        session.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false; SET python_enable_replacements = false")
        for file in self.target.files.all:
            if file.format == FRAME and not file.platform:
                session.register(str(file.name), file.frame)
        return session

    def _execute(self, session: Any, sql: str, parameters: Sequence[Any] | None) -> list[Row]:
        return rows_of(session.execute(sql))  # A cursor is another session here, which would lack the frames.

    def _interrupt(self, session: Any) -> None:
        session.interrupt()

    def _classify(self, error: Exception) -> Exception:
        import duckdb

        message = one_line(error)
        if isinstance(error, (duckdb.OutOfMemoryException, duckdb.InterruptException, duckdb.FatalException)):
            return ServiceError(f"DuckDB failed: {message}")
        if isinstance(error, (duckdb.DataError, duckdb.InvalidInputException)):
            message = without_values(message)
        return StatementError(message, missing=isinstance(error, duckdb.CatalogException))
