"""The checks that a table's structure implies: columns, keys, ``required``, ``unique``, ``enum`` and type options."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from decimal import Decimal
from functools import partial

from airflow_dq_provider.model.problems import Problem, suggest
from airflow_dq_provider.model.tables import ColumnType, Family
from airflow_dq_provider.spec.importers.base import Check, NotSupportedError, attempt
from airflow_dq_provider.spec.importers.odcs.arrays import member, require_structs, without_repeats
from airflow_dq_provider.spec.importers.odcs.contract import Entry, Property, Table
from airflow_dq_provider.spec.importers.odcs.patterns import TEXT_FORMATS, date_pattern, portable
from airflow_dq_provider.spec.importers.odcs.servers import SERVER_TYPES
from airflow_dq_provider.spec.importers.odcs.sql_text import is_type
from airflow_dq_provider.spec.importers.odcs.values import items_of, keys_of, label, plain, simplest
from airflow_dq_provider.spec.nodes import Node, node_of
from airflow_dq_provider.spec.shapes import BOOLEAN, number_of, text_of

_UNIQUE = {"metric": "duplicate_count", "exclude_nulls": True, "condition": {"type": "equal_to", "value": 0}}
_TIMES = (Family.DATE, Family.TIMESTAMP, Family.TIME)
_FORMATS_OF_ANY_VALUE = ("password", "binary", "f32", "f64")
_INTEGER_FORMAT = re.compile(r"([iu])(8|16|32|64|128)")
_LARGEST = 10**38 - 1
Translation = Callable[[Property, Node], Entry | None]
"""Gives a keyword's assertion, or None if the keyword asks for nothing."""


def constraint_checks(table: Table) -> Iterator[Check | Problem]:
    if columns := [one for one in table.properties if one.is_column]:
        condition = {"type": "contains", "columns": [_expected_column(one) for one in columns]}
        yield table.keyword_check("properties", table.keys["properties"], {"type": "schema", "condition": condition})
    for one in table.walk():
        for keyword in (keyword for keyword in _KEYWORDS if keyword in one.keys):
            yield from _attempt(one, keyword, one.keys[keyword], _KEYWORDS[keyword])
        yield from attempt(one.node.location, f"{one.place}.logicalTypeOptions", partial(_option_checks, one))
    yield from attempt(table.node.location, f"{table.place}.primaryKey", partial(_primary_key, table))


def _attempt(one: Property, keyword: str, node: Node, translate: Translation) -> list[Check | Problem]:
    def checks() -> list[Check]:
        keys = translate(one, node)
        return [one.keyword_check(keyword, node, keys)] if keys else []

    return attempt(node.location, f"{one.place}.{keyword}", checks)


def _expected_column(one: Property) -> Entry:
    if exact := _exact_type(one):
        return {"name": one.column, "exact_type": exact}
    if one.stored is not Family.UNKNOWN:
        return {"name": one.column, "type": one.stored.value}
    is_date_or_timestamp = one.logical is Family.DATE and not one.may_be_text
    return {"name": one.column, **({"type": ["date", "timestamp"]} if is_date_or_timestamp else {})}


def _exact_type(one: Property) -> str | None:
    """As in datacontract-cli, a warehouse's own type of number must be the very one, so bigint is not int."""
    written, platform = label(one.keys, "physicalType"), one.table.context.platform
    kind = SERVER_TYPES.get(platform)
    if one.table.contract.server.type != platform or not kind or kind.database_is_a_file:
        return None
    is_compared = ColumnType.parse(written).family is Family.NUMBER and is_type(written, platform)
    return written if is_compared else None


def _not_null(one: Property, _: Node) -> Entry:
    """A member of an object that is absent is not missing: the object's own ``required`` covers that."""
    keys = {**one.field, "condition": {"type": "is_not_null"}}
    if not one.parent or one.is_repeated:
        return keys
    holder, platform = one.parent, one.table.context.platform
    while holder.parent and holder.flag("required"):
        holder = holder.parent
    if holder.parent:
        require_structs(platform, f"a member that is required only where {holder.place} is present")
    return {**keys, "filters": f"{member(one.column, holder.path, platform).sql(platform)} IS NOT NULL"}


def _enum(one: Property, node: Node) -> Entry:
    entries = items_of(node, "enum")
    nodes = [keys_of(entry, "enum").get("value") if isinstance(entry.value, dict) else entry for entry in entries]
    return allowed_values(one, one.values([node for node in nodes if node]))


def allowed_values(one: Property, values: list[object]) -> Entry:
    condition = {"type": "in", "value": values} if values else {"type": "is_null"}
    return {**one.field, **one.timezone, "condition": condition}


_KEYWORDS: dict[str, Translation] = {
    "required": lambda one, node: _not_null(one, node) if one.flag("required") else None,
    "primaryKey": lambda one, node: (
        _not_null(one, node) if one.flag("primaryKey") and not one.flag("required") else None
    ),
    "unique": lambda one, _: {**one.field, **_UNIQUE} if one.flag("unique") else None,
    "enum": _enum,
}


def _primary_key(table: Table) -> Iterator[Check]:
    key = sorted((one for one in table.walk() if one.flag("primaryKey")), key=_key_position)
    if len(key) > 1 or (key and not key[0].flag("unique")):
        yield table.keyword_check("primaryKey", key[0].keys["primaryKey"], {**fields_of(key), **_UNIQUE})


def _key_position(one: Property) -> Decimal:
    node = one.keys.get("primaryKeyPosition")
    position = number_of(node, "primaryKeyPosition") if node else Decimal(-1)
    return position if position >= 0 else Decimal("Infinity")


