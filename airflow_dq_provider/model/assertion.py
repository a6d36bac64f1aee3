"""The types of assertion, after defaults, ``for_each`` and the environment have been applied."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from typing import Any, Literal

from airflow_dq_provider.model.bounds import Condition, Incident, Learned, Sensitivity, Threshold
from airflow_dq_provider.model.entity import Entity
from airflow_dq_provider.model.fragment import Fragment
from airflow_dq_provider.model.names import Name, ObjectName
from airflow_dq_provider.model.platforms import METADATA
from airflow_dq_provider.model.problems import Location
from airflow_dq_provider.model.schedule import Schedule
from airflow_dq_provider.model.schemas import ExpectedSchema
from airflow_dq_provider.model.slices import Grouping, Per, Period, Reading, TimeWindow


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
    zero_on_pass: bool = False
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
    def reading(self) -> Reading | None:
        return None

    @property
    def window(self) -> TimeWindow | None:
        return None

    @property
    def per(self) -> Per | None:
        return None

    @property
    def groups(self) -> Grouping | None:
        return None

    @property
    def limit(self) -> int | None:
        """Where its count stops."""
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
    def reads_history(self) -> bool:
        """Whether earlier runs can change its verdict, even if it can do without them."""
        return self.needs_history

    @property
    def urn(self) -> str:
        return f"urn:li:assertion:{self.id}"

    def at(self, *keys: str) -> Location:
        """The position of the first of these keys that the entry has, else of the entry itself."""
        return next((self.places[key] for key in keys if key in self.places), self.location)

    def to_json(self) -> dict[str, Any]:
        return {"id": self.id, "name": self.name, "entity": self.entity.urn, "table": str(self.entity.table)}


@dataclass(frozen=True, slots=True, kw_only=True)
class EachRowAssertion(Assertion):
    """The base of the types that test each row, and count those that fail."""

    filter: Fragment | None = None
    window: TimeWindow | None = None
    per: Per | None = None
    groups: Grouping | None = None
    exclude_nulls: bool = True
    threshold: Threshold = field(default_factory=Threshold)
    warn: Threshold | None = None
    """A stricter threshold of the same type. Breaking it alone is a warning."""
    limit: int | None = None
    """The count stops here."""


@dataclass(frozen=True, slots=True, kw_only=True)
class ExpressionAssertion(EachRowAssertion):
    """``type: row``: a SQL condition that each row must meet."""

    expression: Fragment

    @property
    def type(self) -> str:
        return "row"

    @property
    def sql(self) -> tuple[Fragment, ...]:
        return (self.filter, self.expression) if self.filter else (self.expression,)


@dataclass(frozen=True, slots=True, kw_only=True)
class RowAssertion(EachRowAssertion):
    """``type: field`` with a condition that each row's value must meet. Only ``references`` takes several fields."""

    fields: tuple[Name, ...] = field()
    condition: Condition
    reading: Reading | None = None
    of_length: bool = False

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
    warn: Condition | None = None
    """A stricter condition on the same number. Breaking it alone is a warning."""
    from_last_pass: bool = False
    """``baseline: last_pass``: a change is measured from the latest value that passed, or was accepted."""

    @property
    def has_memory(self) -> bool:
        """Whether it is compared with earlier values: those of earlier runs or, under ``per``, of earlier periods."""
        return bool(self.change or self.learned)

    @property
    def needs_history(self) -> bool:
        return self.has_memory and not self.per


@dataclass(frozen=True, slots=True, kw_only=True)
class MetricAssertion(NumberAssertion):
    """``type: field`` with a metric, or ``type: volume``, whose metric is ``row_count``."""

    metric: str
    fields: tuple[Name, ...] = ()
    reading: Reading | None = None
    filter: Fragment | None = None
    window: TimeWindow | None = None
    per: Per | None = None
    groups: Grouping | None = None
    exclude_nulls: bool = False
    """For the metrics of repeated values: a row with a NULL in any of the fields repeats nothing."""
    limit: int | None = None
    """For a count of repeats: it stops here."""
    percentile: Decimal | None = None
    """For ``percentile``: which one, from 0 to 100."""
    period: Period | None = None
    """For ``missing_period_count``."""

    @property
    def type(self) -> str:
        return "field" if self.fields else "volume"

    @property
    def topic(self) -> str:
        return self.metric


