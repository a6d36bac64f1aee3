"""Tells each change of a table once, to a caller that keeps a cursor."""

from __future__ import annotations

from dataclasses import replace

from airflow_dq_provider.freshness.sources import observe
from airflow_dq_provider.freshness.windows import judge_observation
from airflow_dq_provider.model.errors import ServiceError
from airflow_dq_provider.model.freshness import FreshnessProbe, Observation, Window
from airflow_dq_provider.model.platforms import AUDIT_LOG, WATERMARK
from airflow_dq_provider.model.result import Status
from airflow_dq_provider.model.values import utc_now
from airflow_dq_provider.outcomes.services import Services


def next_change(probe: FreshnessProbe, services: Services, cursor: Observation | None) -> tuple[bool, Observation]:
    """Whether the table has changed since the cursor, and the cursor to keep. The first look is no change."""
    # A load stamps its rows before it commits them, so the last change is the bar and not the last look.
    start = (cursor.changed or 0) if cursor else None
    probe = replace(probe, window=Window(start, "since the last one", cursor))
    seen = observe({"": probe}, services, utc_now())[""]
    if seen.error:
        raise ServiceError(seen.error, retryable=seen.retryable)
    changed = judge_observation(probe, seen).status is Status.PASS
    if cursor is None and probe.source == AUDIT_LOG:
        # A log is read only so far back, and may lag. An older write that a later look finds is no news.
        return False, replace(seen, changed=max(seen.changed or 0, seen.at))
    if cursor is None or changed:
        return changed, seen
    if probe.source == WATERMARK:
        return False, cursor if seen.mark in (None, cursor.mark) else seen
    # An emptied table that gets its old rows back has not changed, and a row count is evidence for the next look.
    same = (seen.mark, seen.rows) == (cursor.mark, cursor.rows)
    return False, cursor if same else replace(seen, changed=cursor.changed)
