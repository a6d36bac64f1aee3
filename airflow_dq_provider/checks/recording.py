"""Records and reports the results of ``check``, apart from those that must not reach production's page."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from airflow_dq_provider.checks.deployed import Deployed, FileOrigin, unrecorded, withheld_warnings, without
from airflow_dq_provider.history.entries import Entry
from airflow_dq_provider.model.errors import CancelledError, ServiceError
from airflow_dq_provider.model.project import Project
from airflow_dq_provider.outcomes.outcome import Outcome, record_and_report, with_failing_since
from airflow_dq_provider.outcomes.services import Services


def record_results(
    outcome: Outcome,
    entries: Sequence[Entry],
    reader: str,
    project: Project,
    services: Services,
    origin: FileOrigin,
    *,
    record: bool,
) -> Outcome:
    """Without ``record`` nothing goes to history, but a DataHub that the caller has named is still told."""
    withheld: dict[str, str] = {}
    if services.history and not outcome.history_outage and (record or services.datahub):
        try:
            deployed = Deployed(services.history, project)
            if origin.may_be_a_branch:
                withheld = deployed.for_origin(deployed.withheld(project.assertions), origin)
            elif record:
                deployed.save_run(origin)
        except CancelledError:
            raise
        except ServiceError as error:
            outcome.history_outage = error
    outcome.problems += withheld_warnings(project.assertions, withheld)
    outcome.results = [replace(one, recorded=False) if one.assertion.id in withheld else one for one in outcome.results]
    if not record:
        if services.history and not outcome.history_outage:
            with suppress(ServiceError):  # A role that only checks may have no grant on history.
                outcome.results = with_failing_since(outcome.results, (), reader, services.history)
        outcome.results, services = unrecorded(outcome.results), replace(services, history=None)
    kept = [entry for entry in entries if entry.assertion_id not in withheld]
    return record_and_report(outcome, kept, reader, without(project, withheld), services)
