"""The SQL that computes a DMF, for a direct call and for an association."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import nullcontext
from functools import lru_cache
from weakref import WeakKeyDictionary

from sqlglot import exp

from airflow_dq_provider.sandbox.snowflake import errors, types
from airflow_dq_provider.sandbox.snowflake.assumptions import Assumption
from airflow_dq_provider.sandbox.snowflake.catalog.metrics import overloads
from airflow_dq_provider.sandbox.snowflake.catalog.namespace import Namespace
from airflow_dq_provider.sandbox.snowflake.catalog.objects import Association, CustomMetric, Metric, Parameter
from airflow_dq_provider.sandbox.snowflake.compiler.casts import cast, predicate, without_offset
from airflow_dq_provider.sandbox.snowflake.compiler.collations import without_collation
from airflow_dq_provider.sandbox.snowflake.compiler.context import Compilation, Scope
from airflow_dq_provider.sandbox.snowflake.compiler.functions.session import instant
from airflow_dq_provider.sandbox.snowflake.compiler.parser import parse
from airflow_dq_provider.sandbox.snowflake.dmf.system import MetricInput, SystemMetric
from airflow_dq_provider.sandbox.snowflake.sql.compiled import Relation, Value, numeral, positional, select_list
from airflow_dq_provider.sandbox.snowflake.sql.parsed import ParsedSql
from airflow_dq_provider.sandbox.snowflake.tokens import Name, Reader, display
from airflow_dq_provider.sandbox.snowflake.types import Family, Field, Type

_SCHEDULED_TIME = ("SNOWFLAKE", "CORE", "DATA_METRIC_SCHEDULED_TIME")
_BROKEN_BY_RENAMING = ("ACCEPTED_VALUES", "ACCEPTED_VALUES_PERCENT", "REFERENTIAL_INTEGRITY_COUNT")
# Compiled DMF bodies that read only their arguments, cached by argument types.
_bodies: WeakKeyDictionary[Metric, dict[tuple[Type, ...], Value]] = WeakKeyDictionary()


def direct_call(name: Name, nodes: Sequence[exp.Expr], scope: Scope) -> Value:
    compilation = scope.compilation
    if name == _SCHEDULED_TIME and not nodes:
        compilation.reusable = False
        return instant(compilation.scheduled_time)
    candidates = overloads(compilation.rights, scope.namespace, name)
    if not candidates and len(name) == 1:
        raise errors.compilation(f"Unknown function {display(*name)}. (The sandbox has only the common ones.)", 2140)
    if not candidates:
        raise errors.compilation(f"Unknown user-defined function {display(*name)}.", 2141)
    if compilation.in_metric_body:
        raise errors.assumed(Assumption.DETERMINISTIC_BODY, f"A DMF cannot call the function {display(*name)}.")
    compilation.account.require_enterprise()
    label = _label(candidates[0])
    if not all(_is_bare_selection(node) for node in nodes):
        raise errors.argument_types(label, "a query that selects more than bare columns of a table")
    arguments = [scope.query(node, correlated=False) for node in nodes]
    given = [[field.type for field in argument.fields] for argument in arguments]
    metric = next((candidate for candidate in candidates if candidate.accepts(given)), None)
    if metric is not None and metric.input_kind is MetricInput.PREDICATE:
        return numeral("-1")
    if metric is None or (isinstance(metric, SystemMetric) and not (metric.direct and len(given[0]) == 1)):
        raise errors.argument_types(label, *(type_ for table in given for type_ in table))
    return measure(metric, arguments, compilation)


def _label(metric: Metric) -> str:
    return f"{metric.name}$V1" if isinstance(metric, SystemMetric) else metric.name


def _is_bare_selection(node: exp.Expr) -> bool:
    query = node.this if isinstance(node, exp.Subquery) else node
    clauses = {key for key, clause in query.args.items() if clause} - {"limit"}
    return (
        isinstance(query, exp.Select)
        and clauses == {"expressions", "from_"}
        and isinstance(query.args["from_"].this, exp.Table)
        and all(isinstance(item, (exp.Column, exp.Star)) for item in query.expressions)
    )


def measure(metric: Metric, arguments: Sequence[Relation], compilation: Compilation) -> Value:
    """Return a scalar subquery that computes the DMF on the arguments."""
    definitions, parameters = [], []
    for index, argument in enumerate(arguments):
        values = list(map(without_collation, argument.values("b")))  # Assumption.ARGUMENT_COLLATION
        if isinstance(metric, CustomMetric):
            parameter = metric.parameters[index]
            values = [_as_declared(value, column.type) for value, column in zip(values, parameter.columns, strict=True)]
        else:
            values = [without_offset(value) for value in values]
            columns = [Field(f"C{position or ''}", value.type) for position, value in enumerate(values)]
            parameter = Parameter("TR"[index], columns)
        parameters.append(parameter)
        definitions.append(f"a{index} AS NOT MATERIALIZED (SELECT {select_list(values)} FROM {argument.item} AS b)")
    body = _body(metric, parameters, compilation)
    return Value(f"(WITH {', '.join(definitions)} SELECT {body.sql})", body.type)


def _as_declared(value: Value, declared: Type) -> Value:
    return cast(value, declared) if declared.family is Family.NUMBER else value  # Assumption.ARGUMENT_CAST


def _body(metric: Metric, parameters: Sequence[Parameter], compilation: Compilation) -> Value:
    known = _bodies.setdefault(metric, {})
    key = tuple(column.type for parameter in parameters for column in parameter.columns)
    if key in known:
        return known[key]
    if isinstance(metric, CustomMetric):
        parsed, namespace = metric.body, Namespace(*metric.schema.path)
    else:
        parsed, namespace = _system_query(metric, tuple(name for name, _ in parameters[0].columns)), None
    scope = compilation.scope(parsed, namespace)
    for index, (name, columns) in enumerate(parameters):
        scope.ctes[name] = Relation(f"a{index}", columns, positional(len(columns)))
    was_reusable, compilation.reusable, compilation.in_metric_body = compilation.reusable, True, True
    try:
        with compilation.expanding(metric) if isinstance(metric, CustomMetric) else nullcontext():
            body = _single_number(compilation.query(parsed.tree, scope), isinstance(metric, CustomMetric))
    finally:
        compilation.in_metric_body = False
    if compilation.reusable:
        known[key] = body
    compilation.reusable &= was_reusable
    return body


@lru_cache(maxsize=256)
def _system_query(metric: SystemMetric, columns: Name) -> ParsedSql:
    return parse(Reader.of(metric.query_for(columns)))


def _single_number(relation: Relation, is_custom: bool) -> Value:
    value = Value(f"({relation.sql})", relation.fields[0].type)
    if len(relation.fields) > 1 or (is_custom and value.family not in (Family.NUMBER, Family.NULL)):
        actual = f"ROW({', '.join(str(type_) for _, type_ in relation.fields)})" if relation.fields[1:] else value.type
        message = f"Declared return type 'NUMBER(38,0)' is incompatible with actual return type '{actual}'"
        raise errors.SqlError(message, 90207)
    return cast(value, types.NUMBER) if is_custom else value  # Assumption.WHOLE_RESULTS


def measure_association(association: Association, compilation: Compilation, filtered: bool = True) -> Value:
    metric, table = association.metric, association.table
    if metric.input_kind is MetricInput.LAST_WRITE:
        written = max(source.last_write for source in [table, *compilation.stored_sources(table)])
        return numeral(str(int((compilation.scheduled_time - written).total_seconds())))
    if metric.input_kind is MetricInput.SCHEMA_CHANGES:
        seen = association.schema_changes_at_last_run
        return numeral(str(0 if seen is None else table.schema_changes - seen))
    if isinstance(metric, SystemMetric) and metric.name in _BROKEN_BY_RENAMING:
        for was, name in zip(association.names_when_added, association.column_names, strict=True):
            if was != name:
                raise errors.invalid_identifier(display(was))
    arguments = [
        _argument(association, index, association.filter if filtered and index == 0 else None, compilation)
        for index in range(len(association.arguments))
    ]
    if not (association.accepted or metric.accepts(_argument_types(association, arguments))):
        raise errors.argument_types(_label(metric), "columns whose types have changed")
    return measure(metric, arguments, compilation)


def _argument_types(association: Association, arguments: Sequence[Relation]) -> list[list[Type]]:
    return [[type_ for _, type_ in argument.fields] for argument in arguments] if association.column_names else [[]]


def _argument(
    association: Association, index: int, narrowed_by: ParsedSql | None, compilation: Compilation
) -> Relation:
    table, columns = association.arguments[index]
    scope = compilation.scope(narrowed_by, Namespace(*table.schema.path))
    source = scope.add(compilation.table(table), table.path)
    values = [scope.column(column.name) for column in columns] or [numeral("1")]
    if association.accepted:
        inner = compilation.scope(association.accepted.predicate)
        inner.aliases[association.accepted.variable] = values[0]
        values = [Value(predicate(inner.value(association.accepted.predicate.tree)), types.BOOLEAN)]
    # Assumption.FILTER_ON_ARGUMENT
    where = f" WHERE {predicate(scope.value(narrowed_by.tree))}" if narrowed_by else ""
    return Relation(f"SELECT {select_list(values)} FROM {source}{where}", [Field("C", value.type) for value in values])
