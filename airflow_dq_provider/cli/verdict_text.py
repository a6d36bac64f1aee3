"""Prints the results of a command, and gives its exit status."""

from __future__ import annotations

import json
import textwrap
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import click

from airflow_dq_provider.cli.invocation import Invocation
from airflow_dq_provider.cli.report import ALL_WELL, BAD_DATA, BAD_INPUT, FAULT, Report, styled
from airflow_dq_provider.model.problems import strict_errors
from airflow_dq_provider.model.result import Result, Status

if TYPE_CHECKING:
    from airflow_dq_provider.outcomes.outcome import Outcome
    from airflow_dq_provider.outcomes.services import Services

_GROUPS_LISTED = 20


def print_then_report(outcome: Outcome, services: Services, invocation: Invocation, also: Sequence[str] = ()) -> Report:
    """Print the verdicts and the lines in ``also``, report to DataHub, and return what is left to say.

    A JSON or JUnit document also tells how the reporting went, so there the failures go to stderr first.
    """
    from airflow_dq_provider.outcomes.outcome import send_reports

    if not services.outbox:
        return described(outcome, also, strict=invocation.strict)
    if out := invocation.text_output:
        early = _verdict_lines(outcome.results)
    else:
        early = [*_verdict_lines([result for result in outcome.results if result.is_failure]), f"{_counts(outcome)}."]
    early += also
    if early:
        click.echo("\n".join(early), out, err=not out)
    report = described(send_reports(outcome, services), also, strict=invocation.strict)
    return replace(report, lines=report.lines[len(early) :]) if out else report


def described(outcome: Outcome, also: Sequence[str] = (), *, strict: bool = False) -> Report:
    lines = [*_verdict_lines(outcome.results), *also]
    lines.append(f"{_counts(outcome)}. Recorded {outcome.recorded}, and reported {outcome.reported} to DataHub.")
    faulty = outcome.service_errors or any(result.status is Status.ERROR for result in outcome.results)
    refusals = strict_errors(outcome.problems) if strict else ()
    status = FAULT if faulty else BAD_INPUT if refusals else BAD_DATA if outcome.bad_data else ALL_WELL
    return Report(
        lines=lines,
        members=outcome.to_json(),
        problems=[*outcome.problems, *refusals],
        results=outcome.results,
        status=status,
    )


def _counts(outcome: Outcome) -> str:
    return ", ".join(f"{count} {status}" for status, count in outcome.counts().items() if count) or "No results"


def _verdict_lines(results: list[Result]) -> list[str]:
    by_table: dict[str, list[Result]] = defaultdict(list)
    for result in results:
        by_table[str(result.assertion.entity.table)].append(result)
    return [line for table, own in by_table.items() for line in (styled(table), *map(_result_lines, own))]


def _result_lines(result: Result) -> str:
    from airflow_dq_provider.metrics.wording import describe_groups

    colour = "green" if result.status is Status.PASS else "red" if result.blocks else "yellow"
    label = result.assertion.name + (" (warning)" if result.is_failure and not result.blocks else "")
    label += " (reused)" if result.reused else ""
    heading = f"  {styled(f'{result.status.value:8}', colour)} {styled(f'{label} - {result.verdict.message}')}"
    groups = describe_groups(result.assertion, result.verdict, _GROUPS_LISTED)
    notes = ["failing groups:", *(f"  {group}" for group in groups)] if len(groups) > 1 else []
    notes += [*result.details(), *(json.dumps(row, default=str, ensure_ascii=False) for row in result.rows)]
    return "\n".join([heading, *(styled(textwrap.indent(note, " " * 11), dim=True) for note in notes)])
