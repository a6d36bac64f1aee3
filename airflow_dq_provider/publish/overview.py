"""The publications' statuses and runs, for the report page."""

from __future__ import annotations

import logging
from typing import Any

from airflow_dq_provider.model.errors import DataQualityError
from airflow_dq_provider.model.project import Project
from airflow_dq_provider.outcomes.services import Services

log = logging.getLogger(__name__)
_RUNS = 50


def overview(project: Project, services: Services) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """Return the JSON of ``publish status`` and ``publish history``, the latter even if Snowflake is down."""
    publications = project.selected_publications
    if not publications:
        return [], []
    from airflow_dq_provider.publish.records import attempts
    from airflow_dq_provider.publish.status import SyncStatus, statuses

    runs = attempts(services.require_history(), publications, _RUNS)
    try:
        states = statuses(publications, services)
    except DataQualityError as error:
        # A driver's message may name hosts and users, which is for the log alone.
        log.warning("The status of the publications could not be read: %s", error)
        states = [
            SyncStatus(one, "out_of_sync", ("Snowflake could not be asked, so nothing is known",))
            for one in publications
        ]
    return [status.to_json() for status in states], [run.to_json() for run in runs]
