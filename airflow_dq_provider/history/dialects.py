"""The SQL of history that differs between Snowflake, PostgreSQL and SQLite."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping

from airflow_dq_provider.history.tables import Table


class HistoryDialect(ABC):
    """The defaults are those that PostgreSQL and SQLite share."""

    has_indexes = True
    time_type: str
    join_texts: str
    """The aggregate that joins texts with a separator, in any order."""

    @abstractmethod
    def timestamp(self, micros: str) -> str:
        """Return the SQL for the time, in UTC, of a number of microseconds since 1970."""

    @abstractmethod
    def some_rows(self, name: str, condition: str, count: int) -> str:
        """Return a condition for up to ``count`` of the rows that meet ``condition``, to keep locks short."""

    def upsert(self, name: str, table: Table, query: str, changes: Mapping[str, str], when: str) -> str:
        """Return a statement that inserts the rows of ``query``, which has the table's columns and no key twice.

        Where the key is taken and ``when`` holds, it sets the columns in ``changes``. In both, ``STORED`` is the row
        in the table and ``EXCLUDED`` the new one.
        """
        columns = ", ".join(table.columns)
        action = f"UPDATE SET {_assignments(changes)} WHERE {when}" if changes else "NOTHING"
        key = f"({', '.join(table.key)})" if changes else ""
        # In the order of the key, so that two statements never wait for each other's rows.
        return (
            f"INSERT INTO {name} AS STORED ({columns}) SELECT {columns} FROM ({query}) AS GIVEN WHERE TRUE "
            f"ORDER BY {', '.join(table.key)} ON CONFLICT {key} DO {action}"
        )

    def after_upgrade(self, name: str) -> list[str]:
        return []

    def free_space(self, name: str, *, rewrite: bool) -> list[str]:
        """Return the statements that free deleted rows' space: for new rows or, with ``rewrite``, for the disk."""
        return []


class Postgres(HistoryDialect):
    time_type = "TIMESTAMPTZ"
    join_texts = "STRING_AGG"

    def timestamp(self, micros: str) -> str:
        return f"(TIMESTAMPTZ 'epoch' + {micros} * INTERVAL '1 microsecond')"

    def some_rows(self, name: str, condition: str, count: int) -> str:
        # The condition is repeated for a row that another run changes meanwhile, in a form that no index answers.
        return f"CTID = ANY(ARRAY(SELECT CTID FROM {name} WHERE {condition} LIMIT {count})) AND ({condition}) IS TRUE"

    def after_upgrade(self, name: str) -> list[str]:
        return [f"ANALYZE {name}"]

    def free_space(self, name: str, *, rewrite: bool) -> list[str]:
        return [f"VACUUM ({'FULL, ' if rewrite else ''}SKIP_LOCKED, ANALYZE) {name}"]


class Sqlite(HistoryDialect):
    time_type = "TEXT"
    join_texts = "GROUP_CONCAT"

    def timestamp(self, micros: str) -> str:
        return f"STRFTIME('%Y-%m-%d %H:%M:%f', {micros} / 1e6, 'unixepoch')"

    def some_rows(self, name: str, condition: str, count: int) -> str:
        return f"ROWID IN (SELECT ROWID FROM {name} WHERE {condition} LIMIT {count})"

    def free_space(self, name: str, *, rewrite: bool) -> list[str]:
        return ["VACUUM"] if rewrite else []


class Snowflake(HistoryDialect):
    has_indexes = False
    time_type = "TIMESTAMP_NTZ"
    join_texts = "LISTAGG"

    def timestamp(self, micros: str) -> str:
        return f"TO_TIMESTAMP_NTZ({micros}, 6)"

    def some_rows(self, name: str, condition: str, count: int) -> str:
        return condition  # An UPDATE does not hold up an INSERT here.

    def upsert(self, name: str, table: Table, query: str, changes: Mapping[str, str], when: str) -> str:
        same_key = " AND ".join(f"STORED.{column} = EXCLUDED.{column}" for column in table.key)
        update = f"WHEN MATCHED AND ({when}) THEN UPDATE SET {_assignments(changes)} " if changes else ""
        return (
            f"MERGE INTO {name} AS STORED USING ({query}) AS EXCLUDED ON {same_key} {update}"
            f"WHEN NOT MATCHED THEN INSERT ({', '.join(table.columns)}) "
            f"VALUES ({', '.join(f'EXCLUDED.{column}' for column in table.columns)})"
        )


def _assignments(changes: Mapping[str, str]) -> str:
    return ", ".join(f"{column} = {value}" for column, value in changes.items())
