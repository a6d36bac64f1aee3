"""Sends assertions' definitions, results and incidents to DataHub.

Results are recorded before they are sent, and marked as sent only afterwards, so after an outage they go with the next
run. Every write is an upsert on a fixed key, so sending one twice creates no duplicate.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal

from airflow_dq_provider.datahub import events
from airflow_dq_provider.datahub.client import DataHubClient, Proposal, RejectedError
from airflow_dq_provider.datahub.definitions import definition, soft_delete
from airflow_dq_provider.history.entries import Entry
from airflow_dq_provider.history.store import History
from airflow_dq_provider.metrics.conditions import holds
from airflow_dq_provider.model.assertion import Assertion, Condition, Value
from airflow_dq_provider.model.batches import batches
from airflow_dq_provider.model.errors import ServiceError, invalid
from airflow_dq_provider.model.problems import Problem, warning
from airflow_dq_provider.model.project import Project
from airflow_dq_provider.model.result import Status
from airflow_dq_provider.model.values import counted, digest, from_micros, join_names, utc_now
from airflow_dq_provider.outcomes.records import DMF_READER, verdict_of
from airflow_dq_provider.outcomes.services import Services

_EVENTS_A_STEP = 2000


@dataclass(frozen=True)
class Registration:
    registered: Sequence[str]
    retired: Sequence[str]
    problems: Sequence[Problem]


def register(project: Project, services: Services) -> Registration:
    if services.datahub is None:
        raise invalid(None, "there is no DataHub to register with. Give a connection.")
    return Reporter(services.datahub, services.history, project).register()


@dataclass(frozen=True)
class Reporter:
    client: DataHubClient
    history: History | None
    project: Project
    rejected: list[Problem] = field(default_factory=list)
    """What DataHub rejected. The rest is still sent, and the next run tries these again."""

    @property
    def _destination(self) -> str:
        """A hash of the server's address. Deliveries are tracked per server, so a new DataHub is sent everything."""
        return digest(self.client.address)

    def register(self) -> Registration:
        """Send every selected definition, and soft-delete the assertions that are disabled or were removed."""
        project = self.project
        loaded = {assertion.id for assertion in project.loaded}
        disabled = {assertion.id for assertion in project.selected if not assertion.enabled}
        active = [entry for entry in self._definitions().values() if entry.status == "active"]
        absent = {entry.assertion_id for entry in active} - loaded
        to_retire = disabled if project.partial else disabled | absent
        retiring = [entry for entry in active if entry.assertion_id in to_retire]
        self._send_definitions(project.assertions, again=True)
        retiring = self._retire(self.history, retiring) if self.history else []
        problems = [*project.warnings, *self.rejected]
        if absent and project.partial:
            message = f"{counted(len(absent), 'assertion')} not in these files stayed registered: {project.partial}."
            problems.append(warning(None, message))
        if not self.history and not project.partial:
            problems.append(
                warning(None, "without history nothing is retired. Set dmf_schema, or a history connection.")
            )
        return Registration([a.id for a in project.assertions], [entry.assertion_id for entry in retiring], problems)

    def _retire(self, history: History, definitions: Sequence[Entry]) -> list[Entry]:
        ids = [entry.assertion_id for entry in definitions]
        refused = self.client.emit_groups(
            {assertion_id: [soft_delete(f"urn:li:assertion:{assertion_id}")] for assertion_id in ids}
        )
        for assertion_id in ids:
            try:
                self._close_incident(history, assertion_id, "The assertion was removed.", resolve=True)
            except RejectedError as error:
                refused[assertion_id] = str(error)
        self.rejected.extend(
            Problem(None, f"'{assertion_id}' was not retired: {why}") for assertion_id, why in refused.items()
        )
        retired = [entry for entry in definitions if entry.assertion_id not in refused]
        history.put(replace(entry, status="retired", at=0) for entry in retired)
        return retired

    def deliver(self, reader: str, fresh: Sequence[Entry]) -> tuple[int, list[Problem]]:
        """Send this reader's unsent results, and return how many. Without history, only ``fresh`` is sent."""
        try:
            return self._deliver(reader, fresh), list(dict.fromkeys(self.rejected))
        except ServiceError as error:
            advice = " The results are in history, and go with the next run." if self.history else ""
            return 0, [Problem(None, f"{error}{advice}")]

    def _deliver(self, reader: str, fresh: Sequence[Entry]) -> int:
        assertions = {assertion.id: assertion for assertion in self.project.assertions}
        self._send_definitions(assertions.values(), again=False)
        pages = self.history.undelivered(self._destination, reader, assertions) if self.history else [list(fresh)]
        sent = 0
        for batch in (accepted for page in pages for accepted in batches(page, _EVENTS_A_STEP)):
            refused = self.client.emit_groups({e.key: [_event(e, assertions[e.assertion_id])] for e in batch})
            if self.history:
                refused |= self._update_incidents(self.history, [e for e in batch if e.key not in refused], assertions)
            self._note_rejected({assertions[e.assertion_id].name: refused[e.key] for e in batch if e.key in refused})
            accepted = [entry for entry in batch if entry.key not in refused]
            if self.history:
                self.history.append(
                    Entry("delivered", entry.key, source=self._destination, at=entry.at) for entry in accepted
                )
            sent += len(accepted)
        return sent

    def _note_rejected(self, reasons: Mapping[str, str]) -> None:
        self.rejected.extend(Problem(None, f"'{name}' was not reported: {why}") for name, why in reasons.items())

    def _definitions(self) -> Mapping[str, Entry]:
        entries = self.history.current("definition") if self.history else {}
        return {key: entry for key, entry in entries.items() if entry.source == self._destination}

    def _send_definitions(self, assertions: Iterable[Assertion], *, again: bool) -> None:
        """Send the definitions that changed since they were last sent, or all of them with ``again``."""
        known = self._definitions()
        for batch in batches(assertions, _EVENTS_A_STEP):
            proposals, entries = {}, []
            for assertion in batch:
                aspects = definition(assertion, self.project.settings)
                entry = Entry(
                    "definition",
                    digest(self._destination, assertion.id, length=32),
                    assertion.id,
                    assertion.entity.urn,
                    source=self._destination,
                    status="active",
                    detail={"hash": digest(json.dumps(aspects, sort_keys=True))},
                )
                if again or known.get(entry.key) != entry:
                    proposals[assertion.id] = aspects
                    entries.append(entry)
            if self.history:
                # Record it before sending, so that it can be retired later even if DataHub's response is lost.
                self.history.put(replace(entry, detail={}) for entry in entries if known.get(entry.key) != entry)
            refused = self.client.emit_groups(proposals)
            self._note_rejected(
                {assertion.name: refused[assertion.id] for assertion in batch if assertion.id in refused}
            )
            if self.history:
                self.history.put(entry for entry in entries if entry.assertion_id not in refused)

    def _incident_key(self, assertion_id: str) -> str:
        return digest(self._destination, assertion_id, length=32)

    def _update_incidents(
        self, history: History, results: Sequence[Entry], assertions: Mapping[str, Assertion]
    ) -> dict[str, str]:
        """Open an incident at the first of consecutive failures, and close it at the next pass.

        Return the reason for each one that DataHub rejected, by the result's key.
        """
        states, refused, processed = history.current("incident"), {}, {}
        for result in results:
            assertion, key = assertions[result.assertion_id], self._incident_key(result.assertion_id)
            state, at = states.get(key), result.at
            if result.reader != DMF_READER:
                # A result that --now dated in the future must not make later ones look late.
                at = min(at, result.recorded)
            # A backfill or a late result says nothing of how the table is now.
            late = state and at < max(state.at, state.detail.get("heard", 0))
            judged = result.status in (Status.PASS, Status.FAIL)
            if late or not judged or not any(assertion.incident) or "partition" in result.detail:
                continue
            try:
                if result.status == Status.PASS:
                    message = f"Passed again: {result.detail['message']}"
                    self._close_incident(history, assertion.id, message, resolve=assertion.incident.resolves, at=at)
                elif assertion.incident.raises and not (state and state.status == "open"):
                    self._open_incident(history, result, assertion, at)
            except RejectedError as error:
                refused[result.key] = str(error)
            else:
                processed[key] = Entry("incident", key, assertion.id, status="closed", at=at)
        latest = ((states.get(key, new), new.at) for key, new in processed.items())
        history.put(
            replace(state, detail={**state.detail, "heard": at})
            for state, at in latest
            if at > state.at or not state.detail
        )
        return refused

    def _open_incident(self, history: History, result: Entry, assertion: Assertion, at: int) -> None:
        key = self._incident_key(assertion.id)
        state = history.current("incident").get(key)
        if not state or state.status != "raising":
            # Record the URN before sending, so that if DataHub's response is lost, the next run uses the same incident.
            detail = {"urn": f"urn:li:incident:dq-{result.key.lower()}"}
            state = Entry("incident", key, assertion.id, status="raising", at=at, detail=detail)
            history.put([state])
        events.raise_incident(
            self.client,
            state.detail["urn"],
            assertion.entity.urn,
            f"Assertion failed: {assertion.name}",
            "\n".join(f"{label}: {note}" for label, note in _notes(result, assertion).items()),
            from_micros(result.at),
            assertion_urn=assertion.urn,
            assertion_type=assertion.type,
        )
        history.put([replace(state, status="open", at=at)])

    def _close_incident(self, history: History, assertion_id: str, message: str, *, resolve: bool, at: int = 0) -> None:
        state = history.current("incident").get(self._incident_key(assertion_id))
        if state and state.status != "closed":
            if resolve:
                events.resolve_incident(self.client, state.detail["urn"], message, from_micros(at) if at else utc_now())
            history.put([replace(state, status="closed", at=at)])


