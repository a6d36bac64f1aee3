"""An assertion as its file defines it: its labels, its condition in words, and the limits to draw on its charts."""

from __future__ import annotations

from typing import Any

from airflow_dq_provider.metrics import conditions
from airflow_dq_provider.metrics.rule import Rule
from airflow_dq_provider.metrics.wording import describe_warning, with_details
from airflow_dq_provider.model import urls
from airflow_dq_provider.model.assertion import Assertion, FreshnessAssertion, SqlAssertion
from airflow_dq_provider.model.bounds import Condition
from airflow_dq_provider.model.platforms import PLATFORMS
from airflow_dq_provider.model.values import describe_duration
from airflow_dq_provider.report.results import without_empty, without_passwords
from airflow_dq_provider.sql import quoting

_COUNT_OF_GROUPS = {"unit": "groups", "upper": "0"}


def describe_definition(assertion: Assertion, rule: Rule) -> dict[str, Any]:
    """Return the members of an assertion's row that come from its file."""
    entity, scale = assertion.entity, _scale(assertion, rule)
    if assertion.groups:
        scale = {
            **_COUNT_OF_GROUPS,
            "grouping": {"by": list(map(str, assertion.groups.fields)), **without_empty(scale)},
        }
    return {
        "id": assertion.id,
        "name": assertion.name,
        "table": str(entity.table),
        "platform": PLATFORMS[entity.platform].title if entity.platform in PLATFORMS else entity.platform,
        "conn": entity.conn and urls.shown(entity.conn),
        "type": assertion.type,
        "rule": _describe_rule(assertion, rule),
        "warnRule": describe_warning(assertion),
        "sql": assertion.statement.text if isinstance(assertion, SqlAssertion) else None,
        "filter": assertion.filter.text if assertion.filter else None,
        "schedule": _describe_schedule(assertion),
        **scale,
        "warning": assertion.severity == "warn",
        "description": without_passwords(assertion.description),
        "owner": assertion.owner,
        "runbook": without_passwords(assertion.runbook),
        "tags": assertion.tags,
    }


def _scale(assertion: Assertion, rule: Rule) -> dict[str, Any]:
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


def _describe_rule(assertion: Assertion, rule: Rule) -> str:
    return with_details(_freshness(assertion) if isinstance(assertion, FreshnessAssertion) else str(rule), assertion)


def _freshness(assertion: FreshnessAssertion) -> str:
    path = assertion.reading.path_text if assertion.reading else ""
    changed = f"{path} in {assertion.fields[0]} changed" if path else "changed"
    if assertion.lookback:
        return f"{changed} within {describe_duration(assertion.lookback)}"
    if assertion.cron:
        return f"{changed} between the ticks of {assertion.cron} ({assertion.timezone})"
    return f"{changed} since the last check" if assertion.since_last_check else f"{changed} as lately as it usually has"


def _describe_schedule(assertion: Assertion) -> str | None:
    schedule = assertion.schedule
    if schedule is None:
        return None
    if schedule.kind == "interval":
        return f"every {describe_duration(schedule.seconds)}"
    return f"{schedule.cron} ({schedule.timezone})" if schedule.cron else schedule.kind.replace("_", " ")
