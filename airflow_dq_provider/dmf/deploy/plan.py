"""A plan and its changes. They are immutable, so the statements that are shown are the ones that are run."""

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
    """The kinds of change, in the order in which they are run."""

    PRUNE = "prune"
    """Remove our DMF from a table that we never applied to, such as a clone."""
    CLEAR = "clear"
    """Drop an association so that it can be added again."""
    CREATE_FUNCTION = "create_function"
    SCHEDULE = "schedule"
    ATTACH = "attach"
    UPDATE = "update"
    DETACH = "detach"
    """Remove our expectations from an association, or drop it if no one else uses it."""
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
    """The same change split by association, to run one by one if the combined statement fails."""
    successors: tuple[tuple[ObjectName, Target, str], ...] = ()
    """The replacements (table, target, assertion hash) that must be running before this association is removed."""
    associations: int = 0
    """How many associations it adds. Negative if it removes some."""
    runs_a_day: float = 0
    """How many scheduled DMF runs it adds each day."""
    runs_a_change: int = 0
    """How many DMF runs it adds each time the table changes."""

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
    """Warnings, and an error for each change that would have to touch someone else's objects."""
    in_pipeline: tuple[tuple[Assertion, str], ...] = ()
    pending: tuple[tuple[Assertion, str], ...] = ()
    absent: frozenset[str] = frozenset()
    """The hashes of attached assertions that the files do not hold."""
    edited: tuple[tuple[Assertion, str], ...] = ()
    """The assertions that differ from production's version, each with what differs. Some edits change no DMF."""

    def failures(self) -> list[str]:
        errors = [str(problem) for problem in self.problems if problem.level == "error"]
        return ["Some changes were not made:", *errors] if errors else []

    def to_json(self) -> dict[str, Any]:
        return {
            "changes": [change.to_json() for change in self.changes],
            "in_pipeline": with_reasons(self.in_pipeline),
            "pending": with_reasons(self.pending),
            "edited": with_reasons(self.edited),
        }
