"""What the programs share: their arguments, their report, and DuckDB's log of statements."""

from __future__ import annotations

import argparse
import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple


class Answer(NamedTuple):
    value: float | None
    """None if the tool does not report the number behind its verdict."""
    passed: bool | None
    decimals: int | None = None
    """What the tool rounds the value to, if it does."""


def run(check: Callable[[str, str, str], list[Answer]]) -> None:
    """Call ``check`` with the platform, the URL and the table, and write its seconds and answers to a file."""
    parser = argparse.ArgumentParser()
    for name in ("platform", "url", "table", "report"):
        parser.add_argument(name)
    parser.add_argument("--duckdb-log", help="a CSV file in which DuckDB lists the statements that it is sent")
    options = parser.parse_args()
    if options.duckdb_log:
        _log_statements(options.duckdb_log)
    start = time.perf_counter()
    answers = check(options.platform, options.url, options.table)
    report = {"seconds": time.perf_counter() - start, "answers": answers}
    Path(options.report).write_text(json.dumps(report, default=float), encoding="utf-8")


def _log_statements(file: str) -> None:
    import duckdb

    connect = duckdb.connect

    def connect_with_log(*arguments: Any, **options: Any) -> Any:
        session = connect(*arguments, **options)
        session.execute(f"CALL enable_logging('QueryLog', storage_path = '{file}', storage_buffer_size = 0)")
        return session

    duckdb.connect = connect_with_log
