"""Real Spark, in this process and through its Connect server. One Java process serves both for the whole run."""

import logging
import os
import shutil
import socket
import tempfile
from functools import cache

import pytest

from tests.support.engines.duckdb import ParquetFiles

HOSTILE = {
    "spark.sql.session.timeZone": "Pacific/Auckland",
    "spark.sql.ansi.enabled": "false",
    "spark.sql.caseSensitive": "true",
    "spark.sql.variable.substitute": "true",
    "spark.sql.files.ignoreCorruptFiles": "true",
}
"""What every session starts with, here and on the server. No verdict may depend on them."""
_FOLDER = tempfile.TemporaryDirectory(prefix="airflow-dq-spark-tests-")


def require_java():
    if not (shutil.which("java") or os.environ.get("JAVA_HOME")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Spark needs Java 17 or later")


@cache
def running():
    """The session that stands for a user's."""
    require_java()
    from pyspark.sql import SparkSession

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    logging.getLogger("py4j").setLevel(logging.WARNING)  # It logs at exit, when pytest has closed the stream.
    settings = {
        "spark.master": "local[2]",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.memory": "2g",
        # Nearly all the time goes to planning small queries, for which Java's quick compiler is the better one.
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:ReservedCodeCacheSize=400m",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.log.level": "OFF",
        "spark.sql.shuffle.partitions": "1",
        "spark.sql.warehouse.dir": _FOLDER.name,
        "spark.plugins": "org.apache.spark.sql.connect.SparkConnectPlugin",
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": str(port),
    }
    return SparkSession.builder.config(map=settings | HOSTILE).getOrCreate()


def connect_url():
    return f"sc://127.0.0.1:{running().conf.get('spark.connect.grpc.binding.port')}"


class LocalSpark(ParquetFiles):
    """Spark has only one catalog without plugins, so tables with three-part names are files."""

    name = platform = "spark"
    marks = (pytest.mark.spark,)
    endless = "SELECT SUM(HASH(id) % 7) FROM range(0, 1000000000000000, 1, 1)"
    short_timeout = "10 seconds"

    def __enter__(self):
        running()
        return self


class SparkConnect(LocalSpark):
    name = "connect"

    def load(self, tables):
        return {**super().load(tables), "connections": {"spark": connect_url()}}


ENGINES = [LocalSpark, SparkConnect]
