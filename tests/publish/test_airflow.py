"""The operator, its DAGs, and what DataHub is told."""

from types import SimpleNamespace

import click
import pytest
from airflow.providers.common.compat.sdk import AirflowFailException, Asset

from airflow_dq_provider.datahub.client import DataHubClient
from airflow_dq_provider.factory import monitor_dags
from airflow_dq_provider.model.errors import ServiceError
from airflow_dq_provider.operators import PublishOperator
from airflow_dq_provider.sensors import FreshnessSensor
from tests.support.files import ORDERS_URN, fresh, rows, volume
from tests.support.publications import BAD_LOAD, GOOD_LOAD, TARGET, WIDER
from tests.support.tasks import context

pytestmark = pytest.mark.slow
URN = ORDERS_URN.replace("core.orders", "mart.sales")
DATAHUB = {"datahub_conn_id": "datahub_rest_default"}


def task_context(run_type="manual", run_id="first"):
    try:
        from airflow.sdk.execution_time.context import OutletEventAccessors
    except ImportError:
        from airflow.utils.context import OutletEventAccessors
    return context(run_id) | {"dag_run": SimpleNamespace(run_type=run_type), "outlet_events": OutletEventAccessors()}


def operator(mart, **arguments):
    return PublishOperator(task_id="publish", path=mart.files.folder, **arguments)


def test_openlineage_gets_the_results_under_the_target_and_not_the_stage(mart):
    mart.checked_by(rows())
    task = operator(mart)
    task.execute(task_context())
    assert [dataset.name for dataset in task.get_openlineage_facets_on_complete(None).inputs] == ["SHOP.MART.SALES"]


def test_a_branchs_check_of_a_target_is_not_recorded(mart, dq):
    mart.checked_by(volume())
    operator(mart).execute(task_context())
    mart.checked_by(volume(value=9))
    assert dq("check", status=1).json["recorded"] == 0


def test_a_sensor_downstream_sees_a_publication_and_not_a_blocked_one(mart):
    def is_fresh():
        keys = {"source_type": "datahub_operation", "lookback_interval": "1 hour"}
        return bool(FreshnessSensor(task_id="wait", entity=TARGET, **keys, **DATAHUB).poke(context()))

    mart.checked_by(rows(incident=True), volume())
    mart.execute(BAD_LOAD)
    run = task_context()
    with pytest.raises(AirflowFailException, match=r"(?s)failing rows: SELECT.*shop.mart.sales: blocked"):
        operator(mart, **DATAHUB).execute(run)
    assert run["ti"].pushed["return_value"]["publications"][0]["status"] == "blocked"
    # The volume passed, but on data that no reader has.
    assert (run["ti"].pushed["return_value"]["reported"], is_fresh()) == (1, False)

    mart.execute("DELETE FROM shop.core.orders WHERE id = 9")
    run = task_context("scheduled")
    operator(mart, message="Nightly", **DATAHUB).execute(run)
    assert is_fresh()
    assert [incident["status"]["state"] for incident in mart.account.incidents()] == ["RESOLVED"]
    assert [one["message"] for one in mart.history("--trigger", "scheduled")] == ["Nightly"]
    assert [one["status"] for one in mart.history("--trigger", "manual")] == ["blocked"]

    lineage = mart.account.datahub.aspect(URN, "upstreamLineage")
    assert [(one["dataset"], one["type"]) for one in lineage["upstreams"]] == [(ORDERS_URN, "TRANSFORMED")]
    mart.run("--datahub")
    assert mart.account.datahub.aspect(URN, "upstreamLineage") == lineage
    operations = mart.account.datahub.timeseries(URN, "operation")
    assert [(one["operationType"], one["numAffectedRows"]) for one in operations] == [("INSERT", 3), ("CREATE", 3)]


def test_only_a_fault_is_left_to_be_retried(mart):
    with mart.account.refusing("^CREATE TRANSIENT"), pytest.raises(ServiceError, match="Insufficient privileges"):
        operator(mart).execute(task_context())
    operator(mart).execute(task_context())
    mart.define(sql=WIDER)
    mart.execute(f"ALTER TABLE {TARGET} ADD DATA METRIC FUNCTION snowflake.core.null_count ON (id)")
    for republish, words in [(False, "republish=True"), ("False", "True or False"), (True, "someone else's DMF")]:
        with pytest.raises(AirflowFailException, match=words):
            operator(mart, republish=republish).execute(task_context())


