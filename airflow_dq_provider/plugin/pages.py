"""Builds and caches each project's page, so that reloading it does not keep a warehouse running."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Sequence
from typing import NamedTuple
from urllib.parse import urlencode

from airflow_dq_provider.api.publications import report
from airflow_dq_provider.api.session import Access, Session
from airflow_dq_provider.model.errors import InvalidInputError
from airflow_dq_provider.plugin.settings import Source, read_settings
from airflow_dq_provider.provider_info import SECTION
from airflow_dq_provider.report.page import Link, notice
from airflow_dq_provider.spec.settings import Options

log = logging.getLogger(__name__)
_RETRY_SECONDS = 30
_MOST_PROBLEMS = 20


class Answer(NamedTuple):
    status: int
    html: str


class Pages:
    def __init__(self) -> None:
        self._cache: dict[Source, tuple[float, Answer]] = {}
        self._locks: dict[Source, threading.Lock] = {}

    def get(self, name: str | None) -> Answer:
        """Return the named project's page, or the first project's if ``name`` is None."""
        try:
            settings = read_settings()
        except InvalidInputError as error:
            return Answer(500, notice("The settings need mending", [problem.message for problem in error.problems]))
        if not settings.sources:
            how = f"Set [{SECTION}] projects, or AIRFLOW__{SECTION.upper()}__PROJECTS, on the API server."
            return Answer(200, notice("No project is set up yet", [how, "It takes folders of assertion files."]))
        source = next((source for source in settings.sources if name in (None, source.name)), None)
        links = [
            Link(other.name, f"?{urlencode({'project': other.name})}", other is source) for other in settings.sources
        ]
        if source is None:
            known = ", ".join(link.name for link in links)
            return Answer(404, notice("There is no such project", [f"Choose from: {known}."], links))
        # Requests that arrive together share one build.
        with self._locks.setdefault(source, threading.Lock()):
            if source not in self._cache or time.monotonic() >= self._cache[source][0]:
                answer = _build(source, settings.days, links)
                seconds = min(
                    settings.cache_seconds, settings.cache_seconds if answer.status == 200 else _RETRY_SECONDS
                )
                self._cache[source] = time.monotonic() + seconds, answer
            return self._cache[source][1]


def _build(source: Source, days: int, links: Sequence[Link]) -> Answer:
    try:
        options = Options(source.dmf_schema, source.project, source.style, source.env)
        access = Access(
            (), source.snowflake_conn_id, source.role, source.warehouse, source.history_conn_id, task="page"
        )
        with Session.open(source.path, options, access) as session:
            return Answer(200, report(session, days, links).html)
    except InvalidInputError as error:
        problems = [str(problem) for problem in error.problems if problem.level == "error"]
        return Answer(500, notice(f"{source.name} cannot be shown", problems[:_MOST_PROBLEMS], links))
    except Exception:
        # A driver's message may hold hosts, users or secrets, and this page's viewers may have no access to
        # connections.
        log.exception("The history of %s could not be read", source.name)
        lines = ["Nothing is known about the data until it can be.", "The API server's log has the cause."]
        return Answer(503, notice(f"The history of {source.name} could not be read", lines, links))
