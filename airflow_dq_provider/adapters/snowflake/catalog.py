"""Looks up the tables that the files name. If all are spelt as expected, that is one statement for 1,000 tables."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence

from airflow_dq_provider.adapters.database import Database, Row
from airflow_dq_provider.adapters.snowflake.dialect import SnowflakeDialect
from airflow_dq_provider.adapters.snowflake.refusals import rows_if_visible
from airflow_dq_provider.model.batches import batches, is_missing, isolate_failures
from airflow_dq_provider.model.names import Name, ObjectName, TableRef
from airflow_dq_provider.model.problems import nearest
from airflow_dq_provider.model.tables import ColumnType, Table, TableKind
from airflow_dq_provider.sql import quoting

_TABLES_A_QUERY = 1000


class SnowflakeCatalog:
    dialect = SnowflakeDialect()

    def __init__(self, warehouse: Database, refs: Iterable[TableRef], also: Iterable[ObjectName] = ()) -> None:
        """``also`` are exact names to look up too. If one is missing, no other spelling is tried or suggested."""
        self._warehouse = warehouse
        self._listings: dict[tuple[str, ...], list[str]] = {}
        self._names = {ref: ref.assumed for ref in refs}
        self._advice: dict[TableRef, str] = {}
        self._streams: set[TableRef] = set()
        self.tables = self._describe({*self._names.values(), *also})
        respelt = {ref: self._search(ref) for ref, name in self._names.items() if name not in self.tables}
        self._names |= {ref: name for ref, name in respelt.items() if name}
        self.tables |= self._describe(set(filter(None, respelt.values())))

    def table(self, ref: TableRef) -> Table | None:
        return self.tables.get(self.name(ref))

    def name(self, ref: TableRef) -> ObjectName:
        return self._names.get(ref) or ref.assumed

    def assume(self, table: Table, refs: Iterable[TableRef]) -> None:
        """Answer for these references with a table that Snowflake does not have yet."""
        self.tables[table.name] = table
        self._names |= dict.fromkeys(refs, table.name)

    def explain_missing(self, ref: TableRef) -> str:
        if ref in self._streams:
            return f"{ref} is a stream, which cannot have DMFs or be checked. Name the table that it follows."
        return f"{ref} does not exist, or this role may not see it.{self._advice.get(ref, '')}"

    def _describe(self, names: set[ObjectName]) -> dict[ObjectName, Table]:
        described = self._warehouse.map(self._describe_group, batches(sorted(names), _TABLES_A_QUERY))
        return {name: table for tables in described for name, table in tables.items() if name in names}

    def _describe_group(self, names: list[ObjectName]) -> dict[ObjectName, Table]:
        by_database: dict[str, list[ObjectName]] = defaultdict(list)
        for name in names:
            by_database[name.database].append(name)

        def read(queries: Sequence[str]) -> list[Row]:
            return self._warehouse.query("\nUNION ALL ".join(queries))

        # A database that does not exist, or that our role may not see, fails the whole union.
        queries = [_columns_query(*group) for group in by_database.items()]
        rows = isolate_failures(read, queries, splits=is_missing)
        columns: dict[ObjectName, dict[str, ColumnType]] = defaultdict(dict)
        table_rows = {}
        for row in sorted(rows, key=lambda row: int(row["ORDINAL_POSITION"])):
            name = ObjectName(row["TABLE_CATALOG"], row["TABLE_SCHEMA"], row["TABLE_NAME"])
            type_ = ColumnType.parse(row["DATA_TYPE"])
            scale = int(row["NUMERIC_SCALE"] or 0) if type_.name == "NUMBER" else None
            collation = (row["COLLATION_NAME"] or "").lower()
            columns[name][row["COLUMN_NAME"]] = ColumnType(type_.name, scale, collation=collation)
            table_rows[name] = row
        return {
            name: Table(name, columns[name], _kind(row), owner=row["TABLE_OWNER"]) for name, row in table_rows.items()
        }

    def _search(self, ref: TableRef) -> ObjectName | None:
        """Look for each part of the name in another letter case. Where that fails, note the nearest name as advice."""
        parts: list[str] = []
        for part in ref:
            existing = self._list(*parts)
            if stored := part.pick(existing):
                parts.append(stored)
                continue
            alike = [name for name in existing if name.upper() == part.text.upper()]
            if len(parts) == 2 and part.pick(self._list(*parts, "streams")):
                self._streams.add(ref)
            elif len(alike) > 1:
                self._advice[ref] = f" Say which you mean: {' or '.join(map(quoting.quoted, sorted(alike)))}."
            elif match := nearest(part.text, existing):
                meant = TableRef(*map(_as_typed, (*parts, match)), *ref[len(parts) + 1 :])
                self._advice[ref] = f" Did you mean '{meant}'?"
            return None
        return ObjectName(*parts)

    def _list(self, *parents: str) -> list[str]:
        if parents not in self._listings:
            views = quoting.qualified(*parents[:1], "INFORMATION_SCHEMA")
            if not parents:
                sql = "SHOW DATABASES"
            elif len(parents) == 1:
                sql = f"SELECT SCHEMA_NAME AS NAME FROM {views}.SCHEMATA"
            elif len(parents) == 3:
                sql = f"SHOW STREAMS IN SCHEMA {quoting.qualified(*parents[:2])}"
            else:
                sql = f"SELECT TABLE_NAME AS NAME FROM {views}.TABLES WHERE TABLE_SCHEMA = {quoting.text(parents[1])}"
            self._listings[parents] = [row["NAME"] for row in rows_if_visible(self._warehouse, sql)]
        return self._listings[parents]


def _columns_query(database: str, names: Sequence[ObjectName]) -> str:
    views = quoting.qualified(database, "INFORMATION_SCHEMA")
    schemas, tables = (", ".join(map(quoting.text, sorted({name[part] for name in names}))) for part in (1, 2))
    return (
        "SELECT C.TABLE_CATALOG, C.TABLE_SCHEMA, C.TABLE_NAME, C.COLUMN_NAME, C.ORDINAL_POSITION, C.DATA_TYPE,"
        " C.NUMERIC_SCALE, C.COLLATION_NAME, T.TABLE_TYPE, T.IS_ICEBERG, T.IS_HYBRID, T.IS_DYNAMIC, T.TABLE_OWNER\n"
        f"FROM {views}.COLUMNS AS C JOIN {views}.TABLES AS T"
        " ON T.TABLE_SCHEMA = C.TABLE_SCHEMA AND T.TABLE_NAME = C.TABLE_NAME\n"
        f"WHERE C.TABLE_SCHEMA IN ({schemas}) AND C.TABLE_NAME IN ({tables})"
        f" AND T.TABLE_SCHEMA IN ({schemas}) AND T.TABLE_NAME IN ({tables})"
    )


def _as_typed(stored: str) -> Name:
    return Name(stored.lower()) if quoting.qualified(stored) == stored else Name(stored, exact=True)


def _kind(row: Row) -> TableKind:
    if row["IS_ICEBERG"] == "YES":
        return TableKind.ICEBERG
    if row["IS_DYNAMIC"] == "YES":
        return TableKind.DYNAMIC
    if row["IS_HYBRID"] == "YES":
        return TableKind.HYBRID
    return next((kind for kind in TableKind if kind.value == row["TABLE_TYPE"].lower()), TableKind.TABLE)
