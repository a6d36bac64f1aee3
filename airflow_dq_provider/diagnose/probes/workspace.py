"""The objects that probes work on. Each is named here, under one prefix, and is dropped at the end."""

from __future__ import annotations

import itertools
import secrets
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from typing import Any, Literal

from airflow_dq_provider.adapters.database import Row
from airflow_dq_provider.adapters.snowflake import SnowflakeAdapter
from airflow_dq_provider.adapters.snowflake.metadata import TableMetadata, read_metadata_of
from airflow_dq_provider.adapters.snowflake.refusals import is_unsupported
from airflow_dq_provider.dmf.compile import ddl
from airflow_dq_provider.dmf.compile.naming import function_prefix
from airflow_dq_provider.dmf.deploy.associations import Association, entity_arguments, read_attached
from airflow_dq_provider.model.errors import ServiceError, StatementError
from airflow_dq_provider.model.names import ObjectName, SchemaName
from airflow_dq_provider.model.tables import Table, TableKind
from airflow_dq_provider.sql import quoting

NULL_COUNT = "SNOWFLAKE.CORE.NULL_COUNT ON (N)"
COLLATED = "N VARCHAR COLLATE 'en-ci'"
YEARLY = "USING CRON 0 0 1 1 * UTC"
"""The schedule of DMFs that need not run. So one that a killed run leaves behind costs next to nothing."""
DMF = "DATA METRIC FUNCTION"
_TABLES = ("TABLE", "DYNAMIC TABLE", "ICEBERG TABLE", "VIEW")


def is_answer(error: ServiceError) -> bool:
    """Whether an error is about the statement, and not about our privileges, the edition or an outage."""
    if not isinstance(error, StatementError) or error.retryable:
        return False
    return "privilege" not in str(error).lower() and not (is_unsupported(error) and "DATA METRIC" in str(error))


