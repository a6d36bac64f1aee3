"""``doctor``: finds what would stop a project from running, and the GRANT statements that would fix it."""

from __future__ import annotations

from dataclasses import dataclass, field

from airflow_dq_provider.adapters.snowflake import SnowflakeAdapter
from airflow_dq_provider.adapters.snowflake.grants import Grants
from airflow_dq_provider.diagnose.project_needs import FUTURE_DMFS, ProjectNeeds
from airflow_dq_provider.diagnose.required_grants import RequiredGrant
from airflow_dq_provider.dmf.deploy.error_messages import with_advice
from airflow_dq_provider.model.errors import InvalidInputError, ServiceError, StatementError
from airflow_dq_provider.model.problems import Problem
from airflow_dq_provider.model.project import Project
from airflow_dq_provider.outcomes.services import Services


@dataclass
class Diagnosis:
    passed_checks: list[str] = field(default_factory=list)
    """A sentence for each check that passed."""
    missing: list[RequiredGrant] = field(default_factory=list)
    unverified: list[RequiredGrant] = field(default_factory=list)
    """Grants needed by roles whose grants we are not allowed to read."""
    problems: list[Problem] = field(default_factory=list)


def diagnose(project: Project, services: Services, reader_role: str | None) -> Diagnosis:
    """Check the connections and the grants, without changing anything.

    The session's role is assumed to deploy, to publish and, without ``reader_role``, to read results.
    """
    diagnosis = Diagnosis(problems=list(project.warnings))
    _check_datahub(services, diagnosis)
    needs = ProjectNeeds(project, services)
    diagnosis.passed_checks.append(f"Connected to Snowflake as {needs.deployer}.")
    if needs.with_dmfs:
        try:
            require_dmfs(services.snowflake)
            diagnosis.passed_checks.append("The account has Data Metric Functions.")
        except StatementError as error:
            diagnosis.problems.append(Problem(None, with_advice(str(error))))
    grants, schema = Grants(services.snowflake), project.settings.dmf_schema
    future = grants.future_dmf_users(schema) if schema else set()
    listed: set[str] = set()
    held_by_role = {}
    of_reader = needs.of_reader(reader_role or needs.deployer)
    for need in (*needs.of_deployer(), *needs.of_publisher(), *needs.of_runners(), *of_reader):
        if need.role not in held_by_role:
            held_by_role[need.role] = grants.held_by(need.role)
        held = held_by_role[need.role]
        # Whoever holds the deploying role will own the functions that it makes.
        met = held.roles & {*future, (needs.deployer,)} if need.keyword == FUTURE_DMFS else held.has(need.privilege)
        if not met and need.statement not in listed:
            listed.add(need.statement)
            (diagnosis.missing if held.complete else diagnosis.unverified).append(need)
    diagnosis.problems += needs.warnings()
    return diagnosis


def require_dmfs(warehouse: SnowflakeAdapter) -> None:
    """Raise Snowflake's own error if the account's edition has no DMFs."""
    warehouse.query("SHOW DATA METRIC FUNCTIONS LIKE 'ROW_COUNT' IN SCHEMA SNOWFLAKE.CORE")


def _check_datahub(services: Services, diagnosis: Diagnosis) -> None:
    try:
        client = services.catalog
        diagnosis.passed_checks.append(f"DataHub at {client.address} accepts the token, as {client.whoami()}.")
    except InvalidInputError as error:
        diagnosis.passed_checks.append(f"No DataHub was tried: {error}")
    except ServiceError as error:
        diagnosis.problems.append(Problem(None, str(error)))
