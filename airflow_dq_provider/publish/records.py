"""What history keeps of publications: each attempt, and the version of the data that readers see."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any, Literal

from airflow_dq_provider.history.entries import Entry
from airflow_dq_provider.history.store import History
from airflow_dq_provider.model.names import ObjectName
from airflow_dq_provider.model.publication import Publication
from airflow_dq_provider.model.tables import ColumnType
from airflow_dq_provider.model.values import digest, from_micros, to_micros
from airflow_dq_provider.publish.snapshots import ObjectSnapshot, Snapshots

Trigger = Literal["manual", "scheduled"]
_UNFINISHED = "It has not ended: it was cut off, or is still running."
_ATTEMPT_MEMBERS = ("trigger", "rows", "warehouse", "message", "error", "stage", "quarantined")


@dataclass(frozen=True, slots=True)
class Attempt:
    """One try at one publication. It is recorded as it starts and again as it ends, so a killed one still shows."""

    id: str
    publication: Publication
    started_at: datetime
    trigger: Trigger
    warehouse: str | None = None
    message: str | None = None
    status: str = "error"
    error: str | None = _UNFINISHED
    ended_at: datetime | None = None
    rows: int | None = None
    stage: str | None = None
    """Where the data that was not published can be inspected."""
    quarantined: int | None = None
    """Under ``quarantine_to``, how many bad rows it found. They are not among ``rows``."""

    @property
    def seconds(self) -> float | None:
        return round((self.ended_at - self.started_at).total_seconds(), 3) if self.ended_at else None

    def explain(self) -> str:
        notes = (self.error, self.stage and f"The new data is in {self.stage}.")
        return " ".join(filter(None, (f"{self.publication.name}: {self.status}.", *notes)))

    def to_json(self) -> dict[str, Any]:
        return {
            **self.publication.to_json(),
            "status": self.status,
            "started_at": self.started_at.isoformat(),
            "ended_at": self.ended_at.isoformat() if self.ended_at else None,
            "duration": self.seconds,
            **{name: getattr(self, name) for name in _ATTEMPT_MEMBERS},
        }

    def to_entry(self) -> Entry:
        started, ended = to_micros(self.started_at), to_micros(self.ended_at) if self.ended_at else None
        return Entry(
            "attempt",
            self.id,
            entity=self.publication.entity.urn,
            series=str(self.publication.target),
            status=self.status,
            at=started,
            recorded=max(started + 1, ended) if ended else started,
            detail={"ended": ended, **{name: getattr(self, name) for name in _ATTEMPT_MEMBERS}},
        )


def attempts(history: History, publications: Sequence[Publication], count: int | None = None) -> list[Attempt]:
    """Return the attempts, newest first, and at most ``count`` of each publication."""
    by_series = {str(publication.target): publication for publication in publications}
    return [
        Attempt(
            entry.key,
            by_series[entry.series],
            from_micros(entry.at),
            status=entry.status,
            ended_at=from_micros(entry.detail["ended"]) if entry.detail["ended"] else None,
            **{name: entry.detail[name] for name in _ATTEMPT_MEMBERS if name in entry.detail},
        )
        for entry in reversed(history.latest_in("attempt", by_series, count or sys.maxsize))
    ]


@dataclass(frozen=True, slots=True)
class Version:
    """The data that one attempt publishes. It is recorded as an intent before the swap, and with ``target`` after."""

    attempt: str
    source: str
    """``<run id>/<attempt id>``, which its results are recorded under."""
    started: int
    sql: str
    columns: str
    """From ``hash_columns``."""
    rows: int
    built: int
    """When the stage was built, by Snowflake's clock."""
    upstream: Snapshots
    """Its sources as they were before the query ran."""
    dmfs: Sequence[str] = ()
    """Hashes of the assertions whose DMFs went with the replaced object, and are yet to be attached again."""
    dmf_schedule: str = ""
    baselines: Sequence[Entry] = ()
    """In an intent, the results that later loads are compared with, in case the run is killed before recording them."""
    target: ObjectSnapshot | None = None
    content: str | None = None
    """From ``hash_rows``."""
    published: int | None = None
    """When the swap was done. None if the attempt was cut off before it could record that."""

    @property
    def run_id(self) -> str:
        return self.source.rpartition("/")[0]

    def to_entry(self, publication: Publication, status: str = "") -> Entry:
        detail = {name: getattr(self, name) for name in _VERSION_MEMBERS}
        detail["upstream"] = [[*name, snapshot.to_json()] for name, snapshot in sorted(self.upstream.items())]
        detail["target"] = self.target.to_json() if self.target else None
        detail["baselines"] = [] if self.target else [asdict(entry) for entry in self.baselines]
        return Entry(
            "publication" if self.target else "intent",
            self.attempt,
            entity=publication.entity.urn,
            series=str(publication.target),
            status=status,
            # Snowflake's clock says which of two runs swapped last, whichever of them wrote to history last.
            at=self.target.metadata.altered if self.target else self.built,
            detail=detail,
        )

    @classmethod
    def from_entry(cls, entry: Entry) -> Version:
        detail = entry.detail
        return cls(
            entry.key,
            upstream={ObjectName(*name): ObjectSnapshot.from_json(snapshot) for *name, snapshot in detail["upstream"]},
            baselines=[Entry(**members) for members in detail.get("baselines", ())],
            target=ObjectSnapshot.from_json(detail["target"]) if detail["target"] else None,
            **{name: detail[name] for name in _VERSION_MEMBERS},
        )


_VERSION_MEMBERS = (
    "source",
    "started",
    "sql",
    "columns",
    "rows",
    "built",
    "dmfs",
    "dmf_schedule",
    "content",
    "published",
)
REFUSED = "refused"
"""The status of an intent whose statement Snowflake is known not to have run."""


def latest_versions(
    history: History, kind: Literal["intent", "publication"], targets: Iterable[ObjectName]
) -> dict[str, Version]:
    """Return each target's latest version or intent, by the target's name."""
    entries = history.latest_in(kind, list(map(str, targets)))
    return {entry.series: Version.from_entry(entry) for entry in entries if entry.status != REFUSED}


def hash_columns(columns: Mapping[str, ColumnType]) -> str:
    return digest(*(f"{name} {type_}" for name, type_ in columns.items()))
