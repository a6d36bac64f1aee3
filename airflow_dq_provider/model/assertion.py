"""An assertion, after defaults, ``for_each`` and the environment have been applied."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from typing import Any, Literal, NamedTuple

from airflow_dq_provider.model.fragment import Fragment
from airflow_dq_provider.model.names import Name, ObjectName, TableRef
from airflow_dq_provider.model.problems import Location
from airflow_dq_provider.model.tables import ColumnType, TableKind
from airflow_dq_provider.model.values import parse_number

Sensitivity = Literal["low", "medium", "high"]
SENSITIVITIES: tuple[Sensitivity, ...] = ("low", "medium", "high")


class Value(NamedTuple):
    """An argument of a condition. It keeps its spelling, since only the column can say whether 007 is a number."""

    text: str
    kind: Literal["text", "number", "boolean"] = "number"

    @property
    def number(self) -> Decimal | None:
        if self.kind == "boolean":
            return Decimal(self.text.lower() == "true")
        return parse_number(self.text.strip())

    def __str__(self) -> str:
        return repr(self.text) if self.kind == "text" else self.text


@dataclass(frozen=True, slots=True)
class Condition:
    """``operator`` is the YAML name, ``expectation`` with a raw expression as the one value, or ``anything``."""

    operator: str
    values: tuple[Value, ...] = ()
    reference: tuple[TableRef, Name] | None = None


class Learned(NamedTuple):
    """How bounds are taken from history."""

    sensitivity: Sensitivity = "medium"
    timezone: str = "UTC"
    skip_dates: frozenset[date] = frozenset()


class Threshold(NamedTuple):
    """How many rows, or what share of them, may fail a row condition."""

    value: Decimal = Decimal(0)
    percentage: bool = False


@dataclass(frozen=True, slots=True)
class Schedule:
    kind: Literal["cron", "interval", "on_table_change", "manual"]
    cron: str = ""
    timezone: str = "UTC"
    seconds: Decimal = Decimal(0)


@dataclass(frozen=True, slots=True)
class Freshness:
    """A change source and one window, or none if a sensor brings its own. Any column is the assertion's field."""

    source: str
    lookback: Decimal | None = None
    cron: str | None = None
    since_last_check: bool = False
    skip_dates: frozenset[date] = frozenset()
    operation_types: tuple[str, ...] = ()
    custom_operation_types: tuple[str, ...] = ()
    user_name: str | None = None


@dataclass(frozen=True, slots=True)
class ExpectedSchema:
    """Each column with its type as written."""

    columns: tuple[tuple[Name, str], ...]
    exact: bool


class Incident(NamedTuple):
    raises: bool = False
    resolves: bool = False


@dataclass(frozen=True, slots=True)
class Entity:
    """The dataset under test. ``columns`` and ``kind`` are what ``meta`` declares, for compiling offline."""

    urn: str
    platform: str
    table: TableRef
    columns: tuple[tuple[Name, ColumnType], ...] = ()
    kind: TableKind = TableKind.TABLE
    qualified: bool = False
    """The files name the table itself, rather than leave it to be read off a URN."""


@dataclass(frozen=True, slots=True)
class Assertion:
    id: str
    name: str
    type: Literal["volume", "field", "sql", "freshness", "schema", "dmf"]
    entity: Entity
    location: Location
    places: Mapping[str, Location] = field(default_factory=dict)
    """Where the keys stand that a later stage may find fault with."""

    fields: tuple[Name, ...] = ()
    filter: Fragment | None = None
    metric: str | None = None
    condition: Condition | None = None
    of_length: bool = False
    exclude_nulls: bool = True
    threshold: Threshold = field(default_factory=Threshold)
    statement: Fragment | None = None
    change: Literal["absolute", "percentage"] | None = None
    freshness: Freshness | None = None
    schema: ExpectedSchema | None = None
    function: ObjectName | None = None
    predicate: Fragment | None = None
    learned: Learned | None = None
    anomaly_detection: Sensitivity | None = None
    """Snowflake's own, with its sensitivity."""

    schedule: Schedule | None = None
    timezone: str = "UTC"
    enabled: bool = True
    severity: Literal["error", "warn"] = "error"
    pass_on_no_data: bool = False
    incident: Incident = field(default_factory=Incident)
    description: str | None = None
    tags: tuple[str, ...] = ()
    owner: str | None = None
    runbook: str | None = None
    severity_config: Mapping[str, Any] | None = None
    downstream: tuple[str, ...] = ()
    """What is made from its table, the nearest first, if a collected file was given."""

    @property
    def urn(self) -> str:
        return f"urn:li:assertion:{self.id}"

    @property
    def on_rows(self) -> bool:
        """Whether its condition applies to each row, rather than to one number."""
        return self.type == "field" and not self.metric

    @property
    def topic(self) -> str:
        """One word for what it checks: its metric, its row condition or its type."""
        return self.metric or (self.condition.operator if self.on_rows and self.condition else self.type)

    @property
    def needs_memory(self) -> bool:
        return bool(self.change or self.learned or (self.freshness and self.freshness.since_last_check))

    def at(self, *keys: str) -> Location:
        """Where the first of these keys stands, else the entry itself."""
        return next((self.places[key] for key in keys if key in self.places), self.location)

    def to_json(self) -> dict[str, Any]:
        return {"id": self.id, "name": self.name, "entity": self.entity.urn, "table": str(self.entity.table)}
