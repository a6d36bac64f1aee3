"""The commands that need only the files: validate, compile and schema."""

from __future__ import annotations

import json
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from airflow_dq_provider.cli.invocation import Invocation, project_command
from airflow_dq_provider.cli.report import Report, styled
from airflow_dq_provider.model.assertion import Assertion
from airflow_dq_provider.model.values import counted

if TYPE_CHECKING:
    from airflow_dq_provider.dmf.compile.scripts import Compiled


@project_command("validate")
def validate(invocation: Invocation) -> Report:
    """Check the files offline, and report every problem."""
    project = invocation.open("assertion or publication", offline=True).project
    listed = [
        {**a.to_json(), "type": a.type, "file": a.location.file, "line": a.location.line, "enabled": a.enabled}
        for a in project.selected
    ]
    tables = {assertion.entity.table.assumed for assertion in project.selected}
    summary = f"Valid: {counted(len(listed), 'assertion')} on {counted(len(tables), 'table')}"
    published = [
        {**p.to_json(), "file": p.location.file, "line": p.location.line} for p in project.selected_publications
    ]
    summary += f", and {counted(len(published), 'publication')}." if published else "."
    return Report(lines=[summary], members={"assertions": listed, "publications": published}, problems=project.warnings)


@project_command("compile")
@click.option("-o", "--output", default="target", metavar="FOLDER", help="Where to write. By default ./target.")
def compile_(invocation: Invocation, output: str) -> Report:
    """Write the DMFs as SQL scripts for a clean account. Offline when meta.entity_schema gives the column types."""
    from airflow_dq_provider.api import dmfs

    with invocation.open() as session:
        compiled = dmfs.compile_dmfs(session)
    report = written(compiled, Path(output))
    report.members |= {key: value for key, value in compiled.report().items() if key in ("dmfs", "in_pipeline")}
    return report


def written(compiled: Compiled, folder: Path) -> Report:
    files = [str(file) for file in compiled.write(folder)]
    counts = compiled.counts()
    summary = (
        f"Compiled {counted(counts['dmfs'], 'assertion')} on {counted(counts['tables'], 'table')}, "
        f"with {counted(counts['functions'], 'custom function')}."
    )
    lines = [
        *listed_with_reasons(IN_PIPELINE, compiled.desired.in_pipeline),
        summary,
        *(f"Wrote {file}" for file in files),
    ]
    return Report(lines=lines, members={"files": files}, problems=compiled.warnings)


IN_PIPELINE = "These have no DMF. Run them in the pipeline, with 'check':"


def listed_with_reasons(heading: str, assertions: Iterable[tuple[Assertion, str]]) -> list[str]:
    lines = [styled(f"  {assertion.entity.table} '{assertion.name}': {reason}") for assertion, reason in assertions]
    return [heading, *lines] if lines else []


@click.command()
@click.option("--settings", is_flag=True, help="Print the schema of dq.yml instead.")
def schema(settings: bool) -> None:
    """Print the JSON Schema of assertion files, for editors."""
    from airflow_dq_provider.spec.json_schema import assertions_schema, settings_schema

    click.echo(json.dumps(settings_schema() if settings else assertions_schema(), indent=2))
