"""Follows columns from a view or a procedure, step by step, to the tables that store them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from sqlglot import exp

from airflow_dq_provider.collect.column_sources import FUNCTION, UNKNOWN, QuerySources, Source, trace
from airflow_dq_provider.collect.definitions import PARSE_ERRORS, Definition, Step, read_definition
from airflow_dq_provider.collect.inventory import look_up_others
from airflow_dq_provider.collect.objects import Inventory, Json, Relation, Routine
from airflow_dq_provider.collect.reader import Reader
from airflow_dq_provider.model.names import ObjectName

SELECTED = "selected"


class ColumnUse(NamedTuple):
    """How a query uses a column. ``path`` runs from the column read to the stored one, and ``column`` is the output."""

    column: str | None
    role: str
    path: tuple[Source, ...]


class Lineage:
    """Traces the columns of views and procedures. Each definition is parsed once, when it is first needed."""

    def __init__(self, reader: Reader, inventory: Inventory) -> None:
        self._reader, self._inventory = reader, inventory
        self._definitions: dict[str, Definition] = {}
        self._uses: dict[ObjectName, list[ColumnUse]] = {}

    def definition(self, owner: Relation | Routine) -> Definition:
        key = f"{owner.kind} {owner.signature if isinstance(owner, Routine) else owner.name}"
        if key not in self._definitions:
            self._definitions[key] = read_definition(owner)
        return self._definitions[key]

    def fetch_upstreams(self, owners: Iterable[Relation | Routine]) -> None:
        """Add to the inventory the outside tables that these read or write, then those that they read, and so on."""
        seen: set[ObjectName] = set()
        level = list(owners)
        while level:
            steps = [step for owner in level for step in self.definition(owner).steps]
            names = {name for step in steps for name in (*step.reads, step.target, step.like) if name} - seen
            seen |= names
            look_up_others(self._reader, self._inventory, names)
            level = [found for name in names if (found := self._inventory.find(name)) and found.derived]

    def of_view(self, view: Relation) -> list[ColumnUse]:
        if view.name not in self._uses:
            # This stops a view that reads itself, and stays if the view cannot be traced.
            self._uses[view.name] = [ColumnUse(column, SELECTED, (UNKNOWN,)) for column in view.columns]
            for step in self.definition(view).steps[:1]:
                found = self._trace(step.query, {}) if step.query else None
                self._uses[view.name] = self._follow_upstream(found, list(view.columns), step, {})
        return self._uses[view.name]

    def of_procedure(self, procedure: Routine) -> dict[ObjectName | None, list[ColumnUse]]:
        """Return the paths into each table that it writes, and under None those of its other queries."""
        written: dict[ObjectName | None, list[ColumnUse]] = defaultdict(list)
        temporary: dict[ObjectName, list[ColumnUse]] = {}
        created: dict[ObjectName, Sequence[str]] = {}
        for step in self.definition(procedure).steps:
            columns = step.columns
            model = step.like if step.operation in ("create", "swap", "rename") else step.target
            if columns is None and model:
                columns = tuple(self._columns(model, created))
            found = self._trace(step.query, created) if step.query else QuerySources([], set())
            if columns is None:
                columns = tuple(name for name, _ in found.selected) if found else ()
            uses = self._follow_upstream(found, columns, step, temporary)
            if step.target and step.operation == "create":
                created[step.target] = columns
            if step.target and (step.temporary or step.target in temporary):
                temporary[step.target] = uses if step.temporary else temporary[step.target] + uses
            else:
                written[step.target] += uses
        return {target: _shortest(uses) for target, uses in written.items()}

    def _columns(self, name: ObjectName, created: Mapping[ObjectName, Sequence[str]]) -> Sequence[str]:
        table = self._inventory.find(name)
        return created.get(name) or (list(table.columns) if table else [])

    def _trace(self, query: exp.Query, created: Mapping[ObjectName, Sequence[str]]) -> QuerySources | None:
        try:
            return trace(query, {name: self._columns(name, created) for name in Step(query).reads})
        except PARSE_ERRORS:
            return None

    def _follow_upstream(
        self,
        found: QuerySources | None,
        columns: Sequence[str],
        step: Step,
        temporary: Mapping[ObjectName, list[ColumnUse]],
    ) -> list[ColumnUse]:
        if found is None:
            return [ColumnUse(column, SELECTED, (UNKNOWN,)) for column in columns or [""]]
        made = [sources for _, sources in found.selected]
        if len(made) != len(columns) or "*" in dict(found.selected):
            made = [dict(found.selected).get(column, {UNKNOWN}) for column in columns] if step.query else []
        direct = [ColumnUse(c, SELECTED, (one,)) for c, sources in zip(columns, made, strict=False) for one in sources]
        direct += [ColumnUse(None, role, (source,)) for role, source in found.others]
        upstream = {name: self._upstream(name, temporary) for name in step.reads}
        uses = []
        for use in direct:
            (source,) = use.path
            further = [t.path for t in upstream.get(source.table, ()) if t.column == source.column]
            uses += [use._replace(path=(source, *path)) for path in further or [()]]
        # A column that filters, joins or groups inside a view also affects every query that reads the view.
        for name, above in upstream.items():
            uses += [t._replace(path=(Source(name, None), *t.path)) for t in above if t.role != SELECTED]
        return _shortest(uses)

    def _upstream(self, name: ObjectName, temporary: Mapping[ObjectName, list[ColumnUse]]) -> list[ColumnUse]:
        if name in temporary:
            return temporary[name]
        found = self._inventory.find(name)
        return self.of_view(found) if found and found.lineage_continues else []


def _shortest(uses: Iterable[ColumnUse]) -> list[ColumnUse]:
    """Keep only the shortest path from each column to each source, since there can be very many."""
    ordered = sorted(uses, key=lambda t: (len(t.path), [(s.table, s.column or "") for s in t.path]), reverse=True)
    kept = {(use.column, use.role, use.path[0], use.path[-1]): use for use in ordered}
    return list(reversed(kept.values()))


def add_lineage(reader: Reader, inventory: Inventory, lineage: Lineage) -> None:
    views = [table for table in inventory.tables.values() if table.derived]
    procedures = [r for r in inventory.routines if r.kind == "procedure" and r.language == "SQL"]
    lineage.fetch_upstreams([*views, *procedures])

    def as_json(uses: list[ColumnUse], owner: Relation | Routine, subject: object) -> list[Json]:
        if any(use.path[-1] == UNKNOWN for use in uses) and not lineage.definition(owner).problems:
            reason = "some columns could not be traced. A table or a definition may be hidden from this role."
            reader.note_gap("lineage", subject, reason)
        return _to_json(uses)

    for view in views:
        view.facts["lineage"] = as_json(lineage.of_view(view), view, view.name)
    for procedure in procedures:
        steps = lineage.definition(procedure).steps
        traced = lineage.of_procedure(procedure)
        procedure.facts["lineage"] = as_json(traced.pop(None, []), procedure, procedure.signature)
        procedure.facts["writes"] = [
            {
                "table": str(table),
                "operations": list(dict.fromkeys(step.operation for step in steps if step.target == table)),
                "lineage": as_json(uses, procedure, procedure.signature),
            }
            for table, uses in traced.items()
        ]


def _to_json(uses: list[ColumnUse]) -> list[Json]:
    """Return paths as JSON. One that cannot be traced to its end is given as far as it is known, without a source."""
    entries = []
    for use in sorted(uses, key=lambda use: (use.role != SELECTED, use.role, use.column or "")):
        path = [{"table": str(s.table), "column": s.column} for s in use.path if s not in (UNKNOWN, FUNCTION)]
        if use.path[-1] != FUNCTION:
            source = None if use.path[-1] == UNKNOWN else path[-1]
            entries.append({"column": use.column or None, "role": use.role, "source": source, "path": path})
    return entries
