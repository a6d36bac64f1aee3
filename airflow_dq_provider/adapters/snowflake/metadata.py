"""What Snowflake's metadata says of when a table last changed, for hundreds of tables in one statement."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from enum import Enum

from airflow_dq_provider.adapters.database import Database, Row
from airflow_dq_provider.model.batches import batches, is_missing, isolate_failures
from airflow_dq_provider.model.names import ObjectName
from airflow_dq_provider.sql import quoting

TABLES_A_STATEMENT = 500
_SECOND = 10**6
_NANOSECONDS_SINCE_2012 = range(1_325_376_000 * 10**9, 10**19)
_COLUMNS = "T.TABLE_CATALOG, T.TABLE_SCHEMA, T.TABLE_NAME, T.TABLE_TYPE, T.ROW_COUNT, " + ", ".join(
    f"DATE_PART(EPOCH_MICROSECOND, T.{name}) AS {name}" for name in ("CREATED", "LAST_ALTERED", "LAST_DDL")
)


class DataChange(Enum):
    CHANGED = "changed"
    UNCHANGED = "unchanged"
    UNKNOWN = "unknown"
    """DDL is the last thing that shows, as after a swap, and the change token does not say when the last load was."""


@dataclass(frozen=True, slots=True)
class TableMetadata:
    """A table's or a view's row in ``INFORMATION_SCHEMA.TABLES``. Times are epoch microseconds."""

    created: int
    altered: int
    """Besides loads, this is updated by DDL, by DML that affects no row, and by Snowflake's own maintenance."""
    ddl: int
    rows: int | None
    is_view: bool
    token: str | None
    """From ``SYSTEM$LAST_CHANGE_COMMIT_TIME``. A view's token follows the tables that it reads."""

    @classmethod
    def from_row(cls, row: Row) -> TableMetadata:
        return cls(
            created=int(row["CREATED"]),
            altered=int(row["LAST_ALTERED"]),
            # Where Snowflake does not say when the last DDL was, the last alteration may have been DDL.
            ddl=int(row["LAST_DDL"] or row["LAST_ALTERED"]),
            rows=None if row["ROW_COUNT"] is None else int(row["ROW_COUNT"]),
            is_view="VIEW" in row["TABLE_TYPE"],
            token=str(row["TOKEN"]) if row.get("TOKEN") else None,
        )

    def change_since(self, earlier: int | TableMetadata) -> DataChange:
        """Tell whether the data has changed since a time, or since an earlier reading of the same object's metadata."""
        if isinstance(earlier, int):
            moved = self.changed > earlier
        elif self.is_view:
            if not (self.token and earlier.token):
                return DataChange.UNKNOWN
            return DataChange.UNCHANGED if self.token == earlier.token else DataChange.CHANGED
        elif (self.created, self.rows) != (earlier.created, earlier.rows):
            return DataChange.CHANGED
        else:
            moved = self.token != earlier.token if self.token and earlier.token else self.altered != earlier.altered
        if not moved:
            return DataChange.UNCHANGED
        return DataChange.CHANGED if self._shows_a_write else DataChange.UNKNOWN

    @property
    def committed(self) -> int | None:
        """The change token read as a time, if it looks like one. Snowflake says that it is only approximate."""
        return int(self.token) // 1000 if self.token and int(self.token) in _NANOSECONDS_SINCE_2012 else None

    @property
    def touched(self) -> int:
        """The latest time at which a write can have begun. The token never makes this later than ``altered``."""
        return min(self.altered, self.committed or self.altered)

    @property
    def changed(self) -> int:
        """The latest time at which the rows can have changed. It is the last commit, unless DDL hides that."""
        return max(self.created, self.committed or self.altered)

    @property
    def written(self) -> int | None:
        """The time of the latest write that is certain. Rows cannot be older than the table that holds them."""
        if self.is_view or self.rows == 0:
            return None
        if self._shows_a_write:
            return max(self.created, self.touched)
        return self.created if self.rows else None

    @property
    def _shows_a_write(self) -> bool:
        """Whether the change token, or without one LAST_ALTERED, tells of a write rather than of DDL."""
        if self.committed and self.committed < self.ddl:
            return True  # A COMMENT after a load, as dbt sends, moves LAST_DDL and leaves the token.
        without_commit = self.touched < self.altered and self.touched <= self.ddl + _SECOND
        return self.altered > self.ddl and not without_commit


