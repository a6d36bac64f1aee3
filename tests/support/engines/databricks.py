"""Databricks' own Airflow hook, with local Spark behind the driver's ``connect``. This has not met the real service."""

import itertools
import json
import re
import uuid

import pyarrow.parquet
import pytest

from tests.support.engines.base import Engine
from tests.support.engines.spark import LocalSpark, running

_LOADS = itertools.count()
_PARAMETERS = {"timezone": "spark.sql.session.timeZone", "ansi_mode": "spark.sql.ansi.enabled"}


class Warehouse:
    """Each catalog is another name for Spark's one. ``answers`` has the rows of what only Delta could answer."""

    def __init__(self, patch):
        from databricks import sql
        from pyspark.logger import PySparkLogger

        patch.setattr(PySparkLogger.getLogger("SQLQueryContextLogger"), "disabled", True)  # It is the server's log.
        self.catalogs, self.answers, self.fault, self.logins, self.cancelled = {"hive_metastore"}, {}, None, [], 0
        patch.setattr(sql, "connect", self.connect)
        own = {"ansi_mode": "false", "TIMEZONE": "Asia/Tokyo", "QUERY_TAGS": "team:sales"}
        extra = {"http_path": "/sql/1.0/warehouses/1", "session_configuration": own}
        connection = {"conn_type": "databricks", "host": "127.0.0.1", "password": "a-token", "extra": extra}
        patch.setenv("AIRFLOW_CONN_DATABRICKS_DEFAULT", json.dumps(connection))

    def connect(self, *_, **options):
        self.logins.append(options)
        spark = running().newSession()
        spark.conf.set("spark.sql.caseSensitive", "false")
        for name, value in options["session_configuration"].items():
            spark.conf.set(_PARAMETERS.get(name.lower(), name.lower()), value)
        return _Connection(self, spark)

    def table(self, name, path):
        catalog, schema, table = name
        self.catalogs.add(catalog)
        running().sql(f"CREATE SCHEMA IF NOT EXISTS `{schema}`")
        running().sql(f"DROP TABLE IF EXISTS `{schema}`.`{table}`")
        running().sql(f"CREATE TABLE `{schema}`.`{table}` USING parquet LOCATION '{path}'")


class _Connection:
    def __init__(self, warehouse, spark):
        self.warehouse, self.spark = warehouse, spark

    def cursor(self):
        return _Cursor(self.warehouse, self.spark)

    def close(self):
        pass


class _Cursor:
    def __init__(self, warehouse, spark):
        self._warehouse, self._spark, self._tag = warehouse, spark, uuid.uuid4().hex

    def execute(self, sql):
        from databricks.sql.exc import ServerOperationError

        if self._warehouse.fault:
            raise self._warehouse.fault
        table = self._warehouse.answers.get(sql)
        if table is None:
            self._spark.sparkContext.setJobGroup(self._tag, "stand-in")
            try:
                frame = self._spark.sql(re.sub(f"`({'|'.join(self._warehouse.catalogs)})`\\.", "spark_catalog.", sql))
                names, self._rows = frame.columns, list(map(tuple, frame.collect()))
            except Exception as error:
                raise ServerOperationError(str(error)) from None
        else:
            names, self._rows = table[0], [tuple(row.values()) for row in table]
        self.description = [(name,) for name in names]

    def fetchall(self):
        return self._rows

    def cancel(self):
        self._warehouse.cancelled += 1
        self._spark.sparkContext._jsc.sc().cancelJobGroupAndFutureJobs(self._tag)

    def close(self):
        pass


class Databricks(Engine):
    name = platform = "databricks"
    marks, endless, short_timeout = LocalSpark.marks, LocalSpark.endless, LocalSpark.short_timeout
    is_real = False
    tag_query = "SELECT '${query_tags}'"

    def __enter__(self):
        running()
        self._patch = pytest.MonkeyPatch()
        self.warehouse = Warehouse(self._patch)
        return self

    def __exit__(self, *_):
        self._patch.undo()

    def load(self, tables):
        for name, table in tables.items():
            folder = self.folder / str(next(_LOADS))
            folder.mkdir()
            pyarrow.parquet.write_table(table, folder / "rows.parquet")
            self.warehouse.table(name, folder)
        return {"platform": self.platform}


ENGINES = [Databricks]
