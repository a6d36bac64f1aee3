"""Snapshots of tables' and views' metadata. History keeps them, to tell later what has changed since a publication."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from airflow_dq_provider.adapters.snowflake import SnowflakeAdapter
from airflow_dq_provider.adapters.snowflake.metadata import TableMetadata, read_metadata_where_possible
from airflow_dq_provider.adapters.snowflake.views import ViewGraph, read_definitions
from airflow_dq_provider.model.errors import StatementError
from airflow_dq_provider.model.names import ObjectName
from airflow_dq_provider.model.tables import Table
from airflow_dq_provider.sql import quoting
from airflow_dq_provider.sql.definitions import hash_view_query

_STORED = ("created", "altered", "ddl", "rows", "is_view", "token")


@dataclass(frozen=True, slots=True)
class ObjectSnapshot:
    metadata: TableMetadata
    query_hash: str | None = None
    """The ``hash_query`` of a view's query, if our role may read it."""

    def to_json(self) -> dict[str, Any]:
        return {**{name: getattr(self.metadata, name) for name in _STORED}, "query": self.query_hash}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> ObjectSnapshot:
        return cls(TableMetadata(**{name: stored[name] for name in _STORED}), stored["query"])


Snapshots = Mapping[ObjectName, ObjectSnapshot]


def snapshot_sources(
    warehouse: SnowflakeAdapter, graph: ViewGraph, with_token: Collection[ObjectName] = ()
) -> Snapshots:
    """Snapshot every object in the graph. A view gets a change token only if it is opaque or in ``with_token``."""
    wanted = [
        n for n, one in graph.objects.items() if not one.metadata.is_view or n in with_token or graph.is_opaque(n)
    ]
    tokens = read_metadata_where_possible(warehouse, wanted)
    return {
        n: ObjectSnapshot(tokens.get(n, metadata), hash_view_query(sql)) for n, (metadata, sql) in graph.objects.items()
    }


def snapshot_targets(warehouse: SnowflakeAdapter, tables: Iterable[Table]) -> Snapshots:
    """Snapshot these objects, and not what they read. Only tables get a change token."""
    kinds = {table.name: table.kind for table in tables}
    tokens = read_metadata_where_possible(warehouse, [name for name, kind in kinds.items() if not kind.is_view])
    others = read_definitions(warehouse, kinds.keys() - tokens.keys())
    snapshots = {name: ObjectSnapshot(metadata, hash_view_query(sql)) for name, (metadata, sql) in others.items()}
    return snapshots | {name: ObjectSnapshot(metadata) for name, metadata in tokens.items()}


def hash_rows(warehouse: SnowflakeAdapter, table: Table) -> str | None:
    """Hash the rows that our role sees, in any order. None if it may not read them, or a type cannot be hashed."""
    columns = ", ".join(map(quoting.quoted, table.columns))
    with suppress(StatementError):
        return str(warehouse.query(f"SELECT SUM(HASH({columns})) AS HASHED FROM {table.name}")[0]["HASHED"])
    return None
