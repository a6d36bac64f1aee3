"""``publish status``: which targets are out of sync, and why."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, NamedTuple

from airflow_dq_provider.adapters.snowflake import SnowflakeAdapter
from airflow_dq_provider.adapters.snowflake.metadata import TableMetadata
from airflow_dq_provider.model.names import ObjectName
from airflow_dq_provider.model.publication import Publication
from airflow_dq_provider.model.values import describe_instant, from_micros
from airflow_dq_provider.outcomes.services import Services
from airflow_dq_provider.publish.marks import Lineage, Mark, hash_rows, trace
from airflow_dq_provider.publish.records import Edition, layout
from airflow_dq_provider.publish.standing import Standing, survey


class Reason(NamedTuple):
    words: str
    at: int | None = None

    def __str__(self) -> str:
        return f"{self.words} ({describe_instant(from_micros(self.at))})" if self.at else self.words


@dataclass(frozen=True, slots=True)
class SyncStatus:
    publication: Publication
    state: Literal["unpublished", "in_sync", "out_of_sync"]
    reasons: tuple[str, ...] = ()
    last_published: datetime | None = None
    last_changed: datetime | None = None
    """The latest change to what it reads, or to the target by someone else."""

    def to_json(self) -> dict[str, Any]:
        times = {"last_published": self.last_published, "last_changed": self.last_changed}
        return {
            **self.publication.to_json(),
            "state": self.state,
            "reasons": list(self.reasons),
            **{name: time.isoformat() if time else None for name, time in times.items()},
        }


def statuses(publications: Sequence[Publication], services: Services) -> list[SyncStatus]:
    """Only reads."""
    standings = survey(publications, services)
    # The role that published may have seen less than ours does, and then a view's token is all that it noted.
    noted = (pair for standing in standings if standing.edition for pair in standing.edition.upstream.items())
    reads = (name for publication in publications for name in publication.reads)
    lineage = trace(services.snowflake, reads, tokened={name for name, mark in noted if mark.stamp.token})
    return [_status(standing, lineage, services.snowflake) for standing in standings]


def _status(standing: Standing, lineage: Lineage, warehouse: SnowflakeAdapter) -> SyncStatus:
    publication, edition = standing.publication, standing.edition
    upstream = sorted(lineage.beneath(publication.reads))
    times = [lineage.marks[name].stamp.touched for name in upstream if name in lineage.marks]
    if not edition:
        foreign = ("it exists, and this project never published it",) if standing.table else ()
        return SyncStatus(publication, "unpublished", foreign, None, _latest(times))
    reasons = [Reason("the definition has changed")] if standing.redefined else []
    for name in upstream:
        reasons += _of_source(name, edition.upstream.get(name), lineage, standing)
    reasons += _of_target(standing, edition, warehouse)
    return SyncStatus(
        publication,
        "out_of_sync" if reasons else "in_sync",
        tuple(map(str, reasons)),
        from_micros(edition.published or edition.built),
        _latest([*times, *(reason.at for reason in reasons if reason.at)]),
    )


def _latest(times: Sequence[int]) -> datetime | None:
    return from_micros(max(times)) if times else None


def _of_source(name: ObjectName, before: Mark | None, lineage: Lineage, standing: Standing) -> Iterator[Reason]:
    now, publication = lineage.marks.get(name), standing.publication
    if before is None:
        # Otherwise a changed definition has brought it in, or the token of a view above it stands in for it.
        if name in publication.reads and publication.kind == "table" and not standing.redefined:
            yield Reason(f"Snowflake does not show whether {name} has changed")
    elif now is None:
        yield Reason(f"{name} is gone, or this role may not see it")
    elif now.stamp.is_view != before.stamp.is_view:
        yield Reason(f"{name} was replaced", now.stamp.created)
    elif now.stamp.is_view and _is_redefined(before, now):
        yield Reason(f"the view {name} was redefined", now.stamp.created)
    elif publication.kind == "table" and not now.stamp.is_view:
        yield from _of_data(name, before.stamp, now.stamp)
    elif publication.kind == "table" and (before.stamp.token or lineage.is_opaque(name)):
        if not before.stamp.token or not now.stamp.token:
            yield Reason(f"Snowflake does not show whether the data behind {name} has changed")
        elif before.stamp.token != now.stamp.token:
            yield Reason(f"the data behind {name} has changed", now.stamp.committed)


def _is_redefined(before: Mark, now: Mark) -> bool:
    return before.query != now.query if before.query and now.query else before.stamp.created != now.stamp.created


def _of_data(name: ObjectName, before: TableMetadata, now: TableMetadata) -> Iterator[Reason]:
    if before.created != now.created or _was_written(before, now):
        yield Reason(f"the data in {name} has changed", now.touched)
    elif _was_touched(before, now):
        yield Reason(f"the data in {name} may have changed, since DDL hides any load before it", now.touched)


def _was_touched(before: TableMetadata, now: TableMetadata) -> bool:
    return before.token != now.token if before.token and now.token else before.altered != now.altered


def _was_written(before: TableMetadata, now: TableMetadata) -> bool:
    return before.rows != now.rows or (_was_touched(before, now) and now.last_write is not None)


def _of_target(standing: Standing, edition: Edition, warehouse: SnowflakeAdapter) -> Iterator[Reason]:
    table, mark = standing.table, standing.mark
    if not table or not mark or not edition.target:
        yield Reason("the target is gone, or this role may not see it")
        return
    before, now = edition.target.stamp, mark.stamp
    if not standing.ours:
        yield Reason("someone replaced the target", now.created)
    elif standing.interrupted or not edition.published:
        yield Reason("a run was cut off at its last step, or is there now")
    elif layout(table.columns) != edition.columns:
        yield Reason("someone altered the target's columns", now.ddl)
    elif not now.is_view and _was_written(before, now):
        yield Reason("someone changed the target's rows", now.touched)
    elif not now.is_view and _was_touched(before, now):
        # Attaching a DMF is no change, but like any DDL it hides the writes before it. Only the rows can tell.
        content = hash_rows(warehouse, table)
        if content is None or edition.content is None:
            yield Reason("someone altered the target, and its rows cannot be compared", now.touched)
        elif content != edition.content:
            yield Reason("someone altered the target, and its rows no longer read as published", now.touched)
    if edition.dmfs:
        yield Reason("its DMFs are yet to be attached again")
