"""Conversions between types: those that a query asks for, and those that Snowflake makes by itself."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache, reduce

from sqlglot import exp

from airflow_dq_provider.sandbox.snowflake import errors, types
from airflow_dq_provider.sandbox.snowflake.compiler.collations import sort_key, text_type
from airflow_dq_provider.sandbox.snowflake.sql.compiled import Value, numeral
from airflow_dq_provider.sandbox.snowflake.tokens import Reader
from airflow_dq_provider.sandbox.snowflake.types import NUMERIC, SEMI_STRUCTURED, TEMPORAL, Family, Type

_NUMERAL = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)", re.ASCII)
_TEXT_AS_NUMBER = types.number(13, 5)
_MILLISECONDS = "'%Y-%m-%d %H:%M:%S.%g'"
# Values of two families in one row of this table are converted to the later family.
_PRECEDENCE = (
    (Family.TEXT, Family.NUMBER, Family.FLOAT),
    (Family.TEXT, Family.NUMBER, Family.BOOLEAN),
    (Family.TEXT, Family.DATE, Family.NTZ, Family.LTZ, Family.TZ),
    (Family.TEXT, Family.TIME),
)


def type_of(node: exp.Expr) -> Type:
    return _named_type(node.this, tuple(size.name for size in node.expressions))


@lru_cache(maxsize=1024)
def _named_type(kind: exp.DType, sizes: tuple[str, ...]) -> Type:
    reader = Reader.of(kind.value + (f"({','.join(sizes)})" if sizes else ""))
    type_ = types.read_type(reader)
    reader.finish()
    return type_


def cast(value: Value, target: Type, safe: bool = False) -> Value:
    """Compile CAST, or TRY_CAST if `safe` is true. Text keeps its collation."""
    if value.type.collation and target.family is Family.TEXT and not target.collation:
        target = replace(target, collation=value.type.collation)
    if value.family is Family.NULL:
        return value if target.family is Family.NULL else Value(f"CAST(NULL AS {target.duckdb})", target)
    if _fits(value.type, target):
        return value._replace(type=target)
    if value.family is Family.VARIANT and target.family not in SEMI_STRUCTURED:
        return cast(Value(f"({value.sql} ->> '$')", types.TEXT), target, safe)
    sql = _CONVERTERS[target.family](value, target, safe)
    if sql is None:
        raise errors.compilation(f"invalid type [CAST({value.type} AS {target})] for a conversion", 1007, "22023")
    return Value(sql, target)


def _fits(source: Type, target: Type) -> bool:
    return source.family is target.family and source.scale == target.scale and source.precision <= target.precision


def assign(value: Value, target: Type, column: str) -> Value:
    """Convert a value for storing in a column. This allows fewer conversions than CAST does."""
    if target.family in SEMI_STRUCTURED:
        allowed = value.family in SEMI_STRUCTURED or value.family is Family.NULL
    else:
        allowed = _common_family(value.family, target.family) is not None
    if not allowed:
        raise errors.compilation(
            f"Expression type does not match column data type, expecting {target} but got {value.type} "
            f"for column {column}",
            2023,
            "22000",
        )
    return cast(value, target)


def common_type(values: Sequence[Value], operation: str) -> Type:
    """Return the type that all the values are converted to, as in COALESCE, UNION or a comparison."""
    family = Family.NULL
    for value in values:
        common = _common_family(family, value.family)
        if common is None:
            raise errors.argument_types(operation, *dict.fromkeys(value.type for value in values))
        family = common
    if family is Family.NUMBER:
        numbers = [numeric(value, operation).type for value in values]
        return types.FLOAT if types.FLOAT in numbers else reduce(_widest, numbers)
    return text_type(values) if family is Family.TEXT else Type(family)


def _widest(left: Type, right: Type) -> Type:
    return types.number(max(left.whole_digits, right.whole_digits), max(left.scale, right.scale))


def _common_family(left: Family, right: Family) -> Family | None:
    if left is right:
        return left
    for weakest in (Family.NULL, Family.VARIANT):
        if weakest in (left, right):
            return right if left is weakest else left
    chain = next((chain for chain in _PRECEDENCE if left in chain and right in chain), None)
    return max(left, right, key=chain.index) if chain else None


def unify(values: Sequence[Value], operation: str) -> list[Value]:
    target = common_type(values, operation)
    return [cast(value, target) for value in values]


def comparable(values: Sequence[Value], operation: str) -> list[Value]:
    """Convert values for a comparison. No number is rounded, and a TIMESTAMP_TZ loses its offset."""
    target = common_type(values, operation)
    if target.family is Family.NUMBER:
        # Assumption.COMPARISON_OVERFLOWS. Left to itself, DuckDB would round the side with the larger scale.
        return [cast(numeric(value, operation), target) for value in values]
    return [comparison_key(cast(value, types.LTZ if target == types.TZ else target)) for value in values]


def without_offset(value: Value) -> Value:
    """Return a TIMESTAMP_TZ as its instant, and any other value as it is."""
    return cast(value, types.LTZ) if value.family is Family.TZ else value


def comparison_key(value: Value) -> Value:
    """Return what to group or sort by: values with one instant, or that a collation takes for equal, have one key."""
    if value.type.collation:
        return Value(sort_key(value.sql, value.type.collation), types.TEXT)
    return without_offset(value)


def numeric(value: Value, operation: str) -> Value:
    """Convert a value to a NUMBER or a FLOAT."""
    if value.family in NUMERIC:
        return value
    if value.family is Family.NULL:
        return cast(value, types.number(1))
    if isinstance(value.constant, str) and _NUMERAL.fullmatch(value.constant):
        return numeral(value.constant)
    if value.family is Family.TEXT:
        return cast(value, _TEXT_AS_NUMBER)
    if value.family is Family.VARIANT:
        return cast(value, types.FLOAT)
    raise errors.argument_types(operation, value.type)


def condition(value: Value, operation: str) -> str:
    if _common_family(value.family, Family.BOOLEAN) is None:
        raise errors.argument_types(operation, value.type)
    return cast(value, types.BOOLEAN).sql


def predicate(value: Value) -> str:
    """Return the SQL of a WHERE, HAVING or ON condition. It must be a BOOLEAN, a VARIANT or NULL."""
    if value.family not in (Family.BOOLEAN, Family.NULL, Family.VARIANT):
        raise errors.compilation(f"Invalid data type [{value.type}] for predicate", 1020)
    return cast(value, types.BOOLEAN).sql


def _to_number(value: Value, target: Type, safe: bool) -> str | None:
    converted = f"{'TRY_' if safe else ''}CAST({value.sql} AS {target.duckdb})"
    if value.family is Family.TEXT:
        test = "sf_float_text" if target.family is Family.FLOAT else "sf_numeral"
        otherwise = "NULL" if safe else f"sf_not_numeric({value.sql})"
        return f"(CASE WHEN NOT {test}({value.sql}) THEN {otherwise} ELSE {converted} END)"
    allowed = value.family in NUMERIC or (value.family is Family.BOOLEAN and target.family is Family.NUMBER)
    return converted if allowed else None


def _to_text(value: Value, target: Type, safe: bool) -> str:
    sql = {
        Family.TEXT: "{0}",
        Family.FLOAT: r"replace(regexp_replace(CAST({0} AS VARCHAR), '\.0$', ''), 'nan', 'NaN')",
        Family.BINARY: "hex({0})",
        Family.NTZ: f"strftime({{0}}, {_MILLISECONDS})",
        Family.LTZ: f"(strftime({{0}}, {_MILLISECONDS}) || ' ' || sf_offset_text(date_part('timezone', {{0}}) // 60))",
        Family.TZ: f"(strftime(sf_tz_wall({{0}}), {_MILLISECONDS}) || ' ' || sf_offset_text(sf_tz_minutes({{0}})))",
    }.get(value.family, "CAST({0} AS VARCHAR)")
    sql = sql.format(value.sql)
    if target.precision >= types.MAX_LENGTH:
        return sql
    fitted = f"sf_fit({sql}, {target.precision})"
    return f"(CASE WHEN length({sql}) <= {target.precision} THEN {sql} END)" if safe else fitted


def _to_boolean(value: Value, target: Type, safe: bool) -> str | None:
    if value.family is Family.TEXT:
        return f"sf_{'try_' if safe else ''}boolean({value.sql})"
    if value.family is Family.FLOAT:
        return f"sf_float_boolean({value.sql})"
    return f"({value.sql} <> 0)" if value.family is Family.NUMBER else None


def _to_date_or_time(value: Value, target: Type, safe: bool) -> str | None:
    """Convert to a date, time or timestamp. A value without a zone is read in the session's zone."""
    if value.family is Family.TEXT:
        source = f"sf_time_text({value.sql})"
    elif value.family is Family.TZ:
        instant = f"make_timestamptz(sf_tz_micros({value.sql}))"
        source = instant if target.family is Family.LTZ else f"sf_tz_wall({value.sql})"
    elif value.family is Family.LTZ and target.family is Family.TIME:
        source = f"CAST({value.sql} AS TIMESTAMP)"
    elif value.family in TEMPORAL:
        source = value.sql
    else:
        return None
    convert = "TRY_CAST" if safe else "CAST"
    if target.family is Family.TZ:
        return f"sf_tz({convert}({source} AS TIMESTAMPTZ), {convert}({source} AS TIMESTAMP))"
    return f"{convert}({source} AS {target.duckdb})"


def _to_variant(value: Value, target: Type, safe: bool) -> str | None:
    if value.family in SEMI_STRUCTURED:
        return value.sql
    if target.family is not Family.VARIANT:
        return None
    is_native = value.family in NUMERIC or value.family is Family.BOOLEAN
    sql = value.sql if is_native else cast(value, types.TEXT).sql
    return f"(CASE WHEN {value.sql} IS NOT NULL THEN to_json({sql}) END)"


def _to_binary(value: Value, target: Type, safe: bool) -> str | None:
    return f"{'TRY' if safe else ''}(unhex({value.sql}))" if value.family is Family.TEXT else None


_CONVERTERS: dict[Family, Callable[[Value, Type, bool], str | None]] = {
    **dict.fromkeys(NUMERIC, _to_number),
    **dict.fromkeys((*TEMPORAL, Family.TIME), _to_date_or_time),
    **dict.fromkeys(SEMI_STRUCTURED, _to_variant),
    Family.TEXT: _to_text,
    Family.BOOLEAN: _to_boolean,
    Family.BINARY: _to_binary,
}
