"""The definition of an INFORMATION_SCHEMA view, and the context in which it is read."""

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


class ViewContext(NamedTuple):
    compilation: Compilation
    session: Session
    rights: Rights
    database: Database
    view_names: Sequence[str]  # INFORMATION_SCHEMA's own views, which TABLES also lists.

    def tables(self) -> Iterator[Table]:
        yield from self.rights.tables(self.database.path)
        yield from (table for table in self.session.temporary.values() if table.schema.database is self.database)


class View(NamedTuple):
    fields: Sequence[Field]
    rows: Callable[[ViewContext], Iterator[Row]]
    layout_only: bool = False  # True if DML and DMF statements never change its rows.


def yes_or_no(flag: object) -> str:
    return "YES" if flag else "NO"
