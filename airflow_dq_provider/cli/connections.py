"""Finds connections for the command line: Airflow's first, then Snowflake's and DataHub's own settings."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from types import ModuleType
from typing import TYPE_CHECKING, Any

from airflow_dq_provider.adapters.snowflake.adapter import SnowflakeAdapter
from airflow_dq_provider.history.databases import Database
from airflow_dq_provider.model.errors import InvalidInputError, invalid
from airflow_dq_provider.model.problems import suggest

if TYPE_CHECKING:
    from airflow_dq_provider.datahub.client import DataHubClient
    from airflow_dq_provider.model.project import Project
    from airflow_dq_provider.warehouse.engines import Engine


def _airflow() -> ModuleType:
    """Importing Airflow takes seconds and sets up its logging, so it waits until a connection is needed."""
    os.environ.setdefault("AIRFLOW__LOGGING__LOGGING_LEVEL", "ERROR")
    from airflow_dq_provider.hooks import connections

    return connections


def _type_of(name: str) -> str:
    """A name that Airflow does not know can only be one of Snowflake's own."""
    airflow = _airflow()
    try:
        return str(airflow.find_connection(name).conn_type)
    except airflow.UnknownConnectionError:
        _from_connections_toml(name, None, None)
        return "snowflake"


@dataclass(frozen=True)
class Openers:
    """For the names given to --conn."""

    names: Sequence[str]

    def _elsewhere(self) -> Any:
        return _airflow().Connections([name for name in self.names if _type_of(name) != "snowflake"])

    def check_needed(self, project: Project) -> None:
        if self.names:
            self._elsewhere().check_needed(project)

    def open_engine(self, platform: str) -> Engine:
        return self._elsewhere().open_engine(platform)  # type: ignore[no-any-return]

    def open_catalog(self) -> DataHubClient:
        return open_datahub(None)


def open_warehouse(given: str | Sequence[str], role: str | None, warehouse: str | None) -> SnowflakeAdapter:
    """Snowflake, by the one of the given names that is a connection to it."""

    @cache
    def connector() -> Callable[[], Any]:
        airflow = _airflow()
        names = [name for name in ([given] if isinstance(given, str) else given) if _type_of(name) == "snowflake"]
        if len(names) > 1:
            raise invalid(None, f"--conn names {len(names)} Snowflake connections. Give one.")
        name = names[0] if names else "snowflake_default"
        try:
            return airflow.snowflake_hook(name, role, warehouse).get_conn  # type: ignore[no-any-return]
        except airflow.UnknownConnectionError:
            return _from_connections_toml(name, role, warehouse)

    return SnowflakeAdapter(lambda: connector()())


def _from_connections_toml(name: str, role: str | None, warehouse: str | None) -> Callable[[], Any]:
    import snowflake.connector
    from snowflake.connector.config_manager import CONFIG_MANAGER

    CONFIG_MANAGER.read_config()
    known: Any = CONFIG_MANAGER["connections"]
    if name not in known:
        raise invalid(
            None,
            f"'{name}' is neither an Airflow connection nor in Snowflake's connections.toml.{suggest(name, known)} "
            f"Pass --conn, or set AIRFLOW_CONN_{name.upper()}.",
        )
    overrides = {key: value for key, value in (("role", role), ("warehouse", warehouse)) if value}
    return lambda: snowflake.connector.connect(connection_name=name, autocommit=True, **overrides)


def open_history(conn_id: str) -> Database:
    return _airflow().open_history(conn_id)  # type: ignore[no-any-return]


def open_datahub(conn_id: str | None) -> DataHubClient:
    from airflow_dq_provider.datahub.client import DataHubClient, Server

    if not conn_id and (server := Server.of_datahub_cli()):
        return DataHubClient(server)
    try:
        return _airflow().open_datahub(conn_id or "datahub_rest_default")  # type: ignore[no-any-return]
    except InvalidInputError:
        if conn_id:
            raise
        message = "no DataHub is set up. Set DATAHUB_GMS_URL and DATAHUB_GMS_TOKEN, or pass --datahub-conn."
        raise invalid(None, message) from None
