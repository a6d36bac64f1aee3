"""Compares two schedules by how long a fault can go unseen."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from datetime import datetime, timezone
from functools import lru_cache

from airflow_dq_provider.diff.effects import Effect, of_leniency
from airflow_dq_provider.model.cron import previous_ticks
from airflow_dq_provider.model.schedule import Schedule
from airflow_dq_provider.model.values import describe_duration

_SOME_YEAR_END = datetime(2024, 12, 31, tzinfo=timezone.utc)


def compare_schedules(before: Schedule | None, after: Schedule | None) -> Effect:
    kinds = [one and one.kind for one in (before, after)]
    if "manual" in kinds:
        return Effect.WEAKENS if kinds[0] != "manual" else Effect.TIGHTENS if after else Effect.UNCERTAIN
    if not before or not after or "on_table_change" in kinds:
        return Effect.UNCERTAIN
    old, new = (longest_gap(one.cron) if one.cron else float(one.seconds) for one in (before, after))
    return of_leniency(old, new)


@lru_cache(maxsize=1024)
def longest_gap(cron: str) -> float:
    """Return the most seconds between two ticks. Times and days are taken apart, so that few ticks need trying."""
    minute, hour, *days = cron.split()

    def ticks(expression: str, count: int) -> Iterator[datetime]:
        return itertools.islice(previous_ticks(expression, "UTC", _SOME_YEAR_END), count)

    minutes = {one.minute for one in ticks(f"{minute} * * * *", 60)}
    hours = {one.hour for one in ticks(f"0 {hour} * * *", 24)}
    times = sorted(3600 * one + 60 * other for one in hours for other in minutes)
    dates = ticks(f"0 0 {' '.join(days)}", 366)
    recent = [next(dates), next(dates)]
    year_before = recent[-1].year - 1
    recent += itertools.takewhile(lambda day: day.year >= year_before, dates)
    between_days = max((later - earlier).total_seconds() for later, earlier in itertools.pairwise(recent))
    return max([between_days - (times[-1] - times[0]), *(b - a for a, b in itertools.pairwise(times))])


def describe_schedule(schedule: Schedule | None) -> str:
    if schedule is None:
        return "has no schedule of its own"
    if schedule.kind == "cron":
        return f"runs on '{schedule.cron}' ({schedule.timezone})"
    if schedule.kind == "interval":
        return f"runs every {describe_duration(schedule.seconds)}"
    return "runs only when asked" if schedule.kind == "manual" else "runs when the table changes"
