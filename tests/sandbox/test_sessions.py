import json
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal

import pytest
import snowflake.connector
from snowflake.connector.constants import QueryStatus
from snowflake.connector.errors import DatabaseError, ProgrammingError

from airflow_dq_provider.sandbox import Sandbox, SandboxError
from airflow_dq_provider.sandbox.snowflake import protocol, server
from airflow_dq_provider.sandbox.snowflake.runtime import queries

ENDLESS = "SELECT MAX(MD5(SEQ8())) FROM TABLE(GENERATOR(ROWCOUNT => 1000000000000))"
WAIT = "CALL SYSTEM$WAIT(1, 'HOURS')"


def direct_settings(sandbox, **overrides):
    connection = json.loads(sandbox.environment["AIRFLOW_CONN_SNOWFLAKE_DEFAULT"])
    extra = {key: value for key, value in connection["extra"].items() if key != "insecure_mode"}
    return {
        "user": connection["login"],
        "password": connection["password"],
        "disable_ocsp_checks": True,
        **extra,
        **overrides,
    }


def submit(client, sql):
    return client.connection.cursor().execute_async(sql)["queryId"]


def finished(client, query_id):
    """Waits on the server, where `get_results_from_sfqid` would sleep between polls."""
    return client.connection.cursor().query_result(query_id).fetchall()


def test_the_hook_commits_and_returns_rows(sql, account, monkeypatch):
    from airflow.providers.snowflake.hooks.snowflake import SnowflakeHook

    monkeypatch.setenv("AIRFLOW_CONN_SNOWFLAKE_DEFAULT", account.environment["AIRFLOW_CONN_SNOWFLAKE_DEFAULT"])
    hook = SnowflakeHook()
    hook.run("CREATE TABLE d.s.t (a INT, b VARCHAR); INSERT INTO d.s.t VALUES (1, ';')", split_statements=True)
    hook.insert_rows("d.s.t", [(2, "it's \\")])
    assert hook.get_records("SELECT * FROM d.s.t WHERE a > %s ORDER BY a", parameters=(0,)) == [
        (1, ";"),
        (2, "it's \\"),
    ]
    assert hook.get_first("SELECT CURRENT_DATABASE(), CURRENT_ROLE(), CURRENT_WAREHOUSE()") == (
        None,
        "SYSADMIN",
        "SANDBOX_WH",
    )


def test_a_wrong_password_is_refused(sql, account):
    with pytest.raises(DatabaseError, match="Incorrect username or password"):
        snowflake.connector.connect(**direct_settings(account, password="wrong"))


def test_reading_a_table_needs_a_warehouse(sql, account):
    with snowflake.connector.connect(
        **direct_settings(account, warehouse=None, database="d", schema="s")
    ) as connection:
        connection.cursor().execute("CREATE TABLE t (a INT)")
        with pytest.raises(ProgrammingError, match="No active warehouse"):
            connection.cursor().execute("SELECT * FROM t")


def test_values_can_be_bound_on_the_server(sql, account):
    sql("CREATE TABLE t (a NUMBER(9,2), b VARCHAR, c DATE, d TIMESTAMP_NTZ, e BOOLEAN)")
    rows = [(Decimal("-1.5"), "it's \\", date(2024, 1, 31), datetime(2024, 1, 1, 5), True)] * 10  # noqa: DTZ001
    with snowflake.connector.connect(**direct_settings(account, paramstyle="qmark")) as connection:
        connection.cursor().executemany("INSERT INTO d.s.t VALUES (?, ?, ?, ?, ?)", rows)
        assert connection.cursor().execute("SELECT * FROM d.s.t WHERE a < ?", (0,)).fetchall() == rows


def test_the_zone_belongs_to_the_session(sql, other):
    midnight = "SELECT '2024-01-01'::DATE::TIMESTAMP_LTZ"
    sql("ALTER SESSION SET TIMEZONE = 'Asia/Tokyo', QUERY_TAG = 'x'")
    assert sql.value(midnight).utcoffset() == timedelta(hours=9)
    assert sql.value(midnight) == datetime(2023, 12, 31, 15, tzinfo=timezone.utc)
    assert other.value(midnight) == datetime(2024, 1, 1, 8, tzinfo=timezone.utc)
    assert sql("ALTER SESSION UNSET TIMEZONE", "SHOW PARAMETERS LIKE 'timezone'")[0][1] == "America/Los_Angeles"
    assert sql.error("ALTER SESSION SET TIMEZONE = 'Nowhere'").errno == 1008


