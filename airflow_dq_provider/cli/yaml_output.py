"""The output of a command that makes YAML: printed, or written to a new file."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from airflow_dq_provider.cli.report import BAD_INPUT, Report, styled
from airflow_dq_provider.model.errors import ServiceError, invalid
from airflow_dq_provider.model.problems import UnsupportedCheck
from airflow_dq_provider.model.values import counted

if TYPE_CHECKING:
    from airflow_dq_provider.spec.writing import WrittenYaml
    from airflow_dq_provider.suggest.draft import Draft

output_flag = click.option(
    "-o", "--output", metavar="FILE", help="A new file to write the YAML to, rather than print it."
)


def print_or_write(make: Callable[[], WrittenYaml | Draft], output: str | None) -> Report:
    from airflow_dq_provider.collect.collection import check_writable

    if output is not None:
        check_writable(output)
        if Path(output).is_file():
            raise invalid(None, f"{output} exists, and may hold your edits. Name another file, or delete it.")
    made = make()
    report = Report(
        lines=[made.yaml.rstrip("\n")], members={"yaml": made.yaml, "count": made.count}, problems=made.warnings
    )
    if output is not None:
        try:
            Path(output).parent.mkdir(parents=True, exist_ok=True)
            Path(output).write_text(made.yaml, encoding="utf-8")
        except OSError as error:
            raise ServiceError(f"{output} cannot be written: {error.strerror}.") from None
        report.lines = [styled(f"Wrote {counted(made.count, 'assertion')} to {output}")]
    return report


def refuse_unsupported(report: Report) -> Report:
    """Make an error of each check that was not carried over. The YAML of the others stays in the report."""
    from airflow_dq_provider.spec.imported import HOW_TO_SKIP

    if not any(isinstance(one, UnsupportedCheck) for one in report.problems):
        return report
    problems = [replace(one, level="error") if isinstance(one, UnsupportedCheck) else one for one in report.problems]
    return replace(report, problems=[*problems, HOW_TO_SKIP], status=BAD_INPUT)
