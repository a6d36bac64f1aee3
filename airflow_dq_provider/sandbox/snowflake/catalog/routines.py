"""A function or a procedure."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from airflow_dq_provider.sandbox.snowflake.catalog.objects import Schema, SchemaObject
from airflow_dq_provider.sandbox.snowflake.sql.parsed import ParsedSql
from airflow_dq_provider.sandbox.snowflake.tokens import Name, display
from airflow_dq_provider.sandbox.snowflake.types import Type


class Parameter(NamedTuple):
    name: str
    type: Type
    default: ParsedSql | None = None


@dataclass(eq=False)
class Routine(SchemaObject):
    kind: str
    parameters: list[Parameter]
    returns: Type | str  # For a table function, the text `TABLE (...)`.
    settings: dict[str, str]  # Always with LANGUAGE.
    definition: str | None
    query: ParsedSql | None = None  # The body of an SQL function.
    secure: bool = False

    @property
    def noun(self) -> str:
        return self.kind

    @property
    def key(self) -> Name:
        return self.kind, self.name, *(parameter.type.bare_name for parameter in self.parameters)

    @property
    def full_name(self) -> str:
        return f"{display(*self.path)}({', '.join(self.key[2:])})"

    @property
    def signature(self) -> str:
        return f"({', '.join(f'{one.name} {one.type.bare_name}' for one in self.parameters)})"

    def takes(self, count: int) -> bool:
        return count <= len(self.parameters) and all(parameter.default for parameter in self.parameters[count:])


def functions_named(schema: Schema, name: str) -> list[Routine]:
    return [one for key, one in schema.members.items() if key[:2] == ("FUNCTION", name) and isinstance(one, Routine)]
