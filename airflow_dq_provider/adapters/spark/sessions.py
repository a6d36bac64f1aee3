"""Opens a Spark session of our own, so that no setting or view of ours reaches the user's."""

from __future__ import annotations

import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from threading import Lock
from typing import Any
from urllib.parse import quote

SETTINGS = {
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.timestampType": "TIMESTAMP_LTZ",
    # Otherwise a sum wraps around, and a bad cast is NULL.
    "spark.sql.ansi.enabled": "true",
    "spark.sql.decimalOperations.allowPrecisionLoss": "true",
    "spark.sql.legacy.statisticalAggregate": "false",
    "spark.sql.legacy.timeParserPolicy": "CORRECTED",
    "spark.sql.variant.allowDuplicateKeys": "true",
    # Spark must read quotes and names as we did when we checked the user's SQL.
    "spark.sql.variable.substitute": "false",
    "spark.sql.parser.escapedStringLiterals": "false",
    "spark.sql.parser.quotedRegexColumnNames": "false",
    "spark.sql.ansi.doubleQuotedIdentifiers": "false",
    "spark.sql.ansi.enforceReservedKeywords": "false",
    # Each of these can leave rows out. Writers keep NaN out of the statistics by which Parquet's rows are skipped.
    "spark.sql.files.ignoreCorruptFiles": "false",
    "spark.sql.files.ignoreMissingFiles": "false",
    "spark.sql.files.ignoreInvalidPartitionPaths": "false",
    "spark.sql.parquet.filterPushdown": "false",
    "spark.sql.csv.filterPushdown.enabled": "false",
    "spark.sql.json.filterPushdown.enabled": "false",
    "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",  # In the default, INT96, a time has no zone.
    "spark.sql.runSQLOnFiles": "true",
    # One part of a statement waits for another's scan, however long that takes.
    "spark.sql.broadcastTimeout": "-1",
}
_LOCAL = {
    "spark.master": "local[*]",
    "spark.app.name": "airflow-dq",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.log.level": "OFF",  # The log of a failed task shows the value that it failed on.
}
_CASE_SENSITIVE = "spark.sql.caseSensitive"
_RETRIES = 4
_STARTING = Lock()


def active() -> Any:
    """Return this thread's session, else the process's, else None. It starts and imports nothing."""
    if "pyspark.sql" not in sys.modules:
        return None
    from pyspark.errors import PySparkRuntimeError
    from pyspark.sql import SparkSession

    with suppress(PySparkRuntimeError, OSError):  # There is none, or its Java has ended.
        return SparkSession.active()
    return None


def local() -> Any:
    """Start Spark in this process. It stays up for later checks, as Java does in any case."""
    from pyspark.sql import SparkSession

    with _STARTING:
        settings: dict[str, Any] = {**_LOCAL, "spark.sql.warehouse.dir": _scratch().name}
        return active() or SparkSession.builder.config(map=settings).getOrCreate()


@cache
def _scratch() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="airflow-dq-spark-")


def remote(url: str) -> Any:
    """Return a new session on a Spark Connect server. The builder would also make it the process's default."""
    from pyspark.sql.connect.client.retries import DefaultPolicy
    from pyspark.sql.connect.session import SparkSession

    spark = SparkSession(url)
    spark.client.set_retry_policies([DefaultPolicy(max_retries=_RETRIES)])  # By default it tries for ten minutes.
    return spark


def url_of(connection: Any) -> str:
    """The URL of an Airflow connection of type ``spark_connect``."""
    host = (connection.host or "").rpartition("://")[2].rstrip("/")
    parameters = {
        "user_id": connection.login,
        "token": connection.password,
        "use_ssl": connection.extra_dejson.get("use_ssl"),
    }
    given = "".join(f";{key}={quote(str(value))}" for key, value in parameters.items() if value not in (None, ""))
    return f"sc://{host}{f':{connection.port}' if connection.port else ''}/{given}"


def is_remote(spark: Any) -> bool:
    return not hasattr(spark, "_jsparkSession")


def copy_of(spark: Any, frames: Mapping[str, Any] | None = None) -> Any:
    """Return a session that starts with another's settings, views and functions, and has these frames as views."""
    with _as_views(spark, frames or {}):
        if is_remote(spark):
            copy = spark.cloneSession()
        else:
            copy = type(spark)(spark.sparkContext, spark._jsparkSession.cloneSession())
        for view in frames or ():
            copy.catalog.tableExists(view)  # Spark copies the views only when one is first asked for.
        return copy


@contextmanager
def _as_views(spark: Any, frames: Mapping[str, Any]) -> Iterator[None]:
    try:
        for view, frame in frames.items():
            # Dropping a view of the very frame would also drop that frame from Spark's cache.
            frame.where("TRUE").createTempView(view)
        yield
    finally:
        for view in frames:
            spark.catalog.dropTempView(view)


def configure(spark: Any) -> None:
    """Give one of our own sessions the settings that verdicts depend on."""
    for key, value in SETTINGS.items():
        spark.conf.set(key, value)
    if spark.conf.get(_CASE_SENSITIVE).lower() == "true":
        # A view that was created as Orders could no longer be found, and the table orders would be read in its place.
        views = spark.sql("SHOW VIEWS IN spark_catalog.global_temp").collect()
        spark.conf.set(_CASE_SENSITIVE, any(view.viewName != view.viewName.lower() for view in views))


def tag_thread(spark: Any, tag: str, description: str) -> None:
    """Mark whatever this thread runs, for ``interrupt`` and for Spark's UI."""
    if is_remote(spark):
        spark.addTag(tag)
        spark.addTag(description.replace(",", " "))
    else:
        spark.sparkContext.setJobGroup(tag, description)


def interrupt(spark: Any, tag: str) -> None:
    if is_remote(spark):
        spark.interruptTag(tag)
    else:  # Here interruptTag knows only the tags of the calling thread, and misses a query that is being planned.
        spark.sparkContext._jsc.sc().cancelJobGroupAndFutureJobs(tag)


def release(spark: Any) -> None:
    """End one of our own sessions. ``stop`` would end the Spark that it shares with the user."""
    if is_remote(spark):
        with suppress(Exception):  # The server also drops a session that has been idle for an hour.
            spark.client.release_session()
        spark.client.close()
