"""Writes an assertion's rule as a Snowflake expectation that passes and fails the same results as we do."""

from __future__ import annotations

from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal
from functools import lru_cache

from airflow_dq_provider.dmf.compile.dialect import DMF_DIALECT
from airflow_dq_provider.dmf.compile.encoding import NO_DATA, Encoding
from airflow_dq_provider.metrics import conditions
from airflow_dq_provider.metrics.rule import Rule
from airflow_dq_provider.metrics.scope import Operand
from airflow_dq_provider.model.bounds import Condition
from airflow_dq_provider.model.result import Status
from airflow_dq_provider.model.slices import Value
from airflow_dq_provider.model.tables import ColumnType
from airflow_dq_provider.model.values import is_whole
from airflow_dq_provider.sql import quoting

_NONE_BLOCKS = Condition("less_than_or_equal_to", (Value("0"),))
_ROUNDINGS = {
    "greater_than": (ROUND_FLOOR,),
    "greater_than_or_equal_to": (ROUND_CEILING,),
    "less_than": (ROUND_CEILING,),
    "less_than_or_equal_to": (ROUND_FLOOR,),
    **{
        name: (
            ROUND_FLOOR if "min" in row.excluded else ROUND_CEILING,
            ROUND_CEILING if "max" in row.excluded else ROUND_FLOOR,
        )
        for name, row in conditions.OPERATORS.items()
        if row.takes == "range" and row.holds
    },
}


def expectation(rule: Rule, encoding: Encoding, subject: str = "VALUE") -> str:
    """Return an expression that is true exactly when ``judge`` would pass the encoded value, or only warn of it.

    It uses only the few operators that Snowflake allows in an expectation.
    """
    if encoding is Encoding.GROUPS:
        return _expectation(_NONE_BLOCKS, False, rule.on_no_data, encoding, subject)
    return _expectation(rule.condition, bool(rule.change), rule.on_no_data, encoding, subject)


@lru_cache(maxsize=4096)
def _expectation(condition: Condition, of_change: bool, on_no_data: Status, encoding: Encoding, subject: str) -> str:
    if of_change or condition.operator in (conditions.LEARNED, conditions.ANYTHING):
        # Snowflake knows no baseline. The expectation is still needed, to mark the association as one that we use.
        return _always_true(subject)
    if condition.operator == conditions.EXPECTATION:
        return condition.values[0].text
    operator, numbers = condition.operator, list(map(encoding.of_threshold, conditions.numbers(condition)))
    if encoding is not Encoding.PLAIN:
        operator, numbers = _on_integers(operator, numbers)
    limits = list(map(quoting.number, numbers))
    encoded = Condition(operator, tuple(map(Value, limits)))
    test = _comparison(operator, subject, limits)
    for marker in encoding.markers:
        should_pass = marker == NO_DATA and on_no_data is Status.PASS
        if conditions.holds(encoded, Decimal(marker)) != should_pass:
            joined = f"OR {subject} = {marker}" if should_pass else f"AND {subject} <> {marker}"
            test = f"({test}) {joined}" if " OR " in test else f"{test} {joined}"
    return test


def _on_integers(operator: str, limits: list[Decimal]) -> tuple[str, list[Decimal]]:
    """Return the same condition with whole limits. Comparing a 38-digit marker with a fraction would overflow."""
    if operator in _ROUNDINGS:
        return operator, [limit.to_integral_value(way) for limit, way in zip(limits, _ROUNDINGS[operator], strict=True)]
    whole = list(filter(is_whole, limits))
    if limits and not whole:
        return "is_null" if operator in ("equal_to", "in") else "is_not_null", []
    return operator, whole


def _always_true(subject: str) -> str:
    return f"{subject} >= 0 OR {subject} < 0"


def _comparison(operator: str, subject: str, limits: list[str]) -> str:
    spelt_out = {
        "in": " OR ".join(f"{subject} = {limit}" for limit in limits),
        "not_in": " AND ".join(f"{subject} <> {limit}" for limit in limits),
        "is_true": f"{subject} <> 0",
        "is_false": f"{subject} = 0",
        "is_null": f"{subject} > 0 AND {subject} < 0",
        "is_not_null": _always_true(subject),
    }
    return spelt_out.get(operator) or conditions.OPERATORS[operator].test(
        DMF_DIALECT, Operand(subject, ColumnType("NUMBER")), limits
    )
