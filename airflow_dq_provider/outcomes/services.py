"""The connections, history and DataHub client of one run. Nothing connects until it is first used."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple
from uuid import uuid4

from airflow_dq_provider.adapters.base import Adapter
from airflow_dq_provider.adapters.connections import Connections
from airflow_dq_provider.history.entries import CLI_READER, Entry, Kind
from airflow_dq_provider.history.store import History
from airflow_dq_provider.metrics.binding import Bindings, bind_all, tables_of
from airflow_dq_provider.model.assertion import Assertion
from airflow_dq_provider.model.entity import Entity
from airflow_dq_provider.model.errors import CancelledError, ServiceError, invalid
from airflow_dq_provider.model.values import digest, from_micros, to_micros, utc_now

if TYPE_CHECKING:
    from airflow_dq_provider.adapters.snowflake import SnowflakeAdapter
    from airflow_dq_provider.datahub.client import DataHubClient
    from airflow_dq_provider.model.problems import Problem
    from airflow_dq_provider.outcomes.alerts.alerter import Alerter

HISTORY_ADVICE = "Write 'history: .dq/history.db' or set dmf_schema in dq.yml, or give a history connection."
REPORTING_STATE: tuple[Kind, ...] = ("subscription", "definition", "refusal", "incident")
"""The state that reporting to DataHub reads."""


def destination_of(datahub: DataHubClient) -> str:
    """Return the name of a DataHub in history. It goes by the address, so a new server is sent everything."""
    return digest(datahub.written_address)


@dataclass(frozen=True)
class Run:
    """Identifies a run. All tries of one run share an id.

    ``reader`` is who runs the check, such as an Airflow task or the CLI. Each reader has its own baselines.
    """

    reader: str = CLI_READER
    id: str = field(default_factory=lambda: uuid4().hex)


class TaskRun(NamedTuple):
    dag_id: str
    task_id: str
    run_id: str
    map_index: int


def first_start(history: History, run: Run) -> datetime:
    """Return when this run's first try began. On the first try, record the current time."""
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
    """The DataHub to report to, if any."""
    outbox: list[Callable[[], tuple[int, list[Problem]]]] = field(default_factory=list)
    """Reports that wait until the verdicts have been shown. Each returns how many results it sent, and its problems."""
    task_run: TaskRun | None = None
    """The Airflow task instance that is running, if any. It is recorded with each result."""
    alerter: Alerter | None = None
    """Set if the run sends alerts, and its project has routes for them."""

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
        """The DataHub to read from, which is available even in a run that reports nothing."""
        from airflow_dq_provider.datahub.connection import open_datahub

        given = self.connections
        return self.datahub or open_datahub(given.catalog_conn_id, outside_airflow=given.outside_airflow)

    def bind(self, assertions: Iterable[Assertion]) -> Bindings:
        """Look up each assertion's table and columns.

        If a connection fails, its assertions are listed as ``unreachable``, and the other connections are still read.
        """
        by_adapter: dict[Adapter, list[Assertion]] = defaultdict(list)
        for assertion in assertions:
            by_adapter[self.adapter(assertion.entity)].append(assertion)
        bindings = Bindings()
        for adapter, group in by_adapter.items():
            try:
                result = bind_all(group, adapter.catalog(tables_of(group)))
            except CancelledError:
                raise
            except ServiceError as error:
                bindings.unreachable += [(assertion, error) for assertion in group]
            else:
                bindings.bound += result.bound
                bindings.missing += result.missing
                bindings.mistyped += result.mistyped
        return bindings

    def close(self) -> None:
        """Close every connection. Each reconnects if it is used again."""
        for service in (vars(self).get("catalog"), self.history, self.datahub, self.connections):
            if service:
                service.close()
