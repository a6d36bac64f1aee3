"""``backtest``: what a learned condition would have said of the series in a CSV file."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import date, datetime
from pathlib import Path

from airflow_dq_provider.learning.backtest import BacktestPoint, replay
from airflow_dq_provider.learning.series_file import ReadOptions, read_series
from airflow_dq_provider.model.bounds import Sensitivity
from airflow_dq_provider.model.calendars import calendar_error, find_calendar
from airflow_dq_provider.model.errors import invalid
from airflow_dq_provider.model.problems import Problem, suggest
from airflow_dq_provider.model.values import parse_moment
from airflow_dq_provider.model.zones import find_zone, zone_names, zone_of


def backtest(
    file: str,
    options: ReadOptions,
    sensitivity: Sensitivity,
    timezone: str,
    skip_dates: Sequence[str],
    kind: str | None,
    calendar: str | None = None,
) -> tuple[list[BacktestPoint], list[Problem]]:
    """Return a verdict for each row, and warnings about the file."""
    if (zone := find_zone(timezone)) is None:
        hint = suggest(timezone, zone_names().values()) or " Write a name such as Europe/Paris."
        raise invalid(None, f"--timezone '{timezone}' is not a time zone.{hint}")
    if calendar is not None and (error := calendar_error(calendar)):
        raise invalid(None, f"--calendar {error}")
    calendar = calendar and find_calendar(calendar)
    skipped = frozenset(_date(text) for flag in skip_dates for text in flag.replace(",", " ").split())
    rows, warnings = read_series(Path(file), zone_of(zone), options)
    points = replay(
        file, rows, sensitivity=sensitivity, timezone=zone, skip_dates=skipped, calendar=calendar, kind=kind
    )
    return points, warnings


def _date(text: str) -> date:
    day = parse_moment(text)
    if day is None or isinstance(day, datetime):
        raise invalid(None, f"--skip-dates takes dates as YYYY-MM-DD, not '{text}'.")
    return day
