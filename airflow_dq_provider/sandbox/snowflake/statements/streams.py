"""CREATE STREAM and SHOW STREAMS. A stream has a name and a source, but cannot be read."""

from __future__ import annotations

from collections.abc import Iterator

from airflow_dq_provider.sandbox.snowflake import errors
from airflow_dq_provider.sandbox.snowflake.catalog.objects import Schema, Stream
from airflow_dq_provider.sandbox.snowflake.results import Result, Row, fields, text_fields
from airflow_dq_provider.sandbox.snowflake.runtime.execution import Execution
from airflow_dq_provider.sandbox.snowflake.statements import clauses, members
from airflow_dq_provider.sandbox.snowflake.statements.listing import CREATED, Listing
from airflow_dq_provider.sandbox.snowflake.tokens import Name, Reader, display
from airflow_dq_provider.sandbox.snowflake.types import LTZ

_SOURCES = ("TABLE", "VIEW", "DYNAMIC TABLE", "EXTERNAL TABLE", "EVENT TABLE")
_MODES = ("APPEND_ONLY", "INSERT_ONLY")


def create_stream(execution: Execution, reader: Reader, modifiers: set[str]) -> Result:
    creation = clauses.read_create_clause(reader, modifiers)
    reader.expect("ON")
    keyword = reader.expect(*_SOURCES)
    source_name, mode = reader.name(), "DEFAULT"
    while option := reader.accept(*_MODES, "SHOW_INITIAL_ROWS"):
        if reader.expect("= TRUE", "= FALSE") == "= TRUE" and option in _MODES:
            mode = option
    comment = reader.string() if reader.accept("COMMENT =") else None
    reader.finish()

    def make(stream_id: int, schema: Schema, name: str) -> Stream:
        source = execution.session.table(source_name, "Table")
        execution.session.rights.require("SELECT", source)
        if source.kind.is_view != (keyword == "VIEW"):
            raise errors.wrong_kind(source.kind.value, keyword)
        if name in schema.tables:
            raise errors.exists(display(*creation.name))
        return Stream(stream_id, schema, name, source, mode, comment=comment)

    return members.create(execution, creation, make)


def _rows(execution: Execution, within: Name) -> Iterator[Row]:
    for stream in execution.session.rights.members(within, Stream):
        source = stream.source
        yield (
            *(stream.created, stream.name, *stream.schema.path, stream.owner, stream.comment or "", source.full_name),
            *("View" if source.kind.is_view else "Table", source.full_name, "DELTA"),
            *(str(source.dropped is not None).lower(), stream.mode, None, "N/A", "ROLE"),
        )


LISTING = Listing(
    [
        *CREATED,
        *text_fields("name database_name schema_name owner comment table_name source_type base_tables type stale mode"),
        *fields(stale_after=LTZ),
        *text_fields("invalid_reason owner_role_type"),
    ],
    _rows,
)
