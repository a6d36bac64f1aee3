"""Groups the assertions that run in the pipeline, and the publications, by schedule."""

from __future__ import annotations

import re

from airflow_dq_provider.model.assertion import Assertion
from airflow_dq_provider.model.cron import expand
from airflow_dq_provider.model.project import Project
from airflow_dq_provider.model.publication import Publication
from airflow_dq_provider.model.schedule import Schedule
from airflow_dq_provider.model.values import describe_duration, digest
from airflow_dq_provider.spec.placement import place

_HOURLY = Schedule("cron", "0 * * * *")


def by_schedule(project: Project) -> dict[str, tuple[Schedule, list[Assertion]]]:
    """Return the assertions that run in the pipeline, with their schedule, by the schedule's name."""
    in_pipeline = place(project.loaded, project.settings.style).in_pipeline
    groups: dict[str, tuple[Schedule, list[Assertion]]] = {}
    for assertion in (assertion for assertion in project.assertions if assertion.id in in_pipeline):
        name, schedule = named(assertion.schedule)
        groups.setdefault(name, (schedule, []))[1].append(assertion)
    return groups


def publications_by_schedule(project: Project) -> dict[str, tuple[Schedule, list[Publication]]]:
    """Return the publications by their schedule's name. Those without a schedule are left to the user's own DAGs."""
    groups: dict[str, tuple[Schedule, list[Publication]]] = {}
    for publication in (publication for publication in project.selected_publications if publication.schedule):
        name, schedule = named(publication.schedule)
        groups.setdefault(name, (schedule, []))[1].append(publication)
    return groups


def named(schedule: Schedule | None) -> tuple[str, Schedule]:
    """Return a schedule's name and the schedule to run on.

    The name goes into a DAG's id, so it depends only on what the schedule means. An on-change schedule becomes hourly,
    because a check that ran only after a change would never notice that loads have stopped.
    """
    if schedule is None or schedule.kind == "on_table_change" or schedule.seconds == 3600:
        return "hourly", _HOURLY
    if schedule.kind == "manual":
        return "manual", Schedule("manual")
    if schedule.kind == "interval":
        return "every_" + re.sub(r"\W+", "_", describe_duration(schedule.seconds)), Schedule(
            "interval", seconds=schedule.seconds
        )
    minutes, hours, *days = fields = expand(schedule.cron)
    if (fields, schedule.timezone) == (expand(_HOURLY.cron), "UTC"):
        return "hourly", _HOURLY
    once = len(minutes) == len(hours) == 1 and "*" not in (*minutes, *hours)
    label = f"at_{hours[0]:02}{minutes[0]:02}" if once else "cron"
    meaning = digest(*(",".join(map(str, field)) for field in (minutes, hours, *days)), schedule.timezone, length=6)
    return f"{label}_{meaning.lower()}", schedule
