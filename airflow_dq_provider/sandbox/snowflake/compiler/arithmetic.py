"""Exact arithmetic with Snowflake's precision and scale. DuckDB's own division would give floats."""

from __future__ import annotations

from decimal import Decimal
from fractions import Fraction

from airflow_dq_provider.sandbox.snowflake import types
from airflow_dq_provider.sandbox.snowflake.compiler.casts import cast, numeric
from airflow_dq_provider.sandbox.snowflake.sql.compiled import Value, numeral
from airflow_dq_provider.sandbox.snowflake.types import MAX_DIGITS, Family, Type

_BIGINT_DIGITS = 18
_MAX_GROWN_SCALE = 12
_DIVISION_DIGITS = 6


def calculate(operator: str, left: Value, right: Value) -> Value:
    left, right = operand(left, operator), operand(right, operator)
    if Family.FLOAT in (left.family, right.family):
        second = cast(right, types.FLOAT).sql
        second = f"sf_divisor({second})" if operator in "/%" else second
        return Value(f"({cast(left, types.FLOAT).sql} {operator} {second})", types.FLOAT)
    if operator == "*":
        return _multiply(left, right)
    if operator == "/":
        return _divide(left, right)
    whole_digits, scale = (left.type.whole_digits, right.type.whole_digits), max(left.type.scale, right.type.scale)
    result = types.number(max(whole_digits) + (operator != "%"), scale)
    sql = f"(CAST({left.sql} AS {_storage(result)}) {operator} CAST({right.sql} AS {_storage(result)}))"
    return Value(sql, types.number(min(whole_digits), scale) if operator == "%" else result)


def operand(value: Value, operation: str) -> Value:
    """Convert a value for use in arithmetic. A text column becomes a FLOAT."""
    is_text_column = value.family is Family.TEXT and value.constant is None
    return cast(value, types.FLOAT) if is_text_column else numeric(value, operation)


def _storage(type_: Type) -> str:
    return "BIGINT" if type_.scale == 0 and type_.precision <= _BIGINT_DIGITS else type_.duckdb


def _multiply(left: Value, right: Value) -> Value:
    exact_scale = left.type.scale + right.type.scale
    scale = min(exact_scale, max(left.type.scale, right.type.scale, _MAX_GROWN_SCALE))
    result = types.number(left.type.whole_digits + right.type.whole_digits, scale)
    if _storage(result) == "BIGINT":
        return Value(f"(CAST({left.sql} AS BIGINT) * CAST({right.sql} AS BIGINT))", result)
    # DuckDB multiplies in 64 bits, failing on overflow, unless an operand is wider.
    is_small = left.type.precision + right.type.precision <= _BIGINT_DIGITS
    sides = [(side, side.type.precision if is_small else MAX_DIGITS) for side in (left, right)]
    product = " * ".join(f"CAST({side.sql} AS DECIMAL({digits},{side.type.scale}))" for side, digits in sides)
    return Value(f"({product})" if scale == exact_scale else f"CAST({product} AS {result.duckdb})", result)


def _divide(left: Value, right: Value) -> Value:
    """Divide as integers with one extra digit, then round that digit half away from zero, as Snowflake does."""
    scale = max(left.type.scale, min(left.type.scale + _DIVISION_DIGITS, _MAX_GROWN_SCALE))
    result = types.number(left.type.whole_digits + right.type.scale, scale)
    if reciprocal := _exact_reciprocal(right, scale - left.type.scale):
        return cast(_multiply(left, reciprocal), result)
    shift = scale - left.type.scale + right.type.scale
    # 128-bit division is ten times slower, so it is used only where the types call for it.
    width = (
        _BIGINT_DIGITS if max(left.type.precision + shift + 1, right.type.precision) < _BIGINT_DIGITS else MAX_DIGITS
    )
    dividend, divisor = _unscaled(left, width), _unscaled(right, width)

    def rounded(digits: str) -> str:
        quotient = f"{digits} * {10 ** (shift + 1)} // {divisor}"
        return f"CAST({_scaled(quotient, scale + 1, width)} AS {result.duckdb})"

    if left.type.precision + shift < MAX_DIGITS:
        return Value(rounded(dividend), result)
    # Shifting the whole dividend might overflow where the result would not, so only the remainder gets the extra digit.
    whole = _scaled(f"{dividend} // {divisor} * {10**shift}", scale, width)
    return Value(f"({whole} + {rounded(f'({dividend} % {divisor})')})", result)


def _exact_reciprocal(divisor: Value, decimals: int) -> Value | None:
    """Return 1 / divisor if it is exact, as for 100. Multiplying by it is much faster than dividing."""
    if not isinstance(divisor.constant, Decimal) or divisor.constant <= 0:
        return None
    digits = 10**decimals / Fraction(divisor.constant)
    return numeral(f"{digits.numerator}e-{decimals}") if digits.denominator == 1 else None


def _unscaled(value: Value, width: int) -> str:
    """Return SQL for a NUMBER without its decimal point: 1.25 becomes 125."""
    digits, scale = value.sql, value.type.scale
    if scale and value.type.precision + scale <= _BIGINT_DIGITS:
        digits = (
            f"CAST({digits} AS DECIMAL({_BIGINT_DIGITS},{scale})) * CAST({10**scale} AS DECIMAL({_BIGINT_DIGITS},0))"
        )
    elif scale:
        digits = f"replace(CAST({digits} AS VARCHAR), '.', '')"
    return f"CAST({digits} AS {'BIGINT' if width == _BIGINT_DIGITS else 'HUGEINT'})"


def _scaled(digits: str, scale: int, width: int) -> str:
    return f"CAST({digits} AS DECIMAL({width},0)) * CAST('1e-{scale}' AS DECIMAL({width},{scale}))"
