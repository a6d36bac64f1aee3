"""Ids that outlast an edit of a threshold, although a check's text, threshold and all, is its name."""

from __future__ import annotations

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator

from airflow_dq_provider.model.names import TableRef, split_name
from airflow_dq_provider.model.patterns import is_pattern
from airflow_dq_provider.model.problems import Problem
from airflow_dq_provider.spec.importers.base import Check, python_value
from airflow_dq_provider.spec.importers.soda.options import Options
from airflow_dq_provider.spec.importers.soda.thresholds import Keys

# A computed id takes these keys in, and here they may hold a limit or the value of a variable.
_HASHED = frozenset(("expression", "failing_rows", "against", "last_modified_expression"))


def labels(text: str, subject: str, scope: str, options: Options) -> Keys:
    """Return a check's name and identity. ``subject`` is its text without the threshold."""
    condition = " ".join(options.written("filter").split())
    parts = (subject, scope, condition and f"where {condition}", options.written("name"))
    keys: Keys = {
        "name": options.text("name") if "name" in options else text,
        "id_raw": options.written("identity") or ", ".join(filter(None, parts)),
    }
    if attributes := options.node("attributes"):
        keys["meta"] = {"attributes": python_value(attributes)}
    return keys


def numbered(found: Iterable[Check | Problem]) -> Iterator[Check | Problem]:
    """Tell apart the checks of a table that differ only in their thresholds or rules, by their order."""
    seen: Counter[tuple[str, str]] = Counter()
    for one in found:
        if isinstance(one, Check):
            twins = one.keys["entity"].lower(), one.keys["id_raw"]
            seen[twins] += 1
            if seen[twins] > 1:
                one.keys["id_raw"] += f" #{seen[twins]}"
        yield one


def with_stated_id(check: Check) -> Check:
    """Return the check with its id stated outright, if the computed one would follow the text of its SQL."""
    keys = check.keys
    # Each table of a pattern needs an id of its own, and an entry that leaves one out needs that same id.
    if _HASHED.isdisjoint(keys) or "enabled" in keys or is_pattern(TableRef.of(split_name(keys["entity"]))):
        return check
    digest = hashlib.md5(f"{keys['entity'].lower()}\n{keys['id_raw']}".encode(), usedforsecurity=False).hexdigest()
    return check._replace(keys={key: value for key, value in keys.items() if key != "id_raw"} | {"id": digest})
