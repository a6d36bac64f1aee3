"""``publish run``: attempts each selected publication, after those that it reads."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from graphlib import CycleError
from uuid import uuid4

from airflow_dq_provider.adapters.snowflake import SnowflakeAdapter
from airflow_dq_provider.adapters.snowflake.grants import schema_is_visible
from airflow_dq_provider.adapters.snowflake.views import read_view_graph
from airflow_dq_provider.model.errors import raise_on_errors
from airflow_dq_provider.model.names import ObjectName, SchemaName
from airflow_dq_provider.model.problems import Location, Problem
from airflow_dq_provider.model.project import Project
from airflow_dq_provider.model.publication import upstreams
from airflow_dq_provider.model.values import digest, utc_now
from airflow_dq_provider.outcomes.outcome import Outcome
from airflow_dq_provider.outcomes.services import Run, Services
from airflow_dq_provider.publish import quarantined, stages
from airflow_dq_provider.publish.gate import Gate
from airflow_dq_provider.publish.publisher import Publisher, PublishOptions, RunContext
from airflow_dq_provider.publish.records import Attempt
from airflow_dq_provider.publish.targets import TargetState, read_targets


@dataclass
class PublishResult:
    outcome: Outcome
    """The results of all the publications' assertions."""
    _publishers: list[Publisher] = field(default_factory=list)

    @property
    def attempts(self) -> list[Attempt]:
        """The attempts so far. If a report to DataHub fails later, its attempt gains an error."""
        return [publisher.attempt for publisher in self._publishers]

    @property
    def refused(self) -> bool:
        """Whether some attempt ended in an error that no retry can mend."""
        return any(publisher.refused for publisher in self._publishers)

    def add(self, publisher: Publisher) -> None:
        self._publishers.append(publisher)
        self.outcome.add(publisher.outcome)
        if publisher.outcome.service_errors:
            self.outcome.faulty_targets.append(publisher.attempt.publication.name)


def publish(project: Project, services: Services, options: PublishOptions, run: Run) -> PublishResult:
    """Raises, before anything is built, if any selected target may not be overwritten with these options."""
    warehouse, staging = services.snowflake, project.settings.require_dmf_schema()
    targets = {one.publication.target: one for one in read_targets(project.selected_publications, services)}
    problems = list(project.warnings)
    for one in targets.values():
        problems += one.overwrite_problems(republish=options.republish, adopt=options.adopt)
    raise_on_errors([*problems, *_missing_schemas(warehouse, staging, targets.values())])
    raise_on_errors(problem for one in targets.values() for problem in _quarantine_problems(one, project, services))
    (session,) = warehouse.query("SELECT CURRENT_ROLE() AS ROLE_NAME, CURRENT_WAREHOUSE() AS WAREHOUSE_NAME")
    context = RunContext(project, services, options, run, session["ROLE_NAME"])
    stages.drop_old(warehouse, project.settings)
    result = PublishResult(Outcome([], list(project.warnings)))
    for name, reads in _in_order(project, warehouse).items():
        if target := targets.get(name):
            details = options.trigger, session["WAREHOUSE_NAME"], options.message
            publisher = Publisher(
                target, Attempt(digest(uuid4().hex), target.publication, utc_now(), *details), context
            )
            unpublished = (one.publication for one in result.attempts if one.status != "published")
            if held := next((one for one in unpublished if one.target in reads), None):
                rows = "the bad rows of " if held.quarantine_to in target.publication.reads else ""
                publisher.skip(f"It reads {rows}{held.name}, which was not published.")
            else:
                publisher.publish()
            result.add(publisher)
    return result


def _quarantine_problems(target: TargetState, project: Project, services: Services) -> list[Problem]:
    if not target.publication.quarantine_to:
        return []
    assertions = Gate(target, project, services).target_assertions
    return quarantined.problems_before_building(target.publication, assertions, services.snowflake)


def _in_order(project: Project, warehouse: SnowflakeAdapter) -> Mapping[ObjectName, set[ObjectName]]:
    """Return the targets in order, each with those that it reads, even through views that are not in the files."""
    publications, targets = project.publications, {publication.target for publication in project.publications}
    if len(project.selected_publications) > 1:
        graph = read_view_graph(warehouse, {name for one in publications for name in one.reads}, stop_at=targets)
        # A cycle through views has no right order, so the order that the files imply is as good as any.
        with suppress(CycleError):
            return upstreams(publications, graph.upstream)
    return upstreams(publications)


def _missing_schemas(
    warehouse: SnowflakeAdapter, staging: SchemaName, targets: Collection[TargetState]
) -> Iterator[Problem]:
    wanted: dict[SchemaName, Location | None] = {staging: None}
    wanted |= {SchemaName(*one.name[:2]): one.publication.location for one in targets if not one.table}
    publications = (one.publication for one in targets)
    wanted |= {SchemaName(*one.quarantine_to[:2]): one.location for one in publications if one.quarantine_to}
    for schema, location in wanted.items():
        if not schema_is_visible(warehouse, schema):
            advice = f"Create it, or correct {'the target' if location else 'dmf_schema'}."
            yield Problem(location, f"the schema {schema} does not exist, or this role may not see it. {advice}")
