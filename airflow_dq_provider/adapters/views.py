"""Finds the tables that views read, from their definitions in the database."""

from __future__ import annotations

from collections.abc import Iterable

from airflow_dq_provider.adapters.base import Adapter
from airflow_dq_provider.model.graphs import walk
from airflow_dq_provider.model.names import ObjectName


def view_sources(adapter: Adapter, names: Iterable[ObjectName]) -> dict[ObjectName, set[ObjectName]]:
    """Return what each view among these reads directly, and the same for each view among those."""
    reads: dict[ObjectName, set[ObjectName]] = {}

    def read_level(level: set[ObjectName]) -> dict[ObjectName, set[ObjectName]]:
        views = adapter.tables_in_views(sorted(level))
        reads.update(views)
        return views

    walk(names, read_level)  # Its own result would not tell a table from a view whose SQL cannot be read.
    return reads
