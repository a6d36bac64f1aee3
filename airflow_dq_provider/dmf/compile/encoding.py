"""Encodes a measurement as the one integer that a DMF may return.

Snowflake stores a scheduled NULL as 0, which would read as "no failures", and may round a custom DMF's fraction. So
fractions are encoded as billionths, and "no data" as a special value. Stored results depend on all of this, so change
it only by adding a member to ``Encoding``.
"""

from __future__ import annotations

from dataclasses import replace
from decimal import Decimal
from enum import Enum

from airflow_dq_provider.metrics.judge import Baseline, judge
from airflow_dq_provider.metrics.measure import SEVERAL_VALUES
from airflow_dq_provider.metrics.rule import Rule
from airflow_dq_provider.model.result import Measurement, Status, Verdict
from airflow_dq_provider.model.values import EXACT, counted, rounded

NO_DATA = -9 * 10**37
OUT_OF_RANGE = -8 * 10**37
NOT_ONE_VALUE = -7 * 10**37
UNREADABLE = -6 * 10**37
_MEANINGS = {
    NO_DATA: Measurement(),
    OUT_OF_RANGE: Measurement(error="the value is NaN, infinite or beyond 5e37"),
    NOT_ONE_VALUE: SEVERAL_VALUES,
    UNREADABLE: Measurement(error="a row has a value that cannot be read as path or read_as says"),
}

DECIMALS = 9
_BILLION = 10**DECIMALS
# Billionths of a larger number would not fit in 38 digits. Larger numbers are rounded to whole ones and shifted by
# _SHIFT, so that encoded values still sort in the same order.
_FINE_LIMIT = 10**28
_SHIFT = _FINE_LIMIT * _BILLION - _FINE_LIMIT
_LIMIT = 5 * 10**37
# An extreme that would round to zero is stored in units of 1e-24, of which a billionth has this many. All others are
# shifted by as much, to keep the order.
_TINY_UNITS = 10**15
_TINY_SCALE = 24


