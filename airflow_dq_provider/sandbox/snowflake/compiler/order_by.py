"""ORDER BY and OVER."""

from __future__ import annotations

from sqlglot import exp

from airflow_dq_provider.sandbox.snowflake.compiler.casts import comparison_key
from airflow_dq_provider.sandbox.snowflake.compiler.context import Scope
from airflow_dq_provider.sandbox.snowflake.sql.parsed import allow_only


def direction(ordered: exp.Expr) -> str:
    """Return the direction with an explicit NULLS order: Snowflake sorts NULL as largest, and DuckDB always last."""
    nulls = "FIRST" if ordered.args.get("nulls_first") else "LAST"
    return f"{'DESC' if ordered.args.get('desc') else 'ASC'} NULLS {nulls}"


def over_clause(window: exp.Expr, scope: Scope) -> str:
    allow_only(window, "this", "over", "partition_by", "order", "spec")
    parts = []
    if partition := window.args.get("partition_by"):
        parts.append("PARTITION BY " + ", ".join(comparison_key(scope.value(node)).sql for node in partition))
    if order := window.args.get("order"):
        keys = (f"{comparison_key(scope.value(node.this)).sql} {direction(node)}" for node in order.expressions)
        parts.append("ORDER BY " + ", ".join(keys))
    if frame := window.args.get("spec"):
        parts.append(frame.sql("duckdb"))
    return f" OVER ({' '.join(parts)})"
