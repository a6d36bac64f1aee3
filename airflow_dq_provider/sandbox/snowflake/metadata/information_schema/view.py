"""One view of INFORMATION_SCHEMA, and who reads it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from airflow_dq_provider.sandbox.snowflake.catalog.objects import Database, Table
from airflow_dq_provider.sandbox.snowflake.catalog.rights import Rights
from airflow_dq_provider.sandbox.snowflake.compiler.context import Compilation
from airflow_dq_provider.sandbox.snowflake.results import Row, fields
from airflow_dq_provider.sandbox.snowflake.runtime.sessions import Session
from airflow_dq_provider.sandbox.snowflake.types import LTZ, Field

TIMES = fields(CREATED=LTZ, LAST_ALTERED=LTZ)


class Viewer(NamedTuple):
    compilation: Compilation
    session: Session
    rights: Rights
    database: Database
    own_views: Sequence[str]  # INFORMATION_SCHEMA lists these too.

    def tables(self) -> Iterator[Table]:
        yield from self.rights.tables(self.database.path)
        yield from (table for table in self.session.temporary.values() if table.schema.database is self.database)


class View(NamedTuple):
    fields: Sequence[Field]
    rows: Callable[[Viewer], Iterator[Row]]
    layout_only: bool = False  # Writes and DMF statements leave it as it is.


def yes(flag: object) -> str:
    return "YES" if flag else "NO"
