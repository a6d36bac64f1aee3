"""``quarantine`` with five row conditions, against a plain copy of the same rows to the same kind of place.

The target is for a first run. A rerun is shown beside it, against a copy that also replaces the rows of an earlier one.
"""

from __future__ import annotations

import argparse
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from airflow_dq_provider.api.quarantine import quarantine
from airflow_dq_provider.api.session import Access, Session
from airflow_dq_provider.spec.settings import Options
from benchmarks import engines, orders

TARGET = 2
_CONDITIONS: list[dict[str, Any]] = [
    {"type": "field", "field": "customer", "condition": {"type": "is_not_null"}},
    {"type": "field", "field": "amount", "condition": {"type": "greater_than", "value": 0}},
    {"type": "field", "field": "status", "condition": {"type": "in", "value": ["open", "sent", "paid", "void"]}},
    {"type": "field", "field": "code", "condition": {"type": "starts_with", "value": "A-"}},
    {"type": "row", "expression": "weight < 125 OR quantity > 3"},
]
_BAD = "customer IS NULL OR amount <= 0 OR NOT (weight < 125 OR quantity > 3)"


class Contest(NamedTuple):
    copy: Callable[[], object]
    copy_again: Callable[[], object]
    split: Callable[[], tuple[int, int]]
    clear: Callable[[], object]
    """Removes what either has written."""
    bad: int


def _split(entity: str, options: Options, access: Access, good: str, bad: str) -> tuple[int, int]:
    with Session.open([{"entity": entity, **one} for one in _CONDITIONS], options, access) as session:
        result = quarantine(session, good, bad)
    return result.good, result.bad


def _in_database(engine: engines.Engine, execute: Callable[[str], object]) -> Contest:
    options, access = Options(platform=engine.platform), Access([str(engine.conn)])
    return Contest(
        lambda: execute("CREATE TABLE copied AS SELECT * FROM orders"),
        lambda: execute("BEGIN; DELETE FROM copied; INSERT INTO copied SELECT * FROM orders; COMMIT"),
        lambda: _split(engine.table, options, access, "good", "bad"),
        lambda: execute("".join(f"DROP TABLE IF EXISTS {name};" for name in ("copied", "good", "bad"))),
        engine.first_row(f"SELECT COUNT(*) FROM orders WHERE {_BAD}")[0],
    )


def _on_duckdb(sql: str, database: str = ":memory:") -> list[Any]:
    import duckdb

    with duckdb.connect(database) as session:
        session.execute("SET enable_progress_bar = false")
        return session.execute(sql).fetchall()


@contextmanager
def parquet(rows: int) -> Iterator[Contest]:
    with tempfile.TemporaryDirectory() as folder:
        source, *outputs = (f"{folder}/{name}.parquet" for name in ("orders", "copied", "good", "bad"))
        _on_duckdb(f"COPY ({orders.select_rows('duckdb', rows)}) TO '{source}'")
        copy = partial(_on_duckdb, f"COPY (FROM '{source}') TO '{outputs[0]}'")
        yield Contest(
            copy,
            copy,
            lambda: _split("orders", Options(files={"orders": source}), Access(), *outputs[1:]),
            lambda: [Path(one).unlink(missing_ok=True) for one in outputs],
            _on_duckdb(f"SELECT COUNT(*) FROM '{source}' WHERE {_BAD}")[0][0],
        )


@contextmanager
def duckdb(rows: int) -> Iterator[Contest]:
    with engines.duckdb(rows) as engine:
        yield _in_database(engine, lambda sql: _on_duckdb(sql, str(engine.conn).removeprefix("duckdb:///")))


@contextmanager
def postgres(rows: int) -> Iterator[Contest]:
    from psycopg import connect

    def execute(sql: str) -> None:
        with connect(str(engine.conn), autocommit=True) as session:
            session.execute(sql)

    with engines.postgres(rows) as engine:
        yield _in_database(engine, execute)


PLACES = {place.__name__: place for place in (parquet, duckdb, postgres)}


def _seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def _round(contest: Contest, rows: int) -> list[float]:
    """Return the seconds of the copy and of quarantine, and their ratio: for a first run, and then for a rerun."""

    def split() -> None:
        orders.require_agreement(contest.split(), (rows - contest.bad, contest.bad))

    contest.clear()
    copy, copy_again = _seconds(contest.copy), _seconds(contest.copy_again)
    contest.clear()
    first, again = _seconds(split), _seconds(split)
    return [copy, first, first / copy, copy_again, again, again / copy_again]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=orders.ROWS)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", action="append", choices=list(PLACES))
    arguments, ratios = parser.parse_args(), []
    print(f"{arguments.rows:,} rows. The two take turns, and each figure is the median of {arguments.rounds} rounds.")
    print("place         copy  quarantine  ratio  copy again    rerun  ratio")
    for name in arguments.only or PLACES:
        with PLACES[name](arguments.rows) as contest:
            rounds = [_round(contest, arguments.rows) for _ in range(arguments.rounds)]
        medians = list(map(statistics.median, zip(*rounds, strict=True)))
        print("{:9} {:6.1f} s {:9.1f} s {:6.2f} {:9.1f} s {:6.1f} s {:6.2f}".format(name, *medians), flush=True)
        ratios.append(medians[2])
    met = max(ratios) <= TARGET
    print(f"Target (the right counts, in at most {TARGET} times as long as the copy): {'met' if met else 'MISSED'}")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
