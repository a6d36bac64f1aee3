"""The assertions that measure one number, and apply a condition to it."""

from __future__ import annotations

from dataclasses import dataclass
from decimal import Decimal
from typing import Literal

from airflow_dq_provider.model.assertion.base import Assertion
from airflow_dq_provider.model.bounds import Condition, Learned, Sensitivity
from airflow_dq_provider.model.fragment import Fragment
from airflow_dq_provider.model.names import Name, ObjectName
from airflow_dq_provider.model.slices import Grouping, Per, Period, Reading, TimeWindow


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
    def uses_earlier_values(self) -> bool:
        """Whether it is compared with earlier values: those of earlier runs or, under ``per``, of earlier periods."""
        return bool(self.change or self.learned)

    @property
    def needs_history(self) -> bool:
        return self.uses_earlier_values and not self.per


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
    """For the metrics of repeated values: a row with a NULL in any of the fields is never counted as a repeat."""
    limit: int | None = None
    """For a count of repeated values: the most that is reported."""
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
    """The most failing rows that are reported, even if the query returns more."""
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
    """The condition that the function ACCEPTED_VALUES tests each value with."""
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
