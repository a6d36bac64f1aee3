"""What is known of a table when its rules are written. Gathering it does the I/O, and the rules do none."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from typing import NamedTuple

from airflow_dq_provider.collect.objects import Column, ForeignKey, Relation
from airflow_dq_provider.model.tables import Family

_IDENTIFIER = re.compile(r"(?i:(^|[_ ])(id|key|pk|sk|uuid|guid|code|no|nr|num|number))$|[a-z](Id|ID|Key)$")


class Format(NamedTuple):
    words: str
    regex: str


@dataclass
class Seen:
    """One column. ``low`` and ``high`` are numbers or epoch microseconds, and None where values may not be read."""

    column: Column
    count: int
    distinct: int | None = None
    withheld: bool = False
    low: Decimal | None = None
    high: Decimal | None = None
    negatives: int = 0
    at_high: int = 0
    min_length: int = 0
    max_length: int = 0
    format: Format | None = None
    categories: dict[str, int] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.column.name

    @property
    def family(self) -> Family:
        return self.column.type.family

    @property
    def identifies(self) -> bool:
        """Whether its name says that it is an identifier rather than a quantity."""
        return bool(self.column.facts.get("identity") or _IDENTIFIER.search(self.name))


class Key(NamedTuple):
    """``repeats`` are the rows beyond the first of each value."""

    columns: tuple[str, ...]
    declared: bool = False
    repeats: int = 0


class Reference(NamedTuple):
    """``basis`` is what made us try it. It is ``plain`` if one column meets another of a like type."""

    key: ForeignKey
    basis: str
    rows: int
    orphans: int
    plain: bool


class Clock(NamedTuple):
    """The column that best tells when rows arrived, and the longest pause between its recent values, in seconds."""

    seen: Seen
    age: int
    longest_pause: int
    is_regular: bool


@dataclass
class Evidence:
    table: Relation
    rows: int
    now: datetime
    columns: dict[str, Seen]
    keys: list[Key] = field(default_factory=list)
    references: list[Reference] = field(default_factory=list)
    clock: Clock | None = None

    def in_key(self, name: str) -> bool:
        return any(name in key.columns for key in self.keys)
