"""The commands for history: prune and copy."""

from __future__ import annotations

import click

from airflow_dq_provider.cli.invocation import Invocation, project_command
from airflow_dq_provider.cli.report import Report
from airflow_dq_provider.model.problems import warning
from airflow_dq_provider.model.values import counted


@project_command("history prune")
@click.option("--keep", metavar="DURATION", help="Such as '400 days'. The default is keep_history in dq.yml.")
@click.option("--drop-unsent", is_flag=True, help="Also delete old results that a DataHub has yet to receive.")
def prune(invocation: Invocation, keep: str | None, drop_unsent: bool) -> Report:
    """Delete the old results that nothing needs any more."""
    from airflow_dq_provider.api import history as api
    from airflow_dq_provider.spec.flags import positive_duration

    duration = None if keep is None else positive_duration(keep, "--keep")
    with invocation.open() as session:
        pruned = api.prune(session, duration, drop_unsent=drop_unsent)
    problems = list(session.project.warnings)
    if duration is None and session.project.settings.keep_history is None:
        problems.append(warning(None, "all results are kept. Pass --keep '400 days', or set keep_history in dq.yml."))
    if pruned.unsent:
        message = f"kept {counted(pruned.unsent, 'old result')} that DataHub has yet to receive."
        problems.append(warning(None, f"{message} If no run will send them, pass --drop-unsent."))
    return Report(lines=[f"Deleted {counted(pruned.deleted, 'result')}."], members=pruned._asdict(), problems=problems)


@project_command("history copy")
@click.option("--to", required=True, metavar="ID|URL", help="A PostgreSQL or SQLite connection, or dmf_schema.")
def copy(invocation: Invocation, to: str) -> Report:
    """Copy the project's history to another database. Run it again to bring over what is new."""
    from airflow_dq_provider.api import history as api

    with invocation.open() as session:
        copied = api.copy(session, to)
    line = f"Copied {counted(copied.results, 'result')} and {counted(copied.state, 'other record')}."
    rest = f" The target already had {counted(copied.already_there, 'result')}." if copied.already_there else ""
    return Report(lines=[line + rest], members=copied._asdict(), problems=session.project.warnings)


@click.group(commands=[prune, copy])
def history() -> None:
    """Prune the history, or copy it to another database."""
