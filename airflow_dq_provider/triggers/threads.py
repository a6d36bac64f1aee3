"""How a trigger does blocking work without holding up the loop that all triggers share."""

from __future__ import annotations

import asyncio
import gc
from collections.abc import Callable
from functools import cache
from typing import TypeVar

_T = TypeVar("_T")


@cache
def _freeze_once(stage: str) -> None:
    """A full collection stops every thread, for a quarter of a second once Airflow and a driver are loaded.

    Importing a driver sets one off. What is loaded stays for good, so the collector is told to pass over it.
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
            if self._ended:  # A thread outlives its cancelled trigger, and may have connected again since.
                self._close()

    async def end(self) -> None:
        self._ended = True
        await asyncio.to_thread(self._close)
