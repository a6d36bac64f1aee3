"""What Snowflake's metadata says of when a table last changed, for hundreds of tables in one statement."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from airflow_dq_provider.adapters.database import Database, Row
from airflow_dq_provider.model.batches import batches, isolate_failures
from airflow_dq_provider.model.errors import StatementError
from airflow_dq_provider.model.names import ObjectName
from airflow_dq_provider.sql import quoting

TABLES_A_STATEMENT = 500
_SECOND = 10**6
_NANOSECONDS_SINCE_2012 = range(1_325_376_000 * 10**9, 10**19)
_VIEWS_DEEP = 8
_COLUMNS = "T.TABLE_CATALOG, T.TABLE_SCHEMA, T.TABLE_NAME, T.TABLE_TYPE, T.ROW_COUNT, " + ", ".join(
    f"DATE_PART(EPOCH_MICROSECOND, T.{name}) AS {name}" for name in ("CREATED", "LAST_ALTERED", "LAST_DDL")
)


@dataclass(frozen=True, slots=True)
class TableMetadata:
    """Times are epoch microseconds. ``altered`` is moved by DDL, by DML that affects no row, and by maintenance."""

    created: int
    altered: int
    ddl: int
    rows: int | None
    is_view: bool
    token: str | None

    @property
    def committed(self) -> int | None:
        """The token as a time, which Snowflake says that it only roughly is. For a table it never makes one newer."""
        return int(self.token) // 1000 if self.token and int(self.token) in _NANOSECONDS_SINCE_2012 else None

    @property
    def touched(self) -> int:
        """No write began later than this."""
        return min(self.altered, self.committed or self.altered)

    @property
    def _last_was_a_write(self) -> bool:
        without_commit = self.touched < self.altered and self.touched <= self.ddl + _SECOND
        return self.altered > self.ddl and not without_commit

    @property
    def last_write(self) -> int | None:
        """When the last thing that happened to the table was committed, if that was a write."""
        return (self.committed or self.altered) if self._last_was_a_write else None

    @property
    def written(self) -> int | None:
        """The latest write that is certain. Rows that are there cannot be older than their table."""
        if self.is_view or self.rows == 0:
            return None
        if self._last_was_a_write:
            return self.touched
        return self.created if self.rows else None

    @property
    def hidden_until(self) -> int | None:
        """Up to when DDL could be hiding a later write."""
        return None if self._last_was_a_write or self.touched <= (self.written or 0) else self.touched


class ViewSources(NamedTuple):
    """What a view reads, as far as our role may see it. These stamps have no tokens."""

    tables: list[TableMetadata]
    whole: bool


def read_metadata_of(warehouse: Database, tables: Collection[ObjectName]) -> dict[ObjectName, TableMetadata]:
    """One table that does not exist fails the statement."""
    if not tables:
        return {}
    tokens = "\nUNION ALL ".join(
        f"SELECT {', '.join(map(quoting.text, table))}, SYSTEM$LAST_CHANGE_COMMIT_TIME({quoting.text(str(table))})"
        for table in dict.fromkeys(tables)
    )
    rows = warehouse.query(
        f"SELECT M.*, K.TOKEN FROM ({_metadata(tables)}) AS M\nJOIN ({tokens}) AS K(DB, SCH, TBL, TOKEN)\n"
        "ON K.DB = M.TABLE_CATALOG AND K.SCH = M.TABLE_SCHEMA AND K.TBL = M.TABLE_NAME"
    )
    return {_name(row): _metadata_in(row) for row in rows}


def read_metadata_where_possible(
    warehouse: Database, tables: Collection[ObjectName]
) -> dict[ObjectName, TableMetadata]:
    """The same for any number of tables, leaving out those whose metadata cannot be read."""

    def read(batch: Sequence[ObjectName]) -> list[tuple[ObjectName, TableMetadata]]:
        return isolate_failures(lambda some: read_metadata_of(warehouse, some).items(), batch)

    return dict(pair for pairs in warehouse.map(read, batches(tables, TABLES_A_STATEMENT)) for pair in pairs)


def read_view_sources(warehouse: Database, views: Iterable[ObjectName]) -> dict[ObjectName, ViewSources]:
    """All that each view reads, in a statement or two for each level."""
    by_table: dict[ObjectName, TableMetadata] = {}
    reads: dict[ObjectName, set[ObjectName]] = {}
    level = asked = set(views)
    for _ in range(_VIEWS_DEEP):
        rows = {_name(row): row for row in _rows_if_visible(warehouse, level)}
        by_table |= {name: _metadata_in(row) for name, row in rows.items()}
        # INFORMATION_SCHEMA gives a definition only to the view's owner. GET_DDL gives it to readers, unless secure.
        withheld = [name for name, row in rows.items() if row["IS_SECURE"] == "NO" and not row["DEFINITION"]]
        definitions = {name: row["DEFINITION"] for name, row in rows.items()} | _definitions(warehouse, withheld)
        reads |= {name: tables_in_view(definitions.get(name), name) for name in level}
        level = {table for name in level for table in reads[name]} - reads.keys()

    def beneath(view: ObjectName) -> ViewSources:
        found, todo = set(), set(reads[view])
        while todo:
            found |= todo
            todo = {table for name in todo for table in reads.get(name, ())} - found
        whole = all(name in by_table and (reads[name] or not by_table[name].is_view) for name in (view, *found))
        return ViewSources([by_table[name] for name in sorted(found) if name in by_table], whole)

    return {view: beneath(view) for view in asked}


def read_defined(warehouse: Database, tables: set[ObjectName]) -> dict[ObjectName, tuple[TableMetadata, str | None]]:
    """Those that our role may see, without tokens, and with the definition of each view that it owns."""
    return {_name(row): (_metadata_in(row), row["DEFINITION"]) for row in _rows_if_visible(warehouse, tables)}


def _rows_if_visible(warehouse: Database, tables: set[ObjectName]) -> list[Row]:
    try:
        rows = warehouse.query(_metadata(tables, definitions=True)) if tables else []
        # INFORMATION_SCHEMA's own views have no times.
        return [row for row in rows if _name(row) in tables and row["LAST_ALTERED"] is not None]
    except StatementError as error:
        if not error.missing:
            raise
    parts = [{table for table in tables if table.database == own} for own in {table.database for table in tables}]
    return [row for part in parts for row in _rows_if_visible(warehouse, part)] if len(parts) > 1 else []


def _definitions(warehouse: Database, views: Sequence[ObjectName]) -> dict[ObjectName, str]:
    def read(some: Sequence[ObjectName]) -> Iterable[tuple[ObjectName, str]]:
        calls = (f"GET_DDL('VIEW', {quoting.text(str(view))}) AS DDL{place}" for place, view in enumerate(some))
        return zip(some, warehouse.query(f"SELECT {', '.join(calls)}")[0].values(), strict=True)

    return dict(isolate_failures(read, views))


def tables_in_view(definition: str | None, view: ObjectName) -> set[ObjectName]:
    if not definition:
        return set()
    from airflow_dq_provider.sql.parsing import tables_read

    return {ObjectName(*view[: 3 - len(parts)], *(part.stored for part in parts)) for parts in tables_read(definition)}


def _metadata(tables: Iterable[ObjectName], *, definitions: bool = False) -> str:
    by_database: dict[str, list[ObjectName]] = defaultdict(list)
    for table in tables:
        by_database[table.database].append(table)
    selects = []
    for database, own in by_database.items():
        views = quoting.qualified(database, "INFORMATION_SCHEMA")
        schemas, names = (", ".join(map(quoting.text, sorted({table[part] for table in own}))) for part in (1, 2))
        join = f" LEFT JOIN {views}.VIEWS AS V ON V.TABLE_SCHEMA = T.TABLE_SCHEMA AND V.TABLE_NAME = T.TABLE_NAME"
        selects.append(
            f"SELECT {_COLUMNS}{', V.VIEW_DEFINITION AS DEFINITION, V.IS_SECURE' if definitions else ''}\n"
            f"FROM {views}.TABLES AS T{join if definitions else ''}\n"
            f"WHERE T.TABLE_SCHEMA IN ({schemas}) AND T.TABLE_NAME IN ({names})"
        )
    return "\nUNION ALL ".join(selects)


def _name(row: Row) -> ObjectName:
    return ObjectName(row["TABLE_CATALOG"], row["TABLE_SCHEMA"], row["TABLE_NAME"])


def _metadata_in(row: Row) -> TableMetadata:
    altered = int(row["LAST_ALTERED"])
    return TableMetadata(
        created=int(row["CREATED"]),
        altered=altered,
        # Where Snowflake does not say when the last DDL was, the last alteration may have been that.
        ddl=int(row["LAST_DDL"] or altered),
        rows=None if row["ROW_COUNT"] is None else int(row["ROW_COUNT"]),
        is_view="VIEW" in row["TABLE_TYPE"],
        token=str(row["TOKEN"]) if row.get("TOKEN") else None,
    )
