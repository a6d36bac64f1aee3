"""Finds the tables that assertions name, in one statement a schema, and says why one is missing."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Protocol

from airflow_dq_provider.adapters.database import Row
from airflow_dq_provider.model.batches import is_refusal
from airflow_dq_provider.model.errors import StatementError
from airflow_dq_provider.model.files import FileTable
from airflow_dq_provider.model.names import Name, ObjectName, TableRef
from airflow_dq_provider.model.problems import suggest
from airflow_dq_provider.model.tables import ColumnType, Table
from airflow_dq_provider.sql.dialect import Dialect


class TableLister(Protocol):
    """The part of an adapter that a catalog needs."""

    dialect: Dialect

    def list_tables(self, database: str, schema: str, names: Sequence[str] | None) -> list[Table]: ...

    def find_file(self, ref: TableRef) -> FileTable | None: ...

    def describe_file(self, file: FileTable) -> Table: ...


class ListedCatalog:
    def __init__(self, adapter: TableLister, refs: Iterable[TableRef]) -> None:
        self._adapter = adapter
        self._tables: dict[TableRef, Table | None] = {}
        self._refusals: dict[TableRef, str] = {}
        by_schema: dict[tuple[Name, ...], list[TableRef]] = defaultdict(list)
        for ref in refs:
            if file := adapter.find_file(ref):
                self._describe_file(ref, file)
            else:
                by_schema[ref[:2]].append(ref)
        for own in by_schema.values():
            listed = self._list(own, sorted({ref.name.text for ref in own}))
            self._tables |= {ref: self._pick(ref, listed)[0] for ref in own}
        # After listing, since some dialects depend on the server's version.
        self.dialect = adapter.dialect

    def table(self, ref: TableRef) -> Table | None:
        return self._tables.get(ref)

    def explain_missing(self, ref: TableRef) -> str:
        if ref not in self._refusals:
            advice = self._pick(ref, self._list([ref], None))[1]
            self._refusals[ref] = f"{ref} does not exist, or this user may not see it.{advice}"
        return self._refusals[ref]

    def _describe_file(self, ref: TableRef, file: FileTable) -> None:
        try:
            self._tables[ref] = self._adapter.describe_file(file)
        except StatementError as error:
            self._refusals[ref] = f"{ref} cannot be read: {error}"

    def _list(self, refs: Sequence[TableRef], names: Sequence[str] | None) -> list[Table]:
        try:
            return self._adapter.list_tables(refs[0].database.text, refs[0].schema.text, names)
        except StatementError as error:
            if not is_refusal(error):
                raise
            self._refusals |= {ref: f"{ref} does not exist, or this user may not see it. {error}" for ref in refs}
            return []

    def _pick(self, ref: TableRef, tables: list[Table]) -> tuple[Table | None, str]:
        """The table that a name means, or else a suggestion."""
        for position, part in enumerate(ref):
            options = {table.name[position] for table in tables}
            if not part.text or not options:
                continue
            if (stored := part.pick(options, self._adapter.dialect.platform.fold)) is None:
                elsewhere = f" The connection is to the database {min(options)}."
                return None, suggest(part.text, sorted(options), most=0) if position else elsewhere
            tables = [table for table in tables if table.name[position] == stored]
        return next(iter(tables), None), ""


def tables_in(rows: Iterable[Row], type_of: Callable[[str], ColumnType]) -> list[Table]:
    """Tables from rows with the columns DB, SCH, TBL, COL and TYP, which come in the order of each table's columns."""
    columns: dict[ObjectName, dict[str, ColumnType]] = defaultdict(dict)
    for row in rows:
        columns[ObjectName(row["DB"], row["SCH"], row["TBL"])][row["COL"]] = type_of(row["TYP"])
    return [Table(name, own) for name, own in columns.items()]


def among(dialect: Dialect, column: str, names: Sequence[str] | None) -> str:
    """SQL for whether a catalog's column holds one of some names, in any letter case. None stands for all."""
    if names is None:
        return "TRUE"
    return f"LOWER({column}) IN ({', '.join(f'LOWER({dialect.text(name)})' for name in names)})"
