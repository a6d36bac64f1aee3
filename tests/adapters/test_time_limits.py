"""No call to a database waits for ever: not a login, a statement, a cancellation or a logout."""

import logging
import sqlite3
import threading
from contextlib import closing
from datetime import timedelta

import psycopg
import pytest

from airflow_dq_provider.adapters import database, time_limits
from airflow_dq_provider.adapters.connections import Connections
from airflow_dq_provider.dmf.results import gate
from airflow_dq_provider.model.batches import is_refusal
from airflow_dq_provider.model.errors import CancelledError, QueryTimeoutError, ServiceError
from airflow_dq_provider.model.values import utc_now
from tests.support.files import volume
from tests.support.waiting import eventually


class Silent(database.Database):
    """A driver whose network has stopped answering, for the calls in ``hung``."""

    connect_seconds = 30

    def __init__(self, hung, answers, timeout):
        super().__init__("Silent", timeout)
        self.hung, self.answers, self.calls = hung, answers, []

    def _call(self, name):
        self.calls.append(name)
        if name in self.hung:
            self.answers.wait()
        return []

    def _connect(self):
        return self._call("connect")

    def _execute(self, *_):
        return self._call("execute")

    def _interrupt(self, _):
        self._call("interrupt")

    def _disconnect(self, _):
        self._call("disconnect")

    def _classify(self, error):
        return error


@pytest.fixture
def silent(monkeypatch):
    monkeypatch.setattr(database, "_SECONDS_TO_CANCEL_OR_CLOSE", 0.1)
    monkeypatch.setattr(database, "_SECONDS_TO_STOP", 0.01)
    answers = threading.Event()
    yield lambda *hung, timeout=None: Silent(hung, answers, timeout)
    answers.set()


def test_a_login_has_a_limit_and_one_that_succeeds_late_is_closed(silent):
    server = silent("connect")
    server.connect_seconds = 0.1
    with pytest.raises(ServiceError, match=r"connect to Silent: it gave no answer within 0\.1 seconds") as failure:
        server.query("SELECT 1")
    assert failure.value.retryable
    server.answers.set()
    assert eventually(lambda: server.calls, lambda calls: len(calls) == 2, 10, 0.01) == ["connect", "disconnect"]


def test_a_kill_ends_the_wait_for_a_login(silent):
    server = silent("connect")
    threading.Timer(0.1, server.cancel).start()
    with pytest.raises(CancelledError):
        server.query("SELECT 1")


def test_a_statement_has_a_limit_by_default_and_a_long_wait_is_logged(silent, monkeypatch, caplog):
    monkeypatch.setattr(database, "STATEMENT_SECONDS", 2)
    monkeypatch.setattr(database, "_SECONDS_BEFORE_NOTICE", 1)
    caplog.set_level(logging.INFO, database.log.name)
    with pytest.raises(QueryTimeoutError, match=r"within query_timeout \(2 seconds\)"):
        silent("execute").query("SELECT 1")
    assert "Still waiting for Silent after 1 second. It must answer within query_timeout (2 seconds)." in caplog.text


def test_a_cancellation_that_hangs_is_given_up_and_logged(silent, caplog):
    server = silent("execute", "interrupt", timeout=0.1)
    with pytest.raises(QueryTimeoutError):
        server.query("SELECT 1")
    server.cancel()
    assert server.calls == ["connect", "execute", "interrupt"]
    assert "may still be running" in caplog.text


def test_a_logout_that_hangs_is_given_up(silent):
    server = silent("disconnect")
    server.query("SELECT 1")
    server.close()
    assert eventually(lambda: server.calls[-1], "disconnect".__eq__, 10, 0.01) == "disconnect"


def test_a_deadline_holds_for_all_calls_together_and_only_in_its_block(silent):
    server = silent("execute")
    with time_limits.deadline(0.5, "by noon"):
        with pytest.raises(QueryTimeoutError, match="gave no answer by noon"):
            server.gather(["SELECT 1", "SELECT 2"])
        with pytest.raises(QueryTimeoutError, match="that time has run out"):
            server.query("SELECT 3")
    assert server.calls.count("execute") == 2
    server.answers.set()
    assert server.query("SELECT 4") == []


