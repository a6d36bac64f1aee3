"""Measurements, the verdicts on them, and the results that a run returns."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from decimal import Decimal
from enum import Enum
from typing import Any, NamedTuple

from airflow_dq_provider.model.acceptance import accept_command, can_be_accepted
from airflow_dq_provider.model.assertion import Assertion
from airflow_dq_provider.model.mute import Mute
from airflow_dq_provider.model.names import ObjectName
from airflow_dq_provider.model.values import describe_instant, join_names, json_number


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
    note: str = ""
    """What a message should add about how the number came about."""
    zone: str | None = None
    """Set if the number is a time in seconds since 1970, which messages show in this zone."""


class ColumnDifferences(NamedTuple):
    """The names of the columns in which a table differs from a schema assertion."""

    missing: Sequence[str]
    mistyped: Sequence[str]
    extra: Sequence[str]


GroupKey = tuple[Decimal | str | bool | None, ...]
"""A group's value in each ``group_by`` column. Dates and times are ISO 8601 text, in UTC where they have a zone."""


class Group(NamedTuple):
    """One group of an assertion with ``group_by``, and how it fared."""

    key: GroupKey
    status: Status
    value: Decimal | None

    def to_json(self) -> dict[str, Any]:
        key = [json_number(part) if isinstance(part, Decimal) else part for part in self.key]
        return {"key": key, "status": self.status.value, "value": json_number(self.value)}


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
    """For freshness or a schema, what was observed, as history stores it. It is the next check's baseline."""
    lower: Decimal | None = None
    upper: Decimal | None = None
    """``lower`` and ``upper`` are set only for learned bounds."""
    columns: ColumnDifferences | None = None
    """Set only for a schema assertion."""
    groups: tuple[Group, ...] | None = None
    """Under ``group_by``, up to 100 of the groups that ``value`` counts, the worst first."""
    too_few: bool = False
    """Whether it fails because a count is too low."""
    only_warns: bool = False
    """It failed the assertion's ``warn`` bound, and not its own."""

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
    reused: bool = False
    """Whether an earlier measurement was judged, because nothing that it reads has changed."""
    failing_since: datetime | None = None
    """When its reader's present run of failures began, if history says."""
    reader: str = ""
    """That reader: the DMFs, one task, or the command line. It is set with ``failing_since``."""
    is_backfill: bool = False
    """Whether its task has already judged the assertion as of a later time."""
    mute: Mute | None = None
    overdue: bool = False
    """Whether it has no time because its DMF's latest result is too old to count."""
    explanation: Sequence[str] = ()
    """Where the failing rows gather, on request."""
    recorded: bool = True
    """False if it is kept out of history, on request or because production runs another version of its assertion."""
    on_stage: Assertion | None = None
    """Set if it is about new data that was not published: the assertion as it read the stage, where that data is."""

    @property
    def status(self) -> Status:
        return self.verdict.status

    @property
    def value(self) -> Decimal | None:
        """The value to show. That of the verdict is the one to store."""
        return Decimal(0) if self.assertion.zero_on_pass and self.status is Status.PASS else self.verdict.value

    @property
    def is_failure(self) -> bool:
        return self.status not in (Status.PASS, Status.LEARNING)

    @property
    def severity(self) -> str:
        return "warn" if self.verdict.only_warns else self.assertion.severity

    @property
    def blocks(self) -> bool:
        return self.is_failure and self.severity == "error" and not self.mute

    @property
    def is_unpublished_pass(self) -> bool:
        """Such a pass says nothing of the data that readers see, and so is no recovery."""
        return self.on_stage is not None and not self.is_failure

    @property
    def is_new_failure(self) -> bool:
        return self.failing_since is not None and self.failing_since == self.measured_at

    @property
    def slice(self) -> str | None:
        """What tells it from its assertion's other results, each of which fails and recovers by itself.

        That is its partition and, for a backfill, which says nothing of the table today, its time.
        """
        return f"{self.partition} as of {self.measured_at}" if self.is_backfill else self.partition

    @property
    def failing_rows_query(self) -> str | None:
        """When a count is too low, the fault lies with rows that are not there."""
        return self.rows_query if self.is_failure and not self.verdict.too_few else None

    @property
    def accept_command(self) -> str | None:
        """The command that takes a failed value as the new normal, if there is one to take."""
        has_value = self.verdict.measured is not None or self.verdict.groups
        if self.is_failure and has_value and self.measured_at and can_be_accepted(self.assertion):
            return accept_command(self.assertion, self.measured_at, self.partition)
        return None

    def noted(self, note: str) -> Result:
        return replace(self, verdict=self.verdict.noted(note))

    def to_brief_json(self) -> dict[str, Any]:
        return {
            **self.assertion.to_json(),
            "status": self.status.value,
            "value": json_number(self.value),
            "message": self.verdict.message,
            "severity": self.severity,
            "owner": self.assertion.owner,
            "runbook": self.assertion.runbook,
        }

    def to_json(self) -> dict[str, Any]:
        return {
            **self.to_brief_json(),
            "measured_at": self.measured_at.isoformat() if self.measured_at else None,
            "lower": json_number(self.verdict.lower),
            "upper": json_number(self.verdict.upper),
            "partition": self.partition,
            "reused": self.reused,
            "failing_since": self.failing_since.isoformat() if self.failing_since else None,
            "muted_until": self.mute.until.isoformat() if self.mute else None,
            "muted_by": self.mute.by if self.mute else None,
            "mute_reason": self.mute.reason if self.mute else None,
            "failing_rows_query": self.failing_rows_query,
            "accept_command": self.accept_command,
            "downstream": list(self.assertion.downstream) if self.is_failure else [],
            **({} if self.verdict.groups is None else {"groups": [one.to_json() for one in self.verdict.groups]}),
            **({} if self.recorded else {"recorded": False}),
            **({"rows": list(self.rows)} if self.rows else {}),
        }

    def explain(self, name: str | None = None) -> str:
        heading = f"{self.status.value} {self.assertion.entity.table} '{name or self.assertion.name}'"
        return "\n  ".join([f"{heading}: {self.verdict.message}", *self.details()])

    def details(self) -> list[str]:
        """Return what on-call needs to know of a failure, such as since when it fails and its owner, line by line."""
        assertion = self.assertion
        # Freshness that reads no column has no rows to blame.
        has_rows = assertion.fields or assertion.sql or assertion.type != "freshness"
        notes = {
            "muted": self.mute,
            "failing since": self.failing_since and describe_instant(self.failing_since),
            "owner": assertion.owner,
            "runbook": assertion.runbook,
            "failing rows": has_rows and self.failing_rows_query,
            "downstream": join_names(assertion.downstream),
            "if the value is right": self.accept_command,
        }
        return [*self.explanation, *(f"{label}: {note}" for label, note in notes.items() if note and self.is_failure)]


def distinct_names(given: Iterable[Assertion]) -> dict[str, str]:
    """Return each assertion's name by its id, with its columns where ``for_each`` gave several on a table one name."""
    assertions = {one.id: one for one in given}.values()
    counts = Counter((one.entity.urn, one.name) for one in assertions)
    return {
        one.id: f"{one.name} [{', '.join(map(str, one.fields))}]"
        if one.fields and counts[one.entity.urn, one.name] > 1
        else one.name
        for one in assertions
    }
