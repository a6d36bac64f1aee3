"""The hand-written query through the engine's driver, with no tool around it."""

from __future__ import annotations

from importlib import import_module

from benchmarks import orders
from benchmarks.tools.program import Answer, run


def answers(platform: str, url: str, table: str) -> list[Answer]:
    if platform == "duckdb":
        session = import_module("duckdb").connect(url.removeprefix("duckdb:///"), read_only=True)
    else:
        session = import_module("psycopg").connect(url, autocommit=True)
    with session:
        return [Answer(value, None) for value in session.execute(orders.hand_written(platform, table)).fetchone()]


if __name__ == "__main__":
    run(answers)
