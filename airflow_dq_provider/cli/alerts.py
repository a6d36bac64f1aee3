"""The command that tries each alert route."""

from __future__ import annotations

from airflow_dq_provider.cli.invocation import Invocation, project_command
from airflow_dq_provider.cli.report import ALL_WELL, FAULT, Report, styled
from airflow_dq_provider.model.problems import Problem
from airflow_dq_provider.model.values import counted


@project_command("test-alerts")
def test_alerts(invocation: Invocation) -> Report:
    """Send a test message to each alert route in dq.yml."""
    from airflow_dq_provider.api.alerts import try_routes

    project = invocation.open(offline=True).project
    trials = try_routes(project)
    failures = [
        Problem(one.route.location, f"nothing was sent to {one.route}. {one.error}") for one in trials if one.error
    ]
    lines = [
        styled(f"{one.route.location}: sent to {one.route}, which is for {counted(one.assertions, 'assertion')}.")
        for one in trials
        if not one.error
    ]
    members = {"routes": [one.to_json() for one in trials]}
    return Report(
        lines=lines, members=members, problems=[*project.warnings, *failures], status=FAULT if failures else ALL_WELL
    )
