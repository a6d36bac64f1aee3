"""The settings and assertions that one run works on."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from airflow_dq_provider.model.assertion import Assertion
from airflow_dq_provider.model.entity import Dependency
from airflow_dq_provider.model.errors import invalid
from airflow_dq_provider.model.files import FileTables
from airflow_dq_provider.model.names import SchemaName
from airflow_dq_provider.model.platforms import SNOWFLAKE
from airflow_dq_provider.model.problems import Problem
from airflow_dq_provider.model.publication import Publication
from airflow_dq_provider.model.routes import Route
from airflow_dq_provider.model.values import digest


@dataclass(frozen=True)
class Settings:
    project: str | None = None
    env: str | None = None
    dmf_schema: SchemaName | None = None
    style: Literal["native", "datahub"] = "native"
    execute_as_role: str | None = None
    datahub_env: str = "PROD"
    platform_instance: str | None = None
    publish_to: tuple[SchemaName, ...] | None = None
    """The only schemas that publications may be in. None allows any."""
    platform: str = SNOWFLAKE.name
    """The platform of each entity that is not a URN and has no ``platform`` key."""
    connections: Mapping[str, str] = field(default_factory=dict, repr=False)
    """A connection id or a URL, by platform."""
    history: str | None = field(default=None, repr=False)
    """A connection id or a URL, if history is not in the DMF schema."""
    files: FileTables = field(default_factory=FileTables)
    written_files: FileTables = field(default_factory=FileTables)
    """Those of ``dq.yml``, before the caller's replaced any."""
    query_timeout: float | None = None
    """In seconds."""
    keep_history: float | None = None
    """For how many seconds results are kept. None keeps them all."""
    skip_unchanged: bool = False
    alerts: tuple[Route, ...] = ()
    page_url: str | None = None

    @cached_property
    def owner(self) -> str:
        """The project id. It marks all that we create, so that no project or environment touches another's objects."""
        return digest(*(self.dmf_schema or (None, None)), self.project, self.env, length=8)

    def require_dmf_schema(self) -> SchemaName:
        if not self.dmf_schema:
            raise invalid(
                None,
                "no schema is named to hold the DMFs. Write 'dmf_schema: DATABASE.SCHEMA' in dq.yml, "
                "or pass --dmf-schema (dmf_schema= in Airflow).",
            )
        return self.dmf_schema


@dataclass(frozen=True)
class Project:
    settings: Settings
    loaded: tuple[Assertion, ...]
    """Every assertion in the files that were read, selected or not."""
    selected: tuple[Assertion, ...]
    partial: str | None
    """Why this run does not see the whole project, or None if it does.

    A partial run never removes an assertion just because it is not in the files.
    """
    warnings: tuple[Problem, ...] = ()
    publications: tuple[Publication, ...] = ()
    """Every publication in the files that were read, selected or not."""
    selected_publications: tuple[Publication, ...] = ()
    strict: bool = False
    """Whether a warning about the files stops the run."""
    imported: Mapping[str, Mapping[str, Any]] = field(default_factory=dict, repr=False)
    """The entry that each check of another tool was translated to, by its assertion's id."""
    dependencies: tuple[Dependency, ...] = field(default=(), repr=False)
    """Which tables are made from which, by dbt's manifests and the file of ``--collected``."""

    @property
    def assertions(self) -> list[Assertion]:
        """The assertions to evaluate: those that are selected and enabled."""
        return [assertion for assertion in self.selected if assertion.enabled]
