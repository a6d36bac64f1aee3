"""``history prune`` and ``history copy``."""

from __future__ import annotations

from contextlib import closing
from datetime import timedelta

from airflow_dq_provider.api.session import Session
from airflow_dq_provider.history import databases
from airflow_dq_provider.history.copying import Copied, copy_history
from airflow_dq_provider.history.spans import read_spans
from airflow_dq_provider.history.store import History
from airflow_dq_provider.model import urls
from airflow_dq_provider.model.errors import invalid
from airflow_dq_provider.outcomes import retention
from airflow_dq_provider.outcomes.retention import Pruned

DMF_SCHEMA = "dmf_schema"
"""Stands for the project's DMF schema, where a connection is expected."""


def prune(session: Session, keep: timedelta | None = None, *, drop_unsent: bool = False) -> Pruned:
    """Delete what is older than ``keep``, or else ``keep_history``. With neither, nothing is deleted."""
    seconds = session.project.settings.keep_history
    if keep is None and seconds is None:
        return Pruned()
    history = session.services.require_history()
    return retention.prune(session.project, history, keep or timedelta(seconds=seconds or 0), drop_unsent=drop_unsent)


def copy(session: Session, to: str) -> Copied:
    """Copy the project's history. ``to``, and the session's ``history_conn`` too, may be ``DMF_SCHEMA``."""
    given, settings = session.access.history_conn, session.project.settings
    source = _open(session, DMF_SCHEMA) if given == DMF_SCHEMA else session.services.require_history()
    origin = urls.history_conn(given, session.folder) if given else settings.history or DMF_SCHEMA
    destination = urls.history_conn(to, session.folder)
    if origin == destination:
        raise invalid(None, "--to names the history that is in use. Give the one to copy from as --history-conn.")
    with closing(source), closing(_open(session, destination)) as target:
        if not source.require_readable(may_create=False):
            raise invalid(None, "there is no history to copy. Check 'history' in dq.yml, or --history-conn.")
        copied = copy_history(source, target)
        if not any(copied) and not read_spans(source.access):
            raise invalid(
                None,
                "the history to copy from holds nothing of this project. It is kept by 'project', 'dmf_schema' and "
                "the environment together, so give each the value that it had when the results were recorded.",
            )
        return copied


def _open(session: Session, conn: str) -> History:
    settings, connections = session.project.settings, session.connections
    if conn == DMF_SCHEMA:
        return History(databases.in_dmf_schema(connections, settings.require_dmf_schema()), settings.owner)
    return History(databases.open_history_database(conn, connections), settings.owner)
