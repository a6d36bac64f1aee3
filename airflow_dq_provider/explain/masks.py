"""Finds the columns whose values must not be shown: those that are masked or may be, and declared keys."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from airflow_dq_provider.adapters.base import Adapter
from airflow_dq_provider.collect.reader import Reader
from airflow_dq_provider.model.names import ObjectName, TableRef
from airflow_dq_provider.model.tables import Table
from airflow_dq_provider.suggest.tables import FINDERS, MAY_BE_MASKED, listed_masks


class HiddenColumns(NamedTuple):
    masked: Mapping[str, str]
    """Each with the reason."""
    keys: Collection[str] = ()


def hidden_columns(adapter: Adapter, tables: Iterable[Table]) -> dict[ObjectName, HiddenColumns]:
    by_name = {table.name: table for table in tables}
    if not (finder_type := FINDERS.get(adapter.platform.name)):
        return {name: HiddenColumns(listed_masks(adapter, table)) for name, table in by_name.items()}
    finder = finder_type(Reader(adapter))
    inventory = finder.find([TableRef.exactly(name) for name in by_name])
    masked, hidden = finder.withheld(inventory), {}
    for name, table in by_name.items():
        if found := inventory.tables.get(name):
            keys = [key[0] for key in (found.primary_key, *found.unique_keys) if len(key) == 1]
            # The day of a time that is a key is shared by many rows.
            hidden[name] = HiddenColumns(masked[name], [key for key in keys if not found.columns[key].type.time_kind])
        else:
            hidden[name] = HiddenColumns(dict.fromkeys(table.columns, MAY_BE_MASKED))
    return hidden
