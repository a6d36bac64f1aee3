import json
from datetime import datetime, timezone
from urllib.parse import quote, urlsplit

import pytest

from airflow_dq_provider.datahub.server import Server
from airflow_dq_provider.hooks import DataHubHook
from airflow_dq_provider.model.errors import ServiceError
from tests.support.files import ORDERS_URN


def connect(monkeypatch, connection):
    monkeypatch.setenv("AIRFLOW_CONN_OTHER", connection if isinstance(connection, str) else json.dumps(connection))
    return DataHubHook("other")


def test_the_forms_of_connection_that_datahub_users_have(account, monkeypatch):
    url, token = account.datahub.url, account.datahub.token
    port = urlsplit(url).port
    for connection in (
        {
            "conn_type": "datahub_rest",
            "host": f"{url}/",
            "password": f"{token}\n",
            "extra": {"timeout_sec": "5", "other": 1},
        },
        {"conn_type": "dq_datahub", "host": "127.0.0.1", "port": port, "password": token},
        f"datahub-rest://:{quote(token, safe='')}@{quote(url, safe='')}",
    ):
        ok, message = connect(monkeypatch, connection).test_connection()
        assert ok, message


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"password": "s3cret"}, "Check the token"),
        ({"password": "s3\ncret"}, "HTTP forbids"),
        ({"conn_type": "datahub-kafka"}, "HTTP address"),
    ],
)
def test_a_bad_connection_is_explained_without_its_token(account, monkeypatch, change, words):
    ok, message = connect(
        monkeypatch, {"conn_type": "datahub-rest", "host": account.datahub.url, **change}
    ).test_connection()
    assert (ok, words in message, "cret" in message) == (False, True, False), message


def test_assertions_results_and_incidents_are_safe_to_repeat(account):
    hook = DataHubHook()
    info = {"type": "CUSTOM", "customAssertion": {"type": "mine", "entity": ORDERS_URN}}
    for _ in range(2):
        urn = hook.upsert_assertion("mine", info)
        hook.report_result("mine", ORDERS_URN, "fail", measured_at=datetime(2024, 1, 1, tzinfo=timezone.utc), value=1.5)
        hook.raise_incident("late", ORDERS_URN, title="Late")
    assert hook.get_aspect(urn, "assertionInfo")["customAssertion"] == info["customAssertion"]
    assert [(e["timestampMillis"], e["result"]["actualAggValue"]) for e in account.events("mine")] == [
        (1704067200000, 1.5)
    ]
    hook.resolve_incident("late", message="Loaded")
    hook.retire_assertion("mine")
    assert [(one["title"], one["status"]["state"]) for one in account.incidents()] == [("Late", "RESOLVED")]
    assert (hook.get_aspect(urn, "status"), hook.get_aspect(f"{urn}2", "status")) == ({"removed": True}, None)


@pytest.mark.parametrize(
    ("written", "called"),
    [
        ("acme.acryl.io", "https://acme.acryl.io/gms"),
        ("http://acme.acryl.io:8080/", "https://acme.acryl.io/gms"),
        ("https://acme.acryl.io/api/gms", "https://acme.acryl.io/gms"),
        ("https://acme.acryl.io/gms/", "https://acme.acryl.io/gms"),
        ("http://acryl.io.example.com:8080", "http://acryl.io.example.com:8080"),
        ("http://proxy:9002/acme.acryl.io/api/gms", "http://proxy:9002/acme.acryl.io/api/gms"),
    ],
)
def test_an_address_in_datahub_cloud_is_normalised(written, called):
    assert Server(written).endpoint.geturl() == called


@pytest.mark.parametrize(
    "write",
    [
        lambda hook: hook.retire_assertion("x" * 600),
        lambda hook: hook.upsert_assertion("mine ", {"type": "CUSTOM"}),
        lambda hook: hook.report_operation(ORDERS_URN.replace("PROD", "PRODUCTION")),
        lambda hook: hook.report_result("mine", "shop.core.orders", "pass", measured_at=datetime.now(timezone.utc)),
        lambda hook: hook.retire_assertion("a,b"),
    ],
)
def test_a_write_that_datahub_would_skip_is_an_error(account, write):
    with pytest.raises(ServiceError, match=r"would not store it|skipped") as error:
        write(DataHubHook())
    assert (error.value.retryable, account.datahub.proposals) == (False, [])
