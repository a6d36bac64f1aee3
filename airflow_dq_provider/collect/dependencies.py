"""What depends on what, among tables, views, functions, procedures and DMFs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from airflow_dq_provider.adapters.database import Row
from airflow_dq_provider.collect.lineage import Lineage
from airflow_dq_provider.collect.objects import Inventory, Json, Relation, Routine, name_in
from airflow_dq_provider.collect.reader import ACCOUNT_USAGE, Reader, in_list
from airflow_dq_provider.model.names import ObjectName

_ROUTINES = ("function", "procedure", "dmf")
_SIDES = ("REFERENCING", "REFERENCED")


class Node(NamedTuple):
    """A table's name, or a routine's signature."""

    name: str
    kind: str


class Edge(NamedTuple):
    """One dependency. ``how`` is ``reads``, ``calls``, ``measures`` or ``loaded_from``."""

    dependent: Node
    upstream: Node
    how: str

    def to_json(self) -> Json:
        upstream = {"upstream": self.upstream.name, "upstream_kind": self.upstream.kind}
        return {**self.dependent._asdict(), "how": self.how, **upstream}


def node_of(owner: Relation | Routine) -> Node:
    return Node(owner.signature if isinstance(owner, Routine) else str(owner.name), owner.kind)


def _same_kind(one: str, other: str) -> bool:
    """Whether both are procedures or neither is. A procedure and a function may share a name."""
    return (one == "procedure") == (other == "procedure")


class Dependencies:
    """Finds dependencies in definitions. For one that cannot be parsed it uses OBJECT_DEPENDENCIES, which lags."""

    def __init__(self, reader: Reader, inventory: Inventory, lineage: Lineage) -> None:
        self._reader, self._inventory, self._lineage = reader, inventory, lineage
        self._overloads: dict[ObjectName, list[Routine]] = defaultdict(list)
        for routine in inventory.routines:
            self._overloads[routine.name].append(routine)

    def read(self) -> set[Edge]:
        owners: list[Relation | Routine] = [table for table in self._inventory.tables.values() if table.derived]
        owners += [routine for routine in self._inventory.routines if routine.language == "SQL"]
        edges: set[Edge] = set()
        parsed = set()
        for owner in owners:
            edges.update(self._edges_from_definition(owner))
            problems = self._lineage.definition(owner).problems
            parsed |= set() if problems else {node_of(owner)}
            for problem in problems:
                self._reader.note_gap("definition", node_of(owner).name, problem)
        recorded = [edge for row in self._read_object_dependencies() for edge in self._edges_from_row(row)]
        return edges | {edge for edge in recorded if edge.dependent not in parsed}

    def loads(self) -> set[Edge]:
        """Return an edge from each table that a procedure writes to each table that it fills that from."""
        edges = set()
        for procedure in (r for r in self._inventory.routines if r.kind == "procedure" and r.language == "SQL"):
            temporary: dict[ObjectName, set[ObjectName]] = {}
            for step in self._lineage.definition(procedure).steps:
                read = {source for name in step.reads for source in temporary.get(name, {name})}
                if step.target and (step.temporary or step.target in temporary):
                    temporary[step.target] = temporary.get(step.target, set()) | read
                elif step.target:
                    target = self._table(step.target)
                    edges |= {Edge(target, self._table(name), "loaded_from") for name in read - {step.target}}
        return edges

    def measurements(self, attached: Iterable[tuple[ObjectName, ObjectName]]) -> set[Edge]:
        """Return an edge from each DMF to each table that it is attached to."""
        return {
            Edge(function, self._table(table), "measures")
            for name, table in attached
            for function in self._routines(name, "dmf")
        }

    def _table(self, name: ObjectName, kind: str = "table") -> Node:
        found = self._inventory.find(name)
        return Node(str(name), found.kind if found else kind)

    def _routines(self, name: ObjectName, kind: str) -> list[Node]:
        return [node_of(r) for r in self._overloads.get(name, ()) if _same_kind(r.kind, kind)] or [
            Node(str(name), kind)
        ]

    def _edges_from_definition(self, owner: Relation | Routine) -> Iterator[Edge]:
        definition, own = self._lineage.definition(owner), node_of(owner)
        # A DMF's body reads its arguments as if they were tables.
        arguments = {argument["name"] for argument in owner.facts.get("arguments", ())} if own.kind == "dmf" else ()
        for name in definition.reads:
            if name.name not in arguments or name[:2] != owner.name[:2]:
                yield Edge(own, self._table(name), "reads")
        for call in definition.calls:
            overloads = [one for one in self._overloads.get(call.name, ()) if _same_kind(one.kind, call.kind)]
            for routine in [one for one in overloads if len(one.types) == call.arguments] or overloads:
                yield Edge(own, node_of(routine), "calls")
            if call.certain and not overloads:
                yield Edge(own, Node(str(call.name), call.kind), "calls")

    def _read_object_dependencies(self) -> list[Row]:
        databases = in_list(self._inventory.databases)
        where = " OR ".join(f"{side}_DATABASE {databases}" for side in _SIDES)
        sql = f"SELECT * FROM {ACCOUNT_USAGE}.OBJECT_DEPENDENCIES WHERE {where}"
        return self._reader.account_usage("dependencies", sql, "OBJECT_VIEWER") or []

    def _edges_from_row(self, row: Row) -> Iterator[Edge]:
        names = [name_in(row, f"{side}_DATABASE", f"{side}_SCHEMA", f"{side}_OBJECT_NAME") for side in _SIDES]
        kinds = [str(row[f"{side}_OBJECT_DOMAIN"]).lower().replace("_", " ") for side in _SIDES]
        ours = any(name in self._inventory.tables or name in self._overloads for name in names)
        if not ours or not all(all(name) for name in names):
            return
        sides = []
        for name, kind in zip(names, kinds, strict=True):
            if kind.endswith(("function", "procedure")):
                sides.append(self._routines(name, kind.split()[-1]))
            else:
                sides.append([self._table(name, kind)] if kind.endswith(("table", "view")) else [])
        for dependent in sides[0]:
            yield from (Edge(dependent, one, "calls" if one.kind in _ROUTINES else "reads") for one in sides[1])


def upstream_tables(edges: Iterable[Edge]) -> dict[str, list[str]]:
    """Return, for each table or view, the tables and views that it is made from."""
    upstreams: dict[str, set[str]] = defaultdict(set)
    for edge in edges:
        if edge.dependent.kind not in _ROUTINES and edge.upstream.kind not in _ROUTINES:
            upstreams[edge.dependent.name].add(edge.upstream.name)
    return {name: sorted(found) for name, found in upstreams.items()}