def read_metadata_of(warehouse: Database, tables: Collection[ObjectName]) -> dict[ObjectName, TableMetadata]:
    """Read metadata with change tokens, in one statement. It fails if any of the tables does not exist."""
    return {name_in(row): TableMetadata.from_row(row) for row in read_rows_with_tokens(warehouse, tables)}


def read_rows_with_tokens(warehouse: Database, tables: Collection[ObjectName]) -> list[Row]:
    if not tables:
        return []
    tokens = "\nUNION ALL ".join(
        f"SELECT {', '.join(map(quoting.text, table))}, SYSTEM$LAST_CHANGE_COMMIT_TIME({quoting.text(str(table))})"
        for table in dict.fromkeys(tables)
    )
    return warehouse.query(
        f"SELECT M.*, K.TOKEN FROM ({_metadata_query(tables)}) AS M\nJOIN ({tokens}) AS K(DB, SCH, TBL, TOKEN)\n"
        "ON K.DB = M.TABLE_CATALOG AND K.SCH = M.TABLE_SCHEMA AND K.TBL = M.TABLE_NAME"
    )


def read_metadata_where_possible(
    warehouse: Database, tables: Collection[ObjectName]
) -> dict[ObjectName, TableMetadata]:
    """Read metadata with change tokens for any number of tables, leaving out those that Snowflake refuses."""

    def read(batch: Sequence[ObjectName]) -> list[tuple[ObjectName, TableMetadata]]:
        return isolate_failures(lambda some: read_metadata_of(warehouse, some).items(), batch)

    return dict(pair for pairs in warehouse.map(read, batches(tables, TABLES_A_STATEMENT)) for pair in pairs)


def read_rows_with_definitions(
    warehouse: Database, tables: Collection[ObjectName], also: Sequence[str] = ()
) -> list[Row]:
    """Read metadata without tokens, and with views' DEFINITION and IS_SECURE, of the objects that our role may see.

    ``also`` is more to select, in which TABLES is called T.
    """

    def read(databases: Sequence[str]) -> list[Row]:
        own = (one for one in tables if one.database in databases)
        return warehouse.query(_metadata_query(own, also, definitions=True))

    rows = isolate_failures(read, sorted({table.database for table in tables}), splits=is_missing)
    # INFORMATION_SCHEMA's own views have no times.
    return [row for row in rows if name_in(row) in tables and row["LAST_ALTERED"] is not None]


def name_in(row: Row) -> ObjectName:
    return ObjectName(row["TABLE_CATALOG"], row["TABLE_SCHEMA"], row["TABLE_NAME"])


def _metadata_query(tables: Iterable[ObjectName], also: Sequence[str] = (), *, definitions: bool = False) -> str:
    by_database: dict[str, list[ObjectName]] = defaultdict(list)
    for table in tables:
        by_database[table.database].append(table)
    selects, columns = [], ", ".join([_COLUMNS, *also])
    for database, group in by_database.items():
        views = quoting.qualified(database, "INFORMATION_SCHEMA")
        schemas, names = (", ".join(map(quoting.text, sorted({table[part] for table in group}))) for part in (1, 2))
        join = f" LEFT JOIN {views}.VIEWS AS V ON V.TABLE_SCHEMA = T.TABLE_SCHEMA AND V.TABLE_NAME = T.TABLE_NAME"
        selects.append(
            f"SELECT {columns}{', V.VIEW_DEFINITION AS DEFINITION, V.IS_SECURE' if definitions else ''}\n"
            f"FROM {views}.TABLES AS T{join if definitions else ''}\n"
            f"WHERE T.TABLE_SCHEMA IN ({schemas}) AND T.TABLE_NAME IN ({names})"
        )
    return "\nUNION ALL ".join(selects)
