"""Runs a trigger's blocking calls in a thread, so that they do not hold up the triggerer's event loop."""

from __future__ import annotations

import asyncio
import gc
from collections.abc import Callable
from functools import cache
from typing import TypeVar

_T = TypeVar("_T")


@cache
def _freeze_once(stage: str) -> None:
    """Exclude all existing objects from garbage collection, once for each ``stage``.

    With Airflow and a driver loaded, a full collection pauses every thread for a quarter of a second, and importing a
    driver causes one. Loaded modules are never freed, so the collector need not scan them.
    """
    gc.freeze()


class ThreadRunner:
    """Runs a trigger's calls in a thread. ``close`` releases what they opened."""

    def __init__(self, close: Callable[[], None]) -> None:
        self._close, self._ended = close, False

    async def __call__(self, work: Callable[[], _T]) -> _T:
        return await asyncio.to_thread(self._do, work)

    def _do(self, work: Callable[[], _T]) -> _T:
        _freeze_once("before the first call")
        try:
            return work()
        finally:
            _freeze_once("after it")
            # The trigger was cancelled while this thread ran, and the thread may have reconnected since.
            if self._ended:
                self._close()

    async def end(self) -> None:
        self._ended = True
        await asyncio.to_thread(self._close)