class Encoding(str, Enum):
    PLAIN = "plain"
    """Not encoded, and never NULL. Used for counts, and for DMFs that we did not write."""
    WHOLE = "whole"
    """A whole number, or ``NO_DATA``."""
    SHARE = "share"
    """Billionths of a percentage that is never NULL."""
    FRACTION = "fraction"
    """Billionths of a number, or ``NO_DATA`` or ``OUT_OF_RANGE``."""
    EXTREME = "extreme"
    """As ``FRACTION``, for a minimum or a maximum that may be too near zero to round. See ``_TINY_UNITS``."""
    QUERY = "query"
    """The result of a user's query, of any type and any number of rows."""
    VERDICT = "verdict"
    """1 for pass and 0 for fail, in the ``datahub`` style."""
    READ_WHOLE = "read_whole"
    READ_FRACTION = "read_fraction"
    READ_EXTREME = "read_extreme"
    """These three are ``WHOLE``, ``FRACTION`` and ``EXTREME`` with the further marker ``UNREADABLE``."""
    GROUPS = "groups"
    """How many groups block. If none does, minus the number that only warn. ``NO_DATA`` if there are no groups."""

    @property
    def with_unreadable(self) -> Encoding:
        """The encoding that has the same numbers, and can also say that a value could not be read."""
        if not self.scaled:
            return Encoding.READ_WHOLE
        return Encoding.READ_EXTREME if self._is_extreme else Encoding.READ_FRACTION

    @property
    def _is_extreme(self) -> bool:
        return self in (Encoding.EXTREME, Encoding.READ_EXTREME)

    @property
    def markers(self) -> tuple[int, ...]:
        """The values that stand for something other than a number."""
        return _MARKERS.get(self, ())

    @property
    def scaled(self) -> bool:
        return self not in (Encoding.PLAIN, Encoding.WHOLE, Encoding.VERDICT, Encoding.READ_WHOLE, Encoding.GROUPS)

    def sql(self, value: str, rows: str = "") -> str:
        """Encode the column ``value``. The column ``rows`` holds the row count of a user's query.

        A ``FRACTION`` must be a FLOAT or have no decimals. Any other number needs ``any_number_sql``.
        """
        if self is Encoding.WHOLE:
            return f"COALESCE({value}, {NO_DATA})"
        if self is Encoding.SHARE:
            return f"CAST({value} * {_BILLION} AS NUMBER(38,0))"
        if not self.scaled:
            return value
        # A user's query may give a boolean, which has no ABS. A float may be NaN, which has no cast.
        size = f"ABS({_whole(value) if self is Encoding.QUERY else value})"
        several = f"WHEN {rows} > 1 THEN {NOT_ONE_VALUE} " if self is Encoding.QUERY else ""
        return (
            f"CASE {several}WHEN {value} IS NULL THEN {NO_DATA}\n"
            f"  WHEN {size} < {_FINE_LIMIT} THEN {_billionths(value)}\n"
            f"  WHEN {size} < {_LIMIT} THEN {_shifted(value)}\n"
            f"  ELSE {OUT_OF_RANGE} END"
        )

    def any_number_sql(self, value: str, nans: str | None = None) -> str:
        """Encode a number of any type as a ``FRACTION`` or an ``EXTREME``. The column ``nans`` counts its NaNs.

        Snowflake compares exact numbers at the larger scale, where our limits would have too many digits. So only
        floats and whole numbers are compared.
        """
        as_float, whole = f"CAST({value} AS FLOAT)", _whole(value)
        cases = [
            f"WHEN {value} IS NULL THEN {NO_DATA}",
            f"WHEN {f'{nans} > 0 OR ' if nans else ''}NOT (ABS({as_float}) < {_LIMIT}) THEN {OUT_OF_RANGE}",
        ]
        ordinary = f"CASE WHEN ABS({whole}) < {_FINE_LIMIT} THEN {_billionths(value)}\n  ELSE {_shifted(value)} END"
        if self._is_extreme:
            sign = f"CAST(SIGN({as_float}) AS NUMBER(1,0))"
            units = f"GREATEST({_whole(f'ABS({as_float}) * {10**_TINY_SCALE}')}, 1)"
            cases.append(f"WHEN ABS({as_float}) < 0.0000000005 THEN {sign} * {units}")
            ordinary = f"{sign} * {_TINY_UNITS} + {ordinary}"
        return "CASE " + "\n  ".join([*cases, f"ELSE {ordinary} END"])

    def decoded_sql(self, stored: str) -> tuple[str, str, str]:
        """Return SQL for an encoded column's whole part, its further billionths, and all of it as a float.

        Only the float has an extreme that is nearer zero than a billionth. Markers are left to the caller.
        """
        if not self.scaled:
            return stored, "0", f"CAST({stored} AS FLOAT)"
        number = stored
        if self._is_extreme:
            number = f"(SIGN({stored}) * GREATEST(ABS({stored}) - {_TINY_UNITS}, 0))"
        fine = f"ABS({number}) < {_FINE_LIMIT * _BILLION}"
        # A division would add decimals, for which 38 digits have no room.
        units = _whole(f"TRUNCATE({number} * 0.000000001)")
        whole = f"CASE WHEN {fine} THEN {units} ELSE {number} - SIGN({number}) * {_SHIFT} END"
        as_float = f"CASE WHEN {fine} THEN CAST({number} AS FLOAT) / {_BILLION} ELSE CAST({whole} AS FLOAT) END"
        if self._is_extreme:
            tiny = f"CAST({stored} AS FLOAT) / {10**_TINY_SCALE}"
            as_float = f"CASE WHEN {number} = 0 THEN {tiny} ELSE {as_float} END"
        return whole, f"CASE WHEN {fine} THEN MOD({number}, {_BILLION}) ELSE 0 END", as_float

    def of_threshold(self, threshold: Decimal) -> Decimal:
        """Return a threshold in the units of the encoded value."""
        if not self.scaled:
            return threshold
        size = threshold.copy_abs()
        encoded = (
            EXACT.multiply(size, _BILLION) if size < _FINE_LIMIT else EXACT.add(min(size, Decimal(_LIMIT)), _SHIFT)
        )
        if self._is_extreme:
            encoded = EXACT.multiply(encoded, _TINY_UNITS) if encoded < 1 else EXACT.add(encoded, _TINY_UNITS)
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
        if self._is_extreme and number.copy_abs() <= _TINY_UNITS:
            return Measurement(EXACT.scaleb(number, -_TINY_SCALE).normalize(EXACT))
        if self.scaled:
            size = EXACT.subtract(number.copy_abs(), _TINY_UNITS if self._is_extreme else 0)
            size = EXACT.divide(size, _BILLION) if size < _FINE_LIMIT * _BILLION else EXACT.subtract(size, _SHIFT)
            number = size.copy_sign(number)
        # The value of a DMF that is used as it is, such as MIN, may be too near zero to round.
        return Measurement(rounded(number) or number)


