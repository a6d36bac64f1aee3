"""The commands that keep Snowflake and DataHub in step with the files: plan, apply, destroy and register."""

from __future__ import annotations

import itertools
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import click

from airflow_dq_provider.cli.files import IN_PIPELINE, listed_with_reasons
from airflow_dq_provider.cli.invocation import Invocation, project_command
from airflow_dq_provider.cli.report import ALL_WELL, BAD_DATA, FAULT, Report, styled
from airflow_dq_provider.model.values import counted

if TYPE_CHECKING:
    from airflow_dq_provider.dmf.deploy.plan import Change, Plan

_MARKS = {"create_function": "+", "attach": "+", "schedule": "~", "update": "~"}
_COLOURS = {"+": "green", "~": "yellow", "-": "red"}
_NOT_COVERED = "A plan covers only DMFs. To review every edit, run 'airflow-dq diff'."
_show_sql = click.option("--show-sql", is_flag=True, help="Print each change's statements.")
_prune_copies = click.option("--prune-copies", is_flag=True, help="Remove our DMFs from clones and renamed tables.")
_allow_mass_removal = click.option(
    "--allow-mass-removal", is_flag=True, help="Allow the removal of more than half of the project."
)
_SYNC_FLAGS = (
    _show_sql,
    _prune_copies,
    click.option("--change-shared-schedules", is_flag=True, help="Change a schedule even if others' DMFs run on it."),
    _allow_mass_removal,
    click.option("--adopt-datahub", is_flag=True, help="Replace what DataHub's compiler made for the same ids."),
)


def _sync_flags(work: Callable[..., Report]) -> Callable[..., Report]:
    for option in reversed(_SYNC_FLAGS):
        option(work)
    return work


@project_command("plan")
@click.option("--exit-code", is_flag=True, help="Exit with 1 when there is something to change.")
@_sync_flags
def plan(invocation: Invocation, exit_code: bool, show_sql: bool, **flags: bool) -> Report:
    """Show what apply would change, and change nothing."""
    report = _synced(invocation, dry_run=True, show_sql=show_sql, **flags)
    report.lines.append(styled(_NOT_COVERED, dim=True))
    report.status = max(report.status, BAD_DATA if exit_code and report.members["changes"] else ALL_WELL)
    return report


@project_command("apply")
@_sync_flags
def apply(invocation: Invocation, **flags: bool) -> Report:
    """Make, change and remove DMFs until Snowflake matches the files."""
    return _synced(invocation, dry_run=False, **flags)


@project_command("destroy")
@click.option("--dry-run", is_flag=True, help="Show what would be removed, and change nothing.")
@_show_sql
@_prune_copies
def destroy(invocation: Invocation, **flags: bool) -> Report:
    """Remove the project's DMFs, or the selected assertions'. History stays."""
    return _synced(invocation, destroy=True, **flags)


def _synced(invocation: Invocation, *, dry_run: bool, show_sql: bool, **flags: bool) -> Report:
    from airflow_dq_provider.api import dmfs
    from airflow_dq_provider.dmf.deploy.sync import SyncOptions

    options = SyncOptions(allow_missing=invocation.allow_missing, **flags)
    with invocation.open() as session:
        planned = (dmfs.plan if dry_run else dmfs.apply)(session, options)
    in_step = "Nothing of ours is there to remove." if options.destroy else "No changes: Snowflake matches the files."
    return _described(planned, "to make" if dry_run else "made", in_step, show_sql=show_sql)


def _runs(changes: Sequence[Change]) -> str:
    day, change = round(sum(one.runs_a_day for one in changes), 2), sum(one.runs_a_change for one in changes)
    parts = [f"{count:+,.12g} runs {when}" for count, when in ((day, "a day"), (change, "on each change")) if count]
    return f" ({', '.join(parts)})" if parts else ""


def _described(planned: Plan, state: str, in_step: str, *, show_sql: bool) -> Report:
    lines = []
    by_table = sorted(planned.changes, key=lambda change: (change.table is None, change.table or ()))
    for table, changes in itertools.groupby(by_table, key=lambda change: change.table):
        lines.append(styled(str(table or "Unused functions")))
        for change in changes:
            mark = _MARKS.get(change.action.value, "-")
            lines.append(
                styled(
                    f"  {mark} {change.action.value.replace('_', ' ')}: {change.reason}{_runs([change])}",
                    _COLOURS[mark],
                )
            )
            lines += [styled(textwrap.indent(f"{sql};", " " * 6), dim=True) for sql in change.statements if show_sql]
    lines += listed_with_reasons(IN_PIPELINE, planned.in_pipeline)
    lines += listed_with_reasons("Pending:", planned.pending)
    lines += listed_with_reasons("Edited since production last ran or applied them:", planned.edited)
    failed = bool(planned.failures())
    summary = f"{counted(len(planned.changes), 'change')} {state}{_runs(planned.changes)}."
    lines.append(summary if planned.changes or failed else in_step)
    return Report(
        lines=lines, members=planned.to_json(), problems=planned.problems, status=FAULT if failed else ALL_WELL
    )


@project_command("register")
@_allow_mass_removal
def register(invocation: Invocation, allow_mass_removal: bool) -> Report:
    """Write the definitions to DataHub, and retire those that are gone."""
    from airflow_dq_provider.api import dmfs

    with replace(invocation, datahub=True).open() as session:
        done = dmfs.register(session, allow_mass_removal=allow_mass_removal)
    return Report(
        lines=[f"Registered {counted(len(done.registered), 'assertion')}, and retired {len(done.retired)}."],
        members={"registered": done.registered, "retired": done.retired},
        problems=done.problems,
        status=FAULT if any(problem.level == "error" for problem in done.problems) else ALL_WELL,
    )
