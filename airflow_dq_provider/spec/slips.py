"""Warns of likely mistakes that are valid YAML and could let bad data pass, such as curly quotes in a value."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from typing import Any

from airflow_dq_provider.metrics.date_limits import date_limit_warnings
from airflow_dq_provider.model.assertion import Assertion
from airflow_dq_provider.model.bounds import Condition
from airflow_dq_provider.model.entity import Entity
from airflow_dq_provider.model.names import ObjectName
from airflow_dq_provider.model.problems import Location, Problem, warning
from airflow_dq_provider.model.publication import Publication
from airflow_dq_provider.model.urns import urn_error
from airflow_dq_provider.spec.nodes import Members, Node
from airflow_dq_provider.spec.shapes import child
from airflow_dq_provider.sql import quoting

_PLACEHOLDER = re.compile(r"\$(?<!\\\$)\{ *[A-Za-z_][^{}\n]{0,80}\}|\{\{ *[A-Za-z_][^{}\n]{0,80}\}\}")
# Only in capitals, since data has texts such as '$pageview'. METADATA$FILENAME and $TAG$ are SQL's own.
_SHELL_VARIABLE = re.compile(r"\$(?<![\w$\\]\$)[A-Z][A-Z0-9_]{0,80}(?![\w$])")
_CURLY_QUOTES = tuple("\u2018\u2019\u201a\u201c\u201d\u201e")
_CURLY_LITERAL = re.compile("'[{0}][^']+[{0}]'".format("".join(_CURLY_QUOTES)))
_SQL_KEYS = (
    "filters",
    "statement",
    "failing_rows",
    "expression",
    "predicate",
    "last_modified_expression",
    "last_modified_query",
)


def placeholder_warnings(sql: str, key: str, location: Location | None) -> Iterator[Problem]:
    if found := _PLACEHOLDER.search(sql) or _SHELL_VARIABLE.search(sql):
        yield warning(location, f"{_unfilled(key, found[0])} Write the value out.")


def _unfilled(key: str, placeholder: str) -> str:
    return f"{key} holds {placeholder}, which nothing fills in, so it is used exactly as written."


def sql_warnings(sql: str, key: str, location: Location) -> Iterator[Problem]:
    """Yield warnings about placeholders and pasted characters in a filter, a partition or a statement."""
    yield from placeholder_warnings(sql, key, location)
    yield from _pasted_text_warnings(sql, key, location)
    if _CURLY_LITERAL.search(sql):
        message = f"{key} holds a text with curly quotes inside its straight ones, so they are part of the value."
        yield warning(location, f"{message} Remove them.")


def entry_warnings(values: Mapping[str, Any], members: Members) -> Iterator[Problem]:
    """Yield the warnings for one entry. The SQL in its ``values`` must already be parsed."""
    if not values.keys().isdisjoint(_SQL_KEYS):
        yield from _own_sql_warnings(values, members)
    if 0.5 < values.get("percentile", 0) < 1:
        percent = quoting.number(values["percentile"] * 100)
        message = f"a percentile runs from 0 to 100, not from 0 to 1. Did you mean {percent}?"
        yield warning(members["percentile"][1].location, message)
    if "against" in values and (theirs := values["against"].get("filters")):
        yield from sql_warnings(str(theirs.value), "filters", theirs.location)
    if isinstance(condition := values.get("condition"), Condition):
        given = child(members["condition"][1], "value")
        nodes = given.value if isinstance(given.value, list) else [given]
        # One warning of a kind is enough for a list that was pasted whole.
        found = {one.message: one for node in reversed(nodes) for one in _value_warnings(node, condition.operator)}
        yield from found.values()


def _own_sql_warnings(values: Mapping[str, Any], members: Members) -> Iterator[Problem]:
    if "statement" in values and (values["statement"].width or 1) > 1:
        message = f"the query returns {values['statement'].width} columns, so its result is an error. Keep one."
        yield warning(members["statement"][1].location, message)
    if "limit" in values and (threshold := values.get("failure_threshold")) and threshold.value >= values["limit"]:
        message = f"the count stops at {values['limit']}, which failure_threshold allows, so this can never fail."
        yield warning(members["limit"][1].location, f"{message} Raise limit, or remove it.")
    for key in (key for key in ("filters", "expression") if key in values and values[key].compares_null):
        message = f"{key} compares with NULL, which is never true. Write IS NULL or IS NOT NULL."
        yield warning(members[key][1].location, message)
    for key in (key for key in _SQL_KEYS if key in values):
        yield from sql_warnings(values[key].text, key, members[key][1].location)


def _pasted_text_warnings(text: str, key: str, location: Location) -> Iterator[Problem]:
    if not text.isascii() and ("\u00a0" in text or not unicodedata.is_normalized("NFC", text)):
        message = f"{key} holds a no-break space or a combining accent, which will not match typed text. Retype it."
        yield warning(location, message)


def _value_warnings(node: Node, operator: str) -> Iterator[Problem]:
    if not isinstance(text := node.value, str):
        return
    # A not_in list is how one checks that no unrendered template has reached the data.
    if operator != "not_in" and (found := _PLACEHOLDER.search(text)):
        advice = ", or use not_in to forbid that very text" if operator == "not_equal_to" else ""
        yield warning(node.location, f"{_unfilled('condition', found[0])} Write the value out{advice}.")
    yield from _pasted_text_warnings(text, "condition", node.location)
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
        if fault := urn_error(urn):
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
    """Return whether one name looks like a misspelling of the other.

    At most one part may differ. If that is the table's own name, the two spellings must be close.
    """
    if sum(one.upper() != other.upper() for one, other in zip(table, target, strict=True)) > 1:
        return False
    return SequenceMatcher(None, table.name.upper(), target.name.upper()).ratio() >= 0.75
