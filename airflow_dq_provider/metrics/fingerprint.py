"""Hashes what an assertion measures. Its earlier values are used as baselines only while that hash is the same."""

from __future__ import annotations

from collections.abc import Iterator

from airflow_dq_provider.model.assertion import (
    Assertion,
    ComparisonAssertion,
    DmfAssertion,
    EachRowAssertion,
    ExpressionAssertion,
    FreshnessAssertion,
    MetricAssertion,
    RowAssertion,
    SchemaAssertion,
    SqlAssertion,
)
from airflow_dq_provider.model.values import digest
from airflow_dq_provider.sql import quoting


def fingerprint(assertion: Assertion) -> str:
    """Return a hash of the table, the columns, the metric and the SQL. It needs no connection.

    It ignores thresholds, the lookback, the name, and the spacing, comments and letter case of SQL. History is keyed by
    it, so the hash of an existing assertion must never change.
    """
    entity = assertion.entity
    fields = (name.stored for name in assertion.fields)
    details = (*_sql(assertion), *_own(assertion), *_rows_and_reading(assertion), *_counting(assertion))
    return digest(entity.platform, *entity.table.assumed, assertion.topic, *fields, *details)


def _rows_and_reading(assertion: Assertion) -> Iterator[str | None]:
    if reading := assertion.reading:
        yield from ("reading", repr(reading.path), reading.read_as)
    if window := assertion.window:
        ends = map(quoting.number, (window.last, window.offset))
        yield from ("window", window.field.stored, *ends, window.read_as, assertion.timezone)
    if per := assertion.per:
        yield from ("per", per.field.stored, per.period, per.read_as, assertion.timezone)
    if assertion.groups:
        yield from ("group_by", *(name.stored for name in assertion.groups.fields))


def _counting(assertion: Assertion) -> Iterator[str]:
    if isinstance(assertion, EachRowAssertion) and assertion.threshold.type not in ("count", "percentage"):
        yield assertion.threshold.type
    if assertion.limit:
        yield from ("limit", str(assertion.limit))


def _sql(assertion: Assertion) -> Iterator[str]:
    for fragment in assertion.sql:
        from airflow_dq_provider.sql.definitions import hash_query

        yield hash_query(fragment.text, fragment.platform)


def _own(assertion: Assertion) -> tuple[str | None, ...]:
    match assertion:
        case RowAssertion(condition=condition):
            options = (assertion.of_length, assertion.exclude_nulls, assertion.threshold.percentage, assertion.timezone)
            other = (condition.reference.table, *condition.reference.fields) if condition.reference else ()
            return tuple(map(str, (*condition.values, *other, *options)))
        case ExpressionAssertion():
            return str(assertion.exclude_nulls), str(assertion.threshold.percentage)
        case SqlAssertion(returns_rows=True):
            return ("failing_rows",)
        case ComparisonAssertion(ours=ours, theirs=theirs):
            return fingerprint(ours), fingerprint(theirs), str(assertion.key_length), str(assertion.percentage)
        case MetricAssertion():
            zoned = assertion.metric.startswith("future_timestamp") or assertion.period
            which = assertion.period or (None if assertion.percentile is None else quoting.number(assertion.percentile))
            return str(assertion.exclude_nulls), assertion.timezone if zoned else None, *filter(None, [which])
        case FreshnessAssertion():
            operations = (*assertion.operation_types, None, *assertion.custom_operation_types)
            end_of_day = ("end_of_day",) if assertion.date_is_end_of_day else ()
            return assertion.source, assertion.timezone, assertion.user_name, *operations, *end_of_day
        case DmfAssertion():
            return assertion.function
        case SchemaAssertion():
            return str(assertion.expected.exact), *assertion.expected.terms
    return ()
