"""Reads freshness from the operations that loads have reported to DataHub, without querying the warehouse."""

from __future__ import annotations

from collections.abc import Sequence

from airflow_dq_provider.adapters.change_sources import failure, is_within_clock_skew
from airflow_dq_provider.datahub.client import DataHubClient
from airflow_dq_provider.datahub.operations import Changes, OperationsRequest, read_operations
from airflow_dq_provider.model.errors import ServiceError
from airflow_dq_provider.model.freshness import FreshnessProbe, Observation
from airflow_dq_provider.model.operation_types import OPERATION_TYPES

_CHANGES = tuple(kind for kind in OPERATION_TYPES if kind not in ("ALTER", "DROP"))


def read(client: DataHubClient, probes: Sequence[FreshnessProbe], now: int) -> list[Observation]:
    answers = zip(probes, read_operations(client, map(_request, probes)), strict=True)
    return [_observation(probe, answer, now) for probe, answer in answers]


def _observation(probe: FreshnessProbe, answer: Changes | ServiceError, now: int) -> Observation:
    if isinstance(answer, ServiceError):
        return failure(answer, now)
    changed = max((time for time in answer.times if is_within_clock_skew(time, now)), default=None)
    # DataHub answers a caller that lacks the privilege with an empty list.
    reason = "has no matching operation that this user may see" if answer.exists else f"does not know {probe.urn}"
    return Observation(now, changed, note=f"DataHub {reason}" if changed is None else "")


def _request(probe: FreshnessProbe) -> OperationsRequest:
    custom = probe.custom_operation_types
    standard = probe.operation_types or (() if custom else _CHANGES)
    return OperationsRequest(probe.urn, tuple(kind for kind in standard if kind != "CUSTOM" or not custom), custom)
