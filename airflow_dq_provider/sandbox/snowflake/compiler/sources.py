"""FROM: tables, joins and table functions. Only what is listed here can be read, which keeps files out of reach."""

from __future__ import annotations

from collections.abc import Sequence

from sqlglot import exp

from airflow_dq_provider.sandbox.snowflake import errors, types
from airflow_dq_provider.sandbox.snowflake.compiler.casts import cast, predicate, unify
from airflow_dq_provider.sandbox.snowflake.compiler.context import NamedValue, Scope
from airflow_dq_provider.sandbox.snowflake.compiler.functions.scalars import compare
from airflow_dq_provider.sandbox.snowflake.compiler.values import compile_values
from airflow_dq_provider.sandbox.snowflake.results import fields
from airflow_dq_provider.sandbox.snowflake.sql.compiled import Relation, Value, select_list
from airflow_dq_provider.sandbox.snowflake.sql.parsed import allow_only, name_of, path_of
from airflow_dq_provider.sandbox.snowflake.tokens import Name, display, parse_name
from airflow_dq_provider.sandbox.snowflake.types import SEMI_STRUCTURED, Family

_MAX_SAMPLE = 1_000_000
_FLATTENED = fields(
    SEQ=types.NUMBER, KEY=types.TEXT, PATH=types.TEXT, INDEX=types.NUMBER, VALUE=types.VARIANT, THIS=types.VARIANT
)


def compile_from(first: exp.Expr, joins: Sequence[exp.Expr], scope: Scope) -> str:
    """Add the items to the scope and return their SQL."""
    start = len(scope.columns)
    sql = _item(first, scope)
    for join in joins:
        sql += _join(join, start, scope)
    if not joins and isinstance(first.this, exp.Generator):
        scope.row_position = f"s{scope.depth}_0.position"
    return sql


def _join(join: exp.Expr, start: int, scope: Scope) -> str:
    allow_only(join, "this", "on", "using", "side", "kind", "method")
    side, kind, method = (join.text(key).upper() for key in ("side", "kind", "method"))
    if kind not in ("", "INNER", "OUTER", "CROSS") or method not in ("", "NATURAL"):
        raise errors.not_modelled(f"{method} {kind} JOIN")
    boundary = len(scope.columns)
    item = _item(join.this, scope)
    shared = [name_of(name) for name in join.args.get("using") or ()]
    if method:
        right = {name for name, _ in scope.columns[boundary:]}
        shared = [name for name, _ in scope.columns[start:boundary] if name in right]
    if shared:
        return f" {side} JOIN {item} ON {_share_columns(shared, side, start, boundary, scope)}"
    if on := join.args.get("on"):
        return f" {side} JOIN {item} ON {predicate(scope.value(on))}"
    return f" {side} JOIN {item} ON true" if side else f" CROSS JOIN {item}"


def _share_columns(names: Sequence[str], side: str, start: int, boundary: int, scope: Scope) -> str:
    """Merge each pair of USING columns into one, placed first, and return the join condition."""
    left, right = dict(scope.columns[start:boundary]), dict(scope.columns[boundary:])
    merged = []
    for name in names:
        if name not in left or name not in right:
            raise errors.invalid_identifier(display(name))
        first, second = unify([left[name], right[name]], "USING")
        either = Value(f"coalesce({first.sql}, {second.sql})", first.type)
        merged.append(NamedValue(name, {"FULL": either, "RIGHT": right[name]}.get(side, left[name])))
    scope.columns[start:] = [*merged, *(column for column in scope.columns[start:] if column.name not in names)]
    return " AND ".join(compare(left[name], "=", right[name]).sql for name in names)


def _item(node: exp.Expr, scope: Scope) -> str:
    alias = node.args.get("alias")
    if isinstance(node, exp.Subquery) and isinstance(node.this, exp.Table) and not alias:
        sql = _item(node.this, scope)
        return f"({sql})" if node.this.args.get("joins") else sql
    relation, path = _relation(node, scope)
    if sample := node.args.get("sample"):
        relation = _sampled(relation, sample, scope)
    names = [name_of(column) for column in alias.columns] if alias else []
    start = len(scope.columns)
    sql = scope.add(relation, (name_of(alias.this),) if alias and alias.this else path, names)
    return sql + "".join(_join(join, start, scope) for join in node.args.get("joins") or ())


def _relation(node: exp.Expr, scope: Scope) -> tuple[Relation, Name]:
    if isinstance(node, exp.Values):
        return compile_values(node, scope.nested(correlated=False)), ()
    allow_only(node, "this", "db", "catalog", "alias", "joins", "sample", "with_", "order", "limit", "offset")
    if isinstance(node, exp.Table):
        return _named(path_of(node), scope)
    if isinstance(node, exp.Subquery):
        return scope.query(node, correlated=False), ()
    if isinstance(node, exp.Lateral) and isinstance(node.this, exp.Subquery):
        return scope.query(node.this), ()
    if isinstance(node, exp.TableFromRows) and node.this.is_string:
        return _named(parse_name(node.this.name), scope)
    if isinstance(node, (exp.Lateral, exp.TableFromRows)):
        return _table_function(node.this, scope), ()
    raise errors.not_modelled(f"{node.key.upper()} in FROM")


