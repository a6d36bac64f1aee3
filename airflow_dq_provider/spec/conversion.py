"""Writes the checks that a project has read from other tools as one file of our own."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from airflow_dq_provider.model.platforms import SNOWFLAKE
from airflow_dq_provider.model.problems import UnsupportedCheck
from airflow_dq_provider.model.project import Project
from airflow_dq_provider.spec.writing import WrittenYaml, comment, entry_lines, inline, mapping_lines

_SHARED_KEYS = ("platform", "conn", "timezone", "schedule", "severity", "on_no_data", "owner", "runbook", "tags")
"""Every type of assertion has these keys, and inherits each of them whole."""
_OF_ONE_TABLE = ("entity", "tags")
"""Whoever adds an assertion on another table would not want to inherit these from the majority."""
_FIRST_KEYS = ("name", "description", "entity", "type")
_LAST_KEYS = ("meta", "id", "id_raw")


def converted(project: Project) -> WrittenYaml:
    """Return the selected checks, table by table. Those that were not carried over are named in comments."""
    entries = _entries(project)
    defaults = _defaults(entries)
    tables: dict[str | None, list[Mapping[str, Any]]] = {}
    for entry in entries:
        tables.setdefault(entry.get("entity"), []).append(entry)
    lines = [*_left_out(project), "version: 1"]
    if defaults:
        lines += ["defaults:", *mapping_lines(defaults, "  ")]
    lines.append("assertions:" if entries else "assertions: []")
    for table, own in tables.items():
        if table and len(tables) > 1:
            lines += ["", *comment(f"==== {table} ====", "  ")]
        for entry in own:
            kept = {key: value for key, value in entry.items() if key not in defaults or defaults[key] != value}
            lines += ["", *entry_lines(dict(sorted(kept.items(), key=lambda pair: _rank(pair[0]))))]
    return WrittenYaml("\n".join(lines) + "\n", len(project.selected), project.warnings)


def _entries(project: Project) -> list[Mapping[str, Any]]:
    """Return each entry once. It names its platform, unless that goes without saying, as its SQL is written for it."""
    entries: dict[int, Mapping[str, Any]] = {}
    for assertion in project.selected:
        if keys := project.imported.get(assertion.id):
            platform = assertion.entity.platform
            entries[id(keys)] = keys if platform == SNOWFLAKE.name else {**keys, "platform": platform}
    return list(entries.values())


def _defaults(entries: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Return the values to write under ``defaults``: the commonest value of each key that every entry has.

    A key that some entry lacks is left out, because that entry would then inherit it.
    """
    defaults = {}
    for key in ("entity", *_SHARED_KEYS):
        if len(entries) > 1 and all(key in entry for entry in entries):
            usual, count = Counter(inline(entry[key]) for entry in entries).most_common(1)[0]
            if count == len(entries) or (key not in _OF_ONE_TABLE and count > len(entries) / 2):
                defaults[key] = next(entry[key] for entry in entries if inline(entry[key]) == usual)
    return defaults


def _rank(key: str) -> int:
    if key in _FIRST_KEYS:
        return _FIRST_KEYS.index(key) - len(_FIRST_KEYS)
    return 2 if key in _LAST_KEYS else int(key in _SHARED_KEYS)


def _left_out(project: Project) -> Iterator[str]:
    for problem in project.warnings:
        if isinstance(problem, UnsupportedCheck):
            yield from comment(f"{problem.location}: {problem.message}")
