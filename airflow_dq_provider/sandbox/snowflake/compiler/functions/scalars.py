"""Conditional, numeric, conversion and semi-structured functions."""

from __future__ import annotations

from collections.abc import Sequence

from airflow_dq_provider.sandbox.snowflake import errors, types
from airflow_dq_provider.sandbox.snowflake.compiler.arithmetic import calculate, operand
from airflow_dq_provider.sandbox.snowflake.compiler.casts import cast, comparable, condition, unify, without_offset
from airflow_dq_provider.sandbox.snowflake.compiler.functions.calls import MANY, Call, function
from airflow_dq_provider.sandbox.snowflake.sql.compiled import NULL, Value, numeral
from airflow_dq_provider.sandbox.snowflake.types import SEMI_STRUCTURED, Family

_ZERO = numeral("0")


def choose(tests: Sequence[str], outcomes: Sequence[Value], operation: str) -> Value:
    """Compile a CASE. The last of `outcomes` is the ELSE, so there is one more of them than of `tests`."""
    *chosen, otherwise = unify(outcomes, operation)
    branches = " ".join(f"WHEN {test} THEN {outcome.sql}" for test, outcome in zip(tests, chosen, strict=True))
    return Value(f"(CASE {branches} ELSE {otherwise.sql} END)", otherwise.type)


def compare(left: Value, operator: str, right: Value) -> Value:
    left, right = comparable([left, right], operator)
    return Value(f"({left.sql} {operator} {right.sql})", types.BOOLEAN)


@function("IFF", 3)
def _iff(call: Call) -> Value:
    if call.arguments[0].family not in (Family.BOOLEAN, Family.NULL, Family.VARIANT):
        raise errors.argument_types(call.name, *(value.type for value in call.arguments))
    return choose([condition(call.arguments[0], call.name)], call.arguments[1:], call.name)


@function("COALESCE GREATEST_IGNORE_NULLS LEAST_IGNORE_NULLS", 2, MANY)
@function("IFNULL NVL", 2)
def _skipping_nulls(call: Call) -> Value:
    values = unify(call.arguments, call.name)
    name = call.name.partition("_")[0] if "_" in call.name else "coalesce"
    return Value(f"{name}({', '.join(value.sql for value in values)})", values[0].type)


@function("GREATEST LEAST", 1, MANY)
def _extreme(call: Call) -> Value:
    values = unify(call.arguments, call.name)
    known = " AND ".join(f"{value.sql} IS NOT NULL" for value in values)
    listed = ", ".join(value.sql for value in values)
    return Value(f"(CASE WHEN {known} THEN {call.name}({listed}) END)", values[0].type)


@function("NULLIF", 2)
@function("NULLIFZERO", 1)
def _null_if(call: Call) -> Value:
    value, other, *_ = *call.arguments, _ZERO
    return Value(f"(CASE WHEN {compare(value, '=', other).sql} THEN NULL ELSE {value.sql} END)", value.type)


@function("NVL2", 3)
def _nvl2(call: Call) -> Value:
    return choose([f"{call.arguments[0].sql} IS NOT NULL"], call.arguments[1:], call.name)


@function("DECODE", 3, MANY)
def _decode(call: Call) -> Value:
    subject, *rest = call.arguments
    otherwise = rest.pop() if len(rest) % 2 else NULL
    tests = [compare(subject, "IS NOT DISTINCT FROM", search).sql for search in rest[::2]]
    return choose(tests, [*rest[1::2], otherwise], call.name)


@function("EQUAL_NULL", 2)
def _equal_null(call: Call) -> Value:
    return compare(call.arguments[0], "IS NOT DISTINCT FROM", call.arguments[1])


@function("MOD", 2)
def _mod(call: Call) -> Value:
    return calculate("%", *call.arguments)


@function("ABS", 1)
def _absolute(call: Call) -> Value:
    value = operand(call.arguments[0], call.name)
    return Value(f"abs(CAST({value.sql} AS {value.type.duckdb}))", value.type)


@function("SIGN", 1)
def _sign(call: Call) -> Value:
    value = operand(call.arguments[0], call.name)
    return cast(Value(f"sign({value.sql})", types.number(1)), value.type if value.type == types.FLOAT else types.COUNT)


@function("FLOOR CEIL ROUND TRUNCATE", 1, 2)
def _round(call: Call) -> Value:
    value = operand(call.arguments[0], call.name)
    places = int(call.constant_number(1))
    name = "trunc" if call.name == "TRUNCATE" else call.name
    if value.family is Family.FLOAT:
        sql = f"({name}({value.sql} * 1e{places}) / 1e{places})" if places else f"{name}({value.sql})"
        return Value(sql, types.FLOAT)
    if places >= value.type.scale:
        return value
    result = types.number(value.type.whole_digits + 1, max(places, 0))
    if places:
        value = calculate("*", value, numeral(f"1e{places}"))
    wide = f"CAST({value.sql} AS DECIMAL({types.MAX_DIGITS},{value.type.scale}))"
    whole = Value(f"{name}({wide})", types.NUMBER)
    return cast(calculate("*", whole, numeral(f"1e{-places}")) if places else whole, result)


@function("TO_NUMBER TO_DECIMAL TO_NUMERIC TRY_TO_NUMBER TRY_TO_DECIMAL TRY_TO_NUMERIC", 1, 4)
def _to_number(call: Call) -> Value:
    if len(call.nodes) > 1 and call.arguments[1].family is Family.TEXT:
        raise errors.not_modelled(f"{call.name} with a format")
    target = types.sized_number(int(call.constant_number(1, types.MAX_DIGITS)), int(call.constant_number(2)))
    return convert(call.arguments[0], target, call.name.startswith("TRY_"))


