"""The base class of the triggers that operators defer to.

A trigger only says when to resume, and what it observed. The task itself decides whether a check passed.
"""

from __future__ import annotations

import asyncio
import time
from abc import abstractmethod
from collections.abc import AsyncIterator
from datetime import datetime, timezone
from typing import TYPE_CHECKING, Any

from airflow.providers.common.compat.sdk import conf
from airflow.triggers.base import BaseTrigger, TriggerEvent

from airflow_dq_provider.adapters import time_limits
from airflow_dq_provider.model.errors import InvalidInputError, ServiceError
from airflow_dq_provider.triggers.threads import ThreadRunner

if TYPE_CHECKING:
    from airflow_dq_provider.outcomes.services import Services

_SECONDS_FOR_THE_SCHEDULER = 5


class PollingTrigger(BaseTrigger):
    """Internal. Polls in a thread until it is done. It stores plain values and connection ids, never a secret."""

    _most_errors = float("inf")
    """After this many failed polls in a row it fires early, and leaves the error to the task."""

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
        with time_limits.deadline(self._seconds_left(), "before the task's timeout"):
            self._services = self._services or self._open()
            return self._is_done(self._services)

    def _close(self) -> None:
        if self._services:
            self._services.close()

    def _cancel(self) -> None:
        if self._services:
            self._services.connections.cancel()

    def _seconds_left(self) -> float:
        if self.deadline is None:
            return float("inf")
        return max(0, (datetime.fromisoformat(self.deadline) - datetime.now(timezone.utc)).total_seconds())

    def _shortest_wait(self) -> float:
        """Return the seconds that the scheduler may need to learn that the process which deferred has ended.

        Airflow 3's worker can notice that a whole heartbeat late. If the task has resumed by then, the scheduler takes
        the news to be about the resumed task, and fails it (https://github.com/apache/airflow/issues/72716).
        Airflow 2 has neither the fault nor the setting, and ``dag.test()`` runs a trigger with no id and no worker.
        """
        heartbeat = conf.getint("workers", "min_heartbeat_interval", fallback=-1)
        return 0 if heartbeat < 0 or self.trigger_id is None else heartbeat + _SECONDS_FOR_THE_SCHEDULER

    async def run(self) -> AsyncIterator[TriggerEvent]:
        earliest = time.monotonic() + self._shortest_wait()
        in_thread = ThreadRunner(self._close, self._cancel)
        try:
            await asyncio.wait_for(self._poll_until_done(in_thread), self._seconds_left() if self.deadline else None)
        except asyncio.TimeoutError:
            self.log.info("The wait has reached its deadline.")
        finally:
            await in_thread.end()
        await self._after_polling()
        await asyncio.sleep(max(0, earliest - time.monotonic()))
        yield TriggerEvent(self.resume)

    async def _after_polling(self) -> None:
        """Do what cannot wait for the task to resume."""

    async def _poll_until_done(self, in_thread: ThreadRunner) -> None:
        errors = 0
        while errors < self._most_errors:
            try:
                if await in_thread(self._poll):
                    return
                errors = 0
            except (InvalidInputError, ServiceError) as error:
                if not isinstance(error, ServiceError) or not error.retryable:
                    return  # The resumed task gets the same error, and reports it.
                errors += 1
                self.log.warning("This poll failed, and will be repeated: %s", error)
                await in_thread(self._close)
            await asyncio.sleep(self.poll_interval)