class Workspace:
    def __init__(self, warehouse: SnowflakeAdapter, schema: SchemaName, reader_role: str | None = None) -> None:
        self.warehouse, self.schema, self.reader_role = warehouse, schema, reader_role
        self.owner = secrets.token_hex(4).upper()
        """The probes are a project of their own, so that no other takes their functions or expectations for its own."""
        self.prefix = f"{function_prefix(self.owner)}PROBE_"
        self._numbers = itertools.count(1)
        self._made: dict[ObjectName, tuple[str, str]] = {}
        """Each object's kind, and the statement that drops it."""

    # Making objects

    def reserve(self, kind: str, suffix: str = "", takes: str = "") -> ObjectName:
        """Return a new name. It is noted before the object exists, since the answer to a CREATE can be lost."""
        name = self.schema.object(f"{self.prefix}{next(self._numbers)}{suffix}")
        self._made[name] = kind, ddl.drop_function(name, [takes]) if kind == DMF else f"DROP {kind} IF EXISTS {name}"
        return name

    def create(self, kind: str, definition: str, *, suffix: str = "", takes: str = "") -> ObjectName:
        name = self.reserve(kind, suffix, takes)
        try:
            self.run(f"CREATE {kind} {name} {definition}")
        except StatementError as error:
            if not error.retryable:
                del self._made[name]
            raise
        return name

    def table(self, rows: str | None = "(1)", columns: str = "N NUMBER", suffix: str = "") -> ObjectName:
        name = self.create("TABLE", f"({columns})", suffix=suffix)
        if rows:
            self.run(f"INSERT INTO {name} VALUES {rows}")
        return name

    def dynamic_table(self, source: ObjectName) -> ObjectName:
        """Create one that is filled once. Nothing reads from it, so it is never due for a refresh."""
        warehouse = quoting.qualified(self.value("SELECT CURRENT_WAREHOUSE()"))
        return self.create(
            "DYNAMIC TABLE", f"TARGET_LAG = DOWNSTREAM WAREHOUSE = {warehouse} AS SELECT N FROM {source}"
        )

    def function(self, query: str, takes: str = "NUMBER", comment: str = "") -> ObjectName:
        """Create a DMF. Its query reads the column N of the table R."""
        return self.create(DMF, self.function_definition(query, takes, comment), takes=takes)

    @staticmethod
    def function_definition(query: str, takes: str = "NUMBER", comment: str = "") -> str:
        return f"(R TABLE(N {takes})) RETURNS NUMBER COMMENT = {quoting.text(comment)} AS {quoting.body(query)}"

    def attach(self, table: ObjectName, *dmfs: str, schedule: str = YEARLY) -> ObjectName:
        """Give a table a schedule and DMFs, by default NULL_COUNT on its column N. Return the table."""
        self.run(ddl.set_schedule(Table(table, {}), schedule), self.addition(table, *dmfs))
        return table

    @staticmethod
    def addition(table: ObjectName, *dmfs: str) -> str:
        return f"ALTER TABLE {table} ADD DATA METRIC FUNCTION {', '.join(dmfs) or NULL_COUNT}"

    # Asking

    def run(self, *statements: str) -> None:
        for statement in statements:
            self.warehouse.query(statement)

    def value(self, query: str) -> Any:
        ((value,),) = (row.values() for row in self.warehouse.query(query))
        return value

    def refusal_to_create(self, kind: str, definition: str, takes: str = "") -> str | None:
        """Create an object. Return Snowflake's message if it refuses the definition itself, and else None."""
        try:
            self.create(kind, definition, takes=takes)
        except StatementError as error:
            if not is_answer(error):
                raise
            return str(error)
        return None

    def refusal(self, statement: str) -> str | None:
        """Run a statement. Return Snowflake's message if it refuses the statement itself, and else None."""
        try:
            self.run(statement)
        except StatementError as error:
            if not is_answer(error):
                raise
            return str(error)
        return None

    def associations(self, table: ObjectName) -> list[Association]:
        """Return a table's associations as the product reads them, without any that it has from its schema."""
        return _associations(self.warehouse, table, self.owner)

    def association_ids(self, table: ObjectName) -> set[str]:
        return {association.id for association in self.associations(table)}

    def references(self, table: ObjectName) -> list[Row]:
        """Return the same associations as Snowflake gives them."""
        function = f"{quoting.qualified(table.database)}.INFORMATION_SCHEMA.DATA_METRIC_FUNCTION_REFERENCES"
        rows = self.warehouse.query(f"SELECT * FROM TABLE({function}({entity_arguments(Table(table, {}))}))")
        return [row for row in rows if str(row.get("LEVEL")).upper() != "SCHEMA"]

    def metadata(self, table: ObjectName) -> TableMetadata:
        return read_metadata_of(self.warehouse, [table])[table]

    @contextmanager
    def own_sessions(self, role: str | None = None) -> Iterator[SnowflakeAdapter]:
        """Connect anew. Statements that are sent one after another then share a session, as a transaction needs."""
        target = self.warehouse.target
        with closing(SnowflakeAdapter(replace(target, role=role or target.role))) as warehouse:
            yield warehouse

    def in_transaction(self, statement: str, end: Literal["COMMIT", "ROLLBACK"]) -> None:
        with self.own_sessions() as warehouse:
            for step in ("BEGIN", statement, end):
                warehouse.query(step)

    # Cleaning up

    @property
    def leftovers(self) -> list[str]:
        """The statements that would drop what may still exist, tables first."""
        return [drop for _, drop in sorted(self._made.values(), key=lambda made: made[0] not in _TABLES)]

    def remove(self) -> None:
        """Drop all that was made. What Snowflake refuses to drop stays in ``leftovers``."""

        def drop(name: ObjectName) -> None:
            kind, statement = self._made[name]
            if kind in _TABLES:
                _detach_all(warehouse, Table(name, {}, TableKind(kind.lower())), self.owner)
            with suppress(StatementError):
                warehouse.query(statement)
                del self._made[name]

        # After Ctrl-C the probes' own connection starts nothing more.
        with self.own_sessions() as warehouse:
            warehouse.map(drop, [name for name, (kind, _) in self._made.items() if kind in _TABLES])
            warehouse.map(drop, list(self._made))


def _associations(warehouse: SnowflakeAdapter, table: ObjectName, owner: str) -> list[Association]:
    attached = read_attached(warehouse, [Table(table, {})], owner).get(table, {})
    return [association for association in attached.values() if not association.from_schema]


def _detach_all(warehouse: SnowflakeAdapter, table: Table, owner: str) -> None:
    """Dropping a table only suspends its associations, and those can keep their functions from being dropped."""
    # A probe may just have found that we cannot read associations. The table must be dropped all the same.
    with suppress(StatementError, LookupError, TypeError, ValueError):
        for association in _associations(warehouse, table.name, owner):
            with suppress(StatementError):
                warehouse.query(ddl.detach(table, association.target))
