"""What is particular to Snowflake's sessions."""

import json

import pytest

from airflow_dq_provider.api.session import Access, Session
from airflow_dq_provider.model.batches import is_refusal
from airflow_dq_provider.model.errors import ServiceError, StatementError
from airflow_dq_provider.sandbox import SqlError
from airflow_dq_provider.spec.settings import Options
from tests.support.waiting import eventually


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


def test_without_query_timeout_the_accounts_own_limit_stays(account):
    assert parameter("STATEMENT_TIMEOUT_IN_SECONDS") == "172800"


@pytest.fixture(params=["waited for", "submitted"])
def error_for(request, account):
    """Returns our error for one of Snowflake's. That of a submitted query comes without its SQLSTATE."""

    def run(*said):
        def intercept(sql):
            if sql == "SELECT 1":
                raise SqlError(*said)

        account.snowflake.intercept = intercept
        with Session.without_files(Access()) as session:
            adapter = session.connections.snowflake
            query_id = request.param == "submitted" and adapter.submit("SELECT 1")
            eventually(lambda: query_id and adapter.is_running(query_id), lambda running: not running, 10, 0.01)
            with pytest.raises(ServiceError) as failure:
                adapter.fetch(query_id) if query_id else adapter.query("SELECT 1")
        return failure.value

    return run


def test_an_error_shows_no_rows_value(error_for):
    for number, state, message, shown in (
        (100038, "22018", "Numeric value 'secret' is not recognized", "Numeric value '...' is not recognized"),
        (100046, "22003", "Number out of representable range: value 4711", "Number out of representable range"),
        (100071, "22000", "Failed to cast variant value 4711 to DATE", "Failed to cast variant value ... to DATE"),
        (100132, "P0000", "JavaScript execution error: Uncaught secret in F", "JavaScript execution error"),
        (999999, "22000", "A new error about 'secret'", "A new error about '...'"),
        (
            100112,
            "22000",
            "It failed on column A with error: 'secret' is",
            "It failed on column A with error: '...' is",
        ),
    ):
        assert str(error_for(message, number, state)) == shown


def test_an_error_about_the_statements_text_is_shown_whole(error_for):
    message = "SQL compilation error: Object 'T1' does not exist or not authorized."
    error = error_for(message, 2003, "42S02")
    assert (type(error), str(error), error.missing, error.retryable) == (StatementError, message, True, False)


def test_a_timeout_or_a_spent_quota_is_not_the_statements_fault(error_for):
    for number, state, message, retryable in (
        (630, "57014", "Statement reached its statement or warehouse timeout of 9 second(s) and was canceled.", True),
        (625, "57014", "Statement '01b2' has locked table 'T' in transaction 17", True),
        (603, "XX000", "SQL execution internal error: Processing aborted due to error 300010", True),
        (90073, "22000", "Warehouse 'W' cannot be resumed because resource monitor 'M' has exceeded its quota.", False),
    ):
        error = error_for(message, number, state)
        assert (str(error), error.retryable, is_refusal(error)) == (message, retryable, False)
