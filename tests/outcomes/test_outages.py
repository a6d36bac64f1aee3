"""A DataHub that stalls, throttles or talks nonsense ends in a plain error, and within a limit."""

import itertools
import re
import socket
import threading
import time
from contextlib import closing, suppress
from dataclasses import replace

import pytest

from airflow_dq_provider.datahub import transport
from airflow_dq_provider.datahub.client import DataHubClient
from airflow_dq_provider.datahub.definitions import soft_delete
from airflow_dq_provider.datahub.operations import OperationsRequest, read_operations
from airflow_dq_provider.datahub.server import Server
from airflow_dq_provider.history.databases import HistoryDatabase
from airflow_dq_provider.model.errors import ServiceError
from airflow_dq_provider.operators import CheckAssertionsOperator
from airflow_dq_provider.sandbox.datahub import DataHubServer
from tests.support.files import ORDERS_URN, fresh, metric, volume
from tests.support.tasks import context

URN = "urn:li:assertion:x"
CALLS = {
    "write": lambda client: client.emit([soft_delete(URN)]),
    "read": lambda client: client.aspect(URN, "status"),
    "graphql": lambda client: client.whoami(),
}


@pytest.fixture
def server():
    with DataHubServer() as server:
        yield server


@pytest.fixture
def client(server):
    with closing(DataHubClient(Server(server.url, server.token))) as client:
        yield client


@pytest.mark.parametrize(
    ("header", "pause"),
    [("1.5", 1.5), ("20", 20), ("Tue, 14 Nov 2023 22:13:27 GMT", 7), ("soon", 0), ("-1", 0), ("nan", 0), ("", 0)],
)
def test_retry_after_is_obeyed_in_any_form(server, client, pauses, header, pause):
    server.fail(429, retry_after=header)
    CALLS["write"](client)
    assert (pauses, server.urns("assertion")) == ([pause], [URN])


@pytest.fixture
def far_from_utc():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "JST-9")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize("header", ["Tue Nov 14 22:13:27 2023", "Tuesday, 14-Nov-23 22:13:27 GMT"])
def test_the_older_forms_of_date_are_in_utc_too(server, client, pauses, far_from_utc, header):
    server.fail(429, retry_after=header)
    CALLS["write"](client)
    assert pauses == [7]


def test_an_hour_is_not_waited_for_and_datahub_is_then_left_alone(shop, files, dq, pauses):
    files.write(volume(), fresh(source_type="datahub_operation"))
    shop.datahub.fail(429, times=None, retry_after=3600)
    ran = dq("check", "--datahub", status=3)
    assert re.search("a pause of 3,600 seconds. A run may lose 45 seconds .* The results are in history", ran.said())
    assert (ran.verdicts["volume"], pauses, len(shop.datahub.requests)) == (("pass", 4), [], 1)


@pytest.mark.parametrize(("fault", "retry_after"), [(429, 13), (503, 0), ("drop", 0)])
def test_all_calls_together_lose_at_most_a_minute(server, client, pauses, fault, retry_after):
    server.fail(fault, times=None, retry_after=retry_after)
    for _ in range(30):
        with pytest.raises(ServiceError) as error:
            CALLS["write"](client)
    assert (30 < sum(pauses) < 60, error.value.retryable) == (True, True)


def test_pauses_count_even_if_the_retry_succeeds(server, client, pauses):
    for _ in range(2):
        server.fail(429, retry_after=20)
        CALLS["write"](client)
    server.fail(429, retry_after=20)
    with pytest.raises(ServiceError, match="calls DataHub no more"):
        CALLS["write"](client)
    assert pauses == [20, 20]


def test_a_report_that_throttling_cuts_short_goes_on_where_it_stopped(shop, files, dq, refuse, monkeypatch):
    monkeypatch.setattr("airflow_dq_provider.datahub.client._BATCH_PROPOSALS", 2)
    files.write(*(volume(id=f"v{n}", name=f"v{n}") for n in range(6)))
    calls = itertools.count()
    refuse(429, lambda body: "assertionRunEvent" in body and next(calls) % 2, headers={"Retry-After": "30"})
    assert dq("check", "--datahub", status=3).json["reported"] == 4
    refuse(429, lambda body: False)
    assert dq("check", "--datahub", status=0).json["reported"] == 2 + 6


