"""An entry after its keys have been read, and before it is made into an assertion."""

from __future__ import annotations

from typing import Any, NamedTuple

from airflow_dq_provider.model.problems import Location
from airflow_dq_provider.spec.nodes import Members, Node
from airflow_dq_provider.spec.shapes import child


class ParsedEntry(NamedTuple):
    """An entry's values, and the nodes that they were read from."""

    values: dict[str, Any]
    members: Members
    node: Node

    def at(self, *keys: str) -> Location:
        """Return the location of the first of these keys that the entry has, or else of the entry."""
        return next((self.members[key][1] for key in keys if key in self.members), self.node).location

    def inside(self, key: str, inner: str) -> Node:
        """Return the node of a key inside another or, if that is absent, of the outer one."""
        return child(self.members[key][1], inner)

    def items(self, key: str) -> list[Node]:
        """Return the nodes of the list under a key, if there is one."""
        value = self.members[key][1].value if key in self.members else None
        return value if isinstance(value, list) else []
