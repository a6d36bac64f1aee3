"""The server's stored aspects and events. It is not thread-safe: the server handles one call at a time."""

import json
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field

from airflow_dq_provider.sandbox.datahub.aspects import TIMESERIES_ASPECTS, Proposal, Write
from airflow_dq_provider.sandbox.datahub.messages import Json
from airflow_dq_provider.sandbox.datahub.policies import EDIT_ENTITY, Policies

_EventId = tuple[int, str | None, str, str]


@dataclass
class _Entity:
    entity_type: str
    aspects: dict[str, Json] = field(default_factory=dict)
    series: dict[str, dict[_EventId, Json]] = field(default_factory=dict)


class Store:
    def __init__(self, on_write: Callable[[Proposal], None]) -> None:
        self._on_write = on_write
        self.policies = Policies()
        self._entities: dict[str, _Entity] = {}
        # (target URN, entity type) to the entities that point at the target, as an ordered set. With it, listing one
        # dataset's assertions does not scan those of every other.
        self._incoming: dict[tuple[str, str], dict[str, None]] = {}

    def apply(self, writes: Iterable[Write], privilege: str = EDIT_ENTITY) -> None:
        """Store all of the writes, or none if one is refused. ``privilege`` serves in place of Edit Entity."""
        writes = list(writes)
        for write in writes:
            self.policies.check(write, self._datasets_of(write), privilege)
        for write in writes:
            proposal = write.proposal
            entity = self._entities.setdefault(proposal.urn, _Entity(proposal.entity_type))
            if proposal.aspect_name in TIMESERIES_ASPECTS:
                entity.series.setdefault(proposal.aspect_name, {})[_event_id(write.stored)] = write.stored
            else:
                before = _targets(entity)
                entity.aspects[proposal.aspect_name] = write.stored
                self._relink(proposal.urn, entity.entity_type, before, _targets(entity))
            self._on_write(proposal)

    def delete(self, urn: str) -> tuple[int, int]:
        """Delete an entity, and return how many aspects (including its key) and timeseries events were removed."""
        entity = self._entities.pop(urn, None)
        if entity is None:
            return 0, 0
        self._relink(urn, entity.entity_type, _targets(entity), set())
        return len(entity.aspects) + 1, sum(map(len, entity.series.values()))

    def exists(self, urn: str) -> bool:
        return urn in self._entities

    def is_soft_deleted(self, urn: str) -> bool:
        return bool(self.aspects(urn).get("status", {}).get("removed"))

    def urns(self, entity_type: str) -> list[str]:
        return [urn for urn, entity in self._entities.items() if entity.entity_type == entity_type]

    def aspects(self, urn: str) -> dict[str, Json]:
        entity = self._entities.get(urn)
        return entity.aspects if entity else {}

    def events(self, urn: str, aspect_name: str) -> list[Json]:
        """Return the events newest first. Of two in the same millisecond, the one written later comes first."""
        entity = self._entities.get(urn)
        series = entity.series.get(aspect_name, {}) if entity else {}
        return sorted(series.values(), key=lambda event: event["timestampMillis"])[::-1]

    def pointing_at(self, urn: str, entity_type: str) -> Collection[str]:
        """Return the entities of one type that refer to ``urn``, in the order in which they were linked to it."""
        return self._incoming.get((urn, entity_type), {}).keys()

    def _datasets_of(self, write: Write) -> set[str]:
        """Return the datasets that the entity is about, before the write or after it."""
        proposal = write.proposal
        if proposal.entity_type == "dataset":
            return {proposal.urn}
        if proposal.aspect_name == "assertionRunEvent":
            after = {write.stored["asserteeUrn"]}
        else:
            after = _targets(_Entity(proposal.entity_type, {proposal.aspect_name: write.stored}))
        return after | _targets(_Entity(proposal.entity_type, self.aspects(proposal.urn)))

    def _relink(self, urn: str, entity_type: str, before: set[str], after: set[str]) -> None:
        for target in before - after:
            del self._incoming[target, entity_type][urn]
        for target in after - before:
            self._incoming.setdefault((target, entity_type), {})[urn] = None


def _event_id(event: Json) -> _EventId:
    """Return the key on which events are de-duplicated.

    It ignores the run id and the result, but not the order of nested keys.
    """
    granularity, partition = json.dumps(event.get("eventGranularity")), json.dumps(event.get("partitionSpec"))
    return event["timestampMillis"], event.get("messageId"), granularity, partition


def _targets(entity: _Entity) -> set[str]:
    if info := entity.aspects.get("assertionInfo"):
        return {info["entityUrn"]}
    if info := entity.aspects.get("incidentInfo"):
        return set(info["entities"])
    if info := entity.aspects.get("monitorInfo"):
        return {info["assertionUrn"]}
    return set()