def test_several_statements_are_refused_without_running(sql):
    assert sql.error("CREATE TABLE t (a INT); SELECT 1").errno == 8
    assert sql("SHOW TABLES; -- a comment is no statement") == []


def test_writes_count_only_once_committed(sql, account):
    state = "SELECT (SELECT COUNT(*) FROM d.s.t), SYSTEM$LAST_CHANGE_COMMIT_TIME('d.s.t')"
    sql("CREATE TABLE t (a INT)")
    before = account.execute(state)
    assert sql("BEGIN", "INSERT INTO t VALUES (1)", "SELECT COUNT(*) FROM t") == [(1,)]
    assert account.execute(state) == before
    sql("ROLLBACK", "BEGIN", "INSERT INTO t VALUES (2)", "CREATE TABLE commits (a INT)", "ROLLBACK")
    assert account.execute("SELECT * FROM d.s.t") == [(2,)]


def test_a_transaction_that_failed_never_commits_silently(sql):
    sql("CREATE TABLE t (a INT)", "BEGIN", "INSERT INTO t VALUES (1)")
    assert sql.error("INSERT INTO t VALUES ('x')").errno == 100038
    assert "undid the whole transaction" in sql.error("COMMIT").msg
    assert sql("SELECT * FROM t") == []


def test_an_update_waits_for_the_transaction_that_holds_the_table(sql, other):
    sql("CREATE TABLE t AS SELECT 1::INT AS a", "BEGIN", "UPDATE t SET a = a + 1")
    waiting = submit(other, "UPDATE d.s.t SET a = a * 10")
    sql("COMMIT")
    finished(other, waiting)
    assert sql("SELECT * FROM t") == [(20,)]


def test_statements_are_logged_and_can_be_made_to_fail(sql, account):
    def refuse_ddl(statement):
        if statement.startswith("CREATE"):
            raise SandboxError("The warehouse is on fire.")

    account.snowflake.statements.clear()
    account.snowflake.intercept = refuse_ddl
    assert "The warehouse is on fire." in sql.error("CREATE TABLE t (a INT)").msg
    assert sql("SHOW TABLES") == account.execute("SHOW VIEWS") == []
    assert account.snowflake.statements == ["CREATE TABLE t (a INT)", "SHOW TABLES"]
    account.snowflake.intercept = lambda _: 1 / 0
    assert sql.error("SELECT 1").errno == 603
    account.snowflake.intercept = None


def test_old_statements_and_results_are_forgotten(sql, account, monkeypatch):
    monkeypatch.setattr(server, "_LOG_BYTES", 500)
    monkeypatch.setattr(queries, "_KEPT_QUERIES", 5)
    first = sql.connection.cursor().execute("SELECT 0").sfqid
    sql(*(f"SELECT {n}" for n in range(20)))
    assert (account.snowflake.statements[-1], len(account.snowflake.statements) < 10) == ("SELECT 19", True)
    assert sql.connection.get_query_status(first) is QueryStatus.NO_DATA


def test_an_async_query_outlives_its_session(sql, account, other):
    release = threading.Event()
    account.snowflake.intercept = lambda statement: statement == "SELECT 42" and release.wait()
    query_id = submit(other, "SELECT 42")
    assert other.connection.session_id != sql.connection.session_id
    other.connection.rest.delete_session()
    assert sql.connection.get_query_status(query_id) is QueryStatus.RUNNING
    release.set()
    finished(sql, query_id)
    cursor = sql.connection.cursor()
    cursor.get_results_from_sfqid(query_id)
    assert cursor.fetchall() == [(42,)]


def test_an_async_error_comes_with_the_status(sql):
    query_id = submit(sql, "SELECT 1 / 0")
    with pytest.raises(ProgrammingError, match="Division by zero"):
        finished(sql, query_id)
    with pytest.raises(ProgrammingError, match="Division by zero") as caught:
        sql.connection.get_query_status_throw_if_error(query_id)
    assert caught.value.errno == 100051


def test_a_slow_statement_is_polled_for(sql, monkeypatch):
    monkeypatch.setattr(protocol, "_LONG_POLL_SECONDS", 0.01)
    assert sql("SELECT SYSTEM$WAIT(100, 'MILLISECONDS')") == [("waited 100 milliseconds",)]


