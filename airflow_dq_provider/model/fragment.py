"""SQL that a user wrote, checked and ready to be placed inside ours."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from airflow_dq_provider.model.names import Name, TableRef


class Mention(NamedTuple):
    """A column, table or function name in the SQL, with its position. ``nested`` is true inside a subquery."""

    kind: Literal["column", "table", "function"]
    parts: tuple[Name, ...]
    start: int
    end: int
    nested: bool
    aliased: bool = False

    @property
    def is_dq_table(self) -> bool:
        """Whether it is the name that stands for the entity's rows in a query, unless a real table has that name."""
        return self.kind == "table" and [part.text.lower() for part in self.parts] == ["dq_table"]

    def table_from(self, home: TableRef) -> TableRef | None:
        """Return the table's full name, or None if this is not a table, or is ``dq_table``.

        A missing database or schema is taken from ``home``, so that the name never depends on the session's schema.
        """
        if self.kind != "table" or len(self.parts) > 3 or [part.stored for part in self.parts] == ["DUAL"]:
            return None
        return None if self.is_dq_table else self.full_name(home)

    def full_name(self, home: TableRef) -> TableRef:
        """Return the name with any missing database and schema taken from ``home``, even for ``dq_table``."""
        return TableRef(*home[: 3 - len(self.parts)], *self.parts)


class DateLimit(NamedTuple):
    """A comparison such as ``created_at <= '2024-01-31'``, or with ``exact`` an equality. Its text may be a date."""

    column: Name
    written: str
    exact: bool = False
    table: Mention | None = None
    """Inside a query, the one table that the query reads."""


@dataclass(frozen=True, slots=True)
class Fragment:
    """A user's SQL. We send its original text, because printing a parsed tree can change its meaning."""

    written: str
    text: str
    """The SQL without comments or a closing semicolon."""
    mentions: tuple[Mention, ...]
    has_query: bool
    volatile: str | None
    """Something that the SQL uses and a DMF may not, such as "the clock". None if there is nothing."""
    platform: str
    """The platform whose dialect it is written in."""
    width: int | None = None
    """How many columns a query returns, where the text shows it."""
    compares_null: bool = False
    aliases: frozenset[str] = frozenset()
    """The names that it gives to tables, subqueries and WITH clauses, in stored spelling."""
    date_limits: tuple[DateLimit, ...] = ()
    """Its comparisons with possible dates, apart from those in a query that reads several tables."""
    shape: Literal["column", "arithmetic", "condition"] | None = None
    """Its outermost operation, where that tells its type: ``paid``, ``a + b`` or ``a > 0``."""
    is_aggregate: bool = False

    @property
    def one_line(self) -> str:
        """The SQL for a message or a name, with each run of white space as one space."""
        return " ".join(self.text.split())

    def rewrite(self, replace: Callable[[Mention], str | None]) -> str:
        """Return the text with each name replaced by what ``replace`` returns for it. None keeps the name."""
        pieces = []
        position = 0
        for mention in self.mentions:
            if (replacement := replace(mention)) is not None:
                pieces += [self.text[position : mention.start], replacement]
                position = mention.end
        return "".join(pieces) + self.text[position:]
