"""Tells DataHub that a target has new data, and where that came from."""

from __future__ import annotations

from datetime import datetime

from airflow_dq_provider.datahub.client import DataHubClient
from airflow_dq_provider.datahub.events import lineage
from airflow_dq_provider.datahub.operations import operation
from airflow_dq_provider.model.project import Project
from airflow_dq_provider.model.publication import Publication
from airflow_dq_provider.publish.swap import Swap


def report_publication(
    client: DataHubClient, publication: Publication, swap: Swap, rows: int, at: datetime, project: Project
) -> None:
    # An assertion that names its table by URN knows better than we do how DataHub spells it.
    stated = {a.entity.table.assumed: a.entity.urn for a in project.loaded if a.entity.can_have_dmfs}
    urn, *sources = (stated.get(one.table.assumed, one.urn) for one in (publication.entity, *publication.sources))
    if swap.statement:
        proposals = [operation(urn, at, "CREATE" if swap.creates else "INSERT", rows=rows)]
    else:
        proposals = [operation(urn, at, custom_kind="PUBLISH", rows=rows)]
    # Writing the same sources again would only wipe out the column lineage that ingestion has added.
    upstreams = (client.aspect(urn, "upstreamLineage") or {}).get("upstreams", ())
    if {upstream["dataset"] for upstream in upstreams} != set(sources):
        proposals.append(lineage(urn, sources, "VIEW" if publication.kind == "view" else "TRANSFORMED", at))
    client.emit(proposals)
