"""The outside world as one run sees it. Nothing connects until it is first used."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING, Any, Protocol, cast
from uuid import uuid4

from airflow_dq_provider.adapters.snowflake.adapter import SnowflakeAdapter
from airflow_dq_provider.history import databases
from airflow_dq_provider.history.databases import Database
from airflow_dq_provider.history.entries import Entry
from airflow_dq_provider.history.store import History
from airflow_dq_provider.model.errors import invalid
from airflow_dq_provider.model.project import Settings
from airflow_dq_provider.model.values import from_micros, to_micros, utc_now

if TYPE_CHECKING:
    from airflow_dq_provider.datahub.client import DataHubClient
    from airflow_dq_provider.warehouse.engines import Engine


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


class Openers(Protocol):
    """How to reach what only freshness reads."""

    def open_engine(self, platform: str) -> Engine: ...

    def open_catalog(self) -> DataHubClient: ...


@dataclass(frozen=True)
class Services:
    warehouse: SnowflakeAdapter
    history: History | None
    datahub: DataHubClient | None
    """Where to report, if anywhere."""
    openers: Openers
    _opened: dict[str, Any] = field(default_factory=dict)

    def require_history(self) -> History:
        if self.history is None:
            raise invalid(None, "there is nowhere to keep history. Set dmf_schema, or give a history connection.")
        return self.history

    def engine(self, platform: str) -> Engine:
        """A warehouse other than Snowflake."""
        if platform not in self._opened:
            self._opened[platform] = self.openers.open_engine(platform)
        return cast("Engine", self._opened[platform])

    def catalog(self) -> DataHubClient:
        """DataHub to read from, even in a run that reports nothing."""
        if "datahub" not in self._opened:
            self._opened["datahub"] = self.datahub or self.openers.open_catalog()
        return cast("DataHubClient", self._opened["datahub"])

    def close(self) -> None:
        """They connect again if they are used after this."""
        for service in (*self._opened.values(), self.history, self.datahub, self.warehouse):
            if service:
                service.close()

    @classmethod
    def assemble(
        cls,
        settings: Settings,
        warehouse: SnowflakeAdapter,
        database: Database | None,
        datahub: DataHubClient | None,
        openers: Openers,
    ) -> Services:
        """History is in ``database`` if there is one, else in the DMF schema if there is one."""
        if database is None and settings.dmf_schema:
            database = databases.in_snowflake(warehouse, settings.dmf_schema)
        return cls(warehouse, History(database, settings.owner) if database else None, datahub, openers)
