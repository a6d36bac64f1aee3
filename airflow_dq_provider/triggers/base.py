"""The base class of the triggers that operators defer to.

A trigger only says when to resume, and what it observed. The task itself decides whether a check passed.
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

_MAX_CONSECUTIVE_ERRORS = 10


class PollingTrigger(BaseTrigger):
    """Internal. Polls in a thread until it is done. It stores plain values and connection ids, never a secret."""

    def __init__(
        self, *, connections: dict[str, Any], poll_interval: float, resume: dict[str, Any], deadline: str | None = None
    ) -> None:
        """``resume`` is the event's payload: what the task needs to continue on a new operator instance."""
        super().__init__()  # type: ignore[no-untyped-call]
        self.connections = connections
        self.poll_interval = poll_interval
        self.resume = resume
        self.deadline = deadline
        self._services: Services | None = None

    def _serialized(self, **arguments: Any) -> tuple[str, dict[str, Any]]:
        shared = {key: getattr(self, key) for key in ("connections", "poll_interval", "resume", "deadline")}
        return f"airflow_dq_provider.triggers.{type(self).__name__}", shared | arguments

    def _open(self) -> Services:
        from airflow_dq_provider.adapters.connections import Connections
        from airflow_dq_provider.outcomes.services import Services

        return Services(Connections.from_json(self.connections))

    @abstractmethod
    def _is_done(self, services: Services) -> bool: ...

    def _poll(self) -> bool:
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
        in_thread, errors = ThreadRunner(self._close), 0
        try:
            while self._seconds_left() and (self.deadline or errors < _MAX_CONSECUTIVE_ERRORS):
                try:
                    if await in_thread(self._poll):
                        break
                    errors = 0
                except (InvalidInputError, ServiceError) as error:
                    if not isinstance(error, ServiceError) or not error.retryable:
                        break  # The resumed task gets the same error, and reports it.
                    errors += 1
                    self.log.warning("This poll failed, and will be repeated: %s", error)
                    await in_thread(self._close)
                await asyncio.sleep(min(self.poll_interval, self._seconds_left()))
        finally:
            await in_thread.end()
        yield TriggerEvent(self.resume)
