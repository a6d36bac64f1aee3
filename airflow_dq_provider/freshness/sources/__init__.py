"""Asks each change source about its tables. A new source is a reader here, and its name in ``model/platforms.py``."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from datetime import datetime

from airflow_dq_provider.adapters.change_sources import Reader, failure
from airflow_dq_provider.adapters.snowflake import change_sources
from airflow_dq_provider.freshness import columns, operations
from airflow_dq_provider.freshness.sources import bigquery, databricks, redshift
from airflow_dq_provider.freshness.windows import with_earlier_observation
from airflow_dq_provider.model.errors import ServiceError
from airflow_dq_provider.model.freshness import FreshnessProbe, Observation
from airflow_dq_provider.model.platforms import AUDIT_LOG, FILES, LAST_MODIFIED, METADATA, OPERATIONS, WATERMARK
from airflow_dq_provider.model.values import to_micros
from airflow_dq_provider.outcomes.services import Services

_ANYWHERE: dict[str, Reader] = {LAST_MODIFIED: columns.read, WATERMARK: columns.read, OPERATIONS: operations.read}
_BY_PLATFORM: dict[tuple[str, str], Reader] = {
    ("snowflake", METADATA): change_sources.read_metadata,
    ("snowflake", AUDIT_LOG): change_sources.read_log,
    ("redshift", AUDIT_LOG): redshift.read_log,
    ("bigquery", METADATA): bigquery.read_metadata,
    ("bigquery", AUDIT_LOG): bigquery.read_log,
    ("databricks", METADATA): databricks.read_history,
    ("databricks", AUDIT_LOG): databricks.read_history,
    ("databricks", FILES): columns.read,
}


def observe(
    watches: Mapping[str, FreshnessProbe],
    services: Services,
    now: datetime,
    earlier: Mapping[str, Observation] | None = None,
) -> dict[str, Observation]:
    """An answer for each. A fault is the answer of those that it touched. ``earlier`` is the poll before this one."""
    groups: dict[tuple[str, Reader], list[str]] = defaultdict(list)
    for key, watch in watches.items():
        groups[watch.platform, _ANYWHERE.get(watch.source) or _BY_PLATFORM[watch.platform, watch.source]].append(key)
    answers: dict[str, Observation] = {}
    for (_, read), keys in groups.items():
        try:
            answers.update(zip(keys, read([watches[key] for key in keys], services, to_micros(now)), strict=True))
        except ServiceError as error:
            answers.update(dict.fromkeys(keys, failure(error, to_micros(now))))
    for key, watch in watches.items():
        before = (earlier or {}).get(key)
        answers[key] = with_earlier_observation(
            watch, answers[key], before if before and not before.error else watch.window.previous
        )
    return answers
