"""The commands that silence a known failure for a time."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from airflow_dq_provider.cli.invocation import Invocation, project_command
from airflow_dq_provider.cli.report import Report, styled
from airflow_dq_provider.model.errors import invalid
from airflow_dq_provider.model.values import counted
from airflow_dq_provider.spec.flags import end_time, user_name

if TYPE_CHECKING:
    from airflow_dq_provider.api.mutes import MutedAssertion


@project_command("mute")
@click.option("--until", required=True, metavar="TIME|DURATION", help="When it ends, such as 2030-01-04 or '3 days'.")
@click.option("--reason", required=True, metavar="TEXT", help="Why. It is shown with each muted result.")
@click.option("--by", metavar="NAME", help="Who mutes it. The default is your login name.")
@click.option("--partition", metavar="SQL", help="Mute only this partition, as it was given to the check.")
def mute(invocation: Invocation, until: str, reason: str, by: str | None, partition: str | None) -> Report:
    """Keep the selected assertions from blocking and alerting, for a time."""
    from airflow_dq_provider.api import mutes

    end = end_time(until, "--until")
    if not invocation.select:
        raise invalid(None, "say what to mute: give --select the name or the id of the assertion that fails.")
    with invocation.open() as session:
        project = session.project
        muted = mutes.mute(session, project.assertions, until=end, reason=reason, by=user_name(by), partition=partition)
    lines = [*map(_described, muted), styled(f"Muted {counted(len(muted), 'assertion')} {muted[0].mute}")]
    return Report(lines=lines, members={"muted": [one.to_json() for one in muted]}, problems=project.warnings)


@project_command("unmute")
@click.option("--reason", metavar="TEXT", help="Why. It is kept in history.")
@click.option("--by", metavar="NAME", help="Who lifts it. The default is your login name.")
@click.option("--partition", metavar="SQL", help="Lift only the mute of this partition.")
def unmute(invocation: Invocation, reason: str | None, by: str | None, partition: str | None) -> Report:
    """Lift the mutes of the selected assertions, or without --select of all in PATH."""
    from airflow_dq_provider.api import mutes

    with invocation.open() as session:
        project, name = session.project, user_name(by)
        lifted = mutes.unmute(session, project.selected, by=name, reason=reason, partition=partition)
    summary = f"Lifted {counted(len(lifted), 'mute')} as {name}." if lifted else "None of these assertions is muted."
    members = {"unmuted": [one.to_json() for one in lifted], "by": name, "reason": reason}
    return Report(lines=[*map(_described, lifted), styled(summary)], members=members, problems=project.warnings)


def _described(muted: MutedAssertion) -> str:
    partition = "" if muted.mute.partition is None else f", partition {muted.mute.partition}"
    return styled(f"{muted.assertion.entity.table} '{muted.assertion.name}'{partition}")
