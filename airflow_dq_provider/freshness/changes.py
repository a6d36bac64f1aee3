"""Reports each change of a table once, to a caller that stores a cursor between polls."""

from __future__ import annotations

from dataclasses import replace

from airflow_dq_provider.freshness.sources import observe
from airflow_dq_provider.freshness.windows import judge_observation
from airflow_dq_provider.model.errors import ServiceError
from airflow_dq_provider.model.freshness import FreshnessProbe, Observation, Window
from airflow_dq_provider.model.platforms import AUDIT_LOG, METADATA, WATERMARK
from airflow_dq_provider.model.result import Status
from airflow_dq_provider.model.tables import TableKind
from airflow_dq_provider.model.values import utc_now
from airflow_dq_provider.outcomes.services import Services


def next_change(probe: FreshnessProbe, services: Services, cursor: Observation | None) -> tuple[bool, Observation]:
    """Return whether the table has changed since the cursor, and the next cursor. The first poll reports no change."""
    # A load timestamps its rows before it commits them, so compare with the last change, not with the last poll.
    start = (cursor.changed or 0) if cursor else None
    probe = replace(probe, window=Window(start, "since the last one", cursor))
    observation = observe({"": probe}, services, utc_now())[""]
    if observation.error:
        raise ServiceError(observation.error, retryable=observation.retryable)
    changed = judge_observation(probe, observation).status is Status.PASS
    if cursor and probe.kind == TableKind.VIEW and probe.source == METADATA and observation.maybe:
        # The token is all that a secure view shows. A run too many does less harm than a DAG that never starts.
        changed |= observation.mark != cursor.mark
    if cursor is None and probe.source == AUDIT_LOG:
        # A log is read only so far back, and may lag. Start from now, so that an older write found later is not new.
        return False, replace(observation, changed=max(observation.changed or 0, observation.at))
    if cursor is None or changed:
        return changed, observation
    if probe.source == WATERMARK:
        return False, cursor if observation.mark in (None, cursor.mark) else observation
    # Keep the cursor's time, so that an emptied table that gets its old rows back does not count as changed. Store the
    # new row count, because the next poll can detect a change from it.
    same = (observation.mark, observation.rows) == (cursor.mark, cursor.rows)
    return False, cursor if same else replace(observation, changed=cursor.changed)
