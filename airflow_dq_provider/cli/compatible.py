"""``assertions compile`` and ``assertions upsert``: DataHub's deprecated commands, with the same flags and ids."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import click

from airflow_dq_provider.cli.files import written
from airflow_dq_provider.cli.invocation import Invocation, run_command
from airflow_dq_provider.cli.report import ALL_WELL, FAULT, Report, styled
from airflow_dq_provider.model.errors import invalid
from airflow_dq_provider.model.problems import warning

_file = click.option("-f", "--file", required=True, metavar="PATH", help="The assertions.")
_format = click.option("--format", "format_", type=click.Choice(["text", "json"]), default="text")


class _UpsertByDefault(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        implied = args and args[0].startswith(("-f", "--file"))
        return super().parse_args(ctx, ["upsert", *args] if implied else args)


@click.group(cls=_UpsertByDefault)
def assertions() -> None:
    """Replace the 'datahub assertions' commands, with the same flags and ids."""


@assertions.command("compile")
@_file
@click.option("-p", "--platform", required=True, type=click.Choice(["snowflake"], case_sensitive=False))
@click.option("-o", "--output-to", default="target", metavar="FOLDER", help="Where to write. By default ./target.")
@click.option("-x", "--extras", multiple=True, metavar="KEY=VALUE", help="DMF_SCHEMA=db.schema.")
@_format
def compile_(file: str, platform: str, output_to: str, extras: Sequence[str], format_: str) -> int:
    """Write DMFs of the datahub style, whose results DataHub's Snowflake ingestion reads."""
    return run_command("compile", format_, lambda: _compile(file, Path(output_to), extras))


def _compile(file: str, folder: Path, extras: Sequence[str]) -> Report:
    from airflow_dq_provider.api import dmfs

    if malformed := [extra for extra in extras if not extra.partition("=")[2].strip()]:
        raise invalid(None, f"-x takes KEY=VALUE, not '{malformed[0]}'. Write -x DMF_SCHEMA=db.schema.")
    given = {key.strip().upper(): value for key, _, value in (extra.partition("=") for extra in extras)}
    with Invocation(file, dmf_schema=given.pop("DMF_SCHEMA", None), style="datahub").open() as session:
        if not session.project.settings.dmf_schema:
            raise invalid(None, "no schema is named to hold the DMFs. Pass -x DMF_SCHEMA=db.schema.")
        report = written(dmfs.compile_as_datahub_does(session), folder)
    report.problems = [
        *report.problems,
        *(warning(None, f"-x {key} is ignored. Only DMF_SCHEMA is used.") for key in given),
    ]
    return report


@assertions.command()
@_file
@_format
def upsert(file: str, format_: str) -> int:
    """Create or update the assertions in DataHub. Nothing is retired."""
    return run_command("upsert", format_, lambda: _upsert(file))


def _upsert(file: str) -> Report:
    from airflow_dq_provider.api import dmfs

    with Invocation(file).open() as session:
        project, done = session.project, dmfs.upsert(session)
    refusals = [problem for problem in done.problems if problem.level == "error"]
    return Report(
        lines=[styled(f"Update succeeded for urn urn:li:assertion:{own}.") for own in done.registered],
        members={"registered": done.registered},
        problems=[*project.warnings, *refusals],
        status=FAULT if refusals else ALL_WELL,
    )
