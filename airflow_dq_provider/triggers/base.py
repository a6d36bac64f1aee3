"""Waiting without holding a worker.

A trigger only says when to resume, and what it saw. The task judges for itself, so no event is a verdict.
"""

from __future__ import annotations

import asyncio
from abc import abstractmethod
from collections.abc import AsyncIterator
from datetime import datetime, timezone
from typing import TYPE_CHECKING, Any

from airflow.triggers.base import BaseTrigger, TriggerEvent

from airflow_dq_provider.model.errors import InvalidInputError, ServiceError
from airflow_dq_provider.triggers.threads import ThreadRunner

if TYPE_CHECKING:
    from airflow_dq_provider.outcomes.services import Services

_FAULTS_IN_A_ROW = 10


class PollingTrigger(BaseTrigger):
    """Internal. It holds plain values and connections' ids, never a secret, and blocks only in a thread."""

    def __init__(
        self, *, connections: dict[str, Any], poll_interval: float, resume: dict[str, Any], deadline: str | None = None
    ) -> None:
        """``resume`` is the event: what the task, on a new operator instance, needs in order to go on."""
        super().__init__()  # type: ignore[no-untyped-call]
        self.connections = connections
        self.poll_interval = poll_interval
        self.resume = resume
        self.deadline = deadline
        self._services: Services | None = None

    def _serialized(self, **own: Any) -> tuple[str, dict[str, Any]]:
        shared = {key: getattr(self, key) for key in ("connections", "poll_interval", "resume", "deadline")}
        return f"airflow_dq_provider.triggers.{type(self).__name__}", shared | own

    def _open(self) -> Services:
        from airflow_dq_provider.adapters.connections import Connections
        from airflow_dq_provider.outcomes.services import Services

        return Services(Connections.from_json(self.connections))

    @abstractmethod
    def _is_done(self, services: Services) -> bool: ...

    def _look(self) -> bool:
        self._services = self._services or self._open()
        return self._is_done(self._services)

    def _close(self) -> None:
        if self._services:
            self._services.close()

    def _seconds_left(self) -> float:
        if self.deadline is None:
            return float("inf")
        return max(0, (datetime.fromisoformat(self.deadline) - datetime.now(timezone.utc)).total_seconds())

    async def run(self) -> AsyncIterator[TriggerEvent]:
        aside, faults = ThreadRunner(self._close), 0
        try:
            while self._seconds_left() and (self.deadline or faults < _FAULTS_IN_A_ROW):
                try:
                    if await aside(self._look):
                        break
                    faults = 0
                except (InvalidInputError, ServiceError) as error:
                    if not isinstance(error, ServiceError) or not error.retryable:
                        break  # The task meets it too, and reports it.
                    faults += 1
                    self.log.warning("This look failed, and there will be another: %s", error)
                    await aside(self._close)
                await asyncio.sleep(min(self.poll_interval, self._seconds_left()))
        finally:
            await aside.end()
        yield TriggerEvent(self.resume)
