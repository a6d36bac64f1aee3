"""Builds a DAG for each schedule of the assertions that run as queries, and for each schedule of the publications."""

from __future__ import annotations

import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pendulum
from airflow.providers.common.compat.sdk import DAG, Asset

from airflow_dq_provider.operators import CheckAssertionsOperator, PublishOperator

if TYPE_CHECKING:
    from airflow_dq_provider.model.project import Project
    from airflow_dq_provider.model.publication import Publication
    from airflow_dq_provider.model.schedule import Schedule

_LOAD_ARGUMENTS = (
    *("dmf_schema", "project", "style", "env", "platform"),
    *("from_format", "default_schema", "variables", "skip_unsupported"),
)
_CHECK_ARGUMENTS = ("conn_id", "platform", "files", "partition", "now", "no_record", "deferrable", "poll_interval")
_PUBLISH_ARGUMENTS = ("message", "republish", "adopt")


class ScheduledCheckOperator(CheckAssertionsOperator):
    """Internal.

    Checks one schedule's assertions, chosen at run time to include those added since the DAG was parsed.
    """

    def __init__(self, *, schedule_name: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.schedule_name = schedule_name

    def _load(self) -> Project:
        from airflow_dq_provider.model.problems import Location, warning
        from airflow_dq_provider.spec.monitor_schedules import by_schedule

        project = super()._load()
        _, assertions = by_schedule(project).get(self.schedule_name, (None, ()))
        if not assertions:
            message = f"no assertion has the schedule {self.schedule_name} any longer, so nothing is checked."
            project = replace(project, warnings=(*project.warnings, warning(Location(str(self.path)), message)))
        return replace(project, selected=tuple(assertions), partial="only one schedule's assertions are selected")


class ScheduledPublishOperator(PublishOperator):
    """Internal. Publishes exactly one target by name, where a ``select`` pattern could match several."""

    def __init__(self, *, target: str, **kwargs: Any) -> None:
        self.target = target
        super().__init__(**kwargs)

    def _outlet(self) -> Any:
        return Asset(self.target)

    def _load(self) -> Project:
        from airflow_dq_provider.model.errors import invalid

        project = super()._load()
        selected = tuple(publication for publication in project.publications if publication.name == self.target)
        if not selected:
            raise invalid(None, f"the files no longer publish {self.target}.")
        return replace(project, selected_publications=selected)


def monitor_dags(
    path: str | Path,
    *,
    dag_id_prefix: str | None = None,
    dag_kwargs: Mapping[str, Any] | None = None,
    select: str | Sequence[str] | None = None,
    exclude: str | Sequence[str] | None = None,
    **arguments: Any,
) -> list[DAG]:
    """DAGs that check, on their own schedules, the assertions that run in the pipeline, and DAGs that publish.

    It reads the files while the DAG file is parsed, so bad ones show as an import error.

    :param path: A YAML file or a folder of them, relative to the calling file's folder.
    :param dag_id_prefix: By default ``dq_<project>``, with the environment if there is one.
    :param dag_kwargs: For each DAG, such as ``tags`` or ``default_args``.
    :param arguments: For each task, such as ``datahub_conn_id``, ``env`` or ``on_failure_callback``.
    """
    from airflow_dq_provider.model.values import counted
    from airflow_dq_provider.spec.flags import many
    from airflow_dq_provider.spec.loader import load_project
    from airflow_dq_provider.spec.monitor_schedules import by_schedule, publications_by_schedule
    from airflow_dq_provider.spec.settings import Options

    located = Path(sys._getframe(1).f_globals.get("__file__", "dag.py")).parent / path
    options = Options(
        select=many(select),
        exclude=many(exclude),
        **{key: arguments[key] for key in arguments.keys() & _LOAD_ARGUMENTS},
        files=arguments.get("files") or {},
    )
    project = load_project(located, options, "assertion or publication")
    named = ["dq", project.settings.project or located.resolve().stem, project.settings.env]
    prefix = dag_id_prefix or re.sub(r"[^\w.-]+", "_", "_".join(filter(None, named)))
    dags = []
    for name, (schedule, assertions) in by_schedule(project).items():
        with _dag(f"{prefix}_{name}", schedule, f"Checks {len(assertions)} assertions", dag_kwargs) as dag:
            ScheduledCheckOperator(
                task_id="check",
                schedule_name=name,
                path=located.absolute(),
                select=select,
                exclude=exclude,
                **{key: value for key, value in arguments.items() if key not in _PUBLISH_ARGUMENTS},
            )
        dags.append(dag)
    for name, (schedule, publications) in publications_by_schedule(project).items():
        description = f"Publishes {counted(len(publications), 'target')}"
        with _dag(f"{prefix}_publish_{name}", schedule, description, dag_kwargs) as dag:
            _publishing_tasks(publications, project, {**arguments, "path": located.absolute()})
        dags.append(dag)
    return dags


def _publishing_tasks(publications: Sequence[Publication], project: Project, arguments: Mapping[str, Any]) -> None:
    """Add a task for each publication, so that a blocked one holds up only its own asset and those that read it."""
    from airflow_dq_provider.model.publication import upstreams
    from airflow_dq_provider.model.values import digest

    shared = {key: value for key, value in arguments.items() if key not in _CHECK_ARGUMENTS}
    tasks = {}
    for publication in publications:
        name = publication.name
        plain = re.sub(r"[^\w.-]+", "_", name, flags=re.ASCII)
        tasks[publication.target] = ScheduledPublishOperator(
            task_id=name if plain == name else f"{plain}_{digest(name, length=6).lower()}",
            target=name,
            **shared,
        )
    reads = upstreams(project.publications)
    for target, task in tasks.items():
        before = reads[target] & tasks.keys()
        task.set_upstream([tasks[read] for read in sorted(before.difference(*(reads[one] for one in before)))])


def _dag(dag_id: str, schedule: Schedule, description: str, overrides: Mapping[str, Any] | None) -> DAG:
    from airflow_dq_provider.model.cron import for_croniter

    settings: dict[str, Any] = {
        "schedule": for_croniter(schedule.cron)
        if schedule.cron
        else timedelta(seconds=float(schedule.seconds)) or None,
        "start_date": pendulum.datetime(2024, 1, 1, tz=schedule.timezone),  # Airflow reads the cron in this zone.
        "catchup": False,
        "max_active_runs": 1,
        "description": description,
        "tags": ["data-quality"],
    }
    return DAG(dag_id, **settings | dict(overrides or {}))
