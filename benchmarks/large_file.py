"""``airflow-dq check`` on a Parquet file many times the size of DuckDB's memory limit, and again without that limit."""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from benchmarks import orders

ROWS, LIMIT_MB = 20_000_000, 200
_REPEATED = 1_000
"""How many tokens are in two rows. Each of the others is in one."""


def write_file(path: Path, rows: int) -> list[Any]:
    """Write the orders with a token that does not compress, and return the numbers that the checks must give."""
    import duckdb

    token = f"MD5(CAST(MOD(id, {rows - _REPEATED}) AS TEXT)) AS token"
    with duckdb.connect() as session:
        session.execute("SET enable_progress_bar = false")
        session.execute(f"COPY (SELECT *, {token} FROM ({orders.select_rows('duckdb', rows)})) TO '{path}'")
        return [*session.execute(orders.hand_written("duckdb", f"'{path}'")).fetchone(), rows - _REPEATED, _REPEATED]


def write_checks(path: Path) -> None:
    on_token = {"entity": "orders", "type": "field", "field": "token", "condition": {"type": "equal_to", "value": 0}}
    heavy = [{**on_token, "metric": metric} for metric in ("unique_count", "duplicate_count")]
    checks = {"version": 1, "assertions": [*orders.assertions("duckdb", "orders"), *heavy]}
    path.write_text(json.dumps(checks), encoding="utf-8")


def check(folder: str, *flags: str) -> tuple[float, float, list[Any]]:
    """Seconds, peak resident megabytes, and the values."""
    program = Path(sys.executable).with_name("airflow-dq")
    command = [program, "check", "checks.yml", "--file", "orders=orders.parquet", "--format", "json", *flags]
    start = time.perf_counter()
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE) as child:
        results = json.load(child.stdout)["results"]
        _, _, usage = os.wait4(child.pid, 0)
    seconds = time.perf_counter() - start
    for result in results:
        if result["status"] == "error":
            raise SystemExit(result["message"])
    return (
        seconds,
        usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024),
        [one["value"] for one in results],
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=ROWS)
    rows = parser.parse_args().rows
    # A child's peak memory starts from its parent's, so this process leaves the writing to another.
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1) as other:
        file = Path(folder, "orders.parquet")
        expected = other.submit(write_file, file, rows).result()
        write_checks(Path(folder, "checks.yml"))
        size = file.stat().st_size / 1e6
        print(f"{len(expected)} checks on {rows:,} rows, in a file of {size:,.0f} MB")
        print("limit       time  peak memory")
        peaks = []
        limited = ("--conn", f"duckdb:///:memory:?memory_limit={LIMIT_MB}MB&threads=2")
        for label, flags in ((f"{LIMIT_MB} MB", limited), ("default", ())):
            seconds, megabytes, values = check(folder, *flags)
            orders.require_agreement(values, expected)
            print(f"{label:7} {seconds:6.1f} s {megabytes:9,.0f} MB", flush=True)
            peaks.append(megabytes)
    met = peaks[0] <= size / 2
    print(
        f"Target (the right numbers, in at most half as much memory as the file's size): {'met' if met else 'MISSED'}"
    )
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
