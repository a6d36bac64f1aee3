"""The command ``explain``."""

from airflow_dq_provider.cli.invocation import Invocation, project_command
from airflow_dq_provider.cli.report import Report
from airflow_dq_provider.model.errors import invalid


@project_command("explain")
def explain(invocation: Invocation) -> Report:
    """Not available yet."""
    raise invalid(None, "explain is not available yet.")
