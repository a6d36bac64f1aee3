"""The commands that take stock of an account: collect and coverage."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from airflow_dq_provider.cli.invocation import Invocation, project_command, run_command
from airflow_dq_provider.cli.report import FAULT, Report, styled
from airflow_dq_provider.model.errors import ServiceError, invalid
from airflow_dq_provider.model.problems import Problem, warning
from airflow_dq_provider.model.values import counted

if TYPE_CHECKING:
    from airflow_dq_provider.adapters.snowflake import SnowflakeAdapter
    from airflow_dq_provider.collect.coverage import Covered

_lookback = click.option("--lookback", default="30 days", metavar="D", help="How far back to look. By default 30 days.")
_CONNECTING = (
    click.option("--conn", default="snowflake_default", metavar="ID", help="A connection of Airflow or Snowflake."),
    click.option("--role", metavar="NAME", help="The Snowflake role to read with."),
    click.option("--warehouse", metavar="NAME", help="The Snowflake warehouse to read with."),
    click.option("--format", "format_", type=click.Choice(["text", "json"]), default="text"),
)


def warehouse_command(name: str, metavar: str) -> Callable[[Callable[..., Report]], click.Command]:
    """A command that takes names in Snowflake rather than PATH. It connects when its first statement needs that."""

    def decorate(work: Callable[..., Report]) -> click.Command:
        @functools.wraps(work)
        def callback(format_: str, conn: str, role: str | None, warehouse: str | None, **flags: Any) -> int:
            from airflow_dq_provider.api.session import Access, Session

            with Session.without_files(Access([conn], None, role, warehouse)) as session:
                return run_command(name, format_, lambda: work(session.connections.snowflake, **flags))

        command = click.command(name)(click.argument("names", nargs=-1, required=True, metavar=metavar)(callback))
        for option in _CONNECTING:
            option(command)
        return command

    return decorate


def pattern_flags(command: Callable[..., Report]) -> Callable[..., Report]:
    exclude = click.option("--exclude", multiple=True, metavar="X", help="The same, to leave out.")
    include = click.option("--include", multiple=True, metavar="X", help="Only these: NAME or SCHEMA.NAME, with *.")
    return include(exclude(command))


@warehouse_command("collect", "DATABASE[.SCHEMA]...")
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
def collect(warehouse: SnowflakeAdapter, names: Sequence[str], output: str, **flags: Any) -> Report:
    """Write Snowflake's metadata to a JSON file. It only reads."""
    from airflow_dq_provider.collect import collecting
    from airflow_dq_provider.collect.request import read_request
    from airflow_dq_provider.datahub.connection import open_datahub
    from airflow_dq_provider.datahub.profiles import dataset_settings, send_profiles

    conn_id = flags.pop("datahub_conn")
    to_datahub = flags.pop("datahub") or bool(conn_id)
    settings = dataset_settings(flags.pop("datahub_env"), flags.pop("platform_instance"))
    request = read_request(names, to_datahub=to_datahub, **flags)
    collecting.check_writable(output)
    datahub = open_datahub(conn_id, outside_airflow=True) if to_datahub else None
    collected = collecting.collect(warehouse, request)
    collected.write(Path(output))
    counts = collected.counts()
    found = ", ".join(counted(counts[noun], noun[:-1]) for noun in ("schemas", "tables", "functions", "procedures"))
    report = Report(lines=[f"Collected {found}.", styled(f"Wrote {output}")], problems=collected.warnings)
    report.members = {"file": output, "counts": counts, "reported": 0}
    if datahub:
        with closing(datahub):
            try:
                report.members["reported"] = send_profiles(datahub, collected.document, settings)
                report.lines.append(f"Sent {counted(report.members['reported'], 'profile')} to DataHub.")
            except ServiceError as error:
                report.problems, report.status = [*report.problems, Problem(None, str(error))], FAULT
    return report


@project_command("coverage")
@click.option("--in", "within", multiple=True, metavar="DB[.SCHEMA]", help="By default the databases that PATH checks.")
@_lookback
def coverage(invocation: Invocation, within: Sequence[str], lookback: str) -> Report:
    """List the tables that have no assertion, the most queried first. With --collected it needs no connection."""
    from airflow_dq_provider.collect.coverage import measure_coverage, read_tables
    from airflow_dq_provider.collect.request import read_lookback, read_targets
    from airflow_dq_provider.spec.collected import read_collected

    session = invocation.open()
    project, targets = session.project, read_targets(within, 1, 2) if within else []
    if collected := invocation.collected:
        if read_lookback(lookback) != read_lookback("30 days"):
            raise invalid(None, "a collected file has its own look-back. Leave out --lookback, or collect again.")
        tables, problems = read_collected(collected)["tables"], []
        if not any(table.get("usage") for table in tables):
            problems = [warning(None, f"{collected} has no usage, so the largest come first. Collect --with usage.")]
    else:
        with session:
            tables, problems = read_tables(session.connections.snowflake, project, targets, read_lookback(lookback))
    found = measure_coverage(project, tables, targets)
    total = len(found.checked) + len(found.unchecked)
    summary = f"Checked: {len(found.checked):,} of {counted(total, 'table')} ({100 * len(found.checked) // total}%)."
    return Report(
        lines=[*_listed(found.unchecked), summary],
        members={key: [table._asdict() for table in own] for key, own in vars(found).items()},
        problems=[*project.warnings, *problems],
    )


def _listed(tables: Sequence[Covered]) -> list[str]:
    def figure(count: int | None) -> str:
        return "-" if count is None else f"{count:,}"

    rows = [
        (figure(t.queries), figure(t.rows), t.name if t.kind == "table" else f"{t.name} ({t.kind})") for t in tables
    ]
    heading = [("Queries", "Rows", "Without checks")] if rows else []
    return [styled(f"{queries:>9}  {count:>15}  {name}") for queries, count, name in (*heading, *rows)]
