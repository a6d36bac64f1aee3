"""The operator that tells DataHub that a table has been loaded."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any

from airflow.providers.common.compat.sdk import AirflowFailException, BaseOperator

from airflow_dq_provider.operators.base import warn_of_empty_arguments
from airflow_dq_provider.operators.links import DataHubLink

if TYPE_CHECKING:
    from airflow.providers.common.compat.sdk import Context

ARGUMENTS = ("entity", "operation_type", "custom_operation_type", "source_type", "occurred_at", "rows", "platform")


class ReportOperationOperator(BaseOperator):
    """Tells DataHub that a table has changed, for sensors with the source ``datahub_operation`` to see.

    :param entity: The table, as ``DATABASE.SCHEMA.TABLE`` or as a DataHub dataset URN.
    :param operation_type: INSERT (the default), UPDATE, DELETE, CREATE, ALTER, DROP or UNKNOWN.
    :param custom_operation_type: A name of your own for the operation.
    :param source_type: Where the report comes from: DATA_PROCESS or DATA_PLATFORM.
    :param occurred_at: When the table changed. The default is now.
    :param rows: How many rows were written. A sensor does not count an operation of 0 rows as a change.
    :param platform: The kind of database that holds the table. The default is ``snowflake``.
    :param datahub_conn_id: The DataHub connection.
    """

    template_fields: Sequence[str] = (*ARGUMENTS, "datahub_conn_id")
    operator_extra_links = (DataHubLink(),)
    ui_color = "#e3f2ed"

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
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.entity = entity
        self.operation_type = operation_type
        self.custom_operation_type = custom_operation_type
        self.source_type = source_type
        self.occurred_at = occurred_at
        self.rows = rows
        self.platform = platform
        self.datahub_conn_id = datahub_conn_id

    def execute(self, context: Context) -> str:
        from airflow_dq_provider.hooks import DataHubHook
        from airflow_dq_provider.model.errors import InvalidInputError

        warn_of_empty_arguments(self)
        hook = DataHubHook(self.datahub_conn_id)
        try:
            urn = hook.report_operation(**{key: getattr(self, key) for key in ARGUMENTS})
        except InvalidInputError as error:
            raise AirflowFailException(str(error)) from None
        DataHubLink.persist(context, hook._client.dataset_url(urn))
        return urn
