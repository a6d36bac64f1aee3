"""300 dbt tests beside `dbt test` with 4 threads, whole processes in turns, and the reading of a large manifest."""

from __future__ import annotations

import argparse
import compileall
import gc
import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import airflow_dq_provider
from airflow_dq_provider.spec.loader import load_project
from airflow_dq_provider.spec.settings import Options
from tests.support import dbt
from tests.support.command import Ran
from tests.support.postgres import serving

GROUPS, FASTER, MANIFEST_TESTS, SLOWER_THAN_JSON = 10, 5, 10_000, 5
"""The tests are in ten groups of 30, each on 12 columns of its own. A table has one group, or several."""
_PARENTS = {"customer": 100_003, "product": 5_003, "store": 211}
_CATEGORIES = {"status": 4, "channel": 3, "country": 12, "currency": 5, "tier": 3, "source": 8, "reason": 20}
_FILTERED = ("customer", "product", "code", "country", "currency", "reason")
_READS_ORDERS = re.compile(r'\bFROM\s+("?\w+"?\.)*"?orders_\d', re.IGNORECASE)
_WITH_LOG = """
import logging
logging.getLogger("airflow_dq_provider.adapters.database").setLevel("DEBUG")
import airflow_dq_provider.__main__
"""


class Database(NamedTuple):
    conn: str
    name: str
    schema: str


def _columns(group: int) -> Iterator[str]:
    """A few values are missing, unknown, repeated or without a parent, so that there is something to agree on."""
    yield f"n + {group} AS id_{group}"
    yield f"'A-' || CAST(CASE WHEN n % 50000 = 1 THEN n - 1 ELSE n END AS TEXT) AS code_{group}"
    for name, size in _PARENTS.items():
        yield f"CAST(NULLIF((n * {7919 + group}) % {size + 1}, 5) AS INT) AS {name}_{group}"
    for name, size in _CATEGORIES.items():
        known = f"'{name[:2]}' || CAST((n + {group}) % {size} AS TEXT)"
        yield f"CASE n % {90001 + size} WHEN 7 THEN NULL WHEN 8 THEN 'other' ELSE {known} END AS {name}_{group}"


def _tests(group: int) -> Iterator[dict[str, Any]]:
    """18 not_null, of which six have a where, 7 accepted_values, 3 relationships and 2 unique."""
    for name in ("id", "code", *_PARENTS, *_CATEGORIES):
        tests: list[Any] = ["not_null"]
        if name in _PARENTS:
            tests.append({"relationships": {"arguments": {"to": f"source('shop', '{name}s')", "field": "id"}}})
        elif name in _CATEGORIES:
            values = [f"{name[:2]}{number}" for number in range(_CATEGORIES[name])]
            tests.append({"accepted_values": {"arguments": {"values": values}}})
        else:
            tests.append("unique")
        if name in _FILTERED:
            where = {"where": f"status_{group} = 'st1'"}
            tests.append({"not_null": {"name": f"sent_has_{name}_{group}", "config": where}})
        yield {"name": f"{name}_{group}", "data_tests": tests}


def _statements(rows: int, tables: int) -> Iterator[str]:
    numbers = "FROM GENERATE_SERIES(0, CAST({} AS BIGINT) - 1) AS numbers(n)".format
    for name, size in _PARENTS.items():
        yield f"CREATE TABLE {name}s AS SELECT CAST(n AS INT) AS id {numbers(size)}"
    for table in range(tables):
        columns = ", ".join(column for group in range(table, GROUPS, tables) for column in _columns(group))
        yield f"CREATE TABLE orders_{table} AS SELECT {columns} {numbers(rows // tables)}"


@contextmanager
def duckdb(rows: int, tables: int) -> Iterator[Database]:
    from duckdb import connect

    with tempfile.TemporaryDirectory() as folder:
        with connect(path := Path(folder, "shop.duckdb")) as session:
            session.execute(";".join(_statements(rows, tables)))
        yield Database(f"duckdb:///{path}", "shop", "main")


@contextmanager
def postgres(rows: int, tables: int) -> Iterator[Database]:
    from psycopg import connect

    with serving() as server:
        url = "postgresql://{login}@{host}:{port}/{schema}".format_map(server)
        with connect(url, autocommit=True) as session:
            for statement in (*_statements(rows, tables), "VACUUM (FREEZE, ANALYZE)", "CHECKPOINT"):
                session.execute(statement)
        yield Database(url, "postgres", "public")


ENGINES = {"duckdb": duckdb, "postgres": postgres}


@contextmanager
def dbt_project(database: Database, tables: int) -> Iterator[dbt.DbtProject]:
    checked = [
        {"name": f"orders_{table}", "columns": [one for group in range(table, GROUPS, tables) for one in _tests(group)]}
        for table in range(tables)
    ]
    source = {"name": "shop", "database": database.name, "schema": database.schema}
    source["tables"] = checked + [{"name": f"{name}s"} for name in _PARENTS]
    with tempfile.TemporaryDirectory() as folder:
        project = dbt.DbtProject(folder, database.conn, threads=4)
        project.write("models/sources.yml", {"version": 2, "sources": [source]})
        yield project


