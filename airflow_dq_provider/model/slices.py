"""The keys that say which rows an assertion looks at and how it reads them: windows, periods, groups and paths."""

from __future__ import annotations

from decimal import Decimal
from typing import Literal, NamedTuple

from airflow_dq_provider.model.names import Name, quoted
from airflow_dq_provider.model.values import parse_number

Period = Literal["hour", "day", "week", "month"]
PERIODS: tuple[Period, ...] = ("hour", "day", "week", "month")
ReadAs = Literal["text", "number", "boolean", "date", "timestamp", "epoch_seconds", "epoch_milliseconds"]
READ_AS: tuple[ReadAs, ...] = ("text", "number", "boolean", "date", "timestamp", "epoch_seconds", "epoch_milliseconds")


class Value(NamedTuple):
    """A value in a file. It keeps its spelling, since only the column can say whether 007 is a number."""

    text: str
    kind: Literal["text", "number", "boolean"] = "number"

    @property
    def number(self) -> Decimal | None:
        if self.kind == "boolean":
            return Decimal(self.text.lower() == "true")
        return parse_number(self.text.strip())

    def __str__(self) -> str:
        return repr(self.text) if self.kind == "text" else self.text


class TimeWindow(NamedTuple):
    """``window``: the rows later than ``last`` seconds before its end, up to and including the end.

    The end is ``offset`` seconds before the evaluation time.
    """

    field: Name
    last: Decimal
    offset: Decimal = Decimal(0)
    read_as: ReadAs | None = None


class Per(NamedTuple):
    """``per``: the rows of the latest whole period before the evaluation time, in the assertion's zone."""

    field: Name
    period: Period
    read_as: ReadAs | None = None


class Grouping(NamedTuple):
    """``group_by``, with ``min_group_rows`` and ``expected_groups``."""

    fields: tuple[Name, ...]
    min_rows: int = 0
    expected: tuple[tuple[Value | None, ...], ...] = ()
    """Each has one value for each field. None stands for NULL."""


class Reading(NamedTuple):
    """``path`` and ``read_as``: how the checked value is taken from its column."""

    path: tuple[str | int, ...] = ()
    """Members' names, and positions in arrays from 0."""
    read_as: ReadAs | None = None

    @property
    def path_text(self) -> str:
        """The path as it is written, such as ``ship.items[0].town``."""
        steps = (
            f"[{step}]" if isinstance(step, int) else f".{step}" if step.isidentifier() else f".{quoted(step)}"
            for step in self.path
        )
        return "".join(steps).removeprefix(".")
