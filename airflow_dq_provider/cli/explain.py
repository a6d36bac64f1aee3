"""The command ``explain``."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from airflow_dq_provider.cli.invocation import Invocation, project_command
from airflow_dq_provider.cli.report import ALL_WELL, FAULT, Report, styled
from airflow_dq_provider.model.problems import Problem, warning
from airflow_dq_provider.model.result import Status, distinct_names
from airflow_dq_provider.model.values import counted, join_names
from airflow_dq_provider.spec.flags import instant

if TYPE_CHECKING:
    from airflow_dq_provider.api.explain import Explanation


@project_command("explain")
@click.option("--now", metavar="TIME", help="The evaluation time, such as 2024-03-10T12:00:00Z.")
@click.option("--partition", metavar="SQL", help="A condition that is joined to each assertion's filters.")
@click.option("--no-record", is_flag=True, help="Do not keep the explanations in history, for the page.")
def explain(invocation: Invocation, now: str | None, partition: str | None, no_record: bool) -> Report:
    """Say where the rows behind each failure gather, and what fails upstream."""
    from airflow_dq_provider.api import explain as api

    with invocation.open() as session:
        outcome, explanations = api.explain(session, instant(now, "--now"), partition, record=not no_record)
    faults = [(one.assertion, one.verdict.message) for one in outcome.results if one.status is Status.ERROR]
    faults += [(one.assertion, one.findings.error) for one in explanations if one.findings.error]
    errors = [Problem(one.location, f"'{one.name}' could not be explained: {why}") for one, why in faults]
    warnings = [warning(None, text) for text in dict.fromkeys(text for one in explanations for text in one.warnings)]
    summary = f"Failing: {len(explanations):,} of {counted(len(outcome.results), 'assertion')}."
    names = distinct_names(one.assertion for one in outcome.results)
    return Report(
        lines=[*(line for one in explanations for line in _lines(one, names[one.assertion.id])), summary],
        members={"explanations": [one.to_json() for one in explanations]},
        problems=[*outcome.problems, *warnings, *errors],
        results=outcome.results,
        status=FAULT if errors else ALL_WELL,
    )


def _lines(explanation: Explanation, name: str) -> Iterator[str]:
    result, assertion = explanation.result, explanation.assertion
    heading = f"{assertion.entity.table} '{name}': {result.verdict.message}"
    yield styled(heading, "red" if result.blocks else "yellow")
    yield from (styled(f"  {line}") for line in explanation.lines())
    if explanation.left_out:
        yield styled(f"  Not searched, since they may be masked: {join_names(list(explanation.left_out))}.", dim=True)
    yield ""
