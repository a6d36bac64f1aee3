"""The one place where a number becomes a verdict, and the same rule as an expectation for Snowflake to apply."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal
from itertools import pairwise
from typing import Any

from airflow_dq_provider.dmf.compile.encoding import NO_DATA, Encoding
from airflow_dq_provider.metrics import conditions
from airflow_dq_provider.metrics.catalog import METRICS
from airflow_dq_provider.model.assertion import Assertion, Condition, Learned, Value
from airflow_dq_provider.model.result import Measurement, Status, Verdict
from airflow_dq_provider.model.values import EXACT, from_micros, is_whole, rounded
from airflow_dq_provider.sql import quoting

_ROUNDINGS = {
    "greater_than": (ROUND_FLOOR,),
    "greater_than_or_equal_to": (ROUND_CEILING,),
    "less_than": (ROUND_CEILING,),
    "less_than_or_equal_to": (ROUND_FLOOR,),
    "between": (ROUND_CEILING, ROUND_FLOOR),
}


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
    condition = assertion.condition
    if assertion.freshness:
        subject = f"seconds since the latest {fields or 'change'}"
        return Rule(subject, _at_most(assertion.freshness.lookback or Decimal(0)), Status.FAIL)
    if condition is None:
        return Rule("columns that differ from the schema", _at_most(Decimal(0)))
    if assertion.on_rows:
        test = f"{'length of ' if assertion.of_length else ''}{fields} {conditions.describe(condition)}"
        limit = assertion.threshold
        return Rule(f"rows failing [{test}]", _at_most(limit.value), suffix="%" if limit.percentage else "")
    subject = str(assertion.function.name if assertion.function else assertion.metric or "query result")
    subject += f" of {fields}" if fields else ""
    percentage = assertion.change == "percentage" or (
        assertion.metric and METRICS[assertion.metric].unit == "percentage"
    )
    allowed = assertion.pass_on_no_data or (condition.operator == "is_null" and not assertion.change)
    return Rule(
        f"change in {subject}" if assertion.change else subject,
        condition,
        Status.PASS if allowed else Status.NO_DATA,
        assertion.change,
        "%" if percentage else "",
        assertion.learned,
        METRICS[assertion.metric].unit if assertion.metric else "count" if _counts(assertion) else "",
    )


def _counts(assertion: Assertion) -> bool:
    function = assertion.function
    return bool(function and function.database == "SNOWFLAKE" and function.name.endswith("_COUNT"))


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
    from airflow_dq_provider.learning import answers
    from airflow_dq_provider.learning.bounds import learn_bounds

    points = earlier.points()
    limits = {"count": answers.COUNT, "length": answers.COUNT, "percentage": answers.PERCENTAGE}.get(rule.unit)
    if rule.change:
        changes = ((at, _change(rule, before, after)) for (_, before), (at, after) in pairwise(points))
        points, limits = [(at, change) for at, change in changes if change is not None], None
    answer = learn_bounds(
        [(from_micros(at), past) for at, past in points],
        from_micros(earlier.at),
        sensitivity=how.sensitivity,
        timezone=how.timezone,
        skip_dates=how.skip_dates,
        limits=limits or answers.ANY_NUMBER,
    )
    if isinstance(answer, answers.Learning):
        return Status.LEARNING, answer.sentence, None, None
    return Status.PASS if answer.holds(value) else Status.FAIL, answer.sentence, answer.lower, answer.upper


def judge_stored(rule: Rule, encoding: Encoding, stored: object, earlier: Baseline | None = None) -> Verdict:
    """Judge what a DMF or a query returned."""
    measurement = encoding.decode(stored)
    if encoding is not Encoding.VERDICT:
        return judge(rule, measurement, earlier)
    if measurement.value not in (0, 1):
        return judge(rule, Measurement(error=f"the DMF returned {stored} rather than 1 or 0"))
    if measurement.value:
        return Verdict(Status.PASS, f"{rule} holds")
    return Verdict(Status.FAIL, f"{rule} does not hold, or there was nothing to measure")


def _show(value: Decimal) -> str:
    return quoting.number(value)


def expectation(rule: Rule, encoding: Encoding, subject: str = "VALUE") -> str:
    """True exactly when ``judge`` would pass the encoded value, in the few operators that expectations allow."""
    if rule.change or rule.condition.operator in (conditions.LEARNED, conditions.ANYTHING):
        # Snowflake knows no baseline. The expectation is still needed, to mark the association as one that we use.
        return _always(subject)
    if rule.condition.operator == conditions.EXPECTATION:
        return rule.condition.values[0].text
    operator, numbers = rule.condition.operator, list(map(encoding.of_threshold, conditions.numbers(rule.condition)))
    if encoding is not Encoding.PLAIN:
        operator, numbers = _on_integers(operator, numbers)
    limits = list(map(quoting.number, numbers))
    encoded = Condition(operator, tuple(map(Value, limits)))
    test = _comparison(operator, subject, limits)
    for marker in encoding.markers:
        wanted = marker == NO_DATA and rule.on_no_data is Status.PASS
        if conditions.holds(encoded, Decimal(marker)) != wanted:
            joined = f"OR {subject} = {marker}" if wanted else f"AND {subject} <> {marker}"
            test = f"({test}) {joined}" if " OR " in test else f"{test} {joined}"
    return test


def _on_integers(operator: str, limits: list[Decimal]) -> tuple[str, list[Decimal]]:
    """The same condition with whole limits, since comparing a 38-digit marker with a fraction would overflow."""
    if operator in _ROUNDINGS:
        return operator, [limit.to_integral_value(way) for limit, way in zip(limits, _ROUNDINGS[operator], strict=True)]
    whole = list(filter(is_whole, limits))
    if limits and not whole:
        return "is_null" if operator in ("equal_to", "in") else "is_not_null", []
    return operator, whole


def _always(subject: str) -> str:
    return f"{subject} >= 0 OR {subject} < 0"


def _comparison(operator: str, subject: str, limits: list[str]) -> str:
    spelt_out = {
        "in": " OR ".join(f"{subject} = {limit}" for limit in limits),
        "not_in": " AND ".join(f"{subject} <> {limit}" for limit in limits),
        "is_true": f"{subject} <> 0",
        "is_false": f"{subject} = 0",
        "is_null": f"{subject} > 0 AND {subject} < 0",
        "is_not_null": _always(subject),
    }
    return spelt_out.get(operator) or conditions.fill(conditions.OPERATORS[operator].sql, subject, limits)
