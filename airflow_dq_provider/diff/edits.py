"""Lists the edits between two versions of one assertion.

A field that has no comparison of its own here is still compared, and an edit to it counts as uncertain. So ``diff``
also lists the edits to a YAML key that is added later.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from typing import Any

from airflow_dq_provider.diff.bounds import compare_sensitivities, number_edits, row_edits
from airflow_dq_provider.diff.effects import Edit, Effect, of_leniency
from airflow_dq_provider.diff.freshness import freshness_edits
from airflow_dq_provider.diff.rows import effect_of_coverage, key_edit, slice_edits
from airflow_dq_provider.diff.schedules import compare_schedules, describe_schedule
from airflow_dq_provider.diff.schemas import schema_edits
from airflow_dq_provider.model.assertion import (
    Assertion,
    ComparisonAssertion,
    DmfAssertion,
    EachRowAssertion,
    ExpressionAssertion,
    FreshnessAssertion,
    MetricAssertion,
    NumberAssertion,
    RowAssertion,
    SchemaAssertion,
)
from airflow_dq_provider.model.fragment import Fragment
from airflow_dq_provider.model.names import Name
from airflow_dq_provider.sql.definitions import hash_query

_LABELS = ("description", "owner", "runbook", "zero_on_pass", "severity_config")
_KNOWN = {
    *("id", "name", "entity", "location", "places", "downstream", *_LABELS),
    *("enabled", "severity", "pass_on_no_data", "schedule", "tags", "incident"),
    *("filter", "window", "per", "groups", "exclude_nulls", "threshold", "warn", "condition", "of_length"),
    *("change", "learned", "from_last_pass", "anomaly_detection", "ours", "theirs", "expected"),
    *("lookback", "cron", "since_last_check", "skip_dates", "calendar", "date_is_end_of_day"),
    *("operation_types", "custom_operation_types", "user_name"),
}
_KNOWN_BY_TYPE = {ExpressionAssertion: ("expression",), MetricAssertion: ("fields",)}
_SEVERITIES = {"error": "a failure blocks (severity error)", "warn": "a failure only warns (severity warn)"}
_YAML_KEYS = {"fields": "field", "reading": "path or read_as", "source": "source_type", "percentage": "difference"}


def edits_between(before: Assertion, after: Assertion) -> list[Edit]:
    edits = [edit for edit in (*_common_edits(before, after), *_own_edits(before, after)) if edit.effect]
    edits += _label_edits(before, after)
    if not edits and _plain(before) != _plain(after):
        edits.append(Edit("wording", Effect.NONE))
    return edits


def _common_edits(before: Assertion, after: Assertion) -> Iterator[Edit]:
    both = before, after
    states = ("enabled" if one.enabled else "disabled" for one in both)
    yield Edit("enabled", of_leniency(not before.enabled, not after.enabled), *states)
    severities = (_SEVERITIES[one.severity] for one in both)
    yield Edit("severity", of_leniency(before.severity == "warn", after.severity == "warn"), *severities)
    no_data = ("" if one.pass_on_no_data else "no data does not pass" for one in both)
    yield Edit("on_no_data", of_leniency(before.pass_on_no_data, after.pass_on_no_data), *no_data)
    if before.schedule != after.schedule:
        effect = compare_schedules(before.schedule, after.schedule)
        # The more often a change is measured, the smaller it is each time.
        effect = max(effect, Effect.UNCERTAIN) if after.needs_history else effect
        yield Edit("schedule", effect, *(describe_schedule(one.schedule) for one in both))
    if set(before.tags) - set(after.tags):  # A task that selects by that tag no longer runs it.
        yield Edit("tags", Effect.UNCERTAIN, *map(_tags, both))
    if before.id != after.id and after.needs_history:
        yield Edit("id", Effect.UNCERTAIN, "", "its history starts afresh, under a new id")
    if _table(before) != _table(after):
        yield Edit("entity", Effect.UNCERTAIN, *(f"on {one.entity.table} ({one.entity.platform})" for one in both))


def _own_edits(before: Assertion, after: Assertion) -> Iterator[Edit]:
    if type(before) is not type(after) or (before.topic != after.topic and not isinstance(after, RowAssertion)):
        yield Edit("type" if before.type != after.type else "metric", Effect.UNCERTAIN)
        return
    yield from slice_edits(before, after)
    if isinstance(before, EachRowAssertion) and isinstance(after, EachRowAssertion):
        yield from row_edits(before, after)
    if isinstance(before, NumberAssertion) and isinstance(after, NumberAssertion):
        yield from number_edits(before, after)
    if isinstance(before, FreshnessAssertion) and isinstance(after, FreshnessAssertion):
        yield from freshness_edits(before, after)
    if isinstance(before, SchemaAssertion) and isinstance(after, SchemaAssertion):
        yield from schema_edits(before, after)
    if isinstance(before, MetricAssertion) and isinstance(after, MetricAssertion):
        yield key_edit(before, after)
        yield Edit("exclude_nulls", effect_of_coverage(of_leniency(before.exclude_nulls, after.exclude_nulls), after))
    if isinstance(before, DmfAssertion) and isinstance(after, DmfAssertion):
        words = (f"anomaly detection is {one.anomaly_detection or 'off'}" for one in (before, after))
        yield Edit(
            "anomaly_detection", compare_sensitivities(before.anomaly_detection, after.anomaly_detection), *words
        )
    if isinstance(before, ComparisonAssertion) and isinstance(after, ComparisonAssertion):
        yield from _comparison_edits(before, after)
    yield from _other_edits(before, after)


def _other_edits(before: Assertion, after: Assertion) -> Iterator[Edit]:
    known = {*_KNOWN, *_KNOWN_BY_TYPE.get(type(after), ())}
    for name in (field.name for field in dataclasses.fields(after) if field.name not in known):
        if _plain(old := getattr(before, name)) != _plain(new := getattr(after, name)):
            key = _YAML_KEYS.get(name, name)
            yield Edit(key, Effect.UNCERTAIN, *(f"{key} {one}" if isinstance(one, str) else "" for one in (old, new)))


def _comparison_edits(before: ComparisonAssertion, after: ComparisonAssertion) -> Iterator[Edit]:
    old, new = ({name.stored for name in one.fields[one.key_length :]} for one in (before, after))
    if after.compares == "key" and old > new:
        yield Edit("fields", Effect.WEAKENS)
    for key, was, now in (("field", before.ours, after.ours), ("against", before.theirs, after.theirs)):
        if _table(was) != _table(now) or any(edit.effect for edit in _own_edits(was, now)):
            yield Edit(key, Effect.UNCERTAIN)


def _label_edits(before: Assertion, after: Assertion) -> Iterator[Edit]:
    """Yield the edits that change no verdict."""
    both = before, after
    if before.name != after.name and any("name" in one.places for one in both):
        yield Edit("name", Effect.NONE, *(f"named '{one.name}'" for one in both))
    if before.id != after.id and not after.needs_history:
        yield Edit("id", Effect.NONE)
    if set(before.tags) < set(after.tags):
        yield Edit("tags", Effect.NONE, *map(_tags, both))
    if before.incident != after.incident:
        yield Edit("incident", Effect.NONE, *map(_incident, both))
    if before.schedule != after.schedule and not compare_schedules(before.schedule, after.schedule):
        yield Edit("schedule", Effect.NONE, *(describe_schedule(one.schedule) for one in both))
    for key in _LABELS:
        if (old := getattr(before, key)) != (new := getattr(after, key)):
            yield Edit(key, Effect.NONE, *(f"no {key}" if one is None else f"{key}: {one}" for one in (old, new)))


def _tags(assertion: Assertion) -> str:
    return f"tags: {', '.join(assertion.tags)}" if assertion.tags else "no tags"


def _incident(assertion: Assertion) -> str:
    raises, resolves = assertion.incident
    return f"raises {'an' if raises else 'no'} incident" + (" and resolves it" if resolves else "")


def _table(assertion: Assertion) -> tuple[object, ...]:
    return assertion.entity.platform, *assertion.entity.table.assumed


def _plain(value: Any) -> Any:
    """Return a value without what cannot matter: its place in a file, and the spacing and letter case of SQL."""
    match value:
        case Fragment():
            return hash_query(value.text, value.platform)
        case Name():
            return value.stored
        case Assertion():
            kept = {field.name for field in dataclasses.fields(value)} - {"entity", "location", "places", "downstream"}
            return {name: _plain(getattr(value, name)) for name in kept}
        case tuple():
            return tuple(map(_plain, value))
    return value
