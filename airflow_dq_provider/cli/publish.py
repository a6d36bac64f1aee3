"""The commands for publications: run, status and history."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from airflow_dq_provider.cli.invocation import Invocation, alert_option, project_command
from airflow_dq_provider.cli.report import Report, styled
from airflow_dq_provider.cli.verdict_text import print_then_report
from airflow_dq_provider.model.values import counted, describe_instant

if TYPE_CHECKING:
    from airflow_dq_provider.publish.records import Attempt

_COLOURS = {"published": "green", "in_sync": "green", "unpublished": "yellow"}


@project_command("publish run")
@alert_option
@click.option("-m", "--message", metavar="TEXT", help="Why, for the history.")
@click.option("--republish", is_flag=True, help="Publish a definition that has changed.")
@click.option("--adopt", is_flag=True, help="Take over, and overwrite, an object that this project never published.")
@click.option("--show-rows", type=click.IntRange(0), default=0, metavar="N", help="Print up to N rows of each failure.")
def run(invocation: Invocation, message: str | None, republish: bool, adopt: bool, show_rows: int) -> Report:
    """Build each publication aside, check it, and only then show it to readers."""
    from airflow_dq_provider.api.publications import run_publications
    from airflow_dq_provider.outcomes.services import Run
    from airflow_dq_provider.publish.publisher import PublishOptions

    with invocation.open("publication") as session:
        result = run_publications(session, Run(), PublishOptions(message, republish, adopt, show_rows))
        lines = []
        for attempt in result.attempts:
            stage = attempt.stage and f"The new data is in {attempt.stage}."
            lines += _lines(attempt.status, attempt.publication.name, _size(attempt), attempt.error, stage)
        report = print_then_report(result.outcome, session.services, invocation, lines)
    report.members["publications"] = [attempt.to_json() for attempt in result.attempts]
    return report


@project_command("publish status")
def status(invocation: Invocation) -> Report:
    """Say which targets are out of sync, and why."""
    from airflow_dq_provider.api.publications import publication_statuses

    with invocation.open("publication") as session:
        statuses = publication_statuses(session)
    lines = []
    for one in statuses:
        times = {"published": one.last_published, "last change": one.last_changed}
        facts = [f"{label} {describe_instant(time)}" for label, time in times.items() if time]
        lines += _lines(one.state, one.publication.name, facts, *one.reasons)
    return Report(
        lines=lines, members={"publications": [one.to_json() for one in statuses]}, problems=session.project.warnings
    )


@project_command("publish history")
@click.option("--trigger", type=click.Choice(["manual", "scheduled"]), help="Only the runs that were started so.")
@click.option("--errors", is_flag=True, help="Only the runs that were blocked or had an error.")
@click.option("--limit", type=click.IntRange(1), metavar="N", help="Only the newest N.")
def history(invocation: Invocation, trigger: str | None, errors: bool, limit: int | None) -> Report:
    """List the runs, newest first."""
    from airflow_dq_provider.api.publications import publication_history

    with invocation.open("publication") as session:
        attempts = publication_history(session, trigger, errors=errors, limit=limit)
    lines = []
    for one in attempts:
        span = describe_instant(one.started_at) + (f" to {one.ended_at:%H:%M:%S}" if one.ended_at else "")
        facts = [span, *_size(one), one.trigger, *([f"on {one.warehouse}"] if one.warehouse else [])]
        lines += _lines(one.status, one.publication.name, facts, one.message, one.error)
    members = {"history": [one.to_json() for one in attempts]}
    return Report(lines=lines or ["No runs."], members=members, problems=session.project.warnings)


def _size(attempt: Attempt) -> list[str]:
    rows = [] if attempt.rows is None else [counted(attempt.rows, "row")]
    if attempt.quarantined is not None:
        rows.append(f"{attempt.quarantined:,} {'quarantined' if attempt.status == 'published' else 'bad'}")
    return rows if attempt.seconds is None else [*rows, f"{attempt.seconds:.1f} s"]


def _lines(state: str, target: str, facts: list[str], *notes: str | None) -> list[str]:
    heading = f"{styled(f'{state:11}', _COLOURS.get(state, 'red'))} {styled(', '.join([target, *facts]))}"
    return [heading, *(styled(f"{'':12}{note}", dim=True) for note in notes if note)]


@click.group(commands=[run, status, history])
def publish() -> None:
    """Publish tables and views only when they pass their checks."""
