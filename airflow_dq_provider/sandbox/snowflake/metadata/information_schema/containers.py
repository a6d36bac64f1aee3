"""DATABASES and SCHEMATA."""

from __future__ import annotations

from collections.abc import Iterator

from airflow_dq_provider.sandbox.snowflake.metadata.information_schema.view import TIMES, View, ViewContext, yes_or_no
from airflow_dq_provider.sandbox.snowflake.results import Row, fields, text_fields
from airflow_dq_provider.sandbox.snowflake.types import COUNT, TEXT


def _databases(viewer: ViewContext) -> Iterator[Row]:
    for one in viewer.rights.databases():
        yield (
            one.name,
            one.owner,
            yes_or_no(one.transient),
            one.comment,
            one.created,
            one.created,
            1,
            "STANDARD",
            "ROLE",
        )
    created = viewer.session.account.created
    yield "SNOWFLAKE", None, "NO", None, created, created, None, "APPLICATION", None


def _schemata(viewer: ViewContext) -> Iterator[Row]:
    for one in viewer.rights.schemas(viewer.database.path):
        transient = yes_or_no(one.transient or one.database.transient)
        yield *one.path, one.owner, transient, "NO", 1, one.created, one.created, one.comment, "ROLE"
    comment = "Views describing the contents of schemas in this database"
    yield viewer.database.name, "INFORMATION_SCHEMA", None, "NO", "NO", 1, None, None, comment, None


DATABASES = View(
    [
        *text_fields("DATABASE_NAME DATABASE_OWNER IS_TRANSIENT COMMENT"),
        *TIMES,
        *fields(RETENTION_TIME=COUNT, TYPE=TEXT, OWNER_ROLE_TYPE=TEXT),
    ],
    _databases,
)
SCHEMATA = View(
    [
        *text_fields("CATALOG_NAME SCHEMA_NAME SCHEMA_OWNER IS_TRANSIENT IS_MANAGED_ACCESS"),
        *fields(RETENTION_TIME=COUNT),
        *TIMES,
        *text_fields("COMMENT OWNER_ROLE_TYPE"),
    ],
    _schemata,
)
