"""``accept``."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

from airflow_dq_provider.api.session import Session
from airflow_dq_provider.checks.partition import Partition
from airflow_dq_provider.model.errors import invalid
from airflow_dq_provider.model.problems import Problem
from airflow_dq_provider.outcomes import accepting
from airflow_dq_provider.spec.flags import user_name


class Accepted(NamedTuple):
    accepted: Sequence[accepting.Acceptance]
    by: str
    reason: str | None
    problems: Sequence[Problem]

    def to_json(self) -> dict[str, Any]:
        return {"accepted": [one.to_json() for one in self.accepted], "by": self.by, "reason": self.reason}


def require_selection(select: Sequence[str], name: str) -> None:
    if not select:
        raise invalid(None, f"say what to accept: give {name} the name or the id of the assertion that failed.")


def accept(
    session: Session, *, partition: str | None, as_of: datetime | None, by: str | None, reason: str | None
) -> Accepted:
    """Take the latest failed value of each selected assertion as its new normal. No table is read."""
    project, by = session.project, user_name(by)
    if not project.assertions:
        raise invalid(None, "there is nothing to accept, since no enabled assertion is selected.")
    accepted, problems = accepting.accept(
        project.assertions,
        session.services.require_history(),
        partition=Partition(partition, project.assertions).text,
        as_of=as_of,
        by=by,
        reason=reason or "",
    )
    return Accepted(accepted, by, reason, [*project.warnings, *problems])
