"""What ``check --skip-unchanged`` sends for tables that have not changed, and what a poll of their metadata sends."""

from __future__ import annotations

import argparse
import os
import sys
import tempfile
import time
from typing import Any, NamedTuple

import airflow_dq_provider as dq
from airflow_dq_provider.sandbox import Sandbox

LATENCY_MS, MOST_STATEMENTS = 100, 8


class Step(NamedTuple):
    statements: int
    scans: int
    reused: int
    seconds: float


def _entries(table: str) -> list[dict[str, Any]]:
    positive = {"type": "greater_than", "value": 0}
    return [
        {"entity": table, "type": "volume", "condition": positive},
        *({"entity": table, "type": "field", "field": field, "condition": positive} for field in ("id", "amount")),
        *(
            {"entity": table, "type": "field", "field": "amount", "metric": metric, "condition": positive}
            for metric in ("mean", "unique_count")
        ),
    ]


def _check(sandbox: Sandbox, label: str, entries: list[dict[str, Any]], **options: Any) -> Step:
    before, start = len(sandbox.snowflake.statements), time.perf_counter()
    run = dq.check(entries, **options)
    seconds, sent = time.perf_counter() - start, sandbox.snowflake.statements[before:]
    run.raise_for_failures()
    step = Step(len(sent), sum("DQ_PART0" in sql for sql in sent), sum(one.reused for one in run.results), seconds)
    print(
        f"  {label:28} {step.statements:4} statements, {step.scans:4} scans, {step.reused:4} reused, {seconds:5.1f} s"
    )
    return step


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=100, help="The poll is of three times as many.")
    count = parser.parse_args().tables
    tables = [f"sales.core.t{number}" for number in range(3 * count)]
    entries = [entry for table in tables[:count] for entry in _entries(table)]
    with Sandbox(scheduler=False, latency_ms=LATENCY_MS) as sandbox, tempfile.TemporaryDirectory() as home:
        os.environ.update(sandbox.environment, AIRFLOW_HOME=home)
        sandbox.execute("CREATE DATABASE sales; CREATE SCHEMA sales.core")
        sandbox.execute(";".join(f"CREATE TABLE {table} AS SELECT 1 AS id, 9.5 AS amount" for table in tables))
        history = {"project": "sales", "dmf_schema": "sandbox.dq"}
        dq.check(entries[:1], **history)  # This imports the driver and creates the history.

        print(f"{len(entries):,} assertions on {count} tables, with history in Snowflake")
        _check(sandbox, "without --skip-unchanged", entries, **history)
        _check(sandbox, "with it, the first time", entries, skip_unchanged=True, **history)
        second = _check(sandbox, "with nothing changed", entries, skip_unchanged=True, **history)
        sandbox.execute(f"INSERT INTO {tables[0]} VALUES (2, 1)")
        third = _check(sandbox, "with one table changed", entries, skip_unchanged=True, **history)

        print(f"Freshness of {len(tables)} tables from their metadata, without history")
        fresh = [{"entity": table, "type": "freshness", "lookback_interval": "1 day"} for table in tables]
        poll = _check(sandbox, "one poll", fresh)
    met = (second.scans, third.scans, poll.statements) == (0, 1, 1) and second.statements <= MOST_STATEMENTS
    print(f"Target (no scan in {MOST_STATEMENTS} statements, and a poll in 1): {'met' if met else 'MISSED'}")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
