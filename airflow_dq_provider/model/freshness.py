"""A request for when a table last changed (a probe), and its answer. Triggers store both, so they are plain data."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields, replace
from typing import Any

from airflow_dq_provider.model.names import ObjectName
from airflow_dq_provider.model.operation_types import WRITES

FORMAT_VERSION = 1
CLOCK_SKEW_MICROS = 15 * 60 * 10**6
"""How far in the future a change's timestamp may be and still count."""


@dataclass(frozen=True, slots=True)
class Observation:
    """What a source showed about a table's latest change. Times are epoch microseconds."""

    at: int
    """When the source was read."""
    changed: int | None = None
    """The time of the latest change that is certain."""
    maybe: int | None = None
    """The table may have changed as late as this, but the source cannot tell. ``note`` says why."""
    mark: str | None = None
    """The high watermark, or the change token."""
    rows: int | None = None
    note: str = ""
    error: str | None = None
    retryable: bool = True
    """Whether a retry may fix the error."""
    before: tuple[int, ...] = ()
    """For a learned window, the last few changes. Each check copies them forward, however old they are."""

    def to_json(self) -> dict[str, Any]:
        members = asdict(self)
        members["lasting"] = not members.pop("retryable")  # The stored format has the opposite flag.
        return {key: value for key, value in members.items() if value not in (None, "", ()) and value is not False}

    def to_text(self) -> str:
        """Return the JSON that history stores."""
        return json.dumps({"format": FORMAT_VERSION, **replace(self, note="").to_json()}, sort_keys=True)

    @classmethod
    def from_json(cls, stored: Mapping[str, Any] | str) -> Observation:
        members = json.loads(stored) if isinstance(stored, str) else stored
        known = {field.name: members[field.name] for field in fields(cls) if field.name in members}
        return replace(cls(**known), before=tuple(members.get("before", ())), retryable=not members.get("lasting"))


@dataclass(frozen=True, slots=True)
class Window:
    """The period in which a table must have changed."""

    start: int | None = None
    """A change must be later than this. None if there is no earlier check to compare with."""
    words: str = ""
    """The window in a message, such as "within 2 hours". Without a ``start``, it says why there is none."""
    previous: Observation | None = None
    """What the same task, or the command line, observed at its previous check."""
    learned_from: tuple[int, ...] | None = None
    """For a learned window, the last few changes."""
    warn: tuple[int, str] | None = None
    """The ``start`` and ``words`` of a shorter window. A change that is too old only for that one is a warning."""
    end: int | None = None
    """The time that an age is measured from, if that is not the time of the observation."""


@dataclass(frozen=True, slots=True)
class FreshnessProbe:
    """All that is needed to read and judge one table's freshness.

    Names are spelt as the platform stores them, and ``filter`` is SQL in the platform's dialect, in parentheses.
    """

    source: str
    platform: str
    table: ObjectName
    urn: str
    kind: str = "table"
    column: str = ""
    column_type: str = ""
    filter: str | None = None
    timezone: str = "UTC"
    operation_types: tuple[str, ...] = ()
    custom_operation_types: tuple[str, ...] = ()
    user_name: str | None = None
    pass_on_no_data: bool = False
    window: Window = Window()
    conn: str | None = None
    """The assertion's ``conn``, if it names one."""
    native_type: str = ""
    value: str = ""
    """Under ``path`` or ``read_as``, SQL for the value that is read from the column. The types are then its own."""
    unreadable: str | None = None
    """SQL that is true of a row whose value ``path`` or ``read_as`` cannot read."""
    rows: str = ""
    """What follows FROM, if a query takes the table's place."""
    date_is_end_of_day: bool = False

    def counts(self, write: str, user: str | None) -> bool:
        """Whether a statement in an audit log is one that the assertion asks for."""
        type_matches = not self.operation_types or bool({write, WRITES[write]} & set(self.operation_types))
        return type_matches and (not self.user_name or self.user_name.casefold() == (user or "").strip().casefold())

    def to_json(self) -> dict[str, Any]:
        return json.loads(json.dumps(asdict(self)))  # type: ignore[no-any-return]

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> FreshnessProbe:
        window = stored["window"]
        previous = Observation.from_json(window["previous"]) if window["previous"] else None
        members = {key: tuple(value) if isinstance(value, list) else value for key, value in stored.items()}
        learned_from = None if window["learned_from"] is None else tuple(window["learned_from"])
        warn = tuple(window["warn"]) if window.get("warn") else None
        parsed_window = Window(window["start"], window["words"], previous, learned_from, warn, window.get("end"))
        rebuilt = {"table": ObjectName(*stored["table"]), "window": parsed_window}
        return cls(**members | rebuilt)  # type: ignore[arg-type]
