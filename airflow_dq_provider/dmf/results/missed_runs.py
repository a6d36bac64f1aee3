"""When a scheduled assertion's latest result is too old to stand, for polls and the report page alike."""

from __future__ import annotations

from datetime import datetime, timedelta
from functools import lru_cache

from airflow_dq_provider.dmf.results.results_query import RESULT_DELAY
from airflow_dq_provider.model.cron import second_latest_tick

_second_latest_tick = lru_cache(maxsize=1024)(second_latest_tick)  # Thousands of assertions share a few schedules.


def missed_two_runs(schedule: tuple[str, str] | timedelta, last_result: datetime, now: datetime) -> bool:
    """Whether two runs were due after ``last_result``. ``schedule`` is a cron with its zone, or an interval."""
    due = now - RESULT_DELAY
    return last_result < (
        due - 2 * schedule if isinstance(schedule, timedelta) else _second_latest_tick(*schedule, due)
    )
