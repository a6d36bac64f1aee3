"""The operator that collects Snowflake's metadata."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from airflow.providers.common.compat.sdk import AirflowFailException, BaseOperator

from airflow_dq_provider.operators.base import ProjectOperator, dag_folder, warn_of_empty_arguments

if TYPE_CHECKING:
    from datetime import timedelta

    from airflow.providers.common.compat.sdk import Context

    from airflow_dq_provider.api.session import Session
    from airflow_dq_provider.collect.collection import Collected


class CollectMetadataOperator(BaseOperator):
    """Writes Snowflake's metadata as JSON, and only reads. It returns where the file is, and how much is in it.

    What the role may not read is logged and listed in the file, and does not fail the task.

    :param target: ``DATABASE`` or ``DATABASE.SCHEMA``, or several.
    :param output_path: A file, relative to the DAG's folder, or an object storage URL such as ``s3://conn_id@bucket/key``.
        It may be left out when the profiles go to DataHub.
    :param parts: ``lineage``, ``tags``, ``policies``, ``usage``, ``dmfs``, ``streamlit``, ``profile`` or ``all``.
    :param include: Patterns of the only objects to collect.
    :param exclude: Patterns of objects to leave out.
    :param lookback: How far back to count queries, and to look for DMF results.
    :param sample: How many rows of each table to profile, or ``all``.
    :param exact_distinct: Count distinct values, rather than estimate them.
    :param examples: How many of each column's most frequent values to add. A masked column never has any.
    :param snowflake_conn_id: The Snowflake connection.
    :param role: A Snowflake role in place of the connection's.
    :param warehouse: A Snowflake warehouse in place of the connection's.
    :param datahub_conn_id: The DataHub connection to send profiles to. It implies the part ``profile``.
    :param datahub_env: The environment of the datasets in DataHub.
    :param platform_instance: Their platform instance.
    :param query_timeout: Cancel a statement that runs for longer than this many seconds, or this duration.
    """

    template_fields: Sequence[str] = (
        "target",
        "output_path",
        "parts",
        "include",
        "exclude",
        "lookback",
        "sample",
        "snowflake_conn_id",
        "role",
        "warehouse",
        "datahub_conn_id",
        "datahub_env",
        "platform_instance",
        "query_timeout",
    )
    ui_color = ProjectOperator.ui_color

    def __init__(
        self,
        *,
        target: str | Sequence[str],
        output_path: str | Path | None = None,
        parts: str | Sequence[str] | None = None,
        include: str | Sequence[str] | None = None,
        exclude: str | Sequence[str] | None = None,
        lookback: str | timedelta = "30 days",
        sample: int | str = 100_000,
        exact_distinct: bool = False,
        examples: int = 0,
        snowflake_conn_id: str = "snowflake_default",
        role: str | None = None,
        warehouse: str | None = None,
        datahub_conn_id: str | None = None,
        datahub_env: str = "PROD",
        platform_instance: str | None = None,
        query_timeout: float | str | timedelta | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.target = target
        self.output_path = str(output_path) if isinstance(output_path, Path) else output_path
        self.parts = parts
        self.include = include
        self.exclude = exclude
        self.lookback = lookback
        self.sample = sample
        self.exact_distinct = exact_distinct
        self.examples = examples
        self.snowflake_conn_id = snowflake_conn_id
        self.role = role
        self.warehouse = warehouse
        self.datahub_conn_id = datahub_conn_id
        self.datahub_env = datahub_env
        self.platform_instance = platform_instance
        self.query_timeout = query_timeout
        self._session: Session | None = None

    def execute(self, context: Context) -> dict[str, Any]:
        from airflow_dq_provider.model.errors import InvalidInputError

        warn_of_empty_arguments(self)
        try:
            return self._collect()
        except InvalidInputError as error:
            raise AirflowFailException(str(error)) from None
        finally:
            self._session = None

    def on_kill(self) -> None:
        if self._session:
            self._session.cancel()

    def _collect(self) -> dict[str, Any]:
        from airflow_dq_provider.api import metadata
        from airflow_dq_provider.api.session import Access, Session
        from airflow_dq_provider.collect.request import read_request
        from airflow_dq_provider.datahub.profiles import dataset_settings
        from airflow_dq_provider.spec.flags import many
        from airflow_dq_provider.spec.settings import Options

        request = read_request(
            many(self.target),
            include=many(self.include),
            exclude=many(self.exclude),
            parts=many(self.parts),
            lookback=self.lookback,
            sample=self.sample,
            exact_distinct=self.exact_distinct,
            examples=self.examples,
            to_datahub=bool(self.datahub_conn_id),
        )
        datasets, destination = dataset_settings(self.datahub_env, self.platform_instance), self._destination()
        access = Access(
            *((), self.snowflake_conn_id, self.role, self.warehouse),
            datahub_conn=self.datahub_conn_id,
            task=f"{self.dag_id}.{self.task_id}",
        )
        with Session.without_files(access, Options(query_timeout=self.query_timeout)) as self._session:
            run = metadata.collect(self._session, request, partial(self._save, destination), datasets)
        for problem in run.collected.warnings:
            self.log.warning("%s", problem)
        if run.datahub_error:
            raise run.datahub_error
        return {"file": destination and str(destination), "counts": run.collected.counts(), "reported": run.reported}

    def _save(self, destination: Any, collected: Collected) -> None:
        if destination and "://" in str(self.output_path):
            if destination.protocol == "file":  # Elsewhere there are no folders, and this might make a bucket.
                destination.parent.mkdir(parents=True, exist_ok=True)
            destination.write_bytes(collected.text().encode())
        elif destination:
            collected.write(destination)

    def _destination(self) -> Any:
        from airflow.providers.common.compat.sdk import ObjectStoragePath

        from airflow_dq_provider.collect.collection import check_writable
        from airflow_dq_provider.model.errors import invalid

        if not self.output_path:
            if not self.datahub_conn_id:
                raise invalid(None, "what is collected would go nowhere. Give output_path, datahub_conn_id or both.")
            return None
        if "://" in str(self.output_path):
            return ObjectStoragePath(str(self.output_path))
        path = dag_folder(self) / self.output_path
        check_writable(str(path))
        return path
