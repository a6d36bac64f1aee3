"""Our time and statements for the 40 checks beside Soda Core's and Great Expectations': whole processes, in turns."""

from __future__ import annotations

import argparse
import compileall
import csv
import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import airflow_dq_provider
from benchmarks import engines, orders
from benchmarks.tools.program import Answer

_ROOT = Path(__file__).parents[1]
OURS, BY_HAND = "airflow-dq", "by hand"
# Each one's Python, and its program in benchmarks/tools.
TOOLS = {
    OURS: (Path(sys.executable), "airflow_dq"),
    "Soda Core": (_ROOT / ".venv-soda/bin/python", "soda_core"),
    "Great Expectations": (_ROOT / ".venv-gx/bin/python", "gx_core"),
    BY_HAND: (Path(sys.executable), "by_hand"),
}
ENGINES = {"duckdb": (engines.duckdb, 5), "postgres": (engines.postgres, 3)}
_READS_THE_TABLE = re.compile(r'\bFROM\s+("?\w+"?\.)*"?orders\b', re.IGNORECASE)
_READS_NEXT_TO_NOTHING = re.compile(r"\bLIMIT [01]\b")


class Run(NamedTuple):
    process_seconds: float
    call_seconds: float
    """Without Python's start and the import of the tool."""
    answers: list[Answer]


def run(tool: str, engine: engines.Engine, *flags: str) -> Run:
    python, program = TOOLS[tool]
    with tempfile.NamedTemporaryFile() as file:
        command = [python, "-m", f"benchmarks.tools.{program}", engine.platform, engine.conn, engine.table, file.name]
        start = time.perf_counter()
        done = subprocess.run([*command, *flags], cwd=_ROOT, capture_output=True, text=True, check=False)
        seconds = time.perf_counter() - start
        if done.returncode:
            raise SystemExit(f"{tool} exited with {done.returncode}:\n{done.stderr[-3000:]}")
        report = json.load(file)
    return Run(seconds, report["seconds"], [Answer(*answer) for answer in report["answers"]])


def statements_on_duckdb(tool: str, engine: engines.Engine) -> list[str]:
    """Run a tool, and return what DuckDB's query log says that it sent."""
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log.csv")
        run(tool, engine, "--duckdb-log", str(log))
        with log.open(encoding="utf-8", newline="") as lines:
            return [row["message"] for row in csv.DictReader(lines) if "enable_logging" not in row["message"]]


def statements_on_postgres(tool: str, engine: engines.Engine) -> list[str]:
    """Run a tool, and return what the server's log says that it sent."""
    log = Path(engine.first_row("SHOW data_directory")[0]).with_name("log")
    before = log.stat().st_size
    run(tool, engine)
    return re.split(r"LOG:  (?:statement|execute \S+): ", log.read_bytes()[before:].decode())[1:]


def is_scan(statement: str) -> bool:
    return bool(_READS_THE_TABLE.search(statement)) and not _READS_NEXT_TO_NOTHING.search(statement)


def require_agreement(ours: list[Answer], theirs: list[Answer]) -> None:
    """Exit unless every number and every verdict that the other side reports is ours."""
    for number, (one, other) in enumerate(zip(ours, theirs, strict=True)):
        if other.passed not in (None, one.passed) or (other.value, other.passed) == (None, None):
            raise SystemExit(f"Check {number} gives {one} on our side and {other} on the other.")
    pairs = [(one, other) for one, other in zip(ours, theirs, strict=True) if other.value is not None]
    orders.require_agreement(
        [round(one.value, other.decimals) if other.decimals else one.value for one, other in pairs],
        [other.value for _, other in pairs],
    )


def compare(engine: engines.Engine, rounds: int) -> bool:
    """Print a line for each tool, and return whether we are ahead of the other two."""
    logged = statements_on_duckdb if engine.platform == "duckdb" else statements_on_postgres
    sent = {tool: logged(tool, engine) for tool in TOOLS}  # It also warms each one up.
    runs = [{tool: run(tool, engine) for tool in TOOLS} for _ in range(rounds)]
    process = {tool: statistics.median(each[tool].process_seconds for each in runs) for tool in TOOLS}
    call = {tool: statistics.median(each[tool].call_seconds for each in runs) for tool in TOOLS}
    scans = {tool: sum(map(is_scan, sent[tool])) for tool in TOOLS}
    print(f"{engine.platform:18}   process  to ours      call  to ours  statements  scans")
    for tool in TOOLS:
        for each in runs:
            require_agreement(each[OURS].answers, each[tool].answers)
        print(
            f"{tool:18} {process[tool]:7.2f} s {process[tool] / process[OURS]:8.2f} {call[tool]:7.2f} s "
            f"{call[tool] / call[OURS]:8.2f} {len(sent[tool]):11} {scans[tool]:6}",
            flush=True,
        )
    return all(
        process[OURS] < process[tool] and call[OURS] < call[tool] and 0 < scans[OURS] <= scans[tool]
        for tool in TOOLS.keys() - {OURS, BY_HAND}
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=orders.ROWS)
    parser.add_argument("--engine", action="append", choices=ENGINES, help="repeatable; by default both")
    parser.add_argument("--rounds", type=int, help="by default 5 on DuckDB and 3 on PostgreSQL")
    options = parser.parse_args()
    if not all(python.exists() for python, _ in TOOLS.values()):
        raise SystemExit("The other tools are not installed. Run: make bench BENCHMARKS=tools_speed")
    compileall.compile_dir(Path(airflow_dq_provider.__file__).parent, quiet=1)
    print(f"{len(orders.checks('duckdb'))} checks on {options.rows:,} rows")
    met = True
    for name in options.engine or ENGINES:
        start, rounds = ENGINES[name]
        with start(options.rows) as engine:
            met = compare(engine, options.rounds or rounds) and met
    print(f"Target (faster than both, with no more scans): {'met' if met else 'MISSED'}")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
