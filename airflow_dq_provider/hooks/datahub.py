"""A hook for DataHub."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import datetime, timezone
from decimal import Decimal
from functools import cached_property
from typing import TYPE_CHECKING, Any

from airflow.providers.common.compat.sdk import BaseHook

from airflow_dq_provider.provider_info import CONNECTION_TYPE, FIELD_BEHAVIOUR

if TYPE_CHECKING:
    from airflow_dq_provider.datahub.client import DataHubClient


class DataHubHook(BaseHook):
    """Writes to DataHub's metadata service. Every write is safe to repeat, apart from creating a monitor.

    It reads the connection that DataHub's own Airflow plugin uses: the server's URL as host, and the token as password.

    :param datahub_conn_id: The connection.
    """

    conn_name_attr = "datahub_conn_id"
    default_conn_name = "datahub_rest_default"
    conn_type = CONNECTION_TYPE
    hook_name = "DataHub (data quality)"

    def __init__(self, datahub_conn_id: str = default_conn_name) -> None:
        super().__init__()
        self.datahub_conn_id = datahub_conn_id

    @classmethod
    def get_ui_field_behaviour(cls) -> dict[str, Any]:
        """The form for Airflow 2. Airflow 3 reads it from the provider's description."""
        return {key.replace("-", "_"): value for key, value in FIELD_BEHAVIOUR.items()}

    @property
    def _client(self) -> DataHubClient:
        """The client, ready to call even if an earlier call of this hook gave up on an outage."""
        self._connection.forget_failures()
        return self._connection

    @cached_property
    def _connection(self) -> DataHubClient:
        from airflow_dq_provider.datahub.connection import open_datahub

        return open_datahub(self.datahub_conn_id)

    def test_connection(self) -> tuple[bool, str]:
        """Whether DataHub answers, and accepts the token."""
        from airflow_dq_provider.model.errors import DataQualityError

        try:
            user = self._client.whoami()
        except DataQualityError as error:
            return False, str(error)
        return True, f"Connected to {self._client.address} as {user}"

    def get_aspect(self, urn: str, name: str) -> dict[str, Any] | None:
        """An entity's aspect, such as an assertion's ``assertionInfo``, or None if it has none."""
        return self._client.aspect(urn, name)

    def report_operation(
        self,
        entity: str,
        operation_type: str | None = None,
        *,
        custom_operation_type: str | None = None,
        source_type: str = "DATA_PROCESS",
        occurred_at: str | datetime | None = None,
        rows: int | str | None = None,
        platform: str | None = None,
    ) -> str:
        """Tell DataHub that a table has changed, and return the dataset's URN.

        :param entity: ``DATABASE.SCHEMA.TABLE``, or a dataset URN.
        :param operation_type: INSERT (the default), UPDATE, DELETE, CREATE, ALTER, DROP or UNKNOWN.
        :param custom_operation_type: A type of your own, instead.
        :param source_type: DATA_PROCESS or DATA_PLATFORM.
        :param occurred_at: By default now. Without a zone it is taken as UTC.
        :param rows: How many rows were affected. Freshness assertions ignore an operation with 0 rows.
        :param platform: The platform of an entity that is not a URN. By default Snowflake.
        """
        from airflow_dq_provider.datahub.operations import operation
        from airflow_dq_provider.spec import flags
        from airflow_dq_provider.spec.arguments import urn_of

        urn, at = urn_of(entity, platform), flags.instant(occurred_at, "occurred_at") or datetime.now(timezone.utc)
        count = flags.count(rows, "rows")
        self._client.emit(
            [operation(urn, at, operation_type, custom_kind=custom_operation_type, source=source_type, rows=count)]
        )
        return urn

    def upsert_freshness_monitor(
        self,
        entity: str,
        *,
        evaluation_cron: str = "0 * * * *",
        assertion_urn: str | None = None,
        active: bool = True,
        **keys: Any,
    ) -> str:
        """Create or update one of DataHub Cloud's own freshness assertions with its monitor, and return its URN.

        :param evaluation_cron: When Cloud evaluates it, in the assertion's ``timezone``.
        :param assertion_urn: The assertion to update. Without it each call creates another.
        :param active: False stops the monitor. Cloud takes only whole definitions, so give the rest as before.
        :param keys: The keys of a freshness assertion: a window, a source, ``description`` and ``incident``.
        """
        from airflow_dq_provider.datahub.monitors import upsert_monitor
        from airflow_dq_provider.model.assertion import FreshnessAssertion
        from airflow_dq_provider.model.errors import invalid
        from airflow_dq_provider.spec import flags
        from airflow_dq_provider.spec.arguments import project_of
        from airflow_dq_provider.spec.freshness import SOURCE_KEYS, WINDOWS

        accepted = (*WINDOWS, *SOURCE_KEYS, "platform", "timezone", "description", "incident")
        if others := sorted(keys.keys() - set(accepted)):
            raise invalid(None, f"a monitor in DataHub Cloud has no '{others[0]}'. It takes: {', '.join(accepted)}.")
        (assertion,) = project_of([entity], keys, "cloud").loaded
        assert isinstance(assertion, FreshnessAssertion)
        cron = flags.cron(evaluation_cron, "evaluation_cron")
        return upsert_monitor(self._client, assertion, cron, assertion_urn, active=active)

    def delete_freshness_monitor(self, assertion_urn: str) -> None:
        """Delete one of DataHub Cloud's own assertions, with its monitor and its results."""
        from airflow_dq_provider.datahub.monitors import delete_monitor

        delete_monitor(self._client, assertion_urn)

    def upsert_assertion(self, assertion_id: str, info: Mapping[str, Any]) -> str:
        """Create, replace or restore an assertion, and return its URN.

        :param info: DataHub's ``assertionInfo`` aspect.
        """
        from airflow_dq_provider.datahub.client import Proposal

        urn = f"urn:li:assertion:{assertion_id}"
        self._client.emit([Proposal(urn, "assertionInfo", info), Proposal(urn, "status", {"removed": False})])
        return urn

    def retire_assertion(self, assertion_id: str) -> None:
        """Hide an assertion and keep its results."""
        from airflow_dq_provider.datahub.definitions import soft_delete

        self._client.emit([soft_delete(f"urn:li:assertion:{assertion_id}")])

    def report_result(
        self,
        assertion_id: str,
        dataset_urn: str,
        status: str,
        *,
        measured_at: datetime,
        value: float | Decimal | None = None,
        message: str | None = None,
    ) -> None:
        """Add a result to an assertion. A second one for the same millisecond replaces the first.

        :param status: ``pass``, ``fail``, ``no_data``, ``learning`` or ``error``.
        :param measured_at: Without a zone it is taken as UTC.
        """
        from airflow_dq_provider.datahub.events import run_event
        from airflow_dq_provider.model.result import Status

        event = run_event(
            f"urn:li:assertion:{assertion_id}",
            dataset_urn,
            Status(status),
            measured_at if measured_at.tzinfo else measured_at.replace(tzinfo=timezone.utc),
            value=None if value is None else Decimal(str(value)),
            notes={"message": message} if message else None,
        )
        self._client.emit([event])

    def raise_incident(self, incident_id: str, dataset_urn: str, *, title: str, description: str = "") -> str:
        """Raise an incident unless one with this id exists, and return its URN.

        :param incident_id: An id that you choose, so that a retry finds the incident that the first try raised.
        """
        from airflow_dq_provider.datahub.events import raise_incident

        urn = f"urn:li:incident:{incident_id}"
        raise_incident(self._client, urn, dataset_urn, title, description, datetime.now(timezone.utc))
        return urn

    def resolve_incident(self, incident_id: str, *, message: str = "") -> None:
        """Resolve an incident, if it exists and is active."""
        from airflow_dq_provider.datahub.events import resolve_incident

        resolve_incident(self._client, f"urn:li:incident:{incident_id}", message, datetime.now(timezone.utc))
