"""The example DAGs, run by Airflow itself."""

import json
import shutil
import sqlite3
from contextlib import closing
from datetime import timedelta

import pytest

from tests.support import outside
from tests.support.account import ddl
from tests.support.airflow import Airflow
from tests.support.files import CASES, ROOT, as_expected, expectations
from tests.support.flights import load_flights
from tests.support.mail import inbox
from tests.support.tasks import AIRFLOW_2

pytestmark = pytest.mark.slow
FLIGHTS = CASES / "flights" / "checks.yml"


@pytest.fixture(scope="module")
def airflow(tmp_path_factory):
    return Airflow(tmp_path_factory.mktemp("airflow"), ROOT / "dags")


def test_airflow_lists_the_provider_and_its_connection_type(airflow):
    providers = json.loads(airflow("providers", "list", "-o", "json").stdout.splitlines()[-1])
    assert "airflow-dq-provider" in [provider["package_name"] for provider in providers]
    hooks = json.loads(airflow("providers", "hooks", "-o", "json").stdout.splitlines()[-1])
    assert "dq_datahub" in [hook["connection_type"] for hook in hooks]


def test_nightly_sync_on_a_year_of_flights(airflow, account, dq, tmp_path):
    from datahub.metadata.schema_classes import AssertionInfoClass, AssertionRunEventClass

    load_flights(account, tmp_path)
    conf = {"path": str(FLIGHTS), "dmf_schema": "sandbox.dq"}
    first = airflow.run("nightly_dmf_sync", conf=conf)
    assert first.state == "success", first.log
    assert first.summaries["compile"]["dmfs"] == first.summaries["register"]["registered"] == 20
    assert first.summaries["poll"]["counts"]["no_data"] == 20

    account.snowflake.advance(timedelta(hours=1))
    with account.watching() as sent:
        second = airflow.run("nightly_dmf_sync", conf=conf)
    assert second.state == "success", second.log
    assert ddl(sent) == []
    assert second.summaries["apply"]["changes"] == {}
    assert (second.summaries["poll"]["recorded"], second.summaries["poll"]["reported"]) == (20, 20)
    assert len(second.summaries["poll"]["newly_failing"]) == 9

    again = dq("results", "--dmf-schema", "sandbox.dq", "--datahub", path=FLIGHTS, status=1)
    assert (again.json["recorded"], again.json["reported"]) == (0, 0)
    graph = outside.datahub_graph(account)
    for name, expected in expectations(FLIGHTS).items():
        assert again.verdicts[name] == as_expected(**expected)
        urn = f"urn:li:assertion:{again.results[name]['id']}"
        assert graph.get_aspect(urn, AssertionInfoClass).description == name
        (event,) = graph.get_timeseries_values(urn, AssertionRunEventClass, {})
        assert event.asserteeUrn == again.results[name]["entity"]
        assert event.result.type == {"pass": "SUCCESS", "fail": "FAILURE"}[expected["status"]]
        assert event.result.actualAggValue == pytest.approx(expected["value"], rel=1e-6)


def test_compiled_scripts_leave_nothing_to_plan_on_the_flights(account, dq, tmp_path):
    load_flights(account, tmp_path)
    dq("compile", "--dmf-schema", "sandbox.dq", "-o", tmp_path, path=FLIGHTS, status=0)
    account.load(str(tmp_path / "dmf_definitions.sql"))
    account.load(str(tmp_path / "dmf_associations.sql"))
    assert dq("plan", "--dmf-schema", "sandbox.dq", "--exit-code", path=FLIGHTS, status=0).json["changes"] == []


@pytest.mark.skipif(not AIRFLOW_2, reason="On Airflow 3 the end-to-end test runs these")
@pytest.mark.parametrize("dag", [("nightly_dmf_sync",), ("checked_load", "2026-03-02"), ("dq_shop_hourly",)])
def test_sound_data_goes_through(airflow, account, dag):
    account.load(str(ROOT / "dags" / "shop" / "load.sql"))
    run = airflow.run(*dag)
    assert run.state == "success", run.log


def test_a_landing_file_is_loaded_only_if_it_is_sound_and_nothing_is_left_behind(airflow, tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    sound = airflow.run("landing_file", TMPDIR=str(scratch))
    assert sound.state == "success", sound.log
    assert [sound.summaries[task]["counts"]["pass"] for task in ("check_file", "check_table")] == [6, 3]
    assert list(scratch.rglob("*.duckdb")) == []

    with open(spoilt := shutil.copy(ROOT / "dags" / "landing" / "orders.csv", tmp_path), "a") as file:  # noqa: PTH123
        file.write("1001,2026-03-04,SE,PAID,-5.00\n")
    broken = airflow.run("landing_file", conf={"file": spoilt})
    assert (broken.state, broken.tasks["check_file"], broken.tasks["load"][0]) == (
        "failed",
        ("failed", 1),
        "upstream_failed",
    )
    assert broken.summaries["check_file"]["blocking"] == 2


def test_checked_load_stops_on_the_day_that_is_broken(airflow, account):
    account.load(str(ROOT / "dags" / "shop" / "load.sql"))
    account.load(str(ROOT / "dags" / "shop" / "break.sql"))
    broken = airflow.run("checked_load", "2026-03-04")
    assert {task: state for task, (state, _) in broken.tasks.items()} == {
        "check_orders": "failed",
        "build_report": "upstream_failed",
    }
    assert broken.summaries["check_orders"]["blocking"] == 2


def test_on_call_is_told_why_the_load_is_held_back(airflow, account):
    account.load(str(ROOT / "dags" / "shop" / "load.sql"))
    account.execute("ALTER TABLE shop.core.orders RENAME COLUMN loaded_at TO loaded")
    with inbox() as (messages, connection):
        run = airflow.run("wait_for_orders", AIRFLOW_CONN_SMTP_DEFAULT=connection)
    assert {task: state for task, (state, _) in run.tasks.items()} == {
        "orders_have_changed": "failed",
        "load_totals": "upstream_failed",
    }
    assert [message["Subject"] for message in messages] == ["wait_for_orders is held back"], run.log
    assert "SHOP.CORE.ORDERS has no column &#39;loaded_at&#39;" in messages[0].get_body().get_content()


def test_totals_are_published_and_their_assets_updated_only_while_they_are_sound(airflow, account):
    for script in ("shop/load.sql", "mart/load.sql"):
        account.load(str(ROOT / "dags" / script))
    if AIRFLOW_2:
        airflow("dags", "reserialize")  # There, 'dags test' does not register the task's alias.
    sound = airflow.run("publish_totals")
    assert sound.state == "success", sound.log
    account.load(str(ROOT / "dags" / "shop" / "break.sql"))
    broken = airflow.run("publish_totals")
    assert broken.tasks == {"publish": ("failed", 1)}
    assert [one["status"] for one in broken.summaries["publish"]["publications"]] == ["blocked", "blocked"]
    assert account.execute("SELECT COUNT(*), MIN(total) > 0 FROM shop.mart.daily_totals") == [(3, True)]
    noun = "dataset" if AIRFLOW_2 else "asset"
    with closing(sqlite3.connect(airflow.home / "airflow.db")) as database:
        events = f"SELECT uri FROM {noun}_event JOIN {noun} ON {noun}.id = {noun}_id ORDER BY uri"
        assert database.execute(events).fetchall() == [("shop.mart.big_days",), ("shop.mart.daily_totals",)]
