"""Chooses assertions and publications by the patterns of ``--select`` and ``--exclude``."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

from airflow_dq_provider.model.assertion import Assertion
from airflow_dq_provider.model.patterns import matches
from airflow_dq_provider.model.problems import Problem, suggest, warning
from airflow_dq_provider.model.publication import Publication

Item = TypeVar("Item", bound="Assertion | Publication")
_HASH = re.compile("[0-9a-f]{32}")
DBT_MODEL_TAG, DBT_SOURCE_TAG = "dbt_model:", "dbt_source:"
"""Prefixes of the tags that name what a dbt test reads, for selecting as in dbt: ``orders``, ``source:shop``."""


class _Labels(NamedTuple):
    """What an item can be selected by, in lower case."""

    words: set[str]
    id: str | None
    """A wildcard does not match it, since most ids are hashes that '12*' would hit by chance."""
    unexpanded: bool = False
    """Whether its table is a pattern whose tables have not been listed."""


def choose(
    items: Sequence[Item],
    select: Sequence[str],
    exclude: Sequence[str],
    problems: list[Problem],
    noun: str = "assertion",
    unexpanded: Collection[str] = (),
) -> tuple[Item, ...]:
    """Return the items that match ``select`` and not ``exclude``.

    A pattern that matches nothing is an error, because a typo must not let a gate pass unchecked.
    ``unexpanded`` are the ids of assertions whose tables are not known yet. One is kept if any table could be.
    """
    if not select and not exclude:
        return tuple(items)
    paths = {file: _path_labels(file) for file in {item.location.file for item in items}}
    labels = [_labels(item, paths[item.location.file], unexpanded) for item in items]
    before = len(problems)

    def matching(flag: str, patterns: Sequence[str]) -> set[int]:
        indexes: set[int] = set()
        for pattern in patterns:
            matched = _matches(pattern, labels)
            possible = _matches(pattern, labels, loosely=True) if unexpanded else matched
            if not matched and not possible:
                known = {label for one in labels for label in (*one.words, one.id) if label}
                advice = suggest(pattern, known, most=0) or " Give a table, name, file, tag:NAME or whole id."
                problems.append(Problem(None, f"{flag} '{pattern}' matches no {noun}.{advice}"))
            indexes |= matched | possible if flag == "select" else matched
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
            message = f"select '{pattern}' leaves out the id {first.id}{others}, because wildcards never match ids."
            yield warning(first.at("id"), f"{message} Select or exclude each by its whole id, or use a tag.")


def _matches(pattern: str, labels: list[_Labels], *, loosely: bool = False) -> set[int]:
    """A comma joins patterns that must all match, unless a name or a URN holds that comma itself."""
    fitting = _possibly_fitting if loosely else _fitting
    whole = _fitting(pattern, labels) if "," in pattern else set()
    return whole or set.intersection(*(fitting(part, labels) for part in pattern.split(",")))


def _possibly_fitting(pattern: str, labels: list[_Labels]) -> set[int]:
    """Like ``_fitting``, but include an entity such as ``sales.raw.*`` if one of its tables might fit."""
    wanted = pattern.strip().casefold()
    if wanted.startswith("tag:") or wanted.endswith((".yml", ".yaml")):
        return _fitting(pattern, labels)
    any_table = "*" in wanted or _HASH.fullmatch(wanted)
    return _fitting(pattern, labels) | {
        index
        for index, one in enumerate(labels)
        if one.unexpanded and (any_table or any(_could_be(word, wanted) for word in one.words))
    }


def _could_be(label: str, wanted: str) -> bool:
    """Return whether a name with a * could stand for ``wanted``. The * never spans a dot."""
    return label.count(".") == wanted.count(".") and matches(label, wanted)


def _fitting(pattern: str, labels: list[_Labels]) -> set[int]:
    wanted = pattern.strip().casefold()
    if "*" not in wanted:
        return {index for index, one in enumerate(labels) if wanted in one.words or wanted == one.id}
    glob = re.compile(".*".join(map(re.escape, re.split(r"\*+", wanted))), re.DOTALL)
    return {index for index, one in enumerate(labels) if any(map(glob.fullmatch, one.words))}


def _labels(item: Assertion | Publication, paths: set[str], unexpanded: Collection[str]) -> _Labels:
    table = item.entity.table
    words = {item.name, item.entity.urn, *(f"tag:{tag}" for tag in item.tags), *_dbt_names(item.tags)}
    for start in range(3):
        parts = [part for part in table[start:] if part.text]
        words |= {".".join(part.text for part in parts), ".".join(map(str, parts))}
    own_id = item.id.casefold() if isinstance(item, Assertion) else None
    return _Labels(
        {word.casefold() for word in words} | paths, own_id, isinstance(item, Assertion) and item.id in unexpanded
    )


def _dbt_names(tags: Sequence[str]) -> Iterator[str]:
    for tag in tags:
        if tag.startswith(DBT_MODEL_TAG):
            yield tag.removeprefix(DBT_MODEL_TAG)
        elif tag.startswith(DBT_SOURCE_TAG):
            table = f"source:{tag.removeprefix(DBT_SOURCE_TAG)}"
            yield from (table, table.partition(".")[0])


def _path_labels(file: str) -> set[str]:
    parts = Path(file).resolve().parts
    return {label.casefold() for label in (file, f"./{file}", *(str(Path(*parts[i:])) for i in range(len(parts))))}
