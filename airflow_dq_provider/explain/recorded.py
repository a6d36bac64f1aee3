"""What ``explain`` reads from history, and the explanations that it keeps there for the page."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from datetime import datetime

from airflow_dq_provider.explain.explanation import Explanation
from airflow_dq_provider.history import results
from airflow_dq_provider.history.entries import EXPLANATION_VERSION, Entry
from airflow_dq_provider.history.results import Search
from airflow_dq_provider.history.spans import spans_with, table_spans
from airflow_dq_provider.history.store import History
from airflow_dq_provider.model.assertion import Assertion
from airflow_dq_provider.model.result import Result
from airflow_dq_provider.model.values import digest, from_micros, to_micros, utc_now
from airflow_dq_provider.outcomes.records import result_of


def latest_results(history: History, assertions: Sequence[Assertion]) -> dict[str, Result]:
    """Return each assertion's latest result on its whole table, whoever recorded it, by id."""
    by_id = {assertion.id: assertion for assertion in assertions}
    spans = table_spans(history.access, by_id)
    entries = results.last_of(history.access, spans, "KIND = 'result'")
    return {entry.assertion_id: result_of(entry, by_id[entry.assertion_id]) for entry in entries}


def last_passes(history: History, failures: Sequence[Result]) -> dict[tuple[str, str | None], datetime]:
    """Return when each assertion last passed, by its id and partition.

    A partition that has never passed, as a new day has not, takes the latest pass of any other or of the whole table.
    """
    can_learn = {one.assertion.id for one in failures if one.assertion.needs_history or one.assertion.per}
    ids = {one.assertion.id for one in failures}
    scopes = "SCOPE IN ('table', 'partition') AND PASSED_MICROS IS NOT NULL"
    spans = spans_with(history.access, "ASSERTION_ID", ids, scopes)
    passes = [(s.last_passed or 0, s.assertion_id, s.partition) for s in spans if s.assertion_id not in can_learn]
    # A span takes 'learning' for a pass.
    searches = (Search.back_from(s, s.last_passed or 0, 1) for s in spans if s.assertion_id in can_learn)
    entries = results.latest(history.access, searches, "KIND = 'result' AND STATUS = 'pass'")
    passes += [(entry.at, entry.assertion_id, entry.partition) for entry in entries]
    passes.sort(key=lambda one: one[0])
    exact, anywhere = {(own, part): at for at, own, part in passes}, {own: at for at, own, _ in passes}
    found = {}
    for key in ((one.assertion.id, one.partition) for one in failures):
        if (at := exact.get(key, None if key[1] is None else anywhere.get(key[0]))) is not None:
            found[key] = from_micros(at)
    return found


def store(history: History, explanations: Iterable[Explanation]) -> None:
    """Keep each as the latest explanation of its assertion and partition. History is not created just for that."""
    if not history.access.exists():
        return
    now = utc_now()
    history.put(
        Entry(
            "explanation",
            digest(one.assertion.id, one.result.partition),
            assertion_id=one.assertion.id,
            entity=one.assertion.entity.urn,
            at=to_micros(now),
            detail={
                "version": EXPLANATION_VERSION,
                "partition": one.result.partition,
                "lines": one.lines(),
                "segments": [segment.to_json() for segment in one.findings.segments],
                # History would not write an entry that differs from the stored one only in its time.
                "explained_at": now.isoformat(),
            },
        )
        for one in explanations
    )
