"""An exact percentile of whole numbers and decimals, on a platform whose own percentile works in floats."""

from __future__ import annotations

from collections.abc import Callable
from decimal import Decimal

from airflow_dq_provider.model.tables import ColumnType
from airflow_dq_provider.sql import quoting
from airflow_dq_provider.sql.dialect import Dialect

_MOST_DECIMALS = 10
"""One more than the nine decimals that a result is rounded to."""
_SAFE_DIGITS = 14
"""An interpolation in floats gets this many digits right."""
_MOST_DIGITS = 34
"""The longest value that can be interpolated within a decimal's 38 digits."""

NthValue = Callable[[str, str, str], str]
"""Given a value, a test and a position from 0, an aggregate for that one among the sorted values that meet the test."""


def decimals_of(type_: ColumnType, fraction: Decimal) -> int:
    """Return how many decimals a percentile of a column needs."""
    return min(_scale(type_) + _places(fraction), _MOST_DECIMALS)


def from_floats_and_list(sql: Dialect, value: str, type_: ColumnType, fraction: Decimal, nth: NthValue) -> str:
    """Return the aggregate. The values that are too long for a float, usually none, are sorted in a list."""
    places, decimals = _places(fraction), decimals_of(type_, fraction)
    limit = 10 ** (_SAFE_DIGITS - decimals)
    is_short = f"ABS({sql.as_float(value)}) < {limit}"
    short, shorts = f"CASE WHEN {is_short} THEN {value} END", sql.count_if(is_short)
    below = sql.count_if(f"{sql.as_float(value)} <= -{limit}")
    position = f"({sql.as_decimal(f'COUNT({value}) - 1', 0, 19)} * {quoting.number(fraction)})"
    low, high = f"FLOOR({position})", f"CEIL({position})"

    def neighbour(at: str) -> str:
        listed = nth(value, f"NOT {is_short}", f"CAST({at} - CASE WHEN {at} < {below} THEN 0 ELSE {shorts} END AS INT)")
        found = (
            f"CASE WHEN {at} < {below} OR {at} >= {below} + {shorts} THEN {listed} "
            f"WHEN {at} = {below} THEN MIN({short}) ELSE MAX({short}) END"
        )
        return sql.as_decimal(found, _scale(type_), _MOST_DIGITS - places)

    in_floats = sql.as_decimal(sql.percentile(sql.as_float(value), fraction), decimals, _SAFE_DIGITS + 1)
    share = sql.as_decimal(f"{position} - {low}", places, places + 1)
    exact = f"{neighbour(low)} + ({neighbour(high)} - {neighbour(low)}) * {share}"
    return f"CASE WHEN {low} >= {below} AND {high} < {below} + {shorts} THEN {in_floats} ELSE {exact} END"


def _scale(type_: ColumnType) -> int:
    return _MOST_DECIMALS if type_.scale is None else min(type_.scale, _MOST_DECIMALS)


def _places(fraction: Decimal) -> int:
    return len(quoting.number(fraction).partition(".")[2])
