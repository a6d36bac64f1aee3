"""Creates a DataHub client from an Airflow connection, or from the settings of DataHub's own CLI."""

from __future__ import annotations

from airflow_dq_provider.adapters import airflow_connections
from airflow_dq_provider.datahub.client import DataHubClient
from airflow_dq_provider.datahub.server import Server
from airflow_dq_provider.model.errors import InvalidInputError, invalid

_DEFAULT_CONN_ID = "datahub_rest_default"


def open_datahub(conn_id: str | None, *, outside_airflow: bool = False) -> DataHubClient:
    """Return a client for an Airflow connection. Outside Airflow, the default is the server of DataHub's own CLI."""
    if conn_id or not outside_airflow:
        return _from_airflow(conn_id or _DEFAULT_CONN_ID)
    if server := Server.from_datahub_cli():
        return DataHubClient(server)
    try:
        return _from_airflow(_DEFAULT_CONN_ID)
    except InvalidInputError:
        message = "no DataHub is set up. Set DATAHUB_GMS_URL and DATAHUB_GMS_TOKEN, or pass --datahub-conn."
        raise invalid(None, message) from None


def _from_airflow(conn_id: str) -> DataHubClient:
    connection = airflow_connections.find(conn_id)
    if not connection.host or (connection.conn_type or "").endswith(("kafka", "file")):
        raise invalid(None, f"connection '{conn_id}' must have DataHub's HTTP address as its host.")
    parts = Server(connection.host).written
    if connection.port and not parts.port:
        parts = parts._replace(netloc=f"{parts.netloc}:{connection.port}")
    return DataHubClient(Server.with_options(parts.geturl(), connection.password, connection.extra_dejson))
