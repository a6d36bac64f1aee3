"""``quarantine`` with five row conditions, against a plain copy of the same rows to the same kind of place."""

from __future__ import annotations

import argparse
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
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
        yield Contest(
            lambda: _on_duckdb(f"COPY (FROM '{source}') TO '{outputs[0]}'"),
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


def _timed(work: Callable[[], Any], contest: Contest) -> tuple[float, Any]:
    contest.clear()
    start = time.perf_counter()
    answer = work()
    return time.perf_counter() - start, answer


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=orders.ROWS)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", action="append", choices=list(PLACES))
    arguments, ratios = parser.parse_args(), []
    print(f"{arguments.rows:,} rows. The two take turns, and each figure is the median of {arguments.rounds} rounds.")
    print("place         copy  quarantine  ratio")
    for name in arguments.only or PLACES:
        with PLACES[name](arguments.rows) as contest:
            rounds = []
            for _ in range(arguments.rounds):
                (copy, _), (split, counts) = _timed(contest.copy, contest), _timed(contest.split, contest)
                orders.require_agreement(counts, (arguments.rows - contest.bad, contest.bad))
                rounds.append((copy, split, split / copy))
        copy, split, ratio = map(statistics.median, zip(*rounds, strict=True))
        print(f"{name:9} {copy:6.1f} s {split:9.1f} s {ratio:6.2f}", flush=True)
        ratios.append(ratio)
    met = max(ratios) <= TARGET
    print(f"Target (the right counts, in at most {TARGET} times as long as the copy): {'met' if met else 'MISSED'}")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
