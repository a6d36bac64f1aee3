"""Finds the tables that views read, from their definitions in the database."""

from __future__ import annotations

from collections.abc import Iterable

from airflow_dq_provider.adapters.base import Adapter
from airflow_dq_provider.model.names import ObjectName


def view_sources(adapter: Adapter, names: Iterable[ObjectName]) -> dict[ObjectName, set[ObjectName]]:
    """Return what each view among these reads directly, and the same for each view among those."""
    reads: dict[ObjectName, set[ObjectName]] = {}
    level, seen = set(names), set[ObjectName]()
    while level := level - seen:
        seen |= level
        reads |= (views := adapter.tables_in_views(sorted(level)))
        level = {source for sources in views.values() for source in sources}
    return reads
