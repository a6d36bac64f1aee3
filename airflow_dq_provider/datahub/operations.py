"""Writes and reads DataHub's operations, the events with which a load reports that it changed a table."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Any, NamedTuple

from airflow_dq_provider.datahub.client import DataHubClient, Proposal
from airflow_dq_provider.datahub.events import millis
from airflow_dq_provider.model.batches import batches
from airflow_dq_provider.model.errors import ServiceError, invalid
from airflow_dq_provider.model.operation_types import OPERATION_TYPES
from airflow_dq_provider.model.problems import suggest

_SOURCE_TYPES = ("DATA_PROCESS", "DATA_PLATFORM")
_DATASETS_A_CALL = 50
_MEMBERS = "{ lastUpdatedTimestamp numAffectedRows }"
_FIRST_LIMIT, _MAX_LIMIT = 100, 10_000
"""How many operations to read at first, and how many if none of those wrote any rows."""


class OperationsRequest(NamedTuple):
    """A request for a dataset's operations of any of these types."""

    urn: str
    types: tuple[str, ...]
    custom_types: tuple[str, ...]


class Changes(NamedTuple):
    """Whether DataHub knows a dataset, and the times of its latest changes in microseconds."""

    exists: bool
    times: list[int]


def operation(
    urn: str,
    at: datetime,
    kind: str | None = None,
    *,
    custom_kind: str | None = None,
    source: str = "DATA_PROCESS",
    rows: int | None = None,
) -> Proposal:
    """Return an ``operation`` aspect. DataHub keys it by its time and type, so a repeat replaces the first."""
    kind = _one_of(kind or ("CUSTOM" if custom_kind else "INSERT"), OPERATION_TYPES, "operation_type")
    if (kind == "CUSTOM") != bool(custom_kind):
        raise invalid(None, "the operation_type CUSTOM and a custom_operation_type go together. Give only the latter.")
    aspect = {
        "timestampMillis": millis(at),
        "lastUpdatedTimestamp": millis(at),
        "messageId": custom_kind or kind,
        "operationType": kind,
        "customOperationType": custom_kind or None,
        "sourceType": _one_of(source, _SOURCE_TYPES, "source_type"),
        "numAffectedRows": rows,
    }
    return Proposal(urn, "operation", {key: value for key, value in aspect.items() if value is not None})


def _one_of(given: str, words: tuple[str, ...], name: str) -> str:
    if str(given).upper() not in words:
        advice = " For a type of your own, give custom_operation_type." if words is OPERATION_TYPES else ""
        raise invalid(None, f"unknown {name} '{given}'.{suggest(str(given), words)}{advice}")
    return given.upper()


def read_operations(client: DataHubClient, requests: Iterable[OperationsRequest]) -> Iterator[Changes | ServiceError]:
    """Yield the answer to each request, or an error that concerns its dataset alone."""
    client.forget_failures()  # A sensor polls with one client for hours, and must see DataHub come back.
    return _read(client, requests, _FIRST_LIMIT)


def _read(client: DataHubClient, requests: Iterable[OperationsRequest], limit: int) -> Iterator[Changes | ServiceError]:
    for batch in batches(requests, _DATASETS_A_CALL):
        declared, selected, variables = [], [], dict[str, Any]()
        for index, request in enumerate(batch):
            filters = {"operationType": request.types, "customOperationType": request.custom_types}
            inputs = {
                field: {"and": [{"field": field, "values": values}]} for field, values in filters.items() if values
            }
            variables |= {f"urn{index}": request.urn, **{f"{field}{index}": value for field, value in inputs.items()}}
            declared += [f"$urn{index}: String!", *(f"${field}{index}: FilterInput" for field in inputs)]
            lists = (f"{field}: operations(limit: {limit}, filter: ${field}{index}) {_MEMBERS}" for field in inputs)
            selected.append(f"d{index}: dataset(urn: $urn{index}) {{ exists {' '.join(lists)} }}")
        data, errors = client.graphql_by_field(f"query({', '.join(declared)}) {{ {' '.join(selected)} }}", variables)
        for index, request in enumerate(batch):
            if error := errors.get(f"d{index}"):
                yield error
                continue
            try:
                dataset: Any = {"exists": False} if data[f"d{index}"] is None else data[f"d{index}"]
                results = [dataset.get(field) or () for field in ("operationType", "customOperationType")]
                changes = Changes(bool(dataset["exists"]), [time for one in results for time in _change_times(one)])
            except (AttributeError, KeyError, OverflowError, TypeError, ValueError):
                yield ServiceError(f"DataHub at {client.address} sent malformed operations for {request.urn}.")
                continue
            if limit < _MAX_LIMIT and any(len(one) == limit and not _change_times(one) for one in results):
                yield from _read(client, [request], _MAX_LIMIT)
            else:
                yield changes


def _change_times(operations: Iterable[dict[str, Any]]) -> list[int]:
    # This is the time of the change, not of the report: ingestion may report last week's loads today.
    return [max(int(one["lastUpdatedTimestamp"]), 0) * 1000 for one in operations if one["numAffectedRows"] != 0]
