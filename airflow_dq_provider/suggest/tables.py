"""Finds the tables to suggest checks for, and the other tables of their schemas, to which they may refer."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress

from airflow_dq_provider.adapters.base import Adapter
from airflow_dq_provider.adapters.views import view_sources
from airflow_dq_provider.collect.inventory import look_up_others, read_inventory
from airflow_dq_provider.collect.objects import Column, Inventory, Relation
from airflow_dq_provider.collect.reader import Reader
from airflow_dq_provider.collect.request import NameParts
from airflow_dq_provider.model.errors import StatementError, invalid
from airflow_dq_provider.model.names import Name, ObjectName, TableRef
from airflow_dq_provider.model.platforms import SNOWFLAKE
from airflow_dq_provider.model.problems import Problem, warning
from airflow_dq_provider.model.tables import Table

_MASKED = "it has a masking policy"
_FROM_MASKED = "the view reads a table with a masked column"
MAY_BE_MASKED = "this user cannot tell whether it is masked"


class TableFinder:
    """Uses what every adapter can list: tables, their columns and the columns' types."""

    def __init__(self, reader: Reader) -> None:
        self.reader = reader
        self.warnings: list[Problem] = []

    def find(self, targets: Sequence[NameParts]) -> Inventory:
        """Return the tables that the targets name. A target is a table, or a schema for all of its tables."""
        named = [table for target in targets for table in self._tables_named(target)]
        self.warnings += [warning(None, words) for table in named for words in table.warnings]
        inventory = Inventory(tables={table.name: _relation(table) for table in named})
        for schema, are_files in {(table.name[:2], bool(table.source)) for table in named}:
            with suppress(StatementError):  # Without the other tables, only references are left out.
                others = self._files_in(schema) if are_files else self._tables_in(*(Name(p, True) for p in schema))
                inventory.others |= {t.name: _relation(t) for t in others if t.name not in inventory.tables}
        return inventory

    def withheld(self, inventory: Inventory) -> Mapping[ObjectName, Mapping[str, str]]:
        """Return, for each table, the columns whose values must not be read, each with the reason."""
        tables = (
            Table(t.name, {c.name: c.type for c in t.columns.values()}, source=t.source)
            for t in inventory.tables.values()
        )
        return {table.name: listed_masks(self.reader.warehouse, table) for table in tables}

    def _tables_named(self, target: NameParts) -> list[Table]:
        adapter, ref = self.reader.warehouse, TableRef.of(target)
        catalog = adapter.catalog([ref]) if len(target) == 3 or adapter.platform.reads_files else None
        if catalog and (table := catalog.table(ref)):
            return [table]
        if len(target) < 3 and not adapter.find_file(ref) and (tables := self._tables_in(ref.schema, ref.name)):
            return tables
        if catalog:
            raise invalid(None, catalog.explain_missing(ref))
        raise invalid(None, f"the schema {ref} does not exist or has no tables, or this user may not see them.")

    def _tables_in(self, database: Name, schema: Name) -> list[Table]:
        adapter = self.reader.warehouse
        tables = adapter.list_tables(database.text, schema.text, None)
        for position, part in enumerate((database, schema)):
            stored = part.pick({table.name[position] for table in tables}, adapter.platform.fold)
            tables = [table for table in tables if not part.text or table.name[position] == stored]
        return sorted(tables, key=lambda table: table.name)

    def _files_in(self, schema: tuple[str, ...]) -> list[Table]:
        adapter = self.reader.warehouse
        refs = [file.name for file in adapter.target.files.all if file.stored_name[:2] == schema]
        return list(filter(None, map(adapter.catalog(refs).table, refs)))


class SnowflakeTableFinder(TableFinder):
    """Also reads declared keys and row counts, and follows masking policies through views."""

    def find(self, targets: Sequence[NameParts]) -> Inventory:
        inventory = read_inventory(self.reader, targets)
        parents = (key.table for table in inventory.tables.values() for key in table.foreign_keys)
        look_up_others(self.reader, inventory, parents)
        return inventory

    def withheld(self, inventory: Inventory) -> Mapping[ObjectName, Mapping[str, str]]:
        # These import sqlglot, which no other platform needs here.
        from airflow_dq_provider.collect.lineage import Lineage
        from airflow_dq_provider.collect.masked_columns import find_withheld

        return find_withheld(self.reader, inventory, Lineage(self.reader, inventory), inventory.tables.values())


FINDERS: Mapping[str, type[TableFinder]] = {SNOWFLAKE.name: SnowflakeTableFinder}
"""The platforms whose catalog tells more than ``TableFinder`` reads."""


def listed_masks(adapter: Adapter, table: Table) -> dict[str, str]:
    """Return the columns that are masked or may be, each with the reason.

    Columns are not traced through views here, so a view of a table with any mask has all of its columns listed.
    """
    try:
        if table.source or (own := adapter.masked_columns(table.name)) is None:
            return {}
        reads = view_sources(adapter, [table.name])
        if any(adapter.masked_columns(source) for sources in reads.values() for source in sources):
            return dict.fromkeys(table.columns, _FROM_MASKED)
    except StatementError:
        return dict.fromkeys(table.columns, MAY_BE_MASKED)
    if not all(reads.values()):
        return dict.fromkeys(table.columns, MAY_BE_MASKED)
    return {column: _MASKED for column in table.columns if column.lower() in own}


def _relation(table: Table) -> Relation:
    columns = {name: Column(name, type_) for name, type_ in table.columns.items()}
    return Relation(table.name, table.kind.value, columns=columns, source=table.source)
