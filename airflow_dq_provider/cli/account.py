"""The commands that examine the account: doctor and cost."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import click

from airflow_dq_provider.cli.invocation import Invocation, project_command
from airflow_dq_provider.cli.probes import probe_account
from airflow_dq_provider.cli.report import ALL_WELL, BAD_DATA, FAULT, Report, styled
from airflow_dq_provider.model.errors import invalid
from airflow_dq_provider.model.values import counted
from airflow_dq_provider.sql.quoting import comment

if TYPE_CHECKING:
    from airflow_dq_provider.diagnose.required_grants import RequiredGrant


@project_command("doctor", path_required=False)
@click.option("--reader-role", metavar="NAME", help="The role that reads results and runs checks, if it is another.")
@click.option("--probe", metavar="DB.SCHEMA", help="Test our assumptions about Snowflake, in this schema.")
@click.option("--timeout", metavar="DURATION", help="How long the probes wait for DMFs to run. By default 15 minutes.")
def doctor(invocation: Invocation, reader_role: str | None, probe: str | None, timeout: str | None) -> Report:
    """Check the edition, the privileges and DataHub's token. The output is a script of the missing GRANTs.

    With --probe, test instead what this package assumes about Snowflake, and print a report that is safe to send.
    That needs no PATH, and --select and --exclude choose probes by name.
    """
    if probe is not None:
        return probe_account(invocation, probe, reader_role, timeout)
    if timeout is not None:
        raise invalid(None, "--timeout is how long --probe waits. To limit a statement, pass --query-timeout.")
    return _check_grants(invocation, reader_role)


def _check_grants(invocation: Invocation, reader_role: str | None) -> Report:
    from airflow_dq_provider.api import dmfs

    with invocation.open("assertion or publication") as session:
        found = dmfs.doctor(session, reader_role)
    lines = [styled(comment(line), "green") for line in found.passed_checks]
    lines += [*_script(found.missing, "is missing"), *_script(found.unverified, "could not be inspected. It needs")]
    lines.append(
        comment(
            f"{counted(len(found.missing), 'grant')} missing." if found.missing else "No grant is known to be missing."
        )
    )
    grants = [
        {"role": need.role, "purpose": need.purpose, "statement": need.statement, "verified": verified}
        for needs, verified in ((found.missing, True), (found.unverified, False))
        for need in needs
    ]
    failed = any(problem.level == "error" for problem in found.problems)
    status = FAULT if failed else BAD_DATA if found.missing else ALL_WELL
    return Report(lines=lines, members={"grants": grants}, problems=found.problems, status=status)


def _script(needs: Iterable[RequiredGrant], state: str) -> Iterator[str]:
    for (role, purpose), own in itertools.groupby(needs, lambda need: (need.role, need.purpose)):
        yield styled(f"\n{comment(f'{role} {state} these, {purpose}.')}", dim=True)
        yield from (styled(need.statement) for need in own)


@project_command("cost")
@click.option("--days", type=click.IntRange(1, 365), default=30, help="How far back to add up credits. By default 30.")
def cost(invocation: Invocation, days: int) -> Report:
    """Show each table's DMF runs a day and its credits, and the copies of our DMFs on other tables."""
    from airflow_dq_provider.api import dmfs

    with invocation.open() as session:
        tables, problems = dmfs.cost(session, days)
    rows = [("Table", "DMFs", "Runs a day", f"Credits in {counted(days, 'day')}", "")]
    for one in tables:
        runs = "on change" if one.runs_a_day is None else f"{one.runs_a_day:,.12g}"
        note = (
            "a copy: apply --prune-copies removes it"
            if one.copy
            else f"the credits include {counted(one.others, 'DMF')} of others" * bool(one.others)
        )
        rows.append(
            (str(one.table), str(one.dmfs), runs, "unknown" if one.credits is None else f"{one.credits:.4f}", note)
        )
    runs_a_day = round(sum(one.runs_a_day or 0 for one in tables), 2)
    billed = None if any(one.credits is None for one in tables) else sum(one.credits or 0 for one in tables)
    rows.append(
        (
            "In all",
            str(sum(one.dmfs for one in tables)),
            f"{runs_a_day:,.12g}",
            "" if billed is None else f"{billed:.4f}",
            "",
        )
    )
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [
        styled("  ".join([name.ljust(widths[0]), *map(str.rjust, numbers, widths[1:]), note]).rstrip())
        for name, *numbers, note in rows
    ]
    members = {"tables": [one.to_json() for one in tables], "runs_a_day": runs_a_day, "credits": billed, "days": days}
    return Report(lines=lines, members=members, problems=problems)
