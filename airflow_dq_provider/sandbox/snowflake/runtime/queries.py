"""Statements that clients sent: running ones, so they can be cancelled, and finished ones, so they can be fetched."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

from airflow_dq_provider.sandbox.snowflake import errors
from airflow_dq_provider.sandbox.snowflake.results import Result

_KEPT_QUERIES = 10_000
_KEPT_BYTES = 256 << 20
_STOP_SECONDS = 10


class RunningStatement(Protocol):
    """What the list of queries needs from an `Execution`."""

    id: str
    answer_lost: bool
    children: list[str]

    @property
    def session_id(self) -> int: ...

    def cancel(self) -> None: ...

    def finish(self) -> None: ...


@dataclass(eq=False)
class Query:
    execution: RunningStatement
    request_id: str
    result: Result | None = None
    error: errors.SqlError | None = None
    done: threading.Event = field(default_factory=threading.Event)


class QueryRegistry:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._by_id: dict[str, Query] = {}
        self._by_request: dict[str, Query] = {}
        self._running: set[Query] = set()
        self._finished: deque[tuple[Query, int]] = deque()
        self._bytes = 0
        self._closed = False

    def start(self, execution: RunningStatement, request_id: str, work: Callable[[], Result]) -> Query:
        """Run `work` in a thread of its own, so that it outlives the request and even the session."""
        query = Query(execution, request_id)
        with self._lock:
            if self._closed:
                raise errors.cancelled()
            self._by_id[execution.id] = self._by_request[request_id] = query
            self._running.add(query)
        threading.Thread(target=self._run, args=(query, work), name="sandbox-query", daemon=True).start()
        return query

    def get(self, query_id: str) -> Query | None:
        return self._by_id.get(query_id.lower())

    def for_request(self, request_id: str) -> Query | None:
        return self._by_request.get(request_id)

    def running(self, session_id: int | None = None) -> list[Query]:
        with self._lock:
            return [query for query in self._running if session_id in (None, query.execution.session_id)]

    def close(self) -> None:
        self._closed = True
        running = self.running()
        for query in running:
            query.execution.cancel()
        for query in running:
            query.done.wait(_STOP_SECONDS)
        with self._lock:
            self._by_id.clear()
            self._by_request.clear()
            self._finished.clear()

    def _run(self, query: Query, work: Callable[[], Result]) -> None:
        try:
            query.result = work()
        except Exception as error:
            # A copy, because the traceback would keep the whole statement alive.
            failure = errors.as_sql_error(error)
            query.error = errors.SqlError(failure.message, failure.errno, failure.sqlstate)
        query.execution.finish()
        self._retire(query)
        query.done.set()

    def _retire(self, query: Query) -> None:
        size = query.result.table.get_total_buffer_size() if query.result else 0
        with self._lock:
            self._running.discard(query)
            self._finished.append((query, size))
            self._bytes += size
            while len(self._finished) > _KEPT_QUERIES or (self._bytes > _KEPT_BYTES and len(self._finished) > 1):
                oldest, size = self._finished.popleft()
                self._bytes -= size
                self._by_id.pop(oldest.execution.id, None)
                self._by_request.pop(oldest.request_id, None)
