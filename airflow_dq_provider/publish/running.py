"""``publish run``, as the command line and the operator call it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from graphlib import CycleError
from uuid import uuid4

from airflow_dq_provider.adapters.snowflake import SnowflakeAdapter
from airflow_dq_provider.model.errors import StatementError, raise_on_errors
from airflow_dq_provider.model.names import ObjectName, SchemaName
from airflow_dq_provider.model.problems import Location, Problem
from airflow_dq_provider.model.project import Project
from airflow_dq_provider.model.publication import upstreams
from airflow_dq_provider.model.values import digest, utc_now
from airflow_dq_provider.outcomes.outcome import Outcome
from airflow_dq_provider.outcomes.services import Run, Services
from airflow_dq_provider.publish import stages
from airflow_dq_provider.publish.marks import view_reads
from airflow_dq_provider.publish.publishing import Publishing, PublishOptions, Setting
from airflow_dq_provider.publish.records import Attempt
from airflow_dq_provider.publish.standing import Standing, survey
from airflow_dq_provider.sql import quoting


@dataclass
class Published:
    outcome: Outcome
    """Of all the assertions together."""
    attempts: list[Attempt] = field(default_factory=list)
    refused: bool = False
    """Some attempt ended in an error that no retry can mend."""


def publish(project: Project, services: Services, options: PublishOptions, run: Run) -> Published:
    """Raises, before anything is built, if any selected target would be overwritten by surprise."""
    warehouse, staging = services.snowflake, project.settings.require_dmf_schema()
    standings = {one.publication.target: one for one in survey(project.selected_publications, services)}
    objections = (p for s in standings.values() for p in s.objections(republish=options.republish, adopt=options.adopt))
    raise_on_errors([*project.warnings, *objections, *_missing_schemas(warehouse, staging, list(standings.values()))])
    (session,) = warehouse.query("SELECT CURRENT_ROLE() AS ROLE_NAME, CURRENT_WAREHOUSE() AS WAREHOUSE_NAME")
    setting = Setting(project, services, options, run, session["ROLE_NAME"])
    stages.drop_old(warehouse, project.settings)
    done = Published(Outcome([], list(project.warnings)))
    for target, reads in _in_order(project, warehouse).items():
        if standing := standings.get(target):
            attempt = Attempt(
                digest(uuid4().hex),
                standing.publication,
                utc_now(),
                options.trigger,
                session["WAREHOUSE_NAME"],
                options.message,
            )
            one = Publishing(standing, attempt, setting)
            if held := [a for a in done.attempts if a.status != "published" and a.publication.target in reads]:
                one.pass_over(f"It reads {held[0].publication.name}, which was not published.")
            else:
                one.carry_out()
            _add(done, one)
    return done


def _in_order(project: Project, warehouse: SnowflakeAdapter) -> Mapping[ObjectName, set[ObjectName]]:
    """One publication may read another through views that the files know nothing of."""
    publications, targets = project.publications, {publication.target for publication in project.publications}
    if len(project.selected_publications) > 1:
        reads = view_reads(warehouse, {name for one in publications for name in one.reads}, stop_at=targets)
        # A circle has no right order, and the files' is as good as any.
        with suppress(CycleError):
            return upstreams(publications, reads.beneath)
    return upstreams(publications)


def _add(done: Published, one: Publishing) -> None:
    done.attempts.append(one.attempt)
    done.refused |= one.refused
    done.outcome.results += one.outcome.results
    done.outcome.problems += one.outcome.problems
    done.outcome.recorded += one.outcome.recorded
    done.outcome.reported += one.outcome.reported


def _missing_schemas(
    warehouse: SnowflakeAdapter, staging: SchemaName, standings: Sequence[Standing]
) -> Iterator[Problem]:
    wanted: dict[SchemaName, Location | None] = {staging: None}
    wanted |= {SchemaName(*one.name[:2]): one.publication.location for one in standings if not one.table}
    for schema, location in wanted.items():
        views = quoting.qualified(schema.database, "INFORMATION_SCHEMA")
        try:
            found = warehouse.query(f"SELECT 1 FROM {views}.SCHEMATA WHERE SCHEMA_NAME = {quoting.text(schema.schema)}")
        except StatementError as error:
            if not error.missing:
                raise
            found = []
        if not found:
            advice = f"Create it, or correct {'the target' if location else 'dmf_schema'}."
            yield Problem(location, f"the schema {schema} does not exist, or this role may not see it. {advice}")
