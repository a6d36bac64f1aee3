"""Ten grouped checks beside one hand-written GROUP BY, and our process's memory as the number of groups grows."""

from __future__ import annotations

import argparse
import statistics
import sys
import tracemalloc
from typing import Any

import airflow_dq_provider as dq
from benchmarks import engines, orders
from benchmarks.check_speed import timed

TARGET, MORE_MEGABYTES = 1.2, 5
"""With many groups more checks fail, and each of those lists its hundred worst. That is all that may add memory."""
ENGINES = {"duckdb": (engines.duckdb, 31), "postgres": (engines.postgres, 11)}
THOUSAND, MILLION = "weight", "email"
"""Columns with 1,009 values, and with half a million. The second is paired with ``status`` to give more."""


def _metric(name: str, field: str, operator: str, value: float) -> dict[str, Any]:
    return {"type": "field", "field": field, "metric": name, "condition": {"type": operator, "value": value}}


# Each with the SQL that is true of a group that fails it.
CHECKS = [
    ({"type": "volume", "condition": {"type": "greater_than", "value": 5}}, "COUNT(*) <= 5"),
    (_metric("null_count", "customer", "equal_to", 0), "COUNT(*) > COUNT(customer)"),
    (_metric("null_percentage", "email", "less_than", 20), "100.0 * (COUNT(*) - COUNT(email)) / COUNT(*) >= 20"),
    (_metric("negative_count", "amount", "less_than", 42), "COUNT(CASE WHEN amount < 0 THEN 1 END) >= 42"),
    (_metric("min", "id", "greater_than", 9), "MIN(id) <= 9"),
    (_metric("max", "quantity", "less_than", 13), "MAX(quantity) >= 13"),
    (_metric("mean", "amount", "less_than", 249), "COALESCE(AVG(amount) >= 249, TRUE)"),
    (_metric("sum", "quantity", "greater_than", 0), "SUM(quantity) <= 0"),
    (
        {"type": "field", "field": "status", "condition": {"type": "in", "value": ["open", "sent", "paid", "void"]}},
        "COUNT(CASE WHEN status NOT IN ('open', 'sent', 'paid', 'void') THEN 1 END) > 0",
    ),
    (
        {"type": "row", "expression": "amount < 490 + quantity"},
        "COUNT(CASE WHEN amount >= 490 + quantity THEN 1 END) > 0",
    ),
]


def by_check(engine: engines.Engine, by: list[str]) -> list[Any]:
    assertions = [
        {"entity": engine.table, "name": str(at), "group_by": by, **one} for at, (one, _) in enumerate(CHECKS)
    ]
    return [result.value for result in dq.check(assertions, platform=engine.platform, conn=engine.conn).results]


def by_hand(engine: engines.Engine, by: list[str]) -> list[Any]:
    """It only counts the failing groups, where ``check`` also finds the worst hundred of each."""
    tests = ", ".join(f"{test} AS failed{at}" for at, (_, test) in enumerate(CHECKS))
    counts = ", ".join(f"COUNT(CASE WHEN failed{at} THEN 1 END)" for at in range(len(CHECKS)))
    return list(engine.first_row(f"SELECT {counts} FROM (SELECT {tests} FROM orders GROUP BY {', '.join(by)}) AS g"))


def seconds(engine: engines.Engine, by: list[str], rounds: int) -> list[float]:
    """The medians of ``check`` and of the query, after a round to warm up."""
    taken = []
    for _ in range(rounds + 1):
        (check, ours), (hand, theirs) = timed(lambda: by_check(engine, by)), timed(lambda: by_hand(engine, by))
        orders.require_agreement(ours, theirs)
        taken.append((check, hand))
    return list(map(statistics.median, zip(*taken[1:], strict=True)))


def peak_megabytes(engine: engines.Engine, by: list[str]) -> float:
    """What Python allocates, which holds every row that is fetched. DuckDB's own memory is the database's."""
    tracemalloc.start()
    by_check(engine, by)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=orders.ROWS)
    parser.add_argument("--engine", action="append", choices=ENGINES, help="repeatable; by default all")
    options, met = parser.parse_args(), True
    print(f"{len(CHECKS)} grouped checks on {options.rows:,} rows")
    for name in options.engine or ENGINES:
        start, rounds = ENGINES[name]
        with start(options.rows) as engine:
            check, hand = seconds(engine, [THOUSAND], rounds)
            print(f"{name}: check {check:.2f} s, by hand {hand:.2f} s, ratio {check / hand:.2f}", flush=True)
            peaks = []
            for by in ([THOUSAND], [MILLION, "status"]):
                (groups,) = engine.first_row(f"SELECT COUNT(*) FROM (SELECT DISTINCT {', '.join(by)} FROM orders) AS g")
                peaks.append(peak_megabytes(engine, by))
                print(f"{name}: {groups:,} groups take {peaks[-1]:.1f} MB", flush=True)
        met = met and check <= TARGET * hand and peaks[1] <= peaks[0] + MORE_MEGABYTES
    print(f"Targets (time {TARGET}, at most {MORE_MEGABYTES} MB more): {'met' if met else 'MISSED'}")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
