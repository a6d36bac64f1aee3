"""Follows views down to the tables that they read."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from airflow_dq_provider.adapters.database import Database
from airflow_dq_provider.adapters.snowflake.metadata import TableMetadata, name_in, read_rows_with_definitions
from airflow_dq_provider.model.batches import isolate_failures
from airflow_dq_provider.model.graphs import reachable, walk
from airflow_dq_provider.model.names import Name, ObjectName
from airflow_dq_provider.sql import quoting


class TableOrView(NamedTuple):
    metadata: TableMetadata
    """Without a change token."""
    definition: str | None
    """A view's SQL, if our role may read it."""


@dataclass(frozen=True)
class ViewGraph:
    objects: Mapping[ObjectName, TableOrView]
    """Only those that our role may see."""
    reads: Mapping[ObjectName, set[ObjectName]]
    """The names in each view's query. A table has none."""

    def upstream(self, names: Iterable[ObjectName]) -> set[ObjectName]:
        """Return these names, and all that they read through any number of views."""
        return reachable(self.reads, names)

    def is_opaque(self, view: ObjectName) -> bool:
        """Whether the view's SQL is hidden, does not name all its tables, or names one that our role may not see."""
        from airflow_dq_provider.sql.parsing import objects_used

        return not self.reads[view] <= self.objects.keys() or objects_used(self.objects[view].definition or "") is None

    def ends_in_tables(self, view: ObjectName) -> bool:
        """Whether every path down from the view ends in a table that our role may see."""
        return all(
            name in self.objects and (self.reads[name] or not self.objects[name].metadata.is_view)
            for name in self.upstream([view])
        )


def read_view_graph(
    warehouse: Database, names: Iterable[ObjectName], stop_at: Collection[ObjectName] = ()
) -> ViewGraph:
    """Look up these objects and all that they read, except ``stop_at``, in a statement or two for each level."""
    objects: dict[ObjectName, TableOrView] = {}

    def read_level(level: set[ObjectName]) -> dict[ObjectName, set[ObjectName]]:
        objects.update(read_definitions(warehouse, level))
        return {name: tables_in(objects[name].definition, name) for name in level & objects.keys()}

    return ViewGraph(objects, walk(names, read_level, stop_at))


def read_definitions(warehouse: Database, names: Collection[ObjectName]) -> dict[ObjectName, TableOrView]:
    """Return those of the objects that our role may see."""

    def get_ddl(views: Sequence[ObjectName]) -> Iterable[tuple[ObjectName, str]]:
        calls = (f"GET_DDL('VIEW', {quoting.text(str(view))}) AS DDL{index}" for index, view in enumerate(views))
        return zip(views, warehouse.query(f"SELECT {', '.join(calls)}")[0].values(), strict=True)

    rows = {name_in(row): row for row in read_rows_with_definitions(warehouse, names)}
    objects = {name: TableOrView(TableMetadata.from_row(row), row["DEFINITION"]) for name, row in rows.items()}
    # INFORMATION_SCHEMA gives a definition only to the view's owner. GET_DDL gives it to readers too, unless secure.
    withheld = [name for name, (metadata, sql) in objects.items() if metadata.is_view and not sql]
    ddls = isolate_failures(get_ddl, [name for name in withheld if rows[name]["IS_SECURE"] != "YES"])
    return objects | {name: objects[name]._replace(definition=ddl) for name, ddl in ddls}


def full_name(parts: Sequence[Name], home: Sequence[str]) -> ObjectName:
    """Complete a name in a view's or a function's SQL with the database and schema of ``home``."""
    return ObjectName(*home[: 3 - len(parts)], *(part.stored for part in parts))


def tables_in(definition: str | None, view: ObjectName) -> set[ObjectName]:
    if not definition:
        return set()
    from airflow_dq_provider.sql.parsing import tables_read

    return {full_name(parts, view) for parts in tables_read(definition)}
