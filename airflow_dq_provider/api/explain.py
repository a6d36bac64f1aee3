"""``explain``: where the rows behind each failure gather, when it last passed, and what fails upstream."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime

from airflow_dq_provider.api.session import Session
from airflow_dq_provider.checks.check import Check, CheckOptions
from airflow_dq_provider.checks.deployed import Deployed
from airflow_dq_provider.explain import recorded
from airflow_dq_provider.explain.explanation import Explanation as Explanation
from airflow_dq_provider.explain.segments import SegmentSearch
from airflow_dq_provider.explain.upstream import upstream_failures
from airflow_dq_provider.model.errors import CancelledError, DataQualityError
from airflow_dq_provider.model.result import Result, Status
from airflow_dq_provider.outcomes.outcome import Outcome
from airflow_dq_provider.outcomes.services import Run


def explain(
    session: Session, now: datetime | None = None, partition: str | None = None, *, record: bool = True
) -> tuple[Outcome, list[Explanation]]:
    """Evaluate every assertion by query without recording its result, and explain those that fail."""
    options = CheckOptions(now, partition, record=False)
    outcome, _ = Check(session.project, session.services, options, Run()).evaluate()
    measured = [result for result in outcome.results if result.status is not Status.ERROR]
    return outcome, explain_results(session, measured, record=record)


def explain_results(session: Session, results: Sequence[Result], *, record: bool = True) -> list[Explanation]:
    """Explain each failure among results that were just computed, in their order. They are not judged again.

    Give the passing results too, so that they need not be looked up as upstream ones. What cannot be read is said in
    the explanation, and is not raised. With ``record``, history keeps the explanations for the page, except
    those of assertions that production has in another version.
    """
    if not (failures := [result for result in results if result.is_failure]):
        return []
    services, history = session.services, session.services.history
    search, warnings = SegmentSearch(services, failures), list[str]()
    upstream, passes = {}, {}
    with _as_warning("the upstream tables could not be checked", warnings):
        upstream = upstream_failures(session.project, services, results)
    with _as_warning("history could not be read", warnings):
        passes = recorded.last_passes(history, failures) if history else {}
    explanations = [
        Explanation(
            result,
            findings,
            left_out,
            passes.get((result.assertion.id, result.partition)),
            upstream.get(result.assertion.entity.urn, ()),
        )
        for result, findings, left_out in zip(failures, search.findings, search.left_out, strict=True)
    ]
    if record and history:
        with _as_warning("the explanations could not be kept in history", warnings):
            assertions = [one.assertion for one in explanations]
            of_a_branch = {} if session.access.task else Deployed(history, session.project).withheld(assertions)
            recorded.store(history, [one for one in explanations if one.assertion.id not in of_a_branch])
    return [replace(one, warnings=warnings) for one in explanations]


@contextmanager
def _as_warning(what: str, warnings: list[str]) -> Iterator[None]:
    try:
        yield
    except CancelledError:
        raise
    except DataQualityError as error:
        warnings.append(f"{what}: {error}")
