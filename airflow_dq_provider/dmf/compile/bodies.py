"""Builds the query inside a custom DMF, which returns an assertion's measurement as one integer."""

from __future__ import annotations

from typing import NamedTuple

from airflow_dq_provider.dmf.compile.dialect import NOW
from airflow_dq_provider.dmf.compile.encoding import DECIMALS, Encoding, quotient_sql
from airflow_dq_provider.metrics.binding import BoundAssertion
from airflow_dq_provider.metrics.measure import Measure, measure
from airflow_dq_provider.metrics.scope import Ratio, Scope
from airflow_dq_provider.model.assertion import FreshnessAssertion
from airflow_dq_provider.model.freshness import CLOCK_SKEW_MICROS
from airflow_dq_provider.model.project import Settings
from airflow_dq_provider.model.tables import UNSTATED, ColumnType


class Body(NamedTuple):
    query: str
    """Its one column is DQ_VALUE."""
    encoding: Encoding


def body_of(bound: BoundAssertion, scope: Scope, settings: Settings) -> Body:
    if isinstance(bound.assertion, FreshnessAssertion):
        return encoded(Encoding.WHOLE, _age(scope), scope.rows)
    measured = measure(bound, scope)
    source = measured.source or scope.rows
    if measured.unit == "query":
        return _over(
            Encoding.QUERY,
            Encoding.QUERY.sql("DQ_VALUE", "DQ_VALUE_ROWS"),
            f"{measured.value} AS DQ_VALUE, COUNT(*) AS DQ_VALUE_ROWS",
            source,
        )
    if measured.unit == "percentage" and not measured.zero_on_no_rows:
        return _any_number(Encoding.FRACTION, one_value(measured), source)
    if measured.zero_on_no_rows:
        return encoded(Encoding.SHARE if measured.unit == "percentage" else Encoding.PLAIN, one_value(measured), source)
    if measured.unit == "length":
        return encoded(Encoding.WHOLE, one_value(measured), source)
    return _of_numbers(measured, scope, in_datahub_style=settings.style == "datahub")


def _of_numbers(measured: Measure, scope: Scope, *, in_datahub_style: bool) -> Body:
    """Return the body of a minimum, a mean or the like, which depends on the column's type."""
    value, type_, source = measured.value, scope.type, scope.rows
    if isinstance(value, Ratio):
        columns = f"{value.numerator} AS DQ_TOTAL, NULLIF({value.denominator}, 0) AS DQ_COUNT"
        return _over(Encoding.FRACTION, quotient_sql("DQ_TOTAL", "DQ_COUNT"), columns, source)
    # Files written for DataHub call any number column plain NUMBER, so in that style it says nothing.
    unknown = in_datahub_style and type_ in (UNSTATED, ColumnType("NUMBER"))
    scale = 0 if type_.whole and not unknown else type_.scale
    if measured.unit == "column" and scale == 0:
        return encoded(Encoding.FRACTION if in_datahub_style else Encoding.WHOLE, value, source)
    if type_.name == "FLOAT" and not measured.skips_nan:
        return encoded(Encoding.FRACTION, value, source)
    nans = scope.count(f"{scope.text} = 'NaN'") if unknown and measured.skips_nan else measured.nans
    may_be_tiny = measured.is_extreme and (scale is None or scale > DECIMALS)
    return _any_number(Encoding.EXTREME if may_be_tiny else Encoding.FRACTION, value, source, nans)


def _any_number(encoding: Encoding, value: str, source: str, nans: str | None = None) -> Body:
    columns = f"{value} AS DQ_VALUE" + (f", {nans} AS DQ_NANS" if nans else "")
    return _over(encoding, encoding.any_number_sql("DQ_VALUE", "DQ_NANS" if nans else None), columns, source)


def encoded(encoding: Encoding, value: str, source: str) -> Body:
    """Return the body that encodes one aggregate with ``Encoding.sql``."""
    if encoding is Encoding.PLAIN:
        return Body(f"SELECT {value} AS DQ_VALUE\nFROM {source}", encoding)
    return _over(encoding, encoding.sql("DQ_VALUE"), f"{value} AS DQ_VALUE", source)


def _over(encoding: Encoding, result: str, aggregates: str, source: str) -> Body:
    return Body(f"SELECT {result} AS DQ_VALUE\nFROM (SELECT {aggregates}\nFROM {source})", encoding)


def one_value(measured: Measure) -> str:
    """Return a measure as one aggregate. A ratio's numerator must be below 1e26."""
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