def test_freshness_on_several_platforms_waits_only_once(account, files, dq, pauses):
    urns = [ORDERS_URN.replace("snowflake", platform) for platform in ("kafka", "hive", "s3")]
    files.write(*(fresh(entity=urn, source_type="datahub_operation") for urn in urns))
    account.datahub.fail(429, times=None, retry_after=30)
    dq("check", status=3)
    assert pauses == [30]


def test_the_next_poll_sees_datahub_come_back(server, client, pauses):
    request = OperationsRequest(ORDERS_URN, ("INSERT",), ())
    server.fail(429, retry_after=3600)
    with pytest.raises(ServiceError):
        list(read_operations(client, [request]))
    assert list(read_operations(client, [request])) == [(False, [])]


def test_a_server_that_says_nothing_is_given_up_on(server, client, monkeypatch):
    monkeypatch.setattr(transport, "MOST_SECONDS_LOST", 0.2)
    server.fail("hang", times=None)
    with closing(DataHubClient(replace(client._server, timeout=0.1, retries=1000))) as hasty:
        for call in CALLS.values():
            with pytest.raises(ServiceError, match="did not answer"):
                call(hasty)
    assert {path for _, path in server.requests} <= {"/aspects?action=ingestProposalBatch"}


def test_so_is_one_whose_answer_never_ends(monkeypatch):
    monkeypatch.setattr(transport, "MOST_SECONDS_LOST", 0.3)
    done = threading.Event()

    def trickle():
        with suppress(OSError), listener.accept()[0] as connection:
            connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 1000000\r\n\r\n")
            while not done.wait(0.01):
                connection.sendall(b" ")

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=trickle, daemon=True).start()
        address = f"127.0.0.1:{listener.getsockname()[1]}"
        with closing(DataHubClient(Server(address, timeout=0.3))) as client, pytest.raises(ServiceError) as error:
            client.whoami()
        done.set()
    assert "did not answer" in str(error.value)


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize(
    "body",
    [
        {},
        {"status": "error"},
        {"errors": ["boom"]},
        {"errors": "boom", "value": "success"},
        {"errors": [None, {"extensions": "x"}, {"message": 1, "extensions": {"code": []}}]},
        {"value": "error"},
        {"value": "FAILED: no space"},
        {"value": "success", "status": "error"},
        {"value": "success", "status": 500},
        {"value": "success", "error": "boom"},
        {"errors": [{"path": []}, {"path": [["me"]]}], "data": {"me": None}},
        {"value": None, "aspect": None, "data": None},
        {"value": {}, "aspect": {"x": 1}, "data": {"me": None}},
    ],
    ids=str,
)
def test_a_200_is_no_success_unless_it_is_datahubs_answer(server, client, call, body):
    server.fail(body)
    with pytest.raises(ServiceError, match=r"not as DataHub does|refused a GraphQL call|did not say who"):
        CALLS[call](client)


@pytest.mark.parametrize("value", ["success", "", "urn:li:assertion:errors"])
def test_releases_may_differ_in_their_word_for_success(server, client, value):
    server.fail({"value": value})
    assert client.emit_groups({"x": [soft_delete(URN)]}) == {}


def test_what_a_false_200_swallowed_goes_with_the_next_run(shop, files, dq):
    files.write(metric(id="nulls"))
    shop.datahub.fail({"errors": ["boom"], "echo": shop.datahub.token}, times=None)
    ran = dq("check", "--datahub", status=3)
    assert (ran.json["reported"], "boom" in ran.said(), shop.datahub.token in ran.out) == (0, True, False)
    shop.datahub.recover()
    assert dq("check", "--datahub", status=1).json["reported"] == len(shop.events("nulls")) == 2


@pytest.mark.parametrize("others", [[], [volume(name="change", change_type="absolute")]], ids=["plain", "change"])
def test_a_locked_history_is_waited_for_once_and_results_are_still_reported(shop, files, monkeypatch, others):
    files.settings(history=str(files.folder / "history.db"))
    files.write(volume(id="volume"), *others)
    statements = []

    def locked(self, sql, values=()):
        statements.append(sql)
        raise ServiceError("Another session holds a lock.")

    monkeypatch.setattr(HistoryDatabase, "query", locked)
    operator = CheckAssertionsOperator(task_id="task", path=files.folder, datahub_conn_id="datahub_rest_default")
    with pytest.raises(ServiceError, match=r"The results were not recorded\. They still go to DataHub"):
        operator.execute(context())
    assert (len(statements), len(shop.events("volume"))) == (1, 1)
