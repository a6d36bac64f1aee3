"""The DMFs of a target that has to be replaced. Ours are attached again, and anyone else's forbids it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from airflow_dq_provider.adapters.snowflake import SnowflakeAdapter
from airflow_dq_provider.dmf.compile import ddl
from airflow_dq_provider.dmf.compile.naming import assertion_hash
from airflow_dq_provider.dmf.deploy import sync
from airflow_dq_provider.dmf.deploy.associations import Association, read_attached
from airflow_dq_provider.model.assertion import Assertion
from airflow_dq_provider.model.errors import ServiceError, StatementError
from airflow_dq_provider.model.project import Project
from airflow_dq_provider.model.tables import Table
from airflow_dq_provider.outcomes.services import Services
from airflow_dq_provider.publish.records import Edition


def attached_to(warehouse: SnowflakeAdapter, table: Table, owner: str) -> list[Association]:
    try:
        return list(read_attached(warehouse, [table], owner).get(table.name, {}).values())
    except StatementError as error:
        if "Unsupported feature" in str(error):
            return []
        raise


def attach_again(
    edition: Edition, table: Table, assertions: Sequence[Assertion], project: Project, services: Services
) -> None:
    """By ``apply``, which fits them to the new columns, and only for the assertions that had one."""
    selected = tuple(assertion for assertion in assertions if assertion_hash(assertion.id) in edition.dmfs)
    if not selected:
        return
    if edition.dmf_schedule:
        services.snowflake.query(ddl.set_schedule(table, edition.dmf_schedule))
    narrowed = replace(project, selected=selected, partial="only one publication's assertions are selected")
    applied = sync.apply(narrowed, replace(services, datahub=None), sync.SyncOptions(allow_missing=True))
    if faults := [problem.message for problem in applied.problems if problem.level == "error"]:
        raise ServiceError(" ".join(faults))
