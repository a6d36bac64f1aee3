"""A keyed comparison of two tables of 10 million rows beside a hand-written join, taking turns on each engine."""

from __future__ import annotations

import argparse
import statistics
import sys
from typing import Any

import airflow_dq_provider as dq
from benchmarks import engines, orders
from benchmarks.check_speed import timed

TARGET = 1.5
ENGINES = {"duckdb": (engines.duckdb, 5), "postgres": (engines.postgres, 3)}
FIELDS = ["customer", "amount", "status", "email"]
# Of each thousand rows, one is missing, one has another key and one has another amount.
COPY = """CREATE TABLE copies AS SELECT
  CASE WHEN MOD(id, 1000) = 1 THEN -id ELSE id END AS id, customer,
  CAST(CASE WHEN MOD(id, 1000) = 2 THEN 9999 ELSE amount END AS DECIMAL(10,2)) AS amount, status, email
FROM orders WHERE MOD(id, 1000) <> 0"""
# It trusts the key to be unique and never NULL, which a comparison does not.
JOIN = "SELECT COUNT(*) FROM orders AS a FULL JOIN copies AS b ON a.id = b.id WHERE " + " OR ".join(
    f"a.{column} IS DISTINCT FROM b.{column}" for column in ("id", *FIELDS)
)
REPEATED_KEYS = "SELECT COUNT(*) FROM ({}) AS repeated".format(
    " UNION ".join(f"SELECT id FROM {table} GROUP BY id HAVING COUNT(*) > 1" for table in ("orders", "copies"))
)


def add_copy(engine: engines.Engine) -> None:
    assert engine.conn
    if engine.platform == "duckdb":
        import duckdb

        with duckdb.connect(engine.conn.removeprefix("duckdb:///")) as database:
            database.execute(COPY)
    else:
        import psycopg

        with psycopg.connect(engine.conn, autocommit=True) as session:
            for statement in (COPY, "VACUUM (FREEZE, ANALYZE) copies", "CHECKPOINT"):
                session.execute(statement)


def measure(engine: engines.Engine, rounds: int) -> list[float]:
    """The median seconds of ``check``, of the join and of the search for repeated keys, after a round to warm up."""
    against = {"entity": f"{engine.table.rpartition('.')[0]}.copies"}
    assertion = {"entity": engine.table, "type": "comparison", "against": against, "key": ["id"], "fields": FIELDS}

    def by_check() -> list[Any]:
        return [result.value for result in dq.check([assertion], platform=engine.platform, conn=engine.conn).results]

    seconds = []
    for _ in range(rounds + 1):
        (check, ours), (hand, theirs) = timed(by_check), timed(lambda: engine.first_row(JOIN))
        if list(ours) != list(theirs):
            raise SystemExit(f"check found {ours[0]} keys, and the join {theirs[0]}")
        seconds.append((check, hand, timed(lambda: engine.first_row(REPEATED_KEYS))[0]))
    return list(map(statistics.median, zip(*seconds[1:], strict=True)))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=orders.ROWS)
    parser.add_argument("--engine", action="append", choices=ENGINES, help="repeatable; by default all")
    options = parser.parse_args()
    print(f"One key and {len(FIELDS)} fields on {options.rows:,} rows")
    print("engine        check      join  ratio  ratio if the join also looks for repeated keys")
    met = True
    for name in options.engine or ENGINES:
        start, rounds = ENGINES[name]
        with start(options.rows) as engine:
            add_copy(engine)
            check, hand, repeats = measure(engine, rounds)
        print(f"{name:9} {check:7.2f} s {hand:7.2f} s {check / hand:6.2f} {check / (hand + repeats):6.2f}", flush=True)
        met = met and check <= TARGET * hand
    print(f"Target (no ratio to the join alone above {TARGET}): {'met' if met else 'MISSED'}")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
