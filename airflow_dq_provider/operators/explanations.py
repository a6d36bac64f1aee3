"""``explain=True``: puts where the failing rows gather into a task's results."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from airflow_dq_provider.api.explain import Explanation, explain_results
from airflow_dq_provider.api.session import Session
from airflow_dq_provider.model.problems import warning
from airflow_dq_provider.model.result import Result, Status
from airflow_dq_provider.model.values import describe_instant
from airflow_dq_provider.outcomes.outcome import Outcome

_MOST_EXPLAINED = 20
_LINES = 3


def add_explanations(
    session: Session, outcome: Outcome, failures: Sequence[Result], *, record: bool, of_dmfs: bool
) -> list[Result]:
    """Explain these failures of the outcome, and return those that have gained an explanation.

    ``of_dmfs`` says that the table may have changed since they were measured.
    """
    chosen = list({one.assertion.id: one for one in failures if one.status is not Status.ERROR}.values())
    passes = [result for result in outcome.results if not result.is_failure]
    keeps = record and all(result.recorded for result in chosen)
    explanations = explain_results(session, [*chosen[:_MOST_EXPLAINED], *passes], record=keeps)
    lines = {one.assertion.id: [*one.lines()[:_LINES], *(_age(one) if of_dmfs else ())] for one in explanations}
    outcome.results = [replace(one, explanation=lines.get(one.assertion.id, ())) for one in outcome.results]
    notes = dict.fromkeys(note for one in explanations for note in one.warnings)
    outcome.problems += [warning(None, note) for note in notes]
    return [result for result in outcome.results if result.explanation]


def _age(explanation: Explanation) -> list[str]:
    if not (explanation.findings.segments and (at := explanation.result.measured_at)):
        return []
    return [f"Those are the rows as they are now. The failure was measured at {describe_instant(at)}."]
