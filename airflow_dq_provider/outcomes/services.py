"""The outside world as one run sees it. Nothing connects until it is first used."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING
from uuid import uuid4

from airflow_dq_provider.adapters.base import Adapter
from airflow_dq_provider.adapters.connections import Connections
from airflow_dq_provider.history.entries import Entry
from airflow_dq_provider.history.store import History
from airflow_dq_provider.metrics.binding import Bindings, bind_all, tables_of
from airflow_dq_provider.model.assertion import Assertion, Entity
from airflow_dq_provider.model.errors import CancelledError, ServiceError, invalid
from airflow_dq_provider.model.values import from_micros, to_micros, utc_now

if TYPE_CHECKING:
    from airflow_dq_provider.adapters.snowflake import SnowflakeAdapter
    from airflow_dq_provider.datahub.client import DataHubClient

HISTORY_ADVICE = "Write 'history: .dq/history.db' or set dmf_schema in dq.yml, or give a history connection."


@dataclass(frozen=True)
class Run:
    """Who is asking. Each reader has its own baselines, and all tries of one run share an id."""

    reader: str = "cli"
    id: str = field(default_factory=lambda: uuid4().hex)


def first_start(history: History, run: Run) -> datetime:
    """When this run's first try began, which this call notes if it is that try."""
    entry = history.find("start", run.id)
    if entry is None:
        entry = Entry("start", run.id, reader=run.reader, at=to_micros(utc_now()))
        history.append([entry])
    return from_micros(entry.at)


@dataclass(frozen=True)
class Services:
    connections: Connections
    history: History | None = None
    datahub: DataHubClient | None = None
    """Where to report, if anywhere."""

    @property
    def snowflake(self) -> SnowflakeAdapter:
        """The account that holds the DMFs and the publications."""
        return self.connections.snowflake

    def adapter(self, entity: Entity) -> Adapter:
        return self.connections.adapter(entity.platform, entity.conn)

    def require_history(self) -> History:
        if self.history is None:
            raise invalid(None, f"there is nowhere to keep history. {HISTORY_ADVICE}")
        return self.history

    @cached_property
    def catalog(self) -> DataHubClient:
        """DataHub to read from, even in a run that reports nothing."""
        from airflow_dq_provider.datahub.connection import open_datahub

        given = self.connections
        return self.datahub or open_datahub(given.catalog_conn_id, outside_airflow=given.outside_airflow)

    def bind(self, assertions: Iterable[Assertion]) -> Bindings:
        """Bind assertions on any platforms. One connection's outage is listed, and does not hide the others' tables."""
        by_adapter: dict[Adapter, list[Assertion]] = defaultdict(list)
        for assertion in assertions:
            by_adapter[self.adapter(assertion.entity)].append(assertion)
        bindings = Bindings()
        for adapter, own in by_adapter.items():
            try:
                found = bind_all(own, adapter.catalog(tables_of(own)))
            except CancelledError:
                raise
            except ServiceError as error:
                bindings.unreachable += [(assertion, error) for assertion in own]
            else:
                bindings.bound += found.bound
                bindings.missing += found.missing
                bindings.mistyped += found.mistyped
        return bindings

    def close(self) -> None:
        """They connect again if they are used after this."""
        for service in (vars(self).get("catalog"), self.history, self.datahub, self.connections):
            if service:
                service.close()
