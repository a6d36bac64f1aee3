"""Finds which table columns one query reads and what for, through its subqueries, CTEs and set operations."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from sqlglot import exp
from sqlglot.optimizer.qualify import qualify
from sqlglot.optimizer.scope import Scope, build_scope, walk_in_scope
from sqlglot.schema import MappingSchema

from airflow_dq_provider.model.names import ObjectName

_CLAUSES = {"where": "filter", "having": "filter", "qualify": "filter", "group": "group", "order": "order"}
_OUTPUT_COLUMNS: dict[type, str] = {exp.Explode: "SEQ KEY PATH INDEX VALUE THIS", exp.SplitToTable: "SEQ INDEX VALUE"}


class Source(NamedTuple):
    """A table's column or, without one, its rows."""

    table: ObjectName
    column: str | None


UNKNOWN = Source(ObjectName("", "", ""), "unknown")
"""A column that could not be traced."""
FUNCTION = Source(ObjectName("", "", ""), "function")
"""A function that may be a user's, and so may read anything."""


class QuerySources(NamedTuple):
    """Each output column with its sources, and the columns that only filter, join, group or order the rows."""

    selected: list[tuple[str, set[Source]]]
    others: set[tuple[str, Source]]


def trace(query: exp.Query, columns: Mapping[ObjectName, Sequence[str]]) -> QuerySources:
    """Return the sources of a query. ``columns`` are those of the tables that it reads, as far as they are known."""
    nested: dict[str, Any] = {}
    for table, names in columns.items():
        if names:
            typed = dict.fromkeys(names, "VARIANT")  # Any type will do, but sqlglot reads that of what is flattened.
            nested.setdefault(table.database, {}).setdefault(table.schema, {})[table.name] = typed
    schema = MappingSchema(nested, dialect="snowflake", normalize=False)
    qualified = qualify(_with_aliases(query.copy()), dialect="snowflake", schema=schema, validate_qualify_columns=False)
    root = build_scope(qualified)
    if root is None or qualified.find(exp.MatchRecognize):  # Its measures would pass for the table's own columns.
        raise ValueError("the query cannot be traced")
    tracer = _Tracer(root, columns)
    return QuerySources(tracer.outputs(root), set(tracer.other_uses(root)))


def _with_aliases(query: exp.Query) -> exp.Query:
    """Names each table function and VALUES, and their columns, so that a bare VALUE or COLUMN1 finds its source."""
    for position, node in enumerate(list(query.find_all(exp.Lateral, exp.TableFromRows, exp.Values))):
        if isinstance(node, exp.Values):
            given = [f"COLUMN{n}" for n, _ in enumerate(node.expressions[0].expressions, 1)]
        else:
            given = _OUTPUT_COLUMNS.get(type(node.this), "").split()
        if given:
            columns = [exp.to_identifier(name, quoted=True) for name in node.alias_column_names or given]
            name = exp.to_identifier(node.alias or f"DQ_ROWS_{position}", quoted=True)
            node.set("alias", exp.TableAlias(this=name, columns=columns))
    return query


def _merge(columns: list[tuple[str, set[Source]]], arm: list[tuple[str, set[Source]]], *, by_name: bool) -> None:
    named = dict(columns)
    for position, (name, sources) in enumerate(arm):
        if name == "*":  # An arm of unknown width may feed any column.
            fed = [own for _, own in columns]
        elif by_name and name not in named:
            fed = []
            columns.append((name, set(sources)))
        else:
            fed = [named[name]] if by_name else [own for _, own in columns[position : position + 1]]
        for own in fed:
            own |= sources


def _is_indirect(node: exp.Expr) -> bool:
    """Whether a column is named by its position, or through a string."""
    return isinstance(node, (exp.DynamicIdentifier, exp.PositionalColumn)) or (
        isinstance(node, exp.Parameter) and node.name.isdecimal()
    )


