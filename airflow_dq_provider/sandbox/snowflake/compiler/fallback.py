"""Functions that the sandbox does not define itself, as sqlglot translates them.

The arguments are compiled as usual and the call is translated around them. DuckDB then says what type comes out.
"""

from __future__ import annotations

import re
import secrets
import threading
from functools import cache, lru_cache
from typing import Any

import duckdb
from sqlglot import exp
from sqlglot.errors import ErrorLevel, UnsupportedError

from airflow_dq_provider.sandbox.snowflake import errors, types
from airflow_dq_provider.sandbox.snowflake.compiler.casts import cast, without_offset
from airflow_dq_provider.sandbox.snowflake.compiler.collations import refuse_collation, text_type
from airflow_dq_provider.sandbox.snowflake.compiler.context import Scope
from airflow_dq_provider.sandbox.snowflake.compiler.functions.strings import check_pattern
from airflow_dq_provider.sandbox.snowflake.sql.compiled import Value
from airflow_dq_provider.sandbox.snowflake.types import Family

_PLACEHOLDER_PREFIX = f"argument_{secrets.token_hex(6)}_"  # Random, so that no literal can contain it.
_PLACEHOLDER = re.compile(_PLACEHOLDER_PREFIX + r"(\d+)")
_CONSTANTS = (exp.Literal, exp.Null, exp.Boolean, exp.Var, exp.DataType, exp.JSONPath, exp.WindowSpec)
_CLAUSES = (exp.Order, exp.Ordered, exp.Distinct, exp.Kwarg)
_WRAPPERS = (exp.Window, exp.WithinGroup, exp.IgnoreNulls, exp.RespectNulls)
_REGEX_FUNCTIONS = (exp.RegexpExtract, exp.RegexpExtractAll, exp.RegexpInstr, exp.RegexpReplace)
_database_lock = threading.Lock()

Argument = tuple[str, str]  # SQL, and its DuckDB type.


def translate_call(node: exp.Expr, scope: Scope) -> Value:
    if isinstance(node, _REGEX_FUNCTIONS):
        check_pattern(scope.value(node.expression))
    if isinstance(node, (exp.Normal, exp.Randstr, exp.Zipf)):
        scope.compilation.mark_nondeterministic(node.key.upper())
    if node.key.startswith(("current", "utc", "systimestamp")):  # DuckDB would answer from its own clock or session.
        scope.compilation.mark_nondeterministic(node.key.upper())
        raise errors.not_modelled(_function_name(node))
    values: list[Value] = []
    template = _translate(_with_placeholders(node, scope, values))
    if any(value.type.collation for value in values):
        return _on_collated_text(node, template, values)
    for first, others in _CONVERSIONS:
        arguments = [*map(first, values[:1]), *map(others, values[1:])]
        if result := _result_type(template, tuple(storage for _, storage in arguments)):
            return _normalise(_fill(template, [sql for sql, _ in arguments]), result)
    raise errors.not_modelled(f"{_function_name(node)}({', '.join(value.type.bare_name for value in values)})")


def _on_collated_text(node: exp.Expr, template: str, values: list[Value]) -> Value:
    """Compile one of the functions on which a collation has no effect, and refuse any other."""
    if isinstance(node, _REGEX_FUNCTIONS):
        refuse_collation(_function_name(node), values)
    if not isinstance(node, (exp.Substring, exp.Left, exp.Right)):
        raise errors.not_modelled(f"{_function_name(node)} of text that has a collation")
    return Value(_fill(template, [_with_integers(value)[0] for value in values]), text_type(values))


def _function_name(node: exp.Expr) -> str:
    return _function_name(node.this) if isinstance(node, _WRAPPERS) else node.sql("snowflake").partition("(")[0]


