"""The options of one check, with Soda's variables filled in."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from decimal import Decimal

from airflow_dq_provider.model.problems import Location, suggest
from airflow_dq_provider.spec import shapes
from airflow_dq_provider.spec.importers.base import NotSupportedError, python_value
from airflow_dq_provider.spec.importers.soda.variables import Variables
from airflow_dq_provider.spec.nodes import Members, Node

Scalar = str | Decimal | bool


@dataclass(frozen=True)
class Options:
    """A YAML mapping. A key without a value counts as absent, and a value of the wrong kind raises."""

    members: Members
    variables: Variables

    @classmethod
    def of(cls, node: Node | None, key: str, variables: Variables) -> Options:
        return cls({} if node is None or node.is_null else shapes.members_of(node, key), variables)

    def __contains__(self, key: str) -> bool:
        return self.node(key) is not None

    def node(self, key: str) -> Node | None:
        return None if key not in self.members or self.members[key][1].is_null else self.members[key][1]

    def at(self, key: str) -> Location:
        return self.members[key][0].location

    def allow(self, known: Collection[str]) -> None:
        """Raise for any other key. To ignore a misspelt rule would let bad rows pass."""
        for key in self.members:
            if key not in known:
                advice = suggest(key, known) or " Remove it."
                raise NotSupportedError(f"Soda has no option '{key}' here.{advice}", self.at(key))

    def require(self, key: str) -> Node:
        if (node := self.node(key)) is None:
            raise NotSupportedError(f"'{key}' is missing. Add it.")
        return node

    def inside(self, key: str) -> Options:
        return Options.of(self.node(key), key, self.variables)

    def written(self, key: str) -> str:
        """Return the text with its variables still in it, or an empty text."""
        node = self.node(key)
        return shapes.text_of(node, key) if node else ""

    def text(self, key: str) -> str:
        self.require(key)
        return self.variables.fill(self.written(key), self.at(key))

    def sql(self, key: str) -> str:
        """Return the SQL, or an empty text if there is none."""
        return self.variables.fill_sql(self.written(key), self.at(key)).strip() if key in self else ""

    def number(self, key: str) -> Decimal:
        return shapes.number_of(Node(self.text(key).strip(), *self.require(key).location), key)

    def flag(self, key: str) -> bool:
        node = self.node(key)
        return bool(node and shapes.BOOLEAN.read(node, key))

    def items(self, key: str) -> list[Node]:
        node = self.node(key)
        if node and not isinstance(node.value, list):
            raise NotSupportedError(f"'{key}' is a list, and this is {node}. Start each item with '- '.", node.location)
        return node.value if node and isinstance(node.value, list) else []

    def texts(self, key: str) -> list[str]:
        return [self.variables.fill(shapes.text_of(item, key), item.location) for item in self.items(key)]

    def values(self, key: str) -> list[Scalar | None]:
        """Return a list of column values, each of the kind that YAML gives it."""
        for item in self.items(key):
            if not isinstance(item.value, str):
                raise NotSupportedError(f"'{key}' lists single values, and this is {item}.", item.location)
        return [
            self.variables.fill(value, item.location) if isinstance(value := python_value(item), str) else value
            for item in self.items(key)
        ]


def line_and_body(item: Node) -> tuple[str, Node | None]:
    """Return the text of an item in a list of checks, and what stands after its colon if it has one."""
    if isinstance(item.value, dict) and item.value:
        line, (_, body) = next(iter(item.value.items()))
        return line.strip(), body
    return (item.value.strip() if isinstance(item.value, str) and not item.is_null else ""), None


def name_of(line: str, body: Node | None) -> str:
    """Return what to call a check in a report, however malformed it is."""
    name = body.value["name"][1].value if body and isinstance(body.value, dict) and "name" in body.value else None
    return name if name and isinstance(name, str) else line
