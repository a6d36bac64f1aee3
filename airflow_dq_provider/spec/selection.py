"""``--select`` and ``--exclude``."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

from airflow_dq_provider.model.assertion import Assertion
from airflow_dq_provider.model.problems import Problem, suggest, warning
from airflow_dq_provider.model.publication import Publication

Item = TypeVar("Item", bound="Assertion | Publication")


class _Labels(NamedTuple):
    """What an item can be selected by, in lower case."""

    words: set[str]
    id: str | None
    """A wildcard does not match it, since most ids are hashes that '12*' would hit by chance."""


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
            matched = _matches(pattern, labels)
            if not matched:
                known = {label for one in labels for label in (*one.words, one.id) if label}
                advice = suggest(pattern, known, most=0) or " Give a table, name, file, tag:NAME or whole id."
                problems.append(Problem(None, f"{flag} '{pattern}' matches no {noun}.{advice}"))
            indexes |= matched
        return indexes

    selected = matching("select", select) if select else set(range(len(items)))
    excluded = matching("exclude", exclude)
    kept = selected - excluded
    if not kept and len(problems) == before:
        problems.append(Problem(None, f"exclude leaves no {noun}. Narrow it."))
    problems += _missed_id_warnings(items, labels, select, selected | excluded)
    return tuple(items[index] for index in sorted(kept))


def _missed_id_warnings(
    items: Sequence[Item], labels: list[_Labels], select: Sequence[str], decided: set[int]
) -> Iterator[Problem]:
    """Yield a warning for each wildcard that fits an id which the user wrote, and yet leaves its assertion out."""
    left_out = [
        (item, one._replace(words=one.words | {item.id.casefold()}))
        for index, (item, one) in enumerate(zip(items, labels, strict=True))
        if index not in decided and isinstance(item, Assertion) and "id" in item.places
    ]
    for pattern in (pattern for pattern in select if "*" in pattern):
        if missed := _matches(pattern, [one for _, one in left_out]):
            first = left_out[min(missed)][0]
            others = f" and {len(missed) - 1:,} more" if len(missed) > 1 else ""
            message = f"select '{pattern}' leaves out the id {first.id}{others}, because a wildcard matches no id."
            yield warning(first.at("id"), f"{message} Select or exclude each by its whole id, or use a tag.")


def _matches(pattern: str, labels: list[_Labels]) -> set[int]:
    """A comma joins patterns that must all match, unless a name or a URN holds that comma itself."""
    return _fitting(pattern, labels) or set.intersection(*(_fitting(part, labels) for part in pattern.split(",")))


def _fitting(pattern: str, labels: list[_Labels]) -> set[int]:
    wanted = pattern.strip().casefold()
    if "*" not in wanted:
        return {index for index, one in enumerate(labels) if wanted in one.words or wanted == one.id}
    glob = re.compile(".*".join(map(re.escape, re.split(r"\*+", wanted))), re.DOTALL)
    return {index for index, one in enumerate(labels) if any(map(glob.fullmatch, one.words))}


def _labels(item: Assertion | Publication, paths: set[str]) -> _Labels:
    table = item.entity.table
    words = {item.name, item.entity.urn, *(f"tag:{tag}" for tag in item.tags)}
    for start in range(3):
        parts = [part for part in table[start:] if part.text]
        words |= {".".join(part.text for part in parts), ".".join(map(str, parts))}
    own_id = item.id.casefold() if isinstance(item, Assertion) else None
    return _Labels({word.casefold() for word in words} | paths, own_id)


def _path_labels(file: str) -> set[str]:
    parts = Path(file).resolve().parts
    return {label.casefold() for label in (file, f"./{file}", *(str(Path(*parts[i:])) for i in range(len(parts))))}
