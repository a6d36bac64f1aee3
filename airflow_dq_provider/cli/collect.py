"""The commands that describe a Snowflake account: collect and coverage."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from airflow_dq_provider.cli.invocation import Invocation, named_files, project_command, run_command
from airflow_dq_provider.cli.report import FAULT, Report, styled
from airflow_dq_provider.model.problems import Problem
from airflow_dq_provider.model.values import counted

if TYPE_CHECKING:
    from airflow_dq_provider.api.session import Access
    from airflow_dq_provider.collect.coverage import TableCoverage
    from airflow_dq_provider.spec.settings import Options

_lookback = click.option("--lookback", default="30 days", metavar="D", help="How far back to look. By default 30 days.")
_CONNECTING = (
    click.option("--conn", metavar="ID|URL", help="The connection. By default the platform's, as snowflake_default."),
    click.option("--role", metavar="NAME", help="The Snowflake role to read with."),
    click.option("--warehouse", metavar="NAME", help="The Snowflake warehouse to read with."),
    click.option("--query-timeout", metavar="DURATION", help="Cancel a statement that runs for longer."),
    click.option("--format", "format_", type=click.Choice(["text", "json"]), default="text"),
)


def tables_command(name: str, metavar: str) -> Callable[[Callable[..., Report]], click.Command]:
    """A command that takes tables in place of PATH. It gets their names, ``Options``, ``Access`` and its flags."""

    def decorate(work: Callable[..., Report]) -> click.Command:
        def run(
            names: Sequence[str], conn: str | None, role: str | None, warehouse: str | None, **flags: Any
        ) -> Report:
            from airflow_dq_provider.api.session import Access
            from airflow_dq_provider.spec.settings import Options

            platform, files = flags.pop("platform", None), named_files(flags.pop("file", ()))
            options = Options(platform=platform, files=files, query_timeout=flags.pop("query_timeout"))
            return work(names, options, Access([conn] if conn else [], None, role, warehouse), **flags)

        @functools.wraps(work)
        def callback(format_: str, **flags: Any) -> int:
            return run_command(name, format_, lambda: run(**flags))

        command = click.command(name)(click.argument("names", nargs=-1, metavar=metavar)(callback))
        for option in _CONNECTING:
            option(command)
        return command

    return decorate


def pattern_flags(command: Callable[..., Report]) -> Callable[..., Report]:
    exclude = click.option(
        "--exclude", multiple=True, metavar="X", help="Leave out what matches. It is written as --include is."
    )
    include = click.option("--include", multiple=True, metavar="X", help="Only these: NAME or SCHEMA.NAME, with *.")
    return include(exclude(command))


@tables_command("collect", "DATABASE[.SCHEMA]...")
@click.option("-o", "--output", required=True, metavar="FILE", help="The JSON file to write.")
@pattern_flags
@click.option(
    "--with",
    "parts",
    multiple=True,
    metavar="NAME",
    help="lineage, tags, policies, usage, dmfs, streamlit, profile or all.",
)
@_lookback
@click.option("--sample", default="100000", metavar="ROWS|all", help="Rows to profile in a table. By default 100000.")
@click.option("--exact-distinct", is_flag=True, help="Count distinct values, rather than estimate them.")
@click.option("--examples", default=0, metavar="N", help="Add each column's N most frequent values, unless masked.")
@click.option("--datahub", is_flag=True, help="Send the profiles to where DataHub's own command line would.")
@click.option("--datahub-conn", metavar="ID", help="Send the profiles to this Airflow connection.")
@click.option("--datahub-env", default="PROD", metavar="ENV", help="The datasets' environment. By default PROD.")
@click.option("--platform-instance", metavar="NAME", help="The datasets' platform instance in DataHub.")
def collect(names: Sequence[str], options: Options, access: Access, output: str, **flags: Any) -> Report:
    """Write Snowflake's metadata to a JSON file. It only reads."""
    from airflow_dq_provider.api import metadata
    from airflow_dq_provider.api.session import Session
    from airflow_dq_provider.collect.collection import check_writable
    from airflow_dq_provider.collect.request import read_request
    from airflow_dq_provider.datahub.profiles import dataset_settings

    access = replace(access, datahub=flags.pop("datahub"), datahub_conn=flags.pop("datahub_conn"))
    to_datahub = access.datahub or bool(access.datahub_conn)
    datasets = dataset_settings(flags.pop("datahub_env"), flags.pop("platform_instance"))
    request = read_request(names, to_datahub=to_datahub, **flags)
    check_writable(output)
    with Session.without_files(access, options) as session:
        run = metadata.collect(session, request, lambda collected: collected.write(Path(output)), datasets)
    counts = run.collected.counts()
    found = ", ".join(counted(counts[noun], noun[:-1]) for noun in ("schemas", "tables", "functions", "procedures"))
    report = Report(lines=[f"Collected {found}.", styled(f"Wrote {output}")], problems=run.collected.warnings)
    report.members = {"file": output, "counts": counts, "reported": run.reported}
    if run.datahub_error:
        report.problems, report.status = [*report.problems, Problem(None, str(run.datahub_error))], FAULT
    elif to_datahub:
        report.lines.append(f"Sent {counted(run.reported, 'profile')} to DataHub.")
    return report


@project_command("coverage")
@click.option("--in", "within", multiple=True, metavar="DB[.SCHEMA]", help="By default the databases that PATH checks.")
@_lookback
def coverage(invocation: Invocation, within: Sequence[str], lookback: str) -> Report:
    """List the tables that have no assertion, the most queried first. With --collected it needs no connection."""
    from airflow_dq_provider.api import metadata

    with invocation.open() as session:
        found, problems = metadata.coverage(session, within, lookback, invocation.collected)
    total = len(found.checked) + len(found.unchecked)
    summary = f"Checked: {len(found.checked):,} of {counted(total, 'table')} ({100 * len(found.checked) // total}%)."
    return Report(
        lines=[*_listed(found.unchecked), summary],
        members={key: [table._asdict() for table in own] for key, own in vars(found).items()},
        problems=problems,
    )


def _listed(tables: Sequence[TableCoverage]) -> list[str]:
    def figure(count: int | None) -> str:
        return "-" if count is None else f"{count:,}"

    rows = [
        (figure(t.queries), figure(t.rows), t.name if t.kind == "table" else f"{t.name} ({t.kind})") for t in tables
    ]
    heading = [("Queries", "Rows", "Without checks")] if rows else []
    return [styled(f"{queries:>9}  {count:>15}  {name}") for queries, count, name in (*heading, *rows)]
