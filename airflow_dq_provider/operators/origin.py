"""Describes the running task for history and for alerts, with the addresses of its log and of the page."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING

import airflow
from airflow.providers.common.compat.sdk import conf

from airflow_dq_provider.model.routes import Origin
from airflow_dq_provider.model.values import digest
from airflow_dq_provider.outcomes.services import Run, TaskRun
from airflow_dq_provider.provider_info import SECTION

if TYPE_CHECKING:
    from airflow.providers.common.compat.sdk import BaseOperator, Context

_WHAT_IS_CHECKED = (
    *("path", "select", "exclude", "files", "variables", "default_schema"),
    *("conn_id", "snowflake_conn_id", "role"),
)


def task_run_of(context: Context) -> TaskRun:
    ti = context["ti"]
    return TaskRun(ti.dag_id, ti.task_id, ti.run_id, -1 if ti.map_index is None else ti.map_index)


def origin_of(operator: BaseOperator, context: Context, run: Run) -> Origin:
    """A mapped task is known by what it checks, since another run may give its index to another table."""
    ti, reader = context["ti"], run.reader
    if is_mapped := task_run_of(context).map_index >= 0:
        arguments = json.dumps([getattr(operator, name) for name in _WHAT_IS_CHECKED], default=str, sort_keys=True)
        reader = f"task:{ti.dag_id}/{ti.task_id}[{digest(arguments)}]"
    may_retry = getattr(ti, "try_number", 1) <= getattr(ti, "max_tries", 0)
    name = f"the task {ti.dag_id}.{ti.task_id}"
    return Origin(reader, run.id, name, getattr(ti, "log_url", None), _page_url(), may_retry, is_mapped)


def _page_url() -> str | None:
    """Return the page's address, if this Airflow shows the page and knows its own address."""
    if airflow.__version__.startswith("2.") or not conf.get(SECTION, "projects", fallback=None):
        return None
    base = conf.get("api", "base_url", fallback=None) or ""
    return f"{base.rstrip('/')}/data-quality/" if base.startswith(("http://", "https://")) else None
