"""The assertions that test each row, and count those that fail."""

from __future__ import annotations

from dataclasses import dataclass, field

from airflow_dq_provider.model.assertion.base import Assertion
from airflow_dq_provider.model.bounds import Condition, Threshold
from airflow_dq_provider.model.fragment import Fragment
from airflow_dq_provider.model.names import Name
from airflow_dq_provider.model.slices import Grouping, Per, Reading, TimeWindow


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
    """The most failures that are reported, even if more rows fail."""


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
