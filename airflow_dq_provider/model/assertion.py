"""The types of assertion, after defaults, ``for_each`` and the environment have been applied."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from typing import Any, Literal, NamedTuple

from airflow_dq_provider.model.fragment import Fragment
from airflow_dq_provider.model.names import Name, ObjectName, TableRef
from airflow_dq_provider.model.platforms import PLATFORMS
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
    conn: str | None = field(default=None, repr=False)
    """The entry's own connection, in place of the platform's."""

    @property
    def can_have_dmfs(self) -> bool:
        """Whether the table is in the account that ``apply`` connects to."""
        return self.platform in PLATFORMS and PLATFORMS[self.platform].has_dmfs and not self.conn


@dataclass(frozen=True, slots=True, kw_only=True)
class Assertion:
    """What every type of assertion has. Each type is a subclass below, with only its own fields."""

    id: str
    name: str
    entity: Entity
    location: Location
    places: Mapping[str, Location] = field(default_factory=dict)
    """The position of each key that a later error may have to point at."""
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
    """The tables that are made from its table, the nearest first, if a collected file was given."""

    @property
    def type(self) -> str:
        """Its ``type`` in YAML."""
        raise NotImplementedError

    @property
    def topic(self) -> str:
        """One word for what it checks: its metric, its row condition or its type."""
        return self.type

    @property
    def fields(self) -> tuple[Name, ...]:
        """The columns that it checks."""
        return ()

    @property
    def filter(self) -> Fragment | None:
        return None

    @property
    def sql(self) -> tuple[Fragment, ...]:
        """All the SQL that the user wrote for it."""
        return (self.filter,) if self.filter else ()

    @property
    def learned(self) -> Learned | None:
        """How its bounds are taken from history, if they are."""
        return None

    @property
    def needs_history(self) -> bool:
        """Whether its verdict depends on earlier runs."""
        return bool(self.learned)

    @property
    def urn(self) -> str:
        return f"urn:li:assertion:{self.id}"

    def at(self, *keys: str) -> Location:
        """The position of the first of these keys that the entry has, else of the entry itself."""
        return next((self.places[key] for key in keys if key in self.places), self.location)

    def to_json(self) -> dict[str, Any]:
        return {"id": self.id, "name": self.name, "entity": self.entity.urn, "table": str(self.entity.table)}


@dataclass(frozen=True, slots=True, kw_only=True)
class RowAssertion(Assertion):
    """``type: field`` with a condition that each row's value must meet."""

    fields: tuple[Name, ...] = field()
    condition: Condition
    filter: Fragment | None = None
    of_length: bool = False
    exclude_nulls: bool = True
    threshold: Threshold = field(default_factory=Threshold)

    @property
    def type(self) -> str:
        return "field"

    @property
    def topic(self) -> str:
        return self.condition.operator


@dataclass(frozen=True, slots=True, kw_only=True)
class NumberAssertion(Assertion):
    """The base of the types whose condition applies to one number."""

    condition: Condition
    change: Literal["absolute", "percentage"] | None = None
    learned: Learned | None = None

    @property
    def needs_history(self) -> bool:
        return bool(self.change or self.learned)


@dataclass(frozen=True, slots=True, kw_only=True)
class MetricAssertion(NumberAssertion):
    """``type: field`` with a metric, or ``type: volume``, whose metric is ``row_count``."""

    metric: str
    fields: tuple[Name, ...] = ()
    filter: Fragment | None = None
    exclude_nulls: bool = False
    """For ``duplicate_count``: leave out the rows with a NULL in any of the fields."""

    @property
    def type(self) -> str:
        return "field" if self.fields else "volume"

    @property
    def topic(self) -> str:
        return self.metric


@dataclass(frozen=True, slots=True, kw_only=True)
class SqlAssertion(NumberAssertion):
    statement: Fragment

    @property
    def type(self) -> str:
        return "sql"

    @property
    def sql(self) -> tuple[Fragment, ...]:
        return (self.statement,)


@dataclass(frozen=True, slots=True, kw_only=True)
class DmfAssertion(NumberAssertion):
    """``type: dmf``: one of Snowflake's system DMFs, or someone's own, used as it is."""

    function: ObjectName
    fields: tuple[Name, ...] = ()
    predicate: Fragment | None = None
    """That of ACCEPTED_VALUES."""
    anomaly_detection: Sensitivity | None = None
    """The sensitivity of Snowflake's own anomaly detection, if that is on."""

    @property
    def type(self) -> str:
        return "dmf"

    @property
    def sql(self) -> tuple[Fragment, ...]:
        return (self.predicate,) if self.predicate else ()

    @property
    def system_name(self) -> str:
        """The function's name if it is one of Snowflake's, else empty."""
        return self.function.name if self.function.database == "SNOWFLAKE" else ""

    @property
    def only_scheduled(self) -> bool:
        """Whether Snowflake runs its function only on a schedule, so that no query can call it."""
        system = self.system_name
        kinds = "SCHEMA_CHANGE_", "ROW_COUNT_DIFFERENCE", "REFERENTIAL_INTEGRITY", "TABLE_SIZE_BYTES"
        whole_table = not self.fields and system != "ROW_COUNT"
        return whole_table or system.startswith(kinds) or system.endswith(("_PERIOD", "_PERIODS"))


@dataclass(frozen=True, slots=True, kw_only=True)
class FreshnessAssertion(Assertion):
    """A change source and one window. It has no window when a sensor or a trigger brings its own."""

    source: str
    fields: tuple[Name, ...] = ()
    """The column that the source reads, if it reads one."""
    filter: Fragment | None = None
    lookback: Decimal | None = None
    cron: str | None = None
    since_last_check: bool = False
    learned: Learned | None = None
    skip_dates: frozenset[date] = frozenset()
    operation_types: tuple[str, ...] = ()
    custom_operation_types: tuple[str, ...] = ()
    user_name: str | None = None

    @property
    def type(self) -> str:
        return "freshness"

    @property
    def needs_history(self) -> bool:
        return bool(self.learned or self.since_last_check)


@dataclass(frozen=True, slots=True, kw_only=True)
class SchemaAssertion(Assertion):
    columns: tuple[tuple[Name, str], ...]
    """Each expected column, with its type as written."""
    exact: bool

    @property
    def type(self) -> str:
        return "schema"
