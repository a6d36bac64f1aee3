"""Sends assertions' definitions, results and incidents to DataHub.

Results are recorded before they are sent, and leave the outbox only afterwards, so after an outage they go with the
next run. Every write is an upsert on a fixed key, so sending one twice creates no duplicate.

An assertion that DataHub refuses is set aside, and its results wait. Later runs try it with only its definition and its
latest result. Once those are taken the waiting results follow, and any that DataHub refuses even then is given up.
A refused incident sets nothing aside, since its result was stored.
"""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from airflow_dq_provider.datahub.client import DataHubClient, Proposal
from airflow_dq_provider.datahub.definitions import definition, soft_delete
from airflow_dq_provider.datahub.refusals import RejectedError, UntriedError
from airflow_dq_provider.history.entries import Entry
from airflow_dq_provider.history.store import History
from airflow_dq_provider.model.assertion import Assertion
from airflow_dq_provider.model.batches import batches
from airflow_dq_provider.model.errors import ServiceError, invalid
from airflow_dq_provider.model.problems import Problem, warning
from airflow_dq_provider.model.project import Project
from airflow_dq_provider.model.urns import urn_error
from airflow_dq_provider.model.values import counted, digest, join_names
from airflow_dq_provider.outcomes.incidents import Incidents
from airflow_dq_provider.outcomes.run_events import run_event
from airflow_dq_provider.outcomes.services import REPORTING_STATE, Services, destination_of
from airflow_dq_provider.outcomes.set_aside import SetAside, next_in_turn

_EVENTS_A_STEP = 2000
_REFUSALS_LISTED = 20
_OWN_URN = re.compile(r"urn:li:(assertion|incident):\S+")
_SET_ASIDE = (
    " What DataHub refuses is set aside, and its results wait in history. Each run tries a few such assertions again, "
    "and the run after 'register' tries them all."
)
_INCIDENTS_WAIT = " An incident is tried again with its assertion's next result."


@dataclass(frozen=True)
class Registration:
    registered: Sequence[str]
    """The ids of the definitions that DataHub took."""
    retired: Sequence[str]
    problems: Sequence[Problem]


def register(project: Project, services: Services) -> Registration:
    return _reporter(project, services).register()


def mass_retirement(project: Project, services: Services, renamed: Collection[str] = ()) -> str | None:
    """Return why registering needs --allow-mass-removal, or None. ``renamed`` are ids that live on under another."""
    registered = _reporter(project, services).registered()
    absent = set() if project.partial else registered.keys() - {a.id for a in project.loaded} - set(renamed)
    if 2 * len(absent) <= len(registered):
        return None
    return (
        f"this retires {len(absent)} of the project's {counted(len(registered), 'assertion')} in DataHub, which is "
        "more than half. Check the path and the branch. If you intend that, pass --allow-mass-removal."
    )


def _reporter(project: Project, services: Services) -> Reporter:
    if services.datahub is None:
        raise invalid(None, "there is no DataHub to register with. Give a connection.")
    return Reporter(services.datahub, services.history, project)


