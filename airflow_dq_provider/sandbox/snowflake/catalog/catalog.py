"""The catalog of one account. Hold `Account.lock` to read or change it."""

from __future__ import annotations

import itertools
import time
from collections.abc import Iterator

from airflow_dq_provider.sandbox.snowflake import errors
from airflow_dq_provider.sandbox.snowflake.catalog.directory import Directory
from airflow_dq_provider.sandbox.snowflake.catalog.objects import Database, Schema, Table
from airflow_dq_provider.sandbox.snowflake.catalog.securable import ROLE, Securable
from airflow_dq_provider.sandbox.snowflake.clock import now
from airflow_dq_provider.sandbox.snowflake.dmf.schedules import Schedule
from airflow_dq_provider.sandbox.snowflake.tokens import Name, display


class Catalog:
    def __init__(self) -> None:
        self.databases: dict[str, Database] = {}
        self.directory = Directory()
        self.schedule: Schedule | None = None
        self.version = 0  # Increases with every change.
        self.layout_version = 0  # Increases when a table, column or grant is added, removed or changed.
        self.ddl_moves_change_token = False  # Assumption.DDL_KEEPS_CHANGE_TOKEN
        self._ids = itertools.count(1)
        self._last_change_token = 0

    def new_id(self) -> int:
        return next(self._ids)

    def changed(self, layout: bool = False) -> None:
        self.version += 1
        self.layout_version += layout

    def altered(self, table: Table, layout: bool = False) -> None:
        table.last_altered = table.last_ddl = now()  # Assumption.DDL_MOVES_LAST_ALTERED
        if self.ddl_moves_change_token:
            self.move_change_token(table)
        self.changed(layout)

    def move_change_token(self, table: Table) -> None:
        table.change_token = self._last_change_token = max(self._last_change_token + 1, time.time_ns())

    def securables(self) -> Iterator[Securable]:
        directory = self.directory
        yield from (directory.account, directory.snowflake, *directory.warehouses.values(), *directory.roles.values())
        for database in self.databases.values():
            yield database
            for schema in database.schemas.values():
                yield from (schema, *schema.contents())

    def tables(self) -> Iterator[Table]:
        for database in self.databases.values():
            yield from database.tables()

    def grants_changed(self) -> None:
        self.directory.changed()
        self.changed(layout=True)

    def database(self, name: str) -> Database:
        if name not in self.databases:
            raise errors.missing("Database", display(name))
        return self.databases[name]

    def schema(self, path: Name) -> Schema:
        schema = self.database(path[0]).schemas.get(path[1])
        if schema is None:
            raise errors.missing("Schema", display(*path[:2]))
        return schema

    def find_schema(self, path: Name) -> Schema | None:
        database = self.databases.get(path[0])
        return database.schemas.get(path[1]) if database else None

    def add_database(self, name: str, owner: str = ROLE) -> Database:
        database = self.databases[name] = Database(self.new_id(), name, owner=owner)
        self.add_schema(database, "PUBLIC", owner)
        return database

    def add_schema(self, database: Database, name: str, owner: str = ROLE) -> Schema:
        schema = database.schemas[name] = Schema(self.new_id(), database, name, owner=owner)
        database.apply_future_grants(schema)
        self.changed(layout=True)
        return schema
