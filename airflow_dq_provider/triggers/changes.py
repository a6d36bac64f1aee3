"""A trigger that starts a DAG when a table changes."""

from __future__ import annotations

import asyncio
import json
from collections.abc import AsyncIterator, Callable, Sequence
from datetime import timedelta
from functools import partial
from typing import TYPE_CHECKING, Any

from airflow.providers.common.compat.sdk import Variable
from airflow.triggers import base

from airflow_dq_provider.adapters.time_limits import deadline, describe_seconds
from airflow_dq_provider.model.errors import InvalidInputError, ServiceError, invalid
from airflow_dq_provider.model.urls import secrets_in
from airflow_dq_provider.triggers.threads import ThreadRunner

if TYPE_CHECKING:
    from airflow.triggers.base import BaseEventTrigger

    from airflow_dq_provider.model.freshness import FreshnessProbe
    from airflow_dq_provider.outcomes.services import Services
else:
    BaseEventTrigger = getattr(base, "BaseEventTrigger", base.BaseTrigger)

_SECONDS_A_POLL = 900


class TableChangeTrigger(BaseEventTrigger):
    """Fires once for each change of a table, for an ``AssetWatcher``. It needs Airflow 3.

    The first poll only records the table's state. Changes between two polls are one event. The arguments that are not
    listed here are the keys of a freshness assertion.

    :param entity: ``DATABASE.SCHEMA.TABLE``, or a DataHub dataset URN.
    :param conn_id: The warehouse's connection. By default it is that platform's default one.
    :param datahub_conn_id: The connection for the source ``datahub_operation``.
    :param poll_interval: Seconds between polls.
    """

    def __init__(
        self,
        *,
        entity: str,
        conn_id: str | None = None,
        datahub_conn_id: str | None = None,
        poll_interval: float | timedelta = 60,
        platform: str | None = None,
        source_type: str | None = None,
        last_modified_field: str | None = None,
        high_watermark_field: str | None = None,
        filters: str | None = None,
        timezone: str | None = None,
        operation_types: Sequence[str] | None = None,
        custom_operation_types: Sequence[str] | None = None,
        user_name: str | None = None,
    ) -> None:
        if not hasattr(base, "BaseEventTrigger"):
            raise RuntimeError("TableChangeTrigger needs Airflow 3. On Airflow 2, wait with FreshnessSensor.")
        if not isinstance(entity, str):
            raise TypeError("TableChangeTrigger watches one table. Give each its own AssetWatcher.")
        if conn_id and secrets_in(conn_id):
            raise ValueError(
                "Airflow stores a trigger's arguments, so give a connection's id, not a URL with a secret."
            )
        super().__init__()  # type: ignore[no-untyped-call]
        self.entity, self.conn_id, self.datahub_conn_id = entity, conn_id, datahub_conn_id
        self.poll_interval = poll_interval.total_seconds() if isinstance(poll_interval, timedelta) else poll_interval
        keys = {
            "platform": platform,
            "source_type": source_type,
            "last_modified_field": last_modified_field,
            "high_watermark_field": high_watermark_field,
            "filters": filters,
            "timezone": timezone,
            "operation_types": operation_types,
            "custom_operation_types": custom_operation_types,
            "user_name": user_name,
        }
        self.keys = {key: list(v) if isinstance(v, tuple) else v for key, v in keys.items() if v is not None}
        self._services: Services | None = None
        self._probe: FreshnessProbe | None = None

    def serialize(self) -> tuple[str, dict[str, Any]]:
        arguments = {key: getattr(self, key) for key in ("entity", "conn_id", "datahub_conn_id", "poll_interval")}
        return "airflow_dq_provider.triggers.TableChangeTrigger", arguments | self.keys

    async def run(self) -> AsyncIterator[base.TriggerEvent]:
        """Poll for ever, logging any errors. If the trigger ended, Airflow would only restart it at once."""
        in_thread = ThreadRunner(self._close, self._cancel)
        try:
            while True:
                try:
                    words = f"within the {describe_seconds(_SECONDS_A_POLL)} that a poll may take"
                    with deadline(_SECONDS_A_POLL, words):
                        event, save_cursor = await in_thread(self._poll)
                except (InvalidInputError, ServiceError) as error:
                    self.log.error("%s could not be watched, and will be looked at again: %s", self.entity, error)
                    await in_thread(self._close)
                else:
                    # Save the cursor here rather than in _poll. A thread keeps running after its trigger is cancelled,
                    # and would move the cursor past a change for which no event was sent.
                    if save_cursor:
                        await in_thread(save_cursor)
                    if event:
                        yield base.TriggerEvent(event)
                await asyncio.sleep(self.poll_interval)
        finally:
            await in_thread.end()

    def _close(self) -> None:
        if self._services:
            self._services.close()
        self._probe = None

    def _cancel(self) -> None:
        if self._services:
            self._services.connections.cancel()

    def _poll(self) -> tuple[dict[str, Any] | None, Callable[[], Any] | None]:
        """Return the event to fire and a function that saves the new cursor. Each is None if it is not needed."""
        from airflow_dq_provider.freshness.changes import next_change
        from airflow_dq_provider.model.freshness import Observation
        from airflow_dq_provider.model.values import digest, from_micros

        services, probe = self._resolved()
        key = f"airflow_dq.cursor.{digest(self.entity, self.conn_id, json.dumps(self.keys, sort_keys=True))}"
        store = self._store()
        stored = store.get(key, None)
        cursor = Observation.from_json(stored) if stored else None
        changed, latest = next_change(probe, services, cursor)
        save_cursor = None if latest is cursor else partial(store.set, key, latest.to_text())
        if not changed:
            return None, save_cursor
        at = from_micros(latest.at if latest.changed is None else latest.changed)
        event = {"entity": probe.urn, "table": self.entity, "source_type": probe.source, "changed_at": at.isoformat()}
        return event, save_cursor

    def _resolved(self) -> tuple[Services, FreshnessProbe]:
        from airflow_dq_provider.api.session import Access, Session, load_freshness
        from airflow_dq_provider.freshness.probes import resolve
        from airflow_dq_provider.outcomes.services import Services
        from airflow_dq_provider.spec.flags import many
        from airflow_dq_provider.spec.settings import Options

        if self._services is None or self._probe is None:
            access = Access(many(self.conn_id), datahub_conn=self.datahub_conn_id, task="TableChangeTrigger")
            project = load_freshness(self.entity, {**self.keys, "since_last_check": True}, "trigger", Options(), access)
            self._services = Services(Session(project, access).checked_connections())
            resolved, missing = resolve(project.assertions, self._services)
            for reason in missing.values():
                raise invalid(None, reason)
            self._probe = resolved[0].probe()
        return self._services, self._probe

    def _store(self) -> Any:
        """Return where the cursor is kept: the asset's state store, or else Airflow's Variables.

        Variables are used before Airflow 3.3, and when several assets share this trigger.
        """
        store = getattr(self, "asset_state_store", None)
        try:
            if store is not None:
                store.get("airflow_dq.cursor", None)
                return store
        except ValueError:
            pass
        return Variable
