"""Reads what the first release left in history. Nothing new is written in these forms.

That release hashed what an assertion measures in four ways, where ``metrics/fingerprint.py`` now has one. Baselines
are still looked up under the old keys too, so none of these functions may change what it returns.
"""

from __future__ import annotations

from airflow_dq_provider.metrics.binding import BoundAssertion
from airflow_dq_provider.model.assertion import (
    Assertion,
    DmfAssertion,
    FreshnessAssertion,
    MetricAssertion,
    SqlAssertion,
)
from airflow_dq_provider.model.fragment import Mention
from airflow_dq_provider.model.names import ObjectName
from airflow_dq_provider.model.values import digest


def bound_fingerprint(bound: BoundAssertion) -> str:
    """Return the old fingerprint of a DMF, or of any query other than freshness."""
    texts = (bound.filter, bound.statement, *(column.name for column in bound.columns))
    return digest(*bound.table.name, _metric(bound.assertion), *map(_single_spaced, texts), length=12)


def freshness_fingerprint(
    assertion: FreshnessAssertion, bound: BoundAssertion | None, partition: str | None = None
) -> str:
    """Return the old fingerprint of a freshness query. ``bound`` is None if the source is DataHub."""
    table: ObjectName = bound.table.name if bound else assertion.entity.table.assumed
    column, filter_sql = "", None
    if bound and bound.columns:
        column, filter_sql = (
            bound.columns[0].name,
            bound.filter if bound.dialect.platform.has_dmfs else _filter(bound, partition),
        )
    operations = (*assertion.operation_types, "", *assertion.custom_operation_types)
    return digest(
        assertion.source,
        *table,
        column,
        _single_spaced(filter_sql),
        *operations,
        assertion.user_name,
        assertion.timezone,
        length=12,
    )


def publication_fingerprint(assertion: Assertion) -> str:
    from airflow_dq_provider.sql.definitions import hash_query

    filter_sql, statement, _ = _sql(assertion)
    source = assertion.source if isinstance(assertion, FreshnessAssertion) else None
    queries = (hash_query(text) if text else None for text in (filter_sql, statement))
    return digest(_metric(assertion), source, *queries, *(field.stored for field in assertion.fields), length=12)


def seed_key(assertion: Assertion) -> str:
    what = assertion.source if isinstance(assertion, FreshnessAssertion) else assertion.topic
    return digest(assertion.id, assertion.entity.urn, what, *map(str, assertion.fields), *_sql(assertion), length=32)


def _metric(assertion: Assertion) -> str | None:
    return assertion.metric if isinstance(assertion, MetricAssertion) else None


def _sql(assertion: Assertion) -> list[str]:
    statement = assertion.statement if isinstance(assertion, SqlAssertion) else None
    predicate = assertion.predicate if isinstance(assertion, DmfAssertion) else None
    return [sql.text if sql else "" for sql in (assertion.filter, statement, predicate)]


def _filter(bound: BoundAssertion, partition: str | None) -> str:
    """Return the filter as the first release wrote it outside Snowflake.

    It included the partition, and only bare table names were qualified.
    """
    fragment = bound.assertion.filter

    def in_own_schema(mention: Mention) -> str | None:
        if not fragment or mention.kind != "table" or len(mention.parts) > 1:
            return None
        return f"{bound.dialect.name(*bound.table.name[:2])}.{fragment.text[mention.start : mention.end]}"

    return " AND ".join(f"({text})" for text in (partition, fragment and fragment.rewrite(in_own_schema)) if text)


def _single_spaced(text: str | None) -> str:
    return " ".join((text or "").split())
