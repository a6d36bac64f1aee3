"""Finds the failing assertions of the tables that a failing one is made from."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from airflow_dq_provider.adapters.base import Adapter
from airflow_dq_provider.adapters.views import view_sources
from airflow_dq_provider.checks.check import Check, CheckOptions
from airflow_dq_provider.explain.recorded import latest_results
from airflow_dq_provider.model.entity import Dependency, Entity, TableKey
from airflow_dq_provider.model.errors import StatementError
from airflow_dq_provider.model.lineage import upstream_tables
from airflow_dq_provider.model.names import ObjectName, TableRef
from airflow_dq_provider.model.platforms import PLATFORMS
from airflow_dq_provider.model.project import Project
from airflow_dq_provider.model.publication import upstreams
from airflow_dq_provider.model.result import Result
from airflow_dq_provider.outcomes.services import Run, Services


def upstream_failures(project: Project, services: Services, results: Sequence[Result]) -> dict[str, list[Result]]:
    """Return them by the URN of each table with a failure among ``results``, those furthest upstream first.

    An assertion without a result here has its latest recorded one, and is measured if it has none.
    """
    failures = [result for result in results if result.is_failure]
    upstream = upstream_tables(project, _view_dependencies(project, services, failures))
    wanted = {urn for result in failures for urn in upstream.get(result.assertion.entity.urn, ())}
    assertions = [one for one in project.loaded if one.enabled and one.entity.urn in wanted]
    known = {result.assertion.id: result for result in results}
    if services.history:
        known |= latest_results(services.history, [one for one in assertions if one.id not in known])
    if unknown := [one for one in assertions if one.id not in known and (services.history or not one.needs_history)]:
        now = next((result.measured_at for result in failures if result.measured_at), None)
        check = Check(replace(project, selected=tuple(unknown)), services, CheckOptions(now, record=False), Run())
        known |= {result.assertion.id: result for result in check.evaluate()[0].results}
    failing = [known[one.id] for one in assertions if one.id in known and known[one.id].is_failure]
    failing.sort(key=lambda result: len(upstream[result.assertion.entity.urn]))
    return {
        urn: [one for one in failing if one.assertion.entity.urn in upstream.get(urn, ())]
        for urn in {result.assertion.entity.urn for result in failures}
    }


def _view_dependencies(project: Project, services: Services, failures: Sequence[Result]) -> Iterator[Dependency]:
    """Yield what the failing tables read if they are views, and the same for what they are published from."""
    if len({assertion.entity.key for assertion in project.loaded}) < 2:
        return
    tables = {one.assertion.entity: one.table for one in failures if one.assertion.entity.platform in PLATFORMS}
    failing, above = {entity.table.assumed for entity in tables}, upstreams(project.publications)
    targets = failing.union(*(above.get(name, ()) for name in failing))
    tables |= {source: None for one in project.publications if one.target in targets for source in one.sources}
    by_adapter: dict[Adapter, dict[Entity, ObjectName]] = defaultdict(dict)
    for entity, name in tables.items():
        adapter = services.adapter(entity)
        if not adapter.find_file(entity.table):
            by_adapter[adapter][entity] = name or ObjectName(
                *(one.folded(adapter.platform.fold) for one in entity.table)
            )
    for adapter, names in by_adapter.items():
        with suppress(StatementError):  # As for a temporary view of Spark's, which has no definition.
            yield from _read_by_views(adapter, names)


def _read_by_views(adapter: Adapter, names: Mapping[Entity, ObjectName]) -> Iterator[Dependency]:
    def key(name: ObjectName) -> TableKey:
        return TableKey.of(adapter.platform.name, TableRef.exactly(name))

    yield from (Dependency(entity.key, key(name)) for entity, name in names.items())
    # On some platforms an assertion may name a table without its database, or without its schema too.
    cuts = range(3 if adapter.platform.reads_files else 1)
    for view, sources in view_sources(adapter, names.values()).items():
        for source in map(key, sources):
            yield from (Dependency(key(view), source._replace(parts=source.parts[cut:])) for cut in cuts)
