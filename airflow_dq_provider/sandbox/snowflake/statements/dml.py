"""Queries, and the statements that change rows."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from sqlglot import exp

from airflow_dq_provider.sandbox.snowflake import errors, types
from airflow_dq_provider.sandbox.snowflake.catalog.objects import Column, Table
from airflow_dq_provider.sandbox.snowflake.compiler.casts import assign, predicate
from airflow_dq_provider.sandbox.snowflake.compiler.context import Compilation, NamedValue, Scope, Source
from airflow_dq_provider.sandbox.snowflake.compiler.parser import parse, parse_query
from airflow_dq_provider.sandbox.snowflake.compiler.policies import apply_policies
from airflow_dq_provider.sandbox.snowflake.compiler.sources import compile_from
from airflow_dq_provider.sandbox.snowflake.compiler.values import compile_values
from airflow_dq_provider.sandbox.snowflake.query_compiler import QueryCompiler
from airflow_dq_provider.sandbox.snowflake.results import Result, row_counts, status
from airflow_dq_provider.sandbox.snowflake.runtime.account import Write
from airflow_dq_provider.sandbox.snowflake.runtime.execution import Execution
from airflow_dq_provider.sandbox.snowflake.sql.compiled import NULL, Value, select_list
from airflow_dq_provider.sandbox.snowflake.sql.parsed import allow_only, name_of, path_of
from airflow_dq_provider.sandbox.snowflake.tokens import Name, Reader, display

INSERTED, UPDATED, DELETED = "rows inserted", "rows updated", "rows deleted"


@dataclass
class _Write:
    table: Table
    reported: Sequence[str]
    # Each SQL statement, with the name of the row count that it returns, if any. A MERGE returns each row's action.
    steps: list[tuple[str, str | None]] = field(default_factory=list)


def query(execution: Execution, reader: Reader) -> Result:
    parsed = parse_query(reader)
    compilation = QueryCompiler(execution)
    with execution.account.lock:
        relation = compilation.statement(parsed)
    compilation.prepare()
    return Result(relation.fields, execution.fetch(relation.sql, compilation))


def change_rows(execution: Execution, reader: Reader) -> Result:
    parsed = parse(reader)
    plan = {"insert": _insert, "update": _update, "delete": _delete, "merge": _merge}.get(parsed.tree.key)
    if plan is None:
        raise errors.not_modelled(f"this form of {reader.peek().key}")
    compilation = QueryCompiler(execution)
    with execution.account.lock:
        write = plan(parsed.tree, compilation.scope(parsed))
    compilation.needs_warehouse = True
    counts = _apply(write, compilation)
    return row_counts({what: counts[what] for what in write.reported})


def truncate(execution: Execution, reader: Reader) -> Result:
    reader.accept("TABLE")
    optional = reader.accept("IF EXISTS")
    name = reader.name()
    reader.finish()
    compilation = QueryCompiler(execution)
    with execution.account.lock:
        if optional and execution.session.find_table(name) is None:
            return status()
        table = _writable(name, compilation.scope(), "TRUNCATE")
    _apply(_Write(table, (), [(f"DELETE FROM {table.storage}", DELETED)]), compilation)
    return status()


def _apply(write: _Write, compilation: Compilation) -> Counter[str]:
    compilation.prepare()
    execution = compilation.execution
    counts: Counter[str] = Counter()
    only_appends = [what for _, what in write.steps] == [INSERTED]
    with execution.writing(write.table, compilation, exclusive=not only_appends) as transaction:
        for sql, what in write.steps:
            rows = transaction.connection.execute(sql).fetchall()
            if what == "merge":
                counts.update({"INSERT": INSERTED, "UPDATE": UPDATED, "DELETE": DELETED}[verb] for (verb,) in rows)
            elif what:
                counts[what] += rows[0][0]
        execution.check()
        transaction.writes.append(
            Write(write.table, execution.started, counts[INSERTED] - counts[DELETED], any(counts.values()))
        )
    execution.access.wrote(write.table, counts[INSERTED], counts[UPDATED], counts[DELETED])
    return counts


def _writable(name: Name, scope: Scope, *privileges: str) -> Table:
    table = scope.compilation.session.table(name, "Table")
    if table.query is not None:
        raise errors.compilation(f"Cannot write to the {table.kind.value.lower()} '{display(*name)}'.")
    for privilege in privileges:
        scope.compilation.rights.require(privilege, table)
    return table


def _target(node: exp.Expr, scope: Scope, *privileges: str) -> tuple[Table, str, str]:
    """Return the table that DML changes, its SQL, and the condition that its row access policy puts on rows."""
    table = _writable(path_of(node), scope, *privileges)
    alias = node.args.get("alias")
    path = (name_of(alias.this),) if alias else table.path
    sql = scope.add(scope.compilation.without_policies(table), path)
    values, visible = apply_policies(table, [value for _, value in scope.columns], scope.compilation)
    scope.columns = [NamedValue(column.name, value) for column, value in zip(table.columns, values, strict=True)]
    scope.sources = [Source(path, list(scope.columns))]
    return table, sql, visible


def _columns(table: Table, nodes: Sequence[exp.Expr]) -> list[Column]:
    columns: list[Column] = []
    for node in nodes:
        name = name_of(node.this if isinstance(node, exp.Column) else node)
        column = table.column(name)
        if column is None:
            raise errors.invalid_identifier(display(name))
        if column in columns:
            raise errors.compilation(f"duplicate column name '{display(name)}'", 2025, "42S21")
        columns.append(column)
    return columns or table.columns


def default_of(column: Column, compilation: Compilation) -> Value:
    if column.counter:
        return Value(f"nextval('counter{column.id}')", types.COUNT)
    value = compilation.scope(column.default).value(column.default.tree) if column.default else NULL
    return assign(value, column.type, column.name)


def _whole_row(table: Table, columns: Sequence[Column], values: Sequence[Value], scope: Scope) -> list[Value]:
    if len(values) != len(columns):
        message = f"Insert value list does not match column list expecting {len(columns)} but got {len(values)}"
        raise errors.compilation(message, 2020, "21S01")
    given = {column: assign(value, column.type, column.name) for column, value in zip(columns, values, strict=True)}
    return [given.get(column) or default_of(column, scope.compilation) for column in table.columns]


def _storage_names(table: Table) -> str:
    return f"({', '.join(column.storage for column in table.columns)})"


def _insert(node: exp.Expr, scope: Scope) -> _Write:
    allow_only(node, "this", "expression", "overwrite")
    if node.expression is None:
        raise errors.compilation("syntax error: INSERT needs VALUES or a query.", 1003, "42000")
    has_names = isinstance(node.this, exp.Schema)
    privileges = ["INSERT", "DELETE"] if node.args.get("overwrite") else ["INSERT"]
    table = _writable(path_of(node.this.this if has_names else node.this), scope, *privileges)
    columns = _columns(table, node.this.expressions if has_names else ())
    if isinstance(node.expression, exp.Values):
        defaults = [default_of(column, scope.compilation) for column in columns]
        source = compile_values(node.expression, scope, defaults)
    else:
        source = scope.query(node.expression)
    rows = f"SELECT {select_list(_whole_row(table, columns, source.values('b'), scope))} FROM {source.item} AS b"
    into = f"INSERT INTO {table.storage} {_storage_names(table)}"
    if not node.args.get("overwrite"):
        return _Write(table, [INSERTED], [(f"{into} {rows}", INSERTED)])
    # The query may read the rows that are about to go.
    steps = [(f"CREATE TEMP TABLE staged AS {rows}", None), (f"DELETE FROM {table.storage}", DELETED)]
    return _Write(table, [INSERTED], [*steps, (f"{into} FROM staged", INSERTED), ("DROP TABLE staged", None)])


def _assignments(table: Table, pairs: Sequence[exp.Expr], scope: Scope) -> str:
    if not pairs or not all(isinstance(pair, exp.EQ) for pair in pairs):
        raise errors.compilation("syntax error: SET needs <column> = <value>.", 1003, "42000")
    return "SET " + ", ".join(
        f"{column.storage} = {assign(scope.value(pair.expression), column.type, column.name).sql}"
        for column, pair in zip(_columns(table, [pair.this for pair in pairs]), pairs, strict=True)
    )


def _where(node: exp.Expr, scope: Scope, visible: str) -> str:
    where = node.args.get("where")
    return f"WHERE {visible} AND {predicate(scope.value(where.this)) if where else 'true'}"


def _update(node: exp.Expr, scope: Scope) -> _Write:
    allow_only(node, "this", "expressions", "from_", "where")
    table, target, visible = _target(node.this, scope, "UPDATE")
    others = f"FROM {compile_from(node.args['from_'].this, (), scope)}" if node.args.get("from_") else ""
    sql = f"UPDATE {target} {_assignments(table, node.expressions, scope)} {others} {_where(node, scope, visible)}"
    return _Write(table, [UPDATED, "multi-joined rows updated"], [(sql, UPDATED)])


def _delete(node: exp.Expr, scope: Scope) -> _Write:
    allow_only(node, "this", "using", "where")
    table, target, visible = _target(node.this, scope, "DELETE")
    others = ", ".join(compile_from(item, (), scope) for item in node.args.get("using") or ())
    sql = f"DELETE FROM {target} {f'USING {others}' if others else ''} {_where(node, scope, visible)}"
    return _Write(table, [DELETED], [(sql, DELETED)])


def _merge(node: exp.Expr, scope: Scope) -> _Write:
    allow_only(node, "this", "using", "on", "whens")
    table, target, reachable = _target(node.this, scope)
    source = compile_from(node.args["using"], (), scope)
    unmatched = replace(scope, sources=scope.sources[1:], columns=scope.columns[len(table.columns) :])
    matching = f"{predicate(scope.value(node.args['on']))} AND {reachable}"
    parts, reported = [f"MERGE INTO {target} USING {source} ON {matching}"], set()
    for when in node.args["whens"].expressions:
        allow_only(when, "matched", "condition", "then")
        visible = scope if when.args.get("matched") else unmatched
        test = f"AND {predicate(visible.value(when.args['condition']))}" if when.args.get("condition") else ""
        what, action = _merge_action(table, when.args["then"], visible)
        parts.append(f"WHEN {'' if visible is scope else 'NOT '}MATCHED {test} THEN {action}")
        scope.compilation.rights.require(action.split()[0], table)
        reported.add(what)
    sql = " ".join([*parts, "RETURNING merge_action"])
    return _Write(table, [what for what in (INSERTED, UPDATED, DELETED) if what in reported], [(sql, "merge")])


def _merge_action(table: Table, node: exp.Expr, scope: Scope) -> tuple[str, str]:
    if isinstance(node, exp.Update):
        return UPDATED, f"UPDATE {_assignments(table, node.expressions, scope)}"
    if isinstance(node, exp.Insert) and node.expression:
        columns = _columns(table, node.this.expressions if node.this else ())
        row = _whole_row(table, columns, [scope.value(cell) for cell in node.expression.expressions], scope)
        return INSERTED, f"INSERT {_storage_names(table)} VALUES ({', '.join(value.sql for value in row)})"
    if node.name.upper() != "DELETE":
        raise errors.not_modelled(f"{node.sql('snowflake')} in MERGE")
    return DELETED, "DELETE"
