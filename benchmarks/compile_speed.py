"""``assertions compile`` beside DataHub's own: whole processes on the same file, taking turns."""

from __future__ import annotations

import argparse
import compileall
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import airflow_dq_provider

SIZES = (1_000, 10_000)
ROUNDS = 3
TIMES_FASTER = 10
PER_TABLE = 10
_ENTRY = """\
  - entity: urn:li:dataset:(urn:li:dataPlatform:snowflake,sales.core.t{table},PROD)
    id_raw: check {number}
{body}
    schedule:
      type: cron
      cron: 0 5 * * *
    meta:
      entity_qualified_name: SALES.CORE.T{table}
      entity_schema:
        - col: id
          native_type: NUMBER
"""
# Every type that both compilers take. No two filters or statements are the same, so nothing is saved by caching.
_BODIES = (
    "type: volume|condition:|  type: between|  min: 1|  max: {limit}",
    "type: volume|condition:|  type: greater_than|  value: 0|filters:|  type: sql|  sql: region = 'R{number}'",
    "type: freshness|lookback_interval: 6 hours|last_modified_field: loaded_at",
    "type: field|field: id|condition:|  type: is_not_null",
    "type: field|field: amount|condition:|  type: between|  min: 0|  max: {limit}",
    "type: field|field: status|condition:|  type: in|  value: [open, sent, void]",
    "type: field|field: code|condition:|  type: matches_regex|  value: '[A-Z]+-[0-9]+'",
    "type: field|field: email|metric: null_percentage|condition:|  type: less_than|  value: 5",
    "type: field|field: amount|metric: mean|condition:|  type: less_than|  value: {limit}",
    "type: sql|statement: SELECT COUNT(*) FROM sales.core.t{table} WHERE paid > amount"
    "|condition:|  type: equal_to|  value: 0",
)


def assertions(count: int) -> str:
    entries = []
    for number in range(count):
        names = {"number": number, "table": number // PER_TABLE, "limit": 1000 + number}
        body = "\n".join(f"    {line}" for line in _BODIES[number % PER_TABLE].format(**names).split("|"))
        entries.append(_ENTRY.format(body=body, **names))
    return "version: 1\nassertions:\n" + "".join(entries)


def run(program: str, file: Path, count: int) -> tuple[float, float]:
    """Seconds, and peak resident megabytes."""
    output = Path(tempfile.mkdtemp(dir=file.parent))
    flags = ["-f", str(file), "-p", "snowflake", "-x", "DMF_SCHEMA=governance.dq", "-o", str(output)]
    command = [str(Path(sys.executable).with_name(program)), "assertions", "compile", *flags]
    start = time.perf_counter()
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    seconds = time.perf_counter() - start
    child.returncode = os.waitstatus_to_exitcode(status)
    compiled = json.loads((output / "compile_report.json").read_text(encoding="utf-8"))["num_compile_succeeded"]
    if child.returncode or compiled != count:
        raise SystemExit(f"{program} compiled {compiled} of {count} assertions and exited with {child.returncode}")
    return seconds, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs=2, default=SIZES, metavar=("SMALL", "LARGE"))
    parser.add_argument("--rounds", type=int, default=ROUNDS)
    options = parser.parse_args()
    # Installing a package compiles its bytecode, as it did DataHub's. A checkout has none until it is asked to.
    compileall.compile_dir(Path(airflow_dq_provider.__file__).parent, quiet=1)
    ours, speedups, memory = {}, {}, {}
    print("assertions  airflow-dq          datahub             faster  memory")
    with tempfile.TemporaryDirectory() as folder:
        for size in options.sizes:
            file = Path(folder, f"{size}.yml")
            file.write_text(assertions(size), encoding="utf-8")
            rounds = [(*run("airflow-dq", file, size), *run("datahub", file, size)) for _ in range(options.rounds)]
            seconds, megabytes, their_seconds, their_megabytes = map(statistics.median, zip(*rounds, strict=True))
            ours[size], speedups[size], memory[size] = seconds, their_seconds / seconds, megabytes / their_megabytes
            print(
                f"{size:>10,}  {seconds:6.2f} s {megabytes:5.0f} MB   {their_seconds:6.2f} s "
                f"{their_megabytes:5.0f} MB   {speedups[size]:5.1f}x  {memory[size]:6.2f}"
            )
    small, large = options.sizes
    growth = ours[large] / ours[small]
    print(f"{large // small} times the input takes {growth:.1f} times as long")
    met = min(speedups.values()) >= TIMES_FASTER and memory[large] <= 0.5 and growth <= large / small
    target = f"{TIMES_FASTER} times faster, half the memory at {large:,}, linear growth"
    print(f"Target ({target}): {'met' if met else 'MISSED'}")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
