"""The views of each database's INFORMATION_SCHEMA, made from the catalog for a role and kept until it changes."""

from __future__ import annotations

from airflow_dq_provider.sandbox.snowflake import errors
from airflow_dq_provider.sandbox.snowflake.compiler.context import Compilation
from airflow_dq_provider.sandbox.snowflake.metadata.information_schema import containers, relations, routines
from airflow_dq_provider.sandbox.snowflake.metadata.information_schema.view import ViewContext
from airflow_dq_provider.sandbox.snowflake.results import Result
from airflow_dq_provider.sandbox.snowflake.tokens import Name, display

_VIEWS = {
    "COLUMNS": relations.COLUMNS,
    "DATABASES": containers.DATABASES,
    "FUNCTIONS": routines.FUNCTIONS,
    "PROCEDURES": routines.PROCEDURES,
    "SCHEMATA": containers.SCHEMATA,
    "TABLES": relations.TABLES,
    "VIEWS": relations.VIEWS,
}


def read(compilation: Compilation, path: Name) -> Result:
    session, account = compilation.session, compilation.account
    viewer = ViewContext(compilation, session, session.rights, session.rights.database(path[0]), list(_VIEWS))
    view = _VIEWS.get(path[2])
    if view is None:
        raise errors.missing("Object", display(*path))
    if session.temporary:  # Temporary tables are private to a session, so the rows cannot be cached.
        return Result.of(view.fields, view.rows(viewer))
    version = account.catalog.layout_version if view.layout_only else account.catalog.version
    key = path[0], path[2], session.role
    cached = account.view_cache.get(key)
    if cached is None or cached[0] != version:
        cached = account.view_cache[key] = version, Result.of(view.fields, view.rows(viewer))
    return cached[1]
