"""The one place where a number becomes a verdict."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from itertools import pairwise
from typing import Any

from airflow_dq_provider.metrics import conditions
from airflow_dq_provider.metrics.catalog import METRICS
from airflow_dq_provider.model.assertion import (
    Assertion,
    Condition,
    DmfAssertion,
    FreshnessAssertion,
    Learned,
    MetricAssertion,
    NumberAssertion,
    RowAssertion,
    Value,
)
from airflow_dq_provider.model.result import Measurement, Status, Verdict
from airflow_dq_provider.model.values import EXACT, from_micros, rounded
from airflow_dq_provider.sql import quoting


@dataclass(frozen=True, slots=True)
class Rule:
    """All that judging needs. History keeps it, so that a replaced DMF's last results can still be judged."""

    subject: str
    condition: Condition
    on_no_data: Status = Status.NO_DATA
    change: str | None = None
    suffix: str = ""
    learned: Learned | None = None
    unit: str = ""
    """The metric's, which limits what bounds can be learned."""

    def to_json(self) -> dict[str, Any]:
        return {
            "subject": self.subject,
            "operator": self.condition.operator,
            "values": [list(value) for value in self.condition.values],
            "on_no_data": self.on_no_data.value,
            "change": self.change,
            "suffix": self.suffix,
            "learned": self.learned and [*self.learned[:2], sorted(map(str, self.learned.skip_dates))],
            "unit": self.unit,
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Rule:
        condition = Condition(stored["operator"], tuple(Value(*value) for value in stored["values"]))
        how = stored["learned"]
        learned = how and Learned(how[0], how[1], frozenset(map(date.fromisoformat, how[2])))
        on_no_data = Status(stored["on_no_data"])
        return cls(
            stored["subject"], condition, on_no_data, stored["change"], stored["suffix"], learned, stored["unit"]
        )

    def __str__(self) -> str:
        return f"{self.subject} {conditions.describe(self.condition)}"


@dataclass(frozen=True, slots=True)
class Baseline:
    """A series' measured values by time, and the time of the one to judge. Only those before it count."""

    values: Mapping[int, Decimal] = field(default_factory=dict)
    at: int = 0

    def points(self) -> list[tuple[int, Decimal]]:
        return sorted(point for point in self.values.items() if point[0] < self.at)


def rule_of(assertion: Assertion) -> Rule:
    fields = ", ".join(map(str, assertion.fields))
    if isinstance(assertion, FreshnessAssertion):
        subject = f"seconds since the latest {fields or 'change'}"
        return Rule(subject, _at_most(assertion.lookback or Decimal(0)), Status.FAIL)
    if isinstance(assertion, RowAssertion):
        test = f"{'length of ' if assertion.of_length else ''}{fields} {conditions.describe(assertion.condition)}"
        limit = assertion.threshold
        return Rule(f"rows failing [{test}]", _at_most(limit.value), suffix="%" if limit.percentage else "")
    if not isinstance(assertion, NumberAssertion):
        return Rule("columns that differ from the schema", _at_most(Decimal(0)))
    subject, unit = _number_of(assertion)
    subject += f" of {fields}" if fields else ""
    allowed = assertion.pass_on_no_data or (assertion.condition.operator == "is_null" and not assertion.change)
    return Rule(
        f"change in {subject}" if assertion.change else subject,
        assertion.condition,
        Status.PASS if allowed else Status.NO_DATA,
        assertion.change,
        "%" if "percentage" in (assertion.change, unit) else "",
        assertion.learned,
        unit,
    )


def _number_of(assertion: NumberAssertion) -> tuple[str, str]:
    """What to call the number, and its unit where that is known."""
    if isinstance(assertion, MetricAssertion):
        return assertion.metric, METRICS[assertion.metric].unit
    if isinstance(assertion, DmfAssertion):
        return assertion.function.name, "count" if assertion.system_name.endswith("_COUNT") else ""
    return "query result", ""


def _at_most(limit: Decimal) -> Condition:
    return Condition("less_than_or_equal_to" if limit else "equal_to", (Value(quoting.number(limit)),))


def judge(rule: Rule, measurement: Measurement, earlier: Baseline | None = None) -> Verdict:
    """``earlier`` is for a change assertion or a learned condition."""
    measured, earlier = measurement.value, earlier or Baseline()
    expected = f"expected {conditions.describe(rule.condition)}"
    if measurement.error:
        return Verdict(Status.ERROR, f"{rule.subject} could not be measured: {measurement.error}")
    if measured is None:
        return Verdict(rule.on_no_data, f"{rule.subject}: nothing to measure ({expected})")
    value, previous, history = measured, None, ""
    if rule.change:
        if not (points := earlier.points()):
            return Verdict(Status.LEARNING, f"{rule.subject}: {_show(measured)} is the first value", measured=measured)
        previous = points[-1][1]
        history = f", from {_show(previous)} to {_show(measured)}"
        if (change := _change(rule, previous, measured)) is None:
            message = f"{rule.subject}: no percentage leads{history[1:]} ({expected})"
            return Verdict(rule.on_no_data, message, measured=measured, previous=previous)
        value = change
    status = Status.PASS if conditions.holds(rule.condition, value) else Status.FAIL
    lower = upper = None
    if rule.learned:
        status, expected, lower, upper = _by_history(rule, rule.learned, value, earlier)
    why = "" if rule.condition.operator == conditions.ANYTHING else f" ({expected})"
    message = f"{rule.subject}: {_show(value)}{rule.suffix}{history}{why}"
    return Verdict(status, message, value, measured, previous, lower=lower, upper=upper)


def _change(rule: Rule, previous: Decimal, measured: Decimal) -> Decimal | None:
    difference = EXACT.subtract(measured, previous)
    if rule.change != "percentage" or not difference:
        return difference
    return rounded(EXACT.divide(EXACT.multiply(difference, 100), previous.copy_abs())) if previous else None


def _by_history(
    rule: Rule, how: Learned, value: Decimal, earlier: Baseline
) -> tuple[Status, str, Decimal | None, Decimal | None]:
    from airflow_dq_provider.learning import results
    from airflow_dq_provider.learning.bounds import learn_bounds

    points = earlier.points()
    limits = {"count": results.COUNT, "length": results.COUNT, "percentage": results.PERCENTAGE}.get(rule.unit)
    if rule.change:
        changes = ((at, _change(rule, before, after)) for (_, before), (at, after) in pairwise(points))
        points, limits = [(at, change) for at, change in changes if change is not None], None
    answer = learn_bounds(
        [(from_micros(at), past) for at, past in points],
        from_micros(earlier.at),
        sensitivity=how.sensitivity,
        timezone=how.timezone,
        skip_dates=how.skip_dates,
        limits=limits or results.ANY_NUMBER,
    )
    if isinstance(answer, results.NotEnoughHistory):
        return Status.LEARNING, answer.explanation, None, None
    return Status.PASS if answer.holds(value) else Status.FAIL, answer.explanation, answer.lower, answer.upper


def _show(value: Decimal) -> str:
    return quoting.number(value)
