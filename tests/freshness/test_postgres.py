"""The column sources on a real PostgreSQL, whose sessions are in Auckland's zone."""

import json
import re
from contextlib import closing

import pytest
import yaml

from airflow_dq_provider.adapters.connections import Connections
from airflow_dq_provider.model.errors import ServiceError
from tests.support.files import CASES, fresh

CHECKS = yaml.safe_load((CASES / "freshness" / "checks.yml").read_text())["assertions"]


@pytest.fixture
def execute(postgres, monkeypatch, tmp_path, files):
    from airflow.providers.postgres.hooks.postgres import PostgresHook

    monkeypatch.setenv("AIRFLOW_CONN_LAKE", json.dumps(postgres))
    monkeypatch.setenv("AIRFLOW_CONN_NOTES", json.dumps({"conn_type": "sqlite", "host": str(tmp_path / "history.db")}))
    files.settings(dmf_schema=None, defaults={"platform": "postgres"})
    with closing(PostgresHook("lake").get_conn()) as connection:
        connection.autocommit = True
        run = connection.cursor().execute
        run("DROP SCHEMA IF EXISTS raw CASCADE; CREATE SCHEMA raw")
        yield run


@pytest.fixture
def check(dq):
    return lambda *flags, **options: dq("check", "--conn", "lake", "--history-conn", "notes", *flags, **options)


def test_the_freshness_cases(execute, files, check):
    setup = re.sub(r"CREATE (DATABASE|SCHEMA).*", "", (CASES / "freshness" / "setup.sql").read_text())
    execute(re.sub("TIMESTAMP_L?TZ", "TIMESTAMPTZ", setup).replace("TIMESTAMP_NTZ", "TIMESTAMP").replace("feed.", ""))
    for entry in CHECKS:
        files.write(
            {key: own.replace("feed.", "postgres.") if isinstance(own, str) else own for key, own in entry.items()}
        )
        for expected in entry["meta"]["expect"]:
            assert check("--now", expected["now"]).verdicts == {entry["name"]: (expected["status"], expected["value"])}


@pytest.mark.parametrize(
    ("type_", "low", "high"),
    [
        ("NUMERIC", "10000000000000000000000000000001", "10000000000000000000000000000002"),
        ("TIMESTAMP", "'2024-01-01 00:00:00.000001'", "'2024-01-01 00:00:00.000002'"),
        ("TIMESTAMPTZ", "'2024-01-01 12:00+09'", "'2024-01-01 04:00+00'"),
        ("DATE", "'2024-01-01'", "'2024-01-02'"),
    ],
)
def test_a_watermark_rises_once(execute, files, check, type_, low, high):
    execute(f'CREATE TABLE raw."Odd ""one""" ("Top %s" {type_}); INSERT INTO raw."Odd ""one""" VALUES ({low})')
    files.write(fresh(entity='postgres.raw."Odd ""one"""', since_last_check=True, high_watermark_field="top %s"))
    statuses = [check().verdicts["fresh"][0]]
    execute(f'INSERT INTO raw."Odd ""one""" VALUES ({high})')
    assert [*statuses, check().verdicts["fresh"][0], check().verdicts["fresh"][0]] == ["learning", "pass", "fail"]


def test_filters_are_the_platforms_own_sql_and_a_partition_joins_them(execute, files, check):
    execute(
        """
        CREATE TABLE raw.live (region TEXT); INSERT INTO raw.live VALUES ('EU'), ('US');
        CREATE MATERIALIZED VIEW raw.t AS SELECT * FROM (VALUES
          (now(), 'EU', '{"path": "C:\\\\"}'::jsonb), ('infinity', 'US', '{"path": "C:\\\\"}')) AS v(at, region, doc)
        """
    )
    kept = r"doc ->> 'path' = 'C:\' AND region IN (SELECT region FROM live)"
    files.write(fresh(entity="postgres.raw.t", last_modified_field="at", filters=kept))
    assert "ignored 1 value" in check(status=0).results["fresh"]["message"]
    assert check("--partition", "region = 'US'").verdicts == {"fresh": ("fail", None)}


def test_what_is_missing_or_refused_is_named_and_hides_nothing(execute, files, check):
    execute("CREATE TABLE raw.orders AS SELECT now() AS loaded_at, 'secret' AS note")
    column = {"last_modified_field": "loaded_at"}
    files.write(
        fresh(entity="postgres.raw.orders", **column),
        fresh(name="table", entity="postgres.raw.order", **column),
        fresh(name="database", entity="other.raw.orders", **column),
        fresh(name="column", entity="postgres.raw.orders", last_modified_field="loaded"),
        fresh(name="filter", entity="postgres.raw.orders", filters="note::int > 0", **column),
    )
    results = check(status=3).results
    assert results.pop("fresh")["status"] == "pass"
    said = {name: result["message"] for name, result in results.items() if result["status"] == "error"}
    assert "Did you mean 'orders'?" in said["table"]
    assert "The connection is to the database postgres" in said["database"]
    assert "Did you mean 'loaded_at'?" in said["column"]
    assert "invalid input syntax" in said["filter"]
    assert "secret" not in said["filter"]


def test_one_run_reads_two_platforms(execute, shop, files, check):
    execute("CREATE TABLE raw.t AS SELECT now() AS at")
    files.write(fresh(entity="postgres.raw.t", last_modified_field="at"), fresh(name="here", platform="snowflake"))
    assert len(check(status=0).results) == 2


def test_a_connection_that_no_table_needs_is_refused(execute, files, check):
    files.write(fresh(platform="snowflake"))
    assert "Give them 'platform: postgres'" in check(status=2).said()


def test_a_view_that_was_never_refreshed_is_empty_and_hides_no_other(execute, files, check):
    execute("CREATE TABLE raw.t AS SELECT now() AS at; CREATE MATERIALIZED VIEW raw.m AS TABLE raw.t WITH NO DATA")
    files.write(*(fresh(name=name, entity=f"postgres.raw.{name}", last_modified_field="at") for name in "tm"))
    verdicts = check().verdicts
    assert (verdicts["t"][0], verdicts["m"]) == ("pass", ("fail", None))


@pytest.mark.parametrize(
    ("differences", "said"),
    [
        ({"login": "ghost"}, 'role "ghost" does not exist'),
        ({"login": "pg_monitor"}, "not permitted to log in"),
        ({"schema": "nowhere"}, 'database "nowhere" does not exist'),
        ({"login": "outsider", "schema": "template1"}, "CONNECT privilege"),
    ],
)
def test_a_refused_login_is_not_waited_out(execute, postgres, monkeypatch, differences, said):
    execute(
        "DROP ROLE IF EXISTS outsider; CREATE ROLE outsider LOGIN; REVOKE CONNECT ON DATABASE template1 FROM PUBLIC"
    )
    monkeypatch.setenv("AIRFLOW_CONN_LAKE", json.dumps(postgres | differences))
    with pytest.raises(ServiceError, match=said) as failure:
        Connections(["lake"]).adapter("postgres").query("SELECT 1")
    assert not failure.value.retryable


def test_a_connection_may_choose_its_cursor(execute, postgres, monkeypatch, files, check):
    execute("CREATE TABLE raw.t AS SELECT now() AS at")
    monkeypatch.setenv("AIRFLOW_CONN_LAKE", json.dumps(postgres | {"extra": {"cursor": "dictcursor"}}))
    files.write(fresh(entity="postgres.raw.t", last_modified_field="at"))
    check(status=0)
