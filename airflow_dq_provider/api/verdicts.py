"""The commands that end in results: ``check`` and ``results``."""

from __future__ import annotations

import logging
from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

from airflow_dq_provider.api.session import Session
from airflow_dq_provider.checks.check import Check, CheckOptions
from airflow_dq_provider.checks.deployed import Deployed, FileOrigin, unrecorded
from airflow_dq_provider.model.errors import CancelledError, ServiceError, invalid
from airflow_dq_provider.model.values import utc_now
from airflow_dq_provider.outcomes.outcome import Outcome
from airflow_dq_provider.outcomes.services import Run, Services, first_start

if TYPE_CHECKING:
    from airflow_dq_provider.dmf.results.gate import PendingResults

log = logging.getLogger(__name__)
_TRIAL_RUN = "__airflow_temporary_run_"
"""How the id of a run of ``airflow tasks test`` begins."""


def check(
    session: Session,
    run: Run,
    options: CheckOptions,
    *,
    defer: Callable[[datetime, dict[str, str]], None] | None = None,
    submitted: Mapping[str, str] | None = None,
    as_production: bool = False,
) -> Outcome:
    """Evaluate every assertion by query.

    If some queries can run while nobody waits, ``defer`` is called with the evaluation time and their ids, and raises.
    The caller comes back later with that time in ``options``, and those ids as ``submitted``.
    """
    if options.skip_unchanged is None:
        options = replace(options, skip_unchanged=session.project.settings.skip_unchanged)
    options = replace(options, origin=_origin(session, record=options.record, as_production=as_production))
    if not options.record and session.services.history:
        session.services.history.stop_writing()
    planned = Check(session.project, session.services, options, run)
    if defer and (started := planned.submit()):
        defer(planned.now, started)
    return planned.finish(submitted)


def results(
    session: Session, run: Run, since: datetime | None = None, *, record: bool = True, as_production: bool = False
) -> Outcome:
    """Record and report new DMF results, and return each DMF assertion's latest."""
    from airflow_dq_provider.dmf.results.poll import poll

    origin, services = _for_polling(session, record=record, as_production=as_production)
    outcome = poll(session.project, services, run, since, origin)
    return outcome if record else replace(outcome, results=unrecorded(outcome.results))


def gate(
    session: Session,
    run: Run,
    since: datetime | None,
    timeout: timedelta | None,
    poll_interval: float = 30,
    *,
    defer: Callable[[datetime, PendingResults], None] | None = None,
    record: bool = True,
    as_production: bool = False,
) -> Outcome:
    """``results --wait``: return a current result for each assertion, by query where no DMF gives one in time.

    If there is something to wait for, ``defer`` is called with ``since`` and that, and raises. The caller comes back
    after the wait with that ``since`` and no ``timeout``.
    """
    from airflow_dq_provider.dmf.results.gate import current_results, pending_results, wait

    started, project = utc_now(), session.project
    origin, services = _for_polling(session, record=record, as_production=as_production)
    # All tries of a task wait for the same results.
    since = since or (first_start(services.require_history(), run) if session.access.task else started)
    if timeout is not None:
        pending = pending_results(project, services, since, started + timeout, origin)
        if defer and pending.cursors:
            defer(since, pending)
        wait(services.snowflake, *pending, poll_interval)
        services.require_history().clear_cache()  # Other runs may have recorded results meanwhile.
    outcome = current_results(project, services, since, run, origin)
    return outcome if record else replace(outcome, results=unrecorded(outcome.results))


def save_task_version(session: Session, outcome: Outcome) -> None:
    """Save a task's version of the assertions as production's. ``check``, ``results`` and ``gate`` do it themselves."""
    history, origin = session.services.history, _origin(session, record=True, as_production=False)
    if not history or not outcome.recorded or origin is not FileOrigin.TASK:
        return
    checked = replace(session.project, selected=tuple(result.assertion for result in outcome.results))
    try:
        Deployed(history, checked).save_run(origin)
    except CancelledError:
        raise
    except ServiceError as error:  # The task's work is done, and its next run tries again.
        log.warning("The version of these assertions could not be saved in history: %s", error)


def _origin(session: Session, *, record: bool, as_production: bool) -> FileOrigin:
    if as_production and not record:
        raise invalid(None, "--as-production records results, and --no-record forbids that. Leave one out.")
    task_run = session.access.task_run
    if session.access.task and not (task_run and task_run.run_id.startswith(_TRIAL_RUN)):
        return FileOrigin.TASK
    if as_production:
        return FileOrigin.PRODUCTION
    return FileOrigin.ALERTING if session.access.alerts_from and not session.access.task else FileOrigin.UNKNOWN


def _for_polling(session: Session, *, record: bool, as_production: bool) -> tuple[FileOrigin, Services]:
    """Return a poll's origin and services. One that records nothing is read-only, and so may trust its files."""
    origin = _origin(session, record=record, as_production=as_production)
    if record:
        return origin, session.services
    if session.services.history:
        session.services.history.stop_writing()
    return FileOrigin.PRODUCTION, replace(session.services, datahub=None)
