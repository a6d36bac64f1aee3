"""DuckDB, in memory or on a database file, which is opened read-only unless a quarantine writes to it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import parse_qsl

from airflow_dq_provider.adapters.base import Adapter, LineageName, Target, file_dataset
from airflow_dq_provider.adapters.catalog import among, tables_in
from airflow_dq_provider.adapters.database import Row, one_line, rows_of, without_values
from airflow_dq_provider.adapters.duckdb.dialect import SQL, column_type
from airflow_dq_provider.adapters.duckdb.errors import reader_error
from airflow_dq_provider.adapters.duckdb.files import describe_file
from airflow_dq_provider.adapters.duckdb.locations import secrets_of
from airflow_dq_provider.adapters.duckdb.readers import describe, require_distinct_names
from airflow_dq_provider.adapters.governance import is_about
from airflow_dq_provider.adapters.writers.duckdb import DuckDbParquetWriter, DuckDbWriter
from airflow_dq_provider.adapters.writers.split import Output, Split, Written
from airflow_dq_provider.model import urls
from airflow_dq_provider.model.errors import DataQualityError, ServiceError, StatementError
from airflow_dq_provider.model.files import FRAME, FileTable
from airflow_dq_provider.model.names import ObjectName, TableRef
from airflow_dq_provider.model.platforms import PLATFORMS
from airflow_dq_provider.model.tables import Table

_MEMORY = ":memory:"
_NO_ANSWER = re.compile(r" error for HTTP |\(HTTP (429|5\d\d)\b")
_SETTINGS = ("TimeZone = 'UTC'", "enable_progress_bar = false", "python_enable_replacements = false")
# From a sample of a pandas column of Python objects, DuckDB would choose a type to which it then rounds the others.
_WHOLE_COLUMNS = f"pandas_analyze_sample = {2**62}"


class DuckDbAdapter(Adapter):
    platform = PLATFORMS["duckdb"]
    dialect = SQL
    table_writer = DuckDbWriter
    threads = 1  # One statement already uses every core.

    def __init__(self, target: Target) -> None:
        super().__init__(target)
        self._described: dict[ObjectName, Table] = {}
        self._secrets = {name: secret for file in target.files.all for name, secret in secrets_of(file).items()}
        self._frames: dict[str, Any] = {}
        self._registered: dict[str, Any] = {}
        """The session that each frame was last given to."""
        self._shares_writer = False
        self._writes = False
        self._spill: TemporaryDirectory[str] | None = None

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
            try:
                found = self._describe_frame(file) if file.format == FRAME else describe_file(self.query, file)
            except StatementError as error:
                raise StatementError(self._without_secrets(str(error)), missing=error.missing) from None
            self._described[file.stored_name] = found
        return self._described[file.stored_name]

    def _describe_frame(self, file: FileTable) -> Table:
        name = str(file.name)
        require_distinct_names(_column_names(file.frame), "it")
        self._frames[name] = file.frame
        try:
            types = describe(self.query, SQL.quoted(name))
        except StatementError:
            del self._frames[name]  # The other tables can still be checked.
            raise
        columns = {column: column_type(type_) for column, type_ in types.items()}
        # DuckDB 1 has Arrow apply a filter on a bare column, and there NaN is not above every number.
        floats = [SQL.quoted(column) for column, type_ in columns.items() if type_.name == "FLOAT"]
        computed = ", ".join(f"{column} * 1 AS {column}" for column in floats)
        source = f"(SELECT * REPLACE ({computed}) FROM {SQL.quoted(name)})" if floats else SQL.quoted(name)
        return Table(file.stored_name, columns, source=source)

    def versions(self, queries: Sequence[str]) -> list[str | None]:
        from airflow_dq_provider.adapters.duckdb.versions import read_versions

        return read_versions(self.query, queries, has_database=self._database() != _MEMORY)

    def view_query(self, name: ObjectName) -> str:
        here = f"LOWER(database_name) = {SQL.text(name.database.lower())}"
        return f"SELECT sql FROM duckdb_views() WHERE {here} AND {is_about(SQL, name, 'schema_name', 'view_name')}"

    def lineage_dataset(self, name: ObjectName) -> LineageName:
        if (file := self.find_file(TableRef.exactly(name))) and file.format != FRAME:
            return file_dataset(file)
        return LineageName(f"duckdb://{self._database()}", self.dialect.shown(name))

    def write_tables(self, split: Split, outputs: Sequence[Output[ObjectName]]) -> Written:
        self.close()  # DuckDB opens a file in only one way at a time.
        self._writes = True
        try:
            return super().write_tables(split, outputs)
        finally:
            self._writes = False

    def write_files(self, split: Split, outputs: Sequence[Output[Path]]) -> Written:
        return self.in_one_session(lambda query: DuckDbParquetWriter(query, self.dialect).write(split, outputs))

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

        try:
            session = self._open(read_only=self._database() != _MEMORY and not self._writes)
        except duckdb.ConnectionException:
            # This process has the file open for writing, and DuckDB opens a file in only one way at a time.
            session, self._shares_writer = self._open(read_only=False), True
        else:
            self._spill_to_temporary_folder(session)
        for setting in _SETTINGS:
            session.execute(f"SET SESSION {setting}")
        for variable, secret in self._secrets.items():
            session.execute(f"SET VARIABLE {SQL.quoted(variable)} = {SQL.text(secret)}")
        return session

    def _open(self, *, read_only: bool) -> Any:
        import duckdb

        if self.target.conn and not self.target.url:
            return self._hook(read_only=read_only).get_conn()
        settings: Any = dict(parse_qsl((self.target.url or "").partition("?")[2]))
        return duckdb.connect(self._database(), read_only, settings)

    def _spill_to_temporary_folder(self, session: Any) -> None:
        """By default DuckDB spills into the working folder, or beside the database."""
        import duckdb

        ((folder,),) = session.execute("SELECT CURRENT_SETTING('temp_directory')").fetchall()
        if folder == ".tmp" or folder.endswith(f"{Path(self._database()).name}.tmp"):
            self._spill = self._spill or TemporaryDirectory(prefix="airflow-dq-", ignore_cleanup_errors=True)
            with suppress(duckdb.Error):  # Another session has spilled already, or the settings are locked.
                session.execute(f"SET temp_directory = {SQL.text(self._spill.name)}")

    def close(self) -> None:
        super().close()
        if self._spill:
            self._spill.cleanup()
            self._spill = None

    def _execute(self, session: Any, sql: str, parameters: Sequence[Any] | None) -> list[Row]:
        for name, frame in self._frames.items():
            if self._registered.get(name) is not session:
                session.execute(f"SET SESSION {_WHOLE_COLUMNS}")
                session.register(name, frame)
                self._registered[name] = session
        if self._shares_writer:
            session.execute("BEGIN TRANSACTION READ ONLY")
        try:
            return rows_of(session.execute(sql))  # A cursor is another session here, which would lack the frames.
        finally:
            if self._shares_writer:
                session.execute("ROLLBACK")

    def _execute_bare(self, session: Any, statements: Sequence[str]) -> list[Row]:
        return rows_of(session.execute(";\n".join(statements)))

    def _interrupt(self, session: Any) -> None:
        session.interrupt()

    def _classify(self, error: Exception) -> Exception:
        import duckdb

        message = one_line(self._without_secrets(str(error)))
        if isinstance(error, (duckdb.OutOfMemoryException, duckdb.InterruptException, duckdb.FatalException)):
            return ServiceError(f"DuckDB failed: {message}")
        if reworded := reader_error(str(error)):
            message = self._without_secrets(reworded)
        elif isinstance(error, (duckdb.DataError, duckdb.InvalidInputException)):
            message = without_values(message)
        # It is about one remote file, and so leaves the other tables to be checked.
        unanswered = isinstance(error, duckdb.IOException) and bool(_NO_ANSWER.search(message))
        return StatementError(message, missing=isinstance(error, duckdb.CatalogException), retryable=unanswered)

    def _connection_error(self, error: Exception) -> DataQualityError:
        if isinstance(error, ImportError):
            return super()._connection_error(error)
        if "Could not set lock" in str(error):
            advice = "Another process has it open for writing. Run the checks after that process has closed it."
            return ServiceError(f"Cannot open the DuckDB database {self._database()}. {advice}")
        if "different configuration" in str(error):
            advice = "This process has it open with other settings. Close that connection, or use the same settings."
            return ServiceError(f"Cannot open the DuckDB database {self._database()}. {advice}", retryable=False)
        if "database does not exist" in str(error):
            return ServiceError(f"The DuckDB database {self._database()} does not exist.", retryable=False)
        return super()._connection_error(error)

    def _without_secrets(self, message: str) -> str:
        for secret in self._secrets.values():
            message = message.replace(secret, "***")
        return message


def _column_names(frame: Any) -> list[str]:
    if hasattr(type(frame), "collect_schema"):  # Polars
        return list(frame.collect_schema())
    return list(map(str, frame.column_names if hasattr(type(frame), "column_names") else frame.columns))
