"""Judges each edited assertion's latest recorded value by its old and its new rule."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

from airflow_dq_provider.diff.differences import Difference
from airflow_dq_provider.history import results
from airflow_dq_provider.history.entries import Entry
from airflow_dq_provider.history.spans import table_spans
from airflow_dq_provider.history.store import History
from airflow_dq_provider.metrics.fingerprint import fingerprint
from airflow_dq_provider.metrics.judge import judge
from airflow_dq_provider.metrics.rule import rule_of
from airflow_dq_provider.model.assertion import Assertion, FreshnessAssertion, SchemaAssertion
from airflow_dq_provider.model.result import Measurement, Result, Status, Verdict
from airflow_dq_provider.model.values import describe_instant, from_micros, json_number
from airflow_dq_provider.outcomes.records import series_of, verdict_of

UNCHECKED, UNKNOWN = "unchecked", "unknown"
_NO_BEARING = frozenset(("severity", "name", "id", "tags", "incident", "schedule", "description", "owner", "runbook"))
"""The keys whose edits leave a recorded status as it is."""


@dataclass(frozen=True)
class Flip:
    """``before`` and ``after`` are a status, ``warn`` for a failure that does not block, or ``unchecked``."""

    difference: Difference
    latest: Entry
    before: str
    after: str
    """It is ``unknown`` if only a new measurement can tell."""

    @property
    def is_known(self) -> bool:
        return self.after != UNKNOWN

    def to_json(self) -> dict[str, Any]:
        assertion, value = self.difference.assertion, json_number(verdict_of(self.latest).value)
        measured = {"value": value, "measured_at": from_micros(self.latest.at).isoformat()}
        return {"id": assertion.id, "name": assertion.name, "before": self.before, "after": self.after, **measured}

    def __str__(self) -> str:
        when = describe_instant(from_micros(self.latest.at))
        result = f"the latest result ({'no value' if self.latest.value is None else self.latest.value} at {when})"
        if not self.is_known:
            return f"{result} was {self.before}, and only a new measurement can tell what it would be"
        return f"{result} would go from {self.before} to {self.after}"


def flips(differences: Sequence[Difference], history: History) -> list[Flip]:
    latest = _latest_results(history, [one.before for one in differences if one.before and one.before.enabled])
    found = []
    for difference in differences:
        if (before := difference.before) and (entry := latest.get(before.id)):
            recorded = verdict_of(entry)
            was = _judged(before, entry) or recorded
            flip = Flip(difference, entry, _state(before, was), _state_after(difference, before, entry, was))
            # Removing or disabling a check that passes is already listed as a difference, and flips no verdict.
            if flip.before != flip.after and (flip.after != UNCHECKED or was.status is not Status.PASS):
                found.append(flip)
    return found


def _latest_results(history: History, assertions: Sequence[Assertion]) -> dict[str, Entry]:
    """Return each assertion's newest result from any reader, among those that measure what it does."""
    by_id = {assertion.id: assertion for assertion in assertions}
    spans = table_spans(history.access, by_id)
    own = (span for span in spans if span.series == series_of(by_id[span.assertion_id], span.reader).key)
    return {entry.assertion_id: entry for entry in results.last_of(history.access, own, "KIND = 'result'")}


def _state_after(difference: Difference, before: Assertion, entry: Entry, was: Verdict) -> str:
    after, keys = difference.after, {edit.key for edit in difference.edits}
    if not after or not after.enabled:
        return UNCHECKED
    if keys <= _NO_BEARING:
        return _state(after, was)
    same_number = fingerprint(before) == fingerprint(after) and keys.isdisjoint(
        ("change_type", "baseline", "conn", "files")
    )
    verdict = _judged(after, entry) if same_number else None
    return _state(after, verdict) if verdict else UNKNOWN


def _judged(assertion: Assertion, entry: Entry) -> Verdict | None:
    """Return None if the recorded value is not all that the verdict depends on."""
    if assertion.groups or assertion.learned or isinstance(assertion, SchemaAssertion):
        return None
    if isinstance(assertion, FreshnessAssertion) and (assertion.lookback is None or entry.value is None):
        return None
    if entry.status in (Status.ERROR, Status.LEARNING):
        return verdict_of(entry)
    rule = replace(rule_of(assertion), change=None)  # The recorded value is the change already.
    return judge(rule, Measurement(None if entry.value is None else Decimal(entry.value)))


def _state(assertion: Assertion, verdict: Verdict) -> str:
    result = Result(assertion, verdict, None)
    return "warn" if result.is_failure and not result.blocks else verdict.status.value
