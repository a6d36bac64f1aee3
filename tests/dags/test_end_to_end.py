"""The example DAGs on Airflow 3's API server, scheduler, DAG processor and triggerer."""

import pytest

from tests.support.account import running
from tests.support.files import ROOT
from tests.support.stack import Stack
from tests.support.tasks import needs_airflow_3

pytestmark = [needs_airflow_3, pytest.mark.slow, pytest.mark.timeout(900)]
NEW_ORDER = "INSERT INTO shop.core.orders VALUES (107, 1, 5, 'OPEN', '2026-03-05', NULL, CURRENT_TIMESTAMP())"
TOTALS = "urn:li:dataset:(urn:li:dataPlatform:snowflake,shop.core.daily_totals,PROD)"
SCHEDULING = "AIRFLOW__SCHEDULER__USE_JOB_SCHEDULE"
CHANGES = "SELECT 1 FROM asset_event WHERE extra LIKE '%from_trigger%'"
BY_HAND = {"nightly_dmf_sync", "landing_file", "checked_load", "dq_shop_hourly", "publish_totals", "wait_for_orders"}
BY_ASSET = {"on_new_orders", "send_totals"}


@pytest.fixture(scope="module")
def shop():
    with running() as account:
        for script in ("shop/load.sql", "mart/load.sql"):
            account.load(str(ROOT / "dags" / script))
        yield account


@pytest.fixture(scope="module")
def stack(shop, tmp_path_factory):
    # No run but those that a test asks for. A watcher starts only if its DAG is not paused when it is parsed.
    settings = {SCHEDULING: "false", "AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION": "false"}
    with Stack(tmp_path_factory.mktemp("stack"), ROOT / "dags", **settings) as started:
        yield started


def sent(shop, words):
    return sum(words in statement for statement in shop.snowflake.statements)


def test_each_example_runs_and_a_killed_triggerer_neither_loses_a_change_nor_repeats_one(shop, stack):
    runs = {dag: stack.trigger(dag) for dag in ("dq_shop_hourly", "publish_totals", "split_orders")}
    runs["checked_load"] = stack.trigger("checked_load", logical_date="2026-03-02T00:00:00Z")
    states = {dag: stack.finished(dag, run) for dag, run in runs.items()}
    assert states == dict.fromkeys(runs, "success"), stack.task_logs() + stack.log("scheduler")
    assert shop.execute("SELECT COUNT(*) FROM shop.core.orders_good") == [(6,)]
    assert stack.rows("SELECT * FROM import_error") == []
    assert {dag for (dag,) in stack.rows("SELECT dag_id FROM dag")} == BY_HAND | BY_ASSET | {
        "dbt_rebuild",
        "break_or_mend",
        "split_orders",
    }

    run = stack.trigger("wait_for_orders", logical_date=shop.execute("SELECT CURRENT_TIMESTAMP()")[0][0].isoformat())
    stack.until(lambda: stack.tasks("wait_for_orders", run).get("orders_have_changed") == ("deferred", 1), "it defers")
    stack.until(lambda: stack.rows("SELECT 1 FROM asset_state_store"), "the watcher has had its first look")
    stack.kill("triggerer")
    shop.execute(NEW_ORDER)
    stack.start("triggerer")
    assert stack.finished("wait_for_orders", run) == "success", stack.task_logs()
    assert stack.tasks("wait_for_orders", run) == {"orders_have_changed": ("success", 1), "load_totals": ("success", 1)}
    assert sent(shop, "CREATE OR REPLACE TABLE shop.core.daily_totals") == 1
    (operation,) = stack.until(lambda: shop.datahub.timeseries(TOTALS, "operation"), "the load has announced itself")
    assert operation["operationType"] == "CREATE"

    stack.until(lambda: stack.rows(CHANGES), "the watcher has fired")
    stack.kill("triggerer")
    looks = sent(shop, "LAST_CHANGE_COMMIT_TIME")
    stack.start("triggerer")
    let_assets_start_runs(stack)
    for dag in BY_ASSET:
        (started,) = stack.until(lambda dag=dag: stack.runs(dag), f"an asset has started {dag}")
        assert stack.finished(dag, started) == "success", stack.task_logs()
    stack.until(lambda: sent(shop, "LAST_CHANGE_COMMIT_TIME") >= looks + 2, "the watcher has looked twice more")
    assert len(stack.rows(CHANGES)) == len(stack.runs("on_new_orders")) == 1
    for secret in (shop.datahub.token, shop.snowflake.airflow_connection["password"]):
        assert secret not in stack.task_logs() + stack.log("triggerer")


def let_assets_start_runs(stack):
    for dag in BY_HAND:
        stack.api("PATCH", f"/dags/{dag}", {"is_paused": True})
    stack.kill("scheduler")
    stack.environment[SCHEDULING] = "true"
    stack.start("scheduler")
