"""The command ``quarantine``."""

from __future__ import annotations

import click

from airflow_dq_provider.cli.invocation import Invocation, project_command
from airflow_dq_provider.cli.report import Report, styled
from airflow_dq_provider.spec.flags import instant


@project_command("quarantine")
@click.option("--good", required=True, metavar="NAME", help="The table for the good rows. For files, a .parquet file.")
@click.option("--bad", required=True, metavar="NAME", help="The same for the bad rows, which get a column dq_failed.")
@click.option("--partition", metavar="SQL", help="Read, and replace in the outputs, only the rows that meet this.")
@click.option("--now", metavar="TIME", help="The evaluation time, such as 2024-03-10T12:00:00Z.")
def quarantine(invocation: Invocation, good: str, bad: str, partition: str | None, now: str | None) -> Report:
    """Copy a table's good rows to one place, and its bad rows to another."""
    from airflow_dq_provider.api import quarantine as api

    with invocation.open() as session:
        result = api.quarantine(session, good, bad, partition, instant(now, "--now"))
    return Report(lines=list(map(styled, result.lines())), members=result.to_json(), problems=result.problems)
