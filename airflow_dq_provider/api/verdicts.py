"""The commands that end in results: ``check`` and ``results``."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

from airflow_dq_provider.api.session import Session
from airflow_dq_provider.checks.check import Check, CheckOptions
from airflow_dq_provider.model.values import utc_now
from airflow_dq_provider.outcomes.outcome import Outcome
from airflow_dq_provider.outcomes.services import Run, first_start

if TYPE_CHECKING:
    from airflow_dq_provider.dmf.results.gate import PendingResults


def check(
    session: Session,
    run: Run,
    options: CheckOptions,
    *,
    defer: Callable[[datetime, dict[str, str]], None] | None = None,
    submitted: Mapping[str, str] | None = None,
) -> Outcome:
    """Evaluate every assertion by query.

    If some queries can run while nobody waits, ``defer`` is called with the evaluation time and their ids, and raises.
    The caller comes back later with that time in ``options``, and those ids as ``submitted``.
    """
    if options.skip_unchanged is None:
        options = replace(options, skip_unchanged=session.project.settings.skip_unchanged)
    planned = Check(session.project, session.services, options, run)
    if defer and (started := planned.submit()):
        defer(planned.now, started)
    return planned.finish(submitted)


def results(session: Session, run: Run, since: datetime | None = None) -> Outcome:
    """Record and report new DMF results, and return each DMF assertion's latest."""
    from airflow_dq_provider.dmf.results.poll import poll

    return poll(session.project, session.services, run, since)


def gate(
    session: Session,
    run: Run,
    since: datetime | None,
    timeout: timedelta | None,
    poll_interval: float = 30,
    *,
    defer: Callable[[datetime, PendingResults], None] | None = None,
) -> Outcome:
    """``results --wait``: return a current result for each assertion, by query where no DMF gives one in time.

    If there is something to wait for, ``defer`` is called with ``since`` and that, and raises. The caller comes back
    after the wait with that ``since`` and no ``timeout``.
    """
    from airflow_dq_provider.dmf.results.gate import current_results, pending_results, wait

    started, project, services = utc_now(), session.project, session.services
    # All tries of a task wait for the same results.
    since = since or (first_start(services.require_history(), run) if session.access.task else started)
    if timeout is not None:
        pending = pending_results(project, services, since, started + timeout)
        if defer and pending.cursors:
            defer(since, pending)
        wait(services.snowflake, *pending, poll_interval)
        services.require_history().clear_cache()  # Other runs may have recorded results meanwhile.
    return current_results(project, services, since, run)
