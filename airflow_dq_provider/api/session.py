"""Opens a run: its project, and the connections, history and DataHub that go with it."""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence
from contextlib import closing, nullcontext, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from airflow_dq_provider.model import urls
from airflow_dq_provider.model.assertion import ComparisonAssertion
from airflow_dq_provider.model.errors import CancelledError, DataQualityError, InvalidInputError, ServiceError, invalid
from airflow_dq_provider.model.problems import warning
from airflow_dq_provider.model.project import Project, Settings
from airflow_dq_provider.model.routes import Origin
from airflow_dq_provider.spec.arguments import project_of
from airflow_dq_provider.spec.loader import Subject, load_entries, load_project
from airflow_dq_provider.spec.settings import Options, settings_of

if TYPE_CHECKING:
    from airflow_dq_provider.adapters.connections import Connections
    from airflow_dq_provider.history.store import History
    from airflow_dq_provider.model.assertion import Assertion
    from airflow_dq_provider.outcomes.alerts.alerter import Alerter
    from airflow_dq_provider.outcomes.services import Services, TaskRun
    from airflow_dq_provider.spec.wildcards import Matches

log = logging.getLogger(__name__)
Source = str | PathLike[str] | Sequence[Mapping[str, Any]]
"""A YAML file or a folder of them, or the entries of an ``assertions`` list."""


@dataclass(frozen=True)
class Access:
    """How a caller says to connect. It wins over ``dq.yml``."""

    conn: Sequence[str] = field(default=(), repr=False)
    snowflake_conn_id: str | None = None
    role: str | None = None
    warehouse: str | None = None
    history_conn: str | None = field(default=None, repr=False)
    datahub: bool = False
    datahub_conn: str | None = None
    task: str | None = None
    """The Airflow task or component that is running. Without one, Snowflake's and DataHub's own settings count too."""
    task_run: TaskRun | None = None
    alerts_from: Origin | None = None
    """The task or the command that sends alerts, if the run is to send them."""


def load(source: Source, options: Options, subject: Subject = "assertion", access: Access | None = None) -> Project:
    """Read the assertions. A relative path is from ``options.folder``.

    With ``access``, it connects if an entity has a wildcard, to list the tables that match.
    """
    find = _TableFinder(access, options.folder) if access else None
    if not isinstance(source, (str, PathLike)):
        return load_entries(source, options, find)
    if not str(source).strip():
        raise invalid(None, "the path is empty. Give a YAML file or a folder.")
    try:
        return load_project(options.folder / source, options, subject, find)
    except ServiceError:
        with find.session if find and find.session else nullcontext():  # Leaving it tells the routes of the fault.
            raise


@dataclass
class _TableFinder:
    """Lists the tables that wildcards match. Its session knows the routes, in case the project then fails to load."""

    access: Access
    folder: Path
    session: Session | None = None

    def __call__(self, settings: Settings, assertions: Sequence[Assertion]) -> list[Matches]:
        from airflow_dq_provider.api.wildcards import find_matches

        patterns = tuple(assertions)
        project = Project(settings, patterns, patterns, "its tables are being listed")
        self.session = Session(project, self.access, self.folder)
        with closing(self.session.connections) as connections:
            return find_matches(connections, assertions)


def load_freshness(
    entity: Any,
    keys: Mapping[str, Any],
    reader: str,
    options: Options,
    access: Access,
    *,
    given_window: bool = False,
    wildcards: bool = False,
) -> Project:
    """Read the arguments of a sensor or a trigger as freshness assertions. One connection implies their platform."""
    plain = not any(str(one).startswith("urn:") for one in ([entity] if isinstance(entity, str) else entity))
    if plain and not keys.get("platform"):
        options = replace(options, platform=Session.without_files(access).connections.implied_platform())
    find = _TableFinder(access, options.folder) if wildcards else None
    return project_of(entity, keys, reader, options, given_window=given_window, find=find)


