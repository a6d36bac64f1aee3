"""An assertion's condition and schedule, as words and as lines on a chart."""

from __future__ import annotations

from decimal import Decimal
from typing import Any

from airflow_dq_provider.metrics import conditions
from airflow_dq_provider.metrics.rule import Rule
from airflow_dq_provider.metrics.wording import with_details
from airflow_dq_provider.model.assertion import Assertion, FreshnessAssertion
from airflow_dq_provider.model.bounds import Condition
from airflow_dq_provider.model.values import describe_duration
from airflow_dq_provider.sql import quoting


def scale_of(assertion: Assertion, rule: Rule) -> dict[str, Any]:
    """Return the unit of the rule's number, and the limits to draw where its conditions state them."""
    if isinstance(assertion, FreshnessAssertion):
        return {"unit": "s", "upper": quoting.number(assertion.lookback) if assertion.lookback else None}
    unit = f"time {rule.zone}" if rule.zone else rule.suffix
    return {"unit": unit, **_limits(rule.condition), "warn": rule.warn and _limits(rule.warn)}


def _limits(condition: Condition) -> dict[str, Any]:
    """``strict`` says that a value on the limit fails."""
    operator = condition.operator
    if operator not in conditions.OPERATORS or not (numbers := conditions.numbers(condition)):
        return {}
    both = operator.startswith(("between", "equal_to"))
    return {
        "lower": quoting.number(numbers[0]) if both or operator.startswith("greater_than") else None,
        "upper": quoting.number(numbers[-1]) if both or operator.startswith("less_than") else None,
        "strict": operator in ("greater_than", "less_than", "between_excluding_both"),
    }


def fails_condition(assertion: Assertion, rule: Rule, value: Decimal) -> bool:
    """Whether a value fails the fixed condition as the files now have it. A count of groups cannot tell."""
    if assertion.groups:
        return False
    if isinstance(assertion, FreshnessAssertion):
        lookback = assertion.lookback
        return value > lookback if lookback else False
    condition = rule.condition
    operator = conditions.OPERATORS.get(condition.operator)
    fixed = operator and operator.holds and (condition.values or condition.operator.startswith("is_"))
    return bool(fixed or condition.operator == conditions.EXPECTATION) and not conditions.holds(condition, value)


def describe_rule(assertion: Assertion, rule: Rule) -> str:
    return with_details(_freshness(assertion) if isinstance(assertion, FreshnessAssertion) else str(rule), assertion)


def _freshness(assertion: FreshnessAssertion) -> str:
    path = assertion.reading.path_text if assertion.reading else ""
    changed = f"{path} in {assertion.fields[0]} changed" if path else "changed"
    if assertion.lookback:
        return f"{changed} within {describe_duration(assertion.lookback)}"
    if assertion.cron:
        return f"{changed} between the ticks of {assertion.cron} ({assertion.timezone})"
    return f"{changed} since the last check" if assertion.since_last_check else f"{changed} as lately as it usually has"


def describe_schedule(assertion: Assertion) -> str | None:
    schedule = assertion.schedule
    if schedule is None:
        return None
    if schedule.kind == "interval":
        return f"every {describe_duration(schedule.seconds)}"
    return f"{schedule.cron} ({schedule.timezone})" if schedule.cron else schedule.kind.replace("_", " ")