@function("TO_DOUBLE TRY_TO_DOUBLE TO_BOOLEAN TRY_TO_BOOLEAN TO_VARIANT", 1)
def _to_simple(call: Call) -> Value:
    target = {"DOUBLE": types.FLOAT, "BOOLEAN": types.BOOLEAN, "VARIANT": types.VARIANT}[call.name.rpartition("_")[2]]
    return convert(call.arguments[0], target, call.name.startswith("TRY_"))


def convert(value: Value, target: types.Type, safe: bool) -> Value:
    if safe and value.family not in (Family.TEXT, Family.NULL, target.family):
        message = f"Function TRY_CAST cannot be used with arguments of types {value.type} and {target}"
        raise errors.compilation(message, 1065, "22023")
    return cast(value, target, safe)


@function("PARSE_JSON TRY_PARSE_JSON", 1, 2)
def _parse_json(call: Call) -> Value:
    source = call.text(0)
    parses = f"json_valid({source})" if call.name.startswith("TRY_") else f"trim({source}) <> ''"
    return Value(f"(CASE WHEN {parses} THEN json({source}) END)", types.VARIANT)


@function("TO_JSON", 1)
def _to_json(call: Call) -> Value:
    if call.arguments[0].family not in (*SEMI_STRUCTURED, Family.NULL):
        raise errors.argument_types(call.name, call.arguments[0].type)
    return Value(f"CAST(json({call.arguments[0].sql}) AS VARCHAR)", types.TEXT)


@function("TYPEOF", 1)
def _type_of(call: Call) -> Value:
    variant = cast(call.arguments[0], types.VARIANT).sql
    number = f"""CASE WHEN regexp_matches({variant}, '[eEN]') THEN 'DOUBLE'
        WHEN contains({variant}, '.') THEN 'DECIMAL' ELSE 'INTEGER' END"""
    kind = f"json_type({variant})"
    return Value(
        f"(CASE WHEN {kind} IN ('BIGINT', 'UBIGINT', 'DOUBLE') THEN {number} "
        f"ELSE replace({kind}, 'NULL', 'NULL_VALUE') END)",
        types.TEXT,
    )


@function("OBJECT_CONSTRUCT OBJECT_CONSTRUCT_KEEP_NULL", 0, MANY)
def _object(call: Call) -> Value:
    if len(call.nodes) % 2:
        raise errors.argument_types(call.name, *(value.type for value in call.arguments))
    keeps_null = call.name.endswith("NULL")
    pairs = []
    for index in range(0, len(call.nodes), 2):
        member = f"CAST({cast(call.arguments[index + 1], types.VARIANT).sql} AS VARCHAR)"
        member = f"coalesce({member}, 'null')" if keeps_null else member
        key = cast(Value(call.text(index), types.TEXT), types.VARIANT).sql
        pairs.append(f"CAST({key} AS VARCHAR) || ':' || {member}")
    return Value(f"json('{{' || concat_ws(',', {', '.join(pairs) or 'NULL'}) || '}}')", types.OBJECT)


@function("ARRAY_CONSTRUCT", 0, MANY)
def make_array(call: Call) -> Value:
    members = ", ".join(cast(value, types.VARIANT).sql for value in call.arguments)
    return Value(f"json_array({members})", types.ARRAY)


@function("ARRAY_SIZE ARRAY_LENGTH", 1, 2)
def _array_size(call: Call) -> Value:
    """Count the elements of an array, or of text that holds a JSON array. Any other value gives NULL."""
    value = call.arguments[0]
    array = f"json({value.sql})" if value.family is Family.TEXT else cast(value, types.VARIANT).sql
    return Value(f"(CASE json_type({array}) WHEN 'ARRAY' THEN json_array_length({array}) END)", types.number(20))


@function("ARRAY_TO_STRING", 2)
def _array_to_string(call: Call) -> Value:
    members = f"json_extract_string({cast(call.arguments[0], types.ARRAY).sql}, '$[*]')"
    return Value(f"array_to_string(list_transform({members}, lambda m: coalesce(m, '')), {call.text(1)})", types.TEXT)


@function("HASH", 1, MANY)
def _hash(call: Call) -> Value:
    """Hash the values. Equal values of one type get equal hashes, but the numbers differ from Snowflake's."""
    members = ", ".join(cast(without_offset(value), types.TEXT).sql for value in call.arguments)
    return Value(f"CAST(CAST(hash([{members}]) AS HUGEINT) - {2**63} AS BIGINT)", types.number(19))


def element(container: Value, key: Value) -> Value:
    """Compile `v:key`, `v['key']` or `v[0]`."""
    if container.family not in SEMI_STRUCTURED:
        raise errors.argument_types("GET", container.type, key.type)
    if key.family is Family.NUMBER:
        path = f"'$[' || CAST({key.sql} AS BIGINT) || ']'"
    elif isinstance(key.constant, str) and key.constant.isdecimal():  # In a pointer, it would also find an element.
        path = f"'$.\"{key.constant}\"'"
    else:
        path = f"'/' || replace(replace({cast(key, types.TEXT).sql}, '~', '~0'), '/', '~1')"
    return Value(f"json_extract({container.sql}, {path})", types.VARIANT)


@function("GET", 2)
def _get(call: Call) -> Value:
    return element(*call.arguments)
