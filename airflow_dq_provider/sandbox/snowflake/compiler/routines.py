"""A call of a function that a user defined, which is compiled in place."""

from __future__ import annotations

from collections.abc import Sequence

from sqlglot import exp

from airflow_dq_provider.sandbox.snowflake import errors
from airflow_dq_provider.sandbox.snowflake.assumptions import Assumption
from airflow_dq_provider.sandbox.snowflake.catalog.namespace import Namespace
from airflow_dq_provider.sandbox.snowflake.catalog.routines import Routine, functions_named
from airflow_dq_provider.sandbox.snowflake.compiler.casts import assign, cast
from airflow_dq_provider.sandbox.snowflake.compiler.collations import without_collation
from airflow_dq_provider.sandbox.snowflake.compiler.context import Scope
from airflow_dq_provider.sandbox.snowflake.sql.compiled import Value, text
from airflow_dq_provider.sandbox.snowflake.tokens import Name, display


def call_function(name: Name, nodes: Sequence[exp.Expr], scope: Scope) -> Value | None:
    """Compile a call of a user-defined function, or return None if there is no such function."""
    if len(name) > 3 or None in scope.namespace[: 3 - len(name)]:
        return None
    path, rights = scope.namespace.qualify(name), scope.compilation.rights
    schema = rights.find_schema(path)
    candidates = [one for one in functions_named(schema, path[2]) if rights.has("USAGE", one)] if schema else []
    if not candidates:
        return None
    if scope.compilation.in_metric_body:
        raise errors.assumed(Assumption.DETERMINISTIC_BODY, f"A DMF cannot use the function {display(*name)}.")
    arguments = [scope.value(node) for node in nodes]
    fitting = [one for one in candidates if one.takes(len(arguments))]
    if not fitting:
        raise errors.argument_types(path[2], *(value.type for value in arguments))

    def matches(routine: Routine) -> int:
        return sum(value.family is one.type.family for value, one in zip(arguments, routine.parameters, strict=False))

    return expand(max(fitting, key=matches), arguments, scope)


def expand(routine: Routine, arguments: Sequence[Value], caller: Scope) -> Value:
    if isinstance(routine.returns, str):
        raise errors.not_modelled("calling a table function")
    if routine.query is None:  # It fails only when it runs, so that a view can be defined on it.
        refusal = errors.not_modelled(f"running a function in {routine.settings['LANGUAGE']}")
        failure = f"sf_fail({refusal.errno}, '{refusal.sqlstate}', {text(refusal.message).sql})"
        return Value(f"CAST({failure} AS {routine.returns.duckdb})", routine.returns)
    # Deeper than the caller, so that the body's aliases cannot hide those in the arguments.
    scope = Scope(caller.compilation, Namespace(*routine.schema.path), routine.query, depth=caller.depth + 1)
    defaults = [scope.value(one.default.tree) for one in routine.parameters[len(arguments) :] if one.default]
    for parameter, value in zip(routine.parameters, map(without_collation, [*arguments, *defaults]), strict=True):
        # The parameter's declared precision is not enforced.
        scope.aliases[parameter.name] = value if value.family is parameter.type.family else cast(value, parameter.type)
    with caller.compilation.expanding(routine):
        result = scope.value(routine.query.tree)
    if result.family is not routine.returns.family:
        result = assign(result, routine.returns, "RETURNS")
    return result._replace(constant=None)
