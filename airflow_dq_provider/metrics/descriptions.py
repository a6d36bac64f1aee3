"""An assertion's whole rule in one line, for someone who reviews an edit."""

from __future__ import annotations

from airflow_dq_provider.metrics import conditions
from airflow_dq_provider.metrics.rule import rule_of
from airflow_dq_provider.metrics.wording import with_details
from airflow_dq_provider.model.assertion import (
    Assertion,
    DmfAssertion,
    FreshnessAssertion,
    RowAssertion,
    SchemaAssertion,
    SqlAssertion,
)
from airflow_dq_provider.model.values import describe_duration


def describe_rule(assertion: Assertion) -> str:
    """Return what must hold and of which rows, such as "row_count > 5000, where region = 'EU'"."""
    words = _bound(assertion)
    if isinstance(assertion, SqlAssertion):
        words += f", for {assertion.statement.one_line}"
    elif isinstance(assertion, DmfAssertion) and assertion.predicate:
        words += f", for {assertion.predicate.one_line}"
    elif isinstance(assertion, RowAssertion) and not assertion.exclude_nulls:
        words += "" if assertion.condition.operator in conditions.NULL_TESTS else ", with NULL failing"
    if assertion.filter:
        words += f", where {assertion.filter.one_line}"
    return with_details(words, assertion) + ("; no data passes" if assertion.pass_on_no_data else "")


def _bound(assertion: Assertion) -> str:
    if isinstance(assertion, SchemaAssertion):
        return str(assertion.expected)
    if isinstance(assertion, FreshnessAssertion):
        words = f"{', '.join(map(str, assertion.fields)) or 'the table'} changed {_window(assertion)}"
    else:
        words = str(rule := rule_of(assertion)) + ("%" if rule.change == "percentage" else "")
    return f"{words}, at {assertion.learned.sensitivity} sensitivity" if assertion.learned else words


def _window(assertion: FreshnessAssertion) -> str:
    if assertion.cron:
        return f"between the last two ticks of '{assertion.cron}' or since"
    if assertion.since_last_check:
        return "since the previous check"
    if assertion.learned:
        return "within its usual time"
    return f"in the last {describe_duration(assertion.lookback or 0)}"
