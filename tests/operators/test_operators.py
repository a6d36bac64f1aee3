import asyncio
import re
import subprocess
import sys
import threading
from contextlib import closing
from unittest.mock import Mock
from urllib.parse import unquote

import pytest
from airflow.providers.common.compat.sdk import AirflowFailException, TaskDeferred

from airflow_dq_provider.adapters.connections import Connections
from airflow_dq_provider.model.errors import ServiceError
from airflow_dq_provider.operators import (
    ApplyDmfsOperator,
    CheckAssertionsOperator,
    CompileAssertionsOperator,
    PollDmfResultsOperator,
)
from tests.support.files import ENDLESS, ORDERS_URN, metric, query, volume
from tests.support.tasks import context, first_event, restarted, to_the_end


@pytest.fixture
def task(files):
    return lambda kind, **arguments: kind(task_id="task", path=files.folder, **arguments)


def deferral(operator, run):
    with pytest.raises(TaskDeferred) as deferred:
        operator.execute(run)
    return deferred.value.trigger


def test_the_exception_tells_on_call_what_to_do(shop, files, task):
    files.write(volume(), metric(owner="finance", runbook="https://example.com/nulls"))
    with pytest.raises(AirflowFailException) as failure:
        task(CheckAssertionsOperator).execute(context())
    assert re.sub(r"\d{4}-.* UTC", "TIME", str(failure.value)).splitlines() == [
        "1 of 2 assertions block:",
        "fail shop.core.orders 'null_count': null_count of amount: 1 (expected = 0)",
        "  failing since: TIME",
        "  owner: finance",
        "  runbook: https://example.com/nulls",
        '  failing rows: SELECT * FROM SHOP.CORE.ORDERS WHERE "AMOUNT" IS NULL',
    ]


def test_an_empty_argument_draws_a_warning_or_with_strict_stops_the_task(shop, files, task, monkeypatch):
    monkeypatch.setattr(ApplyDmfsOperator, "log", log := Mock())
    files.write(volume())
    with pytest.raises(AirflowFailException, match="env is empty"):
        task(ApplyDmfsOperator, env="", strict=True).execute(context())
    assert task(ApplyDmfsOperator, env="", select=["orders", ""]).execute(context())["changes"]["attach"] == 1
    logged = str(log.warning.call_args_list)
    assert ("env is empty" in logged, "select is empty" in logged) == (True, True)


@pytest.mark.parametrize(
    ("filters", "words"), [("status = 'OPEN'", "keeps no rows"), ("status <> '${X}'", "nothing fills")]
)
def test_a_strict_task_fails_for_good_on_a_warning_about_the_files(shop, files, task, filters, words):
    files.write(metric("null_count", "id", filters=filters))
    assert task(CheckAssertionsOperator).execute(context())["blocking"] == 0
    with pytest.raises(AirflowFailException, match=words):
        task(CheckAssertionsOperator, strict=True).execute(context())


def test_a_turn_is_announced_by_one_run_and_by_each_of_its_tries(shop, files, task):
    def turns(run_id, allowed):
        files.write(metric("null_count", "amount", "equal_to", allowed, severity="warn"))
        summary = task(CheckAssertionsOperator).execute(context(run_id))
        return len(summary["newly_failing"]), len(summary["recovered"])

    runs = [("a", 1), ("b", 0), ("b", 0), ("c", 0), ("d", 1), ("e", 1)]
    assert [turns(*run) for run in runs] == [(0, 0), (1, 0), (1, 0), (0, 0), (0, 1), (0, 0)]


def test_a_poll_announces_a_loss_that_a_later_result_would_hide_and_lists_other_failures(shop, files, dq, task):
    files.write(volume(value=-20, name="loss", change_type="percentage", severity="warn"), metric(severity="warn"))
    dq.apply()
    shop.measure()
    for statement in ("DELETE FROM shop.core.orders WHERE id > 2 OR amount IS NULL", "SELECT 1"):
        shop.execute(statement)
        shop.measure()
    summary = task(PollDmfResultsOperator).execute(context())
    assert [(one["name"], one["status"]) for one in summary["newly_failing"]] == [("loss", "fail")]
    assert [(one["name"], one["value"]) for one in summary["earlier_failures"]] == [("null_count", 1)]


def test_a_retry_keeps_its_baseline_and_each_task_has_its_own(shop, files, task):
    files.write(volume("equal_to", 0, change_type="absolute"))
    for reader in ("task", "other"):
        task(CheckAssertionsOperator).execute(context("yesterday", reader))
    shop.execute("DELETE FROM shop.core.orders WHERE id = 1")
    for reader in ("task", "task", "other"):
        with pytest.raises(AirflowFailException, match="from 4 to 3"):
            task(CheckAssertionsOperator).execute(context("today", reader))
    assert task(CheckAssertionsOperator).execute(context("tomorrow"))["counts"]["pass"] == 1


