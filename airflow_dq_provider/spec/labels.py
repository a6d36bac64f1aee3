"""The name of an assertion whose entry gives none."""

from __future__ import annotations

from airflow_dq_provider.metrics.rule import rule_of
from airflow_dq_provider.model.assertion import (
    AggregateAssertion,
    Assertion,
    ComparisonAssertion,
    ExpressionAssertion,
    FreshnessAssertion,
    SchemaAssertion,
    SqlAssertion,
)
from airflow_dq_provider.model.names import Name
from airflow_dq_provider.model.slices import TimeWindow
from airflow_dq_provider.model.values import describe_duration

_LONGEST_SQL = 60


def default_name(assertion: Assertion) -> str:
    """Return a name such as "orders null_count of email by region, last 7 days"."""
    name = f"{assertion.entity.table.name} {_subject(assertion)}"
    if assertion.groups:
        name += f" by {_listed(assertion.groups.fields)}"
    if assertion.per:
        name += f" per {assertion.per.period}"
    if assertion.window:
        name += f", {_span(assertion.window)}"
    if isinstance(assertion, ComparisonAssertion):
        name += f"{',' if assertion.window else ''} against {_other_side(assertion)}"
    return name


def _subject(assertion: Assertion) -> str:
    if isinstance(assertion, (FreshnessAssertion, SchemaAssertion)):
        return f"freshness of {_read_field(assertion)}" if assertion.reading else assertion.type
    if isinstance(assertion, ExpressionAssertion):
        return f"rows failing [{_shortened(assertion.expression.text)}]"
    if isinstance(assertion, AggregateAssertion):
        return f"{'change in ' if assertion.change else ''}{_shortened(assertion.expression.text)}"
    if isinstance(assertion, SqlAssertion) and assertion.returns_rows:
        return f"rows of [{_shortened(assertion.statement.text)}]"
    if isinstance(assertion, ComparisonAssertion):
        return f"{'change in ' if assertion.change else ''}{_compared(assertion)}"
    return rule_of(assertion).subject


def _compared(assertion: ComparisonAssertion) -> str:
    if assertion.compares == "metric":
        return rule_of(assertion.ours).subject + (" in percent" if assertion.percentage else "")
    if assertion.compares == "distribution":
        return f"distribution of {_read_field(assertion)}"
    key, others = assertion.fields[: assertion.key_length], assertion.fields[assertion.key_length :]
    return f"{_listed(others)} by key {_listed(key)}" if others else f"keys {_listed(key)}"


def _other_side(assertion: ComparisonAssertion) -> str:
    ours, theirs = assertion.ours, assertion.theirs
    table = theirs.entity.table
    words = str(table.name if table[:2] == ours.entity.table[:2] else table)
    if theirs.fields != ours.fields:
        words += f" ({_listed(theirs.fields)})"
    if theirs.entity.platform != ours.entity.platform:
        words += f" on {theirs.entity.platform}"
    if theirs.filter:
        words += f" where {_shortened(theirs.filter.text)}"
    return f"{words}, {_span(theirs.window)}" if theirs.window else words


def _read_field(assertion: Assertion) -> str:
    path = assertion.reading.path_text if assertion.reading else ""
    return f"{assertion.fields[0]}{'.' if path and path[0] != '[' else ''}{path}"


def _span(window: TimeWindow) -> str:
    last = describe_duration(window.last)
    return f"{last} up to {describe_duration(window.offset)} ago" if window.offset else f"last {last}"


def _listed(names: tuple[Name, ...]) -> str:
    return ", ".join(map(str, names))


def _shortened(sql: str) -> str:
    line = " ".join(sql.split())
    return line if len(line) <= _LONGEST_SQL else f"{line[: _LONGEST_SQL - 3]}..."
