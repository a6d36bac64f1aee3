"""A plan: frozen data, so that what is shown and what is run are the same statements."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum
from typing import Any

from airflow_dq_provider.dmf.compile.compiler import Target
from airflow_dq_provider.dmf.compile.desired_state import with_reasons
from airflow_dq_provider.model.assertion import Assertion
from airflow_dq_provider.model.names import ObjectName
from airflow_dq_provider.model.problems import Problem


class Action(str, Enum):
    """In the order that they are carried out."""

    PRUNE = "prune"
    """Remove a copy of ours from a table that we never applied to."""
    CLEAR = "clear"
    """Detach an association that has to be made again."""
    CREATE_FUNCTION = "create_function"
    SCHEDULE = "schedule"
    ATTACH = "attach"
    UPDATE = "update"
    DETACH = "detach"
    """Leave an association, and drop it if it was ours alone."""
    DROP_FUNCTION = "drop_function"


@dataclass(frozen=True, slots=True)
class Change:
    action: Action
    table: ObjectName | None
    reason: str
    statements: tuple[str, ...]
    function: ObjectName | None = None
    """The function that it makes, drops, attaches or detaches."""
    parts: tuple[Change, ...] = ()
    """The same as several changes, for when one bad association fails a statement that they share."""
    successors: tuple[tuple[ObjectName, Target, str], ...] = ()
    """The table, association and assertion hash that must be running before this one may go."""
    associations: int = 0
    """How many it adds, or with a minus takes away. The next two are what that does to the account's DMF runs."""
    runs_a_day: float = 0
    runs_a_change: int = 0

    def to_json(self) -> dict[str, Any]:
        return {
            "action": self.action.value,
            "table": str(self.table) if self.table else None,
            "reason": self.reason,
            "statements": list(self.statements),
            "runs_a_day": self.runs_a_day,
            "runs_a_change": self.runs_a_change,
        }


@dataclass(frozen=True)
class Plan:
    changes: tuple[Change, ...]
    problems: tuple[Problem, ...] = ()
    """Warnings, and as errors what cannot be done without touching someone else's objects."""
    in_pipeline: tuple[tuple[Assertion, str], ...] = ()
    pending: tuple[tuple[Assertion, str], ...] = ()
    absent: frozenset[str] = frozenset()
    """The hashes of attached assertions that the files do not hold."""

    def failures(self) -> list[str]:
        errors = [str(problem) for problem in self.problems if problem.level == "error"]
        return ["Some changes were not made:", *errors] if errors else []

    def to_json(self) -> dict[str, Any]:
        return {
            "changes": [change.to_json() for change in self.changes],
            "in_pipeline": with_reasons(self.in_pipeline),
            "pending": with_reasons(self.pending),
        }
