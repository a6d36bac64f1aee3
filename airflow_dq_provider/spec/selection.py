"""``--select`` and ``--exclude``."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

from airflow_dq_provider.model.assertion import Assertion
from airflow_dq_provider.model.problems import Problem, suggest
from airflow_dq_provider.model.publication import Publication

Item = TypeVar("Item", bound="Assertion | Publication")


def choose(
    items: Sequence[Item],
    select: Sequence[str],
    exclude: Sequence[str],
    problems: list[Problem],
    noun: str = "assertion",
) -> tuple[Item, ...]:
    """Return the items that match ``select`` and not ``exclude``.

    A pattern that matches nothing is an error, because a typo must not let a gate pass unchecked.
    """
    if not select and not exclude:
        return tuple(items)
    paths = {file: _path_labels(file) for file in {item.location.file for item in items}}
    labels = [_labels(item) | paths[item.location.file] for item in items]
    before = len(problems)

    def matching(flag: str, patterns: Sequence[str]) -> set[int]:
        indexes: set[int] = set()
        for pattern in patterns:
            # A name or a URN may hold a comma itself.
            matched = _matches(pattern, labels) or set.intersection(*(_matches(p, labels) for p in pattern.split(",")))
            if not matched:
                advice = suggest(pattern, set().union(*labels), most=0) or " Give a table, name, id, file or tag:NAME."
                problems.append(Problem(None, f"{flag} '{pattern}' matches no {noun}.{advice}"))
            indexes |= matched
        return indexes

    kept = (matching("select", select) if select else set(range(len(items)))) - matching("exclude", exclude)
    if not kept and len(problems) == before:
        problems.append(Problem(None, f"exclude leaves no {noun}. Narrow it."))
    return tuple(items[index] for index in sorted(kept))


def _matches(pattern: str, labels: list[set[str]]) -> set[int]:
    wanted = pattern.strip().casefold()
    if "*" not in wanted:
        return {index for index, item_labels in enumerate(labels) if wanted in item_labels}
    glob = re.compile(".*".join(map(re.escape, re.split(r"\*+", wanted))), re.DOTALL)
    return {index for index, item_labels in enumerate(labels) if any(map(glob.fullmatch, item_labels))}


def _labels(item: Assertion | Publication) -> set[str]:
    table = item.entity.table
    labels = {item.name, item.entity.urn, *(f"tag:{tag}" for tag in item.tags)}
    if isinstance(item, Assertion):
        labels.add(item.id)
    for start in range(3):
        parts = [part for part in table[start:] if part.text]
        labels |= {".".join(part.text for part in parts), ".".join(map(str, parts))}
    return {label.casefold() for label in labels}


def _path_labels(file: str) -> set[str]:
    parts = Path(file).resolve().parts
    return {label.casefold() for label in (file, f"./{file}", *(str(Path(*parts[i:])) for i in range(len(parts))))}
