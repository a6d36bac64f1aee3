"""What one statement read, wrote and defined."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field

from airflow_dq_provider.sandbox.snowflake.catalog.objects import Kind, Table


@dataclass
class Access:
    direct: set[Table] = field(default_factory=set)
    base: set[Table] = field(default_factory=set)
    modified: Table | None = None
    defined: Table | None = None
    from_query: bool = False  # Whether what it defined is a table that a query filled.
    inserted: int = 0
    updated: int = 0
    deleted: int = 0

    def read(self, named: Iterable[Table], reached: Iterable[Table]) -> None:
        self.direct.update(named)
        self.base.update(table for table in reached if table.kind is not Kind.VIEW)

    def wrote(self, table: Table, inserted: int, updated: int, deleted: int) -> None:
        self.modified = table  # Assumption.IDLE_WRITES_LISTED
        self.inserted, self.updated, self.deleted = inserted, updated, deleted

    def created(self, table: Table, filled: bool, cloned: bool) -> None:
        self.defined, self.from_query = table, filled and not cloned
        if filled:
            self.wrote(table, 0 if cloned else table.row_count, 0, 0)
