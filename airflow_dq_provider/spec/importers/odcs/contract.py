"""A contract's tables and properties, and the keys that every check on one of them starts from."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import Any, TypeVar

from airflow_dq_provider.model.names import Name, TableRef, split_name
from airflow_dq_provider.model.problems import Problem, warning
from airflow_dq_provider.model.slices import Reading
from airflow_dq_provider.model.tables import ColumnType, Family
from airflow_dq_provider.spec.importers.base import Check, Context, NotSupportedError, unsupported
from airflow_dq_provider.spec.importers.odcs.arrays import ITEMS, on_each_item
from airflow_dq_provider.spec.importers.odcs.servers import choose_server
from airflow_dq_provider.spec.importers.odcs.validation import VERSIONS
from airflow_dq_provider.spec.importers.odcs.values import (
    Keys,
    items_of,
    keys_of,
    label,
    one_or_more,
    plain,
    with_variables,
)
from airflow_dq_provider.spec.importers.soda.identity import with_stated_id
from airflow_dq_provider.spec.nodes import Node
from airflow_dq_provider.spec.shapes import BOOLEAN

Entry = dict[str, Any]
LABELS = "checkLabels"
"""The custom property in which ``export`` keeps the name and the like of a keyword such as ``required``."""
LABEL_KEYS = ("name", "description", "tags", "owner", "runbook")
_LOGICAL_TYPES = {
    **{family.value: family for family in Family},
    "integer": Family.NUMBER,
    "object": Family.STRUCT,
    "map": Family.STRUCT,
    "vector": Family.ARRAY,
}
_T = TypeVar("_T")


class Contract:
    def __init__(self, node: Node, context: Context) -> None:
        self.keys = keys_of(node, "a contract")
        self.version = _version(self.keys)
        self.variables = context.variables
        self.problems: list[Problem] = []
        """About its structure. Those of a single check are reported with the checks."""
        self.server = choose_server(self.keys.get("servers"), context, self.problems)
        self.tables = self.each(self.keys, "schema", "schema", partial(Table, self))

    def each(self, keys: Keys, key: str, place: str, read: Callable[[Node], _T]) -> list[_T]:
        """Read the items of a list. One that cannot be read is reported and left out."""
        found = []
        try:
            items = items_of(keys.get(key), key)
        except NotSupportedError as error:
            self.problems.append(unsupported(keys[key].location, place, str(error)))
            return []
        for item in items:
            try:
                found.append(read(item))
            except NotSupportedError as error:
                self.problems.append(unsupported(error.location or item.location, place, str(error)))
        return found

    @cached_property
    def owner(self) -> str:
        """The team's name, or else its first member who is an owner and has not left."""
        team = plain(self.keys["team"]) if "team" in self.keys else None
        if isinstance(team, dict) and team.get("name"):
            return str(team["name"])
        members = team.get("members") if isinstance(team, dict) else team
        for member in members if isinstance(members, list) else ():
            if isinstance(member, dict) and "owner" in str(member.get("role")).lower() and not member.get("dateOut"):
                return str(member.get("username") or member.get("name") or "")
        return ""


def _version(keys: Keys) -> str:
    """Return the version whose schema and meaning apply. A later or a missing one is read as the newest."""
    if "dataContractSpecification" in keys:
        raise NotSupportedError("this is a Data Contract Specification. Convert it with 'datacontract export odcs'.")
    kind, written = label(keys, "kind"), label(keys, "apiVersion")
    if kind != "DataContract" and "schema" not in keys:
        raise NotSupportedError("this is not a data contract, which has 'kind: DataContract' and a 'schema'.")
    number = re.match(r"v?(\d+)(\.\d+)?", written)
    if number and number[1] != "3":
        raise NotSupportedError(f"only ODCS 3 can be read, and this is {written}.", keys["apiVersion"].location)
    return f"v{number[0].lstrip('v')}" if number and f"v{number[0].lstrip('v')}" in VERSIONS else VERSIONS[-1]


