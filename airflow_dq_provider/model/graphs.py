"""Follows what objects use, such as the tables under a view, through any number of levels."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import TypeVar

Node = TypeVar("Node")


def walk(
    starts: Iterable[Node], read_level: Callable[[set[Node]], Mapping[Node, set[Node]]], stop_at: Collection[Node] = ()
) -> dict[Node, set[Node]]:
    """Return what each object uses directly, from ``starts`` down. ``read_level`` looks up a whole level at once."""
    uses: dict[Node, set[Node]] = {}
    level = set(starts)
    while level := level.difference(uses, stop_at):
        uses |= {node: set() for node in level} | dict(read_level(level))
        level = {used for node in level for used in uses[node]}
    return uses


def reachable(uses: Mapping[Node, set[Node]], starts: Iterable[Node]) -> set[Node]:
    """Return ``starts``, and all that they use directly or indirectly."""
    return set(walk(starts, lambda level: {node: uses[node] for node in level if node in uses}))
