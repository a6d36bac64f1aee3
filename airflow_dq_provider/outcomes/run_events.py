"""Converts a recorded result to DataHub's run event, with its numbers where DataHub's UI looks for them."""

from __future__ import annotations

import json
from decimal import Decimal

from airflow_dq_provider.datahub import events
from airflow_dq_provider.datahub.client import Proposal
from airflow_dq_provider.history.entries import Entry
from airflow_dq_provider.metrics.conditions import holds
from airflow_dq_provider.metrics.wording import describe_groups
from airflow_dq_provider.model.assertion import Assertion, EachRowAssertion, NumberAssertion
from airflow_dq_provider.model.bounds import Condition
from airflow_dq_provider.model.result import Status, Verdict
from airflow_dq_provider.model.slices import Value
from airflow_dq_provider.model.values import (
    EXACT,
    describe_instant,
    from_micros,
    join_names,
    parse_number,
    rounded,
    to_micros,
    utc_now,
)
from airflow_dq_provider.outcomes.records import DMF_READER, verdict_of
from airflow_dq_provider.sql import quoting

_CLOCK_SKEW_MICROS = 60_000_000
_GROUPS_NAMED = 20
_COLUMN_KEYS = ("Extra Fields in Expected", "Mismatched Type Fields", "Extra Fields in Actual")
"""In the order of ``ColumnDifferences``."""


def run_event(entry: Entry, assertion: Assertion) -> Proposal:
    verdict, at = verdict_of(entry), reported_time(entry)
    # The value of a grouped assertion counts groups, and the UI would show it as a number of rows or a metric.
    measured, previous = (None, None) if assertion.groups else _measurements(entry, assertion, verdict.value)
    native = notes(entry, assertion) | _numbers(assertion, measured, previous)
    native |= {
        key: json.dumps(names) for key, names in zip(_COLUMN_KEYS, entry.detail.get("columns", ()), strict=False)
    }
    if verdict.groups:
        native["groups"] = json.dumps([group.to_json() for group in verdict.groups], ensure_ascii=False)
    if at != entry.at:
        native["evaluated as of"] = describe_instant(from_micros(entry.at))
    return events.run_event(
        assertion.urn,
        entry.entity,
        verdict.status,
        from_micros(at),
        value=verdict.value,
        notes=native,
        partition=entry.detail.get("partition"),
        severity=_severity(assertion, verdict) if verdict.status is Status.FAIL else None,
        row_count=round(measured) if assertion.type == "volume" and measured is not None else None,
    )


def reported_time(entry: Entry) -> int:
    """Return the result's time, or the time of its run if ``--now`` dated it ahead.

    Newer servers refuse a result from the future, and older ones show it as the latest until that time comes.
    """
    ran = entry.recorded or to_micros(utc_now())
    return ran if entry.reader != DMF_READER and entry.at > ran + _CLOCK_SKEW_MICROS else entry.at


def notes(entry: Entry, assertion: Assertion) -> dict[str, str]:
    """Return what a person should know about a result, by label."""
    found = {"message": entry.detail["message"], "failing rows": entry.detail.get("rows_query")}
    found |= {f"{end} bound": entry.detail.get(end) for end in ("lower", "upper")}
    if entry.status not in (Status.PASS, Status.LEARNING):
        found["failing groups"] = ", ".join(describe_groups(assertion, verdict_of(entry), _GROUPS_NAMED))
        found["severity"] = "warn" if entry.detail.get("severity") == "warn" else None
        found |= {"owner": assertion.owner, "runbook": assertion.runbook}
        found["downstream"] = join_names(entry.detail.get("downstream", ()))
    return {label: note for label, note in found.items() if note}


def _measurements(entry: Entry, assertion: Assertion, value: Decimal | None) -> tuple[Decimal | None, Decimal | None]:
    """Return the measured number and the one before it. For a change assertion, ``value`` is only their difference."""
    previous, measured = (parse_number(text or "") for text in (entry.detail.get("previous"), entry.baseline))
    if measured is not None or value is None:
        return measured, previous
    if previous is None:
        return value, None
    # A load that was not published leaves no baseline.
    if isinstance(assertion, NumberAssertion) and assertion.change == "percentage":
        value = EXACT.divide(EXACT.multiply(value, previous.copy_abs()), 100)
    return rounded(EXACT.add(previous, value)), previous


def _numbers(assertion: Assertion, measured: Decimal | None, previous: Decimal | None) -> dict[str, str]:
    numbers: dict[str, Decimal | None] = {}
    if assertion.type == "volume":
        numbers = {"Previous Row Count": previous}
    elif isinstance(assertion, EachRowAssertion):
        # The UI would show a share of the rows, or a count of values, as a count of rows.
        numbers = {"Invalid Rows": None if assertion.threshold.type != "count" and measured else measured}
    elif isinstance(assertion, NumberAssertion):
        numbers = {"Metric Value" if assertion.fields else "Value": measured, "Previous Value": previous}
    return {key: quoting.number(number) for key, number in numbers.items() if number is not None}


def _severity(assertion: Assertion, verdict: Verdict) -> str | None:
    """Return the highest severity among the rules in ``failure_severity_config`` that the value, or a group's, meets.

    A result that only broke its ``warn`` bound has the lowest.
    """
    if verdict.only_warns:
        return "LOW"
    config = assertion.severity_config
    if not config:
        return None
    values = [group.value for group in verdict.groups] if verdict.groups else [verdict.value]
    met = {
        rule["severity"]
        for rule in config.get("rules", ())
        for value in values
        if value is not None and holds(Condition(rule["operator"].lower(), (Value(str(rule["value"])),)), value)
    }
    return next(
        (grade for grade in ("HIGH", "MEDIUM", "LOW") if grade in met), config.get("default_severity", "MEDIUM")
    )
