"""What ``check``, ``results``, ``plan`` and ``report`` cost on a young history and on an old one.

The project has 50 hourly assertions, which both the DMFs and ``check`` measure, on tables in the sandbox. The commands
run in this process, so that Python's start does not hide a difference.
"""

from __future__ import annotations

import argparse
import io
import json
import os
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path

import psycopg

from airflow_dq_provider.cli.invocation import Invocation
from airflow_dq_provider.cli.main import run
from airflow_dq_provider.history.store import History
from airflow_dq_provider.history.tables import FORMAT_1_COLUMNS, RESULTS
from airflow_dq_provider.sandbox import Sandbox
from tests.support.postgres import serving

YOUNG, OLD, OLD_ON_THE_SANDBOX, TARGET = 10_000, 10_000_000, 1_000_000, 1.25
TABLES, PER_TABLE = 5, 10
STORES = ("SQLite", "PostgreSQL", "sandbox")
COMMANDS = ("check", "results", "plan", "report")
_HOUR, _RESULTS_AN_HOUR, _HOURS_A_STATEMENT = 3600 * 10**6, 2 * TABLES * PER_TABLE, 1000


@dataclass(frozen=True)
class Installation:
    folder: Path
    conn: str | None

    def command(self, name: str) -> float:
        """Run a command, and return its seconds."""
        flags = ["--history-conn", self.conn] if self.conn else []
        flags += ["--days", "3", "--output", str(self.folder / "page.html")] if name == "report" else []
        flags += ["--datahub"] if name in ("check", "results") else []
        start = time.perf_counter()
        with redirect_stdout(output := io.StringIO()), redirect_stderr(output):
            status = run([name, str(self.folder), *flags])
        if status:
            raise SystemExit(f"{name} exited with {status}:\n{output.getvalue()[-2000:]}")
        return time.perf_counter() - start

    @contextmanager
    def history(self) -> Iterator[History]:
        with Invocation(str(self.folder), history_conn=self.conn).open() as session:
            yield session.services.require_history()


def write_project(folder: Path) -> None:
    """Half of the assertions are changes, which need a baseline."""
    assertions = [
        {
            "entity": f"sales.core.t{table}",
            "name": f"volume {table}.{number}",
            "type": "volume",
            "filters": f"id > -{number}",
            "condition": {"type": "greater_than", "value": -1},
            **({"change_type": "absolute"} if number % 2 else {}),
        }
        for table in range(TABLES)
        for number in range(PER_TABLE)
    ]
    hourly = {"schedule": {"type": "interval", "interval": "1 hour"}}
    (folder / "dq.yml").write_text(json.dumps({"project": "sales", "dmf_schema": "sandbox.dq", "defaults": hourly}))
    (folder / "checks.yml").write_text(json.dumps({"version": 1, "assertions": assertions}))


def age(history: History, first_hour: int, last_hour: int, *, in_format_1: bool = False) -> None:
    """Repeat each series' first result once an hour, back into the past, as results that DataHub has had."""
    store, results, latest = history.store, history.access.results, history.access.latest
    store.query(
        f"CREATE TABLE IF NOT EXISTS {store.name('MODELS')} AS SELECT * FROM {results} AS R WHERE KIND = 'result' "
        f"AND AT_MICROS = (SELECT MIN(AT_MICROS) FROM {results} AS F WHERE F.SERIES = R.SERIES)"
    )
    at = f"(AT_MICROS - CAST(HOURS.COLUMN1 AS BIGINT) * {_HOUR})"
    changed = {
        "ENTRY_KEY": "ENTRY_KEY || HOURS.COLUMN1",
        "SOURCE_ID": "CASE WHEN READER = 'dmf' THEN SOURCE_ID ELSE SOURCE_ID || HOURS.COLUMN1 END",
        "AT_MICROS": at,
        "RECORDED_MICROS": at,
        "MEASURED_AT": store.dialect.timestamp(at),
    }
    for end in range(last_hour, first_hour, -_HOURS_A_STATEMENT):
        hours = ", ".join(f"({hour})" for hour in range(end, max(end - _HOURS_A_STATEMENT, first_hour), -1))
        source = f"FROM (VALUES {hours}) AS HOURS CROSS JOIN {store.name('MODELS')} AS M ORDER BY HOURS.COLUMN1 DESC"
        columns = FORMAT_1_COLUMNS if in_format_1 else RESULTS.columns
        store.insert(RESULTS, columns, f"SELECT {', '.join(changed.get(name, name) for name in columns)} {source}")
    if in_format_1:
        return
    added = last_hour - first_hour
    store.query(
        f"UPDATE {latest} SET RESULT_COUNT = RESULT_COUNT + {added}, FIRST_MICROS = FIRST_MICROS - {added * _HOUR}"
    )
    for statement in store.dialect.after_upgrade(results):  # As autovacuum would have.
        store.query(statement)