def _named(name: Name, scope: Scope) -> tuple[Relation, Name]:
    compilation = scope.compilation
    if len(name) == 1 and name[0] in scope.ctes:
        return scope.ctes[name[0]], name
    if name == ("DUAL",):
        return Relation("SELECT NULL AS c0", fields(COLUMN1=types.NULL)), name
    path = scope.namespace.qualify(name)
    if path[1] == "INFORMATION_SCHEMA" or path[0] == "SNOWFLAKE":
        return compilation.system_view(path), path
    return compilation.table(compilation.readable(name, scope.namespace)), path


def _sampled(relation: Relation, sample: exp.Expr, scope: Scope) -> Relation:
    scope.compilation.mark_nondeterministic("SAMPLE")
    allow_only(sample, "method", "size", "percent", "seed")
    size, seed = sample.args.get("size"), sample.args.get("seed")
    if size and (seed or sample.text("method").upper() in ("SYSTEM", "BLOCK") or int(size.name) > _MAX_SAMPLE):
        raise errors.compilation(f"A sample of a fixed size has no seed, no blocks and at most {_MAX_SAMPLE} rows.")
    method = f"bernoulli, {int(seed.name)}" if seed else "bernoulli"
    amount = f"{int(size.name)} ROWS" if size else f"{float(sample.text('percent'))} PERCENT ({method})"
    columns = select_list(relation.values("b"))
    return Relation(f"SELECT {columns} FROM {relation.item} AS b USING SAMPLE {amount}", relation.fields)


def _table_function(node: exp.Expr, scope: Scope) -> Relation:
    if isinstance(node, exp.Generator):
        allow_only(node, "rowcount")
        rows = cast(scope.nested().value(node.args["rowcount"]), types.COUNT)
        return Relation(f"SELECT range AS position FROM range(CAST({rows.sql} AS BIGINT))", [])
    if isinstance(node, exp.Explode):
        return _flatten([node.this, *node.expressions], scope)
    *qualifier, call = node.flatten() if isinstance(node, exp.Dot) else [node]
    if not isinstance(call, exp.Anonymous):
        raise errors.not_modelled(f"the table function {call.key.upper()}")
    name = (*map(name_of, qualifier), call.name.upper())
    if name == ("RESULT_SCAN",) and len(call.expressions) == 1:
        return _result_scan(str(scope.value(call.expressions[0]).constant), scope)
    return scope.compilation.system_function(name, _named_arguments(call.expressions, scope), scope)


def _named_arguments(nodes: Sequence[exp.Expr], scope: Scope) -> dict[str, Value]:
    """Compile arguments by name. Positional ones get the names "0", "1" and so on."""
    arguments = {}
    for position, node in enumerate(nodes):
        name, value = (node.name.upper(), node.expression) if isinstance(node, exp.Kwarg) else (str(position), node)
        arguments[name] = scope.value(value)
    return arguments


def _result_scan(query_id: str, scope: Scope) -> Relation:
    scope.compilation.mark_nondeterministic("RESULT_SCAN")
    query = scope.compilation.account.queries.get(query_id)
    if query is None:
        raise errors.SqlError(f"Statement {query_id} not found", 709, "02000")
    if query.result is None:
        raise errors.SqlError(f"Query {query_id} has no result because it failed or is still running", 710, "02000")
    return scope.compilation.input(query.result)


def _flatten(nodes: Sequence[exp.Expr], scope: Scope) -> Relation:
    arguments = _named_arguments(nodes, scope)
    source = arguments.pop("INPUT", None) or arguments.pop("0", None)
    outer = arguments.pop("OUTER", None)
    if source is None or arguments:
        raise errors.not_modelled("FLATTEN with arguments other than INPUT and OUTER")
    if source.family not in (*SEMI_STRUCTURED, Family.NULL):
        raise errors.argument_types("FLATTEN", source.type)
    is_array = f"json_type({source.sql}) = 'ARRAY'"
    members = f"(SELECT * FROM json_each({source.sql}) WHERE key IS NOT NULL) AS e"
    if outer and outer.sql == "True":
        members = f"(SELECT 1) LEFT JOIN {members} ON true"
    return Relation(
        f"SELECT hash({source.sql}) >> 1 AS c0, CASE WHEN NOT {is_array} THEN e.key END AS c1, "
        f"ltrim(e.fullkey, '$.') AS c2, CASE WHEN {is_array} THEN CAST(e.key AS BIGINT) END AS c3, "
        f"e.value AS c4, {source.sql} AS c5 FROM {members}",
        _FLATTENED,
    )
