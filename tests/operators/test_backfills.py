"""A task that is judged as of its run's data interval, and what an old day leaves of today."""

import shutil
from datetime import datetime, timedelta, timezone
from pathlib import Path
from types import SimpleNamespace

import pytest
from airflow.providers.common.compat.sdk import AirflowFailException

from airflow_dq_provider.api.session import Access, Session
from airflow_dq_provider.history import page_queries
from airflow_dq_provider.history.results import NEVER
from airflow_dq_provider.history.spans import table_spans
from airflow_dq_provider.model.values import to_micros
from airflow_dq_provider.operators import CheckAssertionsOperator
from airflow_dq_provider.operators.evaluation_time import evaluation_time
from airflow_dq_provider.spec.settings import Options
from tests.checks.test_groups import NO_BIG_DROP, PER_DAY, Shop
from tests.support.airflow import Airflow
from tests.support.files import condition
from tests.support.tasks import context, to_the_end

DAILY_ROWS = {"id": "rows", "type": "volume", "condition": condition("greater_than", 5), **PER_DAY}
READER = "task:dag/task"


def march(day):
    return datetime(2024, 3, day, tzinfo=timezone.utc)


def run_on(day, run_id=None, **arguments):
    """Run the task for a day's interval, and return its summary."""
    run = {**context(run_id or f"day {day}"), "dag_run": SimpleNamespace(data_interval_end=march(day + 1))}

    def task():
        return CheckAssertionsOperator(task_id="task", now="data_interval_end", **arguments)

    try:
        return to_the_end(task, run)
    except AirflowFailException:
        return run["ti"].pushed["return_value"]


class Days(Shop):
    def define(self, entry, counts):
        self.load_days(counts)
        self.run(entry, flags=["--no-record"])

    def load_days(self, counts):
        self.load({("EU", 12 - day): rows for day, rows in counts.items()})

    def task(self, day, run_id=None):
        return run_on(day, run_id, path=self.folder)

    def recorded(self):
        """Return the latest result, when the failures began, and each day's status."""
        with Session.open(self.folder, Options(), Access()) as session:
            history = session.services.history
            (latest,) = page_queries.latest_results(history, table_spans(history.access, ["rows"]), until=NEVER)
            days = page_queries.last_results(
                history, page_queries.partition_spans(history, ["rows"], since=0), until=NEVER
            )
            return latest, history.failing_since(READER, ["rows"]).get("rows"), {e.partition: e.status for e in days}


@pytest.fixture
def days(tmp_path):
    return Days(tmp_path)


@pytest.mark.parametrize(
    "run",
    [
        {"data_interval_end": march(2), "logical_date": march(1), "run_after": march(3)},
        {"data_interval_end": None, "logical_date": march(2), "run_after": march(3)},
        {"data_interval_end": None, "logical_date": None, "run_after": march(2), "start_date": march(3)},
    ],
)
def test_a_run_without_an_interval_has_a_time_that_every_try_shares(run):
    assert evaluation_time("data_interval_end", {"dag_run": SimpleNamespace(**run)}) == march(2)


def test_a_backfill_that_passes_leaves_todays_failure_as_it_is(days):
    days.define(DAILY_ROWS, {8: 9, 9: 1, 10: 9, 11: 1})
    assert [days.task(day)["blocking"] for day in (8, 9, 11)] == [0, 1, 1]
    backfill = days.task(10)
    assert (backfill["blocking"], backfill["recovered"], backfill["recorded"]) == (0, [], 1)
    latest, since, _ = days.recorded()
    assert (latest.status, latest.at, since) == ("fail", to_micros(march(12)), to_micros(march(10)))
    assert days.task(12)["newly_failing"] == []


def test_a_failed_day_stays_until_that_day_passes(days):
    days.define(DAILY_ROWS, {10: 1, 11: 9})
    assert [days.task(day)["blocking"] for day in (10, 11)] == [1, 0]
    assert days.recorded()[2] == {"dt on 2024-03-10 (UTC)": "fail", "dt on 2024-03-11 (UTC)": "pass"}
    days.load_days({10: 9, 11: 9})
    days.task(10)
    assert set(days.recorded()[2].values()) == {"pass"}


def test_a_cleared_task_records_its_new_result(days):
    days.define(DAILY_ROWS, {11: 1})
    days.task(11)
    days.load_days({11: 9})
    assert len(days.task(11)["recovered"]) == 1
    latest, since, _ = days.recorded()
    assert (latest.status, since) == ("pass", None)


def test_what_a_backfill_measures_of_the_whole_table_is_no_baseline(days):
    days.define({**NO_BIG_DROP, "id": "rows", "baseline": "last_pass"}, {1: 100})
    days.task(1)
    days.load_days({1: 70})
    assert days.task(10)["blocking"] == 1
    days.load_days({1: 85})
    assert days.task(5)["blocking"] == 0
    days.load_days({1: 70})
    assert days.task(11)["blocking"] == 1


def test_a_deferred_backfill_judges_its_day_and_closes_no_incident(shop, files):
    shop.execute("CREATE TABLE shop.core.daily AS SELECT '2024-03-10'::DATE AS dt")
    entry = {**DAILY_ROWS, "entity": "shop.core.daily", "condition": condition("greater_than", 0)}
    files.write({**entry, "incident": True})
    arguments = {"path": files.folder, "datahub_conn_id": "datahub_rest_default", "poll_interval": 0.05}
    assert [run_on(day, deferrable=True, **arguments)["blocking"] for day in (11, 10)] == [1, 0]
    assert [one["status"]["state"] for one in shop.incidents()] == ["ACTIVE"]


@pytest.mark.slow
def test_in_airflow_each_kind_of_schedule_judges_the_day_before_its_run(days, tmp_path_factory):
    shutil.copy(Path(__file__).with_name("backfill_dag.py"), days.folder)
    days.define(DAILY_ROWS, {10: 9})  # Any other day would fail.
    airflow = Airflow(tmp_path_factory.mktemp("home"), days.folder)
    for dag in ("interval", "trigger", "unscheduled"):
        run = airflow.run(dag, (march(11) + timedelta(hours=6)).isoformat())
        assert run.tasks == {"check": ("success", 1)}, run.log
