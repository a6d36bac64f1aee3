"""``airflow-dq check`` on a small Parquet file beside starting Python and importing duckdb, as whole processes."""

from __future__ import annotations

import compileall
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import duckdb
import yaml

import airflow_dq_provider
from benchmarks import orders

ROWS, ROUNDS, LIMIT = 1_000, 11, 5


def run(command: list[str], folder: str) -> tuple[float, str]:
    """Seconds, and what it printed."""
    start = time.perf_counter()
    done = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, text=True, check=False)
    return time.perf_counter() - start, done.stdout


def main() -> int:
    compileall.compile_dir(Path(airflow_dq_provider.__file__).parent, quiet=1)
    program = str(Path(sys.executable).with_name("airflow-dq"))
    check = [program, "check", "checks.yml", "--file", "orders=orders.parquet", "--format", "json"]
    with tempfile.TemporaryDirectory() as folder:
        duckdb.execute(f"COPY ({orders.select_rows('duckdb', ROWS)}) TO '{folder}/orders.parquet'")
        expected = duckdb.execute(orders.hand_written("duckdb", f"'{folder}/orders.parquet'")).fetchone()
        checks = {"version": 1, "assertions": orders.assertions("duckdb", "orders")}
        Path(folder, "checks.yml").write_text(yaml.safe_dump(checks), encoding="utf-8")
        seconds = []
        for _ in range(ROUNDS + 1):
            (ours, printed), (bare, _) = run(check, folder), run([sys.executable, "-c", "import duckdb"], folder)
            orders.require_agreement([result["value"] for result in json.loads(printed)["results"]], expected)
            seconds.append((ours, bare))
    ours, bare = map(statistics.median, zip(*seconds[1:], strict=True))  # The first round warms both up.
    print("   check  import duckdb  ratio")
    print(f"{ours:6.3f} s {bare:12.3f} s {ours / bare:6.2f}")
    print(f"Target (at most {LIMIT}): {'met' if ours <= LIMIT * bare else 'MISSED'}")
    return 0 if ours <= LIMIT * bare else 1


if __name__ == "__main__":
    sys.exit(main())
