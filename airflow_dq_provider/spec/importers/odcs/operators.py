"""The standard's operators, such as ``mustBeLessThan``, as conditions on a number."""

from __future__ import annotations

from collections.abc import Iterable
from decimal import Decimal
from typing import Any

from airflow_dq_provider.model.problems import Problem, suggest
from airflow_dq_provider.spec.importers.base import Check, NotSupportedError
from airflow_dq_provider.spec.importers.odcs.values import Keys, items_of, plain, simplest
from airflow_dq_provider.spec.nodes import Node
from airflow_dq_provider.spec.shapes import number_of

COMPARISONS = {
    "mustBe": "equal_to",
    "mustNotBe": "not_equal_to",
    "mustBeGreaterThan": "greater_than",
    "mustBeGreaterOrEqualTo": "greater_than_or_equal_to",
    "mustBeLessThan": "less_than",
    "mustBeLessOrEqualTo": "less_than_or_equal_to",
}
RANGES = {"mustBeBetween": "between", "mustNotBeBetween": "not_between"}
OPERATORS = (*COMPARISONS, *RANGES)
_EXCLUDED = {(True, True): "both", (True, False): "min", (False, True): "max"}


def conditions_of(rule: Keys) -> dict[str, dict[str, Any]]:
    """Return the conditions that must all hold, by operator. A lower and an upper bound make one."""
    for key in (key for key in rule if key.lower().startswith("must") and key not in OPERATORS):
        raise NotSupportedError(f"the standard has no operator '{key}'.{suggest(key, OPERATORS)}", rule[key].location)
    found = {key: _condition(key, rule[key]) for key in OPERATORS if key in rule}
    low, high = (next((key for key in found if word in key), None) for word in ("Greater", "Less"))
    if low and high:
        found[low] = _range(found[low], found.pop(high))
    return found


def _range(low: dict[str, Any], high: dict[str, Any]) -> dict[str, Any]:
    between = {"type": "between", "min": low["value"], "max": high["value"]}
    excluded = _EXCLUDED.get((low["type"].endswith("than"), high["type"].endswith("than")))
    return {**between, "exclude": excluded} if excluded else between


def with_ranges_joined(items: Iterable[Check | Problem]) -> list[Check | Problem]:
    """Make one check of a lower bound and an upper one that follows it under the same name, as ``export`` writes."""
    joined: list[Check | Problem] = []
    for item in items:
        last = joined[-1] if joined else None
        if isinstance(last, Check) and isinstance(item, Check) and _are_ends_of_a_range(last.keys, item.keys):
            joined[-1] = last._replace(
                keys={**last.keys, "condition": _range(*(k["condition"] for _, k in (last, item)))}
            )
        else:
            joined.append(item)
    return joined


def _are_ends_of_a_range(low: dict[str, Any], high: dict[str, Any]) -> bool:
    sides = [keys.get("condition", {}).get("type", "").partition("_")[0] for keys in (low, high)]
    apart = {"condition": None, "id_raw": None}
    return sides == ["greater", "less"] and low | apart == high | apart


def _condition(operator: str, node: Node) -> dict[str, Any]:
    if operator in COMPARISONS:
        return {"type": COMPARISONS[operator], "value": _number(node, operator)}
    if len(ends := items_of(node, operator)) != 2:
        raise NotSupportedError(f"{operator} takes two numbers, as in [1, 100].", node.location)
    low, high = (_number(end, operator) for end in ends)
    return {"type": RANGES[operator], "min": low, "max": high, "exclude": "both"}


def _number(node: Node, operator: str) -> int | Decimal:
    value = plain(node)
    return int(value) if isinstance(value, bool) else simplest(number_of(node, operator))