def _notes(entry: Entry, assertion: Assertion) -> dict[str, str]:
    notes = {"message": entry.detail["message"], "failing rows": entry.detail.get("rows_query")}
    notes |= {f"{end} bound": entry.detail.get(end) for end in ("lower", "upper")}
    if entry.status not in (Status.PASS, Status.LEARNING):
        notes |= {"owner": assertion.owner, "runbook": assertion.runbook}
        notes["downstream"] = join_names(entry.detail.get("downstream", ()))
    return {label: note for label, note in notes.items() if note}


def _event(entry: Entry, assertion: Assertion) -> Proposal:
    verdict = verdict_of(entry)
    return events.run_event(
        assertion.urn,
        entry.entity,
        verdict.status,
        from_micros(entry.at),
        value=verdict.value,
        notes=_notes(entry, assertion),
        partition=entry.detail.get("partition"),
        severity=_severity(assertion, verdict.value) if verdict.status is Status.FAIL else None,
    )


def _severity(assertion: Assertion, value: Decimal | None) -> str | None:
    """Return the highest severity among the rules in ``failure_severity_config`` that the value meets."""
    config = assertion.severity_config
    if not config:
        return None
    met = {
        rule["severity"]
        for rule in config.get("rules", ())
        if value is not None and holds(Condition(rule["operator"].lower(), (Value(str(rule["value"])),)), value)
    }
    return next(
        (grade for grade in ("HIGH", "MEDIUM", "LOW") if grade in met), config.get("default_severity", "MEDIUM")
    )
