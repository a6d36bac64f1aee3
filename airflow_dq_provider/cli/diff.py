"""The command ``diff``."""

from airflow_dq_provider.cli.invocation import Invocation, project_command
from airflow_dq_provider.cli.report import Report
from airflow_dq_provider.model.errors import invalid


@project_command("diff")
def diff(invocation: Invocation) -> Report:
    """Not available yet."""
    raise invalid(None, "diff is not available yet.")
