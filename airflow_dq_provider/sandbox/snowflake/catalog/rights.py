"""What one role may see and do."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TypeVar

from airflow_dq_provider.sandbox.snowflake import errors
from airflow_dq_provider.sandbox.snowflake.catalog.catalog import Catalog
from airflow_dq_provider.sandbox.snowflake.catalog.objects import Database, Schema, SchemaObject, Table
from airflow_dq_provider.sandbox.snowflake.catalog.securable import ROLE, Securable
from airflow_dq_provider.sandbox.snowflake.tokens import Name, display

M = TypeVar("M", bound=SchemaObject)


class Rights:
    """The privileges of one role. Its look-ups report a hidden object as missing, as Snowflake does."""

    def __init__(self, catalog: Catalog, role: str) -> None:
        self.catalog = catalog
        self.role = role
        self.roles = catalog.directory.held_by(role)
        self.unlimited = ROLE in self.roles

    def owns(self, subject: Securable) -> bool:
        return self.unlimited or subject.owner in self.roles

    def has(self, privilege: str, subject: Securable | None = None) -> bool:
        """Return whether the role has a privilege on `subject`, which by default is the account."""
        subject = subject or self.catalog.directory.account
        return self.owns(subject) or any((privilege, role) in subject.grants for role in self.roles)

    def can_see(self, subject: Securable) -> bool:
        return self.owns(subject) or any(role in self.roles for _, role in subject.grants)

    def can_use_schema(self, schema: Schema) -> bool:
        return self.has("USAGE", schema.database) and self.has("USAGE", schema)

    def holds(self, *roles: str) -> bool:
        return self.unlimited or not self.roles.isdisjoint(roles)

    def can_read(self, table: Table) -> bool:
        return self.can_use_schema(table.schema) and self.has("SELECT", table)

    def require(self, privilege: str, subject: Securable | None = None) -> None:
        subject = subject or self.catalog.directory.account
        if not self.has(privilege, subject):
            raise errors.insufficient_privileges(subject.noun, subject.path[-1])

    def database(self, name: str) -> Database:
        database = self.catalog.database(name)
        if not self.has("USAGE", database):
            raise errors.missing("Database", display(name))
        return database

    def schema(self, path: Name) -> Schema:
        schema = self.database(path[0]).schemas.get(path[1])
        if schema is None or not self.has("USAGE", schema):
            raise errors.missing("Schema", display(*path[:2]))
        return schema

    def find_schema(self, path: Name) -> Schema | None:
        schema = self.catalog.find_schema(path)
        return schema if schema and self.can_use_schema(schema) else None

    def databases(self) -> list[Database]:
        return [one for _, one in sorted(self.catalog.databases.items()) if self.has("USAGE", one)]

    def schemas(self, within: Name = ()) -> list[Schema]:
        return [
            schema
            for database in self.databases()
            for _, schema in sorted(database.schemas.items())
            if schema.path[: len(within)] == within and self.has("USAGE", schema)
        ]

    def tables(self, within: Name = ()) -> Iterator[Table]:
        for schema in self.schemas(within):
            yield from (table for _, table in sorted(schema.tables.items()) if self.can_see(table))

    def members(self, within: Name, kind: type[M]) -> Iterator[M]:
        """Yield the objects of one kind, such as tags, that the role can see in a database or schema."""
        for schema in self.schemas(within):
            for _, member in sorted(schema.members.items()):
                if isinstance(member, kind) and (self.can_see(member) or self.has(f"APPLY {member.noun}")):
                    yield member