def test_a_deferred_check_reads_the_answer_of_the_query_that_it_submitted(shop, files, task):
    files.write(volume())
    event = first_event(deferral(task(CheckAssertionsOperator, deferrable=True, poll_interval=0.05), context()))
    shop.execute("DELETE FROM shop.core.orders")
    assert task(CheckAssertionsOperator).execute_complete(context(), event)["counts"]["pass"] == 1
    files.write(volume(filters="id > 0"))
    with pytest.raises(AirflowFailException):
        task(CheckAssertionsOperator).execute_complete(context(), event)


def test_a_killed_task_cancels_its_query(shop, files, task):
    files.write(query(ENDLESS))
    operator = task(CheckAssertionsOperator)
    kill = threading.Timer(0.3, operator.on_kill)
    shop.snowflake.intercept = lambda sql: "RECURSIVE" in sql and kill.start()
    with pytest.raises(ServiceError, match="cancel"):
        operator.execute(context())
    kill.join()


def test_a_deferred_query_outlives_a_triggerer_restart_and_not_a_kill(shop, files, task):
    files.write(query(ENDLESS))
    trigger = restarted(deferral(task(CheckAssertionsOperator, deferrable=True, poll_interval=0.05), context()))
    asyncio.run(trigger.cleanup())
    with closing(Connections().snowflake) as warehouse:
        assert warehouse.is_running(trigger.query_ids[0])
    asyncio.run(trigger.on_kill())
    assert first_event(trigger).keys() == {"now", "submitted"}


def test_polling_fails_on_a_violation_only_when_asked(shop, files, task):
    files.write(metric())
    task(ApplyDmfsOperator).execute(context())
    shop.measure()
    assert task(PollDmfResultsOperator).execute(context())["blocking"] == 1
    with pytest.raises(AirflowFailException):
        task(PollDmfResultsOperator, fail_on_violation=True).execute(context())


def test_a_gate_waits_for_a_result_from_after_its_first_start(shop, files, task):
    files.write(volume())
    task(ApplyDmfsOperator).execute(context())
    shop.measure()
    gate = {"wait": True, "deferrable": True, "poll_interval": 0.05}
    trigger = deferral(task(PollDmfResultsOperator, **gate), context())
    shop.measure()
    assert task(PollDmfResultsOperator, **gate).execute_complete(context(), first_event(trigger))["counts"]["pass"] == 1
    assert task(PollDmfResultsOperator, **gate).execute(context())["counts"]["pass"] == 1
    deferral(task(PollDmfResultsOperator, **gate), context("the next run"))


def test_a_gate_whose_dmf_never_runs_ends_with_a_query(shop, files, task):
    files.write(metric(schedule={"type": "on_table_change"}))
    task(ApplyDmfsOperator).execute(context())
    shop.execute("INSERT INTO shop.core.orders (id) VALUES (5)")
    gate = {"wait": True, "deferrable": True, "poll_interval": 0.05, "timeout": 2}
    with pytest.raises(AirflowFailException, match=r"amount: 2 .*measured by query"):
        to_the_end(lambda: task(PollDmfResultsOperator, **gate), context())


def test_a_task_links_to_the_page_of_the_dataset_that_blocks(shop, files, task):
    files.write(volume(entity="shop.core.customers"), metric())
    run = context()
    with pytest.raises(AirflowFailException):
        task(CheckAssertionsOperator, datahub_conn_id="datahub_rest_default").execute(run)
    assert unquote(run["ti"].pushed["datahub_page"]) == f"{shop.datahub.url}/dataset/{ORDERS_URN}"


def test_compile_writes_only_when_asked(shop, files, task, tmp_path):
    files.write(metric("mean"))
    summary = task(CompileAssertionsOperator, output_dir=str(tmp_path / "out")).execute(context())
    assert summary == {"dmfs": 1, "functions": 1, "tables": 1, "in_pipeline": 0}
    assert len(list((tmp_path / "out").iterdir())) == 3


_PARSE = """
import sys
from airflow.providers.common.compat.sdk import DAG, BaseHook, BaseNotifier, BaseOperator, BaseSensorOperator, XCom
from airflow.triggers import base
with DAG("warm"):
    BaseOperator(task_id="so_that_airflow_has_read_its_own_files")
opened, openings = [], ("open", "socket.connect", "sqlite3.connect")
sys.addaudithook(lambda event, given: event in openings and opened.append(given[0]))

from airflow_dq_provider import factory, hooks, notifications, operators, sensors, triggers
needed = {"Collect": {"target": "shop", "output_path": "x.json"}, "ReportO": {"entity": "a.b.c"}}
needed["Quarant"] = {"path": "nowhere", "good": "good", "bad": "bad"}
with DAG("dag"):
    for name in operators.__all__:
        getattr(operators, name)(task_id=name, **needed.get(name[:7], {"path": "nowhere"}))
    sensors.FreshnessSensor(task_id="sensor", path="nowhere")
heavy = {"snowflake.connector", "sqlglot", "airflow_dq_provider.spec"} & sys.modules.keys()
print([*heavy, *(path for path in map(str, opened) if ".py" not in path)])
"""


def test_parsing_a_dag_opens_nothing_and_loads_no_driver_and_no_parser():
    done = subprocess.run([sys.executable, "-c", _PARSE], capture_output=True, text=True, check=False)
    assert done.stdout.splitlines()[-1:] == ["[]"], done.stderr
