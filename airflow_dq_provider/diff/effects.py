"""What one edited key does to the data that an assertion lets through."""

from __future__ import annotations

from collections.abc import Iterable, Set
from enum import IntEnum
from typing import NamedTuple, TypeVar

T = TypeVar("T")


class Effect(IntEnum):
    """Of several edits, the greatest effect counts, so that no tightening hides a weakening."""

    NONE = 0
    TIGHTENS = 1
    """All that passes now passed before."""
    UNCERTAIN = 2
    """The files cannot tell, as when a query is rewritten."""
    WEAKENS = 3
    """Something passes now that did not before, even if something else no longer does."""

    @property
    def word(self) -> str:
        return {Effect.TIGHTENS: "tightened", Effect.WEAKENS: "weakened"}.get(self, "changed")


class Edit(NamedTuple):
    key: str
    """As it is written in YAML."""
    effect: Effect
    before: str = ""
    after: str = ""
    """``before`` and ``after`` are empty if the assertion's rule in words shows the edit."""


def worst(effects: Iterable[Effect]) -> Effect:
    return max(effects, default=Effect.NONE)


def of_leniency(before: float, after: float) -> Effect:
    """For a number or a flag that lets more through the greater it is."""
    return Effect.NONE if before == after else Effect.WEAKENS if after > before else Effect.TIGHTENS


def of_allowed(before: Set[T], after: Set[T]) -> Effect:
    """For a set whose members pass."""
    return Effect.WEAKENS if after - before else Effect.TIGHTENS if before - after else Effect.NONE


def of_demanded(before: Set[T], after: Set[T]) -> Effect:
    """For a set whose members each ask for something."""
    return of_allowed(after, before)


def of_any_change(before: object, after: object) -> Effect:
    return Effect.NONE if before == after else Effect.UNCERTAIN
