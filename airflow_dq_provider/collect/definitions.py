"""Reads the definition of a view, a function or a procedure as steps: each a query, and the table that it fills."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import sqlglot
from sqlglot import exp
from sqlglot.errors import ParseError, SqlglotError
from sqlglot.optimizer.normalize_identifiers import normalize_identifiers
from sqlglot.optimizer.scope import traverse_scope

import airflow_dq_provider.sql.parsing  # noqa: F401  # Keeps sqlglot's own warnings out of the log.
from airflow_dq_provider.collect import scripts
from airflow_dq_provider.collect.objects import Relation, Routine
from airflow_dq_provider.model.names import ObjectName, split_name

# sqlglot's builders and optimizer raise plain errors too, for SQL that they did not foresee.
PARSE_ERRORS = (SqlglotError, ValueError, LookupError, AttributeError, TypeError, AssertionError, RecursionError)
_RUN_TIME = "a statement or a name in it is put together at run time, and cannot be followed."


class Step(NamedTuple):
    """One statement. ``columns`` are the target's columns that the query fills, in order, or None for all of them."""

    query: exp.Query | None
    target: ObjectName | None = None
    operation: str = "select"
    columns: tuple[str, ...] | None = None
    temporary: bool = False
    like: ObjectName | None = None

    @property
    def reads(self) -> set[ObjectName]:
        tables = self.query.find_all(exp.Table) if self.query else ()
        return {ObjectName(table.catalog, table.db, table.name) for table in tables if table.catalog}


class Call(NamedTuple):
    """A call of a routine. ``certain`` is false for a bare name in a query, which may be a built-in function."""

    name: ObjectName
    kind: str
    arguments: int
    certain: bool


@dataclass
class Definition:
    steps: list[Step] = field(default_factory=list)
    calls: set[Call] = field(default_factory=set)
    problems: list[str] = field(default_factory=list)

    @property
    def reads(self) -> set[ObjectName]:
        temporary = {step.target for step in self.steps if step.temporary}
        return {name for step in self.steps for name in step.reads if name not in temporary}


def read_definition(owner: Relation | Routine) -> Definition:
    """Parse a definition. Bare names are in the owner's schema until a USE. An unparsable statement is a problem."""
    definition = Definition()
    if not owner.definition:
        return Definition(problems=["Snowflake does not show it to this role. Collect as its owner."])
    try:
        if isinstance(owner, Relation):
            texts = [scripts.query_of(owner.definition)]
        elif owner.kind == "procedure" or scripts.is_block(owner.definition):
            texts = list(scripts.statements_of(owner.definition))
        else:
            texts = list(scripts.statements_of(f"SELECT ({owner.definition.strip().rstrip(';')}\n)"))
    except PARSE_ERRORS:
        return Definition(problems=["it has a quote or a comment that is never closed."])
    home = owner.name
    for text in texts:
        try:
            home = _add_statement(definition, text, home)
        except PARSE_ERRORS as error:
            near = error.errors[0].get("highlight") if isinstance(error, ParseError) and error.errors else None
            definition.problems.append(f"its SQL cannot be parsed{f' near {near!r}' if near else ''}.")
    return definition


def _add_statement(definition: Definition, text: str, home: ObjectName) -> ObjectName:
    """Add a statement's steps and calls. Return ``home``, the place of bare names, as a USE may have changed it."""
    if text == scripts.BUILT_AT_RUN_TIME:
        definition.problems.append(_RUN_TIME)
        return home
    tree = normalize_identifiers(sqlglot.parse_one(text, "snowflake"), "snowflake")
    if not _spell_out_names(tree):
        definition.problems.append(_RUN_TIME)
        return home
    if isinstance(tree, exp.Use):
        used = tree.this
        if used.db or tree.text("kind").upper() == "SCHEMA":
            return home._replace(database=used.db or home.database, schema=used.name)
        return home._replace(database=used.name, schema="PUBLIC")
    steps = list(_steps(tree, home))
    for scope in (scope for step in steps if step.query for scope in traverse_scope(step.query)):
        for table in scope.tables:
            if isinstance(table.this, exp.Identifier) and (table.db or table.name not in scope.cte_sources):
                name = _name(table, home)
                table.set("catalog", exp.to_identifier(name.database, quoted=True))
                table.set("db", exp.to_identifier(name.schema, quoted=True))
    definition.steps += steps
    definition.calls |= {_call(call, home) for call in tree.find_all(exp.Anonymous)}
    # sqlglot knows other warehouses' functions too, such as SAFE_DIVIDE, and here those can only be a user's.
    for call in tree.find_all(exp.Func):
        if not isinstance(call, exp.Anonymous) and "start" in call.meta:
            name = home._replace(name=text[call.meta["start"] : call.meta["end"] + 1].upper())
            definition.calls.add(Call(name, "function", len(list(call.iter_expressions())), certain=False))
    return home


