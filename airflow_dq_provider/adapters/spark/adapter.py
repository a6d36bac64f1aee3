"""Spark: the tables and views of a session, and files and frames."""

from __future__ import annotations

import logging
import re
import threading
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from contextvars import ContextVar
from datetime import timezone
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit
from uuid import uuid4

from airflow_dq_provider.adapters.base import Adapter, LineageName, Target, file_dataset
from airflow_dq_provider.adapters.database import DriverCall, Row, one_line, upper_cased
from airflow_dq_provider.adapters.spark import errors, files, paths, sessions
from airflow_dq_provider.adapters.spark.catalog import DescribedCatalog, columns_in, list_tables
from airflow_dq_provider.adapters.spark.dialect import SparkDialect
from airflow_dq_provider.adapters.spark.versions import Listing, listing_of, read_versions
from airflow_dq_provider.adapters.writers.spark import SparkParquetWriter, SparkWriter
from airflow_dq_provider.adapters.writers.split import Output, Split, Written
from airflow_dq_provider.model import urls
from airflow_dq_provider.model.errors import DataQualityError, ServiceError, StatementError, invalid
from airflow_dq_provider.model.files import FRAME, FileTable
from airflow_dq_provider.model.names import ObjectName, TableRef
from airflow_dq_provider.model.platforms import PLATFORMS
from airflow_dq_provider.model.tables import Table
from airflow_dq_provider.model.values import digest

_TYPE_ADVICE = "To read it as another type, give the file 'types' in dq.yml, as in {types: {zip: STRING}}."
_DENIED = re.compile("UNAUTHENTICATED|PERMISSION_DENIED")
_IS_OURS = ContextVar("is_ours", default=False)


class _Slot(NamedTuple):
    """Statements share one Spark session. Each runs under a tag, by which it can be cancelled alone."""

    spark: Any
    tag: str


