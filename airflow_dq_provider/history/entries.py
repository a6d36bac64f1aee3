"""One row of the history table."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from airflow_dq_provider.model.errors import ServiceError

FORMAT_VERSION = 1
Kind = Literal[
    "result",
    "delivered",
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
]

COLUMNS = {
    "FORMAT_VERSION": "BIGINT",
    "OWNER_ID": "VARCHAR",
    "KIND": "VARCHAR",
    "ENTRY_KEY": "VARCHAR",
    "ASSERTION_ID": "VARCHAR",
    "ENTITY": "VARCHAR",
    "READER": "VARCHAR",
    "SERIES": "VARCHAR",
    "SOURCE_ID": "VARCHAR",
    "STATUS": "VARCHAR",
    "VALUE_TEXT": "VARCHAR",
    "BASELINE_TEXT": "VARCHAR",
    "AT_MICROS": "BIGINT",
    "RECORDED_MICROS": "BIGINT",
    "DETAIL": "VARCHAR",
}
"""Values are stored as text and times as integers, so that they are exact in all three databases."""


class Series(NamedTuple):
    """The key of one assertion's results, for one way of measuring and one reader (a task, the CLI or the DMFs)."""

    key: str
    former_key: str
    """What the first release called the same series. Entries under either key belong to it."""


@dataclass(frozen=True, slots=True)
class Entry:
    """One row of history.

    An entry of the kind result, delivered, start or seed is written once. For the other kinds, the newest entry with a
    key replaces the earlier ones.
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

    def to_row(self, owner: str) -> tuple[Any, ...]:
        names = (self.kind, self.key, self.assertion_id, self.entity, self.reader, self.series, self.source)
        outcome = (self.status, self.value, self.baseline, self.at, self.recorded)
        return (FORMAT_VERSION, owner, *names, *outcome, json.dumps(self.detail, sort_keys=True))

    @classmethod
    def from_row(cls, row: Mapping[str, Any]) -> Entry:
        if row["FORMAT_VERSION"] > FORMAT_VERSION:
            raise ServiceError(
                f"The history holds entries of format {row['FORMAT_VERSION']}, and this release reads up to "
                f"{FORMAT_VERSION}. Upgrade airflow-dq-provider."
            )
        *members, at, recorded, detail = (row[name] for name in list(COLUMNS)[2:])
        return cls(*members, at=int(at), recorded=int(recorded), detail=json.loads(detail))  # type: ignore[misc]
