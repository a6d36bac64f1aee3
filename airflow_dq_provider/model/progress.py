"""Lets long work say how far it has got, to whoever is listening."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")
listener: ContextVar[Callable[[str, int, int], None] | None] = ContextVar("listener", default=None)
"""It is called with a label such as "Profiling tables", the number of items done, and the total."""


def tracked(doing: str, work: Callable[[T], R], items: Iterable[T]) -> tuple[Callable[[T], R], list[T]]:
    """Return ``work`` and ``items`` for a call such as ``adapter.map(*tracked(...))``, which then reports progress."""
    todo, tell, done = list(items), listener.get(), itertools.count(1)
    if tell is None:
        return work, todo

    def counted(item: T) -> R:
        result = work(item)
        tell(doing, next(done), len(todo))
        return result

    tell(doing, 0, len(todo))
    return counted, todo
