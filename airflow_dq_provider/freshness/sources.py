"""Reads when each probe's table last changed, from the probe's source."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime

from airflow_dq_provider.adapters.change_sources import failure
from airflow_dq_provider.freshness import columns
from airflow_dq_provider.freshness.windows import with_earlier_observation
from airflow_dq_provider.model.errors import CancelledError, ServiceError
from airflow_dq_provider.model.freshness import FreshnessProbe, Observation
from airflow_dq_provider.model.platforms import LAST_MODIFIED, OPERATIONS
from airflow_dq_provider.model.values import to_micros
from airflow_dq_provider.outcomes.services import Services


def observe(
    probes: Mapping[str, FreshnessProbe],
    services: Services,
    now: datetime,
    earlier: Mapping[str, Observation] | None = None,
    *,
    known: Mapping[str, Observation] | None = None,
) -> dict[str, Observation]:
    """Return an observation for each probe, which holds the error if its source failed.

    ``earlier`` are the observations of the poll before this one. ``known`` are those that this poll has made already.
    """
    observations = {key: observation for key, observation in (known or {}).items() if key in probes}
    groups: dict[tuple[str, str | None, str], list[str]] = defaultdict(list)
    for key, probe in probes.items():
        if key in observations:
            continue
        # One DataHub answers for every platform, and is waited for only once.
        service = ("datahub", None) if probe.source == OPERATIONS else (probe.platform, probe.conn)
        groups[(*service, LAST_MODIFIED if probe.source in columns.SOURCES else probe.source)].append(key)
    for keys in groups.values():
        try:
            observations.update(zip(keys, _read([probes[key] for key in keys], services, to_micros(now)), strict=True))
        except CancelledError:
            raise
        except ServiceError as error:
            observations.update(dict.fromkeys(keys, failure(error, to_micros(now))))
    for key, probe in probes.items():
        before = (earlier or {}).get(key)
        usable = before if before and not before.error else probe.window.previous
        observations[key] = with_earlier_observation(probe, observations[key], usable)
    return observations


def _read(probes: Sequence[FreshnessProbe], services: Services, now: int) -> list[Observation]:
    first = probes[0]
    if first.source == OPERATIONS:
        from airflow_dq_provider.freshness import operations

        return operations.read(services.catalog, probes, now)
    adapter = services.connections.adapter(first.platform, first.conn)
    return (
        columns.read(adapter, probes, now)
        if first.source in columns.SOURCES
        else adapter.observe(first.source, probes, now)
    )
