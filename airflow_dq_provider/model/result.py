"""Measurements, the verdicts on them, and the results that a run returns."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from decimal import Decimal
from enum import Enum
from typing import Any, NamedTuple

from airflow_dq_provider.model.assertion import Assertion
from airflow_dq_provider.model.names import ObjectName
from airflow_dq_provider.model.values import join_names, json_number


class Status(str, Enum):
    PASS = "pass"
    FAIL = "fail"
    NO_DATA = "no_data"
    LEARNING = "learning"
    ERROR = "error"


@dataclass(frozen=True, slots=True)
class Measurement:
    """A measured number, or the error that prevented it. If both are None, there was nothing to measure."""

    value: Decimal | None = None
    error: str | None = None


class ColumnDifferences(NamedTuple):
    """The names of the columns in which a table differs from a schema assertion."""

    missing: Sequence[str]
    mistyped: Sequence[str]
    extra: Sequence[str]


@dataclass(frozen=True, slots=True)
class Verdict:
    """A status and its explanation.

    For a change assertion, ``value`` is the change from ``previous`` to ``measured``.
    """

    status: Status
    message: str
    value: Decimal | None = None
    measured: Decimal | None = None
    previous: Decimal | None = None
    observation: str | None = None
    """For freshness, what was observed, as history stores it. The same reader's next check uses it as its baseline."""
    lower: Decimal | None = None
    upper: Decimal | None = None
    """``lower`` and ``upper`` are set only for learned bounds."""
    columns: ColumnDifferences | None = None
    """Set only for a schema assertion."""

    def noted(self, note: str) -> Verdict:
        """Return the same verdict, with a note at the end of its message."""
        return replace(self, message=f"{self.message.removesuffix('.')}; {note}")


@dataclass(frozen=True, slots=True)
class Result:
    """An assertion's verdict in one run. ``measured_at`` is None only if its DMF has not run yet."""

    assertion: Assertion
    verdict: Verdict
    measured_at: datetime | None
    rows_query: str | None = None
    partition: str | None = None
    table: ObjectName | None = None
    """The entity's table as its platform spells it, where that was looked up."""
    rows: Sequence[Mapping[str, Any]] = ()
    """Some of the failing rows, on request. They are shown, and never stored or reported."""

    @property
    def status(self) -> Status:
        return self.verdict.status

    @property
    def is_failure(self) -> bool:
        return self.status not in (Status.PASS, Status.LEARNING)

    @property
    def blocks(self) -> bool:
        return self.is_failure and self.assertion.severity == "error"

    def noted(self, note: str) -> Result:
        return replace(self, verdict=self.verdict.noted(note))

    def to_brief_json(self) -> dict[str, Any]:
        return {**self.assertion.to_json(), "status": self.status.value, "value": json_number(self.verdict.value)}

    def to_json(self) -> dict[str, Any]:
        return {
            **self.to_brief_json(),
            "measured_at": self.measured_at.isoformat() if self.measured_at else None,
            "message": self.verdict.message,
            "lower": json_number(self.verdict.lower),
            "upper": json_number(self.verdict.upper),
            "severity": self.assertion.severity,
            "owner": self.assertion.owner,
            "runbook": self.assertion.runbook,
            "partition": self.partition,
            "failing_rows_query": self.rows_query if self.is_failure else None,
            "downstream": list(self.assertion.downstream) if self.is_failure else [],
            **({"rows": list(self.rows)} if self.rows else {}),
        }

    def explain(self) -> str:
        heading = f"{self.status.value} {self.assertion.entity.table} '{self.assertion.name}': {self.verdict.message}"
        return "\n  ".join([heading, *self.details()])

    def details(self) -> list[str]:
        """Return a failure's owner, runbook, failing-rows query and downstream tables, one on each line."""
        notes = {"owner": self.assertion.owner, "runbook": self.assertion.runbook}
        # Freshness that reads no column has no rows to blame.
        notes["failing rows"] = self.rows_query if self.assertion.fields or self.assertion.type != "freshness" else None
        notes["downstream"] = join_names(self.assertion.downstream)
        return [f"{label}: {note}" for label, note in notes.items() if note and self.is_failure]
