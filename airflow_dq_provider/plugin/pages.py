"""Builds and caches each project's page, so that reloading it does not keep a warehouse running.

A page is built in a thread of its own. While a database is slow or hangs, readers are told so.
"""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Sequence
from concurrent.futures import wait
from typing import NamedTuple
from urllib.parse import urlencode

from airflow_dq_provider.api.publications import report
from airflow_dq_provider.api.session import Session
from airflow_dq_provider.model.errors import InvalidInputError
from airflow_dq_provider.model.threads import in_thread
from airflow_dq_provider.plugin.settings import Source, read_settings
from airflow_dq_provider.plugin.sources import find_source, open_session
from airflow_dq_provider.provider_info import SECTION
from airflow_dq_provider.report.page import Link, notice

log = logging.getLogger(__name__)
BROWSER_WAIT_SECONDS = 2.0
"""How long a browser is kept waiting before it is told that the page is on its way."""
GIVE_UP_SECONDS = 180.0
STATUS_SECONDS = 30.0
"""After this long, the page is shown without knowing whether its publications are in sync."""
_SLOW_SECONDS = 20
_RETRY_SECONDS = 30
_PICK_UP_SECONDS = 15
"""However short the cache, a finished page is kept this long for the browser that is coming back for it."""
_MOST_PROBLEMS = 20
_AIRFLOW_URL = ".."
"""From the page's own address, which holds under any path that Airflow is served at."""


class Answer(NamedTuple):
    status: int
    html: str


class Pages:
    def __init__(self) -> None:
        self._builds: dict[Source, _Build] = {}
        self._lock = threading.Lock()

    def get(
        self, name: str | None, assertion_id: str | None = None, *, not_before: float = 0, browser: bool = False
    ) -> Answer:
        """Return the page of the project that ``find_source`` picks.

        A cached page is not used if it was begun before ``not_before``, in epoch seconds.
        """
        try:
            settings = read_settings()
        except InvalidInputError as error:
            return Answer(500, notice("The settings have an error", [problem.message for problem in error.problems]))
        if not settings.sources:
            how = f"Set [{SECTION}] projects, or AIRFLOW__{SECTION.upper()}__PROJECTS, on the API server."
            return Answer(200, notice("No project is set up yet", [how, "It takes folders of assertion files."]))
        source = find_source(settings.sources, name, assertion_id)
        links = [
            Link(other.name, f"?{urlencode({'project': other.name})}", other is source) for other in settings.sources
        ]
        if source is None:
            known = ", ".join(link.name for link in links)
            return Answer(404, notice("There is no such project", [f"Choose from: {known}."], links))
        # Whoever follows an alert's link must not be shown a page from before the failure.
        seconds = min(settings.cache_seconds, _PICK_UP_SECONDS) if assertion_id else settings.cache_seconds
        with self._lock:
            build = self._builds.get(source)
            if build is None or build.started < not_before or build.has_expired(seconds):
                build = self._builds[source] = _Build(source, settings.days, links)
        return build.answer(BROWSER_WAIT_SECONDS if browser else GIVE_UP_SECONDS)

    def forget(self, source: Source) -> None:
        with self._lock:
            self._builds.pop(source, None)


class _Build:
    """One try at making a project's page. Requests that arrive while it runs share it."""

    def __init__(self, source: Source, days: int, links: Sequence[Link]) -> None:
        self.started = time.time()
        self._source, self._days, self._links = source, days, links
        self._session: Session | None = None
        self._ended: tuple[float, Answer] | None = None
        self._was_read = False
        self._work = in_thread(self._run, "page")

    def has_expired(self, cache_seconds: float) -> bool:
        self._give_up_if_late()
        if self._ended is None:
            return False
        ended, answer = self._ended
        seconds = cache_seconds if answer.status == 200 else min(cache_seconds, _RETRY_SECONDS)
        return time.time() - ended >= (seconds if self._was_read else max(seconds, _PICK_UP_SECONDS))

    def answer(self, seconds: float) -> Answer:
        """Wait at most this long, and return the page or a notice that it is still being made."""
        if self._ended is None:
            wait([self._work], min(seconds, self.started + GIVE_UP_SECONDS - time.time()))
            self._give_up_if_late()
        if self._ended:
            self._was_read = True
            return self._ended[1]
        waited = int(time.time() - self.started)
        lines = ["The page will appear here by itself."]
        if waited >= _SLOW_SECONDS:
            lines.append(f"It has taken {waited} seconds so far. The database may be starting, busy or unreachable.")
        return Answer(202, notice(f"Reading the history of {self._source.name}", lines, self._links, reloads=True))

    def _give_up_if_late(self) -> None:
        if self._ended is None and time.time() - self.started >= GIVE_UP_SECONDS:
            log.error("The history of %s was not read within %d seconds", self._source.name, GIVE_UP_SECONDS)
            self._ended = self.started + GIVE_UP_SECONDS, self._unreadable("The database did not answer in time.")
            if self._session:
                in_thread(self._session.cancel, "cancel")

    def _run(self) -> None:
        answer = self._make()
        self._ended, self._session = self._ended or (time.time(), answer), None

    def _make(self) -> Answer:
        try:
            with open_session(self._source) as self._session:
                return Answer(200, report(self._session, self._days, self._links, _AIRFLOW_URL, STATUS_SECONDS).html)
        except InvalidInputError as error:
            problems = [str(problem) for problem in error.errors]
            return Answer(500, notice(f"{self._source.name} cannot be shown", problems[:_MOST_PROBLEMS], self._links))
        except Exception:
            # A driver's message may hold hosts, users or secrets, and this page's viewers may have no access to
            # connections.
            log.exception("The history of %s could not be read", self._source.name)
            return self._unreadable("The API server's log has the cause.")

    def _unreadable(self, cause: str) -> Answer:
        lines = ["Until it can be read, nothing is known about the data.", cause]
        return Answer(503, notice(f"The history of {self._source.name} could not be read", lines, self._links))
