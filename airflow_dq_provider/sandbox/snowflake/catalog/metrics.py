"""Finds DMFs by name, and works out the schedule and the status of an association."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime

from airflow_dq_provider.sandbox.snowflake.catalog.catalog import Catalog
from airflow_dq_provider.sandbox.snowflake.catalog.namespace import Namespace
from airflow_dq_provider.sandbox.snowflake.catalog.objects import Association, CustomMetric, Metric, Table
from airflow_dq_provider.sandbox.snowflake.catalog.rights import Rights
from airflow_dq_provider.sandbox.snowflake.dmf.schedules import HOURLY, OFF, Schedule
from airflow_dq_provider.sandbox.snowflake.dmf.system import SYSTEM_METRICS, SystemMetric
from airflow_dq_provider.sandbox.snowflake.tokens import Name

EXECUTE = "EXECUTE DATA METRIC FUNCTION"


def is_usable(metric: Metric, rights: Rights) -> bool:
    return isinstance(metric, SystemMetric) or (rights.can_use_schema(metric.schema) and rights.has("USAGE", metric))


def overloads(rights: Rights, namespace: Namespace, name: Name) -> Sequence[Metric]:
    if len(name) < 3 and None in namespace[: 3 - len(name)]:
        return []
    path = namespace.qualify(name)
    if path[:2] == ("SNOWFLAKE", "CORE"):
        return SYSTEM_METRICS.get(path[2], [])
    schema = rights.find_schema(path)
    return [metric for metric in schema.metrics.get(path[2], []) if rights.can_see(metric)] if schema else []


def schedule_of(table: Table, catalog: Catalog) -> tuple[Schedule, str]:
    """Return the schedule that the table has or inherits, and the level at which it was set."""
    for schedule, level in (
        (table.schedule, "TABLE"),
        (table.schema.schedule, "SCHEMA"),
        (table.schema.database.schedule, "DATABASE"),
        (catalog.schedule, "ACCOUNT"),
    ):
        if schedule is not None:
            return schedule, level
    return HOURLY, ""


def effective_schedule(association: Association, catalog: Catalog, moment: datetime) -> Schedule:
    """Return the schedule on which the association runs at `moment`. Just after a change, that is the old one."""
    if association.previous_schedule and moment < association.previous_schedule[1]:
        return association.previous_schedule[0]
    return schedule_of(association.table, catalog)[0]


def schedule_status(association: Association, catalog: Catalog, moment: datetime) -> str:
    """Return the association's SCHEDULE_STATUS, which says whether it runs and, if not, why."""
    rights = Rights(catalog, association.runner)
    if any(table.dropped or not rights.can_read(table) for table, _ in association.arguments):
        return "SUSPENDED_TABLE_DOES_NOT_EXIST_OR_NOT_AUTHORIZED"
    if isinstance(association.metric, CustomMetric) and (
        association.metric.dropped or not is_usable(association.metric, rights)
    ):
        return "SUSPENDED_DATA_METRIC_FUNCTION_DOES_NOT_EXIST_OR_NOT_AUTHORIZED"
    if any(column not in table.columns for table, columns in association.arguments for column in columns):
        return "SUSPENDED_TABLE_COLUMN_DOES_NOT_EXIST_OR_NOT_AUTHORIZED"
    if not rights.has(EXECUTE):
        return "SUSPENDED_INSUFFICIENT_PRIVILEGE_TO_EXECUTE_DATA_METRIC_FUNCTION"
    if association.suspended:
        return "SUSPENDED_BY_USER_ACTION"
    declared = schedule_of(association.table, catalog)[0]
    if declared is OFF:
        return "SUSPENDED"
    is_current = effective_schedule(association, catalog, moment).reference == declared.reference
    return "STARTED" if is_current else "STARTED_AND_PENDING_SCHEDULE_UPDATE"