@dataclass(frozen=True, slots=True, kw_only=True)
class AggregateAssertion(NumberAssertion):
    """``type: aggregate``: a SQL expression that makes one number of the rows."""

    expression: Fragment
    filter: Fragment | None = None
    window: TimeWindow | None = None
    per: Per | None = None
    groups: Grouping | None = None

    @property
    def type(self) -> str:
        return "aggregate"

    @property
    def sql(self) -> tuple[Fragment, ...]:
        return (self.filter, self.expression) if self.filter else (self.expression,)


@dataclass(frozen=True, slots=True, kw_only=True)
class SqlAssertion(NumberAssertion):
    """``type: sql``. Its filter, window and period choose the rows that ``dq_table`` stands for."""

    statement: Fragment
    returns_rows: bool = False
    """The query was given as ``failing_rows``. The number is that of its rows, and the condition is their threshold."""
    limit: int | None = None
    """The count of those rows stops here."""
    filter: Fragment | None = None
    window: TimeWindow | None = None
    per: Per | None = None

    @property
    def type(self) -> str:
        return "sql"

    @property
    def sql(self) -> tuple[Fragment, ...]:
        return (self.statement, self.filter) if self.filter else (self.statement,)


@dataclass(frozen=True, slots=True, kw_only=True)
class ComparisonAssertion(NumberAssertion):
    """``type: comparison``: how far one set of rows is from another.

    Each side is an assertion of its own, whose condition is ``anything`` and whose id ends in ``:ours`` or ``:theirs``.
    Where metrics are compared, the sides have that metric. Otherwise it is ``row_count``, and they only say which
    rows and columns to read: the one field of a distribution, or the key's columns followed by the compared ones.
    """

    compares: Literal["metric", "key", "distribution"]
    ours: MetricAssertion
    theirs: MetricAssertion
    key_length: int = 0
    percentage: bool = False
    """``difference: percentage``."""

    @property
    def type(self) -> str:
        return "comparison"

    @property
    def topic(self) -> str:
        return f"{self.ours.metric if self.compares == 'metric' else self.compares}_difference"

    @property
    def fields(self) -> tuple[Name, ...]:
        return self.ours.fields

    @property
    def filter(self) -> Fragment | None:
        return self.ours.filter

    @property
    def reading(self) -> Reading | None:
        return self.ours.reading

    @property
    def window(self) -> TimeWindow | None:
        return self.ours.window

    @property
    def per(self) -> Per | None:
        return self.ours.per

    @property
    def groups(self) -> Grouping | None:
        return self.ours.groups

    @property
    def sql(self) -> tuple[Fragment, ...]:
        return (*self.ours.sql, *self.theirs.sql)

    @property
    def on_one_connection(self) -> bool:
        ours, theirs = self.ours.entity, self.theirs.entity
        return (ours.platform, ours.conn) == (theirs.platform, theirs.conn)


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
    expression: Fragment | None = None
    """SQL that gives each row's time, in place of a column."""
    query: Fragment | None = None
    """A query that gives the one time, in place of a column."""
    reading: Reading | None = None
    filter: Fragment | None = None
    groups: Grouping | None = None
    lookback: Decimal | None = None
    warn: Decimal | None = None
    """A shorter lookback. Breaking it alone is a warning."""
    as_of: int | None = None
    """The time that the lookback ends at, in epoch microseconds, if that is not the evaluation time."""
    date_is_end_of_day: bool = False
    cron: str | None = None
    since_last_check: bool = False
    learned: Learned | None = None
    skip_dates: frozenset[date] = frozenset()
    calendar: str | None = None
    operation_types: tuple[str, ...] = ()
    custom_operation_types: tuple[str, ...] = ()
    user_name: str | None = None

    @property
    def type(self) -> str:
        return "freshness"

    @property
    def sql(self) -> tuple[Fragment, ...]:
        return tuple(filter(None, (self.filter, self.expression, self.query)))

    @property
    def reads_rows(self) -> bool:
        """Whether its source is the data, and not metadata or a log."""
        return bool(self.fields or self.expression or self.query)

    @property
    def needs_history(self) -> bool:
        return bool(self.learned or self.since_last_check)

    @property
    def reads_history(self) -> bool:
        """DDL hides a load from a table's metadata, and an earlier run may have seen that load."""
        return self.needs_history or self.source == METADATA


@dataclass(frozen=True, slots=True, kw_only=True)
class SchemaAssertion(Assertion):
    expected: ExpectedSchema
    warn: ExpectedSchema | None = None
    """Breaking it alone is a warning."""

    @property
    def needs_history(self) -> bool:
        return any(one and one.unchanged for one in (self.expected, self.warn))

    @property
    def type(self) -> str:
        return "schema"
