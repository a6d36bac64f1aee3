"""Waiting for tables to change, on behalf of a sensor."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from airflow_dq_provider.triggers.base import PollingTrigger

if TYPE_CHECKING:
    from airflow_dq_provider.outcomes.services import Services


class FreshnessTrigger(PollingTrigger):
    """Fires once no blocking table is stale, or at the deadline.

    The watches hold their windows and baselines, so a restarted triggerer judges just as the first did. With none it
    only waits, as a sensor does whose first look met an outage.
    """

    def __init__(self, *, watches: Mapping[str, Any], blocking: Sequence[str], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.watches = dict(watches)
        self.blocking = list(blocking)

    def serialize(self) -> tuple[str, dict[str, Any]]:
        return self._serialized(watches=self.watches, blocking=self.blocking)

    def _is_done(self, services: Services) -> bool:
        from airflow_dq_provider.freshness.wait import PollState
        from airflow_dq_provider.model.freshness import FreshnessProbe

        if not self.watches:
            return False
        polling = PollState(
            {key: FreshnessProbe.from_json(one) for key, one in self.watches.items()}, frozenset(self.blocking)
        )
        polling.recall(self.resume["seen"])
        for fault in polling.poll(services):
            self.log.warning("This look failed, and there will be another: %s", fault)
        self.resume = {**self.resume, "seen": self.resume["seen"] | polling.remembered()}
        return polling.is_over
