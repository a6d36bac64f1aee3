"""``publish status``: which targets are out of sync, and why."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, NamedTuple

from airflow_dq_provider.adapters.snowflake import SnowflakeAdapter
from airflow_dq_provider.adapters.snowflake.metadata import DataChange
from airflow_dq_provider.adapters.snowflake.views import ViewGraph, read_view_graph
from airflow_dq_provider.model.names import ObjectName
from airflow_dq_provider.model.publication import Publication
from airflow_dq_provider.model.values import describe_instant, from_micros
from airflow_dq_provider.outcomes.services import Services
from airflow_dq_provider.publish.records import Version, hash_columns
from airflow_dq_provider.publish.snapshots import ObjectSnapshot, Snapshots, hash_rows, snapshot_sources
from airflow_dq_provider.publish.targets import TargetState, read_targets


class Reason(NamedTuple):
    text: str
    at: int | None = None

    def __str__(self) -> str:
        return f"{self.text} ({describe_instant(from_micros(self.at))})" if self.at else self.text


@dataclass(frozen=True, slots=True)
class SyncStatus:
    publication: Publication
    state: Literal["unpublished", "in_sync", "out_of_sync"]
    reasons: tuple[str, ...] = ()
    last_published: datetime | None = None
    last_changed: datetime | None = None
    """The latest change to one of its sources, or to the target by someone else."""

    def to_json(self) -> dict[str, Any]:
        times = {"last_published": self.last_published, "last_changed": self.last_changed}
        return {
            **self.publication.to_json(),
            "state": self.state,
            "reasons": list(self.reasons),
            **{name: time.isoformat() if time else None for name, time in times.items()},
        }


def statuses(publications: Sequence[Publication], services: Services) -> list[SyncStatus]:
    """Compare each target and its sources with the snapshots from when it was published. Nothing is written."""
    targets, warehouse = read_targets(publications, services), services.snowflake
    graph = read_view_graph(warehouse, (name for publication in publications for name in publication.reads))
    # The role that published may have seen less than ours does, and then a view's token is all that it recorded.
    recorded = (pair for target in targets if target.version for pair in target.version.upstream.items())
    sources = snapshot_sources(warehouse, graph, {name for name, snapshot in recorded if snapshot.metadata.token})
    return [_status(target, graph, sources, warehouse) for target in targets]


def _status(target: TargetState, graph: ViewGraph, sources: Snapshots, warehouse: SnowflakeAdapter) -> SyncStatus:
    publication, version = target.publication, target.version
    upstream = sorted(graph.upstream(publication.reads))
    times = [sources[name].metadata.touched for name in upstream if name in sources]
    if not version:
        foreign = ("it exists, and this project never published it",) if target.table else ()
        return SyncStatus(publication, "unpublished", foreign, None, _latest(times))
    reasons = [Reason("the definition has changed")] if target.redefined else []
    for name in upstream:
        reasons += _source_changes(name, version.upstream.get(name), sources.get(name), graph, target)
    reasons += _target_changes(target, version, warehouse)
    return SyncStatus(
        publication,
        "out_of_sync" if reasons else "in_sync",
        tuple(map(str, reasons)),
        from_micros(version.published or version.built),
        _latest([*times, *(reason.at for reason in reasons if reason.at)]),
    )


def _latest(times: Sequence[int]) -> datetime | None:
    return from_micros(max(times)) if times else None


def _source_changes(
    name: ObjectName, before: ObjectSnapshot | None, now: ObjectSnapshot | None, graph: ViewGraph, target: TargetState
) -> Iterator[Reason]:
    """Yield what has happened to one source. New data puts a table out of sync, but not a view, which shows it."""
    is_table = target.publication.kind == "table"
    if before is None:
        # Otherwise a changed definition has brought the source in, or the token of a view above it covers it.
        if name in target.publication.reads and is_table and not target.redefined:
            yield Reason(f"Snowflake does not show whether {name} has changed")
        return
    if now is None:
        yield Reason(f"{name} is gone, or this role may not see it")
        return
    metadata, change = now.metadata, now.metadata.change_since(before.metadata)
    if metadata.is_view != before.metadata.is_view:
        yield Reason(f"{name} was replaced", metadata.created)
    elif metadata.is_view and _is_redefined(before, now):
        yield Reason(f"the view {name} was redefined", metadata.created)
    elif not is_table or change is DataChange.UNCHANGED:
        return
    elif not metadata.is_view:
        how = "has changed" if change is DataChange.CHANGED else "may have changed: DDL has hidden when it was loaded"
        yield Reason(f"the data in {name} {how}", metadata.touched)
    elif change is DataChange.CHANGED:
        yield Reason(f"the data behind {name} has changed", metadata.committed)
    elif before.metadata.token or graph.is_opaque(name):
        yield Reason(f"Snowflake does not show whether the data behind {name} has changed")


def _is_redefined(before: ObjectSnapshot, now: ObjectSnapshot) -> bool:
    if before.query_hash and now.query_hash:
        return before.query_hash != now.query_hash
    return before.metadata.created != now.metadata.created


def _target_changes(target: TargetState, version: Version, warehouse: SnowflakeAdapter) -> Iterator[Reason]:
    if not target.table or not target.snapshot or not version.target:
        yield Reason("the target is gone, or this role may not see it")
        return
    now = target.snapshot.metadata
    change = None if now.is_view else now.change_since(version.target.metadata)
    if not target.ours:
        yield Reason("someone replaced the target", now.created)
    elif target.interrupted or not version.published:
        yield Reason("a run was interrupted at its last step, or is still on it")
    elif hash_columns(target.table.columns) != version.columns:
        yield Reason("someone altered the target's columns", now.ddl)
    elif change is DataChange.CHANGED:
        yield Reason("someone changed the target's rows", now.touched)
    elif change is DataChange.UNKNOWN:
        # Attaching a DMF changes no data, but like any DDL it hides the writes before it. Only the rows can tell.
        content = hash_rows(warehouse, target.table)
        if content is None or version.content is None:
            yield Reason("someone altered the target, and its rows cannot be compared", now.touched)
        elif content != version.content:
            yield Reason("someone altered the target, and its rows differ from those published", now.touched)
    if version.dmfs:
        yield Reason("its DMFs are yet to be attached again")
