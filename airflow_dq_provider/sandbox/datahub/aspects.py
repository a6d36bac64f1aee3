"""The aspects that each entity type takes, and the validation rules that `aspects.shapes` cannot express."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib.resources import files
from typing import Any
from urllib.parse import quote

from airflow_dq_provider.sandbox.datahub.messages import Json, RefusalError
from airflow_dq_provider.sandbox.datahub.shapes import Declarations, Record, ShapeError
from airflow_dq_provider.sandbox.datahub.urns import Urn, UrnError, parse_urn

SHAPES = Declarations(files(__package__).joinpath("aspects.shapes").read_text(encoding="utf-8"))

_COMMON = ("dataPlatformInstance", "globalTags", "ownership", "status")
ENTITY_ASPECTS = {
    "assertion": ("assertionActions", "assertionInfo", "assertionRunEvent", *_COMMON),
    "dataset": ("datasetProfile", "datasetProperties", "operation", "schemaMetadata", "upstreamLineage", *_COMMON),
    "incident": ("globalTags", "incidentInfo"),
}
TIMESERIES_ASPECTS = frozenset({"assertionRunEvent", "datasetProfile", "operation"})

# In each of these records, `type` says which member holds the details.
_ASSERTION_MEMBERS = {
    "DATASET": "datasetAssertion",
    "FRESHNESS": "freshnessAssertion",
    "VOLUME": "volumeAssertion",
    "SQL": "sqlAssertion",
    "FIELD": "fieldAssertion",
    "DATA_SCHEMA": "schemaAssertion",
    "CUSTOM": "customAssertion",
}
_DETAIL_MEMBERS = {
    "ROW_COUNT_TOTAL": "rowCountTotal",
    "ROW_COUNT_CHANGE": "rowCountChange",
    "INCREMENTING_SEGMENT_ROW_COUNT_TOTAL": "incrementingSegmentRowCountTotal",
    "INCREMENTING_SEGMENT_ROW_COUNT_CHANGE": "incrementingSegmentRowCountChange",
    "FIELD_VALUES": "fieldValuesAssertion",
    "FIELD_METRIC": "fieldMetricAssertion",
    "METRIC_CHANGE": "changeType",
}
_SCHEDULE_MEMBERS = {"CRON": "cron", "FIXED_INTERVAL": "fixedInterval"}

_MAX_URN_BYTES = 512


@dataclass(frozen=True)
class Proposal:
    """An accepted write, with the aspect as it was sent."""

    entity_type: str
    urn: str
    aspect_name: str
    aspect: Json


@dataclass(frozen=True)
class Write:
    """A proposal that passed every check, and what the server keeps of it."""

    proposal: Proposal
    stored: Json


def shape_of(aspect_name: str) -> Record:
    return SHAPES.records[aspect_name[0].upper() + aspect_name[1:]]


def entity_urn(urn: str, *entity_types: str) -> Urn:
    """Parse the URN that a call is about. A bad one is the request's fault (400), not an aspect's (422)."""
    try:
        parsed = parse_urn(urn, *entity_types)
    except UrnError as error:
        raise RefusalError(400, str(error)) from None
    if len(quote(urn, safe="", errors="replace")) > _MAX_URN_BYTES:
        raise RefusalError(400, f"Invalid urn {urn!r}: it is longer than {_MAX_URN_BYTES} bytes when URL encoded")
    return parsed


def validate(entity_type: str, urn: str, aspect_name: str, aspect: Any) -> Write:
    """Validate a write. All three APIs call this, so that none is more lenient than another."""
    entity_urn(urn, entity_type)
    if entity_type not in ENTITY_ASPECTS:
        raise RefusalError(400, f"Unknown entity {entity_type}. The sandbox knows {', '.join(ENTITY_ASPECTS)}")
    if aspect_name not in ENTITY_ASPECTS[entity_type]:
        known = ", ".join(sorted(ENTITY_ASPECTS[entity_type]))
        raise RefusalError(422, f"Unknown aspect {aspect_name} for entity {entity_type}. The sandbox knows {known}")
    try:
        stored = shape_of(aspect_name).check(aspect, "")
        if rule := _RULES.get(aspect_name):
            rule(urn, stored)
    except ShapeError as error:
        raise RefusalError(422, f"Failed to validate aspect {aspect_name} of {urn}: {error}") from None
    if aspect_name == "assertionInfo":
        stored["entityUrn"] = _assertee(stored)
    return Write(Proposal(entity_type, urn, aspect_name, aspect), stored)


def _assertee(info: Json) -> str:
    details = info[_ASSERTION_MEMBERS[info["type"]]]
    return str(details["dataset" if info["type"] == "DATASET" else "entity"])


def _require_member(record: Json, members: dict[str, str], path: str) -> None:
    member = members.get(record["type"])
    if member and member not in record:
        raise ShapeError(f"{path}/{member}", f"field is required when type is {record['type']}")


def _check_assertion(_urn: str, info: Json) -> None:
    _require_member(info, _ASSERTION_MEMBERS, "")
    member = _ASSERTION_MEMBERS[info["type"]]
    if info["type"] in ("VOLUME", "FIELD", "SQL"):
        _require_member(info[member], _DETAIL_MEMBERS, f"/{member}")
    elif info["type"] == "FRESHNESS":
        _require_member(info[member]["schedule"], _SCHEDULE_MEMBERS, f"/{member}/schedule")


def _check_run_event(urn: str, event: Json) -> None:
    if event["assertionUrn"] != urn:
        raise ShapeError("/assertionUrn", f"{event['assertionUrn']} is not the entity being written")


def _check_incident(_urn: str, info: Json) -> None:
    if not info["entities"]:
        raise ShapeError("/entities", "an incident needs at least one entity")
    if info.get("priority", 0) not in range(4):
        raise ShapeError("/priority", f"{info['priority']} is not from 0 (critical) to 3 (low)")


def _check_schema(_urn: str, schema: Json) -> None:
    seen = {""}
    for index, field in enumerate(schema["fields"]):
        if field["fieldPath"] in seen:
            raise ShapeError(f"/fields/{index}/fieldPath", f"{field['fieldPath']!r} is empty or repeated")
        seen.add(field["fieldPath"])


_RULES: dict[str, Callable[[str, Json], None]] = {
    "assertionInfo": _check_assertion,
    "assertionRunEvent": _check_run_event,
    "incidentInfo": _check_incident,
    "schemaMetadata": _check_schema,
}
