"""``cost``: how often our DMFs run, and what Snowflake has billed for their tables."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from airflow_dq_provider.adapters.snowflake import SnowflakeAdapter
from airflow_dq_provider.dmf.deploy import bindings
from airflow_dq_provider.dmf.deploy.account_state import read_account_state
from airflow_dq_provider.dmf.deploy.associations import Association
from airflow_dq_provider.dmf.deploy.copies import find_copies
from airflow_dq_provider.model.errors import StatementError
from airflow_dq_provider.model.names import ObjectName
from airflow_dq_provider.model.problems import Problem, warning
from airflow_dq_provider.model.project import Project
from airflow_dq_provider.model.values import utc_now
from airflow_dq_provider.outcomes.services import Services
from airflow_dq_provider.spec.schedules import ON_CHANGE, meaning, runs_a_day
from airflow_dq_provider.sql import quoting


@dataclass(frozen=True)
class TableCost:
    table: ObjectName
    schedule: str
    dmfs: int
    others: int
    """How many associations are not ours. Snowflake bills by table, so ``credits`` includes them."""
    runs_a_day: float | None
    """None if the DMFs run whenever the table changes."""
    credits: float | None
    copy: bool
    """Whether the DMFs were copied to this table, as by a clone, rather than applied."""

    def to_json(self) -> dict[str, Any]:
        return {**vars(self), "table": str(self.table)}


def cost(project: Project, services: Services, days: int) -> tuple[list[TableCost], list[Problem]]:
    """Return the cost of each table that has our DMFs, most expensive first, and any warnings."""
    history, warehouse, problems = services.history, services.snowflake, list(project.warnings)
    account = read_account_state(
        project, warehouse, bindings.applied_tables(history) if history and not project.partial else []
    )
    tables = [(name, list(associations.values()), False) for name, associations in account.attached.items()]
    if project.partial:
        problems.append(warning(None, f"copies on other tables were not sought: {project.partial}."))
    else:
        tables += [(copy.table.name, copy.associations, True) for copy in find_copies(account, warehouse)]
    try:
        billed = _credits(warehouse, days)
    except StatementError as error:
        advice = "They need the database role SNOWFLAKE.USAGE_VIEWER."
        problems.append(warning(None, f"credits could not be read: {error} {advice}"))
        billed = None
    costs = [
        _table_cost(name, associations, None if billed is None else billed.get(name, 0.0), copy=copy)
        for name, associations, copy in tables
        if any(association.tags for association in associations)
    ]
    return sorted(costs, key=lambda one: (-(one.credits or 0), -(one.runs_a_day or 0), one.table)), problems


def _table_cost(
    name: ObjectName, associations: Sequence[Association], billed: float | None, *, copy: bool
) -> TableCost:
    ours = [association for association in associations if association.tags]
    schedule = next((association.schedule for association in ours if association.schedule), "")
    runs = None if meaning(schedule) == ON_CHANGE else round(_count_running(ours) * runs_a_day(schedule), 2)
    return TableCost(name, schedule, len(ours), len(associations) - len(ours), runs, billed, copy)


def _count_running(associations: Iterable[Association]) -> int:
    return sum(not association.suspended_for for association in associations)


def _credits(warehouse: SnowflakeAdapter, days: int) -> dict[ObjectName, float]:
    """Return the credits billed for each table name, so that a table which is rebuilt each night counts as one."""
    rows = warehouse.query(
        "SELECT DATABASE_NAME, SCHEMA_NAME, TABLE_NAME, SUM(CREDITS_USED) AS CREDITS\n"
        "FROM SNOWFLAKE.ACCOUNT_USAGE.DATA_QUALITY_MONITORING_USAGE_HISTORY\n"
        f"WHERE START_TIME >= {quoting.moment(utc_now() - timedelta(days=days))} GROUP BY 1, 2, 3"
    )
    return {ObjectName(r["DATABASE_NAME"], r["SCHEMA_NAME"], r["TABLE_NAME"]): float(r["CREDITS"] or 0) for r in rows}
