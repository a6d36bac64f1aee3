"""Finds tables and their columns on the other warehouses, in one statement a schema."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field

from airflow_dq_provider.adapters.snowflake.adapter import Row
from airflow_dq_provider.model.errors import MissingObjectError, StatementError
from airflow_dq_provider.model.names import Name, ObjectName, TableRef
from airflow_dq_provider.model.problems import Problem, suggest
from airflow_dq_provider.model.tables import ColumnType, Table
from airflow_dq_provider.warehouse.engines import Engine

_SPELLINGS = {"INT64": "INT", "FLOAT64": "FLOAT", "BIGNUMERIC": "NUMERIC", "LONG": "INT", "SHORT": "INT", "BYTE": "INT"}


def pick(name: Name, existing: Collection[str]) -> str | None:
    """These warehouses fold to lower case or not at all."""
    if name.exact:
        return name.text if name.text in existing else None
    return next((spelt for spelt in (name.text.lower(), name.text) if spelt in existing), None) or name.pick(existing)


@dataclass
class EngineCatalog:
    engine: Engine
    _schemas: dict[tuple[Name, Name], dict[ObjectName, Table] | str] = field(default_factory=dict)

    def table(self, ref: TableRef) -> Table:
        """Raises ``MissingObjectError``, with what it can say about why."""
        if ref[:2] not in self._schemas:
            self._schemas[ref.database, ref.schema] = self._read(ref)
        tables = self._schemas[ref.database, ref.schema]
        advice = f" {tables}" if isinstance(tables, str) else ""
        found = [] if isinstance(tables, str) else list(tables)
        for position, part in enumerate(ref):
            options = {name[position] for name in found}
            stored = pick(part, options)
            if stored is None and options:
                elsewhere = f" The connection is to the database {min(options)}."
                advice = suggest(part.text, sorted(options), most=0) if position else elsewhere
            found = [name for name in found if name[position] == stored]
        if not found or isinstance(tables, str):
            raise MissingObjectError([Problem(None, f"{ref} does not exist, or this user may not see it.{advice}")])
        return tables[found[0]]

    def _read(self, ref: TableRef) -> dict[ObjectName, Table] | str:
        try:
            rows = self.engine.query(self.engine.dialect.columns_of(ref.database.text, ref.schema.text))
        except StatementError as error:
            if error.retryable:
                raise
            return str(error)
        columns: dict[ObjectName, dict[str, ColumnType]] = {}
        for row in rows:
            columns.setdefault(ObjectName(row["DB"], row["SCH"], row["TBL"]), {})[row["COL"]] = self._type(row)
        return {name: Table(name, own) for name, own in columns.items()}

    def _type(self, row: Row) -> ColumnType:
        written = row["TYP"].upper()
        if written == self.engine.dialect.types["zoned"]:
            return ColumnType("TIMESTAMP_LTZ")
        return ColumnType.parse(_SPELLINGS.get(written.partition("(")[0], written))
