"""SodaCL's ``schema`` check."""

from __future__ import annotations

import re

from airflow_dq_provider.model.names import quoted
from airflow_dq_provider.model.problems import suggest
from airflow_dq_provider.spec.importers.base import NotSupportedError
from airflow_dq_provider.spec.importers.soda.options import Options
from airflow_dq_provider.spec.importers.soda.thresholds import Keys

_REQUIRED, _FORBIDDEN = "when required column missing", "when forbidden column present"
_TYPES, _INDEXES = "when wrong column type", "when wrong column index"
_ALL_COLUMNS, _OPTIONAL = "when mismatching columns", "with optional columns"
_CHANGED = "when schema changes"
_CHANGES = {
    "column add": "added",
    "column delete": "removed",
    "column type change": "type",
    "column index change": "position",
}


def schema_check(options: Options, entity: str) -> Keys:
    fail, warn = _condition(options.inside("fail")), _condition(options.inside("warn"))
    keys: Keys = {"type": "schema", "entity": entity, "condition": fail or warn}
    if not fail and not warn:
        raise NotSupportedError(f"it asks nothing of the schema. Under 'fail', add a rule such as '{_REQUIRED}: [id]'.")
    if not fail:
        return keys | {"severity": "warn"}
    return keys | ({"warn": {"condition": warn}} if warn else {})


def _condition(rules: Options) -> Keys | None:
    rules.allow((_REQUIRED, _FORBIDDEN, _TYPES, _INDEXES, _ALL_COLUMNS, _OPTIONAL, _CHANGED))
    if _OPTIONAL in rules and _ALL_COLUMNS not in rules:
        raise NotSupportedError(f"Soda takes '{_OPTIONAL}' only beside '{_ALL_COLUMNS}'.", rules.at(_OPTIONAL))
    parts = {
        "columns": _columns(rules),
        "forbidden": [_forbidden(name, rules) for name in rules.texts(_FORBIDDEN)],
        "unchanged": _changes(rules),
    }
    given = {key: value for key, value in parts.items() if value}
    return {"type": "exact_match" if _ALL_COLUMNS in rules else "contains", **given} if given else None


def _forbidden(written: str, rules: Options) -> str:
    """Soda takes the name for a regex, with ``*`` and ``%`` as wildcards, and matches it at the start of a column's."""
    name = written.removeprefix("^").removesuffix("$")
    if re.search(r"[\\^$|?+()\[\]{}]", name):
        message = f"Soda takes '{written}' for a regex, and here only * is special. List each name or pattern."
        raise NotSupportedError(message, rules.at(_FORBIDDEN))
    return re.sub(r"[.%*]+", "*", name if written.endswith("$") else f"{name}*")


def _columns(rules: Options) -> list[Keys]:
    columns: dict[str, Keys] = {name: {} for name in rules.texts(_REQUIRED)}
    types, indexes = rules.inside(_ALL_COLUMNS if _ALL_COLUMNS in rules else _TYPES), rules.inside(_INDEXES)
    for name in types.members:
        columns[name] = {"exact_type": types.text(name)} if name in types else {}
    for name in indexes.members:
        columns.setdefault(name, {})["position"] = indexes.number(name) + 1
    for name in columns.keys() & rules.texts(_OPTIONAL):
        columns[name]["optional"] = True
    return [{"name": quoted(name), **keys} for name, keys in columns.items()]  # Soda minds the letter case.


def _changes(rules: Options) -> list[str]:
    if (node := rules.node(_CHANGED)) and node.value == "any":
        return list(_CHANGES.values())
    for word in (word for word in rules.texts(_CHANGED) if word not in _CHANGES):
        raise NotSupportedError(f"Soda knows no change '{word}'.{suggest(word, _CHANGES)}", rules.at(_CHANGED))
    return [_CHANGES[word] for word in rules.texts(_CHANGED)]
