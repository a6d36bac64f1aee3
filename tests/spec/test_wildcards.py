"""``entity: sales.raw.*`` stands for each table that matches when the run starts."""

import duckdb
import psycopg
import pytest

import airflow_dq_provider as api
from airflow_dq_provider.model.errors import InvalidInputError, ServiceError
from airflow_dq_provider.sensors import FreshnessSensor
from airflow_dq_provider.spec.loader import load_project
from airflow_dq_provider.spec.monitor_schedules import by_schedule
from airflow_dq_provider.spec.settings import Options
from tests.support.files import HOURLY, rows, volume
from tests.support.publications import BAD_LOAD, Mart
from tests.support.tasks import context

FILLED = {"entity": "sales.raw.*", "use": "not_null", "field": "id"}
TABLES = """
CREATE SCHEMA sales.raw;
CREATE TABLE sales.raw.orders (id INT); INSERT INTO sales.raw.orders VALUES (1), (NULL);
CREATE TABLE sales.raw."Odd.name" (id INT); INSERT INTO sales.raw."Odd.name" VALUES (1);
CREATE TABLE sales.raw.notes (body VARCHAR);
CREATE SCHEMA sales.mart; CREATE TABLE sales.mart.totals (id INT)
"""


@pytest.fixture
def sales(files):
    with duckdb.connect(files.folder / "sales.duckdb") as database:
        database.execute(TABLES)
    files.settings(platform="duckdb", connections={"duckdb": "duckdb:///sales.duckdb"}, history="history.db")
    return files


def statuses(ran):
    return {result["table"].lower(): result["status"] for result in ran.json["results"]}


def test_each_table_with_the_field_is_checked_under_the_id_it_would_have(sales, dq):
    sales.write(FILLED)
    ran = dq("check")
    assert statuses(ran) == {'sales.raw."odd.name"': "pass", "sales.raw.orders": "fail"}
    sales.write(*({**FILLED, "entity": f"sales.raw.{name}"} for name in ('"Odd.name"', "orders")))
    assert {one["id"] for one in ran.json["results"]} == {one["id"] for one in dq("validate").json["assertions"]}


@pytest.mark.parametrize(
    "entry", [{"entity": "sales.raw.x*"}, {"entity": "sales.absent.*"}, {"entity": "other.raw.*"}, {"field": "absent"}]
)
def test_no_match_is_an_error_beside_the_other_results(sales, dq, entry):
    sales.write(FILLED | entry, volume(entity="sales.raw.orders", name="other"))
    results = {result["status"]: result for result in dq("check").json["results"]}
    assert results.keys() == {"error", "pass"}
    assert "no table that this user may see matches" in results["error"]["message"]


def test_freshness_without_a_match_is_an_error(sales, dq):
    sales.write({"entity": "sales.raw.*", "type": "freshness", "last_modified_field": "at", "lookback_interval": "1h"})
    assert statuses(dq("check")) == {"sales.raw.*": "error"}


def test_one_table_can_be_selected_excluded_or_disabled(sales, dq):
    sales.write(FILLED)
    assert statuses(dq("check", "--select", "orders")) == {"sales.raw.orders": "fail"}
    assert list(statuses(dq("check", "--exclude", "raw.orders")).values()) == ["pass"]
    assert "matches no assertion" in dq("check", "--select", "ordres", status=2).said()
    sales.write(FILLED, {**FILLED, "entity": "sales.raw.orders", "enabled": False})
    assert list(statuses(dq("check")).values()) == ["pass"]


def test_a_disabled_pattern_leaves_out_the_tables_that_it_matches(sales, dq):
    sales.write(FILLED, *({**FILLED, "entity": f"sales.raw.{part}", "enabled": False} for part in ("ord*", "*s", "x*")))
    assert list(statuses(dq("check")).values()) == ["pass"]


def test_a_table_that_is_also_written_out_needs_a_name(sales, dq):
    sales.write(FILLED, {**FILLED, "entity": "sales.raw.orders"})
    assert "same id" in dq("check", status=2).said()


def test_an_environment_lists_the_renamed_schema(sales, dq):
    sales.settings(
        platform="duckdb",
        connections={"duckdb": "duckdb:///sales.duckdb"},
        history="history.db",
        environments={"dev": {"rename": {"raw": "mart"}}},
    )
    sales.write(FILLED)
    assert statuses(dq("check", "--env", "dev")) == {"sales.mart.totals": "pass"}