def fields_of(properties: list[Property]) -> Entry:
    """Return the keys that make an assertion look at a combination of properties."""
    if repeated := next((one for one in properties if one.is_repeated), None):
        raise NotSupportedError(f"a row has any number of {repeated.place}. Write a sql rule on the column instead.")
    if len(properties) == 1:
        return properties[0].field
    if nested := next((one for one in properties if "path" in one.field), None):
        raise NotSupportedError(f"{nested.place} is inside a column, so it cannot be combined with other properties.")
    return {"type": "field", "field": [one.column for one in properties]}


def _option_checks(one: Property) -> Iterator[Check | Problem]:
    for option, node in one.options.items():
        if option == "required":
            yield from attempt(node.location, f"{one.place}.required", partial(_required_members, one, node))
        elif option not in _DESCRIPTIVE_OPTIONS:
            yield from _attempt(one, option, node, _OPTIONS.get(option) or partial(_unknown_option, option))


def _required_members(one: Property, node: Node) -> Iterator[Check | Problem]:
    for item in items_of(node, "required"):
        name = text_of(item, "required")
        named = one.find(name) or Property(one, node_of({"name": name}, item.location))
        if not named.flag("required"):
            yield from _attempt(named, "required", item, _not_null)


def _unknown_option(option: str, one: Property, _: Node) -> Entry:
    if option in ("minProperties", "maxProperties"):
        raise NotSupportedError(f"{option} has no check of its own. Write a sql rule instead.")
    raise NotSupportedError(f"the standard has no option '{option}'.{suggest(option, _OPTIONS)}")


def _bound(option: str, exclusive: str, operator: str, one: Property, node: Node) -> Entry:
    """In ODCS 3.0, ``exclusiveMinimum: true`` makes ``minimum`` exclusive."""
    is_exclusive = exclusive in one.options and plain(one.options[exclusive]) is True
    return _compared(one, operator if is_exclusive else f"{operator}_or_equal_to", node, option)


def _exclusive_bound(option: str, inclusive: str, operator: str, one: Property, node: Node) -> Entry | None:
    if not isinstance(plain(node), bool):
        return _compared(one, operator, node, option)
    if plain(node) and inclusive not in one.options:
        raise NotSupportedError(f"'{option}: true' needs a '{inclusive}' beside it. Add one, or give the bound here.")
    return None


def _compared(one: Property, operator: str, node: Node, option: str) -> Entry:
    text_of(node, option)
    return {**one.typed_field, "condition": {"type": operator, "value": plain(node)}}


def _length(operator: str, one: Property, node: Node, *, of_text: bool = False) -> Entry:
    condition = {"type": operator, "value": simplest(number_of(node, "a length"))}
    return {**(one.text_field if of_text else one.field), "field_transform": "length", "condition": condition}


def matching(one: Property, node: Node) -> Entry:
    return {**one.text_field, "condition": {"type": "contains_regex", "value": portable(text_of(node, "pattern"))}}


def _multiple_of(one: Property, node: Node) -> Entry:
    return {**one.typed_field, "condition": {"type": "multiple_of", "value": simplest(number_of(node, "multipleOf"))}}


def _unique_items(one: Property, node: Node) -> Entry | None:
    return (
        without_repeats(one.column, one.path, one.table.context.platform) if BOOLEAN.read(node, "uniqueItems") else None
    )


def _format(one: Property, node: Node) -> Entry | None:
    written = text_of(node, "format")
    if bits := _INTEGER_FORMAT.fullmatch(written):
        size = 2 ** int(bits[2])
        low, high = (0, size - 1) if bits[1] == "u" else (-size // 2, size // 2 - 1)
        condition = {"type": "between", "min": max(low, -_LARGEST), "max": min(high, _LARGEST)}
        return {**one.typed_field, "condition": condition}
    if written in _FORMATS_OF_ANY_VALUE or (one.logical in _TIMES and not one.may_be_text):
        return None
    if one.stored not in (Family.TEXT, Family.UNKNOWN):
        return None if one.logical is Family.TEXT else _unknown_format(one, written)
    pattern = TEXT_FORMATS.get(written.lower()) or (date_pattern(written) if one.logical in _TIMES else None)
    condition = {"type": "matches_regex", "value": pattern}
    return {**one.text_field, "condition": condition} if pattern else _unknown_format(one, written)


def _unknown_format(one: Property, written: str) -> Entry:
    kind = label(one.keys, "logicalType") or "property"
    raise NotSupportedError(f"'{written}' is no format of a {kind} that can be checked. Give a 'pattern' or bounds.")


_OPTIONS: dict[str, Translation] = {
    "minimum": partial(_bound, "minimum", "exclusiveMinimum", "greater_than"),
    "maximum": partial(_bound, "maximum", "exclusiveMaximum", "less_than"),
    "exclusiveMinimum": partial(_exclusive_bound, "exclusiveMinimum", "minimum", "greater_than"),
    "exclusiveMaximum": partial(_exclusive_bound, "exclusiveMaximum", "maximum", "less_than"),
    "minLength": partial(_length, "greater_than_or_equal_to", of_text=True),
    "maxLength": partial(_length, "less_than_or_equal_to", of_text=True),
    "minItems": partial(_length, "greater_than_or_equal_to"),
    "maxItems": partial(_length, "less_than_or_equal_to"),
    "dimensions": partial(_length, "equal_to"),
    "uniqueItems": _unique_items,
    "multipleOf": _multiple_of,
    "pattern": matching,
    "format": _format,
    "enum": _enum,
}
_DESCRIPTIVE_OPTIONS = (
    *("timezone", "defaultTimezone"),
    *("elementType", "distanceMetric", "normalized", "embeddingModel", "embeddingModelVersion"),
)
