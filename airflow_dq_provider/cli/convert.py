"""The command that prints the checks of other tools as our YAML."""

from __future__ import annotations

from dataclasses import replace

from airflow_dq_provider.cli.invocation import Invocation, project_command
from airflow_dq_provider.cli.report import Report
from airflow_dq_provider.cli.yaml_output import output_flag, print_or_write, refuse_unsupported
from airflow_dq_provider.model.errors import invalid
from airflow_dq_provider.spec.importers.registry import IMPORTERS


@project_command("convert")
@output_flag
def convert(invocation: Invocation, output: str | None) -> Report:
    """Print dbt tests, Soda checks or ODCS contracts as assertions that give the same results."""
    from airflow_dq_provider.spec.conversion import converted

    if not invocation.from_format:
        *others, last = (f"--from {name}" for name in IMPORTERS)
        raise invalid(None, f"convert needs the format of PATH. Pass {', '.join(others)} or {last}.")
    # What can be carried over is worth having even if something cannot, so the exit status alone says so.
    lenient = replace(invocation, skip_unsupported=True)
    report = print_or_write(lambda: converted(lenient.open(offline=True).project), output)
    return report if invocation.skip_unsupported else refuse_unsupported(report)
