"""Builds the query inside a custom DMF, which returns an assertion's measurement as one integer."""

from __future__ import annotations

from typing import NamedTuple

from airflow_dq_provider.dmf.compile.dialect import NOW
from airflow_dq_provider.dmf.compile.encoding import Encoding
from airflow_dq_provider.metrics.binding import BoundAssertion
from airflow_dq_provider.metrics.measure import Measure, measure
from airflow_dq_provider.metrics.scope import Ratio, Scope
from airflow_dq_provider.model.assertion import FreshnessAssertion
from airflow_dq_provider.model.freshness import CLOCK_SKEW_MICROS


class Body(NamedTuple):
    query: str
    """Its one column is DQ_VALUE."""
    encoding: Encoding


def body_of(bound: BoundAssertion, scope: Scope) -> Body:
    if isinstance(bound.assertion, FreshnessAssertion):
        value, source, encoding = _age(scope), None, Encoding.WHOLE
    else:
        measured = measure(bound, scope)
        value, source, encoding = _one_value(measured), measured.source, _encoding(measured, scope)
    counted = ", COUNT(*) AS DQ_VALUE_ROWS" if encoding is Encoding.QUERY else ""
    inner = f"SELECT {value} AS DQ_VALUE{counted}\nFROM {source or scope.rows}"
    if encoding is Encoding.PLAIN:
        return Body(inner, encoding)
    return Body(f"SELECT {encoding.sql('DQ_VALUE', 'DQ_VALUE_ROWS')} AS DQ_VALUE\nFROM ({inner})", encoding)


def _encoding(measured: Measure, scope: Scope) -> Encoding:
    if measured.unit == "query":
        return Encoding.QUERY
    if measured.zero_on_no_rows:
        return Encoding.SHARE if measured.unit == "percentage" else Encoding.PLAIN
    whole = measured.unit == "length" or (measured.unit == "column" and scope.type.whole)
    return Encoding.WHOLE if whole else Encoding.FRACTION


def _one_value(measured: Measure) -> str:
    if not isinstance(measured.value, Ratio):
        return measured.value
    numerator, denominator = measured.value
    scaled = f"100 * {numerator}" if measured.unit == "percentage" else numerator
    # Snowflake keeps only six decimals when it divides integers, so the numerator is widened.
    quotient = f"CAST({scaled} AS NUMBER(38,12)) / NULLIF({denominator}, 0)"
    return f"COALESCE({quotient}, 0)" if measured.zero_on_no_rows else quotient


def _age(scope: Scope) -> str:
    """Return SQL for the latest value's age in seconds, rounded up so that a fraction of a second late still fails."""
    then = scope.dialect.epoch_micros(scope.x, scope.type, scope.timezone)
    age = f"CASE WHEN {then} <= {NOW} THEN {NOW} - {then} WHEN {then} <= {NOW} + {CLOCK_SKEW_MICROS} THEN 0 END"
    return f"CEIL(MIN({age}) / 1000000)"
