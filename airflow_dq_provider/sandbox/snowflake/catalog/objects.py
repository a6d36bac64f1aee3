"""Databases, schemas and the objects in them. These classes refer to one another, so they share a module."""

from __future__ import annotations

import json
import threading
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import Enum
from typing import NamedTuple

from airflow_dq_provider.sandbox.snowflake import errors
from airflow_dq_provider.sandbox.snowflake.catalog.securable import Container, Securable
from airflow_dq_provider.sandbox.snowflake.clock import now
from airflow_dq_provider.sandbox.snowflake.dmf.anomalies import Baseline
from airflow_dq_provider.sandbox.snowflake.dmf.expectations import Expectation
from airflow_dq_provider.sandbox.snowflake.dmf.schedules import Schedule
from airflow_dq_provider.sandbox.snowflake.dmf.system import MetricInput, SystemMetric
from airflow_dq_provider.sandbox.snowflake.sql.parsed import ParsedSql
from airflow_dq_provider.sandbox.snowflake.tokens import Name, display
from airflow_dq_provider.sandbox.snowflake.types import Family, Field, Type


class Kind(Enum):
    """The kind of a table or view. Each value is the words that follow CREATE."""

    TABLE = "TABLE"
    VIEW = "VIEW"
    MATERIALIZED_VIEW = "MATERIALIZED VIEW"
    DYNAMIC = "DYNAMIC TABLE"
    ICEBERG = "ICEBERG TABLE"
    EXTERNAL = "EXTERNAL TABLE"
    EVENT = "EVENT TABLE"
    HYBRID = "HYBRID TABLE"

    @property
    def is_view(self) -> bool:
        return self in (Kind.VIEW, Kind.MATERIALIZED_VIEW)


@dataclass(eq=False)
class Database(Container):
    id: int
    name: str
    schedule: Schedule | None = None
    transient: bool = False
    schemas: dict[str, Schema] = field(default_factory=dict)
    tags: Tags = field(default_factory=dict)

    @property
    def noun(self) -> str:
        return "DATABASE"

    @property
    def path(self) -> tuple[str]:
        return (self.name,)

    def tables(self) -> Iterator[Table]:
        for schema in self.schemas.values():
            yield from schema.tables.values()


@dataclass(eq=False)
class Schema(Container):
    id: int
    database: Database
    name: str
    schedule: Schedule | None = None
    transient: bool = False
    tables: dict[str, Table] = field(default_factory=dict)
    metrics: dict[str, list[CustomMetric]] = field(default_factory=dict)  # Overloads, by name.
    members: dict[Name, SchemaObject] = field(default_factory=dict)  # Everything else, by its `key`.
    schema_metrics: dict[str, SchemaMetric] = field(default_factory=dict)  # DMFs that were added to the schema itself.
    tags: Tags = field(default_factory=dict)

    @property
    def noun(self) -> str:
        return "SCHEMA"

    @property
    def path(self) -> tuple[str, str]:
        return self.database.name, self.name

    @property
    def parent(self) -> Database:
        return self.database

    def all_metrics(self) -> list[CustomMetric]:
        return [metric for name in sorted(self.metrics) for metric in self.metrics[name]]

    def contents(self) -> list[SchemaObject]:
        return [*self.tables.values(), *self.all_metrics(), *self.members.values()]


@dataclass(eq=False)
class SchemaObject(Securable):
    """An object in a schema."""

    id: int
    schema: Schema
    name: str

    @property
    def path(self) -> tuple[str, str, str]:
        return *self.schema.path, self.name

    @property
    def key(self) -> Name:
        return self.noun, self.name


@dataclass(eq=False)
class Column:
    id: int
    name: str
    type: Type
    nullable: bool = True
    default: ParsedSql | None = None
    counter: tuple[int, int] | None = None  # The start and step of AUTOINCREMENT.
    comment: str | None = None
    mask: AttachedPolicy | None = None
    tags: Tags = field(default_factory=dict)

    @property
    def storage(self) -> str:
        return f"k{self.id}"

    @property
    def storage_definition(self) -> str:
        return f"{self.storage} {self.type.duckdb}{'' if self.nullable else ' NOT NULL'}"


@dataclass(eq=False)
class Table(SchemaObject):
    """A table or a view. One with a `query` stores no rows: the query is compiled each time that it is read."""

    kind: Kind
    columns: list[Column]
    query: ParsedSql | None = None
    definition: str | None = None
    clustering: str | None = None
    secure: bool = False
    row_policy: AttachedPolicy | None = None
    tags: Tags = field(default_factory=dict)
    keys: tuple[Key, ...] = ()
    transient: bool = False
    temporary: bool = False
    dropped: datetime | None = None  # On the DMF clock.
    row_count: int = 0
    last_altered: datetime = field(default_factory=now)
    last_ddl: datetime = field(default_factory=now)
    last_write: datetime = field(default_factory=now)  # On the DMF clock.
    change_token: int = 0
    schema_changes: int = 0
    schedule: Schedule | None = None
    associations: list[Association] = field(default_factory=list)
    write_lock: threading.Lock = field(default_factory=threading.Lock)

    @property
    def noun(self) -> str:
        return "TABLE" if self.kind is Kind.HYBRID else self.kind.value

    @property
    def storage(self) -> str:
        return f"t{self.id}"

    def column(self, name: str) -> Column | None:
        return next((column for column in self.columns if column.name == name), None)

    def column_ids(self, names: Iterable[str]) -> tuple[int, ...]:
        ids = {column.name: column.id for column in self.columns}
        try:
            return tuple(ids[name] for name in names)
        except KeyError as error:
            raise errors.invalid_identifier(display(error.args[0])) from None

    def column_names(self, ids: Iterable[int]) -> list[str]:
        names = {column.id: column.name for column in self.columns}
        return [names[column_id] for column_id in ids if column_id in names]


