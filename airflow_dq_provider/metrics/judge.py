"""The one place where a number becomes a verdict."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from decimal import Decimal
from itertools import pairwise

from airflow_dq_provider.metrics import conditions
from airflow_dq_provider.metrics.rule import RowWords, Rule, stricter
from airflow_dq_provider.model.bounds import Condition, Learned
from airflow_dq_provider.model.result import Measurement, Status, Verdict
from airflow_dq_provider.model.values import EXACT, from_micros, rounded
from airflow_dq_provider.sql import quoting


@dataclass(frozen=True, slots=True)
class Baseline:
    """A series' measured values by time, and the time of the one to judge. Only those before it count.

    A value at that very time counts if it has been accepted.
    """

    values: Mapping[int, Decimal] = field(default_factory=dict)
    at: int = 0
    accepted: Collection[int] = ()
    """The times of the values that someone has accepted as the new normal."""
    per_period: bool = False
    """Each value is that of one whole period, and bears the time at which that began."""

    def points(self) -> list[tuple[int, Decimal]]:
        return sorted(point for point in self.values.items() if point[0] < self.at + (self.at in self.accepted))


def judge(rule: Rule, measurement: Measurement, earlier: Baseline | None = None, rows: int | None = None) -> Verdict:
    """Return the verdict on a measurement.

    ``earlier`` is needed for a change or a learned condition. ``rows`` is how many rows were checked, if known.
    """
    earlier = earlier or Baseline()
    verdict = _judge_by_own_bound(rule, measurement, earlier, rows)
    if rule.from_last_pass and verdict.previous is not None and verdict.status not in (Status.PASS, Status.LEARNING):
        return verdict.noted("this lasts until the data is fixed or 'airflow-dq accept' is run")
    if rule.warn is None or verdict.status not in (Status.PASS, Status.LEARNING) or verdict.value is None:
        return verdict
    warning = _judge_by_own_bound(stricter(rule), measurement, earlier, rows)
    if warning.status is not Status.FAIL:
        return verdict
    return replace(warning, only_warns=True).noted("this is only a warning")


def _judge_by_own_bound(rule: Rule, measurement: Measurement, earlier: Baseline, rows: int | None) -> Verdict:
    if rule.row_words:
        return _judge_rows(rule, rule.row_words, measurement, rows)
    measured = measurement.value
    subject = f"{rule.subject}, out of 0 rows" if rows == 0 else rule.subject
    expected = f"expected {rule.describe(rule.condition)}"
    if measurement.error:
        return Verdict(Status.ERROR, f"{rule.subject} could not be measured: {measurement.error}")
    if measured is None:
        verdict = Verdict(rule.on_no_data, f"{subject}: nothing to measure ({expected})")
        return verdict.noted(measurement.note) if measurement.note else verdict
    value, previous, history = measured, None, ""
    if rule.change:
        if not (points := earlier.points()):
            return Verdict(
                Status.LEARNING, f"{subject}: {quoting.number(measured)} is the first value", measured=measured
            )
        previous = points[-1][1]
        history = f", from {quoting.number(previous)} to {quoting.number(measured)}"
        if (change := _change(rule, previous, measured)) is None:
            message = f"{subject}: a change{history[1:]} has no percentage ({expected})"
            return Verdict(rule.on_no_data, message, measured=measured, previous=previous)
        value = change
    status = Status.PASS if conditions.holds(rule.condition, value) else Status.FAIL
    lower = upper = None
    if rule.learned:
        status, expected, lower, upper = _by_history(rule, rule.learned, value, earlier)
    why = "" if rule.condition.operator == conditions.ANYTHING else f" ({expected})"
    message = f"{subject}: {_at_least(rule, value)}{rule.show(value)}{rule.suffix}{history}{why}"
    message += f"; {measurement.note}" if measurement.note else ""
    too_few = status is Status.FAIL and rule.unit == "count" and _is_below(rule.condition, value, lower, upper)
    return Verdict(status, message, value, measured, previous, lower=lower, upper=upper, too_few=too_few)


def _is_below(condition: Condition, value: Decimal, lower: Decimal | None, upper: Decimal | None) -> bool:
    """Whether a failed value is under what is expected of it. ``lower`` and ``upper`` are its learned bounds."""
    if lower is not None or upper is not None:
        return lower is not None and value < lower
    has_floor = condition.operator in ("greater_than", "greater_than_or_equal_to", "between", "equal_to", "in")
    return has_floor and all(value <= limit for limit in conditions.numbers(condition))


def _judge_rows(rule: Rule, words: RowWords, measurement: Measurement, rows: int | None) -> Verdict:
    if measurement.error:
        return Verdict(Status.ERROR, f"{words.test} could not be measured: {measurement.error}")
    if (failing := measurement.value) is None:
        return Verdict(rule.on_no_data, f"{words.test}: nothing to measure")
    if (allowed := rule.most_allowed) is None:
        expected = f" (expected {rule.describe(rule.condition)}{rule.suffix})"
    else:
        expected = f" (expected at most {rule.show_amount(allowed)})" if allowed else ""
    status = Status.PASS if conditions.holds(rule.condition, failing) else Status.FAIL
    message = f"{_at_least(rule, failing)}{rule.show_rows(failing, rows)} where {words.fault}{expected}"
    return Verdict(status, message, failing, failing)


def _at_least(rule: Rule, value: Decimal) -> str:
    return "at least " if value == rule.limit and not rule.change else ""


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
        calendar=how.calendar,
        # Under last_pass it is the level that was accepted, and not the leap to it.
        accepted=[] if rule.from_last_pass else list(map(from_micros, earlier.accepted)),
        per_period=earlier.per_period,
        limits=limits or results.ANY_NUMBER,
    )
    if isinstance(answer, results.NotEnoughHistory):
        return Status.LEARNING, answer.explanation, None, None
    return Status.PASS if answer.holds(value) else Status.FAIL, answer.explanation, answer.lower, answer.upper
