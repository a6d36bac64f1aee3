"""Checks that judge their run's own day, for a real Airflow to run."""

from datetime import datetime, timezone

from airflow.providers.common.compat.sdk import DAG
from airflow.timetables.interval import CronDataIntervalTimetable
from airflow.timetables.trigger import CronTriggerTimetable

from airflow_dq_provider.operators import CheckAssertionsOperator

SCHEDULES = {
    "interval": CronDataIntervalTimetable("0 0 * * *", "UTC"),
    "trigger": CronTriggerTimetable("0 6 * * *", timezone="UTC"),
    "unscheduled": None,
}

for name, schedule in SCHEDULES.items():
    with DAG(name, schedule=schedule, start_date=datetime(2024, 1, 1, tzinfo=timezone.utc), catchup=False):
        CheckAssertionsOperator(task_id="check", path=".", now="data_interval_end")
