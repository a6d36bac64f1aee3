"""Keeps one incident in DataHub for each run of an assertion's failures."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from airflow_dq_provider.datahub import events
from airflow_dq_provider.datahub.client import DataHubClient
from airflow_dq_provider.datahub.refusals import RejectedError
from airflow_dq_provider.history.entries import Entry
from airflow_dq_provider.history.store import History
from airflow_dq_provider.model.assertion import Assertion
from airflow_dq_provider.model.errors import ServiceError
from airflow_dq_provider.model.result import Status
from airflow_dq_provider.model.values import digest, from_micros, utc_now
from airflow_dq_provider.outcomes.records import DMF_READER
from airflow_dq_provider.outcomes.run_events import notes, reported_time


@dataclass(frozen=True)
class Incidents:
    client: DataHubClient
    history: History
    destination: str

    def _key(self, assertion_id: str) -> str:
        return digest(self.destination, assertion_id, length=32)

    def update(self, results: Sequence[Entry], assertions: Mapping[str, Assertion]) -> dict[str, ServiceError]:
        """Open an incident at the first of consecutive failures, and close it at the next pass.

        Return the error of each assertion whose incident is not up to date, by its id.
        """
        states, processed, outage = self.history.current("incident"), {}, None
        errors: dict[str, ServiceError] = {}
        for result in results:
            assertion, key = assertions[result.assertion_id], self._key(result.assertion_id)
            state, at = states.get(key), result.at
            if result.reader != DMF_READER:
                # A result that --now dated in the future must not make later ones look late.
                at = min(at, result.recorded)
            # A backfill or a late result says nothing of how the table is now.
            late = state and at < max(state.at, state.detail.get("heard", 0))
            judged = result.status in (Status.PASS, Status.FAIL)
            if late or not judged or not any(assertion.incident) or "partition" in result.detail:
                continue
            if earlier := errors.get(assertion.id, outage):
                errors[assertion.id] = earlier
                continue
            try:
                if result.status == Status.PASS:
                    message = f"Passed again: {result.detail['message']}"
                    self.close(assertion.id, message, resolve=assertion.incident.resolves, at=at)
                elif assertion.incident.raises and not (state and state.status == "open"):
                    self._open(result, assertion, at)
            except RejectedError as error:
                errors[assertion.id] = error
            except ServiceError as error:
                errors[assertion.id] = outage = error
            else:
                processed[key] = Entry("incident", key, assertion.id, status="closed", at=at)
        latest = ((states.get(key, new), new.at) for key, new in processed.items())
        self.history.put_unless_changed(
            replace(state, detail={**state.detail, "heard": at})
            for state, at in latest
            if at > state.at or not state.detail
        )
        return errors

    def _open(self, result: Entry, assertion: Assertion, at: int) -> None:
        key = self._key(assertion.id)
        state = self.history.current("incident").get(key)
        if not state or state.status != "raising":
            # Record the URN before sending, so that if DataHub's response is lost, the next run uses the same incident.
            # So does a run that fails at the same moment, since only one of the two URNs is stored.
            detail = {"urn": f"urn:li:incident:dq-{result.key.lower()}"}
            self.history.put_unless_changed(
                [Entry("incident", key, assertion.id, status="raising", at=at, detail=detail)]
            )
            state = self.history.current("incident")[key]
            if state.status == "closed" and state.at <= at:  # Another run has recorded an earlier pass meanwhile.
                self._open(result, assertion, at)
            if state.status != "raising":
                return
        events.raise_incident(
            self.client,
            state.detail["urn"],
            assertion.entity.urn,
            f"Assertion failed: {assertion.name}",
            "\n".join(f"{label}: {note}" for label, note in notes(result, assertion).items()),
            from_micros(reported_time(result)),
            assertion_urn=assertion.urn,
            assertion_type=assertion.type,
        )
        self.history.put([replace(state, status="open", at=at)])

    def close(self, assertion_id: str, message: str, *, resolve: bool, at: int = 0) -> None:
        state = self.history.current("incident").get(self._key(assertion_id))
        if state and state.status != "closed":
            if resolve:
                events.resolve_incident(self.client, state.detail["urn"], message, from_micros(at) if at else utc_now())
            self.history.put([replace(state, status="closed", at=at)])
