"""From Airflow's connections to the services that the layers below work with."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cache, cached_property
from typing import Any

from airflow.providers.common.compat.sdk import AirflowNotFoundException, BaseHook

from airflow_dq_provider.adapters.snowflake.adapter import SnowflakeAdapter
from airflow_dq_provider.datahub.client import DataHubClient
from airflow_dq_provider.history import databases
from airflow_dq_provider.history.databases import Database
from airflow_dq_provider.hooks.datahub import DataHubHook
from airflow_dq_provider.hooks.warehouses import default_conn_id, open_engine, platforms_of
from airflow_dq_provider.model.errors import InvalidInputError, invalid
from airflow_dq_provider.model.problems import Problem
from airflow_dq_provider.model.project import Project
from airflow_dq_provider.outcomes.services import Services
from airflow_dq_provider.warehouse.engines import Engine


class UnknownConnectionError(InvalidInputError):
    """Airflow has no connection of this id."""


def find_connection(conn_id: str) -> Any:
    try:
        return BaseHook.get_connection(conn_id)
    except AirflowNotFoundException:
        message = f"there is no Airflow connection '{conn_id}'. Add it, or set AIRFLOW_CONN_{conn_id.upper()}."
        raise UnknownConnectionError([Problem(None, message)]) from None


def snowflake_hook(conn_id: str, role: str | None = None, warehouse: str | None = None) -> Any:
    from airflow.providers.snowflake.hooks.snowflake import SnowflakeHook

    # Whatever the account's default, a history entry must be committed when its statement ends.
    parameters = {**(find_connection(conn_id).extra_dejson.get("session_parameters") or {}), "AUTOCOMMIT": True}
    return SnowflakeHook(snowflake_conn_id=conn_id, role=role, warehouse=warehouse, session_parameters=parameters)


def open_warehouse(conn_id: str, role: str | None = None, warehouse: str | None = None) -> SnowflakeAdapter:
    """The connection is looked up when the first statement needs it."""
    return Connections((), conn_id, role, warehouse).open_warehouse()


def open_history(conn_id: str) -> Database:
    connection = find_connection(conn_id)
    if connection.conn_type == "sqlite":
        # Airflow reads sqlite:////var/history.db as a schema, and sqlite://history.db as a host.
        path = connection.host or connection.schema
        if not path:
            raise invalid(None, f"connection '{conn_id}' must have the SQLite file's path as its host.")
        return databases.in_sqlite(path)
    if connection.conn_type not in ("postgres", "postgresql"):
        raise invalid(
            None, f"history needs a postgres or sqlite connection, and '{conn_id}' is {connection.conn_type}."
        )
    try:
        from airflow.providers.postgres.hooks.postgres import PostgresHook
    except ImportError:
        raise invalid(None, "history in PostgreSQL needs an extra. Install 'airflow-dq-provider[postgres]'.") from None
    return databases.in_postgres(PostgresHook(postgres_conn_id=conn_id).get_conn)


def open_datahub(conn_id: str) -> DataHubClient:
    return DataHubHook(conn_id)._client


@dataclass(frozen=True)
class Connections:
    """The ids that one run was given. It holds no secret, so a trigger may carry it."""

    conn_ids: Sequence[str] = ()
    """Of any warehouse. Each serves the platform of its type, and the other platforms get their default ones."""
    snowflake_conn_id: str = "snowflake_default"
    role: str | None = None
    warehouse: str | None = None
    catalog_conn_id: str | None = None
    """The DataHub to read operations from."""

    def to_json(self) -> dict[str, Any]:
        return {**asdict(self), "conn_ids": list(self.conn_ids)}

    @cached_property
    def _types(self) -> dict[str, str]:
        return {conn_id: find_connection(conn_id).conn_type or "" for conn_id in self.conn_ids}

    @property
    def for_snowflake(self) -> str:
        return next((own for own, kind in self._types.items() if kind == "snowflake"), self.snowflake_conn_id)

    def open_warehouse(self) -> SnowflakeAdapter:
        hook = cache(lambda: snowflake_hook(self.for_snowflake, self.role, self.warehouse))
        return SnowflakeAdapter(lambda: hook().get_conn())

    def open_engine(self, platform: str) -> Engine:
        reaching = {own: platforms_of(kind) for own, kind in self._types.items() if platform in platforms_of(kind)}
        conn_id = min(reaching, key=lambda own: reaching[own].index(platform), default=default_conn_id(platform))
        return open_engine(platform, conn_id, find_connection(conn_id).conn_type or "")

    def open_catalog(self) -> DataHubClient:
        return open_datahub(self.catalog_conn_id or DataHubHook.default_conn_name)

    def for_reading(self) -> Services:
        """Without history, and reporting nowhere."""
        return Services(self.open_warehouse(), None, None, self)

    def implied_platform(self, entity: Any) -> dict[str, str]:
        """The key ``platform``, if the one connection says where plain names live."""
        plain = not any(str(one).startswith("urn:") for one in ([entity] if isinstance(entity, str) else entity))
        reached = [platforms_of(kind) for kind in self._types.values()]
        return {"platform": reached[0][0]} if plain and len(reached) == 1 and reached[0] else {}

    def check_needed(self, project: Project) -> None:
        """Passing over a connection would check a table of the same name somewhere else."""
        platforms = {assertion.entity.platform for assertion in project.loaded}
        taken: dict[str, str] = {}
        for conn_id, kind in self._types.items():
            if kind != "snowflake" and not platforms.intersection(platforms_of(kind)):
                advice = (
                    f"Give them 'platform: {reached[0]}'." if (reached := platforms_of(kind)) else "Choose another."
                )
                raise invalid(None, f"connection '{conn_id}' is {kind}, and no assertion's table is there. {advice}")
            if taken.setdefault(kind, conn_id) != conn_id:
                raise invalid(None, f"connections '{taken[kind]}' and '{conn_id}' are both {kind}. Give one.")
