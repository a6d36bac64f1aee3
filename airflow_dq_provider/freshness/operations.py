"""Operations that loads have reported to DataHub. No warehouse is asked."""

from __future__ import annotations

from collections.abc import Sequence

from airflow_dq_provider.adapters.change_sources import is_believable
from airflow_dq_provider.datahub.operations import Wanted, read_operations
from airflow_dq_provider.model.freshness import FreshnessProbe, Observation
from airflow_dq_provider.model.platforms import OPERATION_TYPES
from airflow_dq_provider.outcomes.services import Services

_CHANGES = tuple(kind for kind in OPERATION_TYPES if kind not in ("ALTER", "DROP"))


def read(watches: Sequence[FreshnessProbe], services: Services, now: int) -> list[Observation]:
    answers = []
    for watch, (known, times) in zip(watches, read_operations(services.catalog(), map(_wanted, watches)), strict=True):
        changed = max((time for time in times if is_believable(time, now)), default=None)
        # DataHub answers a caller that lacks the privilege with an empty list.
        doubt = "shows this user no such operation" if known else f"does not know {watch.urn}"
        answers.append(Observation(now, changed, note=f"DataHub {doubt}" if changed is None else ""))
    return answers


def _wanted(watch: FreshnessProbe) -> Wanted:
    custom = watch.custom_operation_types
    standard = watch.operation_types or (() if custom else _CHANGES)
    return Wanted(watch.urn, tuple(kind for kind in standard if kind != "CUSTOM" or not custom), custom)
