"""TABLES, COLUMNS and VIEWS."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import datetime

import duckdb

from airflow_dq_provider.sandbox.snowflake import errors
from airflow_dq_provider.sandbox.snowflake.catalog.directory import USER
from airflow_dq_provider.sandbox.snowflake.catalog.objects import Kind, Table
from airflow_dq_provider.sandbox.snowflake.compiler.context import Compilation
from airflow_dq_provider.sandbox.snowflake.metadata.information_schema.view import TIMES, View, ViewContext, yes_or_no
from airflow_dq_provider.sandbox.snowflake.results import Row, fields, text_fields
from airflow_dq_provider.sandbox.snowflake.types import COUNT, LTZ, TEXT, TIMESTAMPS, Family

_TABLE_TYPES = {kind: kind.value for kind in (Kind.VIEW, Kind.MATERIALIZED_VIEW, Kind.EXTERNAL, Kind.EVENT)}
_TABLE = text_fields("TABLE_CATALOG TABLE_SCHEMA TABLE_NAME")
_DDL = fields(LAST_DDL=LTZ, LAST_DDL_BY=TEXT)
_BYTES_A_VALUE = 8


def size_of(table: Table, compilation: Compilation) -> tuple[int | None, int | None]:
    """Return the table's row count, and a made-up size in bytes."""
    if table.kind in (Kind.VIEW, Kind.EXTERNAL):  # Assumption.VIEW_ROW_COUNT
        return None, None
    rows = _count_rows(table, compilation.in_new_session()) if table.query else table.row_count
    return rows, rows and rows * len(table.columns) * _BYTES_A_VALUE


def _count_rows(table: Table, compilation: Compilation) -> int | None:
    """Run the query of a dynamic table or materialized view, since the sandbox stores no rows for them."""
    try:
        sql = f"(SELECT count(*) FROM {compilation.without_policies(table).item})"
        return int(compilation.execution.scalar(sql, compilation) or 0)
    except (errors.SqlError, duckdb.Error):
        return None


def _tables(viewer: ViewContext) -> Iterator[Row]:
    for table in viewer.tables():
        kind = table.kind
        type_ = _TABLE_TYPES.get(kind, "TEMPORARY TABLE" if table.temporary else "BASE TABLE")
        yield (
            *(*table.path, table.owner, type_, None if kind.is_view else yes_or_no(table.transient), table.clustering),
            *(*size_of(table, viewer.compilation), None if kind.is_view else 1),
            *(table.created, _last_altered(table, viewer.compilation), table.last_ddl, USER, table.comment),
            *(
                yes_or_no(table.temporary),
                yes_or_no(kind is Kind.ICEBERG),
                yes_or_no(kind is Kind.DYNAMIC),
                yes_or_no(kind is Kind.HYBRID),
            ),
        )
    for name in viewer.view_names:
        yield viewer.database.name, "INFORMATION_SCHEMA", name, None, "VIEW", *[None] * 10, *["NO"] * 4


def _last_altered(table: Table, compilation: Compilation) -> datetime:
    """Return LAST_ALTERED. For a dynamic table, but not a view, it moves when a source table changes."""
    sources = compilation.in_new_session().refresh_sources(table) if table.kind is Kind.DYNAMIC else []
    return max(one.last_altered for one in (table, *sources))


def _columns(viewer: ViewContext) -> Iterator[Row]:
    for table in viewer.tables():
        path = table.path
        for position, column in enumerate(table.columns, 1):
            type_ = column.type
            digits = (type_.precision, 10, type_.scale) if type_.family is Family.NUMBER else (None, None, None)
            yield (
                *(*path, column.name, position, column.default and column.default.text, yes_or_no(column.nullable)),
                *(type_.family.value, type_.precision if type_.family is Family.TEXT else None, *digits),
                *(9 if type_.family in TIMESTAMPS else None, type_.collation or None),
                *(yes_or_no(column.counter), column.comment),
            )


def _views(viewer: ViewContext) -> Iterator[Row]:
    for view in viewer.tables():
        if view.kind.is_view:
            definition = view.definition if viewer.rights.owns(view) else None  # Assumption.HIDDEN_DEFINITION
            yield (
                *(*view.path, view.owner, definition, "NONE", "NO", "NO", yes_or_no(view.secure)),
                *(view.created, view.last_altered, view.last_ddl, USER, view.comment),
            )


TABLES = View(
    [
        *_TABLE,
        *text_fields("TABLE_OWNER TABLE_TYPE IS_TRANSIENT CLUSTERING_KEY"),
        *fields(ROW_COUNT=COUNT, BYTES=COUNT, RETENTION_TIME=COUNT),
        *TIMES,
        *_DDL,
        *text_fields("COMMENT IS_TEMPORARY IS_ICEBERG IS_DYNAMIC IS_HYBRID"),
    ],
    _tables,
)
COLUMNS = View(
    [
        *_TABLE,
        *fields(COLUMN_NAME=TEXT, ORDINAL_POSITION=COUNT, COLUMN_DEFAULT=TEXT, IS_NULLABLE=TEXT, DATA_TYPE=TEXT),
        *fields(CHARACTER_MAXIMUM_LENGTH=COUNT, NUMERIC_PRECISION=COUNT, NUMERIC_PRECISION_RADIX=COUNT),
        *fields(NUMERIC_SCALE=COUNT, DATETIME_PRECISION=COUNT, COLLATION_NAME=TEXT, IS_IDENTITY=TEXT, COMMENT=TEXT),
    ],
    _columns,
    layout_only=True,
)
VIEWS = View(
    [
        *_TABLE,
        *text_fields("TABLE_OWNER VIEW_DEFINITION CHECK_OPTION IS_UPDATABLE INSERTABLE_INTO IS_SECURE"),
        *TIMES,
        *_DDL,
        *text_fields("COMMENT"),
    ],
    _views,
)
