"""Turns ``severity``, ``error_if`` and ``warn_if``, which say when a test fails, into conditions that must hold."""

from __future__ import annotations

from decimal import Decimal
from functools import lru_cache
from typing import Any, NamedTuple

from airflow_dq_provider.metrics.conditions import OPERATORS
from airflow_dq_provider.model.values import parse_number

DEFAULT = "!= 0"
_OPPOSITES = {
    "eq": "not_equal_to",
    "neq": "equal_to",
    "gt": "less_than_or_equal_to",
    "gte": "less_than",
    "lt": "greater_than_or_equal_to",
    "lte": "greater_than",
    "between": "not_between",
    "in": "not_in",
}


class Bound(NamedTuple):
    """What a test's number of failures must meet."""

    operator: str
    limits: tuple[Decimal, ...]

    def holds(self, failures: int) -> bool:
        test = OPERATORS[self.operator].holds
        assert test
        return test(Decimal(failures), self.limits)

    def condition(self) -> dict[str, Any]:
        match OPERATORS[self.operator].takes:
            case "range":
                return {"type": self.operator, "min": self.limits[0], "max": self.limits[1]}
            case "list":
                return {"type": self.operator, "value": list(self.limits)}
        return {"type": self.operator, "value": self.limits[0]}

    def failure_threshold(self) -> dict[str, Any]:
        if self == NO_FAILURES or (self.operator == "less_than_or_equal_to" and self.limits[0] % 1 == 0):
            return {"value": int(self.limits[0])}
        return {"condition": self.condition()}


NO_FAILURES = Bound("equal_to", (Decimal(0),))


class Thresholds(NamedTuple):
    bound: Bound
    warn: Bound | None = None

    def as_conditions(self) -> dict[str, Any]:
        """Return the keys of an assertion on a number."""
        keys = {"condition": self.bound.condition()}
        return keys | {"warn": {"condition": self.warn.condition()}} if self.warn else keys

    def as_failure_thresholds(self, kind: dict[str, Any]) -> dict[str, Any]:
        """Return the keys of an assertion that counts failing rows. ``kind`` is the threshold's ``type``, if any."""
        threshold = kind if self.bound == NO_FAILURES else kind | self.bound.failure_threshold()
        keys = {"failure_threshold": threshold} if threshold else {}
        return keys | {"warn": {"failure_threshold": self.warn.failure_threshold()}} if self.warn else keys


STRICT = Thresholds(NO_FAILURES)


def is_warning(config: dict[str, Any]) -> bool:
    return bool((config.get("severity") or "error").lower() != "error")


def fail_and_warn_if(config: dict[str, Any]) -> tuple[str, str]:
    """Return the SQL that decides the assertion's status, and that which only warns."""
    warn_if = config.get("warn_if") or DEFAULT
    return warn_if if is_warning(config) else config.get("error_if") or DEFAULT, warn_if


@lru_cache(maxsize=1024)
def thresholds_of(fail_if: str, warn_if: str, platform: str, *, is_count: bool = True) -> Thresholds | None:
    """Return None if only the database can judge them, or if no value passes, which our language refuses."""
    bound, warn = _bound(fail_if, platform), _bound(warn_if, platform)
    if not bound or not warn:
        return None
    near = {int(limit) + step for limit in (Decimal(0), *bound.limits, *warn.limits) for step in (-1, 0, 1)}
    values = [value for value in near if value >= 0 or not is_count]
    not_failing = [value for value in values if bound.holds(value)]
    if not any(map(warn.holds, not_failing)):
        return None
    return Thresholds(NO_FAILURES if not_failing == [0] else bound, None if all(map(warn.holds, not_failing)) else warn)


def _bound(fails_if: str, platform: str) -> Bound | None:
    if fails_if == DEFAULT:  # Most projects then never wait for sqlglot to be imported.
        return NO_FAILURES
    from airflow_dq_provider.sql.parsing import SqlRefusedError, parse_expression

    try:
        _, tree = parse_expression(f"failures {fails_if}", platform)
    except SqlRefusedError:
        return None
    negated = tree.key == "not"
    tree = tree.this if negated else tree
    if tree.key not in _OPPOSITES or tree.args.get("symmetric") or (negated and tree.key not in ("between", "in")):
        return None
    subject, *operands = tree.iter_expressions()
    limits = [parse_number(operand.sql()) for operand in operands]
    numbers = tuple(limit for limit in limits if limit is not None)
    if subject.key != "column" or not numbers or len(numbers) < len(limits):
        return None
    if tree.key == "between" and numbers[0] > numbers[1]:
        return None
    return Bound(tree.key if negated else _OPPOSITES[tree.key], numbers)
