"""Dates and times."""

from __future__ import annotations

import re
from collections.abc import Callable

import pendulum
from sqlglot import exp

from airflow_dq_provider.sandbox.snowflake import errors, types
from airflow_dq_provider.sandbox.snowflake.compiler.casts import cast, numeric
from airflow_dq_provider.sandbox.snowflake.compiler.context import Scope
from airflow_dq_provider.sandbox.snowflake.compiler.functions.calls import Call, function
from airflow_dq_provider.sandbox.snowflake.sql.compiled import Value, text
from airflow_dq_provider.sandbox.snowflake.types import INSTANTS, TEMPORAL, Family, Type

_SPELLINGS = {
    "year": "y yy yyy yyyy yr years yrs",
    "quarter": "q qtr qtrs quarters",
    "month": "mm mon mons months",
    "week": "w wk weeks weekofyear woy wy weekiso",
    "day": "d dd days dayofmonth",
    "hour": "h hh hr hours hrs",
    "minute": "m mi min minutes mins",
    "second": "s sec seconds secs",
    "millisecond": "ms msec milliseconds",
    "microsecond": "us usec microseconds",
    "nanosecond": "ns nsec nanosec nsecond nanoseconds",
    "dayofweek": "weekday dow dw",
    "isodow": "dayofweekiso weekday_iso dow_iso dw_iso",
    "dayofyear": "yearday doy dy",
    "epoch_second": "epoch epoch_seconds",
    "epoch_millisecond": "epoch_milliseconds",
    "epoch_microsecond": "epoch_microseconds",
    "epoch_nanosecond": "epoch_nanoseconds",
}
_PARTS = {spelling: part for part, others in _SPELLINGS.items() for spelling in (part, *others.split())}
_CALENDAR_UNITS = ("year", "quarter", "month", "week", "day")
_UNITS = (*_CALENDAR_UNITS, "hour", "minute", "second", "millisecond", "microsecond")
_EPOCH_MICROSECONDS = {"epoch_second": 10**6, "epoch_millisecond": 10**3}


def part_named(name: str) -> str:
    if name.lower() not in _PARTS:
        raise errors.compilation(f"['{name}'] is not a valid date/time component.", 2151, "22023")
    return _PARTS[name.lower()]


def _unit(name: str) -> str:
    if part_named(name) not in _UNITS:
        raise errors.not_modelled(f"{name} as a unit of time")
    return part_named(name)


def _as_date_or_time(value: Value, operation: str) -> Value:
    if value.family in TEMPORAL or value.family is Family.TIME:
        return value
    if value.family in (Family.TEXT, Family.VARIANT, Family.NULL):
        return cast(value, types.NTZ)
    raise errors.argument_types(operation, value.type)


def _on_wall_clock(value: Value, change: Callable[[str], str]) -> Value:
    """Apply `change` to the local date and time: at its own offset for a TZ, and in the session's zone for an LTZ."""
    if value.family is Family.TZ:
        return Value(f"sf_tz_with_wall({value.sql}, {change(f'sf_tz_wall({value.sql})')})", types.TZ)
    return Value(f"CAST({change(value.sql)} AS {value.type.duckdb})", value.type)


def _microseconds(value: Value) -> str:
    """Return SQL for the microseconds since 1970. A DATE or a TIMESTAMP_NTZ is read as UTC."""
    return f"sf_tz_micros({value.sql})" if value.family is Family.TZ else f"epoch_us({value.sql})"


def date_part(name: str, value: Value) -> Value:
    part = part_named(name)
    if value.family is Family.TEXT:
        raise errors.compilation(f"Function EXTRACT does not support {value.type} argument type", 2016, "22000")
    value = _as_date_or_time(value, "EXTRACT")
    if part == "epoch_nanosecond":
        return Value(f"(CAST({_microseconds(value)} AS HUGEINT) * 1000)", types.NUMBER)
    if part == "epoch_microsecond":
        return Value(_microseconds(value), types.COUNT)
    if size := _EPOCH_MICROSECONDS.get(part):  # Shifted, so that times before 1970 round down too.
        return Value(f"(({_microseconds(value)} + {types.TZ_BIAS}) // {size} - {types.TZ_BIAS // size})", types.COUNT)
    wall = f"sf_tz_wall({value.sql})" if value.family is Family.TZ else value.sql
    if part == "nanosecond":
        return Value(f"(date_part('microsecond', {wall}) % 1000000 * 1000)", types.number(9))
    return Value(f"date_part('{part}', {wall})", types.number(9))


@function("DATE_PART", 2)
def _date_part(call: Call) -> Value:
    return date_part(call.nodes[0].name, call.scope.value(call.nodes[1]))


@function("YEAR QUARTER MONTH WEEK DAY DAYOFMONTH DAYOFWEEK DAYOFWEEKISO DAYOFYEAR HOUR MINUTE SECOND", 1)
def _named_part(call: Call) -> Value:
    return date_part(call.name, call.arguments[0])


def add(unit_name: str, amount: Value, value: Value) -> Value:
    unit, value = _unit(unit_name), _as_date_or_time(value, "DATEADD")
    if value.family is Family.DATE and unit not in _CALENDAR_UNITS:
        value = cast(value, types.NTZ)
    count = cast(numeric(amount, "DATEADD"), types.COUNT).sql
    return _on_wall_clock(value, lambda clock: f"({clock} + INTERVAL '1 {unit}' * CAST({count} AS BIGINT))")


@function("DATEADD TIMEADD TIMESTAMPADD", 3)
def _date_add(call: Call) -> Value:
    return add(call.nodes[0].name, call.scope.value(call.nodes[1]), call.scope.value(call.nodes[2]))


