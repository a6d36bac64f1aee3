"""What an assertion measures, as a hash. Its baselines last for as long as that stays the same."""

from __future__ import annotations

from collections.abc import Iterator

from airflow_dq_provider.model.assertion import (
    Assertion,
    DmfAssertion,
    FreshnessAssertion,
    MetricAssertion,
    RowAssertion,
    SchemaAssertion,
)
from airflow_dq_provider.model.values import digest


def fingerprint(assertion: Assertion) -> str:
    """Changes with the table, the columns, the metric or the SQL, and needs no connection.

    A threshold, a window, a name, and the spacing, comments and letter case of SQL have no part in it. History is keyed
    by it, so what it gives for an assertion must never change.
    """
    entity = assertion.entity
    fields = (name.stored for name in assertion.fields)
    return digest(entity.platform, *entity.table.assumed, assertion.topic, *fields, *_sql(assertion), *_own(assertion))


def _sql(assertion: Assertion) -> Iterator[str]:
    for fragment in assertion.sql:
        from airflow_dq_provider.sql.definitions import hash_query

        yield hash_query(fragment.text, fragment.platform)


def _own(assertion: Assertion) -> tuple[str | None, ...]:
    match assertion:
        case RowAssertion(condition=condition):
            options = (assertion.of_length, assertion.exclude_nulls, assertion.threshold.percentage, assertion.timezone)
            return tuple(map(str, (*condition.values, *(condition.reference or ()), *options)))
        case MetricAssertion():
            zone = assertion.timezone if assertion.metric.startswith("future_timestamp") else None
            return str(assertion.exclude_nulls), zone
        case FreshnessAssertion():
            operations = (*assertion.operation_types, None, *assertion.custom_operation_types)
            return assertion.source, assertion.timezone, assertion.user_name, *operations
        case DmfAssertion():
            return assertion.function
        case SchemaAssertion():
            return str(assertion.exact), *(f"{name.stored} {type_}" for name, type_ in assertion.columns)
    return ()
