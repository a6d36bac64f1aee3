"""Builds the query inside a custom DMF, which returns an assertion's measurement as one integer."""

from __future__ import annotations

from typing import NamedTuple

from airflow_dq_provider.dmf.compile.dialect import NOW
from airflow_dq_provider.dmf.compile.encoding import DECIMALS, UNREADABLE, Encoding, quotient_sql
from airflow_dq_provider.metrics.binding import BoundAssertion
from airflow_dq_provider.metrics.measure import Measure, measure
from airflow_dq_provider.metrics.scope import Ratio, Scope
from airflow_dq_provider.model.assertion import FreshnessAssertion
from airflow_dq_provider.model.freshness import CLOCK_SKEW_MICROS
from airflow_dq_provider.model.project import Settings
from airflow_dq_provider.model.tables import UNSTATED, ColumnType, Family


class Body(NamedTuple):
    query: str
    """Its one column is DQ_VALUE."""
    encoding: Encoding


class Formula(NamedTuple):
    """How some rows, such as those of a table or of one group, become an encoded value."""

    encoding: Encoding
    aggregates: str
    """A select list, in which each aggregate has a name."""
    result: str = "DQ_VALUE"
    """The encoded value, in terms of those names."""

    def unless_unreadable(self, count: str | None) -> Formula:
        """``count`` is SQL for the number of rows that cannot be read, if there can be any."""
        if not count:
            return self
        result = f"CASE WHEN DQ_UNREAD > 0 THEN {UNREADABLE} ELSE {self.result} END"
        return Formula(self.encoding.with_unreadable, f"{self.aggregates}, {count} AS DQ_UNREAD", result)

    def over(self, source: str) -> Body:
        query = f"SELECT {self.aggregates}\nFROM {source}"
        if self.encoding is not Encoding.PLAIN:
            query = f"SELECT {self.result} AS DQ_VALUE\nFROM ({query})"
        return Body(query, self.encoding)


def body_of(bound: BoundAssertion, scope: Scope, settings: Settings) -> Body:
    """For an assertion that has no groups and is not a comparison."""
    if isinstance(bound.assertion, FreshnessAssertion):
        return age_formula(scope, date_is_end_of_day=bound.assertion.date_is_end_of_day).over(scope.rows)
    measured = measure(bound, scope)
    return formula_of(measured, scope, settings).over(measured.source or scope.rows)


def formula_of(measured: Measure, scope: Scope, settings: Settings) -> Formula:
    if measured.unit == "query":
        aggregates = f"{measured.value} AS DQ_VALUE, COUNT(*) AS DQ_VALUE_ROWS"
        formula = Formula(Encoding.QUERY, aggregates, Encoding.QUERY.sql("DQ_VALUE", "DQ_VALUE_ROWS"))
    elif measured.zero_on_no_rows:
        formula = encoded(Encoding.SHARE if measured.unit == "percentage" else Encoding.PLAIN, one_value(measured))
    elif measured.unit in ("percentage", "expression"):
        formula = _any_number(Encoding.FRACTION, one_value(measured))
    elif measured.unit in ("length", "count"):
        formula = encoded(Encoding.WHOLE, one_value(measured))
    else:
        formula = _of_numbers(measured, scope, in_datahub_style=settings.style == "datahub")
    return formula.unless_unreadable(measured.unreadable)


def _of_numbers(measured: Measure, scope: Scope, *, in_datahub_style: bool) -> Formula:
    """Return the formula of a minimum, a mean or the like, which depends on the column's type."""
    value, type_ = measured.value, scope.type
    if isinstance(value, Ratio):
        columns = f"{value.numerator} AS DQ_TOTAL, NULLIF({value.denominator}, 0) AS DQ_COUNT"
        return Formula(Encoding.FRACTION, columns, quotient_sql("DQ_TOTAL", "DQ_COUNT"))
    # Files written for DataHub call any number column plain NUMBER, so in that style it says nothing.
    unknown = in_datahub_style and type_ in (UNSTATED, ColumnType("NUMBER"))
    scale = 0 if type_.whole and not unknown else type_.scale
    if measured.unit == "column" and scale == 0:
        return encoded(Encoding.FRACTION if in_datahub_style else Encoding.WHOLE, value)
    if type_.name == "FLOAT" and not measured.skips_nan:
        return encoded(Encoding.FRACTION, value)
    nans = scope.count(f"{scope.text} = 'NaN'") if unknown and measured.skips_nan else measured.nans
    may_be_tiny = measured.is_extreme and (scale is None or scale > DECIMALS)
    return _any_number(Encoding.EXTREME if may_be_tiny else Encoding.FRACTION, value, nans)


def _any_number(encoding: Encoding, value: str, nans: str | None = None) -> Formula:
    columns = f"{value} AS DQ_VALUE" + (f", {nans} AS DQ_NANS" if nans else "")
    return Formula(encoding, columns, encoding.any_number_sql("DQ_VALUE", "DQ_NANS" if nans else None))


def encoded(encoding: Encoding, value: str) -> Formula:
    """Return the formula that encodes one aggregate with ``Encoding.sql``."""
    return Formula(encoding, f"{value} AS DQ_VALUE", encoding.sql("DQ_VALUE"))


def one_value(measured: Measure) -> str:
    """Return a measure as one aggregate. A ratio's numerator must be below 1e26."""
    if not isinstance(measured.value, Ratio):
        return measured.value
    numerator, denominator = measured.value
    scaled = f"100 * {numerator}" if measured.unit == "percentage" else numerator
    # Snowflake keeps only six decimals when it divides integers, so the numerator is widened.
    quotient = f"CAST({scaled} AS NUMBER(38,12)) / NULLIF({denominator}, 0)"
    return f"COALESCE({quotient}, 0)" if measured.zero_on_no_rows else quotient


def age_formula(scope: Scope, *, date_is_end_of_day: bool = False) -> Formula:
    """The latest value's age in seconds, rounded up so that a fraction of a second late still fails."""
    then = scope.dialect.epoch_micros(scope.x, scope.type, scope.timezone)
    age = f"CASE WHEN {then} <= {NOW} THEN {NOW} - {then} WHEN {then} <= {NOW} + {CLOCK_SKEW_MICROS} THEN 0 END"
    if date_is_end_of_day and scope.type.family is Family.DATE:
        next_day = scope.dialect.epoch_micros(f"DATEADD(DAY, 1, {scope.x})", scope.type, scope.timezone)
        age = f"CASE WHEN {then} <= {NOW} + {CLOCK_SKEW_MICROS} THEN GREATEST({NOW} - {next_day} + 1, 0) END"
    formula = encoded(Encoding.WHOLE, f"CEIL(MIN({age}) / 1000000)")
    return formula.unless_unreadable(scope.unreadable and scope.count(scope.unreadable))