def _spell_out_names(tree: exp.Expr) -> bool:
    """Turns IDENTIFIER('a.b') and TABLE('a.b') into names. False if a table's name is a variable."""
    for node in list(tree.find_all(exp.Table, exp.TableFromRows)):
        given = node.this.this if isinstance(node.this, exp.DynamicIdentifier) else node.this
        if isinstance(given, exp.Literal):
            parts = [exp.to_identifier(part.stored, quoted=True) for part in reversed(split_name(given.name))]
            named = dict(zip(("this", "db", "catalog"), parts, strict=False))
            node.replace(exp.Table(**named, alias=node.args.get("alias")))
        elif given is not node.this or isinstance(given, (exp.Placeholder, exp.Parameter)):
            return False
    return True


def _name(table: exp.Table, home: ObjectName) -> ObjectName:
    return ObjectName(
        table.catalog or home.database, table.db or ("PUBLIC" if table.catalog else home.schema), table.name
    )


def _call(call: exp.Anonymous, home: ObjectName) -> Call:
    own = call.name if isinstance(call.this, exp.Identifier) else call.name.upper()
    whole = call.parent if isinstance(call.parent, exp.Dot) and call.arg_key == "expression" else call
    before = [part.name for part in whole.this.find_all(exp.Identifier, bfs=False)] if whole is not call else []
    procedure = whole.parent is not None and whole.parent.alias == scripts.CALLED
    name = ObjectName(*(*home[: max(2 - len(before), 0)], *before[-2:], own))
    return Call(name, "procedure" if procedure else "function", len(call.expressions), procedure or bool(before))


def _steps(tree: exp.Expr, home: ObjectName) -> Iterator[Step]:
    if isinstance(tree, exp.Query):
        yield Step(_query(tree))
    elif isinstance(tree, exp.Insert):
        yield _insert(tree, _query(tree.expression), home)
    elif isinstance(tree, exp.MultitableInserts):
        yield from _inserts(tree, home)
    elif isinstance(tree, exp.Create):
        yield _create(tree, home)
    elif isinstance(tree, exp.Merge):
        yield from _merge(tree, home)
    elif isinstance(tree, (exp.Update, exp.Delete)):
        others = [tree.args["from_"].this] if tree.args.get("from_") else tree.args.get("using") or []
        yield _change(tree, _joined([tree.this, *others], tree.args.get("where")), _name(tree.this, home))
    elif isinstance(tree, (exp.TruncateTable, exp.Copy)):
        table = tree.expressions[0] if isinstance(tree, exp.TruncateTable) else tree.this.find(exp.Table)
        if isinstance(table.this, exp.Identifier):  # COPY may also unload to a stage.
            yield Step(None, _name(table, home), tree.key.removesuffix("table"))
    elif isinstance(tree, exp.Alter):
        yield from _rename_or_swap(tree, home)
    else:
        raise ValueError(tree.key)


def _query(node: exp.Expr) -> exp.Query:
    """Return the node as a query. VALUES become one too, since they may hold subqueries."""
    if isinstance(node, exp.Values):
        with_queries = [row for row in node.expressions if row.find(exp.Query)] or node.expressions[:1]
        query: exp.Query = exp.select(*with_queries[0].expressions)
        for row in with_queries[1:]:
            query = query.union(exp.select(*row.expressions), distinct=False)
        return query
    inner = node.unnest()
    if not isinstance(inner, exp.Query):
        raise ValueError(node.key)
    # A function's body was put in brackets, since it may be a query or a bare expression.
    only = inner.selects[0].unnest() if len(inner.selects) == 1 and not inner.args.get("from_") else None
    return (only if isinstance(inner, exp.Select) and isinstance(only, exp.Query) else inner).copy()


