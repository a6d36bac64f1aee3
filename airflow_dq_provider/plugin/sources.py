"""Finds the project that a link means, and opens it."""

from __future__ import annotations

from collections.abc import Sequence

from airflow_dq_provider.api.session import Access, Session, load
from airflow_dq_provider.model.errors import InvalidInputError
from airflow_dq_provider.model.project import Project
from airflow_dq_provider.plugin.settings import Source
from airflow_dq_provider.spec.settings import Options


def open_session(source: Source) -> Session:
    access = Access((), source.snowflake_conn_id, source.role, source.warehouse, source.history_conn_id, task="page")
    return Session.open(source.path, _options(source), access)


def find_source(sources: Sequence[Source], name: str | None, assertion_id: str | None = None) -> Source | None:
    """Return the source that has this name on the page, or as the ``project`` of its dq.yml. Without one, the first.

    Where several fit, as two environments of one project do, one that has the assertion is preferred.
    """
    named = [source for source in sources if name in (None, source.name)]
    if named and (assertion_id is None or len(sources) == 1):
        return named[0]
    projects = {source: project for source in sources if (project := _read_files(source))}
    fitting = [*named, *(source for source, project in projects.items() if name in _names(project))]
    holding = [own for own in fitting if own in projects and any(a.id == assertion_id for a in projects[own].loaded)]
    return next(iter(holding or fitting), None)


def _names(project: Project) -> set[str | None]:
    """An alert from an environment links to the project's name and the environment's, as in ``shop dev``."""
    settings = project.settings
    return {settings.project, f"{settings.project} {settings.env}"} if settings.env else {settings.project}


def _read_files(source: Source) -> Project | None:
    try:
        return load(source.path, _options(source))
    except InvalidInputError:
        return None  # Its own page says what is wrong.


def _options(source: Source) -> Options:
    return Options(source.dmf_schema, source.project, source.style, source.env)