def test_a_poll_that_hangs_does_not_prolong_the_wait_for_dmfs(silent, monkeypatch, caplog):
    monkeypatch.setattr(gate, "_SECONDS_FOR_THE_LAST_POLL", 0.1)
    monkeypatch.setattr(gate, "without_results", lambda warehouse, _: warehouse.query("SELECT 1"))
    gate.wait(silent("execute"), ["a cursor"], utc_now() + timedelta(seconds=1), 0.01)
    assert "before the end of the wait" in caplog.text


@pytest.mark.parametrize("kind", ["postgres", "sqlite"])
def test_a_locked_history_is_an_error_that_says_so_and_hides_no_verdict(request, files, dq, monkeypatch, kind):
    monkeypatch.setattr(f"airflow_dq_provider.adapters.{kind}.LOCK_SECONDS", 0.1)
    if kind == "postgres":
        history = f"postgresql://dq@127.0.0.1:{request.getfixturevalue('postgres')['port']}/postgres"
        other, lock = psycopg.connect(history, autocommit=True), "BEGIN; LOCK TABLE dq_history"
    else:
        history = str(files.folder / "history.db")
        other, lock = sqlite3.connect(history, isolation_level=None), "BEGIN EXCLUSIVE"
    files.text("id\n1\n", "orders.csv")
    files.settings(project="locked", dmf_schema=None, history=history, files={"orders": "orders.csv"})
    files.write(volume(entity="orders"))
    dq("check", status=0)
    with closing(other):
        other.execute(lock)
        ran = dq("check", status=3)
        assert ran.verdicts == {"volume": ("pass", 1)}
        assert "The history in" in ran.said()
        assert "Another session holds a lock" in ran.said()
        files.write(volume(entity="orders", change_type="absolute"))
        assert "Another session holds a lock" in dq("check", status=3).out
    assert dq("check").verdicts == {"volume": ("fail", 0)}


@pytest.fixture
def databricks(monkeypatch):
    """Yields the adapter, whose driver keeps its arguments in ``logins`` and raises ``fault`` at each statement."""
    from databricks import sql

    class Driver:
        def cursor(self):
            raise adapter.fault

        def close(self):
            pass

    monkeypatch.setenv("AIRFLOW_CONN_DATABRICKS_DEFAULT", "databricks://:token@127.0.0.1?http_path=/sql/1")
    adapter = Connections().adapter("databricks")
    adapter.logins = []
    monkeypatch.setattr(sql, "connect", lambda *_, **options: adapter.logins.append(options) or Driver())
    with closing(adapter):
        yield adapter


def test_databricks_driver_gives_up_before_we_do_and_its_timeouts_are_no_refusals(databricks):
    from databricks.sql.exc import RequestError, ServerOperationError

    for databricks.fault, retryable, refusal in (
        (ServerOperationError("DEADLINE_EXCEEDED: This operation took too long"), True, False),
        (ServerOperationError("Statement has timed out after 60 seconds."), True, False),
        (ServerOperationError("Query could not be scheduled: HTTP Response code: 503. SQLSTATE: XX000"), True, False),
        (RequestError("Error during request to server", {"http-code": 503}), True, False),
        (RequestError("Error during request to server", {"http-code": 403}), False, False),
        (ServerOperationError("[DIVIDE_BY_ZERO] Division by zero. SQLSTATE: 22012"), False, True),
    ):
        with pytest.raises(ServiceError) as failure:
            databricks.query("SELECT 1")
        assert (failure.value.retryable, is_refusal(failure.value)) == (retryable, refusal), databricks.fault
    (login, *_) = databricks.logins
    assert max(login["_socket_timeout"], login["_retry_stop_after_attempts_duration"]) < databricks.connect_seconds
    assert "statement_timeout" not in login["session_configuration"]
