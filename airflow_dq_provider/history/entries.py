"""One result, or one piece of state, as history stores it."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from airflow_dq_provider.history.tables import ENTRY_COLUMNS

EXPLANATION_VERSION = 1
"""The format of the detail of an entry of the kind ``explanation``."""

Kind = Literal[
    "result",
    "group",
    "start",
    "progress",
    "seed",
    "table",
    "binding",
    "definition",
    "refusal",
    "incident",
    "standing",
    "change_failure",
    "attempt",
    "intent",
    "publication",
    "measurement",
    "accepted",
    "mute",
    "alert",
    "explanation",
    "deployed",
    # History's own records.
    "lease",
    "subscription",
    "delivered",
    "format",
    "upgrade",
]
DMF_READER, CLI_READER = "dmf", "cli"
PASSING = ("pass", "learning")
"""The statuses that are not failures."""


class Series(NamedTuple):
    """The key of one assertion's results, for one way of measuring and one reader (a task, the CLI or the DMFs)."""

    key: str
    former_key: str
    """What the first release called the same series. Entries under either key belong to it."""


@dataclass(frozen=True, slots=True)
class Entry:
    """A result, a group's part in a result, or a piece of state.

    An entry of the kind result, group or start is written once. For the other kinds, the newest entry with a key
    replaces the earlier one.
    """

    kind: Kind
    key: str
    assertion_id: str = ""
    entity: str = ""
    reader: str = ""
    series: str = ""
    source: str = ""
    """The id of the association or the run that it came from."""
    status: str = ""
    value: str | None = None
    baseline: str | None = None
    """What the next result of the series is compared with. None if this result cannot be used for that."""
    at: int = field(default=0, compare=False)
    recorded: int = field(default=0, compare=False)
    detail: Mapping[str, Any] = field(default_factory=dict)

    @property
    def is_state(self) -> bool:
        return self.kind not in ("result", "group")

    @property
    def partition(self) -> str | None:
        return self.detail.get("partition")

    @property
    def group(self) -> str | None:
        """The values that a group has in the ``group_by`` columns, as a JSON list."""
        return self.detail.get("group")

    @property
    def failing_since(self) -> int | None:
        """The time of the first failure since this assertion last passed, for this reader and partition."""
        return self.detail.get("failing_since")

    def to_row(self) -> tuple[Any, ...]:
        """Return the values of ``ENTRY_COLUMNS``."""
        names = (self.kind, self.key, self.assertion_id, self.entity, self.reader, self.series, self.source)
        outcome = (self.status, self.value, self.baseline, self.at, self.recorded)
        return (*names, *outcome, json.dumps(self.detail, sort_keys=True))

    @classmethod
    def from_row(cls, row: Mapping[str, Any]) -> Entry:
        *members, at, recorded, detail = (row[name] for name in ENTRY_COLUMNS)
        return cls(*members, at=int(at), recorded=int(recorded), detail=json.loads(detail))  # type: ignore[misc]


def oldest_first(entries: Iterable[Entry]) -> list[Entry]:
    """Sort entries by time. Of those that share a key, which Snowflake and format 1 allow, the last written stays."""
    distinct = {entry.key: entry for entry in sorted(entries, key=lambda entry: entry.recorded)}
    return sorted(distinct.values(), key=lambda entry: (entry.at, entry.recorded))
