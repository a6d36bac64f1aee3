"""Takes a run's results to each route that is for them."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

from airflow_dq_provider.adapters.messengers import messengers_of, unset_variables
from airflow_dq_provider.history.store import History
from airflow_dq_provider.history.streaks import Subject, last_passes
from airflow_dq_provider.model.errors import CancelledError, ServiceError
from airflow_dq_provider.model.lineage import upstream_tables
from airflow_dq_provider.model.problems import Problem, warning
from airflow_dq_provider.model.project import Project
from airflow_dq_provider.model.result import Result, Status, distinct_names
from airflow_dq_provider.model.routes import Origin, Route
from airflow_dq_provider.model.values import to_micros, utc_now
from airflow_dq_provider.outcomes.alerts.delivery import deliver
from airflow_dq_provider.outcomes.alerts.message import Heading, compose
from airflow_dq_provider.outcomes.alerts.notices import Notice, notice_of, notice_of_run
from airflow_dq_provider.outcomes.alerts.queue import AlertQueue, AlertState, Observed
from airflow_dq_provider.outcomes.mutes import Mutes
from airflow_dq_provider.spec.routes import routed

_WITHOUT_HISTORY = "History could not be reached, so you may have been told of this before, and may be again."


@dataclass
class Findings:
    """What a run has to tell."""

    results: Sequence[Result] = ()
    earlier_failures: Sequence[Result] = ()
    fault: str | None = None
    """Why the run could not do all of its work."""
    faulty_targets: Sequence[str] = ()
    """The publications that the fault is about."""
    history_is_down: bool = False
    ends_in_fault: bool = False
    """Whether Airflow will retry the task, if it has tries left."""


@dataclass
class Alerted:
    sent: int = 0
    problems: list[Problem] = field(default_factory=list)


class Alerter:
    """Sends the alerts of one run. Only the first call to ``send`` does anything."""

    def __init__(self, project: Project, history: History, origin: Origin) -> None:
        self._project, self._history, self._origin = project, history, origin
        settings = project.settings
        self._heading = Heading(settings.project, settings.env, settings.page_url or origin.page_url)
        self._done = False

    def send(self, findings: Findings) -> Alerted:
        """A fault here becomes one of the problems, so that it never hides a verdict."""
        alerted, unreachable = Alerted(), set[str]()
        if self._done:
            return alerted
        self._done = True
        news = _News(self._project, findings, self._origin)
        news.read_last_passes(self._history)
        for route in self._project.settings.alerts:
            queue = AlertQueue(self._history, route.destination)
            observed = news.for_route(route, queue.key)
            try:
                if not findings.history_is_down:
                    queue.add(observed)
                    if route.destination not in unreachable and not self._send_queued(route, queue, observed, alerted):
                        unreachable.add(route.destination)
                    continue
            except CancelledError:
                raise
            except ServiceError as error:
                findings.history_is_down = True
                alerted.problems.append(Problem(None, f"alerts could not be kept in history. {error}"))
            if not news.will_retry:
                self._send_without_history(route, observed, alerted)
        return alerted

    def _send_queued(self, route: Route, queue: AlertQueue, own: Mapping[str, Observed], alerted: Alerted) -> bool:
        """Send what is queued for a route's destination, and return whether that worked."""
        unsent = queue.unsent()
        # This run has applied the mutes to its own results, as of its evaluation time.
        others = {key: state for key, state in unsent.items() if key not in own}
        if others and queue.drop_muted(others, Mutes(self._history)):
            unsent = queue.unsent()
        if not unsent:
            for name in unset_variables(route):
                message = f"the environment variable {name} is not set, so the next alert to {route} cannot be sent."
                alerted.problems.append(warning(None, message))
            return True
        delivery = deliver(route, self._history, self._heading, self._origin.run_id)
        alerted.sent += delivery.sent
        if delivery.busy:
            message = f"another run is sending alerts to {route}, so the next run will send any that it leaves."
            alerted.problems.append(warning(None, message))
        for failure in delivery.failures:
            message = f"the alert to {route} was not sent, and the next run will try again. {failure}"
            # What another task could not send is no reason for this one to fail.
            is_ours = unsent.keys() & own.keys()
            alerted.problems.append(Problem(route.location, message) if is_ours else warning(None, message))
        return not (delivery.busy or delivery.failures)

    def _send_without_history(self, route: Route, observed: Mapping[str, Observed], alerted: Alerted) -> None:
        """Nothing says which failures are new, so all are sent. To repeat one is better than to hide one."""
        states = [state for one in observed.values() if (state := AlertState().after(one)).failing]
        try:
            for messenger in messengers_of(route) if states else ():
                messenger.send(compose(states, self._heading, messenger.longest, _WITHOUT_HISTORY))
                alerted.sent += 1
        except ServiceError as error:
            alerted.problems.append(Problem(route.location, f"the alert to {route} was not sent. {error}"))


