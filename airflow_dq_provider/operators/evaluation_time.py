"""The evaluation time that a task's ``now`` stands for."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from airflow_dq_provider.spec.flags import instant

DATA_INTERVAL_END = "data_interval_end"


def evaluation_time(now: str | datetime | None, context: Mapping[str, Any]) -> datetime | None:
    """Return None if the check is to use the present moment.

    On Airflow 3 a manual or asset-triggered run may have neither an interval nor a logical date. The time for which it
    was queued then takes their place, since that too is the same for every try.
    """
    if now == DATA_INTERVAL_END:
        run = context["dag_run"]
        times = (getattr(run, name, None) for name in (DATA_INTERVAL_END, "logical_date", "run_after", "start_date"))
        now = next(filter(None, times), None)
    return instant(now, "now")
