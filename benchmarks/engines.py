"""Each engine, started on this machine with the table of orders in it."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks import orders


class Engine(NamedTuple):
    platform: str
    table: str
    conn: str | None
    """What ``check`` takes as ``conn``."""
    first_row: Callable[[str], Sequence[Any]]
    """Connects as a person would, and runs a query."""


@contextmanager
def sandbox(rows: int) -> Iterator[Engine]:
    from airflow_dq_provider.sandbox import Sandbox

    def first_row(query: str) -> Sequence[Any]:
        from airflow.providers.snowflake.hooks.snowflake import SnowflakeHook

        return SnowflakeHook().get_first(query)

    with Sandbox(scheduler=False) as account, tempfile.TemporaryDirectory() as folder:
        os.environ.update(account.environment, AIRFLOW_HOME=folder, AIRFLOW__LOGGING__LOGGING_LEVEL="WARNING")
        account.execute("CREATE DATABASE shop; CREATE SCHEMA shop.core")
        account.execute(f"CREATE TABLE shop.core.orders AS {orders.select_rows('snowflake', rows)}")
        yield Engine("snowflake", "shop.core.orders", None, first_row)


@contextmanager
def duckdb(rows: int) -> Iterator[Engine]:
    from duckdb import connect

    def first_row(query: str) -> Sequence[Any]:
        with connect(path, read_only=True) as session:
            return session.execute(query).fetchone()

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "shop.duckdb")
        with connect(path) as session:
            session.execute(f"CREATE TABLE orders AS {orders.select_rows('duckdb', rows)}")
        yield Engine("duckdb", "shop.main.orders", f"duckdb:///{path}", first_row)


@contextmanager
def postgres(rows: int) -> Iterator[Engine]:
    from psycopg import connect

    from tests.support.postgres import serving

    def first_row(query: str) -> Sequence[Any]:
        with connect(url) as session:
            return session.execute(query).fetchone()

    with serving() as server:
        url = "postgresql://{login}@{host}:{port}/{schema}".format_map(server)
        with connect(url, autocommit=True) as session:
            session.execute(f"CREATE TABLE orders AS {orders.select_rows('postgres', rows)}")
            # Otherwise the server would tidy up and write the table out while a query is being timed.
            session.execute("VACUUM (FREEZE, ANALYZE) orders")
            session.execute("CHECKPOINT")
            session.execute("ALTER ROLE CURRENT_USER SET log_statement = 'all'")
        yield Engine("postgres", "postgres.public.orders", url, first_row)


@contextmanager
def spark(rows: int) -> Iterator[Engine]:
    from pyspark.sql import SparkSession

    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    with tempfile.TemporaryDirectory() as folder:
        settings = {
            "spark.driver.host": "127.0.0.1",
            "spark.driver.memory": "4g",
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
            "spark.sql.warehouse.dir": folder,
        }
        with SparkSession.builder.master("local[*]").config(map=settings).getOrCreate() as session:
            session.sparkContext.setLogLevel("ERROR")
            session.sql(f"CREATE TABLE orders USING PARQUET AS {orders.select_rows('spark', rows)}")
            yield Engine("spark", "spark_catalog.default.orders", None, lambda query: session.sql(query).collect()[0])