def start(installation: Installation, sandbox: Sandbox, results: int, *, in_format_1: bool = False) -> None:
    installation.command("apply")
    if not sandbox.execute("SELECT 1 FROM snowflake.local.data_quality_monitoring_results LIMIT 1"):
        sandbox.snowflake.run_dmfs()
    installation.command("results")
    installation.command("check")
    with installation.history() as history:
        if in_format_1:  # Or the upgrade would queue them all for DataHub.
            history.store.query(f"UPDATE {history.access.state} SET KIND = 'paused' WHERE KIND = 'subscription'")
        age(history, 0, results // _RESULTS_AN_HOUR, in_format_1=in_format_1)
    if in_format_1:
        print(f"The upgrade of {results:,} results took {installation.command('plan'):.1f} s")
        with installation.history() as history:
            history.store.query(f"UPDATE {history.access.state} SET KIND = 'subscription' WHERE KIND = 'paused'")


def compare_times(store: str, young: Installation, old: Installation, rounds: int) -> bool:
    seconds = defaultdict(list)
    for _ in range(rounds + 1):
        for name in COMMANDS:
            for installation in (young, old):
                seconds[name, installation].append(installation.command(name))
    met = True
    for name in COMMANDS:
        before, after = (statistics.median(seconds[name, installation][1:]) for installation in (young, old))
        print(f"{store:<11} {name:<8} {before:7.3f} s {after:7.3f} s {after / before:6.2f}")
        met &= after <= TARGET * before
    return met


def compare_rows(installation: Installation, sandbox: Sandbox, results: int) -> bool:
    def rows_read(name: str) -> int:
        first = len(sandbox.snowflake.statements)
        installation.command(name)
        counts = map(sandbox.snowflake.rows_read, sandbox.snowflake.statements[first:])
        return sum(rows for by_table in counts for table, rows in by_table.items() if table.startswith(RESULTS.name))

    start(installation, sandbox, YOUNG)
    young = {name: rows_read(name) for name in COMMANDS}
    with installation.history() as history:
        age(history, YOUNG // _RESULTS_AN_HOUR, results // _RESULTS_AN_HOUR)
    old = {name: rows_read(name) for name in COMMANDS}
    for name in COMMANDS:
        print(f"{'sandbox':<11} {name:<8} {young[name]:>9,} {old[name]:>9,} {old[name] / young[name]:6.2f} (rows read)")
    return all(old[name] <= TARGET * young[name] for name in COMMANDS)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=int, default=OLD, help="How many results the old history has.")
    parser.add_argument("--store", action="append", choices=STORES, help="repeatable; by default all")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument(
        "--upgrade", action="store_true", help="Fill the old history in format 1, and time its upgrade."
    )
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, Sandbox(scheduler=False) as sandbox, serving() as server:
        os.environ.update(sandbox.environment, AIRFLOW_HOME=name)
        sandbox.execute("CREATE DATABASE sales; CREATE SCHEMA sales.core")
        sandbox.execute(";".join(f"CREATE TABLE sales.core.t{table} AS SELECT 1 AS id" for table in range(TABLES)))
        (folder := Path(name, "checks")).mkdir()
        write_project(folder)
        address = f"postgresql://{server['login']}@{server['host']}:{server['port']}"
        with closing(psycopg.connect(f"{address}/{server['schema']}", autocommit=True)) as connection:
            for database in ("young", "aged"):
                connection.execute(f"CREATE DATABASE {database}")
        print(f"{'':<20} {YOUNG:>9,} {options.results:>9,}  ratio")
        met, conns = [], {"SQLite": f"{name}/{{}}.db", "PostgreSQL": f"{address}/{{}}"}
        for store in options.store or STORES:
            if not (conn := conns.get(store)):
                met.append(compare_rows(Installation(folder, None), sandbox, min(options.results, OLD_ON_THE_SANDBOX)))
                continue
            young, old = (Installation(folder, conn.format(database)) for database in ("young", "aged"))
            start(young, sandbox, YOUNG)
            start(old, sandbox, options.results, in_format_1=options.upgrade)
            met.append(compare_times(store, young, old, options.rounds))
    print(f"Target (at most {TARGET} times as much): {'met' if all(met) else 'MISSED'}")
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
