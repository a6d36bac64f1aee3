"""``test-alerts``."""

from __future__ import annotations

from typing import Any, NamedTuple

from airflow_dq_provider.adapters.messengers import Message, messengers_of
from airflow_dq_provider.model.errors import ServiceError, invalid
from airflow_dq_provider.model.project import Project
from airflow_dq_provider.model.routes import Route
from airflow_dq_provider.model.values import counted
from airflow_dq_provider.outcomes.alerts.plain_text import inert
from airflow_dq_provider.spec.routes import routed


class Trial(NamedTuple):
    route: Route
    assertions: int
    error: str | None = None

    def to_json(self) -> dict[str, Any]:
        route = self.route
        return {"to": str(route), "line": route.location.line, "assertions": self.assertions, "error": self.error}


def try_routes(project: Project) -> list[Trial]:
    """Send a test message to each route. Neither a table nor history is read."""
    if not project.settings.alerts:
        raise invalid(None, "dq.yml has no alert routes. Add them under 'alerts'.")
    return [_try(route, project) for route in project.settings.alerts]


def _try(route: Route, project: Project) -> Trial:
    count = sum(one.enabled for one in routed(route, project.loaded))
    name = inert(project.settings.project or "this project")
    body = f"This is a test. Alerts about {counted(count, 'assertion')} of {name} will arrive here."
    try:
        for messenger in messengers_of(route):
            messenger.send(Message("Data quality: a test", body, "info"))
    except ServiceError as error:
        return Trial(route, count, str(error))
    return Trial(route, count)
