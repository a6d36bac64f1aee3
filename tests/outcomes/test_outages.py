"""A DataHub that stalls, throttles or talks nonsense ends in a plain error, and within a limit."""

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
from airflow_dq_provider.model.errors import ServiceError
from airflow_dq_provider.sandbox.datahub import DataHubServer
from tests.support.files import ORDERS_URN, fresh, metric, volume

URN = "urn:li:assertion:x"
CALLS = {
    "write": lambda client: client.emit([soft_delete(URN)]),
    "read": lambda client: client.aspect(URN, "status"),
    "graphql": lambda client: client.whoami(),
}


class Pauses(list):
    """A clock that moves only by the pauses that it is asked for."""

    def sleep(self, seconds):
        self.append(seconds)

    def monotonic(self):
        return sum(self)

    def time(self):
        return 1_700_000_000


@pytest.fixture
def pauses(monkeypatch):
    monkeypatch.setattr(transport, "time", clock := Pauses())
    return clock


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
    assert "It asked for a pause of 3,600 seconds. The results are in history" in ran.said()
    assert (ran.verdicts["volume"], pauses, len(shop.datahub.requests)) == (("pass", 4), [], 1)


@pytest.mark.parametrize(("fault", "retry_after"), [(429, 13), (503, 0), ("drop", 0)])
def test_all_calls_together_lose_at_most_a_minute(server, client, pauses, fault, retry_after):
    server.fail(fault, times=None, retry_after=retry_after)
    for _ in range(30):
        with pytest.raises(ServiceError) as error:
            CALLS["write"](client)
    assert (30 < sum(pauses) < 60, error.value.retryable) == (True, True)


def test_time_spent_on_calls_that_succeed_in_the_end_is_not_counted(server, client, pauses):
    for _ in range(3):
        server.fail(429, retry_after=40)
        CALLS["write"](client)
    assert pauses == [40] * 3


def test_the_next_poll_sees_datahub_come_back(server, client, pauses):
    request = OperationsRequest(ORDERS_URN, ("INSERT",), ())
    server.fail(429, retry_after=3600)
    with pytest.raises(ServiceError):
        list(read_operations(client, [request]))
    assert list(read_operations(client, [request])) == [(False, [])]


def test_a_server_that_says_nothing_is_given_up_on(server, client, monkeypatch):
    monkeypatch.setattr(transport, "PATIENCE", 0.2)
    server.fail("hang", times=None)
    with closing(DataHubClient(replace(client._server, timeout=0.1, retries=1000))) as hasty:
        for call in CALLS.values():
            with pytest.raises(ServiceError, match="did not answer"):
                call(hasty)
    assert {path for _, path in server.requests} <= {"/aspects?action=ingestProposalBatch"}


def test_so_is_one_whose_answer_never_ends(monkeypatch):
    monkeypatch.setattr(transport, "PATIENCE", 0.3)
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
        {"value": None, "aspect": None, "data": None},
        {"value": {}, "aspect": {"x": 1}, "data": {"me": None}},
    ],
    ids=str,
)
def test_a_200_is_no_success_unless_it_is_datahubs_answer(server, client, call, body):
    server.fail(body)
    with pytest.raises(ServiceError, match=r"not as DataHub does|refused a GraphQL call|did not say who"):
        CALLS[call](client)


def test_what_a_false_200_swallowed_goes_with_the_next_run(shop, files, dq):
    files.write(metric(id="nulls"))
    shop.datahub.fail({"errors": ["boom"], "echo": shop.datahub.token}, times=None)
    ran = dq("check", "--datahub", status=3)
    assert (ran.json["reported"], "boom" in ran.said(), shop.datahub.token in ran.out) == (0, True, False)
    shop.datahub.recover()
    assert dq("check", "--datahub", status=1).json["reported"] == len(shop.events("nulls")) == 2
