"""40 checks on 10 million rows beside one hand-written query for the same 40 numbers, taking turns on one sandbox."""

from __future__ import annotations

import json
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from airflow_dq_provider.checks.check import Check, CheckOptions
from airflow_dq_provider.cli.invocation import Invocation
from airflow_dq_provider.outcomes.services import Run
from airflow_dq_provider.sandbox import Sandbox

ROWS = 10_000_000
ROUNDS = 7
TABLE = "bench.core.orders"
_SETUP = f"""
CREATE DATABASE bench; CREATE SCHEMA bench.core;
CREATE TABLE {TABLE} AS SELECT
  n::NUMBER(12,0) AS id,
  NULLIF(MOD(n * 7919, 100003), 5)::NUMBER(9,0) AS customer,
  (NULLIF(MOD(n * 31, 50021), 7) * 0.01 - 2)::NUMBER(10,2) AS amount,
  MOD(n, 13)::NUMBER(4,0) AS quantity,
  (MOD(n * 17, 1009) * 0.125)::FLOAT AS weight,
  CASE MOD(n, 4) WHEN 0 THEN 'open' WHEN 1 THEN 'sent' WHEN 2 THEN 'paid' ELSE 'void' END AS status,
  'A-' || MOD(n, 99991)::VARCHAR AS code,
  CASE WHEN MOD(n, 9) > 0 THEN 'user' || MOD(n, 500009)::VARCHAR || '@example.com' END AS email
FROM (SELECT SEQ8() AS n FROM TABLE(GENERATOR(ROWCOUNT => {ROWS})))
"""


def checks() -> Iterator[tuple[dict[str, Any], str]]:
    """Each assertion, with the aggregate that a person would write for it."""

    def metric(name: str, field: str, **others: Any) -> dict[str, Any]:
        return {
            "type": "field",
            "field": field,
            "metric": name,
            "condition": {"type": "less_than", "value": 99},
            **others,
        }

    def rows(field: str, operator: str, **arguments: Any) -> dict[str, Any]:
        return {"type": "field", "field": field, "condition": {"type": operator, **arguments}}

    volume = {"type": "volume", "condition": {"type": "greater_than", "value": 0}}
    yield volume, "COUNT(*)"
    yield {**volume, "filters": "status = 'open'"}, "COUNT_IF(status = 'open')"
    for field in ("id", "customer", "amount", "status", "code"):
        yield metric("null_count", field), f"COUNT_IF({field} IS NULL)"
    for field in ("email", "weight"):
        yield metric("null_percentage", field), f"100 * COUNT_IF({field} IS NULL) / COUNT(*)"
    for field in ("amount", "quantity", "weight"):
        for name, function in (("min", "MIN"), ("max", "MAX"), ("mean", "AVG"), ("sum", "SUM")):
            yield metric(name, field), f"{function}({field})"
        yield metric("negative_count", field), f"COUNT_IF({field} < 0)"
        yield rows(field, "between", min=0, max=400), f"COUNT_IF({field} NOT BETWEEN 0 AND 400)"
    yield metric("stddev", "weight"), "STDDEV(weight)"
    yield metric("zero_count", "quantity"), "COUNT_IF(quantity = 0)"
    yield metric("max", "amount", filters="status = 'paid'"), "MAX(IFF(status = 'paid', amount, NULL))"
    yield metric("unique_count", "customer"), "COUNT(DISTINCT customer)"
    yield metric("unique_count", "status"), "COUNT(DISTINCT status)"
    yield metric("min_length", "code"), "MIN(LENGTH(code))"
    yield metric("max_length", "email"), "MAX(LENGTH(email))"
    yield metric("empty_count", "email"), "COUNT_IF(email IS NULL OR TRIM(email) = '')"
    yield rows("status", "in", value=["open", "sent", "paid"]), "COUNT_IF(status NOT IN ('open', 'sent', 'paid'))"
    yield rows("code", "matches_regex", value="A-[0-9]+"), "COUNT_IF(NOT REGEXP_LIKE(code, 'A-[0-9]+'))"
    yield rows("code", "starts_with", value="A-"), "COUNT_IF(NOT STARTSWITH(code, 'A-'))"
    yield rows("email", "contains", value="@"), "COUNT_IF(NOT CONTAINS(email, '@'))"
    yield rows("id", "greater_than", value=0), "COUNT_IF(id <= 0)"


def timed(work: Callable[[], list[Any]]) -> tuple[float, list[float]]:
    start = time.perf_counter()
    values = work()
    return time.perf_counter() - start, [float(value) for value in values]


def main() -> int:
    entries, aggregates = zip(*checks(), strict=True)
    with Sandbox(scheduler=False) as sandbox, tempfile.TemporaryDirectory() as folder:
        os.environ.update(sandbox.environment, AIRFLOW_HOME=folder)
        sandbox.execute(_SETUP)
        file = Path(folder, "checks.yml")
        named = [{"entity": TABLE, "name": str(number), **entry} for number, entry in enumerate(entries)]
        file.write_text(json.dumps({"version": 1, "assertions": named}), encoding="utf-8")

        def by_check() -> list[Any]:
            """All that the command does once Python has started: read the file, log in, look at the table, judge."""
            with Invocation(str(file)).open() as session:
                project, services = session.project, session.services
                return [
                    result.verdict.value for result in Check(project, services, CheckOptions(), Run()).finish().results
                ]

        def by_hand() -> list[Any]:
            from airflow.providers.snowflake.hooks.snowflake import SnowflakeHook

            return list(SnowflakeHook().get_first(f"SELECT {', '.join(aggregates)} FROM {TABLE}"))

        rounds = [(timed(by_check), timed(by_hand)) for _ in range(ROUNDS + 1)][1:]  # The first warms both up.
    (_, ours), (_, theirs) = rounds[0]
    if any(abs(one - other) > 1e-6 * max(1, abs(other)) for one, other in zip(ours, theirs, strict=True)):
        raise SystemExit(f"The two disagree:\n{ours}\n{theirs}")
    check, hand = (statistics.median(pair[side][0] for pair in rounds) for side in (0, 1))
    print(
        f"{len(entries)} checks on {ROWS:,} rows: check {check:.2f} s, by hand {hand:.2f} s, ratio {check / hand:.2f}"
    )
    print(f"Target (at most 1.15): {'met' if check / hand <= 1.15 else 'MISSED'}")
    return 0 if check / hand <= 1.15 else 1


if __name__ == "__main__":
    sys.exit(main())
