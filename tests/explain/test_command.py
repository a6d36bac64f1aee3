"""``explain`` on the sandbox: its scans, masks, history, upstream tables and faults."""

import json
import re
from datetime import datetime

import duckdb
import psycopg
import pytest

from airflow_dq_provider.api import verdicts
from airflow_dq_provider.api.explain import explain_results
from airflow_dq_provider.api.session import Access, Session, load
from airflow_dq_provider.model.lineage import upstream_tables
from airflow_dq_provider.model.values import digest
from airflow_dq_provider.outcomes.services import Run
from airflow_dq_provider.spec.settings import Options
from tests.support.files import ORDERS, metric, rows, volume

CUSTOMERS, VIEW, TOTALS = "shop.core.customers", "shop.core.sent", "shop.core.totals"
FROM_THE_WEB = {"channel": "web"}


@pytest.fixture
def orders(account):
    """Every fourth order came from the web, and has a negative amount and no note."""
    values = ", ".join(
        f"({at}, {-1 - at if at % 4 == 0 else at}, {'NULL' if at % 4 == 0 else at}, "
        f"'{['web', 'shop', 'post', 'fax'][at % 4]}', 'p{at % 4}@example.com', {at % 3})"
        for at in range(60)
    )
    account.execute(
        f"""
        CREATE DATABASE shop; CREATE SCHEMA shop.core;
        CREATE TABLE {ORDERS} (id INT, amount INT, note INT, channel VARCHAR, email VARCHAR, till INT);
        INSERT INTO {ORDERS} VALUES {values};
        """
    )
    return account


def wheres(explanation):
    return [one["where"] for one in explanation["segments"]]


def stored(files):
    with Session.open(files.folder, Options(), Access()) as session:
        return session.services.history.current("explanation")


def test_three_scans_serve_a_tables_assertions_and_nothing_is_written(orders, files, dq):
    files.write(rows(), metric(field="note", filters="till < 2"), volume())
    with orders.watching() as sent:
        ran = dq("explain", status=0)
    assert [wheres(one) for one in ran.json["explanations"]] == [[FROM_THE_WEB]] * 2
    assert sum(len(re.findall(rf"(?:FROM|JOIN) {ORDERS}\b", sql, re.IGNORECASE)) for sql in sent) == 3
    assert {sql.split()[0] for sql in sent} <= {"SELECT", "SHOW", "DESCRIBE"}


def test_a_masked_column_is_left_out_in_a_view_too_and_so_is_all_in_doubt(orders, files, dq):
    orders.execute(
        f"""
        ALTER TABLE {ORDERS} DROP COLUMN note; ALTER TABLE {ORDERS} DROP COLUMN channel;
        CREATE MASKING POLICY shop.core.hide AS (v VARCHAR) RETURNS VARCHAR -> v;
        ALTER TABLE {ORDERS} MODIFY COLUMN email SET MASKING POLICY shop.core.hide;
        CREATE VIEW {VIEW} AS SELECT amount, till, email AS contact FROM {ORDERS};
        """
    )
    files.write(rows(), rows(entity=VIEW))
    with orders.watching() as sent:
        ran = dq("explain", "--no-record", status=0)
    assert [(wheres(one), list(one["left_out"])) for one in ran.json["explanations"]] == [
        ([], ["email"]),
        ([], ["contact"]),
    ]
    assert not [sql for sql in sent if '"EMAIL"' in sql or '"CONTACT"' in sql]
    assert [one["table"] for one in ran.json["explanations"][1]["upstream"]] == [ORDERS]
    with orders.refusing("DESCRIBE TABLE"):
        explanation = dq("explain", "--no-record", "--select", ORDERS, status=0).json["explanations"][0]
    assert "till" in explanation["left_out"]
    assert "No column is left" in explanation["note"]


def test_history_gives_the_last_pass_and_keeps_the_explanation_but_no_result(orders, files, dq):
    files.settings(history="history.db")
    files.write(rows(name="positive", failure_threshold={"type": "count", "value": 20}))
    passed = dq("check", status=0).json["results"][0]
    orders.execute(f"INSERT INTO {ORDERS} SELECT * FROM {ORDERS} WHERE channel = 'web'")
    dq("mute", "--select", "positive", "--until", "1 day", "--reason", "known", status=0)
    dq("explain", "--no-record", status=0)
    assert stored(files) == {}
    (explanation,) = dq("explain", status=0).json["explanations"]
    assert datetime.fromisoformat(explanation["last_passed_at"]) == datetime.fromisoformat(passed["measured_at"])
    detail = stored(files)[digest(passed["id"], None)].detail
    assert (detail["version"], detail["lines"], detail["segments"]) == (
        1,
        explanation["lines"],
        explanation["segments"],
    )
    with Session.open(files.folder, Options(), Access()) as session:
        assert [one.status for one in session.services.history.latest_of("cli", [passed["id"]])] == ["pass"]
    assert "Where channel is 'web', 30 of 30 rows fail (100%, against none" in dq("explain", output="text").out


def test_a_branch_keeps_no_explanation_for_the_page(orders, files, dq):
    files.settings(history="history.db")
    files.write(rows())
    dq("apply", status=0)
    files.write(rows(severity="warn"))
    assert (len(dq("explain", status=0).json["explanations"]), stored(files)) == (1, {})


