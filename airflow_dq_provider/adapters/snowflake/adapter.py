"""Snowflake, through Airflow's hook or a name in ``connections.toml``. It has no read-only sessions."""

from __future__ import annotations

import json
import logging
import math
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cached_property
from typing import Any

from airflow_dq_provider.adapters.airflow_connections import UnknownConnectionError
from airflow_dq_provider.adapters.base import Adapter, LineageName
from airflow_dq_provider.adapters.database import Row, upper_cased
from airflow_dq_provider.adapters.snowflake import audit_log, change_sources, errors, listing, views
from airflow_dq_provider.adapters.snowflake.catalog import SnowflakeCatalog
from airflow_dq_provider.adapters.snowflake.dialect import SnowflakeDialect
from airflow_dq_provider.adapters.writers.snowflake import SnowflakeWriter
from airflow_dq_provider.model.errors import DataQualityError, ServiceError, invalid
from airflow_dq_provider.model.freshness import FreshnessProbe, Observation
from airflow_dq_provider.model.names import ObjectName, TableRef
from airflow_dq_provider.model.platforms import METADATA, SNOWFLAKE
from airflow_dq_provider.model.problems import suggest
from airflow_dq_provider.model.tables import Table
from airflow_dq_provider.sql import quoting

log = logging.getLogger(__name__)
_BAD_LOGINS = ("Incorrect username or password", "JWT token is invalid", "specified in the connect string", "is locked")


class SnowflakeAdapter(Adapter):
    platform = SNOWFLAKE
    dialect = SnowflakeDialect()
    table_writer = SnowflakeWriter
    connect_seconds = 180  # The connector allows two minutes for signing in through a browser.

    def catalog(self, refs: Iterable[TableRef]) -> SnowflakeCatalog:
        return SnowflakeCatalog(self, refs)

    def list_tables(self, database: str, schema: str, names: Sequence[str] | None) -> list[Table]:
        return listing.list_tables(self, database, schema, names)

    def tables_in_views(self, names: Sequence[ObjectName]) -> dict[ObjectName, set[ObjectName]]:
        found = views.read_definitions(self, names)
        return {name: views.tables_in(sql, name) for name, (metadata, sql) in found.items() if metadata.is_view or sql}

    def observe(self, source: str, probes: Sequence[FreshnessProbe], now: int) -> list[Observation]:
        return (change_sources.read_metadata if source == METADATA else audit_log.read_log)(self, probes, now)

    def find_and_observe(self, names: Collection[ObjectName], now: int) -> dict[ObjectName, tuple[Table, Observation]]:
        return change_sources.find_and_observe(self, names, now)

    def versions(self, queries: Sequence[str]) -> list[str | None]:
        from airflow_dq_provider.adapters.snowflake.versions import read_versions

        return read_versions(self, queries)

    def lineage_dataset(self, name: ObjectName) -> LineageName:
        database = self.hook().get_openlineage_database_info(self._airflow_connection())
        return LineageName(f"{database.scheme}://{database.authority}", ".".join(name))

    def json_member(self, column: str, key: str) -> str:
        return f'PARSE_JSON({column}):"{key}"::VARCHAR'

    def submit(self, sql: str) -> str:
        def start(session: Any) -> str:
            with session.cursor() as cursor:
                cursor.execute_async(sql)
                return str(cursor.sfqid)

        return self._with_session(start)

    def is_running(self, query_id: str) -> bool:
        return bool(self._with_session(lambda session: session.is_still_running(session.get_query_status(query_id))))

    def fetch(self, query_id: str) -> list[Row]:
        def read(session: Any) -> list[Row]:
            with session.cursor() as cursor:
                cursor.get_results_from_sfqid(query_id)
                rows = cursor.fetchall()  # Only this fills in the description.
                return [dict(zip((column[0] for column in cursor.description), row, strict=True)) for row in rows]

        return upper_cased(self._with_session(read))

    def cancel_submitted(self, query_ids: Iterable[str]) -> None:
        for query_id in query_ids:
            try:
                self.query(f"SELECT SYSTEM$CANCEL_QUERY({quoting.text(query_id)})")
            except ServiceError as error:
                log.warning("A query could not be cancelled: %s", error)

    def hook(self) -> Any:
        from airflow.providers.snowflake.hooks.snowflake import SnowflakeHook

        own = self._airflow_connection().extra_dejson.get("session_parameters")
        target = self.target
        return SnowflakeHook(
            snowflake_conn_id=target.conn,
            role=target.role,
            warehouse=target.warehouse,
            session_parameters=self._parameters(own),
        )

    def _parameters(self, own: dict[str, Any] | None) -> dict[str, Any]:
        """A connection's own query tag stays, since its owner may attribute costs by it."""
        parameters = {"QUERY_TAG": json.dumps(self.target.tag.members())}
        parameters |= {name.upper(): value for name, value in (own or {}).items()}
        # It is for a submitted query, which nothing here waits for.
        limit = {"STATEMENT_TIMEOUT_IN_SECONDS": math.ceil(self.timeout) + 1} if self.timeout else {}
        # Whatever the account's default, a history entry must be committed when its statement ends.
        return {**parameters, **limit, "AUTOCOMMIT": True}

    @cached_property
    def _connector(self) -> Callable[[], Any]:
        try:
            return self.hook().get_conn  # type: ignore[no-any-return]
        except UnknownConnectionError:
            if not self.target.outside_airflow:
                raise
        import snowflake.connector

        name = self.target.conn or ""
        parameters = self._parameters(require_in_connections_toml(name).get("session_parameters"))
        given = {key: value for key in ("role", "warehouse") if (value := getattr(self.target, key))}
        return lambda: snowflake.connector.connect(
            connection_name=name, autocommit=True, session_parameters=parameters, **given
        )

    def _connect(self) -> Any:
        return self._connector()

    def _execute_bare(self, session: Any, statements: Sequence[str]) -> list[Row]:
        if len(statements) == 1:
            return super()._execute_bare(session, statements)
        with session.cursor() as cursor:
            cursor.execute(";\n".join(statements), num_statements=len(statements))
        return []

    def _connection_error(self, error: Exception) -> DataQualityError:
        retryable = not any(words in str(error) for words in _BAD_LOGINS)
        return ServiceError(f"Cannot connect to Snowflake: {error}", retryable=retryable)

    def _interrupt(self, session: Any) -> None:
        with self._connect() as other, other.cursor() as cursor:
            cursor.execute(f"SELECT SYSTEM$CANCEL_ALL_QUERIES({int(session.session_id)})")

    def _classify(self, error: Exception) -> Exception:
        return errors.classify(error)


def require_in_connections_toml(name: str) -> Any:
    """Return the settings of a connection that Airflow does not know."""
    from snowflake.connector.config_manager import CONFIG_MANAGER

    CONFIG_MANAGER.read_config()
    known: Any = CONFIG_MANAGER["connections"]
    if name not in known:
        raise invalid(
            None,
            f"'{name}' is neither an Airflow connection nor in Snowflake's connections.toml.{suggest(name, known)} "
            f"Pass --conn, or set AIRFLOW_CONN_{name.upper()}.",
        )
    return known[name]
