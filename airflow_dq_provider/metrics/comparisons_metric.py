"""The query that shows a metric on both sides of a comparison."""

from __future__ import annotations

from collections.abc import Sequence

from airflow_dq_provider.metrics.catalog import METRICS
from airflow_dq_provider.metrics.scope import Ratio, Scope
from airflow_dq_provider.model.assertion import ComparisonAssertion


def both_values_query(assertion: ComparisonAssertion, scopes: Sequence[Scope]) -> str:
    """Return a query with one row: our value and, if ``scopes`` has their side too, theirs."""
    name, labels, sources = assertion.ours.metric, [], []
    metric = METRICS[name]
    for side, scope in zip(("ours", "theirs"), scopes, strict=False):
        labels.append(scope.dialect.quoted(f"{side}_{name}"))
        rows = metric.source(scope) if metric.source else scope.rows
        # With COUNT(*), there is exactly one row even if the value is a scalar subquery.
        selected = f"{_shown(name, scope)} AS {labels[-1]}, COUNT(*) AS DQ_COUNT"
        sources.append(f"(SELECT {selected}\nFROM {rows}) AS DQ_{side.upper()}")
    return f"SELECT {', '.join(labels)}\nFROM " + "\nCROSS JOIN ".join(sources)


def _shown(name: str, scope: Scope) -> str:
    metric = METRICS[name]
    if metric.unit == "column" and scope.type.time_kind:  # A time says more than its seconds since 1970.
        return f"{name.upper()}({scope.x})"
    value = metric.value(scope)
    if not isinstance(value, Ratio):
        return value
    times = " * 100" if metric.unit == "percentage" else ""
    return f"{scope.dialect.as_float(value.numerator)}{times} / NULLIF({value.denominator}, 0)"
