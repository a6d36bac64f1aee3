"""Searching an entity's timeseries, which Rest.li and GraphQL do alike."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from airflow_dq_provider.sandbox.datahub.messages import Json, RefusalError
from airflow_dq_provider.sandbox.datahub.store import Store

MAX_RESULTS = 10_000

# Only indexed fields can be searched. A filter on any other field matches nothing, without an error.
INDEXED = {
    "assertionRunEvent": ("asserteeUrn", "assertionUrn", "status", "result.type", "result.severity"),
    "datasetProfile": (),
    "operation": (
        "actor",
        "customOperationType",
        "lastUpdatedTimestamp",
        "numAffectedRows",
        "operationType",
        "sourceType",
    ),
}
_ALWAYS_INDEXED = ("timestampMillis", "messageId", "partitionSpec.partition")
# The index is flat: a nested field goes by the last part of its path.
_PARENTS = {
    aspect_name: {path.rpartition(".")[2]: path.rpartition(".")[0] for path in (*_ALWAYS_INDEXED, *paths)}
    for aspect_name, paths in INDEXED.items()
}

_ORDERINGS: dict[str, Callable[[Any, Any], bool]] = {
    "EQUAL": operator.eq,
    "IN": operator.eq,
    "GREATER_THAN": operator.gt,
    "GREATER_THAN_OR_EQUAL_TO": operator.ge,
    "LESS_THAN": operator.lt,
    "LESS_THAN_OR_EQUAL_TO": operator.le,
}
_TEXT_TESTS: dict[str, Callable[[str, str], bool]] = {
    "CONTAIN": operator.contains,
    "START_WITH": str.startswith,
    "END_WITH": str.endswith,
    "IEQUAL": lambda found, wanted: found.lower() == wanted.lower(),
}
CONDITIONS = (*_ORDERINGS, *_TEXT_TESTS, "EXISTS", "IS_NULL")


@dataclass(frozen=True)
class Search:
    """A timeseries query. ``alternatives`` is an OR of ANDs, and the bounds on ``timestampMillis`` are inclusive."""

    urn: str
    aspect_name: str
    start: int | None = None
    end: int | None = None
    limit: int | None = None
    alternatives: Sequence[Sequence[Json]] = ()
    sort_field: str = "timestampMillis"
    descending: bool = True

    def run(self, store: Store) -> list[Json]:
        if self.limit is not None and self.limit < 0:
            raise RefusalError(400, "limit cannot be negative")
        events = [event for event in store.events(self.urn, self.aspect_name) if self._wants(event)]
        ranked = [event for event in events if self._value(event, self.sort_field) is not None]
        ranked.sort(key=lambda event: self._value(event, self.sort_field), reverse=self.descending)
        ranked += [event for event in events if self._value(event, self.sort_field) is None]
        return ranked[: MAX_RESULTS if self.limit is None else min(self.limit, MAX_RESULTS)]

    def _wants(self, event: Json) -> bool:
        time = event["timestampMillis"]
        if (self.start is not None and time < self.start) or (self.end is not None and time > self.end):
            return False
        return not self.alternatives or any(
            all(self._meets(event, criterion) != bool(criterion.get("negated")) for criterion in criteria)
            for criteria in self.alternatives
        )

    def _meets(self, event: Json, criterion: Json) -> bool:
        found = self._value(event, criterion["field"])
        condition = criterion.get("condition", "EQUAL")
        if found is None or condition in ("EXISTS", "IS_NULL"):
            return bool(condition == ("IS_NULL" if found is None else "EXISTS"))
        wanted = criterion.get("values") or [criterion.get("value", "")]
        return any(_compare(condition, found, text) for text in wanted)

    def _value(self, event: Json, field: str) -> Any:
        if field == "urn":
            return self.urn
        parent = _PARENTS[self.aspect_name].get(field)
        if parent is None:
            return None
        return (event.get(parent, {}) if parent else event).get(field)


def _compare(condition: str, value: str | int, text: str) -> bool:
    if condition in _TEXT_TESTS:
        return _TEXT_TESTS[condition](str(value), text)
    try:
        return _ORDERINGS[condition](value, type(value)(text))
    except ValueError:
        raise RefusalError(400, f"Cannot compare a numeric field with {text!r}") from None