_MARKERS = {
    Encoding.WHOLE: (NO_DATA,),
    Encoding.FRACTION: (NO_DATA, OUT_OF_RANGE),
    Encoding.EXTREME: (NO_DATA, OUT_OF_RANGE),
    Encoding.QUERY: (NO_DATA, OUT_OF_RANGE, NOT_ONE_VALUE),
    Encoding.READ_WHOLE: (NO_DATA, UNREADABLE),
    Encoding.READ_FRACTION: (NO_DATA, OUT_OF_RANGE, UNREADABLE),
    Encoding.READ_EXTREME: (NO_DATA, OUT_OF_RANGE, UNREADABLE),
    Encoding.GROUPS: (NO_DATA,),
}


def quotient_sql(total: str, count: str) -> str:
    """Encode the column ``total``, of any type, divided by the column ``count`` as a ``FRACTION``.

    With the decimals that a division needs, a total of 1e26 would not fit in 38 digits. So the whole part of the
    quotient is found first. It is exact for a total below 1e28, and has the digits of a float beyond that.
    """
    as_float, whole = f"CAST({total} AS FLOAT)", _whole(f"TRUNCATE({total})")
    left_over = f"MOD({whole}, {count})"
    rest = f"CAST({left_over} AS NUMBER(38,12)) + CAST({total} - TRUNCATE({total}) AS NUMBER(38,12))"
    return (
        f"CASE WHEN ABS({as_float}) < {_FINE_LIMIT} THEN {_whole(f'({whole} - {left_over}) / {count}')} * {_BILLION}\n"
        f"    + {_whole(f'({rest}) / {count} * {_BILLION}')}\n"
        f"  ELSE {Encoding.FRACTION.sql(f'{as_float} / {count}')} END"
    )


def _whole(value: str) -> str:
    return f"CAST({value} AS NUMBER(38,0))"


def _billionths(value: str) -> str:
    fine = f"CAST({value} AS NUMBER(38,9))"
    return f"{_whole(f'FLOOR({fine})')} * {_BILLION}\n    + {_whole(f'({fine} - FLOOR({fine})) * {_BILLION}')}"


def _shifted(value: str) -> str:
    return f"{_whole(value)} + CASE WHEN {_whole(value)} < 0 THEN {-_SHIFT} ELSE {_SHIFT} END"


def judge_stored(rule: Rule, encoding: Encoding, stored: object, earlier: Baseline | None = None) -> Verdict:
    """Judge what a DMF returned."""
    measurement = encoding.decode(stored)
    if encoding is Encoding.GROUPS and not measurement.error:
        return _judge_groups(rule, measurement.value)
    if encoding is not Encoding.VERDICT:
        return judge(rule, measurement, earlier)
    if measurement.value not in (0, 1):
        return judge(rule, Measurement(error=f"the DMF returned {stored} rather than 1 or 0"))
    if measurement.value:
        return Verdict(Status.PASS, f"{rule} holds")
    return Verdict(Status.FAIL, f"{rule} does not hold, or there was nothing to measure")


def _judge_groups(rule: Rule, number: Decimal | None) -> Verdict:
    """The DMF has judged each group already, and does not say which they are."""
    if number is None:
        return Verdict(rule.on_no_data, f"{rule.subject}: there is no group to measure", groups=())
    if not number:
        return Verdict(Status.PASS, f"{rule} holds in every group", number, groups=())
    broken = rule if number > 0 else replace(rule, condition=rule.warn or rule.condition)
    message = f"{broken} does not hold in {counted(abs(number), 'group')}"
    verdict = Verdict(Status.FAIL, message, abs(number), groups=(), only_warns=number < 0)
    return verdict.noted("this is only a warning") if verdict.only_warns else verdict
