"""Refuses a condition that can never hold, and a ``warn`` that is no stricter than the main condition."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from datetime import timezone
from decimal import Decimal
from itertools import pairwise
from typing import Any, NamedTuple

from airflow_dq_provider.metrics import conditions
from airflow_dq_provider.metrics.catalog import METRICS
from airflow_dq_provider.metrics.conditions import OPERATORS
from airflow_dq_provider.model.assertion import (
    Assertion,
    ComparisonAssertion,
    MetricAssertion,
    NumberAssertion,
    RowAssertion,
)
from airflow_dq_provider.model.bounds import SENSITIVITIES, Condition
from airflow_dq_provider.model.errors import invalid
from airflow_dq_provider.model.problems import Location
from airflow_dq_provider.model.slices import Value
from airflow_dq_provider.model.values import EXACT, as_datetime, parse_moment, to_micros
from airflow_dq_provider.spec import shapes
from airflow_dq_provider.spec.nodes import Node

_TAKE_DATES = ("min", "max")
_CEILINGS = {"percentage": Decimal(100), "share": Decimal(1)}
_SPANS = {
    "count": "a whole number from 0 up",
    "length": "a whole number from 0 up",
    "percentage": "from 0 to 100",
    "share": "from 0 to 1",
    "size": "a number from 0 up",
}


class _Quantity(NamedTuple):
    """The number that a condition is about. Its ``unit`` says which values it can take, if it is a key of _SPANS."""

    subject: str
    unit: str = ""
    never_null: bool = False
    may_be_date: bool = False

    def candidates(self, *bounds: Condition) -> Iterator[Decimal]:
        """Yield enough of its values to tell these conditions apart: those at, next to and between their limits."""
        yield from (Decimal(0), Decimal(1))
        limits = sorted(limit for bound in bounds for limit in conditions.numbers(bound))
        whole = self.unit in ("count", "length")
        step = Decimal(1) if whole else Decimal("1e-9")
        near = [EXACT.add(limit, step * side) for limit in limits for side in (-1, 0, 1)]
        near += [EXACT.divide(EXACT.add(low, high), 2) for low, high in pairwise(limits)]
        for value in (value.to_integral_value() if whole else value for value in near):
            if self.unit not in _SPANS or 0 <= value <= _CEILINGS.get(self.unit, value):
                yield value


def check_bounds(assertion: Assertion) -> None:
    """Raise if a condition makes no sense for what is measured, such as a count below 0."""
    if not isinstance(assertion, (RowAssertion, NumberAssertion)):
        return
    condition, places = assertion.condition, (assertion.at("condition"), assertion.at("condition.value", "condition"))
    if isinstance(assertion, NumberAssertion):
        quantity = _quantity_of(assertion)
        if condition.operator in OPERATORS:
            _check_condition(condition, quantity, *places)
        if assertion.warn:
            _check_warning(assertion.warn, condition, quantity, assertion.at("warn"))
    elif assertion.of_length:
        _check_condition(condition, _Quantity("a length", "length"), *places)
    elif short_for := OPERATORS[condition.operator].on_length:
        _check_range(Condition(short_for, condition.values), _Quantity("a length", "length"), places[1])


def check_threshold_conditions(
    condition: Condition, warn: Condition | None, unit: str, locations: tuple[Location, Location]
) -> None:
    """As ``check_bounds``, for a count or a percentage of failures. ``locations`` are those of the two conditions."""
    quantity = _Quantity(f"the {unit} of failures", unit, never_null=True)
    _check_condition(condition, quantity, locations[0], locations[0])
    if warn:
        _check_warning(warn, condition, quantity, locations[1])


def warn_matters(condition: Mapping[str, Any], warn: Mapping[str, Any], unit: str = "") -> bool:
    """Whether some number meets ``condition`` and not ``warn``. Both are written as in YAML, and compare numbers.

    ``unit`` is "count" or "percentage" where the number is one.
    """
    own, stricter = map(_from_keys, (condition, warn))
    candidates = _Quantity("", unit).candidates(own, stricter)
    return any(conditions.holds(own, one) and not conditions.holds(stricter, one) for one in candidates)


def _from_keys(keys: Mapping[str, Any]) -> Condition:
    given = [keys[key] for key in ("value", "min", "max") if key in keys]
    numbers = given[0] if given and isinstance(given[0], list) else given
    operator = conditions.range_operator(keys["type"], keys.get("exclude"))
    return Condition(operator, tuple(Value(str(number)) for number in numbers))


def _quantity_of(assertion: NumberAssertion) -> _Quantity:
    quantity = _Quantity("the result")
    if isinstance(assertion, MetricAssertion):
        name, metric = assertion.metric, METRICS[assertion.metric]
        unit = "size" if name == "stddev" else metric.unit
        quantity = _Quantity(name, unit, metric.zero_on_no_rows, name in _TAKE_DATES)
    elif isinstance(assertion, ComparisonAssertion):
        quantity = {
            "metric": _Quantity("the difference"),
            "key": _Quantity("the number of keys that differ", "count", never_null=True),
            "distribution": _Quantity("the distance between two distributions", "share"),
        }[assertion.compares]
    return _Quantity(quantity.subject, never_null=True) if assertion.change else quantity


def _check_condition(condition: Condition, quantity: _Quantity, location: Location, value_location: Location) -> None:
    subject = quantity.subject
    if OPERATORS[condition.operator].holds is None:
        message = f"{subject} is a number, and {condition.operator} cannot test one. Use a condition such as less_than."
        raise invalid(location, message)
    if not (quantity.may_be_date and _has_dates(condition)):
        _check_numbers(condition.values, quantity, value_location)
    if condition.operator not in conditions.NULL_TESTS:
        _check_range(condition, quantity, value_location)
    if condition.operator == "is_null" and quantity.never_null:
        raise invalid(location, f"{subject} is never NULL, so this can never hold. Use equal_to.")


def _check_numbers(values: Iterable[Value], quantity: _Quantity, location: Location) -> None:
    for value in values:
        if value.number is None and quantity.may_be_date:
            advice = shapes.number_advice(value.text) if value.text[:1].isdigit() else ""
            advice = advice if not parse_moment(value.text) else " Give numbers alone, or dates alone."
            raise invalid(location, f"{quantity.subject} is a number or a date, and {value} does not fit.{advice}")
        if value.number is None:
            message = f"{quantity.subject} is a number, and {value} is not.{shapes.number_advice(value.text)}"
            raise invalid(location, message)
        if value.kind != "boolean":
            shapes.number_of(Node(value.text, *location), "value")


def _check_range(condition: Condition, quantity: _Quantity, location: Location) -> None:
    subject, unit = quantity.subject, quantity.unit
    if unit not in _SPANS:
        return
    if (ceiling := _CEILINGS.get(unit)) and any(limit > ceiling for limit in conditions.numbers(condition)):
        kind = "is a percentage and runs" if unit == "percentage" else "runs"
        raise invalid(location, f"{subject} {kind} from 0 to {ceiling}. Give a value up to {ceiling}.")
    if not any(conditions.holds(condition, value) for value in quantity.candidates(condition)):
        words = conditions.describe(condition)
        raise invalid(location, f"{subject} is {_SPANS[unit]}, so '{words}' can never hold. Change the condition.")


def _check_warning(warn: Condition, condition: Condition, quantity: _Quantity, location: Location) -> None:
    if warn.operator == conditions.LEARNED:
        _check_learned_warning(warn, condition, location)
        return
    _check_condition(warn, quantity, location, location)
    if condition.operator not in OPERATORS:
        return
    if condition.values and warn.values and _has_dates(warn) != _has_dates(condition):
        raise invalid(location, "condition and warn must both have dates, or both have numbers.")
    words = f"'{conditions.describe(condition)}'", f"'{conditions.describe(warn)}'"
    condition, warn = _on_numbers(condition), _on_numbers(warn)
    passing = [value for value in quantity.candidates(condition, warn) if conditions.holds(condition, value)]
    outcomes = {conditions.holds(warn, value) for value in passing}
    if False not in outcomes:
        message = "whatever meets {} also meets {}, so warn has no effect. Give warn the stricter condition."
        raise invalid(location, message.format(*words))
    if True not in outcomes:
        message = "nothing meets both {} and {}, so this can never pass. Write warn as what good data must meet."
        raise invalid(location, message.format(*words))


def _check_learned_warning(warn: Condition, condition: Condition, location: Location) -> None:
    if condition.operator != conditions.LEARNED:
        message = "warn can be learned only if the main condition is learned too."
        raise invalid(location, f"{message} Add a second assertion with a 'name' and 'severity: warn' instead.")
    own, stricter = (SENSITIVITIES.index(one.values[0].text) for one in (condition, warn))
    if stricter <= own:
        raise invalid(
            location,
            f"the sensitivity of warn is {SENSITIVITIES[stricter]} and that of the condition {SENSITIVITIES[own]}, "
            "so warn has no effect. Give warn the higher one.",
        )


def _has_dates(condition: Condition) -> bool:
    return bool(condition.values) and all(v.number is None and parse_moment(v.text) for v in condition.values)


def _on_numbers(condition: Condition) -> Condition:
    """Return the condition with any dates as numbers that are in the same order."""
    if not _has_dates(condition):
        return condition
    moments = [as_datetime(moment) for value in condition.values if (moment := parse_moment(value.text))]
    micros = (to_micros(moment.replace(tzinfo=moment.tzinfo or timezone.utc)) for moment in moments)
    return replace(condition, values=tuple(Value(str(one)) for one in micros))
