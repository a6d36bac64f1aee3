"""The one place where a number becomes a verdict."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from itertools import pairwise
from typing import Any, NamedTuple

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
from airflow_dq_provider.model.values import EXACT, counted, from_micros, rounded
from airflow_dq_provider.sql import quoting


class RowWords(NamedTuple):
    """A row condition in words."""

    test: str
    """Such as "amount > 0"."""
    fault: str
    """Such as "amount should be > 0 and is not"."""


@dataclass(frozen=True, slots=True)
class Rule:
    """All that judging needs. History keeps it, so that a replaced DMF's last results can still be judged."""

    subject: str
    """What is measured. It is also the default name, which objects in Snowflake bear, so it must never change."""
    condition: Condition
    on_no_data: Status = Status.NO_DATA
    change: str | None = None
    suffix: str = ""
    learned: Learned | None = None
    unit: str = ""
    """The metric's, which limits what bounds can be learned."""
    row_words: RowWords | None = None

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
            **({"row_words": list(self.row_words)} if self.row_words else {}),
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Rule:
        condition = Condition(stored["operator"], tuple(Value(*value) for value in stored["values"]))
        how = stored["learned"]
        learned = how and Learned(how[0], how[1], frozenset(map(date.fromisoformat, how[2])))
        on_no_data = Status(stored["on_no_data"])
        words = RowWords(*stored["row_words"]) if "row_words" in stored else None
        return cls(
            stored["subject"], condition, on_no_data, stored["change"], stored["suffix"], learned, stored["unit"], words
        )

    def __str__(self) -> str:
        if not self.row_words:
            return f"{self.subject} {conditions.describe(self.condition)}"
        allowed = conditions.numbers(self.condition)[0]
        return f"{self.row_words.test} in " + (f"all but {_rows(self, allowed)}" if allowed else "every row")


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
        return _row_rule(assertion, fields)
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


def _row_rule(assertion: RowAssertion, fields: str) -> Rule:
    value, condition = f"length of {fields}" if assertion.of_length else fields, assertion.condition
    nulls_fail = not assertion.exclude_nulls and condition.operator not in conditions.NULL_TESTS
    test = f"{value} {conditions.describe(condition)}"
    words = RowWords(test, f"{value} {conditions.describe_fault(condition)}{', or is null' if nulls_fail else ''}")
    limit = assertion.threshold
    return Rule(
        f"rows failing [{test}]", _at_most(limit.value), suffix="%" if limit.percentage else "", row_words=words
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


def judge(rule: Rule, measurement: Measurement, earlier: Baseline | None = None, rows: int | None = None) -> Verdict:
    """``earlier`` is for a change assertion or a learned condition. ``rows`` is how many were considered, if known."""
    if rule.row_words:
        return _judge_rows(rule, rule.row_words, measurement, rows)
    measured, earlier = measurement.value, earlier or Baseline()
    subject = f"{rule.subject}, out of 0 rows" if rows == 0 else rule.subject
    expected = f"expected {conditions.describe(rule.condition)}"
    if measurement.error:
        return Verdict(Status.ERROR, f"{rule.subject} could not be measured: {measurement.error}")
    if measured is None:
        return Verdict(rule.on_no_data, f"{subject}: nothing to measure ({expected})")
    value, previous, history = measured, None, ""
    if rule.change:
        if not (points := earlier.points()):
            return Verdict(Status.LEARNING, f"{subject}: {_show(measured)} is the first value", measured=measured)
        previous = points[-1][1]
        history = f", from {_show(previous)} to {_show(measured)}"
        if (change := _change(rule, previous, measured)) is None:
            message = f"{subject}: no percentage leads{history[1:]} ({expected})"
            return Verdict(rule.on_no_data, message, measured=measured, previous=previous)
        value = change
    status = Status.PASS if conditions.holds(rule.condition, value) else Status.FAIL
    lower = upper = None
    if rule.learned:
        status, expected, lower, upper = _by_history(rule, rule.learned, value, earlier)
    why = "" if rule.condition.operator == conditions.ANYTHING else f" ({expected})"
    message = f"{subject}: {_show(value)}{rule.suffix}{history}{why}"
    return Verdict(status, message, value, measured, previous, lower=lower, upper=upper)


def _judge_rows(rule: Rule, words: RowWords, measurement: Measurement, rows: int | None) -> Verdict:
    if measurement.error:
        return Verdict(Status.ERROR, f"{words.test} could not be measured: {measurement.error}")
    if (failing := measurement.value) is None:
        return Verdict(rule.on_no_data, f"{words.test}: nothing to measure")
    allowed = conditions.numbers(rule.condition)[0]
    expected = f" (expected at most {_amount(rule, allowed)})" if allowed else ""
    status = Status.PASS if conditions.holds(rule.condition, failing) else Status.FAIL
    return Verdict(status, f"{_rows(rule, failing, rows)} where {words.fault}{expected}", failing, failing)


def _rows(rule: Rule, value: Decimal, total: int | None = None) -> str:
    """Such as "3 rows", "3 of 12 rows" or "25% of 12 rows"."""
    if total is not None:
        return f"{_amount(rule, value)} of {counted(total, 'row')}"
    return f"{_amount(rule, value)} of rows" if rule.suffix else counted(value, "row")


def _amount(rule: Rule, value: Decimal) -> str:
    return f"{value.normalize(EXACT):,f}{rule.suffix}"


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
