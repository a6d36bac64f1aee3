"""Soda's thresholds as our conditions."""

from __future__ import annotations

import re
from decimal import Decimal
from typing import Any, NamedTuple

from airflow_dq_provider.spec.bounds import warn_matters
from airflow_dq_provider.spec.importers.base import NotSupportedError
from airflow_dq_provider.sql import quoting

Keys = dict[str, Any]
"""An entry of our language, or a part of one such as a condition."""

ZERO: Keys = {"type": "equal_to", "value": 0}
_OPERATORS = {
    "=": "equal_to",
    "<>": "not_equal_to",
    "<": "less_than",
    ">=": "greater_than_or_equal_to",
    ">": "greater_than",
    "<=": "less_than_or_equal_to",
}
_SYMBOLS = {name: symbol for symbol, name in _OPERATORS.items()}
_PAIRS = (
    ("equal_to", "not_equal_to"),
    ("less_than", "greater_than_or_equal_to"),
    ("greater_than", "less_than_or_equal_to"),
    ("between", "not_between"),
)
_OPPOSITES = dict(_PAIRS) | {second: first for first, second in _PAIRS}
_VALUE = r"((?:\d+[dhm])+\d*|[+-]?(?:\d+\.?\d*|\.\d+))\s*%?"
_COMPARISON = re.compile(rf"(<=|>=|<>|!=|=|<|>)\s*{_VALUE}")
_RANGE = re.compile(rf"(not\s+)?between\s+([(\[]?)\s*{_VALUE}\s+and\s+{_VALUE}\s*([)\]]?)")
_SECONDS = {"d": 86400, "h": 3600, "m": 60}


class Bounds(NamedTuple):
    """What must hold for a check not to fail, and for it not to warn. At least one of them is given."""

    fail: Keys | None = None
    warn: Keys | None = None
    of_change: bool = False
    """Whether they bound a change, which unlike a count may be negative."""

    def on_number(self, unit: str = "") -> Keys:
        """Return the keys of an assertion that measures one number, which may be a count or a percentage."""
        if self.fail is None:
            return {"condition": self.warn, "severity": "warn"}
        if self.warn is None or not warn_matters(self.fail, self.warn, "" if self.of_change else unit):
            return {"condition": self.fail}
        return {"condition": self.fail, "warn": {"condition": self.warn}}

    def on_rows(self, *, percent: bool = False) -> Keys:
        """Return the keys of an assertion that counts the rows that fail."""
        keys = self.on_number("percentage" if percent else "count")
        condition = keys.pop("condition")
        if percent:
            keys["failure_threshold"] = {"type": "percentage_of_all_rows", **_threshold(condition)}
        elif condition != ZERO:
            keys["failure_threshold"] = _threshold(condition)
        if "warn" in keys:
            keys["warn"] = {"failure_threshold": _threshold(keys["warn"]["condition"])}
        return keys


def _threshold(condition: Keys) -> Keys:
    is_ceiling = condition["type"] == "less_than_or_equal_to" and condition["value"] % 1 == 0
    return {"value": condition["value"]} if is_ceiling or condition == ZERO else {"condition": condition}


def parse_threshold(text: str, *, of_age: bool = False) -> Keys:
    """Return the condition that SodaCL such as ``< 5%`` or ``between (1 and 9]`` states. An age is in seconds."""
    if found := _COMPARISON.fullmatch(text.strip()):
        return {"type": _OPERATORS[found[1].replace("!=", "<>")], "value": _value(found[2], of_age)}
    if found := _RANGE.fullmatch(text.strip()):
        low, high = _value(found[3], of_age), _value(found[4], of_age)
        inside = between(low, high, with_min=found[2] != "(", with_max=found[5] != ")")
        return opposite(inside) if found[1] else inside
    example = "'< 1d6h', in d, h and m" if of_age else "'< 5' or 'between 1 and 9'"
    raise NotSupportedError(f"Soda cannot read the threshold '{text.strip()}'. Write one such as {example}.")


def _value(text: str, of_age: bool) -> Decimal:
    if bool(re.search("[dhm]", text)) != of_age:
        advice = "an age such as 1d6h" if of_age else "a number"
        raise NotSupportedError(f"'{text}' does not suit this metric. Write {advice}.")
    if of_age and text[-1].isdigit():
        raise NotSupportedError(f"the last number of '{text}' has no unit. Add d, h or m.")
    return Decimal(sum(int(n) * _SECONDS[unit] for n, unit in re.findall(r"(\d+)(.)", text)) if of_age else text)


def between(low: Decimal, high: Decimal, *, with_min: bool = True, with_max: bool = True) -> Keys:
    exclude = {(False, True): "min", (True, False): "max", (False, False): "both"}.get((with_min, with_max))
    return {"type": "between", "min": low, "max": high, **({"exclude": exclude} if exclude else {})}


def opposite(condition: Keys) -> Keys:
    return condition | {"type": _OPPOSITES[condition["type"]]}


def as_sql(condition: Keys, value: str) -> str:
    """Return the SQL for whether a value meets the condition."""
    if "value" in condition:
        return f"{value} {_SYMBOLS[condition['type']]} {quoting.number(condition['value'])}"
    above, below = ("" if condition.get("exclude") in (end, "both") else "=" for end in ("min", "max"))
    low, high = quoting.number(condition["min"]), quoting.number(condition["max"])
    inside = f"{value} >{above} {low} AND {value} <{below} {high}"
    return inside if condition["type"] == "between" else f"NOT ({inside})"
