"""The command ``quarantine``."""

from airflow_dq_provider.cli.invocation import Invocation, project_command
from airflow_dq_provider.cli.report import Report
from airflow_dq_provider.model.errors import invalid


@project_command("quarantine")
def quarantine(invocation: Invocation) -> Report:
    """Not available yet."""
    raise invalid(None, "quarantine is not available yet.")
