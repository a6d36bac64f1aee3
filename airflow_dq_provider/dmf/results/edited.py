"""Finds the assertions in a poll's files that differ from production's, and judges them without recording."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace

from airflow_dq_provider.checks.deployed import NOT_IN_PRODUCTION, OTHER_DMF, Deployed, unrecorded, withheld_warnings
from airflow_dq_provider.dmf.deploy.account_state import AccountState
from airflow_dq_provider.dmf.deploy.bindings import dmf_series
from airflow_dq_provider.dmf.deploy.matches import Match
from airflow_dq_provider.history.entries import Entry
from airflow_dq_provider.model.project import Project
from airflow_dq_provider.outcomes.outcome import Outcome
from airflow_dq_provider.outcomes.services import Services


def edited_assertions(account: AccountState, deployed: Deployed, bindings: Collection[Entry]) -> dict[str, str]:
    """Return why an assertion's verdict from these files must not be recorded, by its id."""
    reasons = deployed.withheld(account.project.assertions)
    by_query = {assertion.id for assertion, _ in account.desired.in_pipeline}
    polled = (one for one in account.project.assertions if one.id not in by_query)
    reasons |= {one.id: difference for one in polled if (difference := deployed.difference(one))}
    live = {one.id for associations in account.attached.values() for one in associations.values()}
    ever_measured = {binding.assertion_id for binding in bindings}
    series = {one.assertion_id: one.series for one in bindings if one.status == "open" and one.source in live}
    # Release 0.1.0 and the compiled scripts save no version. Then only Snowflake can tell what was applied.
    for match in account.all_matches():
        assertion = match.dmf.bound.assertion
        if assertion in deployed:
            continue
        if _expects_otherwise(match) or _measures_otherwise(match, series.get(assertion.id)):
            reasons[assertion.id] = OTHER_DMF
        elif match.serving:
            reasons.pop(assertion.id, None)
        elif ever_measured and assertion.id not in ever_measured:
            reasons[assertion.id] = NOT_IN_PRODUCTION
    unknown = (one for one, _ in (*account.desired.missing, *account.desired.refused) if one not in deployed)
    return reasons | {one.id: NOT_IN_PRODUCTION for one in unknown if ever_measured and one.id not in ever_measured}


def _measures_otherwise(match: Match, attached_series: str | None) -> bool:
    """A DMF that a new release replaces keeps its series. That is no edit, and production must record the gap."""
    return not match.association and attached_series is not None and attached_series not in dmf_series(match.dmf)


def _expects_otherwise(match: Match) -> bool:
    expectation = match.serving.expectation_of(match.dmf.tag.assertion) if match.serving else None
    return expectation is not None and not expectation.means(match.dmf.expression)


def read_only_run(project: Project, services: Services, ids: Collection[str]) -> tuple[Project, Services]:
    """Return the project and the services for a run on some assertions that writes and reports nothing."""
    only = replace(project, selected=tuple(one for one in project.selected if one.id in ids), warnings=())
    return only, replace(services, history=services.require_history().read_only_copy(), datahub=None)


def with_own_verdicts(
    finish: Callable[[], Outcome],
    project: Project,
    services: Services,
    edited: Mapping[str, str],
    judge: Callable[[Project, Services], Outcome],
) -> Outcome:
    """Return the outcome of ``finish``, with the verdicts that ``judge`` gives the edited assertions by these files."""
    if not edited:
        return finish()
    # First, because a row that has been recorded is judged again only if it is the newest.
    own = judge(*read_only_run(project, services, edited))
    outcome = finish()
    results = {result.assertion.id: result for result in (*outcome.results, *unrecorded(own.results))}
    problems = [*outcome.problems, *own.problems, *withheld_warnings(project.assertions, edited)]
    return replace(
        outcome,
        results=[results[one.id] for one in project.assertions if one.id in results],
        earlier_failures=[*outcome.earlier_failures, *unrecorded(own.earlier_failures)],
        problems=list(dict.fromkeys(problems)),
    )
