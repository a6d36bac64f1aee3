"""Builds DataHub's aspects for results, incidents and lineage."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import datetime, timezone
from decimal import Decimal
from typing import Any

from airflow_dq_provider.datahub.client import DataHubClient, Proposal
from airflow_dq_provider.model.result import Status
from airflow_dq_provider.model.values import to_micros
from airflow_dq_provider.sql import quoting

_ACTOR = "urn:li:corpuser:__datahub_system"
_LARGEST_FLOAT32 = Decimal("3.4028234e38")
_RESULT_TYPES = {Status.PASS: "SUCCESS", Status.FAIL: "FAILURE", Status.LEARNING: "INIT"}
_ERROR_TYPES = {Status.NO_DATA: "INSUFFICIENT_DATA", Status.ERROR: "SOURCE_QUERY_FAILED"}
_INCIDENT_TYPES = {
    "freshness": "FRESHNESS",
    "volume": "VOLUME",
    "field": "FIELD",
    "row": "FIELD",
    "aggregate": "SQL",
    "sql": "SQL",
    "schema": "DATA_SCHEMA",
}


def millis(instant: datetime) -> int:
    return to_micros(instant) // 1000


def run_event(
    assertion_urn: str,
    dataset_urn: str,
    status: Status,
    at: datetime,
    *,
    value: Decimal | None = None,
    notes: Mapping[str, str] | None = None,
    partition: str | None = None,
    severity: str | None = None,
    row_count: int | None = None,
) -> Proposal:
    """Return a result as an ``assertionRunEvent``.

    DataHub keys an event by its time and partition, so a repeat, or a copy from DataHub's own ingestion, replaces it.
    """
    native = dict(notes or {})
    result: dict[str, Any] = {"type": _RESULT_TYPES.get(status, "ERROR"), "nativeResults": native}
    if value is not None:
        # DataHub keeps the number as a 32-bit float. The text beside it is exact.
        native["value"] = quoting.number(value) if value.is_finite() else str(value)
        if value.is_finite() and value.copy_abs() <= _LARGEST_FLOAT32:
            result["actualAggValue"] = float(value)
    if row_count is not None:
        result["rowCount"] = row_count
    if status in _ERROR_TYPES:
        result["error"] = {"type": _ERROR_TYPES[status], "properties": {"message": native.get("message", "")}}
    if severity:
        result["severity"] = severity
    event = {
        "timestampMillis": millis(at),
        "runId": f"{at.astimezone(timezone.utc):%Y-%m-%dT%H:%M:%SZ}",
        "assertionUrn": assertion_urn,
        "asserteeUrn": dataset_urn,
        "status": "COMPLETE",
        "result": result,
        "partitionSpec": {
            "partition": partition or "FULL_TABLE_SNAPSHOT",
            "type": "PARTITION" if partition else "FULL_TABLE",
        },
    }
    return Proposal(assertion_urn, "assertionRunEvent", event)


def raise_incident(
    client: DataHubClient,
    urn: str,
    dataset_urn: str,
    title: str,
    description: str,
    at: datetime,
    *,
    assertion_urn: str | None = None,
    assertion_type: str = "",
) -> None:
    """Create an incident unless one with this URN exists.

    The caller chooses the URN, because DataHub's own mutation would create a second incident on a retry.
    """
    if client.aspect(urn, "incidentInfo"):
        return
    audit_stamp = {"time": millis(at), "actor": _ACTOR}
    kind = {"type": _INCIDENT_TYPES[assertion_type]} if assertion_type in _INCIDENT_TYPES else {}
    info = {
        **(kind or {"type": "CUSTOM", "customType": "Data quality"}),
        "title": title,
        "description": description,
        "entities": [dataset_urn],
        "created": audit_stamp,
        "startedAt": audit_stamp["time"],
        "status": {"state": "ACTIVE", "lastUpdated": audit_stamp},
        "source": {"type": "ASSERTION_FAILURE", "sourceUrn": assertion_urn} if assertion_urn else {"type": "MANUAL"},
    }
    client.emit([Proposal(urn, "incidentInfo", info)])


def resolve_incident(client: DataHubClient, urn: str, message: str, at: datetime) -> None:
    """Mark an incident as resolved. Only its status changes, so what people added in DataHub is kept."""
    info = client.aspect(urn, "incidentInfo")
    if info and not (isinstance(status := info.get("status"), dict) and status.get("state") == "RESOLVED"):
        status = {"state": "RESOLVED", "message": message, "lastUpdated": {"time": millis(at), "actor": _ACTOR}}
        client.emit([Proposal(urn, "incidentInfo", {**info, "status": status})])


def lineage(dataset_urn: str, source_urns: Sequence[str], kind: str, at: datetime) -> Proposal:
    """Return an ``upstreamLineage`` aspect, which replaces all of the dataset's upstreams."""
    audit_stamp = {"time": millis(at), "actor": _ACTOR}
    upstreams = [{"dataset": urn, "type": kind, "auditStamp": audit_stamp} for urn in source_urns]
    return Proposal(dataset_urn, "upstreamLineage", {"upstreams": upstreams})