class Element:
    """What a table and a property have in common. ``place`` is such as ``orders.ship.town``."""

    table: Table
    place: str
    tags: list[str]

    def __init__(self, node: Node, what: str, name: str = "") -> None:
        self.node = node
        self.keys = keys_of(node, what)
        self.name = name or label(self.keys, "name", "physicalName")
        if not self.name:
            raise NotSupportedError(f"{what} needs a 'name'. Add one.")
        self.properties: list[Property] = []
        self._identities: Counter[str] = Counter()

    def each(self, key: str, read: Callable[[Node], _T]) -> list[_T]:
        return self.table.contract.each(self.keys, key, f"{self.place}.{key}", read)

    def find(self, name: str, key: str = "name") -> Property | None:
        """Return the property directly below it that has this name or id, or else this physical name."""
        found = (one for by in (key, "physicalName") for one in self.properties if label(one.keys, by) == name)
        return next(found, None)

    def walk(self) -> Iterator[Property]:
        """Yield every property below it, parents first."""
        for one in self.properties:
            yield one
            yield from one.walk()

    def distinct(self, identity: str) -> str:
        """Return the text, with a number after it if it has been asked for before."""
        self._identities[identity] += 1
        return identity if self._identities[identity] == 1 else f"{identity} {self._identities[identity]}"

    def check(self, at: Node, labels: Entry, keys: Entry) -> Check:
        """Return a check on this element's table. ``labels`` has its ``name`` and whatever else describes it."""
        table = self.table
        entry = {"name": labels["name"], "entity": table.entity, "platform": table.context.platform, **keys}
        entry |= {"owner": table.contract.owner, **labels}
        entry["tags"] = list(dict.fromkeys([*self.tags, *entry.get("tags", ())]))
        entry = {key: value for key, value in entry.items() if value not in ("", [])}
        check = with_stated_id(Check(at.location, entry))
        if check.keys.get("id_raw") == entry["name"]:
            del check.keys["id_raw"]
        return check

    def keyword_check(self, keyword: str, at: Node, keys: Entry) -> Check:
        """Return the check for a keyword such as ``required``, named by its place."""
        place = self.distinct(f"{self.place}.{keyword}")
        saved = custom_property(self.keys, LABELS)
        return self.check(at, {"name": place, "id_raw": place, **labels_in(saved, keyword)}, keys)


def custom_property(keys: Keys, name: str) -> Any:
    listed = map(plain, one_or_more(keys.get("customProperties")))
    return next((one.get("value") for one in listed if isinstance(one, dict) and one.get("property") == name), None)


def labels_in(saved: Any, keyword: str | None = None) -> Entry:
    """Return the labels in a custom property's value, or those that it holds for one keyword."""
    if keyword and isinstance(saved, dict):
        saved = saved.get(keyword)
    labels = {key: saved[key] for key in LABEL_KEYS if saved.get(key)} if isinstance(saved, dict) else {}
    return {key: value for key, value in labels.items() if isinstance(value, list if key == "tags" else str)}


def tags_of(keys: Keys) -> list[str]:
    return [tag.value for tag in one_or_more(keys.get("tags")) if isinstance(tag.value, str) and not tag.is_null]


class Table(Element):
    def __init__(self, contract: Contract, node: Node) -> None:
        super().__init__(node, "a table")
        self.contract, self.table, self.place = contract, self, self.name
        self.tags = [*tags_of(contract.keys), *tags_of(self.keys)]
        self.written = with_variables(label(self.keys, "physicalName") or self.name, contract.variables)
        self.entity, self.context = contract.server.locate(self.written)
        self.properties = self.each("properties", partial(Property, self))
        parts, server = split_name(self.entity), contract.server
        if server.holds_files and len(parts) < 3 and not self.context.files.find(TableRef.of(parts)):
            path = server.text("path", "location").replace("{model}", self.name)
            message = f"a contract's own files are not opened. To check these, pass --file {self.written}={path}."
            contract.problems.append(warning(node.location, message))


