"""``use``: an entry that takes its keys from a built-in rule, such as ``use: not_null``."""

from __future__ import annotations

from typing import Any

from airflow_dq_provider.spec.nodes import Members, Node, node_of
from airflow_dq_provider.spec.shapes import choice

_NOT_NULL = {"type": "field", "metric": None, "condition": {"type": "is_not_null"}}
_UNIQUE = {
    "type": "field",
    "metric": "duplicate_count",
    "exclude_nulls": True,
    "condition": {"type": "equal_to", "value": 0},
}
_RULES: dict[str, list[dict[str, Any]]] = {
    "not_null": [_NOT_NULL],
    "unique": [_UNIQUE],
    "primary_key": [_NOT_NULL, _UNIQUE],
    "not_empty_table": [{"type": "volume", "condition": {"type": "greater_than", "value": 0}}],
}
USE = choice(_RULES).about("Take the keys of a built-in rule. The entry's own keys win.")


def expand(explicit: Members, use: Node) -> list[Members]:
    """Return the entries that an entry with ``use`` stands for."""
    entries = []
    for rule in _RULES[USE.read(use, "rule")]:
        members = {
            key: (node_of(key, use.location), node_of(value, use.location)) for key, value in rule.items()
        } | explicit
        fields = members["field"][1].value if "field" in members else None
        if rule is _NOT_NULL and isinstance(fields, list) and fields:  # Each column of a composite key.
            entries += [members | {"field": (members["field"][0], one)} for one in fields]
        else:
            entries.append(members)
    return entries
