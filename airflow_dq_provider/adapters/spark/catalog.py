"""Looks tables up with DESCRIBE, which every catalog answers. Most of them have no INFORMATION_SCHEMA."""

from __future__ import annotations

from collections import UserDict
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import takewhile

from airflow_dq_provider.adapters.base import Adapter
from airflow_dq_provider.adapters.catalog import ListedCatalog
from airflow_dq_provider.adapters.database import Row
from airflow_dq_provider.adapters.spark.dialect import column_type
from airflow_dq_provider.model.errors import StatementError
from airflow_dq_provider.model.names import ObjectName, TableRef
from airflow_dq_provider.model.tables import ColumnType, Table


class DescribedCatalog:
    """Looks each table up alone, so that one which may not be read hides no other."""

    def __init__(self, adapter: Adapter, refs: Iterable[TableRef]) -> None:
        self.dialect = adapter.dialect
        self._catalogs = dict(adapter.map(lambda ref: (ref, ListedCatalog(adapter, [ref])), refs))

    def table(self, ref: TableRef) -> Table | None:
        return self._catalogs[ref].table(ref) if ref in self._catalogs else None

    def explain_missing(self, ref: TableRef) -> str:
        return self._catalogs[ref].explain_missing(ref)


def list_tables(adapter: Adapter, database: str, schema: str, names: Sequence[str] | None) -> list[Table]:
    """Spark itself decides what a name means, so a temporary view hides a table just as it does in a query."""

    def stored(name: str) -> ObjectName:
        return ObjectName(*map(adapter.platform.fold, (database, schema, name)))

    if names is not None:
        return [table for table in adapter.map(lambda name: _described(adapter, stored(name)), names) if table]
    place = f" IN {adapter.dialect.name(database, schema)}" if schema else ""
    # The listing of any schema also has the session's temporary views, which are in none.
    listed = [stored(row["TABLENAME"]) for row in adapter.query(f"SHOW TABLES{place}") if row["NAMESPACE"] or not place]
    return [Table(name, _ColumnsOnDemand(adapter, name)) for name in listed]


def columns_in(description: Sequence[Row]) -> dict[str, ColumnType]:
    """From the rows of DESCRIBE. A row without a type starts the sections that follow the columns."""
    rows = takewhile(lambda row: row["DATA_TYPE"], description)
    return {row["COL_NAME"]: column_type(row["DATA_TYPE"]) for row in rows}


def _described(adapter: Adapter, name: ObjectName) -> Table | None:
    try:
        return Table(name, columns_in(adapter.query(f"DESCRIBE TABLE {adapter.dialect.name(*name)}")))
    except StatementError as error:
        if not error.missing:
            raise
        return None


class _ColumnsOnDemand(UserDict[str, ColumnType]):
    """Each table takes a statement, and a suggestion for a misspelt name needs none of them."""

    def __init__(self, adapter: Adapter, name: ObjectName) -> None:
        self._adapter, self._name = adapter, name

    @cached_property
    def data(self) -> dict[str, ColumnType]:  # type: ignore[override]
        table = _described(self._adapter, self._name)
        return dict(table.columns) if table else {}