class Session:
    """Use it in a ``with`` block. Nothing is opened before it is needed, so bad files are reported first."""

    def __init__(self, project: Project, access: Access, folder: Path = Path()) -> None:
        """``folder`` is what the paths of database files in ``access`` are relative to."""
        if access.alerts_from and not access.task and not project.settings.alerts:
            unrouted = warning(None, "no alert can be sent, because dq.yml has no routes. Add them under 'alerts'.")
            project = replace(project, warnings=(*project.warnings, unrouted))
        self.project, self.access, self.folder = project, access, folder

    @classmethod
    def open(
        cls, source: Source, options: Options, access: Access, subject: Subject = "assertion", *, offline: bool = False
    ) -> Session:
        return cls(load(source, options, subject, None if offline else access), access, options.folder)

    @classmethod
    def without_files(cls, access: Access, options: Options | None = None) -> Session:
        """For a command that is given tables rather than assertions."""
        options = options or Options()
        return cls(Project(settings_of(options), (), (), "it has no files"), access, options.folder)

    def __enter__(self) -> Session:
        return self

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        try:
            if isinstance(error, (ServiceError, InvalidInputError)) and not isinstance(error, CancelledError):
                with suppress(InvalidInputError):  # The mistake may be in how history is set up.
                    self.alert_of_fault(error, final=isinstance(error, InvalidInputError))
        finally:
            if "services" in vars(self):
                self.services.close()
            elif "connections" in vars(self):
                self.connections.close()

    def alert_of_fault(self, error: DataQualityError, *, final: bool = False) -> None:
        """Tell the routes that the run ended without results, unless its alerts have gone already.

        ``final`` says that the task will not be retried, however many tries it has left.
        """
        if self.access.alerts_from and self.project.settings.alerts and self.services.alerter:
            from airflow_dq_provider.outcomes.alerts.alerter import Findings

            # A long message is cut short, so warnings must not take the place of what stopped the run.
            fault = "\n".join(map(str, error.errors)) if isinstance(error, InvalidInputError) else str(error)
            for problem in self.services.alerter.send(Findings(fault=fault, ends_in_fault=not final)).problems:
                log.warning("%s", problem)

    def cancel(self) -> None:
        """Stop the running statements. It may be called from a signal handler or another thread."""
        if "connections" in vars(self):
            self.connections.cancel()

    @cached_property
    def connections(self) -> Connections:
        from airflow_dq_provider.adapters.base import QueryTag
        from airflow_dq_provider.adapters.connections import Connections

        access, settings = self.access, self.project.settings
        return Connections(
            [urls.with_absolute_path(conn, self.folder) for conn in access.conn],
            access.snowflake_conn_id,
            access.role,
            access.warehouse,
            access.datahub_conn,
            settings.connections,
            settings.files,
            settings.query_timeout,
            QueryTag(settings.project, access.task),
            outside_airflow=access.task is None,
        )

    def checked_connections(self) -> Connections:
        """The connections, once it is known that each given one is needed."""
        if self.project.loaded:
            loaded = self.project.loaded
            other_sides = (one.theirs for one in loaded if isinstance(one, ComparisonAssertion))
            self.connections.check_needed(assertion.entity.platform for assertion in (*loaded, *other_sides))
        return self.connections

    @cached_property
    def services(self) -> Services:
        from airflow_dq_provider.outcomes.services import Services

        connections, history, datahub = self.checked_connections(), self._history(), None
        if self.access.datahub or self.access.datahub_conn:
            from airflow_dq_provider.datahub.connection import open_datahub

            datahub = open_datahub(self.access.datahub_conn, outside_airflow=self.connections.outside_airflow)
        return Services(connections, history, datahub, task_run=self.access.task_run, alerter=self._alerter(history))

    def _alerter(self, history: History | None) -> Alerter | None:
        origin, routes = self.access.alerts_from, self.project.settings.alerts
        if not (origin and routes):
            return None
        from airflow_dq_provider.outcomes.alerts.alerter import Alerter
        from airflow_dq_provider.outcomes.services import HISTORY_ADVICE

        if history is None:
            raise invalid(routes[0].location, f"alerts need a history, to know what is new. {HISTORY_ADVICE}")
        return Alerter(self.project, history, origin)

    def _history(self) -> History | None:
        from airflow_dq_provider.history import databases
        from airflow_dq_provider.history.store import History

        settings, given = self.project.settings, self.access.history_conn
        if conn := urls.history_conn(given, self.folder) if given else settings.history:
            return History(databases.open_history_database(conn, self.connections), settings.owner)
        if settings.dmf_schema:
            return History(databases.in_dmf_schema(self.connections, settings.dmf_schema), settings.owner)
        return None