class SparkAdapter(Adapter):
    platform = PLATFORMS["spark"]
    dialect = SparkDialect()
    table_writer = SparkWriter
    threads = 4
    connect_seconds = 600  # It may have to start Java, or wait for a cluster.

    def __init__(self, target: Target) -> None:
        super().__init__(target)
        self._active = None if target.conn else sessions.active()  # Another thread may have another, or none.
        self._spark: Any = None
        self._url: str | None = None
        self._opening = threading.RLock()
        self._views = {file.name: _view_name(file) for file in target.files.all}
        self._listings: dict[str, Listing | None] = {}
        """By view."""

    def catalog(self, refs: Iterable[TableRef]) -> DescribedCatalog:
        return DescribedCatalog(self, refs)

    def list_tables(self, database: str, schema: str, names: Sequence[str] | None) -> list[Table]:
        return list_tables(self, database, schema, names)

    def describe_file(self, file: FileTable) -> Table:
        view = self._views[file.name]

        def read(slot: _Slot) -> files.Source:
            spark = self._tagged(slot)
            found = [] if file.format == FRAME else paths.matching(spark, file.path)
            listing = None if self.target.conn else listing_of(spark, file, found)
            source = files.source_of(spark, file, view, found)
            self._listings[view] = listing
            return source

        source, warnings, guessed = self._with_session(read)
        columns = columns_in(self.query(f"DESCRIBE QUERY SELECT * FROM {source}"))
        advice = _TYPE_ADVICE if file.format in ("csv", "json") else ""
        return Table(file.stored_name, columns, source=source, type_advice=advice, warnings=warnings, guessed=guessed)

    def versions(self, queries: Sequence[str]) -> list[str | None]:
        return read_versions(queries, self._listings)

    def from_clause(self, name: ObjectName) -> str:
        if not self.find_file(TableRef.exactly(name)):
            # A session remembers which files a table has, so a sensor would never see the load that it waits for.
            self.query(f"REFRESH TABLE {self.dialect.name(*name)}")
        return super().from_clause(name)

    def view_query(self, name: ObjectName) -> str:
        return f"SHOW CREATE TABLE {self.dialect.name(*name)}"

    def lineage_dataset(self, name: ObjectName) -> LineageName:
        """Spark's own OpenLineage listener names a table by where its files are."""
        if file := self.find_file(TableRef.exactly(name)):
            if file.format != FRAME:
                return file_dataset(file)
        elif location := self._location(name):
            return file_dataset(FileTable(TableRef.exactly(name), "", re.sub("^file:/+", "/", location)))
        server = urlsplit(self._connection_url()).netloc if self.target.conn else "local"
        return LineageName(f"spark://{server}", self.dialect.shown(name))

    def write_files(self, split: Split, outputs: Sequence[Output[Path]]) -> Written:
        def write(slot: _Slot, call: DriverCall) -> Written:
            writer = SparkParquetWriter(
                lambda *sql: upper_cased(call(partial(self._execute_bare, slot, sql))),
                self.dialect,
                lambda *arguments: call(partial(self._save, slot, *arguments)),
            )
            return writer.write(split, outputs)

        return self._with_own_session(write)

    def _save(self, slot: _Slot, query: str, metadata: Mapping[str, Any], url: str) -> None:
        """Spark keeps a column's metadata in that of the file, and has no other way to add to it."""
        frame = self._tagged(slot).sql(query)
        first, *others = (frame[self.dialect.quoted(name)] for name in frame.columns)
        frame.select(first.alias(frame.columns[0], metadata=dict(metadata)), *others).coalesce(1).write.parquet(url)

    def close(self) -> None:
        super().close()
        spark, self._spark = self._spark, None
        if spark:
            self._tidy_up([lambda: sessions.release(spark)])

    def _location(self, name: ObjectName) -> str | None:
        with suppress(ServiceError):
            rows = self.query(f"DESCRIBE TABLE EXTENDED {self.dialect.name(*name)}")
            details = rows[len(columns_in(rows)) :]
            return {row["COL_NAME"]: row["DATA_TYPE"] for row in details}.get("Location")
        return None

    def _connection_url(self) -> str:
        self._url = self._url or self.target.url or sessions.url_of(self._airflow_connection())
        return self._url

    def _connect(self) -> _Slot:
        with self._opening:
            if self._spark is None:
                spark = self._open()
                try:
                    sessions.configure(spark)
                except BaseException:
                    sessions.release(spark)
                    raise
                self._spark = spark
                _keep_values_out_of_the_log()
            return _Slot(self._spark, f"airflow-dq-{uuid4().hex}")

    def _open(self) -> Any:
        frames = {
            self._views[file.name]: file.frame.to_spark() if hasattr(type(file.frame), "to_spark") else file.frame
            for file in self.target.files.all
            if file.platform == self.platform.name
        }
        owners = [frame.sparkSession for frame in frames.values()]
        if any(owner is not owners[0] for owner in owners):
            raise invalid(None, "the Spark DataFrames belong to different sessions. Check each session's separately.")
        if owners and self.target.conn:
            message = f"a Spark DataFrame is checked in its own session, and not on '{urls.shown(self.target.conn)}'."
            raise invalid(None, f"{message} Name that connection as 'conn' in just the assertions that need it.")
        if self.target.conn:
            return sessions.remote(self._connection_url())
        return sessions.copy_of(owners[0] if owners else self._active or sessions.local(), frames)

    def _connection_error(self, error: Exception) -> DataQualityError:
        if isinstance(error, ImportError):
            return super()._connection_error(error)
        if "JAVA_GATEWAY_EXITED" in str(error):
            message = "Spark did not start. It needs Java 17 or later, on the PATH or in JAVA_HOME."
            return ServiceError(message, retryable=False)
        reason = self._without_token(error)
        return ServiceError(f"Cannot connect to Spark: {one_line(reason)}", retryable=not _DENIED.search(reason))

    def _without_token(self, error: Exception) -> str:
        return urls.without_secrets(str(error), self._url)

    def _tagged(self, slot: _Slot) -> Any:
        """Return the Spark session, for use in a statement's own thread."""
        _IS_OURS.set(True)
        sessions.tag_thread(slot.spark, slot.tag, str(self.target.tag))
        return slot.spark

    def _execute(self, session: _Slot, sql: str, parameters: Sequence[Any] | None) -> list[Row]:
        return _rows(self._tagged(session).sql(sql))

    def _interrupt(self, session: _Slot) -> None:
        sessions.interrupt(session.spark, session.tag)

    def _disconnect(self, session: _Slot) -> None:
        """A slot holds nothing of its own."""

    def _classify(self, error: Exception) -> Exception:
        from pyspark.errors import AnalysisException

        if isinstance(error, DataQualityError):
            return error
        text = self._without_token(error)
        if isinstance(error, OSError) or _is_unanswered(error):
            return ServiceError(f"Spark failed: {one_line(text)}", retryable=not _DENIED.search(text))
        if type(error).__module__.startswith("pyarrow"):
            return StatementError(f"Spark cannot take a column of this frame ({type(error).__name__}).")
        return errors.classify(self.title, text, planning=isinstance(error, AnalysisException))


def _view_name(file: FileTable) -> str:
    """A file's view is in our own copy of the session, so its name can stay the same. A frame's is in the user's."""
    return f"airflow_dq_{uuid4().hex[:12] if file.format == FRAME else digest(str(file.name), length=12).lower()}"


def _is_unanswered(error: Exception) -> bool:
    """Whether Java or the Connect server is gone. Each client has its own classes, and only one may be installed."""
    if type(error).__name__ in ("Py4JError", "Py4JNetworkError"):
        return True
    return bool(re.match(r"\[(RETRIES_EXCEEDED|NO_ACTIVE_SESSION)\]|<_\w+ of RPC", str(error)))


def _rows(frame: Any) -> list[Row]:
    rows = [row.asDict(recursive=True) for row in frame.collect()]
    # PySpark gives an instant in this machine's zone, and does not say so.
    instants = [field.name for field in frame.schema if field.dataType.typeName() == "timestamp"]
    return [row | {name: row[name].astimezone(timezone.utc) for name in instants if row[name]} for row in rows]


def _keep_values_out_of_the_log() -> None:
    """PySpark logs the whole message of a failed query, with the value that it failed on."""
    from pyspark.logger import PySparkLogger

    for name in ("SQLQueryContextLogger", "DataFrameQueryContextLogger"):
        PySparkLogger.getLogger(name).addFilter(_is_not_ours)


def _is_not_ours(_: logging.LogRecord) -> bool:
    return not _IS_OURS.get()
