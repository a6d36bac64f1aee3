"""The first release's bodies that have been replaced only because they could overflow.

Such a DMF gives the right value or none, so its results count until ``apply`` replaces it. Those that could give a
wrong value are not here. A function is recognised by the hash of its body, so this SQL must never change.
"""

from __future__ import annotations

from dataclasses import replace

from airflow_dq_provider.dmf.compile.bodies import Body, encoded, one_value
from airflow_dq_provider.dmf.compile.compiler import Dmf, compile_dmf
from airflow_dq_provider.dmf.compile.encoding import DECIMALS, Encoding
from airflow_dq_provider.metrics.binding import BoundAssertion
from airflow_dq_provider.metrics.measure import measure
from airflow_dq_provider.metrics.scope import Scope
from airflow_dq_provider.model.assertion import MetricAssertion
from airflow_dq_provider.model.project import Settings


def predecessor(dmf: Dmf, settings: Settings) -> Dmf | None:
    """Return the DMF that the first release made for the same assertion, if its results can be relied on."""
    bound = dmf.bound
    if not isinstance(bound.assertion, MetricAssertion) or not _gave_right_values(bound):
        return None
    return compile_dmf(bound, settings, _first_body)


def _gave_right_values(bound: BoundAssertion) -> bool:
    metric, type_ = bound.assertion.topic, bound.columns[0].type if bound.columns else None
    if bound.reading or bound.assertion.groups:
        return False
    if type_ is None or any(column.type.collation for column in (*bound.columns, *bound.filter_columns)):
        return False
    if metric in ("min", "max"):
        return not type_.time_kind and 0 < (type_.scale or 0) <= DECIMALS
    return metric in ("unique_percentage", "mean") or (metric in ("sum", "median", "stddev") and type_.name == "NUMBER")


def _first_body(bound: BoundAssertion, scope: Scope, _: Settings) -> Body:
    measured = measure(bound, scope)
    if bound.assertion.topic == "stddev":
        measured = replace(measured, value=f"STDDEV({scope.x})")
    return encoded(Encoding.FRACTION, one_value(measured)).over(scope.rows)
