"""Pairs the items of an old and a new list by something that they share, as when an assertion's id has changed."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import TypeVar

A = TypeVar("A")
B = TypeVar("B")


def unique_pairs(first: Iterable[tuple[Hashable, A]], second: Iterable[tuple[Hashable, B]]) -> list[tuple[A, B]]:
    """Each item comes after its key. Return a pair for each key that exactly one item on each side has."""
    sides: dict[Hashable, tuple[list[A], list[B]]] = defaultdict(lambda: ([], []))
    for key, one in first:
        sides[key][0].append(one)
    for key, other in second:
        sides[key][1].append(other)
    return [(ones[0], others[0]) for ones, others in sides.values() if len(ones) == len(others) == 1]
