"""Where alerts go, and where they come from."""

from __future__ import annotations

from dataclasses import dataclass, field
from uuid import uuid4

from airflow_dq_provider.model import urls
from airflow_dq_provider.model.problems import Location
from airflow_dq_provider.model.values import digest


@dataclass(frozen=True)
class Route:
    """An entry of ``alerts`` in ``dq.yml``: which assertions it is for, and where its messages go."""

    location: Location
    to: str = field(repr=False)
    """An Airflow connection's id or an Apprise URL, with each ``${VARIABLE}`` still as it is written."""
    select: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    owners: tuple[str, ...] = ()
    severities: tuple[str, ...] = ()
    channel: str | None = None
    recipients: tuple[str, ...] = ()
    show_values: bool = False

    @property
    def destination(self) -> str:
        """What history calls the place that the messages go to. A new secret in a variable does not change it."""
        return digest(self.to, self.channel, *sorted(self.recipients), length=24)

    def __str__(self) -> str:
        """Any part of a URL may be a secret, so only its scheme is shown."""
        return f"{urls.scheme_of(self.to)}://..." if urls.is_url(self.to) else self.to


@dataclass(frozen=True)
class Origin:
    """The task or the command that sends alerts."""

    reader: str
    """Each reader's failures begin and end apart from another's, since two may check different data."""
    run_id: str
    name: str
    log_url: str | None = None
    page_url: str | None = None
    """The page's address if ``dq.yml`` gives none."""
    may_retry: bool = False
    """Whether Airflow will run the task again if it ends in a fault."""
    is_mapped: bool = False

    @classmethod
    def of_command(cls, command: str) -> Origin:
        return cls(f"cli:{command}", uuid4().hex, f"the command airflow-dq {command}")
