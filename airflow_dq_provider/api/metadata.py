"""The commands that read a Snowflake account's metadata: collect, coverage and import."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING

from airflow_dq_provider.api.session import Session
from airflow_dq_provider.collect.request import Request, read_lookback, read_targets
from airflow_dq_provider.model.errors import ServiceError, invalid
from airflow_dq_provider.model.problems import Problem, warning
from airflow_dq_provider.model.project import Settings

if TYPE_CHECKING:
    from airflow_dq_provider.collect.collection import Collected
    from airflow_dq_provider.collect.coverage import Coverage
    from airflow_dq_provider.suggest.draft import Draft


@dataclass(frozen=True)
class CollectRun:
    collected: Collected
    reported: int = 0
    """How many profiles DataHub took."""
    datahub_error: ServiceError | None = None
    """Why they could not be sent. The document has been saved all the same."""


def collect(session: Session, request: Request, save: Callable[[Collected], None], datasets: Settings) -> CollectRun:
    """Read Snowflake's metadata and ``save`` it. If the session has a DataHub, then send the profiles there.

    ``datasets`` has the environment and the platform instance that DataHub knows the tables by.
    """
    from airflow_dq_provider.collect import collection
    from airflow_dq_provider.datahub.profiles import send_profiles

    datahub = session.services.datahub
    collected = collection.collect(session.connections.snowflake, request)
    save(collected)
    try:
        sent, refusal = send_profiles(datahub, collected.document, datasets) if datahub else (0, None)
    except ServiceError as error:
        return CollectRun(collected, datahub_error=error)
    return CollectRun(collected, sent, refusal)


def coverage(
    session: Session, within: Sequence[str], lookback: str | timedelta, collected: Path | None = None
) -> tuple[Coverage, list[Problem]]:
    """Return which tables the project checks, and warnings. With a ``collected`` file it does not connect."""
    from airflow_dq_provider.collect.coverage import measure_coverage, read_tables
    from airflow_dq_provider.spec.collected import read_collected

    project, targets = session.project, read_targets(within, 1, 2) if within else []
    if collected:
        if read_lookback(lookback) != read_lookback("30 days"):
            raise invalid(None, "a collected file has its own look-back. Leave out --lookback, or collect again.")
        tables, problems = read_collected(collected)["tables"], []
        if not any(table.get("usage") for table in tables):
            problems = [warning(None, f"{collected} has no usage, so the largest come first. Collect --with usage.")]
    else:
        tables, problems = read_tables(session.connections.snowflake, project, targets, read_lookback(lookback))
    return measure_coverage(project, tables, targets), [*project.warnings, *problems]


def import_dmfs(session: Session, names: Sequence[str]) -> Draft:
    """Return the DMFs that were attached by hand to some tables or schemas, as assertions."""
    from airflow_dq_provider.suggest import attached_dmfs

    targets = read_targets(names, 2, 3)
    return attached_dmfs.import_dmfs(session.connections.snowflake, targets)
