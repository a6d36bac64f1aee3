from datetime import timedelta

import pytest
from airflow.providers.common.compat.sdk import AirflowFailException

from airflow_dq_provider.factory import monitor_dags
from airflow_dq_provider.model.errors import InvalidInputError
from tests.support.files import fresh, volume
from tests.support.tasks import context


def cron(expression, **others):
    return {"type": "cron", "cron": expression, **others}


def test_one_dag_for_each_schedule_that_no_dmf_keeps(files):
    files.settings(defaults={}, environments={"dev": {}})
    schedules = [
        None,
        {"type": "on_table_change"},
        {"type": "interval", "interval": "60m"},
        {"type": "interval", "interval": "7m"},
        {"type": "manual"},
        cron("0 8 * * MON-FRI", timezone="Asia/Tokyo"),
        cron("0 8 * * 1-5", timezone="Asia/Tokyo"),
        cron("0 8 * * 5L"),
    ]
    files.write(
        volume(schedule=cron("0 3 * * *")),
        fresh(name="off", enabled=False, schedule=cron("0 4 * * *")),
        *(fresh(name=str(number), schedule=schedule) for number, schedule in enumerate(schedules)),
    )
    dags = monitor_dags(files.folder, env="dev")
    assert {
        dag.dag_id: (getattr(dag, "schedule", None) or getattr(dag, "schedule_interval", None), dag.timezone.name)
        for dag in dags
    } == {
        "dq_shop_dev_hourly": ("0 * * * *", "UTC"),
        "dq_shop_dev_every_7_minutes": (timedelta(minutes=7), "UTC"),
        "dq_shop_dev_manual": (None, "UTC"),
        "dq_shop_dev_at_0800_fab445": ("0 8 * * MON-FRI", "Asia/Tokyo"),
        "dq_shop_dev_at_0800_6d8508": ("0 8 * * L5", "UTC"),
    }


def test_a_task_checks_what_the_files_hold_when_it_runs(shop, files):
    files.write(fresh(), fresh(name="elsewhere", lookback_interval="0.001s", schedule={"type": "manual"}), volume())
    (task,) = monitor_dags(files.folder, datahub_conn_id="datahub_rest_default")[0].tasks
    summary = task.execute(context())
    assert (summary["counts"]["pass"], summary["reported"]) == (1, 1)
    files.write(fresh(name="added since", lookback_interval="0.001s"))
    with pytest.raises(AirflowFailException, match="added since"):
        task.execute(context())


def test_a_task_whose_schedule_has_left_the_files_says_that_it_checked_nothing(shop, files):
    files.write(fresh())
    (task,) = monitor_dags(files.folder, strict=True)[0].tasks
    files.write(fresh(schedule={"type": "manual"}))
    with pytest.raises(AirflowFailException, match="nothing is checked"):
        task.execute(context())


def test_bad_files_are_an_import_error_with_their_place(files):
    files.write(fresh(lookback_interval="soon"))
    with pytest.raises(InvalidInputError, match=r"checks.yml:3:\d+"):
        monitor_dags(files.folder)
