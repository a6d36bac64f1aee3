"""Which tables of a project are made from which, as far as its files tell."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping

from airflow_dq_provider.model.entity import Dependency, TableKey
from airflow_dq_provider.model.graphs import reachable
from airflow_dq_provider.model.project import Project


def upstream_tables(project: Project, further: Iterable[Dependency] = ()) -> Mapping[str, set[str]]:
    """Return, for each table with assertions, the others that it is made from, directly or not. Tables are URNs.

    It follows publications, dbt manifests and the file of ``--collected``, also through tables without assertions.
    ``further`` are dependencies from elsewhere, such as those of views.
    """
    sources: dict[TableKey, set[TableKey]] = defaultdict(set)
    published = (Dependency(one.entity.key, source.key) for one in project.publications for source in one.sources)
    for table, source in (*project.dependencies, *published, *further):
        sources[table].add(source)
    urns: dict[TableKey, set[str]] = defaultdict(set)
    for assertion in project.loaded:
        urns[assertion.entity.key].add(assertion.entity.urn)
    upstream: dict[str, set[str]] = {}
    for table, own in urns.items():
        others = {urn for source in reachable(sources, [table]) for urn in urns.get(source, ())}
        upstream |= dict.fromkeys(own, others - own)
    return upstream
