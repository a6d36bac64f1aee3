"""The command that takes a failed value as the new normal."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from airflow_dq_provider.cli.invocation import Invocation, project_command
from airflow_dq_provider.cli.report import Report, styled
from airflow_dq_provider.model.values import counted, describe_instant
from airflow_dq_provider.spec.flags import instant

if TYPE_CHECKING:
    from airflow_dq_provider.outcomes.accepting import Acceptance


@project_command("accept")
@click.option("--reason", default=None, metavar="TEXT", help="Why the value is right. It is kept in history.")
@click.option("--by", metavar="NAME", help="Who accepts it. The default is your login name.")
@click.option("--partition", metavar="SQL", help="The partition that failed, as it was given to the check.")
@click.option("--as-of", metavar="TIME", help="Leave out later results, which you may not have seen.")
def accept(
    invocation: Invocation, reason: str | None, by: str | None, partition: str | None, as_of: str | None
) -> Report:
    """Take the latest failed value as the new normal, for 'baseline: last_pass' and learned bounds."""
    from airflow_dq_provider.api import accepting

    until = instant(as_of, "--as-of")
    accepting.require_selection(invocation.select, "--select")
    with invocation.open() as session:
        done = accepting.accept(session, partition=partition, as_of=until, by=by, reason=reason)
    summary = f"Accepted {counted(len(done.accepted), 'value')} as {done.by}. Run the check again, or clear its task."
    lines = map(styled, [*map(_described, done.accepted), summary])
    return Report(lines=list(lines), members=done.to_json(), problems=done.problems)


def _described(accepted: Acceptance) -> str:
    from airflow_dq_provider.metrics.grouping import describe_key
    from airflow_dq_provider.metrics.rule import rule_of

    assertion, show = accepted.assertion, rule_of(accepted.assertion).show
    what = f"{assertion.entity.table} '{assertion.name}'"
    what += "" if accepted.group is None else f", group {describe_key(accepted.group)}"
    what += "" if accepted.partition is None else f", partition {accepted.partition}"
    if accepted.previous is not None:
        before = show(accepted.previous)
    else:
        bounds = (("at least", accepted.lower), ("at most", accepted.upper))
        before = " and ".join(f"{words} {show(bound)}" for words, bound in bounds if bound is not None) or "unknown"
    measured = f"measured at {describe_instant(accepted.measured_at)} by {accepted.reader}"
    return f"{what}: the normal was {before}, and is now {show(accepted.value)} ({measured})"
