"""The publications' statuses and runs, for the report page."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from concurrent.futures import wait
from typing import TYPE_CHECKING, Any

from airflow_dq_provider.history.store import History
from airflow_dq_provider.model.errors import DataQualityError
from airflow_dq_provider.model.project import Project
from airflow_dq_provider.model.publication import Publication
from airflow_dq_provider.model.threads import in_thread
from airflow_dq_provider.model.values import to_micros, utc_now
from airflow_dq_provider.outcomes.services import Services

if TYPE_CHECKING:
    from airflow_dq_provider.publish.records import Attempt

log = logging.getLogger(__name__)
_RUNS = 50
Json = list[dict[str, Any]]


def overview(project: Project, services: Services, seconds: float | None = None) -> tuple[Json, Json]:
    """Return the JSON of ``publish status`` and ``publish history``, the latter even if Snowflake is down.

    The page knows two more words than those commands: a state may be ``unknown``, and a run ``running``. If Snowflake
    has not answered after ``seconds``, the connections are cancelled, so read anything else first.
    """
    publications = project.selected_publications
    if not publications:
        return [], []
    from airflow_dq_provider.publish.records import attempts

    history = services.require_history()
    runs = _runs(history, attempts(history, publications, _RUNS))
    tags = {one.name: one.tags for one in publications}
    return [one | {"tags": tags[one["target"]]} for one in _statuses(publications, services, seconds)], runs


def _runs(history: History, attempts: Sequence[Attempt]) -> Json:
    """An attempt that has not ended is running if it still holds its lease. Otherwise it was cut off."""
    leases = history.current("lease").values() if any(one.ended_at is None for one in attempts) else ()
    holders = {lease.source for lease in leases if lease.at > to_micros(utc_now())}
    running = {"status": "running", "error": None}
    return [one.to_json() | (running if one.ended_at is None and one.id in holders else {}) for one in attempts]


def _statuses(publications: Sequence[Publication], services: Services, seconds: float | None) -> Json:
    from airflow_dq_provider.publish.status import statuses

    asked = in_thread(lambda: statuses(publications, services), "status")
    if wait([asked], seconds).done:
        try:
            return [status.to_json() for status in asked.result()]
        except DataQualityError as error:
            # A driver's message may name hosts and users, which is for the log alone.
            log.warning("The status of the publications could not be read: %s", error)
            reason = "Snowflake could not be asked whether it is up to date"
    else:
        in_thread(services.connections.cancel, "cancel")
        reason = "Snowflake did not say in time whether it is up to date"
    return [{**one.to_json(), "state": "unknown", "reasons": [reason]} for one in publications]