@pytest.mark.parametrize("statement", [ENDLESS, WAIT, f"CREATE TABLE d.s.t AS {ENDLESS}"])
@pytest.mark.parametrize("how", ["query", "session", "abort"])
def test_cancelling(sql, other, statement, how):
    query_id = submit(other, statement)
    sql("SELECT SYSTEM$WAIT(20, 'MILLISECONDS')")
    if how == "query":
        assert sql.value(f"SELECT SYSTEM$CANCEL_QUERY('{query_id}')") == f"query [{query_id}] terminated."
    elif how == "session":
        assert sql.value(f"SELECT SYSTEM$CANCEL_ALL_QUERIES({other.connection.session_id})") == "1 cancelled."
    else:
        assert other.connection.cursor().abort_query(query_id)
    with pytest.raises(ProgrammingError) as caught:
        finished(other, query_id)
    assert caught.value.errno == 604
    assert other("SHOW TABLES") == []


def test_timeouts_cancel(sql):
    with pytest.raises(ProgrammingError) as caught:
        sql.connection.cursor().execute(ENDLESS, timeout=1)
    assert caught.value.errno == 604
    sql("ALTER SESSION SET STATEMENT_TIMEOUT_IN_SECONDS = 1")
    assert sql.error(WAIT).errno == 630


def test_latency_delays_only_its_own_statement_and_a_cancel_ends_it(connect):
    with Sandbox(latency_ms=3_600_000, scheduler=False) as sandbox, connect(sandbox) as client:
        first, second = submit(client, "CREATE DATABASE never"), submit(client, "SELECT 2")
        sandbox.execute(f"SELECT SYSTEM$CANCEL_QUERY('{first}')")
        with pytest.raises(ProgrammingError, match="canceled"):
            finished(client, first)
        assert client.connection.get_query_status(second) is QueryStatus.RUNNING
        assert sandbox.execute("SHOW DATABASES LIKE 'never'") == []


def test_sixteen_sessions_at_once(sql, account, connect):
    sql("CREATE TABLE log (n INT)", "CREATE TABLE counter AS SELECT 0::INT AS n", "CREATE TABLE churn AS SELECT 1 AS n")

    def work(number, client):
        for _ in range(3):
            client(
                "CREATE DATA METRIC FUNCTION IF NOT EXISTS d.s.f(t TABLE(c NUMBER)) RETURNS NUMBER "
                "AS 'SELECT MAX(c) FROM t'",
                f"CREATE OR REPLACE TABLE d.s.t{number} AS SELECT {number} AS n",
                f"ALTER TABLE d.s.t{number} ADD DATA METRIC FUNCTION d.s.f ON (n)",
                f"INSERT INTO d.s.log (n) VALUES ({number})",
                f"ALTER TABLE d.s.log ADD COLUMN IF NOT EXISTS c{number} INT",
                "UPDATE d.s.counter SET n = n + 1",
                "CREATE OR REPLACE TABLE d.s.churn AS SELECT * FROM d.s.churn",
            )
            assert client("SELECT n FROM d.s.churn") == [(1,)]

    with ExitStack() as stack, ThreadPoolExecutor(16) as pool:
        list(pool.map(work, range(16), [stack.enter_context(connect(account)) for _ in range(16)]))
    assert sql("SELECT COUNT(*), (SELECT n FROM counter) FROM log") == [(48, 48)]
    results = sql(
        "CALL sandbox.dq.run_dmfs()", "SELECT table_name, value FROM snowflake.local.data_quality_monitoring_results"
    )
    assert dict(results) == {f"T{number}": str(number) for number in range(16)}


def test_other_processes_reach_it_through_the_environment(sql, account):
    sql("CREATE TABLE t (n INT)")
    script = (
        "import json, sys, snowflake.connector as sf\n"
        "with sf.connect(**json.load(sys.stdin)) as connection:\n"
        "    for n in range(20): connection.cursor().execute(f'INSERT INTO d.s.t VALUES ({n})')"
    )
    environment = {"PATH": os.environ["PATH"], **account.environment}
    settings = json.dumps(direct_settings(account))

    def run(_):
        subprocess.run([sys.executable, "-c", script], input=settings, text=True, env=environment, check=True)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(run, range(2)))
    assert sql("SELECT COUNT(*), SUM(n) FROM t") == [(40, 380)]