def add_interval(value: Value, interval: exp.Expr, sign: int, scope: Scope) -> Value:
    for piece in f"{interval.name} {interval.text('unit')}".split(","):
        amount, unit, *_ = *piece.split(), "second", ""
        if not amount.lstrip("+-").isdecimal():
            raise errors.compilation(f"Invalid interval literal '{interval.name}'.")
        value = add(unit, scope.value(exp.Literal.number(sign * int(amount))), value)
    return value


@function("DATEDIFF TIMEDIFF TIMESTAMPDIFF", 3)
def _date_diff(call: Call) -> Value:
    """Count the unit boundaries crossed, as Snowflake does: from 23:59 to 00:01 is one day."""
    unit = _unit(call.nodes[0].name)
    ends = [_as_date_or_time(call.scope.value(node), call.name) for node in call.nodes[1:]]
    if ends[0].family is Family.TIME:
        clocks = [cast(end, types.TIME).sql for end in ends]
    elif unit not in _CALENDAR_UNITS and any(end.family in INSTANTS for end in ends):
        clocks = [f"make_timestamp(epoch_us({cast(end, types.LTZ).sql}))" for end in ends]
    else:
        clocks = [cast(end, types.NTZ).sql for end in ends]
    start, end = (f"date_trunc('week', {clock})" for clock in clocks) if unit == "week" else clocks
    return Value(f"date_diff('{unit}', {start}, {end})", types.COUNT)


@function("DATE_TRUNC", 2)
def _date_trunc(call: Call) -> Value:
    unit, value = _unit(call.nodes[0].name), _as_date_or_time(call.scope.value(call.nodes[1]), call.name)
    return _on_wall_clock(value, lambda clock: f"date_trunc('{unit}', {clock})")


@function("CONVERT_TIMEZONE", 2, 3)
def _convert_timezone(call: Call) -> Value:
    *zones, value = call.arguments
    for zone in zones:
        if zone.constant is not None and zone.constant not in pendulum.timezones():
            raise errors.SqlError(f"Unknown timezone: '{zone.constant}'", 100098, "22000")
    if len(zones) == 2:
        wall = cast(value, types.NTZ).sql
        return Value(f"timezone({call.text(1)}, timezone({call.text(0)}, {wall}))", types.NTZ)
    instant = cast(value, types.LTZ).sql
    return Value(f"sf_tz({instant}, timezone({call.text(0)}, {instant}))", types.TZ)


_TARGETS = {
    "DATE": types.DATE,
    "TIME": types.TIME,
    "TIMESTAMP": types.NTZ,
    "TIMESTAMP_NTZ": types.NTZ,
    "TIMESTAMP_LTZ": types.LTZ,
    "TIMESTAMP_TZ": types.TZ,
}


@function(" ".join(f"TO_{name} TRY_TO_{name}" for name in _TARGETS), 1, 2)
def _to_date_or_time(call: Call) -> Value:
    target, safe = _TARGETS[call.name.partition("TO_")[2]], call.name.startswith("TRY_")
    value = call.arguments[0]
    if value.family is Family.NUMBER and target.family in types.TIMESTAMPS:
        return _from_epoch(value, int(call.constant_number(1)), target)
    date_format = call.constant_text(1, "AUTO")
    if date_format.upper() == "AUTO":
        return cast(value, target, safe)
    parsed = f"{'try_' if safe else ''}strptime({call.text(0)}, {_strftime_format(date_format)})"
    return cast(Value(parsed, types.LTZ if "TZH" in date_format.upper() else types.NTZ), target)


def _from_epoch(value: Value, scale: int, target: Type) -> Value:
    wide = f"CAST({value.sql} AS DECIMAL(38,{value.type.scale}))"
    microseconds = f"CAST({wide} * {10 ** (6 - scale) if scale <= 6 else f'{10.0 ** (6 - scale):f}'} AS BIGINT)"
    if target.family is Family.NTZ:
        return Value(f"make_timestamp({microseconds})", types.NTZ)
    return cast(Value(f"make_timestamptz({microseconds})", types.LTZ), target)


@function("TO_CHAR TO_VARCHAR", 1, 2)
def _to_char(call: Call) -> Value:
    value = call.arguments[0]
    if len(call.nodes) == 1:
        return cast(value, types.TEXT)
    date_format = call.constant_text(1)
    if value.family not in TEMPORAL or "TZ" in date_format.upper():
        raise errors.not_modelled(f"{call.name} of a {value.type.bare_name} with the format {date_format}")
    return Value(f"strftime({cast(value, types.NTZ).sql}, {_strftime_format(date_format)})", types.TEXT)


def _strftime_format(date_format: str) -> str:
    return text(
        _FORMAT_ELEMENT.sub(lambda found: _ELEMENTS.get(found[0].upper()) or found[0].strip('"'), date_format)
    ).sql


_ELEMENTS = {
    "TZH:TZM": "%z",
    "TZHTZM": "%z",
    "YYYY": "%Y",
    "YY": "%y",
    "MMMM": "%B",
    "MON": "%b",
    "MM": "%m",
    "DD": "%d",
    "DY": "%a",
    "HH24": "%H",
    "HH12": "%I",
    "HH": "%H",
    "AM": "%p",
    "PM": "%p",
    "MI": "%M",
    "SS": "%S",
    "FF3": "%g",
    "FF6": "%f",
    "FF9": "%n",
    "FF": "%n",
    "%": "%%",
}
_FORMAT_ELEMENT = re.compile("|".join(['"[^"]*"', *_ELEMENTS]), re.IGNORECASE)
