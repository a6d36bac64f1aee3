"""Streamlit apps, as metadata."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from airflow_dq_provider.sandbox.snowflake import errors
from airflow_dq_provider.sandbox.snowflake.catalog.objects import SchemaObject
from airflow_dq_provider.sandbox.snowflake.results import Result, Row, text_fields
from airflow_dq_provider.sandbox.snowflake.runtime.execution import Execution
from airflow_dq_provider.sandbox.snowflake.statements import clauses, members
from airflow_dq_provider.sandbox.snowflake.statements.listing import CREATED, Listing
from airflow_dq_provider.sandbox.snowflake.tokens import Name, Reader

_SETTINGS = ("TITLE", "ROOT_LOCATION", "MAIN_FILE", "QUERY_WAREHOUSE")


@dataclass(eq=False)
class Streamlit(SchemaObject):
    settings: dict[str, str]

    @property
    def noun(self) -> str:
        return "STREAMLIT"

    @property
    def url_id(self) -> str:
        return f"{self.id:020x}"


def create_streamlit(execution: Execution, reader: Reader, modifiers: set[str]) -> Result:
    creation = clauses.read_create_clause(reader, modifiers)
    settings = {"ROOT_LOCATION": reader.string()} if reader.accept("FROM") else {}
    while not reader.done:
        settings.update([clauses.read_setting(reader, *_SETTINGS, "COMMENT")])
    if "MAIN_FILE" not in settings:
        raise errors.compilation("Missing option(s): MAIN_FILE", 2029)
    return members.create(execution, creation, partial(Streamlit, settings=settings, comment=settings.get("COMMENT")))


def describe_streamlit(execution: Execution, reader: Reader) -> Result:
    name = reader.name()
    reader.finish()
    with execution.account.lock:
        app = members.get(execution, "STREAMLIT", name)
    assert isinstance(app, Streamlit)
    columns = text_fields(f"name {' '.join(_SETTINGS).lower()} url_id")
    return Result.of(columns, [(app.name, *map(app.settings.get, _SETTINGS), app.url_id)])


def _rows(execution: Execution, within: Name) -> Iterator[Row]:
    for app in execution.session.rights.members(within, Streamlit):
        title, warehouse = app.settings.get("TITLE"), app.settings.get("QUERY_WAREHOUSE")
        yield (
            app.created,
            app.name,
            *app.schema.path,
            title,
            app.owner,
            app.comment or "",
            warehouse,
            app.url_id,
            "ROLE",
        )


LISTING = Listing(
    [
        *CREATED,
        *text_fields("name database_name schema_name title owner comment query_warehouse url_id owner_role_type"),
    ],
    _rows,
)
