"""The table that an assertion or a publication is about."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from airflow_dq_provider.model.names import Name, TableRef
from airflow_dq_provider.model.platforms import PLATFORMS
from airflow_dq_provider.model.tables import ColumnType, TableKind


class TableKey(NamedTuple):
    """A table's name in lower case, as in its URN, so that the spellings of different tools match."""

    platform: str
    parts: tuple[str, ...]

    @classmethod
    def of(cls, platform: str, name: Sequence[Name]) -> TableKey:
        return cls(platform, tuple(part.text.lower() for part in name if part.text))


class Dependency(NamedTuple):
    """``table`` is made from ``source``."""

    table: TableKey
    source: TableKey


@dataclass(frozen=True, slots=True)
class Entity:
    """The dataset under test. ``columns`` and ``kind`` are what ``meta`` declares, for compiling offline."""

    urn: str
    platform: str
    table: TableRef
    columns: tuple[tuple[Name, ColumnType], ...] = ()
    kind: TableKind = TableKind.TABLE
    qualified: bool = False
    """Whether the files give the table's name. If not, the name was taken from a URN, and may have lost its case."""
    conn: str | None = field(default=None, repr=False)
    """The entry's own connection, in place of the platform's."""
    stands_for: str | None = None
    """Set for a publication's staging table: the name of the target, which messages show in its place."""

    @property
    def key(self) -> TableKey:
        return TableKey.of(self.platform, self.table)

    @property
    def label(self) -> str:
        """What a warning calls the table."""
        return self.stands_for or str(self.table)

    @property
    def can_have_dmfs(self) -> bool:
        """Whether the table is in the account that ``apply`` connects to."""
        return self.platform in PLATFORMS and PLATFORMS[self.platform].has_dmfs and not self.conn
