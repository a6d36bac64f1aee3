"""The command that prints assertions as a data contract."""

from __future__ import annotations

import click

from airflow_dq_provider.cli.invocation import Invocation, project_command
from airflow_dq_provider.cli.report import Report
from airflow_dq_provider.cli.yaml_output import output_flag, print_or_write, refuse_unsupported
from airflow_dq_provider.spec.writing import WrittenYaml


@project_command("export")
@click.option("--to", required=True, type=click.Choice(["odcs"]), help="The Open Data Contract Standard.")
@output_flag
def export(invocation: Invocation, to: str, output: str | None) -> Report:
    """Print the assertions as a data contract, and list those that it cannot hold."""
    from airflow_dq_provider.spec.importers.odcs.export import exported

    def contract() -> WrittenYaml:
        with invocation.open() as session:
            return exported(session.project)

    report = print_or_write(contract, output)
    return report if invocation.skip_unsupported else refuse_unsupported(report)