class _Tracer:
    def __init__(self, root: Scope, columns: Mapping[ObjectName, Sequence[str]]) -> None:
        self._columns = columns
        self._scopes = {id(scope.expression): scope for scope in root.traverse()}
        self._outputs: dict[int, list[tuple[str, set[Source]]]] = {}
        self._visited: set[int] = set()

    def _scope(self, node: exp.Expr) -> Scope | None:
        return self._scopes.get(id(node.unnest())) or self._scopes.get(id(node))

    def _arms(self, node: exp.Expr) -> list[Scope]:
        return [scope for arm in (node.this, node.expression) if (scope := self._scope(arm))]

    def outputs(self, scope: Scope) -> list[tuple[str, set[Source]]]:
        node = scope.expression.unnest()
        if id(node) not in self._outputs:
            self._outputs[id(node)] = []  # A recursive CTE comes back here.
            if isinstance(node, exp.SetOperation):
                self._combine(node)
            elif isinstance(node, exp.Select):
                own = self._scope(node) or scope
                self._outputs[id(node)] = [(item.alias_or_name, self._sources(item, own)) for item in node.selects]
        return self._outputs[id(node)]

    def _combine(self, node: exp.SetOperation) -> None:
        left, right = self._arms(node)
        combined = self._outputs[id(node)] = [(name, set(sources)) for name, sources in self.outputs(left)]
        if isinstance(node, exp.Except):
            return
        recursive = isinstance(node.parent, exp.CTE) and any(
            table.name == node.parent.alias for table in right.expression.find_all(exp.Table)
        )
        settled = dict(self._outputs)
        # Each round of a recursive CTE may carry a source one column further.
        for _ in combined if recursive else [None]:
            self._outputs = dict(settled) if recursive else self._outputs
            _merge(combined, self.outputs(right), by_name=bool(node.args.get("by_name")))

    def _sources(self, node: exp.Expr, scope: Scope) -> set[Source]:
        found: set[Source] = set()
        for inner in walk_in_scope(node):
            if isinstance(inner, exp.Column) and not inner.is_star:
                found |= self._resolve(inner, scope)
            elif isinstance(inner, exp.Anonymous):
                found.add(FUNCTION)
            elif isinstance(inner, exp.Star) and not isinstance(inner.parent, exp.Count):
                found |= self._star_sources(inner.parent.table if isinstance(inner.parent, exp.Column) else "", scope)
            elif _is_indirect(inner):
                found.add(UNKNOWN)
            elif isinstance(inner, exp.Query) and not isinstance(inner.parent, exp.Exists):
                nested = self._scope(inner)
                found = found.union(*(sources for _, sources in self.outputs(nested)) if nested else ())
        return found

    def _star_sources(self, alias: str, scope: Scope) -> set[Source]:
        """Return the sources of a star that sqlglot did not expand, as in OBJECT_CONSTRUCT(*)."""
        found: set[Source] = set()
        for own, (_, source) in scope.selected_sources.items():
            if isinstance(source, Scope):
                names = [name for name, _ in self.outputs(source)]
            else:
                names = list(self._columns.get(ObjectName(source.catalog, source.db, source.name), ()))
            if alias in ("", own):
                found = found.union(*(self._column_of(own, name, scope) for name in names or ["*"]))
        return found

    def _resolve(self, column: exp.Column, scope: Scope) -> set[Source]:
        if not column.table:
            # ORDER BY and its like may name one of the query's own columns.
            own = dict(self.outputs(scope)).get(column.name)
            if own is None and len(scope.selected_sources) == 1:
                return self._column_of(next(iter(scope.selected_sources)), column.name, scope)
            return {UNKNOWN} if own is None else own
        outer: Scope | None = scope
        while outer:
            for pivot in outer.pivots:
                if pivot.alias == column.table and pivot.parent:
                    return self._pivoted(pivot, pivot.parent.alias_or_name, column.name, outer)
            if column.table in outer.sources:
                return self._column_of(column.table, column.name, outer)
            outer = outer.parent
        return {UNKNOWN}

    def _pivoted(self, pivot: exp.Pivot, alias: str, name: str, scope: Scope) -> set[Source]:
        """Return the sources of a pivot's column: itself if it passes through, else the pivoted columns."""
        own = self._column_of(alias, name, scope)
        made = [column.name for column in pivot.args.get("columns") or ()]
        made += [column.name for column in (*pivot.expressions, *(f.this for f in pivot.fields)) if pivot.unpivot]
        if name not in made and UNKNOWN not in own:
            return own
        turned = (column.name for column in pivot.find_all(exp.Column) if column.name not in made)
        return set().union(*(self._column_of(alias, column, scope) for column in turned))

    def _column_of(self, alias: str, name: str, scope: Scope) -> set[Source]:
        source = scope.sources.get(alias)
        if isinstance(source, exp.Table) and source.catalog:
            return {self._stored(source, name)}
        if not isinstance(source, Scope):
            return {UNKNOWN}
        query = source.expression
        if isinstance(query.parent, exp.SetOperation) and id(query.parent) in self._outputs:
            return dict(self._outputs[id(query.parent)]).get(name, {UNKNOWN})  # A recursive CTE, from within.
        if isinstance(query, exp.Query) and not isinstance(query, exp.Lateral):
            return dict(self.outputs(source)).get(name, {UNKNOWN})
        # FLATTEN, a lateral subquery or a table function: each column may come from any of its arguments.
        arguments = (child for child in source.expression.iter_expressions() if not isinstance(child, exp.TableAlias))
        return set().union(*(self._sources(argument, scope) for argument in arguments))

    def _stored(self, table: exp.Table, name: str) -> Source:
        owner = ObjectName(table.catalog, table.db, table.name)
        known = list(self._columns.get(owner, ()))
        if table.alias_column_names:
            renamed = [*table.alias_column_names, *known[len(table.alias_column_names) :]]
            name = dict(zip(renamed, known, strict=False)).get(name, "*")
        return UNKNOWN if name == "*" or (known and name not in known) else Source(owner, name)

    def other_uses(self, scope: Scope) -> Iterator[tuple[str, Source]]:
        node = scope.expression.unnest()
        if id(node) in self._visited:
            return
        self._visited.add(id(node))
        scope = self._scope(node) or scope
        for role, clause in self._clauses(node):
            yield from ((role, source) for source in self._sources(clause, scope))
        inner = [source for _, source in scope.selected_sources.values() if isinstance(source, Scope)]
        if isinstance(node, exp.SetOperation):
            inner = self._arms(node)
            subtracted = self.outputs(inner[1]) if isinstance(node, exp.Except) else []
            yield from (("filter", source) for _, sources in subtracted for source in sources)
        for child in (*inner, *scope.subquery_scopes):
            yield from self.other_uses(child)

    def _clauses(self, node: exp.Expr) -> Iterator[tuple[str, exp.Expr]]:
        yield from ((role, node.args[key]) for key, role in _CLAUSES.items() if node.args.get(key))
        for join in node.args.get("joins") or ():
            yield from (("join", join.args[key]) for key in ("on", "match_condition") if join.args.get(key))
        if isinstance(node, exp.Select) and node.args.get("group") and node.args["group"].args.get("all"):
            yield from (("group", item) for item in node.selects if not item.find(exp.AggFunc))