def _with_placeholders(node: exp.Expr, scope: Scope, values: list[Value]) -> exp.Expr:
    """Return a copy of the call with numbered placeholders for its arguments, which are compiled into `values`."""

    def replace(key: str, child: Any) -> Any:
        if isinstance(child, list):
            return [replace(key, member) for member in child]
        if not isinstance(child, exp.Expr):
            return child
        if _stays_as_written(child, key):
            return child.copy()
        if isinstance(child, _CLAUSES) or (isinstance(node, _WRAPPERS) and key == "this"):
            return _with_placeholders(child, scope, values)
        values.append(without_offset(scope.value(child)))
        placeholder = exp.column(f"{_PLACEHOLDER_PREFIX}{len(values) - 1}")
        placeholder.type = _annotation(values[-1].type)
        return placeholder

    if isinstance(node, exp.Anonymous):  # Otherwise OVER would let a client call any DuckDB function.
        raise errors.not_modelled(f"{node.name.upper()} with these clauses")
    return type(node)(**{key: replace(key, child) for key, child in node.args.items()})


def _stays_as_written(node: exp.Expr, key: str) -> bool:
    """Return whether sqlglot needs this argument as written to translate the call, as with a format or a unit."""
    if isinstance(node, exp.Var) and not node.name.isidentifier():  # It would reach DuckDB unquoted.
        raise errors.compilation(f"Invalid argument '{node.name}'.")
    return key != "this" if node.is_number else isinstance(node, _CONSTANTS)


@lru_cache(maxsize=256)
def _annotation(type_: types.Type) -> exp.DataType:
    return exp.DataType.build(str(type_), dialect="snowflake")


def _translate(call: exp.Expr) -> str:
    try:
        return call.sql("duckdb", copy=False, unsupported_level=ErrorLevel.RAISE)
    except UnsupportedError as error:
        raise errors.not_modelled(str(error)) from None


def _as_given(value: Value) -> Argument:
    if value.family is Family.NUMBER:  # So that the type in the probe is the type that arrives.
        return f"CAST({value.sql} AS {value.type.duckdb})", value.type.duckdb
    return value.sql, value.type.duckdb


def _with_integers(value: Value) -> Argument:
    if value.family is Family.NUMBER and value.type.scale == 0:
        return f"CAST({value.sql} AS INTEGER)", "INTEGER"
    if value.family is Family.ARRAY:
        return f"CAST({value.sql} AS JSON[])", "JSON[]"
    return _as_given(value)


def _with_text(value: Value) -> Argument:
    return cast(value, types.TEXT).sql, "VARCHAR"


# Snowflake converts arguments more freely than DuckDB. These are tried in turn, on the first argument and the others.
_CONVERSIONS = (
    (_as_given, _as_given),
    (_as_given, _with_integers),
    (_with_integers, _with_integers),
    (_with_text, _with_integers),
    (_with_text, _with_text),
)


def _fill(template: str, arguments: list[str]) -> str:
    return "(" + _PLACEHOLDER.sub(lambda placeholder: arguments[int(placeholder[1])], template) + ")"


@cache
def _empty_database() -> duckdb.DuckDBPyConnection:
    """Return an empty database, used only to ask DuckDB for the type of an expression."""
    settings: dict[str, Any] = {"threads": 1, "lambda_syntax": "ENABLE_SINGLE_ARROW"}
    closed = dict.fromkeys(
        ("enable_external_access", "autoinstall_known_extensions", "autoload_known_extensions"), False
    )
    return duckdb.connect(":memory:", config=settings | closed)


@lru_cache(maxsize=1024)
def _result_type(template: str, argument_types: tuple[str, ...]) -> str | None:
    columns = [
        f"CAST(NULL AS {storage}) AS {_PLACEHOLDER_PREFIX}{index}" for index, storage in enumerate(argument_types)
    ]
    with _database_lock:
        try:
            return str(_empty_database().sql(f"SELECT {template} FROM (SELECT {', '.join(columns) or 1})").types[0])
        except (duckdb.BinderException, duckdb.CatalogException, duckdb.ParserException):
            return None


def _normalise(sql: str, duckdb_type: str) -> Value:
    type_ = types.from_duckdb(duckdb_type)
    if type_.family in (Family.ARRAY, Family.OBJECT):
        return Value(f"to_json({sql})", type_)
    is_ready = type_.family is Family.NUMBER or duckdb_type == type_.duckdb
    return Value(sql if is_ready else f"CAST({sql} AS {type_.duckdb})", type_)
