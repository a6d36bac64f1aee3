"""How tables and views stand at one moment, down through the views to the tables that they read."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from airflow_dq_provider.adapters.snowflake import SnowflakeAdapter
from airflow_dq_provider.adapters.snowflake.metadata import (
    TABLES_A_STATEMENT,
    TableMetadata,
    read_defined,
    read_metadata_of,
    tables_in_view,
)
from airflow_dq_provider.model.batches import batches
from airflow_dq_provider.model.errors import StatementError
from airflow_dq_provider.model.names import ObjectName
from airflow_dq_provider.model.tables import Table
from airflow_dq_provider.sql import quoting
from airflow_dq_provider.sql.definitions import gist_of_view
from airflow_dq_provider.sql.parsing import objects_used

_STORED = ("created", "altered", "ddl", "rows", "is_view", "token")


@dataclass(frozen=True, slots=True)
class Mark:
    """A view has a change token only if we cannot see all that it reads."""

    stamp: TableMetadata
    query: str | None = None
    """The gist of a view's, if our role may read it."""

    def to_json(self) -> dict[str, Any]:
        return {**{name: getattr(self.stamp, name) for name in _STORED}, "query": self.query}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Mark:
        return cls(TableMetadata(**{name: stored[name] for name in _STORED}), stored["query"])


@dataclass
class Lineage:
    marks: dict[ObjectName, Mark] = field(default_factory=dict)
    reads: dict[ObjectName, set[ObjectName]] = field(default_factory=dict)
    unclear: set[ObjectName] = field(default_factory=set)
    """Views whose text is hidden from us, or does not name all the tables that they read."""

    def beneath(self, names: Iterable[ObjectName]) -> set[ObjectName]:
        """These, and all that they read."""
        found: set[ObjectName] = set()
        todo = set(names)
        while todo:
            found |= todo
            todo = {read for name in todo for read in self.reads.get(name, ())} - found
        return found

    def is_opaque(self, view: ObjectName) -> bool:
        return view in self.unclear or not self.reads[view] <= self.marks.keys()


def trace(warehouse: SnowflakeAdapter, names: Iterable[ObjectName], tokened: Collection[ObjectName] = ()) -> Lineage:
    """``tokened`` are views to read the token of even if we can see through them."""
    lineage = view_reads(warehouse, names)
    marks = lineage.marks
    wanted = [name for name in marks if not marks[name].stamp.is_view or name in tokened or lineage.is_opaque(name)]
    marks |= {name: replace(marks[name], stamp=stamp) for name, stamp in _tokened(warehouse, wanted).items()}
    return lineage


def view_reads(
    warehouse: SnowflakeAdapter, names: Iterable[ObjectName], stop_at: Collection[ObjectName] = ()
) -> Lineage:
    """Without tokens, in a statement for each level of views. What our role may not see gets no mark."""
    lineage, level = Lineage(), set(names).difference(stop_at)
    while level:
        lineage.reads |= {name: set() for name in level}
        for name, (stamp, definition) in definitions_of(warehouse, level).items():
            lineage.marks[name] = Mark(stamp, gist_of_view(definition))
            lineage.reads[name] = tables_in_view(definition, name)
            if stamp.is_view and objects_used(definition or "") is None:
                lineage.unclear.add(name)
        level = lineage.beneath(level).difference(lineage.reads, stop_at)
    return lineage


def marks_of(warehouse: SnowflakeAdapter, tables: Collection[Table]) -> dict[ObjectName, Mark]:
    """Of these alone."""
    stamps = _tokened(warehouse, [table.name for table in tables if not table.kind.is_view])
    others = definitions_of(warehouse, {table.name for table in tables} - stamps.keys())
    marks = {name: Mark(stamp, gist_of_view(definition)) for name, (stamp, definition) in others.items()}
    return marks | {name: Mark(stamp) for name, stamp in stamps.items()}


def hash_rows(warehouse: SnowflakeAdapter, table: Table) -> str | None:
    """Of the rows that our role sees, in any order. None if it may not read them, or a type cannot be hashed."""
    columns = ", ".join(map(quoting.quoted, table.columns))
    with suppress(StatementError):
        return str(warehouse.query(f"SELECT SUM(HASH({columns})) AS HASHED FROM {table.name}")[0]["HASHED"])
    return None


def definitions_of(
    warehouse: SnowflakeAdapter, names: set[ObjectName]
) -> dict[ObjectName, tuple[TableMetadata, str | None]]:
    """INFORMATION_SCHEMA gives a view's definition only to its owner, and GET_DDL to its readers too."""
    found = read_defined(warehouse, names)
    for name, (stamp, definition) in found.items():
        if stamp.is_view and not definition:
            with suppress(StatementError):
                ddl = warehouse.query(f"SELECT GET_DDL('VIEW', {quoting.text(str(name))}) AS DDL")[0]["DDL"]
                found[name] = stamp, ddl
    return found


def _tokened(
    warehouse: SnowflakeAdapter, names: Collection[ObjectName], most: int = TABLES_A_STATEMENT
) -> dict[ObjectName, TableMetadata]:
    """One object that has no token for us fails its statement, so each of those is then asked alone."""
    stamps: dict[ObjectName, TableMetadata] = {}
    for batch in batches(names, most):
        try:
            stamps |= read_metadata_of(warehouse, batch)
        except StatementError:
            stamps |= _tokened(warehouse, batch, 1) if len(batch) > 1 else {}
    return stamps