def test_a_pattern_matches_files(files):
    texts = {"day_1": "id\n1\n", "day_2": "id,a\n,1\n", "day_3": "a\n1\n"}
    given = {name: files.text(text, f"{name}.csv") and files.folder / f"{name}.csv" for name, text in texts.items()}
    run = api.check([{**FILLED, "entity": "day_*"}], files=given)
    assert [result.status for result in run.results] == ["pass", "fail"]


def test_offline_it_is_one_assertion_that_any_of_its_tables_selects(files, dq):
    files.settings(platform="postgres")
    files.write(FILLED)
    assert [one["table"] for one in dq("validate", "--select", "raw.orders", status=0).json["assertions"]] == [
        "sales.raw.*"
    ]
    for pattern in ("tag:absent", "mart.orders"):
        dq("validate", "--select", pattern, status=2)
    assert list(by_schedule(load_project(files.folder, Options(select=["orders"])))) == ["hourly"]


def test_tables_that_cannot_be_listed_are_never_taken_for_gone(files):
    files.settings(project="sales")
    files.write(FILLED)
    project = load_project(files.folder, find=lambda *_: [ServiceError("no route")])
    assert [str(one.entity.table) for one in project.assertions] == ["sales.raw.*"]
    assert "could not be listed" in project.partial
    with pytest.raises(ServiceError, match="no route"):
        load_project(files.folder, subject="publication", find=lambda *_: [ServiceError("no route")])


def test_bad_files_and_unselected_patterns_connect_to_nothing(files):
    def find(_, assertions):
        assert not assertions
        return []

    files.write(FILLED, volume(tags=["mine"]))
    assert len(load_project(files.folder, Options(select=["tag:mine"]), find=find).selected) == 1
    files.write(FILLED, {"type": "volum"})
    with pytest.raises(InvalidInputError):
        load_project(files.folder, find=find)


def test_apply_follows_the_tables_that_match(shop, files, dq):
    shop.execute(f"CREATE DATABASE sales; {TABLES}")
    files.settings()
    files.write({**FILLED, "schedule": HOURLY})
    dq.apply()
    shop.measure()
    assert statuses(dq("results")) == {'sales.raw."odd.name"': "pass", "sales.raw.orders": "fail"}
    assert dq("compile", "-o", str(files.folder / ".out"), status=0).json["dmfs"]
    files.write({**FILLED, "entity": "sales.raw.odd*", "schedule": HOURLY})
    dq.apply("--allow-mass-removal")
    assert not shop.associations("sales.raw.orders")
    assert shop.associations('sales.raw."Odd.name"')
    files.write({**FILLED, "entity": "sales.raw.x*", "schedule": HOURLY})
    assert "matches sales.raw.x*" in dq("plan", status=2).said()


def test_a_pattern_gates_a_publication_once_its_target_exists(shop, files):
    mart = Mart(shop, files)
    mart.checked_by(rows(entity="shop.mart.*"))
    assert "matches only tables that exist" in mart.run().said("warning")
    mart.execute(BAD_LOAD)
    assert mart.run(status=1).json["publications"][0]["status"] == "blocked"


def test_on_postgres(postgres, files, dq):
    url = f"postgresql://dq@127.0.0.1:{postgres['port']}/postgres"
    with psycopg.connect(url, autocommit=True) as session:
        session.execute('CREATE SCHEMA wild; CREATE TABLE wild.a (id INT); CREATE VIEW wild."B" AS SELECT NULL AS "ID"')
    files.settings(platform="postgres", connections={"postgres": url}, history="history.db")
    files.write({**FILLED, "entity": "postgres.wild.*"})
    assert statuses(dq("check")) == {"postgres.wild.a": "pass", 'postgres.wild."b"': "fail"}


def test_a_sensor_waits_for_every_table_that_matches(sales):
    def poke(pattern):
        conn = f"duckdb:///{sales.folder}/sales.duckdb"
        keys = {"last_modified_field": "seen", "lookback_interval": "1h", "conn_id": conn}
        return bool(FreshnessSensor(task_id="wait", entity=pattern, **keys).poke(context()))

    with duckdb.connect(sales.folder / "sales.duckdb") as database:
        database.execute("CREATE TABLE raw.new AS SELECT NOW() AS seen")
        database.execute("CREATE TABLE raw.old AS SELECT NOW() - INTERVAL 1 DAY AS seen")
    assert (poke("sales.raw.n*"), poke("sales.raw.*")) == (True, False)
