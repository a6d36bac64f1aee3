"""``--select`` and ``--exclude``."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

from airflow_dq_provider.model.assertion import Assertion
from airflow_dq_provider.model.problems import Problem, suggest
from airflow_dq_provider.model.publication import Publication

Item = TypeVar("Item", bound="Assertion | Publication")


class _Labels(NamedTuple):
    """What an item can be selected by, in lower case."""

    words: set[str]
    urn: str
    id: str | None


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
    labels = [_labels(item, paths[item.location.file]) for item in items]
    before = len(problems)

    def matching(flag: str, patterns: Sequence[str]) -> set[int]:
        indexes: set[int] = set()
        for pattern in patterns:
            # A name or a URN may hold a comma itself.
            matched = _matches(pattern, labels) or set.intersection(*(_matches(p, labels) for p in pattern.split(",")))
            if not matched:
                known = {label for one in labels for label in (*one.words, one.urn, one.id) if label}
                advice = suggest(pattern, known, most=0) or " Give a table, name, file, tag:NAME or whole id."
                problems.append(Problem(None, f"{flag} '{pattern}' matches no {noun}.{advice}"))
            indexes |= matched
        return indexes

    kept = (matching("select", select) if select else set(range(len(items)))) - matching("exclude", exclude)
    if not kept and len(problems) == before:
        problems.append(Problem(None, f"exclude leaves no {noun}. Narrow it."))
    return tuple(items[index] for index in sorted(kept))


def _matches(pattern: str, labels: list[_Labels]) -> set[int]:
    """A wildcard matches no id, and a URN only if it starts like one: '12*' or '*prod*' would hit them by chance."""
    wanted = pattern.strip().casefold()
    if "*" not in wanted:
        return {index for index, one in enumerate(labels) if wanted in one.words or wanted in (one.urn, one.id)}
    glob, is_urn = re.compile(".*".join(map(re.escape, re.split(r"\*+", wanted))), re.DOTALL), wanted.startswith("urn:")
    return {index for index, one in enumerate(labels) if any(map(glob.fullmatch, [one.urn] if is_urn else one.words))}


def _labels(item: Assertion | Publication, paths: set[str]) -> _Labels:
    table = item.entity.table
    words = {item.name, *(f"tag:{tag}" for tag in item.tags)}
    for start in range(3):
        parts = [part for part in table[start:] if part.text]
        words |= {".".join(part.text for part in parts), ".".join(map(str, parts))}
    own_id = item.id.casefold() if isinstance(item, Assertion) else None
    return _Labels({word.casefold() for word in words} | paths, item.entity.urn.casefold(), own_id)


def _path_labels(file: str) -> set[str]:
    parts = Path(file).resolve().parts
    return {label.casefold() for label in (file, f"./{file}", *(str(Path(*parts[i:])) for i in range(len(parts))))}
