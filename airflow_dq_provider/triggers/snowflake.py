"""Triggers that wait for Snowflake's queries and DMF results."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from contextlib import closing
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from airflow_dq_provider.adapters.time_limits import STATEMENT_SECONDS, deadline, describe_seconds
from airflow_dq_provider.model.values import utc_now
from airflow_dq_provider.triggers.base import PollingTrigger

if TYPE_CHECKING:
    from airflow_dq_provider.outcomes.services import Services

_SECONDS_FOR_SNOWFLAKES_OWN_LIMIT = 30
"""Snowflake ends a query just after ``query_timeout``, and its error says more than ours would."""
_SECONDS_TO_CANCEL = 60


class QueriesFinishedTrigger(PollingTrigger):
    """Fires once all of the given queries have finished, or cancels them when they have outlasted ``query_timeout``."""

    _most_errors = 10

    def __init__(self, *, query_ids: Sequence[str], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.query_ids = list(query_ids)
        if self.deadline is None:
            seconds = (self.connections.get("query_timeout") or STATEMENT_SECONDS) + _SECONDS_FOR_SNOWFLAKES_OWN_LIMIT
            self.deadline = (utc_now() + timedelta(seconds=seconds)).isoformat()

    def serialize(self) -> tuple[str, dict[str, Any]]:
        return self._serialized(query_ids=self.query_ids)

    def _is_done(self, services: Services) -> bool:
        while self.query_ids and not services.snowflake.is_running(self.query_ids[-1]):
            self.query_ids = self.query_ids[:-1]
        return not self.query_ids

    async def _after_polling(self) -> None:
        if self.query_ids and not self._seconds_left():
            self.log.warning("Snowflake gave no answer within query_timeout, so the queries are being cancelled.")
            await self.on_kill()

    async def on_kill(self) -> None:
        """Cancel the queries when the task is killed. A restart of the triggerer does not call this."""
        await asyncio.to_thread(self._cancel_queries)

    def _cancel_queries(self) -> None:
        with (
            closing(self._open()) as services,
            deadline(_SECONDS_TO_CANCEL, f"within {describe_seconds(_SECONDS_TO_CANCEL)}"),
        ):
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
