"""Reads ``condition``, and refuses one that can never hold."""

from __future__ import annotations

from collections.abc import Callable
from decimal import Decimal
from typing import Any

from airflow_dq_provider.metrics import conditions
from airflow_dq_provider.metrics.catalog import METRICS
from airflow_dq_provider.metrics.conditions import OPERATORS
from airflow_dq_provider.model.assertion import (
    SENSITIVITIES,
    Assertion,
    Condition,
    MetricAssertion,
    NumberAssertion,
    RowAssertion,
    Value,
)
from airflow_dq_provider.model.errors import invalid
from airflow_dq_provider.model.names import Name
from airflow_dq_provider.model.problems import suggest
from airflow_dq_provider.model.tables import TYPE_WORDS, ColumnType, Family
from airflow_dq_provider.model.values import EXACT, as_datetime, is_whole, parse_moment, parse_number
from airflow_dq_provider.spec import shapes
from airflow_dq_provider.spec.entities import ENTITY
from airflow_dq_provider.spec.nodes import Node
from airflow_dq_provider.spec.scalars import COLUMN
from airflow_dq_provider.spec.shapes import Record, Shape, by_type, child, choice, list_of
from airflow_dq_provider.sql.regex import regex_error

_BOOLEANS = frozenset(("true", "True", "TRUE", "false", "False", "FALSE"))


def _value(node: Node, key: str) -> Value:
    if node.is_null:
        message = f"NULL equals nothing, so it cannot be a {key}. Use is_null or exclude_nulls, or quote it as text."
        raise invalid(node.location, message)
    text = shapes.text_of(node, key)
    if not node.plain:
        return Value(text, "text")
    if text in _BOOLEANS:
        return Value(text, "boolean")
    return Value(text, "text" if parse_number(text) is None else "number")


def _number(node: Node, key: str) -> Value:
    value = _value(node, key)
    if value.kind != "boolean":
        shapes.number_of(node, key)
    return value


def _limit(node: Node, key: str) -> Value:
    if isinstance(node.value, str) and node.value.count("-") + node.value.count("/") > 1:
        if parse_moment(node.value):
            return Value(node.value, "text")
        if parse_number(node.value) is None:
            raise invalid(node.location, f"{key} {node} is no date. Write YYYY-MM-DD, with HH:MM:SS if you need it.")
    return _number(node, key)


def _pattern(node: Node, key: str) -> Value:
    pattern = shapes.text_of(node, key)
    if fault := regex_error(pattern):
        raise invalid(node.location, f"the regex {node} cannot be used: {fault}.")
    return Value(pattern, "text")


_VALUE = Shape(_value, shapes.TEXT.schema)
_LIMIT = Shape(
    _limit, {"anyOf": [shapes.NUMBER.schema, {"type": ["string", "boolean"], "pattern": r"^\d{4}-\d\d-\d\d"}]}
)
_LENGTH = Shape(_number, shapes.NUMBER.schema)


def _range(values: dict[str, Any], node: Node) -> tuple[Value, Value]:
    low, high = values["min"], values["max"]
    if (low.number is None) != (high.number is None):
        raise invalid(node.location, f"min {low} and max {high} are a number and a date. Give two of one kind.")
    ends: list[Any] = [low.number, high.number]
    if low.number is None:
        ends = [as_datetime(moment) for end in (low, high) if (moment := parse_moment(end.text))]
        if bool(ends[0].tzinfo) != bool(ends[1].tzinfo):
            raise invalid(node.location, "give a UTC offset to both min and max, or to neither.")
    if ends[0] > ends[1]:
        raise invalid(child(node, "min").location, f"min {low} is above max {high}, so this can never hold. Swap them.")
    return low, high


def _variant(name: str) -> Shape:
    operator = OPERATORS[name]
    one = {"ordered": _LIMIT, "length": _LENGTH}.get(operator.subject, _VALUE)
    one = Shape(_pattern, {"type": "string"}) if name == "matches_regex" else one
    forms: dict[str, tuple[dict[str, Shape], Callable[[dict[str, Any], Node], Any]]] = {
        "nothing": ({}, lambda v, _: Condition(name)),
        "value": ({"value": one}, lambda v, _: Condition(name, (v["value"],))),
        "list": ({"value": list_of(one)}, lambda v, _: Condition(name, v["value"])),
        "range": ({"min": one, "max": one}, lambda v, node: Condition(name, _range(v, node))),
        "reference": (
            {"entity": ENTITY, "field": COLUMN},
            lambda v, _: Condition(name, reference=(v["entity"].table, Name.parse(v["field"]))),
        ),
    }
    keys, build = forms[operator.takes]
    return Record({"type": choice([name]), **keys}, ("type", *keys), {"operand": "value"}).shape(build)


