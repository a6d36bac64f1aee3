"""Forecasts a series from its latest points, and corrects that for holidays and for jumps that come each month."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from airflow_dq_provider.learning.days_off import allow_for_holidays, holiday_positions
from airflow_dq_provider.learning.forecast import TOLERANCES, Forecast, Range, forecast
from airflow_dq_provider.learning.month_days import MonthlyPatterns
from airflow_dq_provider.learning.timeline import Timeline
from airflow_dq_provider.model.bounds import Sensitivity

_MIN_ORDINARY_POINTS = 10


class Options(NamedTuple):
    sensitivity: Sensitivity
    calendar: str | None
    whole: bool
    """Whether the values are integers."""


@dataclass(frozen=True, slots=True)
class Outlook:
    next: Range
    notes: list[str]
    """Why ``next`` differs from the range of an ordinary day."""
    on_holiday: bool
    ordinary: Forecast
    holidays: set[int]
    """The positions of the values on and around holidays, other than monthly jumps."""


def look_ahead(
    values: Sequence[float], timeline: Timeline, options: Options, *, rates: bool = False, mirrored: bool = False
) -> Outlook:
    """Return what to expect of the point being judged, forecast from ``values`` at the timeline's times.

    ``rates`` says that the values are the gains of a total. ``mirrored`` says that they rise when the measured values
    fall.
    """
    holidays = holiday_positions(timeline, options.calendar)
    patterns = MonthlyPatterns(values, timeline, options.calendar, holidays)
    jumps, start = patterns.positions, timeline.recent_start
    ignored = {index for index in holidays | jumps if index >= start}
    if len(values) - start - len(ignored) < max(_MIN_ORDINARY_POINTS, 2 * timeline.per_day):
        ignored = set()
    tolerance = TOLERANCES[options.sensitivity]
    if not timeline.noise_known:
        tolerance = tolerance._replace(least=tolerance.swing)
    found = forecast(
        values, timeline.ticks, timeline.per_day, tolerance, start, ignored, whole=options.whole, rates=rates
    )
    expected, notes = found.next, []
    if jump := patterns.expect(found.next, tolerance, mirrored=mirrored):
        expected, notes = jump[0], [jump[1]]
    if holiday := allow_for_holidays(found, values, timeline, options.calendar):
        wider, note = holiday
        expected = Range(min(expected.lower, wider.lower), expected.expected, max(expected.upper, wider.upper))
        notes.append(note)
    return Outlook(expected, notes, holiday is not None, found, holidays - jumps)
