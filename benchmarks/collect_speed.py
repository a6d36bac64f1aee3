"""Collects 2,000 tables and 400 views in 20 schemas, and counts the statements that it takes."""

from __future__ import annotations

import os
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing

from airflow_dq_provider.adapters.connections import Connections
from airflow_dq_provider.collect.collection import collect
from airflow_dq_provider.collect.request import PARTS, read_request
from airflow_dq_provider.sandbox import Sandbox

SCHEMAS, TABLES, VIEWS, COLUMNS = 20, 100, 20, 12
MOST_STATEMENTS = 30


def setup() -> Iterator[str]:
    """In each schema, every table has a key, a fifth have a view, and one has a DMF."""
    columns = ", ".join(f"c{n} {'NUMBER' if n % 2 else 'VARCHAR'}" for n in range(1, COLUMNS))
    yield "CREATE DATABASE bench"
    for schema in (f"bench.s{n}" for n in range(SCHEMAS)):
        yield f"CREATE SCHEMA {schema}"
        yield from (f"CREATE TABLE {schema}.t{n} (id NUMBER PRIMARY KEY, {columns})" for n in range(TABLES))
        for n in range(VIEWS):
            joined = f"{schema}.t{n} a JOIN {schema}.t{n + 1} b ON a.id = b.id"
            yield f"CREATE VIEW {schema}.v{n} AS SELECT a.c2, SUM(b.c1) AS total FROM {joined} GROUP BY 1"
        yield f"ALTER TABLE {schema}.t0 ADD DATA METRIC FUNCTION SNOWFLAKE.CORE.NULL_COUNT ON (id)"


def measure(sandbox: Sandbox, parts: list[str]) -> tuple[int, float]:
    defaults = {"lookback": "30 days", "sample": 100_000, "exact_distinct": False, "examples": 0, "to_datahub": False}
    request = read_request(["bench"], include=(), exclude=(), parts=parts, **defaults)
    with closing(Connections().snowflake) as warehouse:
        warehouse.query("SELECT 1")  # Imports Airflow and logs in.
        sent, start = len(sandbox.snowflake.statements), time.perf_counter()
        collected = collect(warehouse, request)
        collected.text()
        seconds = time.perf_counter() - start
    tables = collected.document["tables"]
    found = sum(bool(table["primary_key"]) for table in tables), sum(len(table["upstreams"]) == 2 for table in tables)
    if collected.warnings or found != (SCHEMAS * TABLES, SCHEMAS * VIEWS):
        raise SystemExit(f"The collection is not whole: {found}, {collected.warnings}")
    return len(sandbox.snowflake.statements) - sent, seconds


def main() -> int:
    counts = []
    with Sandbox(scheduler=False) as sandbox, tempfile.TemporaryDirectory() as folder:
        os.environ.update(sandbox.environment, AIRFLOW_HOME=folder)
        sandbox.execute(";\n".join(setup()))
        print(f"{SCHEMAS * TABLES:,} tables and {SCHEMAS * VIEWS} views in {SCHEMAS} schemas")
        for label, parts in (("No parts", []), ("Every part but profile", [p for p in PARTS if p != "profile"])):
            statements, seconds = measure(sandbox, parts)
            counts.append(statements)
            print(f"{label}: {statements} statements, {seconds:.1f} s")
    met = max(counts) <= MOST_STATEMENTS
    print(f"Target (at most {MOST_STATEMENTS} statements): {'met' if met else 'MISSED'}")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
