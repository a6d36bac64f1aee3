"""The object that follows ON in a statement about grants."""

from __future__ import annotations

from airflow_dq_provider.sandbox.snowflake import errors
from airflow_dq_provider.sandbox.snowflake.catalog.objects import Database, Schema
from airflow_dq_provider.sandbox.snowflake.catalog.privileges import PRIVILEGES
from airflow_dq_provider.sandbox.snowflake.catalog.rights import Rights
from airflow_dq_provider.sandbox.snowflake.catalog.securable import ROLE, Securable
from airflow_dq_provider.sandbox.snowflake.runtime.execution import Execution
from airflow_dq_provider.sandbox.snowflake.statements import members
from airflow_dq_provider.sandbox.snowflake.statements.clauses import KINDS
from airflow_dq_provider.sandbox.snowflake.statements.dmf.definitions import Signature
from airflow_dq_provider.sandbox.snowflake.statements.security.roles import ROLE_KINDS, get_role
from airflow_dq_provider.sandbox.snowflake.tokens import Reader, display

_NOUNS = sorted(set(PRIVILEGES) - {"DATA METRIC FUNCTION"}, key=len, reverse=True)


def lookup_rights(execution: Execution) -> Rights:
    """Return the rights with which to look up a grant's object. A role with MANAGE GRANTS finds every object."""
    rights = execution.session.rights
    return Rights(rights.catalog, ROLE) if rights.has("MANAGE GRANTS") else rights


def read_container(execution: Execution, reader: Reader) -> Database | Schema:
    level = reader.expect("DATABASE", "SCHEMA")
    path = execution.session.namespace.qualify(reader.name(), 1 if level == "DATABASE" else 2)
    return lookup_rights(execution).database(path[0]) if level == "DATABASE" else lookup_rights(execution).schema(path)


def read_subject(execution: Execution, reader: Reader) -> Securable:
    directory = execution.account.catalog.directory
    if reader.accept("DATABASE SNOWFLAKE"):
        return directory.snowflake
    if reader.at("SCHEMA") or (reader.at("DATABASE") and not reader.at("DATABASE ROLE")):
        return read_container(execution, reader)
    if reader.at("DATA METRIC"):
        raise reader.unexpected()
    noun = reader.accept(*_NOUNS) or "TABLE"
    if noun == "ACCOUNT":
        return directory.account
    if noun in ROLE_KINDS:
        return get_role(execution, noun, reader.name())
    if noun != "WAREHOUSE":
        return _read_member(execution, reader, noun)
    name = reader.identifier()
    if name not in directory.warehouses:
        raise errors.missing("Warehouse", display(name))
    return directory.warehouses[name]


def _read_member(execution: Execution, reader: Reader, noun: str) -> Securable:
    rights = lookup_rights(execution)
    if noun == "FUNCTION" and Signature.comes_next(reader):
        metric = Signature.read(reader).find(execution, rights=rights)
        assert metric is not None
        return metric
    if noun not in KINDS:
        return members.get(execution, noun, *members.read_name(reader, noun), rights=rights)
    table = execution.session.table(reader.name(), "View" if KINDS[noun].is_view else "Table", rights=rights)
    if noun != "TABLE" and KINDS[noun].is_view != table.kind.is_view:
        raise errors.wrong_kind(table.kind.value, noun)
    return table