def test_upstream_failures_are_recorded_ones_or_else_measured(orders, files, dq):
    orders.execute(
        f"""
        CREATE VIEW {VIEW} AS SELECT * FROM {ORDERS};
        CREATE TABLE {TOTALS} AS SELECT till, MIN(amount) AS amount FROM {VIEW} GROUP BY till;
        CREATE TABLE {CUSTOMERS} AS SELECT -1 AS amount;
        """
    )
    files.settings(history="history.db")
    files.write(rows(entity=TOTALS), rows(entity=CUSTOMERS), rows(name="recorded"), metric(field="note"), volume())
    files.text(f"version: 1\npublications: [{{target: {TOTALS}, sql: SELECT * FROM {VIEW}}}]", "publications.yml")
    dq("check", "--select", "recorded", status=1)
    orders.execute(f"UPDATE {ORDERS} SET amount = 1")
    (explanation,) = dq("explain", "--select", TOTALS, status=0).json["explanations"]
    assert [(one["name"], one["value"]) for one in explanation["upstream"]] == [("recorded", 15), ("null_count", 15)]
    assert explanation["lines"][0] == f"Upstream, 'recorded' on {ORDERS} fails too."


def test_results_of_dmfs_are_explained_and_one_refusal_spares_the_others(orders, files, dq):
    files.write(rows(), metric(field="note"))
    dq.apply()
    orders.measure()
    with Session.open(files.folder, Options(), Access()) as session:
        results = verdicts.results(session, Run()).results
        with orders.refusing('DQ_V0.*"NOTE" IS NULL'):
            explained, refused = explain_results(session, results)
    assert explained.to_json()["segments"][0]["where"] == FROM_THE_WEB
    assert refused.lines()[0].startswith("The rows could not be searched")


def test_what_cannot_be_measured_is_an_error_beside_the_explanations(orders, files, dq):
    files.write(rows(), rows("absent", name="broken"))
    ran = dq("explain", "--no-record", status=3)
    assert [one["name"] for one in ran.json["explanations"]] == ["rows"]
    assert "'broken' could not be explained" in ran.said()
    assert dq("explain", "--partition", "1; DROP TABLE x", status=2).json["explanations"] == []


@pytest.mark.parametrize("platform", ["duckdb", "postgres"])
def test_a_view_of_a_view_leads_upstream_and_infinity_is_a_day(platform, files, dq, tmp_path, request):
    script = (
        "CREATE SCHEMA raw; CREATE TABLE raw.orders AS SELECT n - 10 AS amount, "
        "CAST(CASE WHEN n > 10 THEN '2024-03-01' ELSE 'infinity' END AS TIMESTAMPTZ) AS valid_to "
        "FROM GENERATE_SERIES(1, 30) AS numbers (n);"
        "CREATE VIEW plain AS SELECT * FROM raw.orders;"
        "CREATE SCHEMA mart; CREATE VIEW mart.sent AS SELECT * FROM plain"
    )
    if platform == "duckdb":
        conn = f"duckdb:///{tmp_path / 'views.duckdb'}"
        with duckdb.connect(tmp_path / "views.duckdb") as database:
            database.execute(script.replace("FROM plain", "FROM main.plain"))
    else:
        server = "postgresql://{login}@{host}:{port}".format_map(request.getfixturevalue("postgres"))
        conn = f"{server}/views"
        for url, sql in ((f"{server}/postgres", "CREATE DATABASE views"), (conn, script)):
            with psycopg.connect(url, autocommit=True) as session:
                session.execute(sql)
    files.text(json.dumps({"platform": platform, "connections": {platform: conn}}), "dq.yml")
    files.write(rows(entity="views.mart.sent"), rows(entity="views.raw.orders"))
    explanations = dq("explain", status=0).json["explanations"]
    assert [[one["table"] for one in own["upstream"]] for own in explanations] == [["views.raw.orders"], []]
    assert wheres(explanations[0]) == [{"valid_to": "9999-12-31"}]


def test_a_manifest_and_a_collected_file_tell_what_is_upstream(files, tmp_path):
    def model(name, relation, *parents):
        node = {"unique_id": name, "resource_type": "model", "config": {}, "relation_name": relation, "columns": {}}
        return name, {**node, "package_name": "shop", "depends_on": {"nodes": parents}}

    nodes = dict([model("a", VIEW), model("ephemeral", None, "a"), model("b", TOTALS.upper(), "ephemeral")])
    metadata = {"dbt_schema_version": "dbt/manifest/v12.json", "adapter_type": "snowflake"}
    (tmp_path / "manifest.json").write_text(json.dumps({"metadata": metadata, "nodes": nodes, "sources": {}}))
    edge = {"name": VIEW.upper(), "kind": "view", "upstream": ORDERS.upper()}
    (tmp_path / "all.json").write_text(json.dumps({"format_version": 1, "tables": [], "dependencies": [edge]}))
    files.settings(include=[{"from": "dbt", "path": "../manifest.json"}])
    files.write(rows(), rows(entity=TOTALS), rows(entity=CUSTOMERS))
    project = load(files.folder, Options(collected=tmp_path / "all.json"))
    orders, totals, customers = (one.entity.urn for one in project.loaded)
    assert upstream_tables(project) == {orders: set(), totals: {orders}, customers: set()}
