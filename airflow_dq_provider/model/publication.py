"""A publication: a query that is published as a table or a view, with the environment's renames applied."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from graphlib import TopologicalSorter
from typing import Any, Literal

from airflow_dq_provider.model.entity import Entity
from airflow_dq_provider.model.names import ObjectName
from airflow_dq_provider.model.problems import Location
from airflow_dq_provider.model.schedule import Schedule


@dataclass(frozen=True, slots=True)
class Publication:
    entity: Entity
    kind: Literal["table", "view"]
    sql: str
    """The query without comments and with fully qualified tables, so that it means the same wherever it runs."""
    sources: tuple[Entity, ...]
    location: Location
    schedule: Schedule | None = None
    tags: tuple[str, ...] = ()
    quarantine_to: ObjectName | None = None
    """The table for the rows that break a row condition. Without one, such rows block the publication."""
    max_bad_percentage: Decimal = Decimal(1)
    """The largest share of such rows that may go to ``quarantine_to``. A larger share blocks the publication."""

    @property
    def target(self) -> ObjectName:
        return self.entity.table.assumed

    @property
    def name(self) -> str:
        """The target's name in output, and as an Airflow asset."""
        return ".".join(str(part) if part.exact else part.text.lower() for part in self.entity.table)

    @property
    def reads(self) -> list[ObjectName]:
        return [source.table.assumed for source in self.sources]

    @property
    def writes(self) -> list[ObjectName]:
        return [self.target, self.quarantine_to] if self.quarantine_to else [self.target]

    def to_json(self) -> dict[str, Any]:
        return {"target": self.name, "kind": self.kind, "entity": self.entity.urn}


def upstreams(
    publications: Sequence[Publication], through_views: Callable[[list[ObjectName]], Iterable[ObjectName]] = list
) -> Mapping[ObjectName, set[ObjectName]]:
    """Return, for each target, the other targets that it reads directly or indirectly, in dependency order.

    To read a publication's ``quarantine_to`` table counts as reading its target, since both are written together.
    ``through_views`` adds to the names in a query what the views among them read. Raises ``graphlib.CycleError``.
    """
    writers = {name: one.target for one in publications for name in one.writes}
    direct = {
        one.target: [writers[name] for name in through_views(one.reads) if name in writers] for one in publications
    }
    by_target: dict[ObjectName, set[ObjectName]] = {}
    for target in TopologicalSorter(direct).static_order():
        by_target[target] = {name for read in direct[target] for name in (read, *by_target[read])}
    return by_target
