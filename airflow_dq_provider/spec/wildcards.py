"""Expands an entity such as ``sales.raw.*`` into the tables that match when a run starts.

The entry is first read as one assertion, on a table that is literally called ``*``. That is what ``validate`` and the
DAG factory see. A run replaces it with an assertion for each match. If nothing matches, it stays, and its result is an
error.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from airflow_dq_provider.model.assertion import Assertion
from airflow_dq_provider.model.errors import DataQualityError, InvalidInputError, invalid
from airflow_dq_provider.model.names import Name
from airflow_dq_provider.model.patterns import fits, is_pattern
from airflow_dq_provider.model.problems import Location, Problem, warning
from airflow_dq_provider.model.project import Settings
from airflow_dq_provider.model.publication import Publication
from airflow_dq_provider.spec.parsed import ParsedEntry

Matches = Sequence[Name] | DataQualityError
"""The last part of each matching table's name, or the reason why the tables could not be listed."""
TableFinder = Callable[[Settings, Sequence[Assertion]], Sequence[Matches]]
"""Gives the matches of each assertion whose table is a pattern."""


class Wildcard(NamedTuple):
    assertion: Assertion
    for_table: Callable[[Name], Assertion]
    """Reads the entry again, as if it had this name in place of the pattern."""


class Expansion(NamedTuple):
    assertions: list[Assertion]
    unlisted: Mapping[str, DataQualityError]
    """Why a pattern's tables are not known, by its assertion's id."""


def check_wildcard(entry: ParsedEntry) -> None:
    """Raise for a key that cannot hold for each of several tables."""
    pattern = entry.values["entity"].table
    if "id" in entry.values:
        raise invalid(entry.at("id"), f"each table of {pattern} would get the same id. Replace 'id' with 'name'.")
    if "entity_qualified_name" in entry.values.get("meta", {}):
        message = f"meta.entity_qualified_name would make every match of {pattern} check the same table. Remove it."
        raise invalid(entry.at("meta"), message)


def expand(
    loaded: Sequence[Assertion],
    wildcards: Sequence[Wildcard],
    find: TableFinder,
    settings: Settings,
    problems: list[Problem],
) -> Expansion:
    """Replace each pattern with its matching tables, except those that an entry with ``enabled: false`` covers."""
    found = find(settings, [wildcard.assertion for wildcard in wildcards])
    replacements: dict[str, list[Assertion]] = {}
    unlisted = {}
    for wildcard, matches in zip(wildcards, found, strict=True):
        if isinstance(matches, DataQualityError):
            unlisted[wildcard.assertion.id] = matches
        elif matches:
            try:
                _check_distinct(wildcard.assertion, matches)
                written_out = list(map(wildcard.for_table, matches))
                replacements[wildcard.assertion.id] = written_out
            except InvalidInputError as error:
                problems += error.problems
    disabled = {assertion.id: assertion for assertion in loaded if not assertion.enabled}
    for one in (one for own in replacements.values() for one in own if not one.enabled):
        disabled.setdefault(one.id, one)
    first: dict[tuple[str, Location], Assertion] = {}  # Two patterns of one entry may match the same table.
    for pattern, own in replacements.items():
        kept = (one for one in own if disabled.get(one.id, one) is one)
        replacements[pattern] = [one for one in kept if first.setdefault((one.id, one.location), one) is one]
    return Expansion([one for assertion in loaded for one in replacements.get(assertion.id, [assertion])], unlisted)


def _check_distinct(assertion: Assertion, names: Sequence[Name]) -> None:
    first: dict[str, Name] = {}
    for name in names:
        if (other := first.setdefault(name.text.lower(), name)) is not name:
            raise invalid(
                assertion.at("entity"),
                f"{assertion.entity.table} matches {other} and {name}, which differ only in letter case and so would "
                "share an id. Narrow the pattern, and write those two out, each with its own 'name'.",
            )


def unchecked_target_warnings(
    publications: Sequence[Publication], wildcards: Sequence[Wildcard], loaded: Sequence[Assertion]
) -> Iterator[Problem]:
    """Yield a warning for each target that fits a pattern, and that no assertion names since it does not exist yet."""
    named = {assertion.entity.table.assumed for assertion in loaded if not is_pattern(assertion.entity.table)}
    for publication in (one for one in publications if one.target not in named):
        for entity in (wildcard.assertion.entity for wildcard in wildcards):
            if entity.platform == publication.entity.platform and fits(entity.table, publication.target):
                message = f"{entity.table} matches only tables that exist and have the field, so it does not check"
                yield warning(publication.location, f"{message} {publication.name}. Add an assertion that names it.")
                break
