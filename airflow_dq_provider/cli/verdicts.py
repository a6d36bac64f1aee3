"""The commands that end in results: check and results."""

from __future__ import annotations

import click

from airflow_dq_provider.cli.invocation import Invocation, alert_option, project_command
from airflow_dq_provider.cli.report import Report
from airflow_dq_provider.cli.verdict_text import print_then_report
from airflow_dq_provider.spec.flags import duration, instant

_as_production = click.option(
    "--as-production", is_flag=True, help="Record even the assertions that differ from those that production last ran."
)


@project_command("check")
@alert_option
@click.option("--now", metavar="TIME", help="The evaluation time, such as 2024-03-10T12:00:00Z.")
@click.option("--partition", metavar="SQL", help="A condition that is joined to each assertion's filters.")
@click.option("--no-record", is_flag=True, help="Write nothing to history.")
@_as_production
@click.option("--show-rows", type=click.IntRange(0), default=0, metavar="N", help="Print up to N rows of each failure.")
@click.option(
    "--skip-unchanged/--no-skip-unchanged",
    default=None,
    help="Reuse a measurement where nothing that it reads has changed. By default as dq.yml says.",
)
def check(
    invocation: Invocation,
    now: str | None,
    partition: str | None,
    no_record: bool,
    as_production: bool,
    show_rows: int,
    skip_unchanged: bool | None,
) -> Report:
    """Evaluate every assertion now, by query."""
    from airflow_dq_provider.api import verdicts
    from airflow_dq_provider.checks.check import CheckOptions
    from airflow_dq_provider.outcomes.services import Run

    with invocation.open() as session:
        options = CheckOptions(
            instant(now, "--now"), partition, not no_record, show_rows, skip_unchanged=skip_unchanged
        )
        outcome = verdicts.check(session, Run(), options, as_production=as_production)
        return print_then_report(outcome, session.services, invocation)


@project_command("results")
@alert_option
@click.option("--wait", is_flag=True, help="Be a gate: end with a current result for each assertion.")
@click.option("--since", metavar="TIME", help="Older results do not count. With --wait, by default now.")
@click.option("--timeout", default="1 hour", metavar="DURATION", help="How long to wait. By default an hour.")
@click.option("--no-record", is_flag=True, help="Write nothing to history, and report nothing to DataHub.")
@_as_production
def results(
    invocation: Invocation, wait: bool, since: str | None, timeout: str, no_record: bool, as_production: bool
) -> Report:
    """Record and report new DMF results, and print each DMF assertion's latest."""
    from airflow_dq_provider.api import verdicts
    from airflow_dq_provider.outcomes.services import Run

    after, limit = instant(since, "--since"), duration(timeout, "--timeout")
    with invocation.open() as session:
        if wait:
            outcome = verdicts.gate(session, Run(), after, limit, record=not no_record, as_production=as_production)
        else:
            outcome = verdicts.results(session, Run(), after, record=not no_record, as_production=as_production)
        return print_then_report(outcome, session.services, invocation)
