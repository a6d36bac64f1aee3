"""40 checks on 10 million rows beside one hand-written query for the same 40 numbers, taking turns on each engine."""

from __future__ import annotations

import argparse
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from typing import Any

import airflow_dq_provider as dq
from benchmarks import engines, orders

# How each is started, its timed rounds, and the highest ratio that meets its target.
ENGINES = {
    "duckdb": (engines.duckdb, 9, 1.1),
    "postgres": (engines.postgres, 3, 1.1),
    "spark": (engines.spark, 5, 1.1),
    "sandbox": (engines.sandbox, 7, 1.15),
}


def timed(work: Callable[[], Sequence[Any]]) -> tuple[float, Sequence[Any]]:
    start = time.perf_counter()
    values = work()
    return time.perf_counter() - start, values


def measure(engine: engines.Engine, rounds: int) -> tuple[float, float]:
    """The median seconds of ``check`` and of the hand-written query, after a round that warms both up."""
    assertions = orders.assertions(engine.platform, engine.table)
    query = orders.hand_written(engine.platform, engine.table)

    def by_check() -> list[Any]:
        return [result.value for result in dq.check(assertions, platform=engine.platform, conn=engine.conn).results]

    seconds = []
    for _ in range(rounds + 1):
        (check, ours), (hand, theirs) = timed(by_check), timed(lambda: engine.first_row(query))
        orders.require_agreement(ours, theirs)
        seconds.append((check, hand))
    check, hand = map(statistics.median, zip(*seconds[1:], strict=True))
    return check, hand


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=orders.ROWS)
    parser.add_argument("--engine", action="append", choices=ENGINES, help="repeatable; by default all")
    options = parser.parse_args()
    print(f"{len(orders.checks('duckdb'))} checks on {options.rows:,} rows")
    print("engine        check   by hand  ratio  target")
    met = True
    for name in options.engine or ENGINES:
        start, rounds, target = ENGINES[name]
        with start(options.rows) as engine:
            check, hand = measure(engine, rounds)
        print(f"{name:9} {check:7.2f} s {hand:7.2f} s {check / hand:6.2f} {target:7.2f}", flush=True)
        met = met and check <= target * hand
    print(f"Target (no ratio above its own): {'met' if met else 'MISSED'}")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
