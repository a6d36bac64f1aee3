"""Redshift's sessions, catalog and errors."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Sequence
from contextlib import closing
from functools import cached_property
from typing import Any
from urllib.parse import urlsplit
from weakref import WeakKeyDictionary

from airflow_dq_provider.adapters.base import LineageName, Target
from airflow_dq_provider.adapters.catalog import among, tables_in
from airflow_dq_provider.adapters.database import Row, rows_of, without_values
from airflow_dq_provider.adapters.governance import is_about, masked_names
from airflow_dq_provider.adapters.postgres import PostgresAdapter, add_driver_defaults
from airflow_dq_provider.adapters.redshift.change_sources import read_log
from airflow_dq_provider.adapters.redshift.dialect import RedshiftDialect
from airflow_dq_provider.adapters.writers.postgres import RedshiftWriter
from airflow_dq_provider.model.errors import ServiceError, StatementError
from airflow_dq_provider.model.freshness import FreshnessProbe, Observation
from airflow_dq_provider.model.names import ObjectName
from airflow_dq_provider.model.platforms import PLATFORMS
from airflow_dq_provider.model.tables import ColumnType, Table

_PORT = 5439
_SECONDS_TO_ANSWER = 30
_LONGEST_LABEL = 320
_NO_QUERY_GROUP = ("", "default", "unset")
_ENDPOINT = re.compile(r"([^.]+)\.[^.]+\.([^.]+)\.[^.]+\.amazonaws\.com(?:\.cn)?")
_CONCURRENT_CHANGE = re.compile(r"^1023|concurrent transaction|could not open relation|cache lookup failed")
_ABORTED = re.compile(r"^abort query|\bWLM\b|cancell?ed on user")
# The catalog gives an external table's types as Hive spells them.
_SPELLINGS = {"float": "real", "binary varying": "varbinary", "varbyte": "varbinary"}


class RedshiftAdapter(PostgresAdapter):
    platform = PLATFORMS["redshift"]
    dialect = RedshiftDialect()
    table_writer = RedshiftWriter
    has_jit = False
    connect_seconds = 180  # A serverless workgroup may have to resume.

    def __init__(self, target: Target) -> None:
        super().__init__(target)
        self._process_ids: WeakKeyDictionary[Any, int] = WeakKeyDictionary()

    def list_tables(self, database: str, schema: str, names: Sequence[str] | None) -> list[Table]:
        rows = self.query(
            "SELECT table_catalog AS db, table_schema AS sch, table_name AS tbl, column_name AS col,\n"
            "  data_type AS typ, numeric_precision AS digits, numeric_scale AS decimals\n"
            f"FROM svv_columns WHERE {among(self.dialect, 'table_schema', [schema])}\n"
            f"AND {among(self.dialect, 'table_name', names)} ORDER BY ordinal_position"
        )
        for row in rows:
            if row["TYP"] == "numeric" and row["DECIMALS"] is not None:
                row["TYP"] = f"numeric({row['DIGITS']},{row['DECIMALS']})"
        return tables_in(rows, self.column_type)

    def column_type(self, native: str) -> ColumnType:
        word = native.partition("<")[0]
        return super().column_type(_SPELLINGS.get(word, word))

    def observe(self, source: str, probes: Sequence[FreshnessProbe], now: int) -> list[Observation]:
        return read_log(self, probes, now)

    def masked_columns(self, name: ObjectName) -> set[str]:
        on_table = is_about(self.dialect, name, "schema_name")
        rows = self.query(f"SELECT output_columns FROM svv_attached_masking_policy WHERE {on_table}")
        return masked_names(column for row in rows for column in json.loads(row["OUTPUT_COLUMNS"]))

    def lineage_dataset(self, name: ObjectName) -> LineageName:
        if not self.target.url:
            hook = self._amazon_hook or self._postgres_hook()
            server = hook.get_openlineage_database_info(self._airflow_connection())
            return LineageName(f"{server.scheme}://{server.authority}", ".".join(name))
        url = urlsplit(self.target.url)
        host = url.hostname or "localhost"
        cluster = ".".join(endpoint.groups()) if (endpoint := _ENDPOINT.fullmatch(host)) else host
        return LineageName(f"redshift://{cluster}:{url.port or _PORT}", ".".join(name))

    @cached_property
    def _amazon_hook(self) -> Any:
        """None unless the connection is of the type redshift. It is kept, so that cancelling looks nothing up."""
        if self.target.url or self._airflow_connection().conn_type != "redshift":
            return None
        from airflow.providers.amazon.aws.hooks.redshift_sql import RedshiftSQLHook

        hook = RedshiftSQLHook(redshift_conn_id=self.target.conn)
        # The driver's timeout is for each read. A statement that it keeps prepared would outlive a rebuilt table.
        seconds = math.ceil(self.statement_seconds) + _SECONDS_TO_ANSWER
        add_driver_defaults(hook.conn, max_prepared_statements=0, timeout=seconds)
        return hook

    def _open(self) -> Any:
        if self._amazon_hook:
            return self._amazon_hook.get_conn()
        try:
            session: Any = super()._open() if self.target.url else self._postgres_hook().get_conn()
        except ImportError:
            raise self._missing_extra("postgres") from None
        if hasattr(session, "prepare_threshold"):  # psycopg 3.
            session.prepare_threshold = None
        return session

    def _prepare(self, session: Any) -> None:
        (own,) = _run(session, "SELECT PG_BACKEND_PID() AS pid, CURRENT_SETTING('query_group') AS label")
        self._process_ids[session] = own["pid"]
        # A group that the user already has may choose the queue that their queries wait in.
        if own["label"] in _NO_QUERY_GROUP:
            label = re.sub(r"[^\w. -]", "_", str(self.target.tag), flags=re.ASCII)[:_LONGEST_LABEL]
            _run(session, f"SET query_group TO '{label}'")
        if self.timeout:  # A little later than our own limit. It is for when this process dies and cannot cancel.
            _run(session, f"SET statement_timeout TO {math.ceil(self.timeout + 1) * 1000}")

    def _begin(self) -> str:
        return "BEGIN READ ONLY"  # Amazon's driver sends one statement at a time.

    def _interrupt(self, session: Any) -> None:
        if not self._amazon_hook:
            super()._interrupt(session)
            return
        # Amazon's driver cannot cancel, so a second session has to.
        with closing(self._open()) as other:
            other.autocommit = True
            _run(other, f"SELECT PG_CANCEL_BACKEND({self._process_ids[session]})")

    def _classify(self, error: Exception) -> Exception:
        if error.args and isinstance(fields := error.args[0], dict):  # As Amazon's driver raises.
            return self._by_sqlstate(fields.get("C", ""), fields.get("M", ""))
        return super()._classify(error)

    def _by_sqlstate(self, state: str, message: str) -> ServiceError:
        # Redshift calls a bad cast or an overflow an internal error.
        if state.startswith("XX") and not (_CONCURRENT_CHANGE.search(message) or _ABORTED.search(message)):
            return StatementError(without_values(message))
        return super()._by_sqlstate(state, message)


def _run(session: Any, sql: str) -> list[Row]:
    """Run a statement outside a transaction, whose end would undo a setting."""
    with closing(session.cursor()) as cursor:
        cursor.execute(sql)
        return rows_of(cursor)
