"""The assertions about a table itself: when it last changed, and which columns it has."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import date
from decimal import Decimal

from airflow_dq_provider.model.assertion.base import Assertion
from airflow_dq_provider.model.bounds import Learned
from airflow_dq_provider.model.fragment import Fragment
from airflow_dq_provider.model.names import Name
from airflow_dq_provider.model.platforms import METADATA
from airflow_dq_provider.model.schemas import ExpectedSchema
from airflow_dq_provider.model.slices import Grouping, Reading


@dataclass(frozen=True, slots=True, kw_only=True)
class FreshnessAssertion(Assertion):
    """``type: freshness``: where to read a table's latest change, and how recent that change must be.

    One of ``lookback``, ``cron``, ``since_last_check`` and ``learned`` is set, unless the caller gives the time.
    """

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
        """After an ALTER TABLE, metadata no longer shows the last load. An earlier run may have recorded it."""
        return self.needs_history or self.source == METADATA


@dataclass(frozen=True, slots=True, kw_only=True)
class SchemaAssertion(Assertion):
    """``type: schema``: the columns that a table must have."""

    expected: ExpectedSchema
    warn: ExpectedSchema | None = None
    """Stricter expectations. Breaking them alone is a warning."""

    @property
    def needs_history(self) -> bool:
        return any(one and one.unchanged for one in (self.expected, self.warn))

    @property
    def type(self) -> str:
        return "schema"
