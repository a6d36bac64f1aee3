"""What a schema assertion expects of a table's columns."""

from __future__ import annotations

from typing import NamedTuple

from airflow_dq_provider.model.names import Name

CHANGES = {"added": "added", "removed": "removed", "type": "of another type", "position": "moved"}
"""The ways in which a column can change, each with its words in a message."""


class ExpectedColumn(NamedTuple):
    name: Name
    types: tuple[str, ...] = ()
    """Type names as written. The column's type must be in the same family as one of them, if any are given."""
    exact_type: str | None = None
    position: int | None = None
    """Counted from 1."""
    optional: bool = False

    def __str__(self) -> str:
        exact, place = self.exact_type and f"exactly {self.exact_type}", self.position and f"at {self.position}"
        words = (self.name.stored, " or ".join(self.types), exact, place, self.optional and "if present")
        return " ".join(word for word in words if isinstance(word, str) and word)


class ExpectedSchema(NamedTuple):
    columns: tuple[ExpectedColumn, ...]
    exact: bool = False
    """No other column is allowed."""
    in_order: bool = False
    forbidden: tuple[str, ...] = ()
    """Names in which ``*`` is any run of characters."""
    unchanged: tuple[str, ...] = ()
    """The kinds of change since the previous check that fail the assertion, as keys of ``CHANGES``."""

    @property
    def terms(self) -> list[str]:
        """Each requirement except ``exact``, in words. They go into the fingerprint, so they must never change."""
        order = ["in this order"] if self.in_order else []
        steady = [f"none {CHANGES[change]} since the previous check" for change in self.unchanged]
        return [*map(str, self.columns), *order, *(f"no {pattern}" for pattern in self.forbidden), *steady]

    def __str__(self) -> str:
        return f"columns: {', '.join(self.terms)}{', and no others' if self.exact else ''}"
