"""The APPROX_* aggregates and WIDTH_BUCKET."""

from __future__ import annotations

from airflow_dq_provider.sandbox.errors import UNKNOWN_NUMBER
from airflow_dq_provider.sandbox.snowflake import errors, types
from airflow_dq_provider.sandbox.snowflake.compiler.arithmetic import operand
from airflow_dq_provider.sandbox.snowflake.compiler.casts import cast
from airflow_dq_provider.sandbox.snowflake.compiler.functions.calls import FUNCTIONS, MANY, Call, function
from airflow_dq_provider.sandbox.snowflake.sql.compiled import Value


@function("APPROX_COUNT_DISTINCT HLL", 1, MANY, aggregate=True)
def _estimate_distinct(call: Call) -> Value:
    exact = FUNCTIONS["COUNT"](Call("COUNT", call.nodes, call.scope, distinct=True, over=call.over)).sql
    # Assumption.ESTIMATES_ERR. DuckDB's own estimate is ten times as far off as Snowflake's.
    return Value(f"(CASE WHEN {exact} > 1000 THEN {exact} + {exact} * 15 // 1000 ELSE {exact} END)", types.COUNT)


@function("APPROX_PERCENTILE", 2, aggregate=True)
def _estimate_percentile(call: Call) -> Value:
    fraction = call.constant_number(1)
    if not 0 <= fraction <= 1:
        raise errors.compilation(f"{call.name} needs a fraction from 0 to 1.")
    value = cast(operand(call.arguments[0], call.name), types.FLOAT)
    return Value(f"(quantile_cont({value.sql}, {fraction:f}){call.over})", types.FLOAT)


@function("APPROX_TOP_K", 1, 3, aggregate=True)
def _most_frequent(call: Call) -> Value:
    """Compile to an array of [value, count] pairs, the most frequent first."""
    counts = f"histogram(CAST({cast(call.arguments[0], types.VARIANT).sql} AS VARCHAR)){call.over}"
    ranked = f"list_sort(list_transform(map_entries({counts}), e -> {{n: -CAST(e.value AS BIGINT), v: e.key}}))"
    top = f"list_slice({ranked}, 1, {int(call.constant_number(1, 1))})"
    pairs = f"to_json(list_transform({top}, e -> json_array(CAST(e.v AS JSON), -e.n)))"
    return Value(f"coalesce({pairs}, CAST('[]' AS JSON))", types.ARRAY)


@function("WIDTH_BUCKET", 4)
def _bucket(call: Call) -> Value:
    value, low, high, count = (cast(operand(one, call.name), types.FLOAT).sql for one in call.arguments)
    return Value(
        f"CAST(CASE WHEN {low} >= {high} OR {count} < 1 "
        f"THEN sf_fail({UNKNOWN_NUMBER}, '22023', 'WIDTH_BUCKET needs a range that rises, and a bucket') "
        f"WHEN {value} < {low} THEN 0 WHEN {value} >= {high} THEN {count} + 1 "
        f"ELSE floor(({value} - {low}) * {count} / ({high} - {low})) + 1 END AS BIGINT)",
        types.COUNT,
    )
