"""The DMFs of a target that has to be replaced. We attach ours again, and never discard anyone else's."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from airflow_dq_provider.adapters.snowflake import SnowflakeAdapter
from airflow_dq_provider.adapters.snowflake.refusals import is_unsupported
from airflow_dq_provider.dmf.compile import ddl
from airflow_dq_provider.dmf.compile.naming import assertion_hash
from airflow_dq_provider.dmf.deploy import sync
from airflow_dq_provider.dmf.deploy.associations import Association, read_attached
from airflow_dq_provider.model.assertion import Assertion
from airflow_dq_provider.model.errors import ServiceError, StatementError
from airflow_dq_provider.model.project import Project
from airflow_dq_provider.model.tables import Table
from airflow_dq_provider.outcomes.services import Services
from airflow_dq_provider.publish.records import Version


def attached_to(warehouse: SnowflakeAdapter, table: Table, owner: str) -> list[Association]:
    try:
        return list(read_attached(warehouse, [table], owner).get(table.name, {}).values())
    except StatementError as error:
        if is_unsupported(error):
            return []
        raise


def can_be_restored(association: Association) -> bool:
    """Whether a DMF comes back after its table is replaced. Ours do, and so do those added to a whole schema."""
    if association.from_schema:
        return len(association.tags) == len(association.expectations)
    return association.ours_alone


def attach_again(
    version: Version, table: Table, assertions: Sequence[Assertion], project: Project, services: Services
) -> None:
    """Run ``apply``, which fits DMFs to the new columns, for only those assertions that had one before the swap."""
    selected = tuple(assertion for assertion in assertions if assertion_hash(assertion.id) in version.dmfs)
    if not selected:
        return
    if version.dmf_schedule:
        services.snowflake.query(ddl.set_schedule(table, version.dmf_schedule))
    narrowed = replace(project, selected=selected, partial="only one publication's assertions are selected")
    applied = sync.apply(narrowed, replace(services, datahub=None), sync.SyncOptions(allow_missing=True))
    if faults := [problem.message for problem in applied.problems if problem.level == "error"]:
        raise ServiceError(" ".join(faults))
