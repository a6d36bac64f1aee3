"""A callback that reports a load to DataHub, so that no extra task is needed."""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy
from datetime import datetime
from typing import TYPE_CHECKING, Any

from airflow.providers.common.compat.sdk import BaseNotifier

from airflow_dq_provider.operators.operation import ARGUMENTS

if TYPE_CHECKING:
    from airflow.providers.common.compat.sdk import Context


class ReportOperationNotifier(BaseNotifier):
    """An ``on_success_callback`` that does what ``ReportOperationOperator`` does, and takes the same arguments.

    Airflow only logs a callback's failure. Use the operator where a lost report has to be retried.
    """

    template_fields: Sequence[str] = (*ARGUMENTS, "datahub_conn_id")

    def __init__(
        self,
        *,
        entity: str,
        operation_type: str | None = None,
        custom_operation_type: str | None = None,
        source_type: str = "DATA_PROCESS",
        occurred_at: str | datetime | None = None,
        rows: int | str | None = None,
        platform: str | None = None,
        datahub_conn_id: str = "datahub_rest_default",
    ) -> None:
        super().__init__()
        self.entity = entity
        self.operation_type = operation_type
        self.custom_operation_type = custom_operation_type
        self.source_type = source_type
        self.occurred_at = occurred_at
        self.rows = rows
        self.platform = platform
        self.datahub_conn_id = datahub_conn_id

    def __call__(self, *args: Any) -> None:
        """Notify through a copy, because rendering overwrites the templates and several tasks may share a notifier."""
        BaseNotifier.__call__(copy(self), *args)

    def notify(self, context: Context) -> None:
        from airflow_dq_provider.hooks import DataHubHook

        DataHubHook(self.datahub_conn_id).report_operation(**{key: getattr(self, key) for key in ARGUMENTS})
