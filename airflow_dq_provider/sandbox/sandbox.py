"""Starts the local Snowflake and DataHub, and tells clients how to reach them."""

from __future__ import annotations

import json
import os
from contextlib import ExitStack, closing
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from airflow_dq_provider.sandbox.errors import SandboxError

if TYPE_CHECKING:
    from airflow_dq_provider.sandbox.alerts import AlertInbox
    from airflow_dq_provider.sandbox.datahub import DataHubServer
    from airflow_dq_provider.sandbox.snowflake.server import SnowflakeServer

_EXTRA_MODULES = ("duckdb", "pyarrow", "cryptography", "certifi", "graphql")


class Sandbox:
    """A Snowflake account, a DataHub and an inbox for alerts on free loopback ports, served by threads of this process.

    :param latency_ms: Delay before each statement that a client sends, as a network would add.
    :param scheduler: Whether DMFs run by themselves, on the clock and after changes.
    """

    snowflake: SnowflakeServer
    datahub: DataHubServer
    alerts: AlertInbox

    def __init__(self, latency_ms: float = 0, scheduler: bool = True) -> None:
        if latency_ms < 0:
            raise SandboxError(f"The latency cannot be negative, but is {latency_ms} ms.")
        self._latency_ms = latency_ms
        self._scheduler = scheduler
        self._servers: ExitStack | None = None

    def __enter__(self) -> Sandbox:
        if self._servers is not None:
            raise SandboxError("This sandbox is already running.")
        _require_extra()
        _require_duckdb_2()
        # Imported here so that the package can be imported quickly, and without the extra.
        from airflow_dq_provider.sandbox.alerts import AlertInbox
        from airflow_dq_provider.sandbox.datahub import DataHubServer
        from airflow_dq_provider.sandbox.snowflake.server import SnowflakeServer

        with ExitStack() as servers:
            self.snowflake = servers.enter_context(SnowflakeServer(self._latency_ms, self._scheduler))
            # With a clock of its own, DataHub would refuse the results that `advance` makes.
            self.datahub = servers.enter_context(DataHubServer(clock=self.snowflake.account.monitor.now))
            self.alerts = servers.enter_context(closing(AlertInbox()))
            self._servers = servers.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        servers, self._servers = self._servers, None
        if servers is not None:
            servers.close()

    @property
    def environment(self) -> dict[str, str]:
        """The variables that point Airflow, the Snowflake connector and DataHub's client at this sandbox."""
        self._require_running()
        datahub = {"conn_type": "datahub-rest", "host": self.datahub.url, "password": self.datahub.token}
        no_proxy = _no_proxy()
        return {
            "AIRFLOW_CONN_SNOWFLAKE_DEFAULT": json.dumps(self.snowflake.airflow_connection),
            "AIRFLOW_CONN_DATAHUB_REST_DEFAULT": json.dumps(datahub),
            "AIRFLOW_CONN_DATA_ALERTS": json.dumps(self.alerts.airflow_connection),
            "DATAHUB_GMS_URL": self.datahub.url,
            "DATAHUB_GMS_TOKEN": self.datahub.token,
            "DATAHUB_TELEMETRY_ENABLED": "false",
            # Otherwise the connector probes cloud metadata addresses at each login.
            "SNOWFLAKE_DISABLE_PLATFORM_DETECTION": "true",
            "REQUESTS_CA_BUNDLE": str(self.snowflake.ca_bundle),
            "NO_PROXY": no_proxy,
            "no_proxy": no_proxy,
        }

    def load(self, spec: str) -> None:
        """Run `FILE.sql`, or make a table from `DB.SCHEMA.TABLE=FILE.csv` or `DB.SCHEMA.TABLE=FILE.parquet`."""
        self._require_running()
        from airflow_dq_provider.sandbox.loader import load

        load(self.snowflake.account, spec)

    def execute(self, sql: str) -> list[tuple[Any, ...]]:
        """Run a statement or a script in a session of its own, and return the rows of the last statement."""
        self._require_running()
        return self.snowflake.execute(sql)

    def _require_running(self) -> None:
        if self._servers is None:
            raise SandboxError("The sandbox is not running. Use it as `with Sandbox() as sandbox:`.")


def _require_extra() -> None:
    missing = [name for name in _EXTRA_MODULES if find_spec(name) is None]
    if missing:
        raise SandboxError(
            f"The sandbox needs {', '.join(missing)}. On Python 3.11 or later, install the extra `sandbox`: "
            "pip install 'airflow-dq-provider[sandbox]'"
        )


def _require_duckdb_2() -> None:
    """Refuse DuckDB 1, which lets a division by zero succeed where Snowflake raises an error."""
    import duckdb

    if int(duckdb.__version__.partition(".")[0]) < 2:
        raise SandboxError(
            f"The sandbox needs DuckDB 2.0 or later, but {duckdb.__version__} is installed. On Python 3.11 or later, "
            "install the extra `sandbox`: pip install 'airflow-dq-provider[sandbox]'"
        )


def _no_proxy() -> str:
    listed = os.environ.get("no_proxy") or os.environ.get("NO_PROXY") or ""
    hosts = [host.strip() for host in listed.split(",") if host.strip()]
    # `*` means every host only when it stands alone.
    return ",".join(hosts if hosts == ["*"] or "127.0.0.1" in hosts else [*hosts, "127.0.0.1"])