class Property(Element):
    """A column, or something inside one. ``step`` stands in for the name of what has none, such as an array's items."""

    def __init__(self, parent: Element, node: Node, step: str = "") -> None:
        super().__init__(node, "a property", step)
        self.table = parent.table
        self.parent = parent if isinstance(parent, Property) else None
        self.place = f"{parent.place}{step}" if step else f"{parent.place}.{self.name}"
        self.tags = [*parent.tags, *tags_of(self.keys)]
        physical = label(self.keys, "physicalName") or self.name
        self.column: str = self.parent.column if self.parent else physical
        self.path: tuple[str, ...] = (*self.parent.path, step or Name.parse(physical).text) if self.parent else ()
        self.is_repeated: bool = bool(step or (self.parent and self.parent.is_repeated))
        """Whether a row has any number of it, as it is inside an array or a map."""
        self.properties = self.each("properties", partial(Property, self))
        self.properties += [Property(self, inner, step) for step, inner in self._unnamed()]

    def _unnamed(self) -> Iterator[tuple[str, Node]]:
        if "items" in self.keys and isinstance(self.keys["items"].value, dict):
            yield ITEMS, self.keys["items"]
        for side, node in keys_of(self.keys.get("map"), "map").items():
            yield f"[{side}]", node

    def check(self, at: Node, labels: Entry, keys: Entry) -> Check:
        if self.is_repeated:
            keys = on_each_item(self.column, self.path, keys, self.table.context.platform)
        return super().check(at, labels, keys)

    def flag(self, key: str) -> bool:
        return key in self.keys and bool(BOOLEAN.read(self.keys[key], key))

    @property
    def is_column(self) -> bool:
        return not self.parent and label(self.keys, "semanticType") != "measure"

    @property
    def logical(self) -> Family:
        return _LOGICAL_TYPES.get(label(self.keys, "logicalType").lower(), Family.UNKNOWN)

    @property
    def stored(self) -> Family:
        """The family of the column's type, as far as the contract tells."""
        physical = ColumnType.parse(label(self.keys, "physicalType")).family
        if not self.table.contract.server.has_types:
            return Family.UNKNOWN
        if physical is not Family.UNKNOWN:
            return physical
        date_or_timestamp = self.logical is Family.DATE and self.table.contract.version == "v3.0"
        return Family.UNKNOWN if date_or_timestamp else self.logical

    @property
    def may_be_text(self) -> bool:
        """Whether its values may be held as text, whatever its logical type."""
        return self.stored is Family.TEXT or not self.table.contract.server.has_types

    @property
    def field(self) -> Entry:
        """The keys that make an assertion look at it."""
        if "[key]" in self.path or "[value]" in self.path:
            raise NotSupportedError("a check cannot look inside a map. Write a sql rule on the column instead.")
        if not self.parent and not self.is_column:
            raise NotSupportedError("a measure is not a column. Write a sql rule on the table instead.")
        return {"type": "field", "field": self.column, **({"path": Reading(self.path).path_text} if self.path else {})}

    @property
    def text_field(self) -> Entry:
        """The same, for a check on how its values are spelt."""
        return self.field if self.stored is Family.TEXT and not self.is_repeated else {**self.field, "read_as": "text"}

    @property
    def typed_field(self) -> Entry:
        """The same, for a check that compares its values as those of its logical type."""
        family = self.logical
        if family is Family.DATE and self.table.contract.version == "v3.0":
            family = Family.TIMESTAMP
        if family in (Family.NUMBER, Family.DATE, Family.TIMESTAMP) and (self.may_be_text or self.path):
            return {**self.field, "read_as": family.value, **self.timezone}
        return {**self.field, **self.timezone}

    @property
    def options(self) -> Keys:
        return keys_of(self.keys.get("logicalTypeOptions"), "logicalTypeOptions")

    @property
    def timezone(self) -> Entry:
        return {"timezone": zone} if (zone := label(self.options, "defaultTimezone")) else {}

    def values(self, nodes: list[Node]) -> list[Any]:
        """Return the values of a list, without null. For a text property, ``007`` keeps its spelling."""
        return [node.value if self.logical is Family.TEXT else plain(node) for node in nodes if not node.is_null]
