"""Lets long work say how far it has got, to whoever is listening."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")
listener: ContextVar[Callable[[str, int, int], None] | None] = ContextVar("listener", default=None)
"""It is told what is being done, to how many items it has been done, and how many there are."""


def tracked(doing: str, work: Callable[[T], R], items: Iterable[T]) -> tuple[Callable[[T], R], list[T]]:
    """Return the arguments for a ``map`` that tells the listener of each item that is done."""
    todo, tell, done = list(items), listener.get(), itertools.count(1)
    if tell is None:
        return work, todo

    def counted(item: T) -> R:
        result = work(item)
        tell(doing, next(done), len(todo))
        return result

    tell(doing, 0, len(todo))
    return counted, todo
