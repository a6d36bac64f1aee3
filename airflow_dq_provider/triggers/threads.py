"""Runs a trigger's blocking calls in a thread, so that they do not hold up the triggerer's event loop."""

from __future__ import annotations

import asyncio
import gc
from collections.abc import Callable
from functools import cache
from typing import TypeVar

from airflow_dq_provider.model.threads import in_thread

_T = TypeVar("_T")


@cache
def _freeze_once(stage: str) -> None:
    """Exclude all existing objects from garbage collection, once for each ``stage``.

    With Airflow and a driver loaded, a full collection pauses every thread for a quarter of a second, and importing a
    driver causes one. Loaded modules are never freed, so the collector need not scan them.
    """
    gc.freeze()


class ThreadRunner:
    """Runs a trigger's calls in a thread. ``close`` releases what they opened, and ``cancel`` stops their queries."""

    def __init__(self, close: Callable[[], None], cancel: Callable[[], None]) -> None:
        self._close, self._cancel = close, cancel
        self._working = self._ended = False

    async def __call__(self, work: Callable[[], _T]) -> _T:
        return await asyncio.to_thread(self._do, work)

    def _do(self, work: Callable[[], _T]) -> _T:
        _freeze_once("before the first call")
        self._working = True
        try:
            return work()
        finally:
            self._working = False
            _freeze_once("after it")
            # The trigger was cancelled while this thread ran, and the thread may have reconnected since.
            if self._ended:
                self._close()

    async def end(self) -> None:
        """Stop the call that is still running, if there is one, and close."""
        self._ended = True
        # Not in the triggerer's pool, where hung calls may have taken every thread.
        await asyncio.wrap_future(in_thread(self._stop, "end"))

    def _stop(self) -> None:
        if self._working:
            self._cancel()
        self._close()
