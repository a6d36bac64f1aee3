"""Scalar expressions, by the kind of node."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Any

from sqlglot import exp

from airflow_dq_provider.sandbox.snowflake import errors, types
from airflow_dq_provider.sandbox.snowflake.compiler.arithmetic import calculate, operand
from airflow_dq_provider.sandbox.snowflake.compiler.casts import cast, comparable, condition, type_of
from airflow_dq_provider.sandbox.snowflake.compiler.collations import collation_of, search_key
from airflow_dq_provider.sandbox.snowflake.compiler.context import Scope
from airflow_dq_provider.sandbox.snowflake.compiler.fallback import translate_call
from airflow_dq_provider.sandbox.snowflake.compiler.functions import FUNCTIONS, dates, scalars, strings
from airflow_dq_provider.sandbox.snowflake.compiler.functions.calls import Call
from airflow_dq_provider.sandbox.snowflake.compiler.metrics import direct_call
from airflow_dq_provider.sandbox.snowflake.compiler.order_by import over_clause
from airflow_dq_provider.sandbox.snowflake.compiler.routines import call_function
from airflow_dq_provider.sandbox.snowflake.sql.compiled import NULL, Value, numeral, text
from airflow_dq_provider.sandbox.snowflake.sql.parsed import allow_only, name_of
from airflow_dq_provider.sandbox.snowflake.tokens import Name, parse_name
from airflow_dq_provider.sandbox.snowflake.types import Family

_ARITHMETIC = {exp.Add: "+", exp.Sub: "-", exp.Mul: "*", exp.Div: "/", exp.Mod: "%"}
_COMPARISONS = {
    exp.EQ: "=",
    exp.NEQ: "<>",
    exp.LT: "<",
    exp.LTE: "<=",
    exp.GT: ">",
    exp.GTE: ">=",
    exp.NullSafeEQ: "IS NOT DISTINCT FROM",
    exp.NullSafeNEQ: "IS DISTINCT FROM",
}
# Functions that can be written without parentheses.
_BARE_CALLS = {
    exp.CurrentTimestamp: "CURRENT_TIMESTAMP",
    exp.Localtimestamp: "LOCALTIMESTAMP",
    exp.CurrentDate: "CURRENT_DATE",
    exp.Localtime: "CURRENT_TIME",
    exp.CurrentTime: "CURRENT_TIME",
    exp.CurrentUser: "CURRENT_USER",
    exp.CurrentRole: "CURRENT_ROLE",
}


def compile_value(node: exp.Expr, scope: Scope) -> Value:
    if handler := _HANDLERS.get(type(node)):
        return handler(node, scope)
    if isinstance(node, (exp.Func, exp.IgnoreNulls, exp.RespectNulls, exp.Binary, exp.BitwiseNot)):
        return translate_call(node, scope)
    raise errors.not_modelled(f"the expression {node.sql('snowflake')[:80]}")


def _boolean(sql: str) -> Value:
    return Value(f"({sql})", types.BOOLEAN)


def _column(node: exp.Column, scope: Scope) -> Value:
    qualifier = tuple(name_of(part) for key in ("catalog", "db", "table") if (part := node.args.get(key)))
    if isinstance(node.this, exp.Parameter):
        return _by_position(node.this, scope.qualified(qualifier))
    if not isinstance(node.this, exp.Identifier) or node.args.get("join_mark"):
        raise errors.not_modelled(node.sql("snowflake"))
    return scope.column(name_of(node.this), qualifier)


def _by_position(node: exp.Expr, columns: Sequence[tuple[str, Value]]) -> Value:
    if not node.name.isdecimal():
        raise errors.compilation(f"Session variable '${node.name.upper()}' does not exist", 2211, "02000")
    if not 1 <= int(node.name) <= len(columns):
        raise errors.invalid_identifier(f"${node.name}")
    return columns[int(node.name) - 1][1]


def _named_by_string(node: exp.Expr, scope: Scope) -> Value:
    *qualifier, name = parse_name(node.name)
    return scope.column(name, tuple(qualifier))


def _placeholder(node: exp.Expr, scope: Scope) -> Value:
    if scope.packed_literal is None:
        raise errors.compilation(f"Bind variable {node.sql('snowflake')} not set.", 2049)
    return scope.packed_literal


def _negate(node: exp.Expr, scope: Scope) -> Value:
    value = operand(scope.value(node.this), "NEGATE")
    constant = value.constant.copy_negate() if isinstance(value.constant, Decimal) else None
    return Value(f"(- {value.sql})", value.type, constant)


def _chain(node: exp.Expr) -> list[exp.Expr]:
    """Return the operands of `a OR b OR c ...`. There may be thousands, so this does not recurse."""
    operands, kind = [], type(node)
    while type(node) is kind:
        operands.append(node.expression)
        node = node.this
    return [node, *reversed(operands)]


def _and_or(node: exp.Expr, scope: Scope) -> Value:
    word = node.key.upper()
    return _boolean(f" {word} ".join(condition(scope.value(part), word) for part in _chain(node)))


def _concatenate(node: exp.Expr, scope: Scope) -> Value:
    return FUNCTIONS["CONCAT"](Call("||", _chain(node), scope))


def _arithmetic(node: Any, scope: Scope) -> Value:
    operator = _ARITHMETIC[type(node)]
    left = scope.value(node.this)
    if isinstance(node.expression, exp.Interval) and operator in "+-":
        return dates.add_interval(left, node.expression, int(f"{operator}1"), scope)
    right = scope.value(node.expression)
    if operator == "+" and right.family is Family.DATE:
        left, right = right, left
    if left.family is not Family.DATE or operator not in "+-":
        return calculate(operator, left, right)
    if right.family is Family.DATE and operator == "-":
        return Value(f"({left.sql} - {right.sql})", types.number(9))
    return dates.add("day", calculate(operator, numeral("0"), right), left)


def _comparison(node: Any, scope: Scope) -> Value:
    operator = _COMPARISONS[type(node)]
    if isinstance(node.expression, (exp.Any, exp.All)):
        return _compare_with_subquery(node.this, f"{operator} {node.expression.key}", node.expression.this, scope)
    if isinstance(node.this, exp.Tuple) and operator in ("=", "<>"):
        same = _same_row(node.this, node.expression, scope)
        return _boolean(same if operator == "=" else f"NOT {same}")
    return scalars.compare(scope.value(node.this), operator, scope.value(node.expression))


def _same_row(left: exp.Expr, right: exp.Expr, scope: Scope) -> str:
    if not isinstance(right, exp.Tuple) or len(left.expressions) != len(right.expressions):
        raise errors.compilation("Invalid argument types for function '=': the rows differ in width.", 1044, "42P13")
    pairs = zip(left.expressions, right.expressions, strict=True)
    return f"({' AND '.join(scalars.compare(scope.value(a), '=', scope.value(b)).sql for a, b in pairs)})"


def _compare_with_subquery(left: exp.Expr, operator: str, query: exp.Expr, scope: Scope) -> Value:
    relation = scope.query(query)
    subjects = [scope.value(node) for node in (left.expressions if isinstance(left, exp.Tuple) else [left])]
    if len(subjects) != len(relation.fields):
        raise errors.argument_types("IN", *(value.type for value in subjects), *(f.type for f in relation.fields))
    pairs = [comparable(pair, "IN") for pair in zip(subjects, relation.values("q"), strict=True)]
    ours, theirs = (", ".join(value.sql for value in side) for side in zip(*pairs, strict=True))
    return _boolean(f"({ours}) {operator} (SELECT {theirs} FROM {relation.item} AS q)")


def _in(node: exp.In, scope: Scope) -> Value:
    allow_only(node, "this", "expressions", "query")
    if query := node.args.get("query"):
        return _compare_with_subquery(node.this, "IN", query, scope)
    if not node.expressions:
        raise errors.compilation("syntax error: IN needs at least one value, but found ')'.", 1003, "42000")
    if isinstance(node.this, exp.Tuple):
        return _boolean(" OR ".join(_same_row(node.this, row, scope) for row in node.expressions))
    subject, *members = comparable([scope.value(part) for part in (node.this, *node.expressions)], "IN")
    return _boolean(f"{subject.sql} IN ({', '.join(member.sql for member in members)})")


def _between(node: exp.Expr, scope: Scope) -> Value:
    subject, low, high = comparable([scope.value(node.args[key]) for key in ("this", "low", "high")], "BETWEEN")
    return _boolean(f"{subject.sql} BETWEEN {low.sql} AND {high.sql}")


def _is(node: exp.Expr, scope: Scope) -> Value:
    if not isinstance(node.expression, exp.Null):  # Snowflake has no IS TRUE.
        raise errors.compilation(f"syntax error: unexpected '{node.expression.sql()}' after IS.", 1003, "42000")
    return _boolean(f"{scope.value(node.this).sql} IS {'NOT ' if node.args.get('negate') else ''}NULL")


def _like(node: exp.Expr, scope: Scope) -> Value:
    escape = ""
    if isinstance(node, exp.Escape):
        node, escape = node.this, f" ESCAPE {scope.value(node.expression).sql}"
    subject, patterns, word = cast(scope.value(node.this), types.TEXT), [node.expression], " OR "
    if isinstance(node.expression, (exp.Any, exp.All)):
        listed = node.expression.this
        patterns = listed.expressions if isinstance(listed, exp.Tuple) else [listed]
        word = " AND " if isinstance(node.expression, exp.All) else word
    operator = f"NOT {node.key}" if node.args.get("negate") else node.key
    texts = [subject, *(cast(scope.value(pattern), types.TEXT) for pattern in patterns)]
    collation = collation_of(texts)
    searched, *sought = (search_key(one.sql, collation, node.key.upper()) for one in texts)
    return _boolean(word.join(f"{searched} {operator} {pattern}{escape}" for pattern in sought))


def _case(node: exp.Expr, scope: Scope) -> Value:
    branches = [node] if isinstance(node, exp.If) else node.args["ifs"]
    tests = [scope.value(branch.this) for branch in branches]
    if isinstance(node, exp.Case) and node.this:
        subject = scope.value(node.this)
        tests = [scalars.compare(subject, "=", test) for test in tests]
    otherwise = node.args.get("default") or node.args.get("false")
    outcomes = [*(scope.value(branch.args["true"]) for branch in branches), scope.value(otherwise or exp.Null())]
    return scalars.choose([condition(test, "CASE") for test in tests], outcomes, "CASE")


def _cast(node: exp.Cast, scope: Scope) -> Value:
    value, target = scope.value(node.this), type_of(node.to)
    if value.family is Family.NUMBER and target.family in types.TIMESTAMPS:
        return FUNCTIONS[name := f"TO_{target.family.value}"](Call(name, [node.this], scope))
    return scalars.convert(value, target, safe=isinstance(node, exp.TryCast))


def _scalar_query(node: exp.Expr, scope: Scope) -> Value:
    relation = scope.query(node)
    if len(relation.fields) != 1:
        raise errors.compilation("Unsupported: Scalar subquery with multi-column SELECT clause.", 2145)
    return Value(f"({relation.sql})", relation.fields[0].type)


def _path(node: exp.Expr, scope: Scope) -> Value:
    if not isinstance(node.expression, exp.JSONPath):
        raise errors.not_modelled("a path that is not a constant")
    value = scope.value(node.this)
    for step in node.expression.expressions[1:]:
        if not isinstance(step.this, (str, int)):
            raise errors.not_modelled(f"the path {node.expression.sql('snowflake')}")
        value = scalars.element(value, text(step.this) if isinstance(step.this, str) else numeral(str(step.this)))
    return value


def _object_literal(node: exp.Expr, scope: Scope) -> Value:
    nodes = [part for pair in node.expressions for part in (exp.Literal.string(pair.name), pair.expression)]
    return FUNCTIONS["OBJECT_CONSTRUCT"](Call("OBJECT_CONSTRUCT", nodes, scope))


def _call(node: exp.Expr, scope: Scope) -> Value:
    """Compile a function call, with any WITHIN GROUP and OVER clauses."""
    window = node if isinstance(node, exp.Window) else None
    inner = window.this if window else node
    order = inner.expression.expressions if isinstance(inner, exp.WithinGroup) else ()
    inner = inner.this if order else inner
    if not isinstance(inner, exp.Anonymous):
        return translate_call(node, scope)
    name = name_of(inner.this) if isinstance(inner.this, exp.Identifier) else inner.name.upper()
    if name not in FUNCTIONS:
        return _defined_call((name,), inner.expressions, scope)
    nodes = inner.expressions
    distinct = bool(nodes) and isinstance(nodes[0], exp.Distinct)
    nodes = [*nodes[0].expressions, *nodes[1:]] if distinct else nodes
    return FUNCTIONS[name](Call(name, nodes, scope, distinct, over_clause(window, scope) if window else "", order))


def _defined_call(name: Name, nodes: Sequence[exp.Expr], scope: Scope) -> Value:
    return call_function(name, nodes, scope) or direct_call(name, nodes, scope)


def _dotted(node: exp.Dot, scope: Scope) -> Value:
    *qualifier, last = node.flatten()
    if isinstance(last, exp.Anonymous) and all(isinstance(part, exp.Identifier) for part in qualifier):
        name = name_of(last.this) if isinstance(last.this, exp.Identifier) else last.name.upper()
        return _defined_call((*map(name_of, qualifier), name), last.expressions, scope)
    return scalars.element(scope.value(node.this), text(node.expression.name))


_HANDLERS: dict[type[exp.Expr], Callable[[Any, Scope], Value]] = {
    exp.Literal: lambda node, _: text(node.this) if node.is_string else numeral(node.this),
    exp.Null: lambda *_: NULL,
    exp.Boolean: lambda node, _: Value(str(node.this), types.BOOLEAN),
    exp.HexString: lambda node, _: Value(f"unhex('{node.this}')", types.BINARY),
    exp.Column: _column,
    exp.Identifier: lambda node, scope: scope.column(name_of(node)),
    exp.Parameter: lambda node, scope: _by_position(node, scope.columns),
    exp.DynamicIdentifier: _named_by_string,
    exp.Placeholder: _placeholder,
    exp.Paren: lambda node, scope: scope.value(node.this),
    exp.Neg: _negate,
    exp.Not: lambda node, scope: _boolean(f"NOT {condition(scope.value(node.this), 'NOT')}"),
    exp.DPipe: _concatenate,
    exp.Collate: lambda node, scope: FUNCTIONS["COLLATE"](Call("COLLATE", [node.this, node.expression], scope)),
    exp.In: _in,
    exp.Between: _between,
    exp.Is: _is,
    exp.RegexpLike: lambda node, scope: strings.matches(scope.value(node.this), scope.value(node.expression)),
    exp.Exists: lambda node, scope: _boolean(f"EXISTS ({scope.query(node.this).sql})"),
    exp.Extract: lambda node, scope: dates.date_part(node.name, scope.value(node.expression)),
    exp.JSONExtract: _path,
    exp.Bracket: lambda node, scope: scalars.element(scope.value(node.this), scope.value(node.expressions[0])),
    exp.Array: lambda node, scope: scalars.make_array(Call("ARRAY_CONSTRUCT", node.expressions, scope)),
    exp.Struct: _object_literal,
    exp.Dot: _dotted,
    **dict.fromkeys(_ARITHMETIC, _arithmetic),
    **dict.fromkeys(_COMPARISONS, _comparison),
    **dict.fromkeys(_BARE_CALLS, lambda node, scope: FUNCTIONS[n := _BARE_CALLS[type(node)]](Call(n, (), scope))),
    **dict.fromkeys((exp.And, exp.Or), _and_or),
    **dict.fromkeys((exp.Like, exp.ILike, exp.Escape), _like),
    **dict.fromkeys((exp.Case, exp.If), _case),
    **dict.fromkeys((exp.Cast, exp.TryCast), _cast),
    **dict.fromkeys((exp.Subquery, exp.Select, exp.Union, exp.Except, exp.Intersect), _scalar_query),
    **dict.fromkeys((exp.Anonymous, exp.Window, exp.WithinGroup), _call),
}
