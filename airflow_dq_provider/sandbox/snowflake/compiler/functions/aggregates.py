"""Aggregates and ranking functions."""

from __future__ import annotations

from sqlglot import exp

from airflow_dq_provider.sandbox.snowflake import errors, types
from airflow_dq_provider.sandbox.snowflake.compiler.arithmetic import calculate, operand
from airflow_dq_provider.sandbox.snowflake.compiler.casts import cast, comparison_key
from airflow_dq_provider.sandbox.snowflake.compiler.functions.calls import MANY, Call, function
from airflow_dq_provider.sandbox.snowflake.sql.compiled import Value
from airflow_dq_provider.sandbox.snowflake.types import Family

_SUM_DIGITS = 12
_PERCENTILE_DIGITS = 3


def _apply(call: Call, name: str, argument: str) -> str:
    return f"({name}({'DISTINCT ' if call.distinct else ''}{argument}){call.over})"


@function("COUNT", 1, MANY, aggregate=True)
def _count(call: Call) -> Value:
    if isinstance(call.nodes[0], exp.Star) and not call.distinct:
        return Value(_apply(call, "count", "*"), types.COUNT)
    keys = [comparison_key(value).sql for value in call.arguments]
    if len(keys) > 1:  # A row with a NULL anywhere is left out.
        keys = [f"CASE WHEN {' AND '.join(f'{key} IS NOT NULL' for key in keys)} THEN ({', '.join(keys)}) END"]
    return Value(_apply(call, "count", keys[0]), types.COUNT)


@function("COUNT_IF", 1, aggregate=True)
def _count_if(call: Call) -> Value:
    """Count the rows that meet a condition.

    With no rows the result is NULL; if the condition is always NULL, it is 0.
    """
    (test,) = call.arguments
    if test.family not in (Family.BOOLEAN, Family.NULL):
        raise errors.argument_types(call.name, test.type)
    return Value(f"CAST({_apply(call, 'count_if', f'coalesce({test.sql}, false)')} AS BIGINT)", types.number(13))


@function("MIN MAX ANY_VALUE", 1, aggregate=True)
def _min_max_or_any(call: Call) -> Value:
    (value,) = call.arguments
    if value.type.collation and call.name != "ANY_VALUE":
        return Value(_apply(call, f"arg_{call.name}", f"{value.sql}, {comparison_key(value).sql}"), value.type)
    return Value(_apply(call, call.name, value.sql), value.type)


@function("SUM", 1, aggregate=True)
def _sum(call: Call) -> Value:
    value = operand(call.arguments[0], call.name)
    if value.family is Family.FLOAT:
        # Compensated, so that the order in which threads finish hardly shows. That turns infinities into NaN, though.
        plain, compensated = _apply(call, "sum", value.sql), _apply(call, "fsum", value.sql)
        return Value(f"(CASE WHEN isfinite({plain}) THEN {compensated} ELSE {plain} END)", types.FLOAT)
    total = types.number(value.type.whole_digits + _SUM_DIGITS, value.type.scale)
    sql = _apply(call, "sum", value.sql)
    # DuckDB lets a sum run a little past 38 digits. Going through an addition has it checked.
    return Value(f"(CAST({sql} AS {total.duckdb}) + CAST(0 AS {total.duckdb}))", total)


@function("AVG", 1, aggregate=True)
def _average(call: Call) -> Value:
    counted = _apply(call, "count", operand(call.arguments[0], call.name).sql)
    return calculate("/", _sum(call), Value(f"nullif({counted}, 0)", types.COUNT))


@function("STDDEV STDDEV_SAMP STDDEV_POP VARIANCE VARIANCE_SAMP VAR_SAMP VARIANCE_POP VAR_POP", 1, aggregate=True)
def _stddev_or_variance(call: Call) -> Value:
    name = ("stddev" if call.name.startswith("STDDEV") else "var") + ("_pop" if call.name.endswith("POP") else "_samp")
    value = operand(call.arguments[0], call.name)
    if value.family is Family.NUMBER:
        # Assumption.SQUARES_OVERFLOW
        floats = cast(value, types.FLOAT).sql
        overflows = f"{_apply(call, 'sum', f'pow({floats}, 2)')} >= 1e{types.MAX_DIGITS - 2 * value.type.scale}"
        failure = f"sf_fail(100046, '22003', 'Number out of representable range: the squares in {call.name}')"
        return Value(f"(CASE WHEN {overflows} THEN {failure} ELSE {_apply(call, name, floats)} END)", types.FLOAT)
    # DuckDB fails on NaN and infinity, where Snowflake answers NaN.
    finite = _apply(call, name, f"CASE WHEN isfinite({value.sql}) THEN {value.sql} END")
    has_non_finite = _apply(call, "bool_or", f"NOT isfinite({value.sql})")
    return Value(f"(CASE WHEN {has_non_finite} THEN 'NaN'::DOUBLE ELSE {finite} END)", types.FLOAT)


@function("MEDIAN", 1, aggregate=True)
def _median(call: Call) -> Value:
    return _interpolated(call, call.arguments[0], "0.5")


@function("PERCENTILE_CONT PERCENTILE_DISC", 1, aggregate=True)
def _percentile(call: Call) -> Value:
    fraction = call.constant_number(0)
    if len(call.within_group) != 1 or not 0 <= fraction <= 1:
        raise errors.compilation(f"{call.name} needs a fraction from 0 to 1 and WITHIN GROUP (ORDER BY <one value>).")
    value = call.scope.value(call.within_group[0].this)
    descending = call.within_group[0].args.get("desc")
    if call.name == "PERCENTILE_CONT":
        return _interpolated(call, value, f"{1 - fraction if descending else fraction:f}")
    # DuckDB counts a negative fraction from the top.
    position = (f"-{fraction:f}" if fraction else "1") if descending else f"{fraction:f}"
    return Value(_apply(call, "quantile_disc", f"{value.sql}, {position}"), value.type)


def _interpolated(call: Call, value: Value, fraction: str) -> Value:
    value = operand(value, call.name)
    if value.family is Family.FLOAT:
        return Value(_apply(call, "quantile_cont", f"{value.sql}, {fraction}"), types.FLOAT)
    result = types.number(value.type.whole_digits, min(value.type.scale + _PERCENTILE_DIGITS, types.MAX_DIGITS - 1))
    # DuckDB cuts off what its argument's scale cannot hold, so it gets one digit to spare and that is rounded away.
    wider = cast(value, types.number(result.whole_digits, result.scale + 1))
    return Value(f"CAST({_apply(call, 'quantile_cont', f'{wider.sql}, {fraction}')} AS {result.duckdb})", result)


@function("OBJECT_AGG", 2, aggregate=True)
def _object_agg(call: Call) -> Value:
    """Build one object from the rows whose key and value are not NULL. A repeated key is an error."""
    if call.distinct or call.over or call.within_group:
        raise errors.not_modelled(f"{call.name} with DISTINCT, OVER or WITHIN GROUP")
    key, value = call.text(0), cast(call.arguments[1], types.VARIANT).sql
    entries = f"list(row({key}, {value})) FILTER (WHERE {key} IS NOT NULL AND {value} IS NOT NULL)"
    return Value(f"to_json(map_from_entries({entries}))", types.VARIANT)


@function("ROW_NUMBER RANK DENSE_RANK", 0, aggregate=True)
def _rank(call: Call) -> Value:
    if "ORDER BY" not in call.over:
        raise errors.compilation(f"Window function type [{call.name}] requires ORDER BY in window specification.", 2061)
    return Value(_apply(call, call.name, ""), types.COUNT)
