"""The ``publish`` commands, and ``report``, whose page shows publications beside the assertions."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from airflow_dq_provider.api.session import Session
from airflow_dq_provider.outcomes.services import Run
from airflow_dq_provider.publish.overview import overview
from airflow_dq_provider.publish.publisher import PublishOptions
from airflow_dq_provider.publish.records import Attempt, attempts
from airflow_dq_provider.publish.run import PublishResult, publish
from airflow_dq_provider.publish.status import SyncStatus, statuses
from airflow_dq_provider.report.page import Link, Page, build_page


def run_publications(session: Session, run: Run, options: PublishOptions) -> PublishResult:
    return publish(session.project, session.services, options, run)


def publication_statuses(session: Session) -> list[SyncStatus]:
    return statuses(session.project.selected_publications, session.services)


def publication_history(session: Session, trigger: str | None, *, errors: bool, limit: int | None) -> list[Attempt]:
    """Return the runs, newest first. With ``errors``, only those that were blocked or failed."""
    history, publications = session.services.require_history(), session.project.selected_publications
    runs = attempts(history, publications, None if trigger or errors else limit)
    return [one for one in runs if trigger in (None, one.trigger) and (one.error or not errors)][:limit]


def report(
    session: Session,
    days: int,
    links: Sequence[Link] = (),
    airflow_url: str | None = None,
    status_seconds: float | None = None,
) -> Page:
    """``status_seconds`` is how long Snowflake may take to say whether the publications are in sync."""
    project, services = session.project, session.services
    publications = partial(overview, project, services, status_seconds)
    return build_page(project, services, publications, days=days, links=links, airflow_url=airflow_url)
