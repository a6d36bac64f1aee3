"""Triggers that wait for Snowflake's queries and DMF results."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from contextlib import closing
from typing import TYPE_CHECKING, Any

from airflow_dq_provider.triggers.base import PollingTrigger

if TYPE_CHECKING:
    from airflow_dq_provider.outcomes.services import Services


class QueriesFinishedTrigger(PollingTrigger):
    """Fires once all of the given queries have finished."""

    def __init__(self, *, query_ids: Sequence[str], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.query_ids = list(query_ids)

    def serialize(self) -> tuple[str, dict[str, Any]]:
        return self._serialized(query_ids=self.query_ids)

    def _is_done(self, services: Services) -> bool:
        while self.query_ids and not services.snowflake.is_running(self.query_ids[-1]):
            self.query_ids = self.query_ids[:-1]
        return not self.query_ids

    async def on_kill(self) -> None:
        """Cancel the queries when the task is killed. A restart of the triggerer does not call this."""
        await asyncio.to_thread(self._cancel)

    def _cancel(self) -> None:
        with closing(self._open()) as services:
            services.snowflake.cancel_submitted(self.query_ids)


class DmfResultsTrigger(PollingTrigger):
    """Fires once each of the given DMF associations has a new result, or at the deadline."""

    def __init__(self, *, cursors: Sequence[Sequence[Any]], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.cursors = [list(cursor) for cursor in cursors]

    def serialize(self) -> tuple[str, dict[str, Any]]:
        return self._serialized(cursors=self.cursors)

    def _is_done(self, services: Services) -> bool:
        from airflow_dq_provider.dmf.results.results_query import Cursor, without_results

        pending = without_results(services.snowflake, [Cursor(*one) for one in self.cursors])
        self.cursors = [list(cursor) for cursor in pending]
        return not self.cursors
