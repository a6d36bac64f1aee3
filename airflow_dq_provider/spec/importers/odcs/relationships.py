"""Foreign keys, and the references by which a contract names a property."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from airflow_dq_provider.model.errors import InvalidInputError
from airflow_dq_provider.model.problems import Problem, suggest
from airflow_dq_provider.spec.importers.base import Check, NotSupportedError, attempt, yaml_documents
from airflow_dq_provider.spec.importers.odcs.constraints import fields_of
from airflow_dq_provider.spec.importers.odcs.contract import (
    LABELS,
    Contract,
    Element,
    Property,
    Table,
    custom_property,
    labels_in,
)
from airflow_dq_provider.spec.importers.odcs.values import keys_of, label, one_or_more
from airflow_dq_provider.spec.nodes import Node, node_of
from airflow_dq_provider.spec.shapes import text_of


def relationship_checks(table: Table) -> Iterator[Check | Problem]:
    for element in (*table.walk(), table):
        for node in element.each("relationships", lambda node: node):
            yield from attempt(node.location, f"{element.place}.relationships", partial(_foreign_key, element, node))


def _foreign_key(element: Element, node: Node) -> Iterator[Check]:
    keys = keys_of(node, "a relationship")
    if (kind := label(keys, "type") or "foreignKey") != "foreignKey":
        raise NotSupportedError(f"the only type of relationship is foreignKey, and this is '{kind}'.")
    ours, theirs = ([_end(element.table, end) for end in one_or_more(keys.get(key))] for key in ("from", "to"))
    if isinstance(element, Property) and not ours:
        ours = [element]
    if not ours or len(ours) != len(theirs):
        raise NotSupportedError("'from' and 'to' must name as many properties as each other, and at least one.")
    source, target = ours[0].table, theirs[0].table
    if any(one.table is not source for one in ours) or any(one.table.entity != target.entity for one in theirs):
        raise NotSupportedError("each end of a relationship must be in one table.")
    if source.context.platform != target.context.platform:
        raise NotSupportedError(f"{target.name} is on another platform, which one query cannot reach.")
    if "path" in (referenced := fields_of(theirs)):
        raise NotSupportedError(f"{theirs[0].place} is inside a column, so it cannot be referenced. Write a sql rule.")
    place = source.distinct(f"{_listed(ours)} references {_listed(theirs)}")
    labels = {"name": label(keys, "id") or place, "id_raw": label(keys, "id") or place}
    labels |= {"description": label(keys, "description"), **labels_in(custom_property(keys, LABELS))}
    condition = {"type": "references", "entity": target.entity, "field": referenced["field"]}
    yield source.check(node, labels, {**fields_of(ours), "condition": condition})


def _listed(properties: list[Property]) -> str:
    first = properties[0]
    return first.place if len(properties) == 1 else f"{first.table.name}.({', '.join(p.name for p in properties)})"


def _end(home: Table, node: Node) -> Property:
    file, _, reference = text_of(node, "a reference").rpartition("#")
    if not file:
        return find_property(home.contract, reference, node, home)
    return find_property(_other_contract(file, node, home.contract), reference, node)


def _other_contract(file: str, node: Node, referrer: Contract) -> Contract:
    if "://" in file.removeprefix("file://"):
        raise NotSupportedError(f"{file} is not fetched. Keep a copy beside this contract, and name that.")
    path = Path(node.file).parent / file.removeprefix("file://")
    try:
        document = next(yaml_documents(path), None) if path.is_file() else None
    except InvalidInputError:
        document = None
    if not isinstance(document, Node):
        raise NotSupportedError(f"the contract {path} does not exist, or cannot be read.", node.location)
    return Contract(document, referrer.server.context)


def find_property(contract: Contract, reference: str, at: Node, home: Table | None = None) -> Property:
    """Return what ``table.column`` or ``schema/ID/properties/ID`` names. With ``home`` the table may be left out."""
    steps = reference.strip().strip("/").split("/")
    by_id = steps[0] == "schema" and len(steps) > 1
    if by_id and (len(steps) % 2 or set(steps[2::2]) != {"properties"}):
        raise NotSupportedError(f"'{reference}' names no property. Write schema/ID/properties/ID.", at.location)
    key, names = ("id", steps[1::2]) if by_id else ("name", reference.strip().split("."))
    tables = (table for by in (key, "physicalName") for table in contract.tables if label(table.keys, by) == names[0])
    element: Element | None = next(tables, None) if len(names) > 1 else None
    if element:
        names = names[1:]
    elif home and not by_id and (len(names) == 1 or home.find(names[0])):
        element = home
    elif len(names) == 2 and not by_id:
        element = Table(contract, node_of({"name": names[0]}, at.location))
        names = names[1:]
    else:
        advice = suggest(names[0], [label(table.keys, key) for table in contract.tables], most=0)
        raise NotSupportedError(f"the contract has no table whose {key} is '{names[0]}'.{advice}", at.location)
    for name in names:
        element = _member(element, name, key, at)
    assert isinstance(element, Property)
    return element


def _member(element: Element, name: str, key: str, at: Node) -> Property:
    """A contract need not list every column, so a name that it lacks is taken for a physical one."""
    if found := element.find(name, key):
        return found
    if key == "id":
        raise NotSupportedError(f"{element.place} has no property whose id is '{name}'.", at.location)
    return Property(element, node_of({"name": name}, at.location))
