"""What the Python API returns. The members are those of the commands' JSON."""

from __future__ import annotations

import copy
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from datetime import datetime
from typing import TYPE_CHECKING, Any, Literal

from airflow_dq_provider.model.errors import DataQualityError, ServiceError
from airflow_dq_provider.model.problems import problems_json, strict_error_lines, strict_errors

if TYPE_CHECKING:
    from airflow_dq_provider.dmf.deploy.plan import Plan
    from airflow_dq_provider.model.result import Result
    from airflow_dq_provider.outcomes.outcome import Outcome


@dataclass(frozen=True)
class CheckResult:
    """One assertion's verdict."""

    id: str
    name: str
    entity: str
    """The dataset's URN in DataHub."""
    table: str
    status: Literal["pass", "fail", "no_data", "learning", "error"]
    value: int | float | None
    message: str
    severity: Literal["error", "warn"]
    blocks: bool
    """True for ``fail``, ``no_data`` and ``error``, unless the severity is ``warn`` or it is muted."""
    measured_at: datetime | None
    failing_rows_query: str | None
    rows: Sequence[Mapping[str, Any]] = ()
    """Some of the failing rows, if ``show_rows`` asked for them."""
    reused: bool = False
    """True if ``skip_unchanged`` judged an earlier measurement, because nothing that it reads has changed."""
    failing_since: datetime | None = None
    """When the present run of failures began, if there is a history."""
    muted_until: datetime | None = None
    recorded: bool = True
    """False under ``no_record``, or if production runs another version of the assertion."""


@dataclass(frozen=True)
class CheckRun:
    """The results of ``check`` or ``results``, in the order of the assertions."""

    results: Sequence[CheckResult]
    _json: Mapping[str, Any] = field(repr=False)
    _failures: Sequence[str] = field(repr=False)

    @property
    def passed(self) -> bool:
        """True unless a result blocks, history or DataHub could not be written, or a strict run drew a warning."""
        return not self._failures

    def to_dict(self) -> dict[str, Any]:
        """Return what the command prints with ``--format json``."""
        return copy.deepcopy(dict(self._json))

    def raise_for_failures(self) -> None:
        """Raise ``ChecksFailedError``, which lists each blocker, unless the run passed."""
        if self._failures:
            raise ChecksFailedError("\n".join(self._failures), self)


class ChecksFailedError(DataQualityError):
    """A run did not pass. ``run`` holds all its results."""

    def __init__(self, message: str, run: CheckRun) -> None:
        super().__init__(message, run)
        self.run = run

    def __str__(self) -> str:
        return str(self.args[0])


@dataclass(frozen=True)
class Change:
    """One change to Snowflake's DMFs."""

    action: str
    table: str | None
    reason: str
    statements: Sequence[str]


@dataclass(frozen=True)
class PlanRun:
    """The changes that ``plan`` would make, or that ``apply`` made. There are none when Snowflake is in step."""

    changes: Sequence[Change]
    _json: Mapping[str, Any] = field(repr=False)
    _failures: Sequence[str] = field(repr=False)

    @property
    def passed(self) -> bool:
        """True unless a change could not be made."""
        return not self._failures

    def to_dict(self) -> dict[str, Any]:
        """Return what the command prints with ``--format json``."""
        return copy.deepcopy(dict(self._json))

    def raise_for_failures(self) -> None:
        """Raise ``ServiceError``, which lists the changes that could not be made, if there are any."""
        if self._failures:
            raise ServiceError("\n".join(self._failures))


def check_run(outcome: Outcome, *, strict: bool = False) -> CheckRun:
    refusals = strict_errors(outcome.problems) if strict else ()
    members = {**outcome.to_json(), **problems_json((*outcome.problems, *refusals))}
    failures = [*outcome.failures(), *(strict_error_lines(outcome.problems) if strict else ())]
    return CheckRun(tuple(map(_result, outcome.results)), _as_json(members), failures)


def plan_run(plan: Plan) -> PlanRun:
    members = {**plan.to_json(), **problems_json(plan.problems)}
    changes = tuple(Change(*(one[own.name] for own in fields(Change))) for one in members["changes"])
    return PlanRun(changes, _as_json(members), plan.failures())


def _as_json(members: Mapping[str, Any]) -> dict[str, Any]:
    return dict(json.loads(json.dumps(members, default=str)))


def _result(result: Result) -> CheckResult:
    members = result.to_json()
    members.update(failing_since=result.failing_since, muted_until=result.mute and result.mute.until)
    members.update(blocks=result.blocks, measured_at=result.measured_at, rows=result.rows, recorded=result.recorded)
    return CheckResult(**{own.name: members[own.name] for own in fields(CheckResult)})
