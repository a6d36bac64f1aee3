"""What is particular to Snowflake's sessions."""

import json

import pytest

from airflow_dq_provider.api.session import Access, Session
from airflow_dq_provider.spec.settings import Options


def parameter(name, **options):
    with Session.without_files(Access(task="dag.task"), Options(project="shop", **options)) as session:
        return session.connections.snowflake.query(f"SHOW PARAMETERS LIKE '{name}' IN SESSION")[0]["VALUE"]


def test_the_query_tag_names_the_project_and_the_task(account):
    assert json.loads(parameter("QUERY_TAG")) == {"app": "airflow-dq", "project": "shop", "task": "dag.task"}


def test_a_connections_own_query_tag_stays(account, monkeypatch):
    connection = json.loads(account.sandbox.environment["AIRFLOW_CONN_SNOWFLAKE_DEFAULT"])
    connection["extra"]["session_parameters"] = {"query_tag": "finance"}
    monkeypatch.setenv("AIRFLOW_CONN_SNOWFLAKE_DEFAULT", json.dumps(connection))
    assert parameter("QUERY_TAG") == "finance"


@pytest.mark.parametrize(("given", "seconds"), [("2 minutes", "121"), (0.5, "2")])
def test_snowflake_itself_ends_a_query_just_after_query_timeout(account, given, seconds):
    assert parameter("STATEMENT_TIMEOUT_IN_SECONDS", query_timeout=given) == seconds