SENSITIVITY = choice(SENSITIVITIES).about("How readily a learned bound fails. By default medium.")
_LEARNED = Record({"type": choice([conditions.LEARNED]), "sensitivity": SENSITIVITY}, ("type",)).shape(
    lambda values, _: Condition(conditions.LEARNED, (Value(values.get("sensitivity", "medium"), "text"),))
)
CONDITION = by_type(
    {**{name: _variant(name) for name in OPERATORS}, conditions.LEARNED: _LEARNED},
    {"not_null": "is_not_null", "null": "is_null"},
)


def _type_word(node: Node, key: str) -> str:
    written = shapes.text_of(node, key).strip()
    if ColumnType.parse(written).family is Family.UNKNOWN:
        advice = suggest(written, TYPE_WORDS) or " Use string, number, boolean, date, timestamp or a SQL type."
        raise invalid(node.location, f"unknown column type {node}.{advice}")
    return written


def _expected_schema(values: dict[str, Any], node: Node) -> dict[str, Any]:
    columns = tuple((Name.parse(column["name"]), column["type"]) for column in values["columns"])
    listed = set()
    for name, _ in columns:
        if name.stored in listed:
            raise invalid(child(node, "columns").location, f"the column '{name}' is listed twice. Remove one.")
        listed.add(name.stored)
    return {"columns": columns, "exact": values["type"] == "exact_match"}


_SCHEMA_COLUMN = Record({"name": COLUMN, "type": Shape(_type_word, {"type": "string"})}, ("name", "type")).shape()
SCHEMA_CONDITION = Record(
    {"type": choice(["exact_match", "contains"]), "columns": list_of(_SCHEMA_COLUMN)}, ("type", "columns")
).shape(_expected_schema)


def check_can_hold(assertion: Assertion) -> None:
    """Raise if the condition can never be true, such as a count below 0.

    That depends on what is measured, so it is checked once the whole entry has been read.
    """
    if not isinstance(assertion, (RowAssertion, NumberAssertion)) or assertion.condition.operator not in OPERATORS:
        return
    condition, operator = assertion.condition, OPERATORS[assertion.condition.operator]
    if isinstance(assertion, RowAssertion) and not assertion.of_length:
        if operator.on_length:
            _check_range(assertion, Condition(operator.on_length, condition.values), "a length", "length")
        return
    metric = METRICS[assertion.metric] if isinstance(assertion, MetricAssertion) else None
    subject, unit = (assertion.topic, metric.unit) if metric else ("the result", "")
    if isinstance(assertion, RowAssertion):
        subject, unit = "a length", "length"
    if operator.holds is None:
        message = f"{condition.operator} is not a condition on a number, which {subject} is. Compare it with a number."
        raise invalid(assertion.at("condition"), message)
    _check_numbers(assertion, condition, subject)
    change = isinstance(assertion, NumberAssertion) and assertion.change
    if not change and condition.operator not in conditions.NULL_TESTS:
        _check_range(assertion, condition, subject, unit)
    if condition.operator == "is_null" and (change or (metric and metric.zero_on_no_rows)):
        raise invalid(assertion.at("condition"), f"{subject} is never NULL, so this can never hold. Use equal_to.")


def _check_numbers(assertion: Assertion, condition: Condition, subject: str) -> None:
    location = assertion.at("condition.value", "condition")
    for value in condition.values:
        if value.number is None:
            raise invalid(location, f"{subject} is a number, and {value} is not.{shapes.number_advice(value.text)}")
        if value.kind != "boolean":
            shapes.number_of(Node(value.text, *location), "value")


def _check_range(assertion: Assertion, condition: Condition, subject: str, unit: str) -> None:
    if unit not in ("count", "length", "percentage") and subject != "stddev":
        return
    limits = conditions.numbers(condition)
    location = assertion.at("condition.value", "condition")
    if unit == "percentage" and any(limit > 100 for limit in limits):
        raise invalid(location, f"{subject} is a percentage and runs from 0 to 100. Give a value up to 100.")
    # It is enough to try 0, 1 and the values at and next to each limit: if any value passes, one of these does.
    whole = unit in ("count", "length")
    step = Decimal(1) if whole else Decimal("1e-9")
    near = [EXACT.add(limit, step * side) for limit in limits for side in (-1, 0, 1)]
    candidates = [Decimal(0), Decimal(1), *(value.to_integral_value() if whole else value for value in near)]
    possible = (v for v in candidates if v >= 0 and (unit != "percentage" or v <= 100) and (is_whole(v) or not whole))
    if not any(conditions.holds(condition, value) for value in possible):
        span = "from 0 to 100" if unit == "percentage" else f"a {'whole ' if whole else ''}number from 0 up"
        message = f"{subject} is {span}, so '{conditions.describe(condition)}' can never hold. Change the condition."
        raise invalid(location, message)
