"""The other warehouses, each through its own provider's hook. A new one is a row of ``_PLATFORMS``."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from airflow_dq_provider.adapters.snowflake.adapter import Row
from airflow_dq_provider.model.errors import invalid
from airflow_dq_provider.warehouse.engines import Engine


def _committing(hook: Any) -> Callable[[], Any]:
    """Inside one long transaction, every poll would see the same snapshot."""

    def connect() -> Any:
        connection = hook.get_conn()
        connection.autocommit = True
        return connection

    return connect


def _postgres(platform: str, conn_id: str) -> Engine:
    from airflow.providers.postgres.hooks.postgres import PostgresHook

    return Engine(platform, _committing(PostgresHook(postgres_conn_id=conn_id)))


def _redshift(platform: str, conn_id: str) -> Engine:
    from airflow.providers.amazon.aws.hooks.redshift_sql import RedshiftSQLHook

    return Engine(platform, _committing(RedshiftSQLHook(redshift_conn_id=conn_id)))


def _bigquery(platform: str, conn_id: str) -> Engine:
    from airflow.providers.google.cloud.hooks.bigquery import BigQueryHook

    def run(client: Any, sql: str) -> list[Row]:
        return [dict(row.items()) for row in client.query_and_wait(sql)]

    hook = BigQueryHook(gcp_conn_id=conn_id, use_legacy_sql=False)
    return Engine(platform, lambda: hook.get_client(hook.project_id, hook.location), run, hook.location)


def _databricks(platform: str, conn_id: str) -> Engine:
    from airflow.providers.databricks.hooks.databricks_sql import DatabricksSqlHook

    def connect() -> Any:
        # The hook keeps its connection, so one that broke needs a new hook.
        hook = DatabricksSqlHook(databricks_conn_id=conn_id)
        own = hook.databricks_conn.extra_dejson.get("session_configuration") or {}
        hook.session_config = {**own, "timezone": "UTC"}
        return hook.get_conn()

    return Engine(platform, connect)


class _Platform(NamedTuple):
    """Its extra has the platform's name."""

    default_conn_id: str
    conn_types: tuple[str, ...]
    open: Callable[[str, str], Engine]


_PLATFORMS = {
    "postgres": _Platform("postgres_default", ("postgres", "postgresql"), _postgres),
    "redshift": _Platform("redshift_default", ("redshift",), _redshift),
    "bigquery": _Platform("google_cloud_default", ("gcpbigquery", "google_cloud_platform"), _bigquery),
    "databricks": _Platform("databricks_default", ("databricks",), _databricks),
}


def platforms_of(conn_type: str) -> list[str]:
    """Those that a connection of this type can reach, the likeliest first. Redshift speaks PostgreSQL's protocol."""
    own = [name for name, platform in _PLATFORMS.items() if conn_type in platform.conn_types]
    return [*own, "redshift"] if own == ["postgres"] else own


def default_conn_id(platform: str) -> str:
    return _PLATFORMS[platform].default_conn_id


def open_engine(platform: str, conn_id: str, conn_type: str) -> Engine:
    reached = platforms_of(conn_type)
    if platform not in reached:
        wanted = " or ".join(_PLATFORMS[platform].conn_types)
        raise invalid(None, f"{platform} needs a connection of type {wanted}, and '{conn_id}' is {conn_type}.")
    try:
        return _PLATFORMS[reached[0]].open(platform, conn_id)
    except ImportError:
        raise invalid(None, f"{platform} needs an extra. Install 'airflow-dq-provider[{reached[0]}]'.") from None