class _News:
    """A run's findings, as each route may see them."""

    def __init__(self, project: Project, findings: Findings, origin: Origin) -> None:
        self._project, self._findings, self._origin = project, findings, origin
        self.will_retry = findings.ends_in_fault and origin.may_retry
        """An error is then held back, since the next try may well succeed."""
        # A result without a time is that of a DMF which has yet to run for the first time.
        judged = (one for one in findings.results if one.recorded and (one.measured_at or one.overdue))
        self._results = [one for one in judged if not one.is_unpublished_pass]
        self._now = to_micros(utc_now())
        self._last_passes: Mapping[Subject, int] = {}
        self._names = distinct_names(one.assertion for one in (*findings.results, *findings.earlier_failures))

    def read_last_passes(self, history: History) -> None:
        """Find out when each failing assertion last passed, unless that may have been on another mapped task's data."""
        if not (self._origin.is_mapped or self._findings.history_is_down):
            failed = {_subject(one) for one in self._results if one.status is Status.FAIL}
            with suppress(ServiceError):  # Queueing the alerts meets the same fault, and reports it.
                self._last_passes = last_passes(history.access, failed)

    def for_route(self, route: Route, key: Callable[[str, str, str | None], str]) -> dict[str, Observed]:
        wanted = self._wanted(route)
        blocking_last = sorted(self._findings.earlier_failures, key=lambda one: one.severity == "error")
        earlier = {one.assertion.id: one for one in blocking_last if _takes(route, one.severity)}
        observed = {}
        for result in self._results:
            own = result.assertion.id
            if own in wanted and not (self.will_retry and result.status is Status.ERROR):
                before = self._notice(earlier[own], route) if own in earlier else None
                quiet = result.is_failure and not _takes(route, result.severity)
                notice = self._notice(result, route)
                passed = self._last_passes.get(_subject(result), 0)
                latest = Observed(notice, min(notice.at, self._now), bool(result.mute), before, quiet, passed)
                observed[key(self._origin.reader, own, _slice_of(result))] = latest
        if run := self._notice_of_run(route, wanted):
            observed[key(self._origin.reader, "", None)] = Observed(run, self._now)
        return observed

    def _wanted(self, route: Route) -> set[str]:
        """Return the ids of the route's assertions.

        A publication's limit on bad rows is in no file of assertions, and goes wherever those of its target go.
        """
        loaded = self._project.loaded
        chosen, known = routed(route, loaded), {one.id for one in loaded}
        tables = {one.entity.urn for one in chosen}
        implied = (one.assertion for one in self._results if one.assertion.id not in known)
        return {one.id for one in (*chosen, *implied) if one.entity.urn in tables}

    def _notice(self, result: Result, route: Route) -> Notice:
        made_from = self._failing_upstream.get(result.assertion.entity.urn, ()) if result.is_failure else ()
        name = self._names[result.assertion.id]
        return notice_of(result, name, self._origin, made_from, show_values=route.show_values)

    def _notice_of_run(self, route: Route, wanted: set[str]) -> Notice | None:
        """A run that cannot work concerns each route that would have been told of its failures."""
        project, fault = self._project, self._findings.fault
        targets = {one.entity.urn for one in project.selected_publications}
        own = project.assertions or [one for one in project.loaded if one.entity.urn in targets]
        concerned = any(one.id in wanted and _takes(route, one.severity) for one in own)
        is_for_all = not (route.select or route.owners or route.severities)
        statuses = {one.status for one in self._findings.results}
        is_due = (concerned or is_for_all) if fault else statuses != {Status.ERROR}  # Only errors are no sign of life.
        if is_due and not self.will_retry:
            return notice_of_run(fault, self._findings.faulty_targets, self._origin)
        return None

    @cached_property
    def _failing_upstream(self) -> Mapping[str, Sequence[str]]:
        """The tables with a blocking failure that each table is made from, by its URN."""
        blocked = {one.assertion.entity.urn: str(one.assertion.entity.table) for one in self._results if one.blocks}
        made_from = upstream_tables(self._project) if blocked else {}
        return {urn: sorted(blocked[one] for one in sources if one in blocked) for urn, sources in made_from.items()}


def _slice_of(result: Result) -> str | None:
    """Without a window of time, each day of a backfill measures the same rows, and their failure is told once."""
    assertion = result.assertion
    has_own_day = assertion.window or assertion.per or assertion.needs_history or assertion.type == "freshness"
    return result.slice if has_own_day else result.partition


def _takes(route: Route, severity: str) -> bool:
    return not route.severities or severity in route.severities


def _subject(result: Result) -> Subject:
    return Subject(result.assertion.id, result.reader, result.partition)
