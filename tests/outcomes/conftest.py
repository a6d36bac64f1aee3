import json

import pytest

from airflow_dq_provider.datahub import transport
from airflow_dq_provider.sandbox.datahub.messages import Response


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
def refuse(shop, monkeypatch, pauses):
    """Has DataHub answer with ``status``, after ``seconds``, each request whose body ``when`` accepts."""
    answer = shop.datahub._api.answer

    def start(status, when, *, seconds=0, body=b'{"message": "No"}', headers=None):
        def answer_or_refuse(request):
            if not when((request.body or b"").decode()):
                return answer(request)
            pauses.sleep(seconds)
            return Response(status, body, headers or {})

        monkeypatch.setattr(shop.datahub._api, "answer", answer_or_refuse)

    return start


@pytest.fixture
def impatient(shop, monkeypatch):
    """Flags for a DataHub connection that does not retry."""
    connection = {"conn_type": "datahub_rest", "host": shop.datahub.url, "password": shop.datahub.token}
    monkeypatch.setenv("AIRFLOW_CONN_IMPATIENT", json.dumps({**connection, "extra": {"retry_max_times": 0}}))
    return "--datahub-conn", "impatient"
