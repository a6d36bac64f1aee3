"""SQL that a user wrote, checked and ready to be placed inside ours."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from airflow_dq_provider.model.names import Name, TableRef


class Mention(NamedTuple):
    """A dotted name in the text. ``nested`` marks one inside a subquery."""

    kind: Literal["column", "table", "function"]
    parts: tuple[Name, ...]
    start: int
    end: int
    nested: bool
    aliased: bool = False

    def table_from(self, home: TableRef) -> TableRef | None:
        """A table's name, completed from another's, so that no session's current schema can change what it means."""
        if self.kind != "table" or len(self.parts) > 3 or [part.stored for part in self.parts] == ["DUAL"]:
            return None
        return TableRef(*home[: 3 - len(self.parts)], *self.parts)


@dataclass(frozen=True, slots=True)
class Fragment:
    """The user's own characters go to the warehouse, since printing a parsed tree again can change its meaning."""

    written: str
    text: str
    """Without comments or a closing semicolon."""
    mentions: tuple[Mention, ...]
    has_query: bool
    volatile: str | None
    """What it uses that a DMF may not, if anything."""
    platform: str
    """Whose SQL it is."""
    width: int | None = None
    """How many columns a query returns, where the text shows it."""
    compares_null: bool = False
    aliases: frozenset[str] = frozenset()
    """The names that it gives to tables, subqueries and WITH clauses, in stored spelling."""

    def rewrite(self, replace: Callable[[Mention], str | None]) -> str:
        """The text, with each name for which ``replace`` gives something swapped for that."""
        pieces = []
        position = 0
        for mention in self.mentions:
            if (replacement := replace(mention)) is not None:
                pieces += [self.text[position : mention.start], replacement]
                position = mention.end
        return "".join(pieces) + self.text[position:]
