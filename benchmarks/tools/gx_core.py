"""The 40 checks as one suite of Great Expectations."""

from __future__ import annotations

import os
from typing import Any

from benchmarks import orders
from benchmarks.tools.program import Answer, run

os.environ["GX_ANALYTICS_ENABLED"] = "false"

import great_expectations as gx

# The least that still has the numbers. By default it also fetches 20 of the unexpected values of each expectation.
_COUNTS_ONLY = {"result_format": "BASIC", "partial_unexpected_count": 0}


def answers(platform: str, url: str, table: str) -> list[Answer]:
    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = {"globally": False}
    if platform == "duckdb":
        import duckdb_engine

        # DuckDB has no data source of its own. The generic one fetches rows after a rollback, which discards them.
        duckdb_engine.Dialect.do_begin = duckdb_engine.Dialect.do_rollback = lambda *_: None
        source = context.data_sources.add_sql("shop", connection_string=f"{url}?access_mode=read_only")
    else:
        source = context.data_sources.add_postgres("shop", connection_string=url.replace("://", "+psycopg2://"))
    asset = source.add_table_asset("orders", table_name=table.rpartition(".")[2])
    checks = orders.checks(platform)
    expectations = [_expectation(one, platform, number) for number, one in enumerate(checks)]
    batch = asset.add_batch_definition_whole_table("all").get_batch()
    found = batch.validate(gx.ExpectationSuite("orders", expectations), result_format=_COUNTS_ONLY).results
    results = sorted(found, key=lambda result: result.expectation_config.meta["number"])
    return [_answer(one.assertion.get("metric"), result) for one, result in zip(checks, results, strict=True)]


def _expectation(check: orders.Check, platform: str, number: int) -> Any:
    name, arguments = check.gx
    if platform == "duckdb" and "Match" in name:  # It supports neither regular expressions nor LIKE there.
        name = "UnexpectedRowsExpectation"
        arguments = {"unexpected_rows_query": f"SELECT id FROM {{batch}} WHERE {check.fails}"}
    return getattr(gx.expectations, name)(**arguments, meta={"number": number})


def _answer(metric: str | None, result: Any) -> Answer:
    numbers = result.result
    if not numbers:
        raise SystemExit(f"{result.expectation_config.type} failed: {result.exception_info}")
    if "observed_value" in numbers:
        return Answer(numbers["observed_value"], result.success)
    if metric in ("min_length", "max_length"):  # It counts the values of a wrong length.
        return Answer(None, result.success)
    if metric == "empty_count":  # It reports NULLs apart, and they are no part of its verdict.
        return Answer(numbers["unexpected_count"] + numbers["missing_count"], None)
    key = "unexpected_percent" if metric == "null_percentage" else "unexpected_count"
    return Answer(numbers[key], result.success)


if __name__ == "__main__":
    run(answers)