def test_a_retry_is_judged_like_its_first_try_and_a_cleared_run_by_what_readers_have(mart):
    mart.checked_by(volume("greater_than", 0, change_type="absolute"))
    for run_id, loads in [("first", 0), ("second", 1), ("second", 0), ("third", 1)]:
        for _ in range(loads):
            mart.execute(GOOD_LOAD)
        operator(mart).execute(task_context(run_id=run_id))
    with pytest.raises(AirflowFailException, match="blocked"):
        operator(mart).execute(task_context(run_id="second"))


def test_clearing_the_last_run_does_not_let_a_shrunken_load_through(mart):
    mart.checked_by(volume("greater_than", -25, change_type="percentage"))
    operator(mart).execute(task_context())
    mart.execute("DELETE FROM shop.core.orders WHERE id < 3")
    with pytest.raises(AirflowFailException, match="blocked"):
        operator(mart).execute(task_context())
    assert mart.ids() == [1, 2, 4]


def test_an_outage_of_datahub_does_not_hide_that_it_was_published(mart, monkeypatch):
    monkeypatch.setenv("DATAHUB_GMS_TOKEN", "wrong")
    assert "was published, but DataHub was not told" in mart.run("--datahub", status=3).said()
    assert ([one["status"] for one in mart.history("--errors")], mart.reasons()) == (["published"], [])


@pytest.mark.parametrize("lost", ["operation", "assertionRunEvent"])
def test_a_report_that_fails_is_the_error_of_its_publication_in_xcom_and_history(mart, monkeypatch, lost):
    mart.checked_by(rows())
    run, emit = task_context(), DataHubClient.emit

    def failing(client, proposals):
        if f"'{lost}'" in str(proposals := list(proposals)):
            raise ServiceError("DataHub is down.")
        emit(client, proposals)

    monkeypatch.setattr(DataHubClient, "emit", failing)
    with pytest.raises(ServiceError, match="DataHub is down"):
        operator(mart, **DATAHUB).execute(run)
    for (attempt,) in (run["ti"].pushed["return_value"]["publications"], mart.history()):
        assert (attempt["status"], attempt["error"].count("DataHub is down")) == ("published", 1)


@pytest.mark.parametrize("output", ["text", "json"])
def test_the_command_says_what_it_published_before_it_reports(mart, monkeypatch, output):
    printed, emit = [], DataHubClient.emit
    monkeypatch.setattr(click, "echo", lambda text, *_, **__: printed.append(click.unstyle(text)))
    monkeypatch.setattr(DataHubClient, "emit", lambda *arguments: (printed.append("emit"), emit(*arguments))[1])
    mart.run("--datahub", output=output)
    assert f"published   {TARGET}, 3 rows" in printed[0]
    assert "emit" in printed


def test_the_task_is_retried_while_another_holds_the_lease(mart):
    def second_task():
        with pytest.raises(ServiceError) as raised:
            operator(mart).execute(task_context(run_id="second"))
        errors.append(str(raised.value))

    errors = []
    with mart.before("SELECT COUNT(*) AS COUNTED", second_task):
        operator(mart).execute(task_context())
    assert ".publish in the DAG run first has been publishing it" in errors[0]


def test_each_schedule_is_a_dag_with_a_task_for_each_target(mart):
    def reading(target, source, **keys):
        return {"target": f"shop.mart.{target}", "sql": f"select * from {source}", **keys}

    daily = {"type": "daily", "at": "06:00", "timezone": "Europe/Oslo"}
    others = [reading("top", "unscheduled", schedule=daily), reading("unscheduled", "sales")]
    mart.define(*others, reading('"Each week"', "sales", schedule="weekly"), schedule=daily)
    mart.checked_by(rows(), fresh())
    _, first, second = monitor_dags(mart.files.folder, deferrable=True, message="Nightly")
    assert [(dag.dag_id[:-7], dag.timezone.name) for dag in (first, second)] == [
        ("dq_shop_publish_at_0600", "Europe/Oslo"),
        ("dq_shop_publish_at_0000", "UTC"),
    ]
    assert {task.task_id: task.upstream_task_ids for task in first.tasks} == {TARGET: set(), "shop.mart.top": {TARGET}}
    for task, name in [(first.get_task(TARGET), TARGET), (second.tasks[0], 'shop.mart."Each week"')]:
        run = task_context("scheduled")
        assert [one["target"] for one in task.execute(run)["publications"]] == [name]
        assert task.outlets == [Asset(name)]
        assert run["outlet_events"][Asset(name)].extra["rows"] == 3