def _check(
    project: dbt.DbtProject, database: Database, program: tuple[str, ...] = ("-m", "airflow_dq_provider")
) -> Ran:
    flags = "--from", "dbt", "--conn", database.conn, "--format", "json"
    command = [sys.executable, *program, "check", project.folder, *flags]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode > 1:
        raise SystemExit(f"check exited with {done.returncode}:\n{done.stdout[:2000]}{done.stderr[-2000:]}")
    return Ran(done.returncode, done.stdout, done.stderr)


def _seconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def count_statements(project: dbt.DbtProject, database: Database) -> list[int]:
    """Run each side once, which also warms it up. Return how many statements in its log read a table of orders."""
    project.run("test")
    theirs = (project.folder / "logs" / "dbt.log").read_text(encoding="utf-8").split("]: On test.")
    ours = _check(project, database, ("-c", _WITH_LOG)).err.split("Running ")
    return [sum(bool(_READS_ORDERS.search(sql)) for sql in log[1:]) for log in (theirs, ours)]


def compare(project: dbt.DbtProject, database: Database, rounds: int) -> bool:
    statements = count_statements(project, database)
    if (ours := dbt.verdicts_of(_check(project, database))) != (theirs := project.verdicts()):
        different = {name: (one, ours.get(name)) for name, one in theirs.items() if one != ours.get(name)}
        raise SystemExit(f"dbt's verdicts and ours differ: {different}")
    pairs = [
        (_seconds(lambda: project.run("test")), _seconds(lambda: _check(project, database))) for _ in range(rounds)
    ]
    slow, fast = map(statistics.median, zip(*pairs, strict=True))
    print(
        f"{database.conn.partition(':')[0]:10} {len(theirs)} tests: dbt {slow:.2f} s in {statements[0]} statements, "
        f"ours {fast:.2f} s in {statements[1]}: {slow / fast:.1f} times faster",
        flush=True,
    )
    return slow / fast >= FASTER


def enlarged(manifest: dict[str, Any], tests: int) -> dict[str, Any]:
    """Return the manifest with copies of its tests and their tables, as if each copy were on tables of its own."""
    parts = {key: json.dumps(manifest[key]) for key in ("nodes", "sources", "parent_map", "child_map")}
    large = manifest | {key: {} for key in parts}
    for copy in range(-(-tests // len(manifest["nodes"]))):
        for key, text in parts.items():
            renamed = text.replace("orders_", f"orders{copy}_").replace("sent_has_", f"sent{copy}_has_")
            large[key] |= json.loads(re.sub(rf"\b({'|'.join(_CATEGORIES)})_(?=\d)", rf"\g<1>{copy}_", renamed))
    large["nodes"] = dict(list(large["nodes"].items())[:tests])
    return large


def time_reading(project: dbt.DbtProject, tests: int, rounds: int) -> bool:
    """From the file to validated assertions, beside ``json.load`` of that file."""
    file = project.folder / "large.json"
    file.write_text(json.dumps(enlarged(project.artifact("manifest.json"), tests)), encoding="utf-8")

    def load() -> None:
        with file.open(encoding="utf-8") as opened:
            json.load(opened)

    def read() -> None:
        if (found := len(load_project(file, Options(from_format="dbt")).assertions)) != tests:
            raise SystemExit(f"{found:,} of {tests:,} tests were read.")

    def load_without_collecting() -> None:
        """Our reader pauses the garbage collector, which helps ``json.load`` too."""
        gc.disable()
        load()
        gc.enable()

    taken = [list(map(_seconds, (load, load_without_collecting, read))) for _ in range(rounds)]
    bare, paused, ours = map(statistics.median, zip(*taken, strict=True))
    print(
        f"manifest   {tests:,} tests, {file.stat().st_size / 1e6:.0f} MB: json.load {bare:.2f} s, ours {ours:.2f} s: "
        f"{ours / bare:.1f} times as long, or {ours / paused:.1f} times json.load without garbage collection"
    )
    return ours / bare <= SLOWER_THAN_JSON


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=3_000_000, help="of all the tables together")
    parser.add_argument("--tables", type=int, default=GROUPS, choices=(1, 2, 5, 10))
    parser.add_argument("--engine", action="append", choices=ENGINES, help="repeatable; by default both")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--manifest-tests", type=int, default=MANIFEST_TESTS, help="0 leaves that part out")
    options = parser.parse_args()
    if not dbt.PROGRAM.exists():
        raise SystemExit("dbt is not installed. Run: make bench BENCHMARKS=dbt_speed")
    compileall.compile_dir(Path(airflow_dq_provider.__file__).parent, quiet=1)
    print(f"{options.rows:,} rows in {options.tables} of the tables")
    met = []
    for name in (engines := options.engine or list(ENGINES)):
        with ENGINES[name](options.rows, options.tables) as database, dbt_project(database, options.tables) as project:
            met.append(compare(project, database, options.rounds))
            if name == engines[-1] and options.manifest_tests:
                met.append(time_reading(project, options.manifest_tests, max(options.rounds, 3)))
    targets = f"{FASTER} times faster, and a manifest in at most {SLOWER_THAN_JSON} times as long"
    print(f"Target ({targets}): {'met' if all(met) else 'MISSED'}")
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
