"""SELECT, set operations and WITH."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import pyarrow as pa
from sqlglot import exp
from sqlglot.errors import ErrorLevel

from airflow_dq_provider.sandbox.snowflake import errors, types
from airflow_dq_provider.sandbox.snowflake.compiler.casts import cast, common_type, comparison_key, predicate
from airflow_dq_provider.sandbox.snowflake.compiler.context import NamedValue, Scope
from airflow_dq_provider.sandbox.snowflake.compiler.order_by import direction
from airflow_dq_provider.sandbox.snowflake.compiler.sources import compile_from
from airflow_dq_provider.sandbox.snowflake.results import Result
from airflow_dq_provider.sandbox.snowflake.sql.compiled import Relation, positional, select_list
from airflow_dq_provider.sandbox.snowflake.sql.parsed import allow_only, name_of
from airflow_dq_provider.sandbox.snowflake.tokens import display
from airflow_dq_provider.sandbox.snowflake.types import Family, Field, Type

_ORDER_AND_LIMIT = ("order", "limit", "offset")
_PREDICATES = ("where", "having", "qualify")


def compile_query(node: exp.Expr, scope: Scope) -> Relation:
    """Compile a query in `scope`, which must be new and have no sources yet."""
    prefix = _with_clause(node.args["with_"], scope) if node.args.get("with_") else ""
    if isinstance(node, exp.Select):
        relation = _select(node, scope)
    elif isinstance(node, exp.SetOperation):
        relation = _with_order_and_limit(_set_operation(node, scope), node, scope)
    elif isinstance(node, (exp.Subquery, exp.Paren)):
        relation = _with_order_and_limit(scope.query(node.this, correlated=False), node, scope)
    elif isinstance(node, exp.Values):
        item = compile_from(node, (), scope)
        relation = _relation(scope.columns, f"FROM {item}")
    else:
        raise errors.compilation(f"syntax error: expected a query, but found '{node.key.upper()}'.", 1003, "42000")
    return Relation(f"{prefix} SELECT * FROM ({relation.sql})", relation.fields) if prefix else relation


def _relation(columns: Sequence[NamedValue], rest: str, quantifier: str = "") -> Relation:
    fields = [Field(name, value.type) for name, value in columns]
    return Relation(f"SELECT {quantifier}{select_list([value for _, value in columns])} {rest}", fields)


def _with_clause(clause: exp.With, scope: Scope) -> str:
    definitions = []
    for cte in clause.expressions:
        name, storage = name_of(cte.args["alias"].this), scope.compilation.new_name("w")
        names = [name_of(column) for column in cte.args["alias"].columns]
        if clause.recursive and isinstance(cte.this, exp.Union):
            anchor = scope.query(cte.this.this, correlated=False)
            # The first branch decides the types. Numbers are widened, so that a counter from 1 can grow.
            wanted = [_widened(type_) for _, type_ in anchor.fields]
            scope.ctes = {**scope.ctes, name: _reference(storage, _converted(anchor, wanted, force=True), names)}
            step = scope.query(cte.this.expression, correlated=False)
            sides = (_converted(side, wanted, force=True).sql for side in (anchor, step))
            definitions.append(f"{storage} AS ({' UNION ALL '.join(sides)})")
        else:
            relation = scope.query(cte.this, correlated=False)
            scope.ctes = {**scope.ctes, name: _reference(storage, relation, names)}
            definitions.append(f"{storage} AS ({relation.sql})")
    return f"WITH {'RECURSIVE ' if clause.recursive else ''}{', '.join(definitions)}"


def _widened(type_: Type) -> Type:
    return types.number(types.MAX_DIGITS, type_.scale) if type_.family is Family.NUMBER else type_


def _reference(storage: str, relation: Relation, names: Sequence[str]) -> Relation:
    if names and len(names) != len(relation.fields):
        raise errors.compilation("A WITH clause names another number of columns than its query produces.")
    fields = [Field(names[index] if names else name, type_) for index, (name, type_) in enumerate(relation.fields)]
    return Relation(storage, fields, positional(len(fields)))


def _converted(relation: Relation, wanted: Sequence[Type], force: bool = False) -> Relation:
    if len(relation.fields) != len(wanted):
        raise errors.compilation("invalid number of result columns for set operator input branches", 1789)
    given = relation.values("b")
    values = [cast(value, type_) for value, type_ in zip(given, wanted, strict=True)]
    fields = [Field(name, type_) for (name, _), type_ in zip(relation.fields, wanted, strict=True)]
    if force:
        values = [value._replace(sql=f"CAST({value.sql} AS {value.type.duckdb})") for value in values]
    elif [value.sql for value in values] == [value.sql for value in given]:
        return replace(relation, fields=fields)
    return Relation(f"SELECT {select_list(values)} FROM {relation.item} AS b", fields)


def _set_operation(node: exp.Expr, scope: Scope) -> Relation:
    steps: list[tuple[str, exp.Expr]] = []
    top = node
    while isinstance(node, exp.SetOperation) and (
        node is top or not any(map(node.args.get, ("with_", *_ORDER_AND_LIMIT)))
    ):
        allow_only(node, "this", "expression", "distinct", "with_", *_ORDER_AND_LIMIT)
        steps.append((node.key.upper() + ("" if node.args.get("distinct") else " ALL"), node.expression))
        node = node.this
    steps.reverse()
    branches = [scope.query(branch, correlated=False) for branch in (node, *(branch for _, branch in steps))]
    operators = [operator for operator, _ in steps]
    if set(operators) == {"UNION ALL"} and _are_inputs_of_one_schema(branches, scope):
        return _merged_inputs(branches, scope)
    columns = zip(*(branch.values("b") for branch in branches), strict=False)
    wanted = [common_type(column, operators[0]) for column in columns]
    if set(operators) != {"UNION ALL"} and any(type_.collation for type_ in wanted):
        raise errors.not_modelled("UNION, INTERSECT or MINUS of text that has a collation")
    first, *others = (_converted(branch, wanted) for branch in branches)
    rest = "".join(f" {operator} ({other.sql})" for operator, other in zip(operators, others, strict=True))
    return Relation(f"({first.sql}){rest}", first.fields)


def _are_inputs_of_one_schema(branches: Sequence[Relation], scope: Scope) -> bool:
    if not all(branch.input and branch.fields == branches[0].fields for branch in branches):
        return False
    first, *others = (scope.compilation.inputs[str(branch.input)].schema for branch in branches)
    return all(other == first for other in others)


def _merged_inputs(branches: Sequence[Relation], scope: Scope) -> Relation:
    """Merge a UNION ALL of table functions into one Arrow table, so that DuckDB scans once instead of once each."""
    compilation = scope.compilation
    rows = pa.concat_tables(compilation.inputs.pop(str(branch.input)) for branch in branches)
    merged = compilation.input(Result(branches[0].fields, rows))
    return Relation(f"SELECT {select_list(merged.values('b'))} FROM {merged.item} AS b", merged.fields)


def _with_order_and_limit(relation: Relation, node: exp.Expr, scope: Scope) -> Relation:
    if not any(map(node.args.get, _ORDER_AND_LIMIT)):
        return relation
    item = scope.add(relation)
    return _relation(scope.columns, f"FROM {item} {_order_and_limit(node, scope.columns, scope)}")


def _select(node: exp.Select, scope: Scope) -> Relation:
    allow_only(node, "with_", "expressions", "distinct", "from_", "joins", "group", *_PREDICATES, *_ORDER_AND_LIMIT)
    if not node.expressions:
        raise errors.compilation("syntax error: SELECT has no columns.", 1003, "42000")
    source = node.args.get("from_")
    clauses = [f"FROM {compile_from(source.this, node.args.get('joins') or (), scope)}"] if source else []
    columns = [column for item in node.expressions for column in _select_item(item, scope)]
    tests = {key: predicate(scope.value(node.args[key].this)) for key in _PREDICATES if node.args.get(key)}
    ending = _order_and_limit(node, columns, scope)
    clauses += [f"WHERE {tests.pop('where')}"] if "where" in tests else []
    if group := node.args.get("group"):
        clauses.append(_group_by(group, columns, " ".join([*tests.values(), ending]), scope))
    clauses += [*(f"{key} {test}" for key, test in tests.items()), ending]
    relation = _relation(columns, " ".join(clauses), _quantifier(node, columns))
    is_whole_source = sum(map(bool, node.args.values())) == 2 and columns == scope.columns
    return replace(relation, input=scope.whole_input) if is_whole_source else relation


def _quantifier(node: exp.Select, columns: Sequence[NamedValue]) -> str:
    if not node.args.get("distinct"):
        return ""
    allow_only(node.args["distinct"])
    if all(comparison_key(value) == value for _, value in columns):
        return "DISTINCT "
    keys = (comparison_key(value).sql for _, value in columns if value.constant is None)
    return f"DISTINCT ON ({', '.join(keys)}) "


def _select_item(node: exp.Expr, scope: Scope) -> list[NamedValue]:
    if isinstance(node, exp.Star):
        if not scope.sources:
            raise errors.compilation("SELECT * needs a FROM clause.")
        return _star(node, scope.columns)
    if isinstance(node, exp.Column) and isinstance(node.this, exp.Star):
        qualifier = tuple(map(name_of, node.parts[:-1]))
        if not scope.qualified(qualifier):
            raise errors.missing("Object", display(*qualifier))
        return _star(node.this, scope.qualified(qualifier))
    if isinstance(node, exp.Alias):
        name, value = name_of(node.args["alias"]), scope.value(node.this)
        scope.aliases.setdefault(name, value)
        return [NamedValue(name, value)]
    value = scope.value(node)
    is_column = isinstance(node, exp.Column) and isinstance(node.this, exp.Identifier)
    return [NamedValue(name_of(node.this) if is_column else _default_column_name(node), value)]


def _default_column_name(node: exp.Expr) -> str:
    return node.sql("snowflake", unsupported_level=ErrorLevel.IGNORE).upper()


def _star(node: exp.Star, columns: Sequence[NamedValue]) -> list[NamedValue]:
    allow_only(node, "except_")
    excluded = {name_of(column.this) for column in node.args.get("except_") or ()}
    if unknown := excluded - {name for name, _ in columns}:
        raise errors.invalid_identifier(display(min(unknown)))
    return [column for column in columns if column.name not in excluded]


def _position(node: exp.Expr, columns: Sequence[NamedValue]) -> int | None:
    if not (isinstance(node, exp.Literal) and node.is_int):
        return None
    if not 1 <= int(node.name) <= len(columns):
        raise errors.compilation(f"[{node.name}] is not a valid position in the select list")
    return int(node.name)


def _key(sql: str, columns: Sequence[NamedValue]) -> str:
    """Return a GROUP BY or ORDER BY key as its position in the select list if it is there, and otherwise as SQL."""
    return next((str(index) for index, (_, value) in enumerate(columns, 1) if value.sql == sql), sql)


def _group_by(group: exp.Group, columns: list[NamedValue], later_clauses: str, scope: Scope) -> str:
    allow_only(group, "expressions", "all")
    if group.args.get("all") and any(value.type.collation for _, value in columns):
        raise errors.not_modelled("GROUP BY ALL beside text that has a collation")

    def key(node: exp.Expr) -> str:
        if isinstance(node, (exp.Rollup, exp.Cube, exp.GroupingSets, exp.Tuple)):
            word = {"tuple": "", "groupingsets": "GROUPING SETS"}.get(node.key, node.key)
            return f"{word} ({', '.join(map(key, node.expressions))})"
        position = _position(node, columns)
        value = columns[position - 1].value if position else scope.value(node)
        others = " ".join([later_clauses, *(column.value.sql for column in columns if column.value != value)])
        if not value.type.collation and (value.family is not Family.TZ or value.sql in others):
            return _key(value.sql, columns)
        # Values with the same key form one group, whatever their offsets or spellings. The smallest is shown.
        columns[:] = [NamedValue(n, v._replace(sql=f"min({v.sql})") if v == value else v) for n, v in columns]
        return comparison_key(value).sql

    return "GROUP BY " + ("ALL" if group.args.get("all") else ", ".join(map(key, group.expressions)))


def _order_and_limit(node: exp.Expr, columns: Sequence[NamedValue], scope: Scope) -> str:
    parts = []
    if order := node.args.get("order"):
        keys = (f"{_sort_key(ordered.this, columns, scope)} {direction(ordered)}" for ordered in order.expressions)
        parts.append(f"ORDER BY {', '.join(keys)}")
    for word in ("limit", "offset"):
        if clause := node.args.get(word):
            count = clause.args.get("count") or clause.expression
            if not (count.is_int or isinstance(count, exp.Null)):
                raise errors.compilation(f"Invalid row count '{count.sql()}' in {word} clause", 2010, "2201W")
            parts.append(f"{word} {count.sql()}")
    return " ".join(parts)


def _sort_key(node: exp.Expr, columns: Sequence[NamedValue], scope: Scope) -> str:
    position = _position(node, columns)
    if isinstance(node, exp.Column) and not node.table:  # Here, unlike elsewhere, the select list comes first.
        position = next((index for index, (name, _) in enumerate(columns, 1) if name == name_of(node.this)), None)
    value = columns[position - 1].value if position else scope.value(node)
    if value.type.collation:
        return comparison_key(value).sql
    return str(position) if position else _key(value.sql, columns)
