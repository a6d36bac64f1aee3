"""Reads ``condition``."""

from __future__ import annotations

import re
from collections.abc import Callable
from decimal import Decimal
from typing import Any

from airflow_dq_provider.metrics import conditions
from airflow_dq_provider.metrics.conditions import OPERATORS
from airflow_dq_provider.model.bounds import SENSITIVITIES, Condition, Referenced
from airflow_dq_provider.model.errors import invalid
from airflow_dq_provider.model.slices import Value
from airflow_dq_provider.model.values import as_datetime, parse_moment, parse_number
from airflow_dq_provider.spec import shapes
from airflow_dq_provider.spec.entities import ENTITY
from airflow_dq_provider.spec.nodes import Node
from airflow_dq_provider.spec.scalars import FIELD, names_of
from airflow_dq_provider.spec.shapes import Record, Shape, by_type, child, choice, list_of
from airflow_dq_provider.spec.spellings import with_condition_advice
from airflow_dq_provider.sql.regex import regex_error

_BOOLEANS = frozenset(("true", "True", "TRUE", "false", "False", "FALSE"))
_TIME_OF_DAY = re.compile(r"([01]\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d{1,9})?)?", re.ASCII)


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
    if isinstance(node.value, str) and re.fullmatch(r"\d+:[\d:.]+", node.value):
        if not _TIME_OF_DAY.fullmatch(node.value):
            raise invalid(node.location, f"{key} {node} is not a time of day. Write HH:MM or HH:MM:SS, up to 23:59:59.")
        return Value(node.value, "text")
    if isinstance(node.value, str) and node.value.count("-") + node.value.count("/") > 1:
        if parse_moment(node.value):
            return Value(node.value, "text")
        if parse_number(node.value) is None:
            raise invalid(node.location, f"{key} {node} is not a date. Write YYYY-MM-DD, with HH:MM:SS if you need it.")
    return _number(node, key)


def _step(node: Node, key: str) -> Value:
    if shapes.number_of(node, key) <= 0:
        raise invalid(node.location, f"multiple_of takes a number above 0, and this is {node}. Give one, such as 0.05.")
    return _value(node, key)


def _pattern(node: Node, key: str) -> Value:
    pattern = shapes.text_of(node, key)
    if fault := regex_error(pattern):
        raise invalid(node.location, f"the regex {node} cannot be used: {fault}.")
    return Value(pattern, "text")


VALUE = Shape(_value, shapes.TEXT.schema)
_LIMIT = Shape(
    _limit, {"anyOf": [shapes.NUMBER.schema, {"type": ["string", "boolean"], "pattern": r"^(\d{4}-\d\d-|\d\d:)\d\d"}]}
)
_LENGTH = Shape(_number, shapes.NUMBER.schema)


def _kind_of_limit(limit: Value) -> str:
    return "number" if limit.number is not None else "time of day" if _TIME_OF_DAY.fullmatch(limit.text) else "date"


def _range(values: dict[str, Any], node: Node) -> tuple[Value, Value]:
    low, high = values["min"], values["max"]
    kinds = [kind for kind in ("number", "date", "time of day") if kind in map(_kind_of_limit, (low, high))]
    if len(kinds) > 1:
        raise invalid(
            node.location, f"min {low} and max {high} are a {' and a '.join(kinds)}. Give both the same type."
        )
    ends: list[Any] = [low.number, high.number]
    if kinds == ["time of day"]:
        ends = [[Decimal(part) for part in f"{end.text}:0".split(":")[:3]] for end in (low, high)]
    elif kinds == ["date"]:
        ends = [as_datetime(moment) for end in (low, high) if (moment := parse_moment(end.text))]
        if bool(ends[0].tzinfo) != bool(ends[1].tzinfo):
            raise invalid(node.location, "give a UTC offset to both min and max, or to neither.")
    if ends[0] > ends[1]:
        raise invalid(child(node, "min").location, f"min {low} is above max {high}, so this can never hold. Swap them.")
    if ends[0] == ends[1] and "exclude" in values:
        raise invalid(
            node.location, f"min and max are both {low}, so 'exclude' leaves nothing between them. Remove it."
        )
    return low, high


def _between(name: str, values: dict[str, Any], node: Node) -> Condition:
    return Condition(conditions.range_operator(name, values.get("exclude")), _range(values, node))


_EXCLUDE = choice(conditions.EXCLUDED_ENDS).about("The ends that lie outside the range. By default neither does.")
_KEY_ADVICE = {"values": "Write 'value'.", "to": "Write 'entity'.", "fields": "Write 'field'."}


def _variant(name: str) -> Shape:
    operator = OPERATORS[name]
    one = {"ordered": _LIMIT, "length": _LENGTH, "number": Shape(_step, shapes.NUMBER.schema)}.get(
        operator.subject, VALUE
    )
    one = Shape(_pattern, {"type": "string"}) if name in conditions.REGEX_TESTS else one
    forms: dict[str, tuple[dict[str, Shape], Callable[[dict[str, Any], Node], Any]]] = {
        "nothing": ({}, lambda v, _: Condition(name)),
        "value": ({"value": one}, lambda v, _: Condition(name, (v["value"],))),
        "list": ({"value": list_of(one)}, lambda v, _: Condition(name, v["value"])),
        "range": ({"min": one, "max": one}, lambda v, node: Condition(name, _range(v, node))),
        "reference": (
            {"entity": ENTITY, "field": FIELD},
            lambda v, _: Condition(name, reference=Referenced(v["entity"].table, names_of(v["field"]))),
        ),
    }
    keys, build = forms[operator.takes]
    required = ("type", *keys)
    if operator.takes == "range" and not operator.on_length:
        keys, build = {**keys, "exclude": _EXCLUDE}, lambda v, node: _between(name, v, node)
    return Record({"type": choice([name]), **keys}, required, {"operand": "value"}, advice=_KEY_ADVICE).shape(build)


SENSITIVITY = choice(SENSITIVITIES).about("How readily a learned bound fails. By default medium.")
_LEARNED = Record({"type": choice([conditions.LEARNED]), "sensitivity": SENSITIVITY}, ("type",)).shape(
    lambda values, _: Condition(conditions.LEARNED, (Value(values.get("sensitivity", "medium"), "text"),))
)
_VARIANTS = {name: _variant(name) for name, row in OPERATORS.items() if not row.excluded}
_VARIANTS[conditions.LEARNED] = _LEARNED
CONDITION = by_type(_VARIANTS, with_condition_advice(choice(_VARIANTS, {"not_null": "is_not_null", "null": "is_null"})))
