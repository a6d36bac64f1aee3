"""What every type of assertion has."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from airflow_dq_provider.model.bounds import Incident, Learned
from airflow_dq_provider.model.entity import Entity
from airflow_dq_provider.model.fragment import Fragment
from airflow_dq_provider.model.names import Name
from airflow_dq_provider.model.problems import Location
from airflow_dq_provider.model.schedule import Schedule
from airflow_dq_provider.model.slices import Grouping, Per, Reading, TimeWindow


@dataclass(frozen=True, slots=True, kw_only=True)
class Assertion:
    """Each type of assertion is a subclass, with only its own fields."""

    id: str
    name: str
    entity: Entity
    location: Location
    places: Mapping[str, Location] = field(default_factory=dict)
    """The position of each key that a later error may have to point at."""
    schedule: Schedule | None = None
    timezone: str = "UTC"
    enabled: bool = True
    severity: Literal["error", "warn"] = "error"
    pass_on_no_data: bool = False
    zero_on_pass: bool = False
    incident: Incident = field(default_factory=Incident)
    description: str | None = None
    tags: tuple[str, ...] = ()
    owner: str | None = None
    runbook: str | None = None
    severity_config: Mapping[str, Any] | None = None
    downstream: tuple[str, ...] = ()
    """The tables that are made from its table, the nearest first, if a collected file was given."""

    @property
    def type(self) -> str:
        """Its ``type`` in YAML."""
        raise NotImplementedError

    @property
    def topic(self) -> str:
        """One word for what it checks: its metric, its row condition or its type."""
        return self.type

    @property
    def fields(self) -> tuple[Name, ...]:
        """The columns that it checks."""
        return ()

    @property
    def filter(self) -> Fragment | None:
        return None

    @property
    def reading(self) -> Reading | None:
        return None

    @property
    def window(self) -> TimeWindow | None:
        return None

    @property
    def per(self) -> Per | None:
        return None

    @property
    def groups(self) -> Grouping | None:
        return None

    @property
    def limit(self) -> int | None:
        """``limit``: the most that its count can be, even if more rows fail."""
        return None

    @property
    def sql(self) -> tuple[Fragment, ...]:
        """All the SQL that the user wrote for it."""
        return (self.filter,) if self.filter else ()

    @property
    def learned(self) -> Learned | None:
        """How its bounds are taken from history, if they are."""
        return None

    @property
    def needs_history(self) -> bool:
        """Whether its verdict depends on earlier runs."""
        return bool(self.learned)

    @property
    def reads_history(self) -> bool:
        """Whether earlier runs can change its verdict, even if it can do without them."""
        return self.needs_history

    @property
    def urn(self) -> str:
        return f"urn:li:assertion:{self.id}"

    def at(self, *keys: str) -> Location:
        """The position of the first of these keys that the entry has, else of the entry itself."""
        return next((self.places[key] for key in keys if key in self.places), self.location)

    def to_json(self) -> dict[str, Any]:
        return {"id": self.id, "name": self.name, "entity": self.entity.urn, "table": str(self.entity.table)}