def _select_all(table: exp.Expr) -> exp.Select:
    return exp.select("*").from_(table.copy())


def _table_and_columns(target: exp.Expr) -> tuple[exp.Table, tuple[str, ...] | None]:
    if not isinstance(target, exp.Schema):
        return target.assert_is(exp.Table), None
    return target.this, tuple(c.name for c in target.expressions if isinstance(c, (exp.Identifier, exp.ColumnDef)))


def _insert(insert: exp.Expr, query: exp.Query, home: ObjectName) -> Step:
    table, columns = _table_and_columns(insert.this)
    return Step(query, _name(table, home), "insert", columns)


def _inserts(tree: exp.MultitableInserts, home: ObjectName) -> Iterator[Step]:
    for branch in tree.expressions:
        values = branch.this.expression
        query = exp.select(*(values.expressions[0].expressions if values else ["*"]))
        query = query.from_(_query(tree.args["source"]).subquery("SOURCE")).where(branch.expression)
        yield _insert(branch.this, query, home)


def _create(tree: exp.Create, home: ObjectName) -> Step:
    table, columns = _table_and_columns(tree.this)
    query = _query(tree.expression) if tree.expression else None
    if clone := tree.args.get("clone"):
        query = _select_all(clone.this)
    like = tree.find(exp.LikeProperty)
    temporary = bool(tree.find(exp.TemporaryProperty, exp.VolatileProperty))
    return Step(query, _name(table, home), "create", columns, temporary, _name(like.this, home) if like else None)


def _rename_or_swap(tree: exp.Alter, home: ObjectName) -> list[Step]:
    one, other = tree.find_all(exp.Table)
    if tree.find(exp.AlterRename):
        return [Step(_select_all(one), _name(other, home), "rename")]
    return [Step(_select_all(a), _name(b, home), "swap") for a, b in ((one, other), (other, one))]


def _joined(tables: list[exp.Expr], where: exp.Expr | None) -> exp.Select:
    sources = [table.copy() for table in tables]
    joins = []
    for position, source in enumerate(sources):
        joins += [exp.Join(this=source)] * (position > 0) + (source.args.pop("joins", None) or [])
    return exp.Select(from_=exp.From(this=sources[0]), joins=joins, where=where.copy() if where else None)


def _change(action: exp.Expr, rows: exp.Select, target: ObjectName, operation: str | None = None) -> Step:
    """An UPDATE, a DELETE or a branch of MERGE, as a query of the values that it writes."""
    columns: tuple[str, ...] | None = ()
    values: list[exp.Expr] = [exp.null()]
    if isinstance(action, exp.Update) and action.expressions:
        columns = tuple(pair.this.name for pair in action.expressions)
        values = [pair.expression for pair in action.expressions]
    elif isinstance(action, exp.Insert):
        columns = tuple(column.name for column in action.this.expressions) if action.this else None
        values = action.expression.expressions
    # Aliases of our own keep a value from being taken for the column of the same name.
    named = (exp.alias_(value.copy(), f"DQ_{position}") for position, value in enumerate(values))
    return Step(rows.select(*named), target, operation or action.key, columns)


def _merge(tree: exp.Merge, home: ObjectName) -> Iterator[Step]:
    for branch in tree.args["whens"].expressions:
        action, condition = branch.args["then"], branch.args.get("condition")
        rows = exp.Select().from_(tree.args["using"].copy()).where(condition)
        if isinstance(action, exp.Insert):
            # A new row's values can only come from the source, even where the target has columns of the same name.
            yield _change(action, rows, _name(tree.this, home), "merge")
            action, rows = exp.Delete(), exp.Select().from_(tree.args["using"].copy())
        yield _change(action, rows.join(tree.this.copy(), on=tree.args["on"]), _name(tree.this, home), "merge")
