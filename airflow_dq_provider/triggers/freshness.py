"""The trigger that a deferred ``FreshnessSensor`` waits with."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from airflow_dq_provider.triggers.base import PollingTrigger

if TYPE_CHECKING:
    from airflow_dq_provider.outcomes.services import Services


class FreshnessTrigger(PollingTrigger):
    """Fires once no blocking table is stale, or at the deadline.

    ``watches`` are serialized probes. They include their windows and baselines, so a restart of the triggerer changes
    nothing. With no probes it only waits for the deadline, which a sensor uses when its first poll hit an outage.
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
        polling.restore_observations(self.resume["seen"])
        for error in polling.poll(services):
            self.log.warning("This poll failed, and will be repeated: %s", error)
        self.resume = {**self.resume, "seen": self.resume["seen"] | polling.dump_observations()}
        return polling.is_over
