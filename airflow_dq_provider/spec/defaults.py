"""Decides which ``defaults`` an entry inherits: the keys that its type allows and that it does not set itself."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from airflow_dq_provider.spec.freshness import (
    COLUMN_SOURCES,
    SOURCE_KEYS,
    TIME_SOURCES,
    WINDOWS,
    explicit_source,
    is_learned_keyword,
    options_of,
)
from airflow_dq_provider.spec.language import METRIC_OPTIONS, VARIANTS
from airflow_dq_provider.spec.nodes import Members, Node
from airflow_dq_provider.spec.shapes import child
from airflow_dq_provider.spec.slices import GROUP_KEYS, READING_KEYS

_ALTERNATIVES = (WINDOWS, TIME_SOURCES, ("condition", "expectation"))
_OPPOSITES = {"window": "per", "per": "window", "statement": "failing_rows", "failing_rows": "statement"}


def with_defaults(explicit: Members, defaults: Members, label: str) -> Members:
    """Return the entry's own keys and the ones that it inherits. ``label`` names its variant."""
    if not defaults:
        return explicit
    looped = explicit["for_each"][1].value if "for_each" in explicit else ()
    displaced = displaced_by(explicit) | _overridden(explicit, defaults, label)
    keys = VARIANTS[label].keys
    members = {key: pair for key, pair in defaults.items() if key in keys and key not in displaced} | explicit
    for key in set(_inapplicable(members, label)) - explicit.keys():
        members.pop(key, None)
    if "meta" in defaults:
        members["meta"] = _meta(explicit, defaults, has_own_entity="entity" in explicit or "entity" in looped)
    return members


def displaced_by(explicit: Members) -> set[str]:
    """Return the keys of the defaults or a rule that the entry overrides by giving an alternative to them."""
    looped = explicit["for_each"][1].value if "for_each" in explicit else ()
    displaced = {key for group in _ALTERNATIVES if explicit.keys() & group for key in group}
    displaced |= {key for key in ("entity", "field") if key in looped}
    displaced |= {other for key, other in _OPPOSITES.items() if stated(explicit, key)}
    return displaced | _other_source_keys(explicit)


def stated(members: Members, key: str) -> Node | None:
    """Return a key's node, unless the key is absent or left empty."""
    return members[key][1] if key in members and not members[key][1].is_null else None


def word_of(node: Node | None) -> str:
    """Return a scalar as ``choice`` would match it, before it has been validated."""
    return node.value.strip().lower() if node and isinstance(node.value, str) else ""


def _overridden(explicit: Members, defaults: Members, label: str) -> set[str]:
    """Return the default keys that do not apply to this entry, such as ``platform`` when its entity is a URN."""
    loops = defaults["for_each"][1].value if "for_each" in defaults else ()
    applies = {
        "for_each": bool(loops) and all(key in explicit or key not in VARIANTS[label].keys for key in loops),
        "platform": "entity" in explicit and str(explicit["entity"][1].value).startswith("urn:"),
        "metric": label == "volume",
        "exclude_nulls": "metric" in VARIANTS[label].keys,  # As a default, it is for row conditions.
        "expected_groups": "group_by" in explicit and "group_by" in defaults,
        "fields": "key" in explicit and "key" not in defaults and label == "comparison by key",
    }
    return {key for key, ignored in applies.items() if ignored}


def _other_source_keys(explicit: Members) -> set[str]:
    """Return the default keys that do not apply because the entry chooses a freshness source which lacks them."""
    source = explicit_source(explicit)
    return set(SOURCE_KEYS) - options_of(source) if source else set()


def _inapplicable(members: Members, label: str) -> Iterator[str]:
    """Yield the default keys that make no sense for this entry, such as ``sensitivity`` with a fixed condition."""
    condition = stated(members, "condition")
    word = child(condition, "type") if condition else stated(members, "lookback_interval")
    if not (word and is_learned_keyword(word)):
        yield from ("sensitivity",) if stated(members, "cron") else ("sensitivity", "skip_dates", "calendar")
    if label == "freshness" and explicit_source(members) not in COLUMN_SOURCES:
        yield from (*GROUP_KEYS, *READING_KEYS)
    if stated(members, "last_modified_query"):
        yield from ("filters", *GROUP_KEYS)
    if stated(members, "last_modified_query") or stated(members, "last_modified_expression"):
        yield from READING_KEYS
    if not stated(members, "group_by"):
        yield from GROUP_KEYS
    if not stated(members, "change_type"):
        yield "baseline"
    metric = word_of(stated(members, "metric"))
    yield from (key for key, owners in METRIC_OPTIONS.items() if metric and metric not in owners)
    yield from _inapplicable_bounds(members, label)


def _inapplicable_bounds(members: Members, label: str) -> Iterator[str]:
    bound = "failure_threshold" if "failure_threshold" in VARIANTS[label].keys else "condition"
    if label == "freshness":
        lookback = stated(members, "lookback_interval")
        bound = "lookback_interval" if lookback and not is_learned_keyword(lookback) else ""
    warn = stated(members, "warn")
    if (
        warn
        and isinstance(warn.value, dict)
        and (bound not in warn.value or _is_on_schema(warn) != (label == "schema"))
    ):
        yield "warn"
    threshold = stated(members, "failure_threshold")
    counts = word_of(threshold and child(threshold, "type"))
    is_share = counts.startswith("percentage")
    if (is_share and label == "sql with failing_rows") or (counts == "distinct_count" and label != "field"):
        yield from ("failure_threshold", "warn")
    elif is_share:
        yield "limit"


def _is_on_schema(warn: Node) -> bool:
    condition = child(warn, "condition").value
    return isinstance(condition, dict) and not condition.keys().isdisjoint(("columns", "forbidden"))


def _meta(explicit: Members, defaults: Members, *, has_own_entity: bool) -> tuple[Node, Node]:
    """Merge the default ``meta`` with the entry's, key by key.

    Keys that describe the defaults' table are not inherited by an entry with another table.
    """
    default = defaults["meta"]
    key, meta = explicit.get("meta") or (default[0], replace(default[1], value={}))
    if not isinstance(default[1].value, dict) or not isinstance(meta.value, dict):
        return explicit.get("meta", default)
    general = () if "entity" in defaults else ("entity_schema", "entity_kind")
    inherited = {
        name: pair
        for name, pair in default[1].value.items()
        if not has_own_entity or name in general or not name.startswith("entity_")
    }
    return key, replace(meta, value=inherited | meta.value)
