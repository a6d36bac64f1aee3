"""Builds the query inside the DMF of a comparison. Our side is the DMF's own rows, and theirs is read by name."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from airflow_dq_provider.dmf.compile.bodies import Body, Formula, body_of, formula_of
from airflow_dq_provider.dmf.compile.dialect import DMF_DIALECT
from airflow_dq_provider.dmf.compile.encoding import NO_DATA, OUT_OF_RANGE, UNREADABLE, Encoding
from airflow_dq_provider.metrics.binding import BoundAssertion
from airflow_dq_provider.metrics.measure import Measure, comparison_measure, table_scope
from airflow_dq_provider.metrics.scope import Ratio, Scope
from airflow_dq_provider.model.assertion import ComparisonAssertion
from airflow_dq_provider.model.project import Settings

_BILLION = 10**9
# Beyond these sizes the exact sums would need more than 38 digits.
_MOST_WITH_DECIMALS, _MOST_FOR_EXACT_PERCENTAGE = 10**27, 10**11
_WHOLES, _BILLIONTHS = "(DQ_OURS_WHOLE - DQ_THEIRS_WHOLE)", "(DQ_OURS_BILLIONTHS - DQ_THEIRS_BILLIONTHS)"
_DIFFERENCE = f"({_WHOLES} * {_BILLION} + {_BILLIONTHS})"
"""In billionths."""
_ROUGH_DIFFERENCE = "(DQ_OURS_FLOAT - DQ_THEIRS_FLOAT)"


def comparison_body(bound: BoundAssertion, scope: Scope, settings: Settings) -> Body:
    """``scope`` is that of our side. The comparison must be on one connection, and have no groups."""
    assertion = bound.assertion
    assert isinstance(assertion, ComparisonAssertion)
    scopes = scope, their_scope(bound)
    if assertion.compares == "metric":
        ours, theirs = (body_of(side, own, settings) for side, own in zip(bound.sides, scopes, strict=True))
        both = f"({_named(ours, 'DQ_OURS')})\nCROSS JOIN ({_named(theirs, 'DQ_THEIRS')})"
        return difference_body(both, ours.encoding, theirs.encoding, percentage=assertion.percentage)
    measured = comparison_measure(assertion, *scopes)
    formula = _distance(measured) if assertion.compares == "distribution" else formula_of(measured, scope, settings)
    assert measured.source
    return formula.over(measured.source)


def their_scope(bound: BoundAssertion) -> Scope:
    return replace(table_scope(bound.sides[1], None), dialect=DMF_DIALECT)


def _named(body: Body, name: str) -> str:
    return f"SELECT DQ_VALUE AS {name} FROM ({body.query})"


def _distance(measured: Measure) -> Formula:
    assert isinstance(measured.value, Ratio)
    gap, scale = measured.value
    return Formula(
        Encoding.FRACTION,
        f"{gap} AS DQ_GAP, {scale} AS DQ_SCALE, {measured.nans or 0} AS DQ_NANS",
        f"CASE WHEN DQ_NANS > 0 THEN {OUT_OF_RANGE} WHEN COALESCE(DQ_SCALE, 0) = 0 THEN {NO_DATA}\n"
        f"  ELSE {_rounded_quotient(f'DQ_GAP * {_BILLION}', 'DQ_SCALE')} END",
    ).unless_unreadable(measured.unreadable)


def difference_body(
    source: str, ours: Encoding, theirs: Encoding, *, percentage: bool, carried: Sequence[str] = ()
) -> Body:
    """Subtract the source's encoded columns DQ_OURS and DQ_THEIRS, which are rounded as a query's values are.

    The ``carried`` columns are selected as well.
    """
    kept = "".join(f"{column}, " for column in carried)
    if ours is theirs is Encoding.PLAIN and not percentage:
        return Body(f"SELECT {kept}DQ_OURS - DQ_THEIRS AS DQ_VALUE\nFROM {source}", Encoding.PLAIN)
    sides = {"DQ_OURS": ours, "DQ_THEIRS": theirs}
    markers = [(marker, side) for side, encoding in sides.items() for marker in encoding.markers]
    # An error on one side comes before a lack of data on the other.
    cases = [f"WHEN {side} = {one} THEN {one}" for one, side in sorted(markers, key=lambda m: m[0] == NO_DATA)]
    cases += _percentage_cases() if percentage else _difference_cases()
    parts = [
        f"{sql} AS {side}_{name}"
        for side, encoding in sides.items()
        for name, sql in zip(("WHOLE", "BILLIONTHS", "FLOAT"), encoding.decoded_sql(side), strict=True)
    ]
    return Body(
        f"SELECT {kept}CASE " + "\n  ".join(cases) + " END AS DQ_VALUE\n"
        f"FROM (SELECT {kept}DQ_OURS, DQ_THEIRS,\n  " + ",\n  ".join(parts) + f"\nFROM {source})",
        Encoding.READ_FRACTION if UNREADABLE in dict(markers) else Encoding.FRACTION,
    )


def _difference_cases() -> list[str]:
    return [
        f"WHEN ABS({_ROUGH_DIFFERENCE}) < {_MOST_WITH_DECIMALS} THEN {_DIFFERENCE}",
        f"WHEN ABS({_ROUGH_DIFFERENCE}) >= {9 * 10**37} THEN {OUT_OF_RANGE}",
        f"ELSE {Encoding.FRACTION.sql(_WHOLES)}",
    ]


def _percentage_cases() -> list[str]:
    """The result is exact where the digits allow, and otherwise has those of a float."""
    base = f"ABS(DQ_THEIRS_WHOLE * {_BILLION} + DQ_THEIRS_BILLIONTHS)"
    exact = f"SIGN({_DIFFERENCE}) * {_rounded_quotient(f'ABS({_DIFFERENCE}) * {100 * _BILLION}', base)}"
    # Only a minimum or a maximum can be nearer zero than a billionth, and then only its float says so.
    tiny = " OR ".join(
        f"({side}_FLOAT <> 0 AND {side}_WHOLE = 0 AND {side}_BILLIONTHS = 0)" for side in ("DQ_OURS", "DQ_THEIRS")
    )
    large = f"ABS({_ROUGH_DIFFERENCE}) >= {_MOST_FOR_EXACT_PERCENTAGE} OR ABS(DQ_THEIRS_FLOAT) >= {_MOST_WITH_DECIMALS}"
    return [
        f"WHEN DQ_THEIRS_FLOAT = 0 THEN CASE WHEN DQ_OURS_FLOAT = 0 THEN 0 ELSE {NO_DATA} END",
        f"WHEN {tiny} OR {large} THEN {Encoding.FRACTION.sql(f'({_ROUGH_DIFFERENCE} * 100 / ABS(DQ_THEIRS_FLOAT))')}",
        f"ELSE {exact}",
    ]


def _rounded_quotient(dividend: str, divisor: str) -> str:
    """Divide whole numbers from 0 to 1e32, with halves rounded up. Snowflake's own division would round twice."""
    rest = f"MOD({dividend}, {divisor})"
    whole = f"CAST(({dividend} - {rest}) / {divisor} AS NUMBER(38,0))"
    return f"({whole} + CASE WHEN 2 * {rest} >= {divisor} THEN 1 ELSE 0 END)"
