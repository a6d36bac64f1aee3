"""BigQuery's jobs, catalog and errors."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from airflow_dq_provider.adapters.base import Adapter, LineageName
from airflow_dq_provider.adapters.bigquery.change_sources import read_log, read_metadata
from airflow_dq_provider.adapters.bigquery.dialect import BigQueryDialect, column_type
from airflow_dq_provider.adapters.catalog import among, tables_in
from airflow_dq_provider.adapters.database import Row, one_line, without_numbers, without_values
from airflow_dq_provider.adapters.governance import is_about, masked_names
from airflow_dq_provider.adapters.writers.bigquery import BigQueryWriter
from airflow_dq_provider.model.errors import DataQualityError, ServiceError, StatementError
from airflow_dq_provider.model.freshness import FreshnessProbe, Observation
from airflow_dq_provider.model.names import ObjectName
from airflow_dq_provider.model.platforms import METADATA, PLATFORMS
from airflow_dq_provider.model.tables import ColumnType, Table

_SECONDS_A_REQUEST = 60
_LONGEST_LABEL = 63
# The reasons that BigQuery gives with an error. Its status alone says too little: a 403 may be any of five.
_MISSING = ("notFound", "accessDenied")
_TOO_LARGE = ("resourcesExceeded", "responseTooLarge", "billingTierLimitExceeded", "bytesBilledLimitExceeded")
_INVALID = ("invalid", "invalidQuery")
_LASTING = ("billingNotEnabled", "accessNotConfigured", "authError", "blocked", "quotaExceeded")
_ABOUT_THE_TEXT = re.compile(r" at \[\d+:\d+\]$|^Cannot query over table ")


@dataclass
class _Session:
    client: Any
    job: Any = None
    """The one that is running."""
    interrupted: bool = False


class _Columns(dict[str, ColumnType]):
    """A table's columns. A pseudo-column such as ``_PARTITIONTIME`` can be looked up, and is not listed."""

    def __init__(self, columns: Mapping[str, ColumnType], hidden: set[str]) -> None:
        super().__init__({name: type_ for name, type_ in columns.items() if name not in hidden})
        self._pseudo = {name.upper(): columns[name] for name in hidden}

    def __contains__(self, name: object) -> bool:
        return super().__contains__(name) or str(name).upper() in self._pseudo

    def __missing__(self, name: str) -> ColumnType:
        return self._pseudo[name.upper()]


