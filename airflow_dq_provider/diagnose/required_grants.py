"""A privilege that a role needs, and the ones that it takes to reach a schema, a table or a function."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from airflow_dq_provider.adapters.snowflake.grants import Privilege
from airflow_dq_provider.model.names import ObjectName, SchemaName
from airflow_dq_provider.model.tables import Table, TableKind
from airflow_dq_provider.sql import quoting

EXECUTE_DMFS = Privilege("EXECUTE DATA METRIC FUNCTION", "ACCOUNT")


class RequiredGrant(NamedTuple):
    """A privilege that a role needs, and what for."""

    role: str
    purpose: str
    privilege: Privilege
    keyword: str = ""
    """The object's keyword in the GRANT statement, such as VIEW, if it differs from the privilege's kind."""

    @property
    def statement(self) -> str:
        verb, kind, name = self.privilege
        if kind.endswith("ROLE"):
            return f"GRANT {kind.replace('_', ' ')} {quoting.qualified(*name)} TO ROLE {quoting.qualified(self.role)};"
        on = quoting.qualified(*(name[:2] if kind == "FUNCTION" else name))
        return f"GRANT {verb} ON {f'{self.keyword or kind} {on}'.strip()} TO ROLE {quoting.qualified(self.role)};"


def schema_usage(role: str, purpose: str, schema: SchemaName) -> Iterator[RequiredGrant]:
    yield RequiredGrant(role, purpose, Privilege("USAGE", "DATABASE", schema[:1]))
    yield RequiredGrant(role, purpose, Privilege("USAGE", "SCHEMA", schema))


def table_access(role: str, purpose: str, table: Table, *writes: str) -> Iterator[RequiredGrant]:
    """Yield what it takes to read a table, and to run the statements that ``writes`` names, such as INSERT."""
    yield from schema_usage(role, purpose, SchemaName(*table.name[:2]))
    keyword = "TABLE" if table.kind is TableKind.HYBRID else table.kind.value.upper()
    for verb in ("SELECT", *writes):
        yield RequiredGrant(role, purpose, Privilege(verb, "TABLE", table.name), keyword)


def function_usage(
    role: str, purpose: str, function: ObjectName, kind: str = "DATA METRIC FUNCTION"
) -> Iterator[RequiredGrant]:
    """Ask for USAGE on all of a schema's functions. A grant on one needs argument types that we may not see."""
    yield from schema_usage(role, purpose, SchemaName(*function[:2]))
    yield RequiredGrant(role, purpose, Privilege("USAGE", "FUNCTION", function), f"ALL {kind}S IN SCHEMA")
