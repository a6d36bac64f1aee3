"""An assertion's condition and schedule, as words and as lines on a chart."""

from __future__ import annotations

from decimal import Decimal

from airflow_dq_provider.metrics import conditions
from airflow_dq_provider.metrics.judge import rule_of
from airflow_dq_provider.model.assertion import Assertion, FreshnessAssertion
from airflow_dq_provider.model.values import describe_duration


def fixed_bounds(assertion: Assertion) -> tuple[Decimal | None, Decimal | None]:
    """Return the lower and upper limit to draw, where the condition states them."""
    if isinstance(assertion, FreshnessAssertion):
        return None, assertion.lookback or None
    condition = rule_of(assertion).condition
    if condition.operator not in conditions.OPERATORS or not (numbers := conditions.numbers(condition)):
        return None, None
    both = condition.operator in ("between", "equal_to")
    lower = numbers[0] if both or condition.operator.startswith("greater_than") else None
    return lower, numbers[-1] if both or condition.operator.startswith("less_than") else None


def fails_condition(assertion: Assertion, value: Decimal) -> bool:
    """Whether a value fails the fixed condition as the files now have it."""
    if isinstance(assertion, FreshnessAssertion):
        lookback = assertion.lookback
        return value > lookback if lookback else False
    condition = rule_of(assertion).condition
    operator = conditions.OPERATORS.get(condition.operator)
    fixed = operator and operator.holds and (condition.values or condition.operator.startswith("is_"))
    return bool(fixed or condition.operator == conditions.EXPECTATION) and not conditions.holds(condition, value)


def unit_of(assertion: Assertion) -> str:
    return "s" if isinstance(assertion, FreshnessAssertion) else rule_of(assertion).suffix


def describe_rule(assertion: Assertion) -> str:
    if not isinstance(assertion, FreshnessAssertion):
        return str(rule_of(assertion))
    if assertion.lookback:
        return f"changed within {describe_duration(assertion.lookback)}"
    if assertion.cron:
        return f"changed between the ticks of {assertion.cron} ({assertion.timezone})"
    return "changed since the last check" if assertion.since_last_check else "changed as lately as it usually has"


def describe_schedule(assertion: Assertion) -> str | None:
    schedule = assertion.schedule
    if schedule is None:
        return None
    if schedule.kind == "interval":
        return f"every {describe_duration(schedule.seconds)}"
    return f"{schedule.cron} ({schedule.timezone})" if schedule.cron else schedule.kind.replace("_", " ")
