"""Converts results to history entries, and back."""

from __future__ import annotations

import json
from dataclasses import replace
from decimal import Decimal
from typing import Any

from airflow_dq_provider.history.entries import DMF_READER as DMF_READER
from airflow_dq_provider.history.entries import Entry, Series
from airflow_dq_provider.metrics.fingerprint import fingerprint
from airflow_dq_provider.metrics.rule import rule_of
from airflow_dq_provider.model.assertion import Assertion, NumberAssertion
from airflow_dq_provider.model.result import Group, GroupKey, Result, Status, Verdict
from airflow_dq_provider.model.values import digest, from_micros, to_micros, utc_now
from airflow_dq_provider.sql import quoting

_DOWNSTREAM_KEPT = 100


def series_of(assertion: Assertion, reader: str, partition: str | None = None, former: str = "") -> Series:
    """Return the series that an assertion's results belong to. A result is only compared with its own series.

    ``former`` is the first release's fingerprint, from ``format1``.
    """
    key, former_key = (
        digest(assertion.id, measures, reader, partition, length=24) for measures in (fingerprint(assertion), former)
    )
    return Series(key, former_key)


def status_series(assertion: Assertion) -> str:
    """Return the key for entries about a DMF's state, such as that it has stopped giving results."""
    return digest(assertion.id, "", DMF_READER, None, length=24)


def group_condition(assertion: Assertion) -> str | None:
    """Return a hash of what each group has to meet. A result keeps it, since it keeps no value of a passing group."""
    if not (groups := assertion.groups):
        return None
    condition = rule_of(assertion).condition
    return digest(condition.operator, json.dumps([condition.values, groups.min_rows, groups.expected]))


def to_entry(result: Result, reader: str, series: str, source: str, **others: Any) -> Entry:
    """Return a result as a history entry. ``others`` are added to its ``detail``."""
    verdict, at = result.verdict, to_micros(result.measured_at or utc_now())
    detail = {
        "name": result.assertion.name,
        "severity": result.severity,
        "only_warns": verdict.only_warns or None,
        "too_few": verdict.too_few or None,
        "groups": verdict.groups and [[_key_text(key), s.value, _text(value)] for key, s, value in verdict.groups],
        "group_condition": group_condition(result.assertion),
        "message": verdict.message,
        "previous": _text(verdict.previous),
        "lower": _text(verdict.lower),
        "upper": _text(verdict.upper),
        "columns": verdict.columns and [list(names) for names in verdict.columns],
        "partition": result.partition,
        "rows_query": result.failing_rows_query,
        "downstream": list(result.assertion.downstream[:_DOWNSTREAM_KEPT]) or None if result.is_failure else None,
        **others,
    }
    return Entry(
        "result",
        digest(series, source, str(at), length=32),
        assertion_id=result.assertion.id,
        entity=result.assertion.entity.urn,
        reader=reader,
        series=series,
        source=source,
        status=verdict.status.value,
        value=_text(verdict.value),
        baseline=verdict.observation or _text(verdict.measured),
        at=at,
        detail={key: value for key, value in detail.items() if value is not None},
    )


def group_series(series: Series, group: GroupKey) -> Series:
    """Return the series of one group, given that of its assertion."""
    key = digest(series.key, _key_text(group), length=24)
    return Series(key, key)


def group_entry(result: Entry, series: str, group: GroupKey, verdict: Verdict) -> Entry:
    """Return one group's part in a result. It is a baseline for that group, and is neither shown nor reported."""
    detail = {"name": result.detail.get("name"), "partition": result.partition, "group": _key_text(group)}
    detail |= {"previous": _text(verdict.previous), "lower": _text(verdict.lower), "upper": _text(verdict.upper)}
    return replace(
        result,
        kind="group",
        key=digest(series, result.source, str(result.at), length=32),
        series=series,
        status=verdict.status.value,
        value=_text(verdict.value),
        baseline=verdict.observation or _text(verdict.measured),
        detail={key: value for key, value in detail.items() if value is not None},
    )


def group_key_of(entry: Entry) -> GroupKey | None:
    return None if entry.group is None else _key(entry.group)


def verdict_of(entry: Entry) -> Verdict:
    listed = entry.detail.get("groups")
    groups = None if listed is None else tuple(Group(_key(key), Status(s), _number(value)) for key, s, value in listed)
    flags = {name: entry.detail.get(name, False) for name in ("only_warns", "too_few")}
    return Verdict(Status(entry.status), entry.detail["message"], _number(entry.value), groups=groups, **flags)


def result_of(entry: Entry, assertion: Assertion) -> Result:
    """Return the result that ``to_entry`` was given."""
    detail = entry.detail
    verdict = replace(
        verdict_of(entry),
        measured=_number(entry.baseline) if isinstance(assertion, NumberAssertion) else None,
        previous=_number(detail.get("previous")),
        lower=_number(detail.get("lower")),
        upper=_number(detail.get("upper")),
    )
    since = None if entry.failing_since is None else from_micros(entry.failing_since)
    return Result(
        assertion, verdict, from_micros(entry.at), detail.get("rows_query"), entry.partition, failing_since=since
    )


def _key_text(key: GroupKey) -> str:
    """Return a group's key as a JSON list, in which a number is exact and has only one spelling."""
    parts = (
        quoting.number(part) if isinstance(part, Decimal) else json.dumps(part, ensure_ascii=False) for part in key
    )
    return f"[{', '.join(parts)}]"


def _key(text: str) -> GroupKey:
    return tuple(json.loads(text, parse_float=Decimal, parse_int=Decimal, parse_constant=Decimal))


def _text(number: Decimal | None) -> str | None:
    return None if number is None else quoting.number(number)


def _number(text: str | None) -> Decimal | None:
    return None if text is None else Decimal(text)
