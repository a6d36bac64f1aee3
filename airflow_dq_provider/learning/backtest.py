"""Replays a series through a learned condition, judging each value by the ones before it."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from itertools import pairwise
from typing import Any

from airflow_dq_provider.learning.bounds import learn_bounds, max_history_points
from airflow_dq_provider.learning.results import LIMITS_BY_KIND, NotEnoughHistory, ValueRange
from airflow_dq_provider.learning.series_file import Row
from airflow_dq_provider.learning.text import format_number
from airflow_dq_provider.model.bounds import Sensitivity
from airflow_dq_provider.model.errors import invalid
from airflow_dq_provider.model.problems import Location
from airflow_dq_provider.model.result import Status
from airflow_dq_provider.model.values import json_number
from airflow_dq_provider.model.zones import zone_of


@dataclass(frozen=True, slots=True)
class BacktestPoint:
    """One row of the file, with the status and the bounds that it would have had."""

    timestamp: datetime
    value: Decimal | None
    status: Status
    lower: Decimal | None
    upper: Decimal | None
    message: str
    line: int

    def to_json(self) -> dict[str, Any]:
        return {
            "timestamp": self.timestamp.isoformat(),
            "value": json_number(self.value),
            "status": self.status.value,
            "lower": json_number(self.lower),
            "upper": json_number(self.upper),
            "message": self.message,
            "line": self.line,
        }


def replay(
    file: str,
    rows: Sequence[Row],
    *,
    sensitivity: Sensitivity = "medium",
    timezone: str = "UTC",
    skip_dates: Collection[date] = (),
    calendar: str | None = None,
    kind: str | None = None,
) -> list[BacktestPoint]:
    """Return a point for each of the rows, which must be oldest first. ``file`` is only named in errors.

    ``kind`` is ``count``, ``percentage`` or ``number``. By default it is a count, unless a value is negative.
    """
    limits = _limits(file, rows, kind)
    gaps = sorted(later.at - earlier.at for earlier, later in pairwise(rows) if later.at > earlier.at)
    wanted = max(max_history_points(), max_history_points(gaps[len(gaps) // 3] if gaps else None))
    history: list[tuple[datetime, Decimal]] = []
    points = []
    for at, value, line in rows:
        status, lower, upper, message = Status.NO_DATA, None, None, "no value"
        if value is not None:
            bounds = learn_bounds(
                history,
                at,
                sensitivity=sensitivity,
                timezone=timezone,
                skip_dates=skip_dates,
                calendar=calendar,
                limits=limits,
            )
            status, message = Status.LEARNING, f"{format_number(value)} ({bounds.explanation})"
            if not isinstance(bounds, NotEnoughHistory):
                status = Status.PASS if bounds.holds(value) else Status.FAIL
                lower, upper = bounds.lower, bounds.upper
            history.append((at, value))
            del history[:-wanted]
        points.append(BacktestPoint(at.astimezone(zone_of(timezone)), value, status, lower, upper, message, line))
    return points


def _limits(file: str, rows: Sequence[Row], kind: str | None) -> ValueRange:
    """Return the limits of this kind of value, and refuse a row that is outside them."""
    kind = kind or ("number" if any(row.value and row.value < 0 for row in rows) else "count")
    limits = LIMITS_BY_KIND[kind]
    for _, value, line in rows:
        if value and limits.clamp(value) != value:
            raise invalid(Location(file, line), f"{format_number(value)} is not a {kind}. Pass --kind number.")
    return limits
