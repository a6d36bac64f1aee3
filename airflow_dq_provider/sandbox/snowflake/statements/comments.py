"""COMMENT ON, which is another way to write an ALTER."""

from __future__ import annotations

from airflow_dq_provider.sandbox.snowflake import errors
from airflow_dq_provider.sandbox.snowflake.results import Result, status
from airflow_dq_provider.sandbox.snowflake.runtime.execution import Execution
from airflow_dq_provider.sandbox.snowflake.statements.clauses import KINDS
from airflow_dq_provider.sandbox.snowflake.tokens import Name, Reader, display


def comment_on(execution: Execution, reader: Reader) -> Result:
    optional = reader.accept("IF EXISTS")
    reader.expect("ON")
    noun = reader.accept("COLUMN", "DATABASE", "SCHEMA", *KINDS)
    if noun is None:
        raise errors.not_modelled(f"COMMENT ON {reader.peek().text}")
    name = reader.name(most=4 if noun == "COLUMN" else 3)
    reader.expect("IS")
    comment = reader.string()
    reader.finish()
    with execution.account.lock:
        try:
            _set(execution, noun, name, comment)
        except errors.SqlError as error:
            if not (optional and error.errno == 2003):
                raise
    return status()


def _set(execution: Execution, noun: str, name: Name, comment: str) -> None:
    session, catalog, rights = execution.session, execution.account.catalog, execution.session.rights
    if noun in ("DATABASE", "SCHEMA"):
        path = session.namespace.qualify(name, 1 if noun == "DATABASE" else 2)
        container = rights.database(path[0]) if noun == "DATABASE" else rights.schema(path)
        rights.require("MODIFY", container)
        container.comment = comment
        catalog.changed()
        return
    if noun == "COLUMN" and len(name) == 1:
        raise errors.invalid_identifier(display(*name))
    table = session.table(name[:-1] if noun == "COLUMN" else name)
    if noun in KINDS and KINDS[noun].is_view != table.kind.is_view:
        raise errors.wrong_kind(table.kind.value, noun)
    rights.require("OWNERSHIP", table)
    subject = table.column(name[-1]) if noun == "COLUMN" else table
    if subject is None:
        raise errors.missing("Object", display(*name))
    subject.comment = comment
    catalog.altered(table, layout=noun == "COLUMN")
    execution.access.defined = table