class BigQueryAdapter(Adapter):
    platform = PLATFORMS["bigquery"]
    dialect = BigQueryDialect()
    table_writer = BigQueryWriter

    def list_tables(self, database: str, schema: str, names: Sequence[str] | None) -> list[Table]:
        project = database.lower()
        try:
            return self._list_dataset(project, schema, names)
        except StatementError as error:
            # The catalog is inside the dataset, whose name is case-sensitive.
            alike = self._datasets_like(project, schema) if error.missing else []
            if not alike:
                raise
            return [table for dataset in alike for table in self._list_dataset(project, dataset, names)]

    def _datasets_like(self, project: str, name: str) -> list[str]:
        def ask(session: _Session) -> list[str]:
            return [one.dataset_id for one in session.client.list_datasets(project, **_request_limits())]

        return [one for one in self._with_session(ask) if one != name and one.lower() == name.lower()]

    def _list_dataset(self, project: str, dataset: str, names: Sequence[str] | None) -> list[Table]:
        sql = self.dialect
        rows = self.query(
            "SELECT table_catalog AS db, table_schema AS sch, table_name AS tbl, column_name AS col,\n"
            f"  data_type AS typ, is_hidden FROM {sql.name(project, dataset)}.INFORMATION_SCHEMA.COLUMNS\n"
            f"WHERE {among(sql, 'table_name', names)} ORDER BY ordinal_position"
        )
        hidden = {row["COL"] for row in rows if row["IS_HIDDEN"] == "YES"}
        return [
            replace(table, columns=_Columns(table.columns, hidden & table.columns.keys()))
            for table in tables_in(rows, column_type)
        ]

    def observe(self, source: str, probes: Sequence[FreshnessProbe], now: int) -> list[Observation]:
        if source == METADATA:
            return read_metadata(self, probes, now)
        return read_log(self, probes, now, self._hook.location)

    def view_query(self, name: ObjectName) -> str:
        views = f"{self.dialect.name(*name[:2])}.INFORMATION_SCHEMA.VIEWS"
        return f"SELECT view_definition FROM {views} WHERE {is_about(self.dialect, name)}"

    def masked_columns(self, name: ObjectName) -> set[str]:
        paths = f"{self.dialect.name(*name[:2])}.INFORMATION_SCHEMA.COLUMN_FIELD_PATHS"
        tagged = f"{is_about(self.dialect, name)} AND ARRAY_LENGTH(policy_tags) > 0"
        return masked_names(row["COLUMN_NAME"] for row in self.query(f"SELECT column_name FROM {paths} WHERE {tagged}"))

    def lineage_dataset(self, name: ObjectName) -> LineageName:
        return LineageName("bigquery", ".".join(name))

    @cached_property
    def _hook(self) -> Any:
        self._airflow_connection()
        try:
            from airflow.providers.google.cloud.hooks.bigquery import BigQueryHook
        except ImportError:
            raise self._missing_extra(self.platform.name) from None
        return BigQueryHook(gcp_conn_id=self.target.conn, use_legacy_sql=False)

    def _connect(self) -> _Session:
        return _Session(self._hook.get_client(self._hook.project_id, self._hook.location))

    def _disconnect(self, session: _Session) -> None:
        session.client.close()

    def _execute(self, session: _Session, sql: str, parameters: Sequence[Any] | None) -> list[Row]:
        limits = _request_limits()
        # Without job_retry=None the client runs a failing job again for 40 minutes, under ids that we cannot cancel.
        session.job = session.client.query(sql, self._job_config(), job_retry=None, **limits)
        try:
            if session.interrupted:
                self._interrupt(session)
            # Our own limit comes first. This one ends the thread if the job cannot be cancelled.
            seconds = self.statement_seconds + _SECONDS_A_REQUEST
            rows = session.job.result(retry=limits["retry"], timeout=seconds, job_retry=None)
            return [dict(row.items()) for row in rows]
        finally:
            session.job = None

    def _job_config(self) -> Any:
        from google.cloud.bigquery import QueryJobConfig

        tag = self.target.tag.members()
        labels = {key: re.sub(r"[^a-z0-9_-]", "_", value.lower())[:_LONGEST_LABEL] for key, value in tag.items()}
        config = QueryJobConfig(use_legacy_sql=False, labels=labels | self._hook.labels)
        if self.timeout:  # A little later than our own limit. It is for when this process dies and cannot cancel.
            config.job_timeout_ms = math.ceil(self.timeout + 1) * 1000
        return config

    def _interrupt(self, session: _Session) -> None:
        session.interrupted = True
        if job := session.job:
            job.cancel(retry=None, timeout=_SECONDS_A_REQUEST)

    def _connection_error(self, error: Exception) -> DataQualityError:
        from google.auth.exceptions import GoogleAuthError, TransportError

        if isinstance(error, GoogleAuthError):
            retryable = error.retryable or isinstance(error, TransportError)
            return ServiceError(f"Cannot connect to BigQuery: {one_line(error)}", retryable=retryable)
        return super()._connection_error(error)

    def _classify(self, error: Exception) -> Exception:
        from google.auth.exceptions import GoogleAuthError

        if isinstance(error, GoogleAuthError):  # The client first authenticates when it sends a query.
            return self._connection_error(error)
        detail: Mapping[str, str] = next(iter(getattr(error, "errors", None) or ()), {})
        # The exception's own text goes on to repeat the statement.
        reason, message = detail.get("reason"), one_line(detail.get("message") or error)
        if reason in _INVALID:
            return StatementError(message if _ABOUT_THE_TEXT.search(message) else _without_row_values(message))
        if reason in (*_MISSING, *_TOO_LARGE):
            return StatementError(message, missing=reason in _MISSING)
        lasting = reason in _LASTING or getattr(error, "code", None) == 401
        return ServiceError(f"BigQuery failed: {message}", retryable=not lasting)


def _request_limits() -> dict[str, Any]:
    """By default the client waits for an answer for ever, and tries again for ten minutes."""
    from google.cloud.bigquery import DEFAULT_RETRY

    return {"timeout": _SECONDS_A_REQUEST, "retry": DEFAULT_RETRY.with_timeout(_SECONDS_A_REQUEST)}


def _without_row_values(message: str) -> str:
    """BigQuery puts a value in quotes, after a colon as in "Bad int64 value: abc", or in the text if it is a number."""
    return without_numbers(without_values(message).partition(": ")[0])
