"""Applies masking and row access policies to the tables that a query reads."""

from __future__ import annotations

from collections.abc import Sequence

from airflow_dq_provider.sandbox.snowflake.catalog.namespace import Namespace
from airflow_dq_provider.sandbox.snowflake.catalog.objects import Policy, Table
from airflow_dq_provider.sandbox.snowflake.catalog.policies import policy_uses
from airflow_dq_provider.sandbox.snowflake.compiler.casts import assign, predicate
from airflow_dq_provider.sandbox.snowflake.compiler.context import Compilation, Scope
from airflow_dq_provider.sandbox.snowflake.sql.compiled import Relation, Value, select_list
from airflow_dq_provider.sandbox.snowflake.types import TEXT, Family


def with_policies(table: Table, rows: Relation, compilation: Compilation) -> Relation:
    if not policy_uses(table):
        return rows
    values, test = apply_policies(table, rows.values("p"), compilation)
    return Relation(f"SELECT {select_list(values)} FROM {rows.item} AS p WHERE {test}", rows.fields)


def apply_policies(table: Table, values: Sequence[Value], compilation: Compilation) -> tuple[list[Value], str]:
    """Return the masked columns, and the SQL condition for a visible row. Policies get the unmasked values."""
    plain = {column.id: value for column, value in zip(table.columns, values, strict=True)}
    shown, test = dict(plain), "true"
    for applied, column, _ in policy_uses(table):
        result = evaluate(applied.policy, [plain[column_id] for column_id in applied.columns], compilation)
        if column is None:
            test = predicate(result)
        else:
            type_ = plain[column.id].type
            # A mask may be longer than its column.
            shown[column.id] = Value(
                assign(result, TEXT if type_.family is Family.TEXT else type_, column.name).sql, type_
            )
    return list(shown.values()), test


def evaluate(policy: Policy, arguments: Sequence[Value], compilation: Compilation) -> Value:
    scope = Scope(compilation, Namespace(*policy.schema.path), policy.body, depth=1)
    scope.aliases = {name: value for (name, _), value in zip(policy.parameters, arguments, strict=True)}
    in_metric_body, compilation.in_metric_body = compilation.in_metric_body, False  # A policy may ask for the role.
    try:
        with compilation.expanding(policy):
            return scope.value(policy.body.tree)
    finally:
        compilation.in_metric_body = in_metric_body
