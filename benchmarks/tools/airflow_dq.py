"""The 40 checks through our Python API."""

from __future__ import annotations

from airflow_dq_provider import check
from benchmarks import orders
from benchmarks.tools.program import Answer, run


def answers(platform: str, url: str, table: str) -> list[Answer]:
    results = check(orders.assertions(platform, table), platform=platform, conn=url).results
    return [Answer(result.value, result.status == "pass") for result in results]


if __name__ == "__main__":
    run(answers)
