"""Evaluates a ``type: dmf`` assertion now: by calling the DMF where Snowflake allows that, else by an equal query."""

from __future__ import annotations

from airflow_dq_provider.metrics.binding import BoundAssertion
from airflow_dq_provider.metrics.catalog import METRICS
from airflow_dq_provider.metrics.measure import Measure, metric_measure
from airflow_dq_provider.metrics.scope import Ratio, Scope
from airflow_dq_provider.model.assertion import DmfAssertion

_BY_SYSTEM_NAME = {metric.system: metric for metric in METRICS.values() if metric.system}


class NotCallableError(Exception):
    """This DMF cannot be evaluated by a query."""


def dmf_measure(assertion: DmfAssertion, bound: BoundAssertion, scope: Scope, *, partitioned: bool) -> Measure:
    if not bound.dialect.platform.has_dmfs:
        raise NotCallableError(f"{bound.dialect.platform.title} has no DMFs. Use a field metric instead")
    if assertion.anomaly_detection:
        raise NotCallableError("Snowflake detects anomalies only on a schedule, so no query can stand in for its DMF")
    system, arity = assertion.system_name, len(bound.columns)
    if bound.predicate:
        failing = scope.count(f"NOT {bound.predicate}")
        return (
            Measure(Ratio(failing, scope.count()), "percentage", False)
            if system.endswith("_PERCENT")
            else Measure(failing)
        )
    # A direct call takes bare columns of a whole table, and for a system DMF exactly one.
    metric = _BY_SYSTEM_NAME.get(system)
    arity_fits = arity == 0 if system == "ROW_COUNT" else arity == 1 or (arity > 1 and system == "DUPLICATE_COUNT")
    if metric and arity_fits and (partitioned or arity != 1):
        return metric_measure(metric, scope)
    if assertion.only_scheduled:
        raise NotCallableError(
            f"Snowflake runs {assertion.function} like this only on a schedule, so no query can stand in for its DMF"
        )
    call = f"{assertion.function}(SELECT {scope.key} FROM {scope.table})"
    return Measure("MAX(DQ_RESULT)", "query", bool(metric), f"(SELECT {call} AS DQ_RESULT)", is_extreme=True)