class Key(NamedTuple):
    """A primary, unique or foreign key. It refers to columns by id, so it survives renaming and cloning."""

    kind: str  # PRIMARY KEY, UNIQUE or FOREIGN KEY.
    name: str
    columns: tuple[int, ...]
    created: datetime
    target: Table | None = None
    target_columns: tuple[int, ...] = ()


class Parameter(NamedTuple):
    name: str
    columns: list[Field]


@dataclass(eq=False)
class CustomMetric(SchemaObject):
    parameters: list[Parameter]
    body: ParsedSql
    definition: str
    secure: bool = False
    dropped: bool = False
    associations: dict[Association, None] = field(default_factory=dict)  # A set that keeps its order.

    @property
    def noun(self) -> str:
        return "DATA METRIC FUNCTION"

    @property
    def full_name(self) -> str:
        tables = (f"TABLE({', '.join(type_.bare_name for type_ in table)})" for table in self.argument_types)
        return f"{display(*self.path)}({', '.join(tables)})"

    @property
    def input_kind(self) -> MetricInput:
        return MetricInput.COLUMNS if len(self.parameters) == 1 else MetricInput.TWO_TABLES

    @property
    def argument_types(self) -> list[list[Type]]:
        return [[column.type for column in parameter.columns] for parameter in self.parameters]

    def accepts(self, tables: Sequence[Sequence[Type]]) -> bool:
        """Return whether columns of these types fit.

        Length, precision and scale are ignored (Assumption.ARGUMENT_CAST).
        """
        ours, theirs = ([[type_.family for type_ in table] for table in side] for side in (self.argument_types, tables))
        return ours == theirs

    @property
    def signature(self) -> str:
        tables = (
            f"{name} TABLE({', '.join(f'{column.name} {column.type.bare_name}' for column in columns)})"
            for name, columns in self.parameters
        )
        return f"({', '.join(tables)})"


Metric = CustomMetric | SystemMetric


class Argument(NamedTuple):
    table: Table
    columns: list[Column]


class Lambda(NamedTuple):
    variable: str
    predicate: ParsedSql


class AssociationKey(NamedTuple):
    """Identifies an association on its table. Two that differ only in their filter or lambda count as the same."""

    metric: Name
    columns: Name
    other_table: Name = ()
    other_columns: Name = ()


class SchemaMetric(NamedTuple):
    """A DMF that was added to a schema, and so to each of its tables and views."""

    metric: SystemMetric
    anomaly_detection: str
    excluded_types: tuple[str, ...]


DEFAULT_PROPERTIES = {"ANOMALY_DETECTION": "FALSE", "SENSITIVITY": "MEDIUM", "DATA_QUALITY_NOTIFICATION": "FALSE"}


@dataclass(eq=False)
class Association:
    metric: Metric
    arguments: list[Argument]  # The first is on the table that carries the association.
    created: datetime  # On the DMF clock.
    accepted: Lambda | None = None
    filter: ParsedSql | None = None
    role: str = ""
    expectations: dict[str, Expectation] = field(default_factory=dict)
    properties: dict[str, str] = field(default_factory=DEFAULT_PROPERTIES.copy)
    suspended: bool = False
    id: str = field(default_factory=lambda: str(uuid.uuid4()))
    previous_schedule: tuple[Schedule, datetime] | None = None  # With the time until which it still applies.
    schema_changes_at_last_run: int | None = None
    names_when_added: Name = ()
    baseline: Baseline = field(default_factory=Baseline)
    from_schema: SchemaMetric | None = None

    @property
    def table(self) -> Table:
        return self.arguments[0].table

    @property
    def column_names(self) -> Name:
        return tuple(column.name for _, columns in self.arguments for column in columns)

    @property
    def identity(self) -> AssociationKey:
        own, *other = (tuple(column.name for column in columns) for _, columns in self.arguments)
        return AssociationKey(self.metric.path, own, *((self.arguments[1].table.path, *other) if other else ()))

    @property
    def runner(self) -> str:
        return self.role or self.table.owner


@dataclass(eq=False)
class Policy(SchemaObject):
    kind: str
    parameters: list[Field]
    returns: Type
    body: ParsedSql

    @property
    def noun(self) -> str:
        return self.kind

    @property
    def signature(self) -> str:
        return f"({', '.join(f'{name} {type_.bare_name}' for name, type_ in self.parameters)})"

    def in_use(self) -> errors.SqlError:
        message = f"Policy {self.name} cannot be dropped/replaced as it is associated with one or more entities."
        return errors.compilation(message, 3531, "42P18")


class AttachedPolicy(NamedTuple):
    policy: Policy
    columns: tuple[int, ...]  # The ids of the columns that are passed to the policy.
    since: datetime


@dataclass(eq=False)
class Tag(SchemaObject):
    allowed: tuple[str, ...] = ()
    masks: Mapping[Family, AttachedPolicy] = field(default_factory=dict)

    @property
    def noun(self) -> str:
        return "TAG"

    @property
    def allowed_json(self) -> str | None:
        return json.dumps(self.allowed, separators=(",", ":"), ensure_ascii=False) if self.allowed else None


class TagValue(NamedTuple):
    value: str
    since: datetime


# Never changed in place, so that a clone can share its original's tags.
Tags = Mapping[Tag, TagValue]


@dataclass(eq=False)
class Stream(SchemaObject):
    source: Table
    mode: str

    @property
    def noun(self) -> str:
        return "STREAM"
