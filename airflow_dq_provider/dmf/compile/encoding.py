"""Encodes a measurement as the one integer that a DMF may return.

Snowflake stores a scheduled NULL as 0, which would read as "no failures", and may round a custom DMF's fraction. So
fractions are encoded as billionths, and "no data" as a special value. Stored results depend on all of this, so change
it only by adding a member to ``Encoding``.
"""

from __future__ import annotations

from decimal import Decimal
from enum import Enum

from airflow_dq_provider.metrics.judge import Baseline, Rule, judge
from airflow_dq_provider.metrics.measure import SEVERAL_VALUES
from airflow_dq_provider.model.result import Measurement, Status, Verdict
from airflow_dq_provider.model.values import EXACT, rounded

NO_DATA = -9 * 10**37
OUT_OF_RANGE = -8 * 10**37
NOT_ONE_VALUE = -7 * 10**37
_MEANINGS = {
    NO_DATA: Measurement(),
    OUT_OF_RANGE: Measurement(error="the value is NaN, infinite or beyond 5e37"),
    NOT_ONE_VALUE: SEVERAL_VALUES,
}

_BILLION = 10**9
# Billionths of a larger number would not fit in 38 digits. Larger numbers are rounded to whole ones and shifted by
# _SHIFT, so that encoded values still sort in the same order.
_FINE_LIMIT = 10**28
_SHIFT = _FINE_LIMIT * _BILLION - _FINE_LIMIT
_LIMIT = 5 * 10**37


class Encoding(str, Enum):
    PLAIN = "plain"
    """Not encoded, and never NULL. Used for counts, and for DMFs that we did not write."""
    WHOLE = "whole"
    """A whole number, or ``NO_DATA``."""
    SHARE = "share"
    """Billionths of a percentage that is never NULL."""
    FRACTION = "fraction"
    """Billionths of a number, or ``NO_DATA`` or ``OUT_OF_RANGE``."""
    QUERY = "query"
    """The result of a user's query, of any type and any number of rows."""
    VERDICT = "verdict"
    """1 for pass and 0 for fail, in the ``datahub`` style."""

    @property
    def markers(self) -> tuple[int, ...]:
        """The values that stand for something other than a number."""
        return _MARKERS.get(self, ())

    @property
    def scaled(self) -> bool:
        return self in (Encoding.SHARE, Encoding.FRACTION, Encoding.QUERY)

    def sql(self, value: str, rows: str) -> str:
        """Encode the column ``value``. The column ``rows`` holds the row count of a user's query."""
        if self is Encoding.WHOLE:
            return f"COALESCE({value}, {NO_DATA})"
        if self is Encoding.SHARE:
            return f"CAST({value} * {_BILLION} AS NUMBER(38,0))"
        if not self.scaled:
            return value
        whole, fine = f"CAST({value} AS NUMBER(38,0))", f"CAST({value} AS NUMBER(38,9))"
        # A user's query may give a boolean, which has no ABS. A float may be NaN, which has no cast.
        size = f"ABS({whole if self is Encoding.QUERY else value})"
        several = f"WHEN {rows} > 1 THEN {NOT_ONE_VALUE} " if self is Encoding.QUERY else ""
        return (
            f"CASE {several}WHEN {value} IS NULL THEN {NO_DATA}\n"
            f"  WHEN {size} < {_FINE_LIMIT} THEN CAST(FLOOR({fine}) AS NUMBER(38,0)) * {_BILLION}\n"
            f"    + CAST(({fine} - FLOOR({fine})) * {_BILLION} AS NUMBER(38,0))\n"
            f"  WHEN {size} < {_LIMIT} THEN {whole} + CASE WHEN {whole} < 0 THEN {-_SHIFT} ELSE {_SHIFT} END\n"
            f"  ELSE {OUT_OF_RANGE} END"
        )

    def of_threshold(self, threshold: Decimal) -> Decimal:
        """Return a threshold in the units of the encoded value."""
        if not self.scaled:
            return threshold
        size = threshold.copy_abs()
        encoded = (
            EXACT.multiply(size, _BILLION) if size < _FINE_LIMIT else EXACT.add(min(size, Decimal(_LIMIT)), _SHIFT)
        )
        return encoded.copy_sign(threshold)

    def decode(self, stored: object) -> Measurement:
        """Return the measurement in ``stored``, the text of the VARIANT that a scheduled run wrote."""
        if stored is None:
            return Measurement()
        try:
            number = Decimal(str(stored).strip().strip('"'))
        except ArithmeticError:
            return Measurement(error="the DMF's result is not a number")
        if not number.is_finite() or number.copy_abs() >= 10**38:
            return _MEANINGS[OUT_OF_RANGE]
        if number in self.markers:
            return _MEANINGS[int(number)]
        if self.scaled:
            size = number.copy_abs()
            size = EXACT.divide(size, _BILLION) if size < _FINE_LIMIT * _BILLION else EXACT.subtract(size, _SHIFT)
            number = size.copy_sign(number)
        return Measurement(rounded(number))


_MARKERS = {
    Encoding.WHOLE: (NO_DATA,),
    Encoding.FRACTION: (NO_DATA, OUT_OF_RANGE),
    Encoding.QUERY: (NO_DATA, OUT_OF_RANGE, NOT_ONE_VALUE),
}


def judge_stored(rule: Rule, encoding: Encoding, stored: object, earlier: Baseline | None = None) -> Verdict:
    """Judge what a DMF returned."""
    measurement = encoding.decode(stored)
    if encoding is not Encoding.VERDICT:
        return judge(rule, measurement, earlier)
    if measurement.value not in (0, 1):
        return judge(rule, Measurement(error=f"the DMF returned {stored} rather than 1 or 0"))
    if measurement.value:
        return Verdict(Status.PASS, f"{rule} holds")
    return Verdict(Status.FAIL, f"{rule} does not hold, or there was nothing to measure")
