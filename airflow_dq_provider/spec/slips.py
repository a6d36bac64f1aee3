"""Warns of what is allowed but is unlikely to be meant, and would let a check pass in silence."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from typing import Any

from airflow_dq_provider.metrics.date_limits import date_limit_warnings
from airflow_dq_provider.model.assertion import Assertion, Condition, Entity
from airflow_dq_provider.model.names import ObjectName
from airflow_dq_provider.model.problems import Location, Problem, warning
from airflow_dq_provider.model.publication import Publication
from airflow_dq_provider.model.urns import urn_fault
from airflow_dq_provider.spec.nodes import Members, Node
from airflow_dq_provider.spec.shapes import child

_PLACEHOLDER = re.compile(r"(?<!\\)\$\{ *[A-Za-z_][^{}\n]{0,80}\}|\{\{ *[A-Za-z_][^{}\n]{0,80}\}\}")
_CURLY_QUOTES = tuple("\u2018\u2019\u201a\u201c\u201d\u201e")
_SQL_KEYS = ("filters", "statement", "predicate")


def placeholder_warnings(text: str, key: str, location: Location | None) -> Iterator[Problem]:
    if "{" in text and (found := _PLACEHOLDER.search(text)):
        message = f"{key} holds {found[0]}, which nothing fills in, so it is taken letter for letter."
        yield warning(location, f"{message} Write the value out.")


def entry_warnings(values: Mapping[str, Any], members: Members) -> Iterator[Problem]:
    """``values`` are those of one entry, with its SQL parsed."""
    if "statement" in values and (values["statement"].width or 1) > 1:
        message = f"the query returns {values['statement'].width} columns, so its result is an error. Keep one."
        yield warning(members["statement"][1].location, message)
    if "filters" in values and values["filters"].compares_null:
        message = "filters compares with NULL, which is never true. Write IS NULL or IS NOT NULL."
        yield warning(members["filters"][1].location, message)
    for key in (key for key in _SQL_KEYS if key in values):
        yield from _text_warnings(values[key].text, key, members[key][1])
    if isinstance(values.get("condition"), Condition):
        given = child(members["condition"][1], "value")
        nodes = given.value if isinstance(given.value, list) else [given]
        # One warning of a kind is enough for a list that was pasted whole.
        yield from {found.message: found for node in reversed(nodes) for found in _value_warnings(node)}.values()


def _text_warnings(text: str, key: str, node: Node) -> Iterator[Problem]:
    yield from placeholder_warnings(text, key, node.location)
    if not text.isascii() and ("\u00a0" in text or not unicodedata.is_normalized("NFC", text)):
        message = f"{key} holds a no-break space or a separate accent, which equals only itself. Retype pasted text."
        yield warning(node.location, message)


def _value_warnings(node: Node) -> Iterator[Problem]:
    if not isinstance(text := node.value, str):
        return
    yield from _text_warnings(text, "condition", node)
    # Without straight quotes, YAML also cuts a value in curly ones at its first comma.
    if text.startswith(_CURLY_QUOTES) and (node.plain or (len(text) > 1 and text.endswith(_CURLY_QUOTES))):
        message = "condition holds a value in curly quotes, which YAML takes as part of the value."
        yield warning(node.location, f"{message} Retype them as straight quotes.")


def declared_type_warnings(assertions: Sequence[Assertion]) -> Iterator[Problem]:
    """Yield the warnings that depend on a column's type, where ``meta.entity_schema`` gives that."""
    for assertion in (assertion for assertion in assertions if assertion.entity.columns):
        yield from date_limit_warnings(assertion, ((name.text, type_) for name, type_ in assertion.entity.columns))


def urn_warnings(assertions: Sequence[Assertion]) -> Iterator[Problem]:
    """Yield a warning for each id and each dataset that DataHub would skip."""
    enabled = [assertion for assertion in assertions if assertion.enabled]
    first_of_dataset = {assertion.entity.urn: (assertion, "entity") for assertion in reversed(enabled)}
    for urn, (assertion, key) in (first_of_dataset | {one.urn: (one, "id") for one in enabled}).items():
        if fault := urn_fault(urn):
            yield warning(assertion.at(key), f"this cannot be reported to DataHub: {fault}")


def near_miss_warnings(
    chosen: Sequence[Publication], publications: Sequence[Publication], assertions: Sequence[Assertion]
) -> Iterator[Problem]:
    """Yield a warning for each chosen publication without assertions, if some name a table that looks like its target.

    A table that any publication reads or writes is known to exist, and so is no misspelling.
    """
    if not chosen:
        return
    known = {(e.platform, e.table.assumed) for one in publications for e in (one.entity, *one.sources)}
    first = {(a.entity.platform, a.entity.table): a for a in reversed(assertions) if a.enabled}
    for publication in chosen:
        if any(_names_target(assertion.entity, publication) for assertion in first.values()):
            continue
        for (platform, table), assertion in first.items():
            if (platform, table.assumed) not in known and _is_near(table.assumed, publication.target):
                named = f"{table}" if platform == publication.entity.platform else f"{table} on {platform}"
                message = (
                    f"this names {named}, and no assertion names {publication.name}, so {publication.location} "
                    "publishes it unchecked. Correct one of the two names, or give the target an assertion."
                )
                yield warning(assertion.at("entity"), message)


def _names_target(entity: Entity, publication: Publication) -> bool:
    parts = zip(entity.table, publication.target, strict=True)
    return entity.platform == publication.entity.platform and all(part.pick([stored]) for part, stored in parts)


def _is_near(table: ObjectName, target: ObjectName) -> bool:
    """Whether at most one part differs, which if it is the table's own name must be spelt much alike."""
    if sum(one.upper() != other.upper() for one, other in zip(table, target, strict=True)) > 1:
        return False
    return SequenceMatcher(None, table.name.upper(), target.name.upper()).ratio() >= 0.75