class Reporter:
    """Does one ``register`` or one ``deliver``."""

    def __init__(self, client: DataHubClient, history: History | None, project: Project) -> None:
        self._client, self._history, self._project = client, history, project
        self._assertions = {assertion.id: assertion for assertion in project.assertions}
        self._destination = destination_of(client)
        self._refused: dict[str, RejectedError] = {}
        """DataHub's reason for each assertion that it does not take, by id."""
        self._refused_incidents: dict[str, RejectedError] = {}
        self._given_up: dict[str, list[str]] = defaultdict(list)
        """Its reason for each result that is not sent again, by the assertion's id."""
        self._sent = 0

    def registered(self) -> dict[str, Entry]:
        """Return the definitions that this DataHub has from us and shows, by assertion id."""
        entries = self._history.current("definition").values() if self._history else ()
        return {e.assertion_id: e for e in entries if e.source == self._destination and e.status == "active"}

    def register(self) -> Registration:
        """Send every selected definition, and soft-delete the assertions that are disabled or were removed."""
        project, history, registered = self._project, self._history, self.registered()
        disabled = {assertion.id for assertion in project.selected if not assertion.enabled}
        absent = registered.keys() - {assertion.id for assertion in project.loaded}
        to_retire = disabled if project.partial else disabled | absent
        self._send_definitions(self._assertions.values(), again=True)
        accepted = [assertion_id for assertion_id in self._assertions if assertion_id not in self._refused]
        problems, retired = [*project.warnings, *self._refusals(self._refused, "not registered")], list[str]()
        if history:
            SetAside(history, self._destination).make_due(set(accepted))
            retiring = {own: entry for own, entry in registered.items() if own in to_retire}
            refused = self._retire(history, retiring)
            retired = [assertion_id for assertion_id in retiring if assertion_id not in refused]
            problems += [Problem(None, f"'{own}' was not retired: {reason}") for own, reason in refused.items()]
        if absent and project.partial:
            message = f"{counted(len(absent), 'assertion')} not in these files stayed registered: {project.partial}."
            problems.append(warning(None, message))
        if not history and not project.partial:
            problems.append(
                warning(None, "without history nothing is retired. Set dmf_schema, or a history connection.")
            )
        return Registration(accepted, retired, problems)

    def deliver(self, reader: str, fresh: Sequence[Entry]) -> tuple[int, list[Problem]]:
        """Send this reader's unsent results, and return how many. Without history, only ``fresh`` is sent."""
        outage = []
        try:
            if self._history:
                self._deliver_recorded(self._history, reader)
            else:
                self._send_definitions(self._assertions.values(), again=True)
                self._send_results((e for e in fresh if e.kind == "result" and e.assertion_id in self._assertions), ())
        except ServiceError as error:
            advice = " The results are in history, and go with the next run." if self._history else ""
            outage = [Problem(None, f"{error}{advice}")]
        refusals = self._refusals(self._refused, "not reported", _SET_ASIDE if self._history and not outage else "")
        incidents = self._refusals(self._refused_incidents, "reported, but no incident was updated", _INCIDENTS_WAIT)
        return self._sent, [*refusals, *incidents, *self._given_up_problems(), *outage]

    def _deliver_recorded(self, history: History, reader: str) -> None:
        history.load(*REPORTING_STATE)
        set_aside = SetAside(history, self._destination)
        waiting = set_aside.of_reader(reader, self._assertions)
        untried = {}
        try:
            tried = self._try_again(history, reader, waiting)
            accepted = tried - self._refused.keys()
            untried = {own: RejectedError(entry.detail["reason"]) for own, entry in waiting.items() if own not in tried}
            self._refused |= untried
            self._send_definitions([a for a in self._assertions.values() if a.id not in self._refused], again=False)
            sendable = [assertion_id for assertion_id in self._assertions if assertion_id not in self._refused]
            for page in history.outbox.pages(self._destination, reader, sendable):
                self._send_results(page, accepted)
            set_aside.release([waiting[own] for own in accepted if own not in self._refused])
        finally:  # Also when time runs out, or the next run would spend its own on the same refusals.
            refused = [
                (self._assertions[own], str(error))
                for own, error in self._refused.items()
                if own not in untried and not isinstance(error, UntriedError)
            ]
            set_aside.add(reader, [(assertion, _hash(self._definition(assertion)), why) for assertion, why in refused])

    def _try_again(self, history: History, reader: str, waiting: Mapping[str, Entry]) -> set[str]:
        """Try some of the assertions that were set aside, each with its latest result, and return their ids."""
        groups = {own: self._definition(self._assertions[own]) for own in waiting}
        due = {own for own, e in waiting.items() if e.status == "due" or e.detail["hash"] != _hash(groups[own])}

        def send(assertion_ids: Collection[str]) -> None:
            for entry in history.latest_of(reader, assertion_ids):
                groups[entry.assertion_id].append(run_event(entry, self._assertions[entry.assertion_id]))
            self._note_refusals(self._client.emit_groups({own: groups[own] for own in assertion_ids}))

        send(sorted(due))
        others = {own: entry for own, entry in waiting.items() if own not in due}
        for own in (in_turn := next_in_turn(others)):
            send([own])
        if self._refused.keys() >= set(in_turn):
            return due | set(in_turn)
        # Something has changed in DataHub, such as a privilege, and it may help the others too.
        send([own for own in others if own not in in_turn])
        return set(waiting)

    def _send_results(self, entries: Iterable[Entry], known_good: Collection[str]) -> None:
        """Send results. A refusal is the fault of the assertion, or of the result if that is ``known_good``."""
        for step in batches(entries, _EVENTS_A_STEP):
            batch = [entry for entry in step if entry.assertion_id not in self._refused]
            group_of = {e.key: e.key if e.assertion_id in known_good else e.assertion_id for e in batch}
            groups = defaultdict(list)
            for entry in batch:
                groups[group_of[entry.key]].append(run_event(entry, self._assertions[entry.assertion_id]))
            by_group = self._client.emit_groups(groups)
            errors = {key: by_group[group] for key, group in group_of.items() if group in by_group}
            stored = [entry for entry in batch if entry.key not in errors]
            given_up = {e.key: e for e in batch if e.assertion_id in known_good and _is_final(errors.get(e.key))}
            for key, entry in given_up.items():
                self._given_up[entry.assertion_id].append(str(errors.pop(key)))
            self._sent += len(stored)
            if self._history:
                self._finish_delivery(self._history, stored, given_up.values())
            self._note_refusals({entry.assertion_id: errors[entry.key] for entry in batch if entry.key in errors})

    def _finish_delivery(self, history: History, stored: Sequence[Entry], given_up: Iterable[Entry]) -> None:
        """Update the incidents, and mark the results as sent. One whose incident met an outage is sent again."""
        errors = Incidents(self._client, history, self._destination).update(stored, self._assertions)
        done = [e for e in stored if e.assertion_id not in errors or _is_final(errors[e.assertion_id])]
        history.outbox.remove(self._destination, [*done, *given_up])
        self._refused_incidents |= _rejections(errors)
        _raise_outage(errors)

    def _send_definitions(self, assertions: Iterable[Assertion], *, again: bool) -> None:
        """Send the definitions that changed since they were last sent, or all of them with ``again``."""
        known = self.registered()
        for batch in batches(assertions, _EVENTS_A_STEP):
            proposals, entries = {}, []
            for assertion in batch:
                aspects = self._definition(assertion)
                entry = Entry(
                    "definition",
                    digest(self._destination, assertion.id, length=32),
                    assertion.id,
                    assertion.entity.urn,
                    source=self._destination,
                    status="active",
                    detail={"hash": _hash(aspects)},
                )
                if again or known.get(assertion.id) != entry:
                    proposals[assertion.id] = aspects
                    entries.append(entry)
            if self._history:
                # Record it before sending, so that it can be retired later even if DataHub's response is lost.
                self._history.put(replace(e, detail={}) for e in entries if known.get(e.assertion_id) != e)
            errors = self._client.emit_groups(proposals)
            if self._history:
                # What DataHub never took leaves nothing to retire.
                refused = _rejections(errors)
                never_taken = [e for e in entries if e.assertion_id in refused and e.assertion_id not in known]
                accepted = [entry for entry in entries if entry.assertion_id not in errors]
                self._history.put([*accepted, *(replace(entry, status="retired") for entry in never_taken)])
            self._note_refusals(errors)

    def _note_refusals(self, errors: Mapping[str, ServiceError]) -> None:
        self._refused |= _rejections(errors)
        _raise_outage(errors)

    def _retire(self, history: History, definitions: Mapping[str, Entry]) -> dict[str, ServiceError]:
        """Soft-delete assertions and resolve their incidents, and return DataHub's reason for each that it refused."""
        urns = {assertion_id: f"urn:li:assertion:{assertion_id}" for assertion_id in definitions}
        # An earlier release may have taken an invalid URN for registered, though DataHub skipped it.
        refused = self._client.emit_groups({own: [soft_delete(urn)] for own, urn in urns.items() if not urn_error(urn)})
        _raise_outage(refused)
        incidents = Incidents(self._client, history, self._destination)
        for assertion_id in definitions:
            try:
                incidents.close(assertion_id, "The assertion was removed.", resolve=True)
            except RejectedError as error:
                refused[assertion_id] = error
        history.put(replace(entry, status="retired", at=0) for own, entry in definitions.items() if own not in refused)
        return refused

    def _definition(self, assertion: Assertion) -> list[Proposal]:
        return definition(assertion, self._project.settings)

    def _refusals(self, errors: Mapping[str, RejectedError], outcome: str, advice: str = "") -> list[Problem]:
        """Return an error for the assertions of each table that were refused alike. The last one has the advice.

        ``outcome`` completes "'volume' was ...".
        """
        alike: dict[tuple[str, str], list[Assertion]] = defaultdict(list)
        untried = [error for error in errors.values() if isinstance(error, UntriedError)]
        for assertion in self._assertions.values():
            if (error := errors.get(assertion.id)) and not isinstance(error, UntriedError):
                # Reasons that differ only in the assertion or incident that they name are the same reason.
                alike[str(assertion.entity.table), _OWN_URN.sub("", str(error))].append(assertion)
        groups, problems = list(alike.values()), []
        for group in groups[:_REFUSALS_LISTED]:
            first, names = group[0], join_names([f"'{assertion.name}'" for assertion in group])
            what = f"{names} {'was' if len(group) == 1 else 'were'} {outcome} for {first.entity.table}"
            problems.append(Problem(first.location, f"{what}: {errors[first.id]}"))
        if more := sum(map(len, groups[_REFUSALS_LISTED:])):
            problems.append(Problem(None, f"The same goes for {counted(more, 'other assertion')}."))
        if untried:
            what = f"{counted(len(untried), 'other assertion')} {'was' if len(untried) == 1 else 'were'} {outcome}"
            problems.append(Problem(None, f"{what}, because {untried[0]}"))
        return [*problems[:-1], *(replace(last, message=last.message + advice) for last in problems[-1:])]

    def _given_up_problems(self) -> Iterable[Problem]:
        for assertion_id, reasons in self._given_up.items():
            assertion = self._assertions[assertion_id]
            what = f"{counted(len(reasons), 'result')} of '{assertion.name}'"
            yield Problem(assertion.location, f"no later run will try again to report {what}: {reasons[0]}")


def _rejections(errors: Mapping[str, ServiceError]) -> dict[str, RejectedError]:
    return {key: error for key, error in errors.items() if isinstance(error, RejectedError)}


def _raise_outage(errors: Mapping[str, ServiceError]) -> None:
    for error in errors.values():
        if not isinstance(error, RejectedError):
            raise error


def _is_final(error: ServiceError | None) -> bool:
    """Whether DataHub refused this very thing, and would again."""
    return isinstance(error, RejectedError) and not isinstance(error, UntriedError) and not error.retryable


def _hash(proposals: Sequence[Proposal]) -> str:
    return digest(json.dumps(proposals, sort_keys=True))
