"""Prints the results of a command, and gives its exit status."""

from __future__ import annotations

import json
import textwrap
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from typing import TYPE_CHECKING

import click

from airflow_dq_provider.cli.invocation import Invocation
from airflow_dq_provider.cli.progress import end_progress
from airflow_dq_provider.cli.report import ALL_WELL, BAD_DATA, BAD_INPUT, FAULT, Report, styled
from airflow_dq_provider.model.problems import strict_errors
from airflow_dq_provider.model.result import Result, Status, distinct_names
from airflow_dq_provider.model.values import counted

if TYPE_CHECKING:
    from airflow_dq_provider.outcomes.outcome import Outcome
    from airflow_dq_provider.outcomes.services import Services

_GROUPS_LISTED = 20


def print_then_report(outcome: Outcome, services: Services, invocation: Invocation, also: Sequence[str] = ()) -> Report:
    """Print the verdicts and the lines in ``also``, send alerts and reports, and return what is left to say.

    A JSON or JUnit document also tells how the reporting went, so there the failures go to stderr first.
    """
    from airflow_dq_provider.outcomes.outcome import send_reports

    if not (services.outbox or services.alerter):
        return described(outcome, also, strict=invocation.strict)
    if out := invocation.text_output:
        early = _verdict_lines(outcome.results)
    else:
        early = [*_verdict_lines([result for result in outcome.results if result.is_failure]), f"{_counts(outcome)}."]
    early += also
    if early:
        end_progress()
        click.echo("\n".join(early), out, err=not out)
    report = described(send_reports(outcome, services, strict=invocation.strict), also, strict=invocation.strict)
    return replace(report, lines=report.lines[len(early) :]) if out else report


def described(outcome: Outcome, also: Sequence[str] = (), *, strict: bool = False) -> Report:
    lines = [*_verdict_lines(outcome.results), *also]
    lines.append(f"{_counts(outcome)}. Recorded {outcome.recorded}, and reported {outcome.reported} to DataHub.")
    lines[-1] += f" Sent {counted(outcome.alerts_sent, 'alert')}." if outcome.alerts_sent else ""
    faulty = outcome.service_errors or any(one.status is Status.ERROR and not one.mute for one in outcome.results)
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
    counts = ", ".join(f"{count} {status}" for status, count in outcome.counts().items() if count) or "No results"
    muted = sum(bool(result.mute) and result.is_failure for result in outcome.results)
    return f"{counts} ({muted} muted)" if muted else counts


def _verdict_lines(results: list[Result]) -> list[str]:
    """Return the new failures, then those that still fail, then the muted ones and then the rest, each by table."""
    names = distinct_names(one.assertion for one in results)
    tables = {table: at for at, table in enumerate(dict.fromkeys(map(_table, results)))}
    ordered = sorted(results, key=lambda one: (_urgency(one), tables[_table(one)]))
    return [
        line
        for table, own in groupby(ordered, _table)
        for line in (styled(table), *(_result_lines(one, names[one.assertion.id]) for one in own))
    ]


def _table(result: Result) -> str:
    return str(result.assertion.entity.table)


def _urgency(result: Result) -> int:
    return 3 if not result.is_failure else 2 if result.mute else 0 if result.is_new_failure else 1


def _result_lines(result: Result, label: str) -> str:
    from airflow_dq_provider.metrics.wording import describe_groups

    colour = "green" if result.status is Status.PASS else "red" if result.blocks else "yellow"
    if result.is_failure:
        marks = {"new": result.is_new_failure, "warning": result.severity == "warn", "muted": result.mute}
        label += "".join(f" ({mark})" for mark, applies in marks.items() if applies)
    label += " (reused)" if result.reused else ""
    heading = f"  {styled(f'{result.status.value:8}', colour)} {styled(f'{label} - {result.verdict.message}')}"
    groups = describe_groups(result.assertion, result.verdict, _GROUPS_LISTED)
    notes = ["failing groups:", *(f"  {group}" for group in groups)] if len(groups) > 1 else []
    notes += [*result.details(), *(json.dumps(row, default=str, ensure_ascii=False) for row in result.rows)]
    return "\n".join([heading, *(styled(textwrap.indent(note, " " * 11), dim=True) for note in notes)])
