"""What an assertion expects, as a condition, a threshold or learned bounds, and whether a breach is an incident."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Literal, NamedTuple

from airflow_dq_provider.model.names import Name, TableRef
from airflow_dq_provider.model.slices import Value

Sensitivity = Literal["low", "medium", "high"]
SENSITIVITIES: tuple[Sensitivity, ...] = ("low", "medium", "high")


class Referenced(NamedTuple):
    """The other side of a ``references`` condition."""

    table: TableRef
    fields: tuple[Name, ...]


@dataclass(frozen=True, slots=True)
class Condition:
    """``operator`` is the YAML name, ``expectation`` with a raw expression as the one value, or ``anything``."""

    operator: str
    values: tuple[Value, ...] = ()
    reference: Referenced | None = None


class Learned(NamedTuple):
    """How bounds are taken from history."""

    sensitivity: Sensitivity = "medium"
    timezone: str = "UTC"
    skip_dates: frozenset[date] = frozenset()
    calendar: str | None = None


ThresholdType = Literal["count", "distinct_count", "percentage", "percentage_of_all_rows"]
THRESHOLD_TYPES: tuple[ThresholdType, ...] = ("count", "distinct_count", "percentage", "percentage_of_all_rows")


class Threshold(NamedTuple):
    """How many rows or values, or what share of the rows, may fail a row condition."""

    value: Decimal = Decimal(0)
    type: ThresholdType = "count"
    condition: Condition | None = None
    """What must hold of that number, in place of its being at most ``value``."""

    @property
    def percentage(self) -> bool:
        return self.type.startswith("percentage")


class Incident(NamedTuple):
    """Whether a failure raises an incident in DataHub, and whether a pass resolves it."""

    raises: bool = False
    resolves: bool = False
