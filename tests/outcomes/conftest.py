import json

import pytest


@pytest.fixture
def impatient(shop, monkeypatch):
    """Flags for a DataHub connection that does not retry."""
    connection = {"conn_type": "datahub_rest", "host": shop.datahub.url, "password": shop.datahub.token}
    monkeypatch.setenv("AIRFLOW_CONN_IMPATIENT", json.dumps({**connection, "extra": {"retry_max_times": 0}}))
    return "--datahub-conn", "impatient"
