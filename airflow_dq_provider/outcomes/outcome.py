"""The outcome of a run, and the recording and reporting that every run ends with."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from typing import Any

from airflow_dq_provider.history.entries import Entry
from airflow_dq_provider.history.store import History
from airflow_dq_provider.model.assertion import Assertion
from airflow_dq_provider.model.errors import CancelledError, ServiceError
from airflow_dq_provider.model.problems import Problem, strict_errors, warning
from airflow_dq_provider.model.project import Project
from airflow_dq_provider.model.result import Result, Status, distinct_names
from airflow_dq_provider.model.values import digest, from_micros
from airflow_dq_provider.outcomes.mutes import Mutes
from airflow_dq_provider.outcomes.services import HISTORY_ADVICE, REPORTING_STATE, Run, Services, destination_of


@dataclass
class Outcome:
    results: list[Result]
    problems: list[Problem] = field(default_factory=list)
    """Warnings, and an error for each service that failed after the results were computed."""
    recorded: int = 0
    reported: int = 0
    alerts_sent: int = 0
    earlier_failures: list[Result] = field(default_factory=list)
    """DMF results that failed since the previous poll, and that ``results`` no longer shows. They block nothing."""
    history_outage: ServiceError | None = None
    """Why history could not be reached, so that the rest of the run need not wait for it again."""
    faulty_targets: list[str] = field(default_factory=list)
    """The publications that some of the errors among ``problems`` are about."""

    @property
    def service_errors(self) -> list[Problem]:
        return [problem for problem in self.problems if problem.level == "error"]

    @property
    def bad_data(self) -> bool:
        """Whether a blocking assertion failed because of the data, rather than because it could not be evaluated."""
        return any(result.blocks and result.status is not Status.ERROR for result in self.results)

    def add(self, other: Outcome) -> None:
        self.results += other.results
        self.problems += other.problems
        self.recorded += other.recorded
        self.reported += other.reported
        self.history_outage = self.history_outage or other.history_outage

    def counts(self) -> dict[str, int]:
        return {status.value: sum(result.status is status for result in self.results) for status in Status}

    def failures(self, *, gate: bool = True) -> list[str]:
        """Return the failure message's lines: the blocking results if ``gate`` is true, and the services' errors."""
        names = distinct_names(one.assertion for one in self.results)
        blockers = [result.explain(names[result.assertion.id]) for result in self.results if gate and result.blocks]
        heading = [f"{len(blockers)} of {len(self.results)} assertions block:"] if blockers else []
        return [*heading, *blockers, *map(str, self.service_errors)]

    def to_json(self) -> dict[str, Any]:
        return {
            "results": [one.to_json() for one in self.results],
            "earlier_failures": [one.to_json() for one in self.earlier_failures],
            "recorded": self.recorded,
            "reported": self.reported,
            "alerts_sent": self.alerts_sent,
        }


def history_problems(
    assertions: Iterable[Assertion], services: Services, *, caller_sets_window: bool = False
) -> list[Problem]:
    """Return an error for each assertion that needs history, if there is none.

    ``caller_sets_window`` means that the caller supplies the freshness window, as with ``changed_after``.
    """
    return [
        Problem(a.location, f"'{a.name}' needs a history, to compare with earlier runs. {HISTORY_ADVICE}")
        for a in (() if services.history else assertions)
        if (a.needs_history and not caller_sets_window) or (services.datahub and any(a.incident))
    ]


def mark_muted(outcome: Outcome, history: History | None, at: datetime | None = None) -> Outcome:
    """Give each result its mute. If history cannot be read, nothing is muted, so failures block."""
    if history is None or outcome.history_outage or not outcome.results:
        return outcome
    try:
        mutes = Mutes(history, at)
    except CancelledError:
        raise
    except ServiceError as error:
        outcome.history_outage = error if error.retryable else None
        if any(result.blocks for result in outcome.results):
            outcome.problems.append(warning(None, f"no mute was applied, because history could not be read. {error}"))
        return outcome
    if mutes.all:
        outcome.results = [replace(r, mute=mutes.covering(r.assertion.id, r.partition)) for r in outcome.results]
    return outcome


def record_and_report(
    outcome: Outcome, entries: Sequence[Entry], reader: str, project: Project, services: Services
) -> Outcome:
    """Record the entries, and put their report in the outbox, from where ``send_reports`` sends it.

    A failure is added to the outcome, so that it never hides a verdict. The results are then reported without history.
    """
    history, failure = services.history, outcome.history_outage
    try:
        if history and not failure:
            if services.datahub:
                history.load(*REPORTING_STATE)
                history.outbox.subscribe(destination_of(services.datahub), reader)
            stored = [entry for entry in history.append(_with_task_run(entries, services)) if entry.kind == "result"]
            outcome.recorded = len(stored)
            outcome.results = with_failing_since(outcome.results, stored, reader, history)
    except ServiceError as error:
        failure, outcome.history_outage = error, error if error.retryable else None
    if history and failure:
        history = None
        reporting = " They still go to DataHub, but open or close no incident." if services.datahub else ""
        outcome.problems.append(Problem(None, f"{failure} The results were not recorded.{reporting}"))
    if services.datahub:
        from airflow_dq_provider.outcomes.reporter import Reporter

        services.outbox.append(partial(Reporter(services.datahub, history, project).deliver, reader, entries))
    return outcome


def _with_task_run(entries: Sequence[Entry], services: Services) -> Iterable[Entry]:
    """Say in each result which task instance recorded it, so that the page can link to its log."""
    if services.task_run is None:
        return entries
    task_run = services.task_run._asdict()
    return (replace(e, detail={**e.detail, "task_run": task_run}) if e.kind == "result" else e for e in entries)


def with_failing_since(results: list[Result], stored: Sequence[Entry], reader: str, history: History) -> list[Result]:
    """Add to each failure when it began. A poll shows results that an earlier poll has recorded, too."""
    since = {entry.assertion_id: entry.failing_since for entry in sorted(stored, key=lambda entry: entry.at)}
    unknown = [one for one in results if one.is_failure and one.assertion.id not in since]
    for partition in {one.partition for one in unknown}:
        since |= history.failing_since(reader, {r.assertion.id for r in unknown if r.partition == partition}, partition)

    def began(result: Result) -> datetime | None:
        at = since.get(result.assertion.id)
        return result.measured_at if at is None else from_micros(at)

    return [replace(one, failing_since=began(one), reader=reader) if one.is_failure else one for one in results]


def send_reports(outcome: Outcome, services: Services, *, ends_in_fault: bool = False, strict: bool = False) -> Outcome:
    """Send the run's alerts, and then its results to DataHub. Call it after showing the verdicts, to delay none.

    ``ends_in_fault`` says that the run is a task which will fail in a way that Airflow retries. With ``strict``,
    a warning about the files fails the run.
    """
    if services.alerter:
        from airflow_dq_provider.outcomes.alerts.alerter import Findings

        faults = [*outcome.service_errors, *(strict_errors(outcome.problems) if strict else ())]
        findings = Findings(
            outcome.results,
            outcome.earlier_failures,
            fault=" ".join(problem.message for problem in faults) or None,
            faulty_targets=outcome.faulty_targets,
            history_is_down=bool(outcome.history_outage),
            ends_in_fault=ends_in_fault,
        )
        alerted = services.alerter.send(findings)
        outcome.alerts_sent += alerted.sent
        outcome.problems += alerted.problems
    while services.outbox:
        sent, problems = services.outbox.pop(0)()
        outcome.reported += sent
        outcome.problems += [problem for problem in problems if problem not in outcome.problems]
    return outcome


def transitions(
    results: Sequence[Result], history: History | None, run: Run, *, remember: bool = True
) -> tuple[list[Result], list[Result]]:
    """Return the results that newly fail and those that recovered, since this reader's previous run.

    A retry of the run returns the same ones. Muted results are in neither, until their mutes end.
    """
    keys = [digest(run.reader, result.assertion.id, result.slice, length=32) for result in results]
    last_states = history.get("standing", keys) if history else {}
    changed, entries = [], []
    for key, result in zip(keys, results, strict=True):
        if result.measured_at is None or result.mute or result.is_unpublished_pass:
            continue
        before = last_states.get(key)
        state = "failing" if result.is_failure else "sound"
        if state != (before.status if before else "sound"):
            entries.append(Entry("standing", key, result.assertion.id, reader=run.reader, source=run.id, status=state))
            changed.append(result)
        elif before and before.source == run.id:
            changed.append(result)
    if history and remember:
        history.put(entries)
    return [result for result in changed if result.is_failure], [result for result in changed if not result.is_failure]
