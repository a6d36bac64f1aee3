"""GraphQL mutations. Each builds aspects, which then pass the same checks as any other proposal."""

import time
from uuid import uuid4

from airflow_dq_provider.sandbox.datahub.aspects import Proposal, Write, entity_urn, validate
from airflow_dq_provider.sandbox.datahub.gql.resolvers import ACTOR, PRIORITIES, Resolver, entity
from airflow_dq_provider.sandbox.datahub.messages import Json, RefusalError
from airflow_dq_provider.sandbox.datahub.policies import EDIT_INCIDENTS, EDIT_OPERATIONS
from airflow_dq_provider.sandbox.datahub.store import Store

_RESERVED_IN_URNS = str.maketrans({"(": "%28", ")": "%29", ",": "%2C"})


def _now() -> int:
    return time.time_ns() // 1_000_000


def _stamp() -> Json:
    return {"time": _now(), "actor": ACTOR}


def _pick(given: Json, *names: str) -> Json:
    return {name: given[name] for name in names if name in given}


def _as_map(entries: list[Json]) -> Json:
    """Convert key and value entries to a map. A missing value becomes a null, which validation then refuses."""
    return {entry["key"]: entry.get("value") for entry in entries}


def _report_operation(store: Store, _: Json, arguments: Json) -> bool:
    given = arguments["input"]
    moment = given.get("timestampMillis", _now())
    operation = {"timestampMillis": moment, "lastUpdatedTimestamp": moment, "actor": ACTOR}
    operation |= _pick(given, "operationType", "sourceType", "customOperationType", "numAffectedRows")
    if "partition" in given:
        operation["partitionSpec"] = {"type": "PARTITION", "partition": given["partition"]}
    if "customProperties" in given:
        operation["customProperties"] = _as_map(given["customProperties"])
    store.apply([validate("dataset", given["urn"], "operation", operation)], EDIT_OPERATIONS)
    return True


def _raise_incident(store: Store, _: Json, arguments: Json) -> str:
    given = arguments["input"]
    resources = [*_pick(given, "resourceUrn").values(), *given.get("resourceUrns", [])]
    if given["type"] == "CUSTOM" and "customType" not in given:
        raise RefusalError(400, "customType is required when the type is CUSTOM")
    info = _pick(given, "type", "customType", "title", "description", "startedAt") | {
        "entities": list(dict.fromkeys(resources)),
        "status": {"state": "ACTIVE", "lastUpdated": _stamp()},
        "source": {"type": "MANUAL"},
        "created": _stamp(),
    }
    if "priority" in given:
        info["priority"] = PRIORITIES.index(given["priority"])
    urn = f"urn:li:incident:{uuid4()}"
    store.apply([validate("incident", urn, "incidentInfo", info)], EDIT_INCIDENTS)
    return urn


def _update_incident_status(store: Store, _: Json, arguments: Json) -> bool:
    urn = arguments["urn"]
    entity_urn(urn, "incident")
    info = store.aspects(urn).get("incidentInfo")
    if info is None:
        raise RefusalError(404, f"Failed to update incident. Incident {urn} does not exist")
    status = {**arguments["input"], "lastUpdated": _stamp()}
    store.apply([validate("incident", urn, "incidentInfo", {**info, "status": status})], EDIT_INCIDENTS)
    return True


def _upsert_custom_assertion(store: Store, _: Json, arguments: Json) -> Json:
    given = arguments["input"]
    urn = arguments.get("urn", f"urn:li:assertion:{uuid4()}")
    if not given["platform"]:
        raise RefusalError(400, "Failed to upsert Custom Assertion. Give the platform's urn or its name")
    platform = given["platform"].get("urn") or f"urn:li:dataPlatform:{given['platform'].get('name', '')}"
    custom = _pick(given, "type", "logic", "scope", "aggregation", "operator", "parameters", "nativeType")
    custom["entity"] = given["entityUrn"]
    if "nativeParameters" in given:
        custom["nativeParameters"] = _as_map(given["nativeParameters"])
    if paths := given.get("fieldPaths") or list(_pick(given, "fieldPath").values()):
        fields = [f"urn:li:schemaField:({given['entityUrn']},{path.translate(_RESERVED_IN_URNS)})" for path in paths]
        custom |= {"field": fields[0], "fields": fields}
    info = _pick(given, "description", "externalUrl") | {
        "type": "CUSTOM",
        "customAssertion": custom,
        "source": {"type": "EXTERNAL", "created": _stamp()},
        "lastUpdated": _stamp(),
    }
    store.apply(
        [
            validate("assertion", urn, "assertionInfo", info),
            validate("assertion", urn, "dataPlatformInstance", {"platform": platform}),
        ]
    )
    return entity(urn)


def _report_assertion_result(store: Store, _: Json, arguments: Json) -> bool:
    urn, given = arguments["urn"], arguments["result"]
    entity_urn(urn, "assertion")
    info = store.aspects(urn).get("assertionInfo")
    if info is None:
        raise RefusalError(500, f"Failed to report a result. {urn} does not exist or is not associated with any entity")
    result = _pick(given, "type", "externalUrl")
    if given["type"] == "FAILURE":
        result |= _pick(given, "severity")
    if "properties" in given:
        result["nativeResults"] = _as_map(given["properties"])
    if "error" in given:
        result["error"] = {"type": given["error"]["type"], "properties": {"message": given["error"]["message"]}}
    moment = given.get("timestampMillis", _now())
    event = {
        "timestampMillis": moment,
        "runId": str(moment),
        "assertionUrn": urn,
        "asserteeUrn": info["entityUrn"],
        "status": "COMPLETE",
        "result": result,
    }
    store.apply([validate("assertion", urn, "assertionRunEvent", event)])
    return True


def _upsert_freshness_monitor(store: Store, _: Json, arguments: Json) -> Json:
    given = arguments["input"]
    entity_urn(given["entityUrn"], "dataset")
    _check_evaluation(given["evaluationParameters"], given["schedule"])
    urn = arguments.get("assertionUrn", f"urn:li:assertion:{uuid4()}")
    if "assertionUrn" in arguments:
        existing = store.aspects(urn).get("assertionInfo")
        if existing is None:
            raise RefusalError(404, f"Assertion {urn} does not exist. Leave out assertionUrn to create one")
        if (existing["type"], existing["entityUrn"]) != ("FRESHNESS", given["entityUrn"]):
            raise RefusalError(400, f"{urn} is not a freshness assertion on {given['entityUrn']}")
    freshness = {"type": "DATASET_CHANGE", "entity": given["entityUrn"], **_pick(given, "schedule", "filter")}
    info = _pick(given, "description") | {
        "type": "FRESHNESS",
        "freshnessAssertion": freshness,
        "source": {"type": "NATIVE", "created": _stamp()},
        "lastUpdated": _stamp(),
    }
    writes = [validate("assertion", urn, "assertionInfo", info)]
    if "actions" in given:
        writes.append(validate("assertion", urn, "assertionActions", given["actions"]))
    # Open source has no model of a monitor to follow. This one is the mutation's input, which GraphQL has checked.
    monitor = {"assertionUrn": urn, **_pick(given, "mode", "evaluationSchedule", "evaluationParameters", "executorId")}
    monitor_urn = next(iter(store.pointing_at(urn, "monitor")), f"urn:li:monitor:({given['entityUrn']},{uuid4()})")
    store.apply([*writes, Write(Proposal("monitor", monitor_urn, "monitorInfo", monitor), stored={**monitor})])
    return entity(urn)


def _check_evaluation(parameters: Json, schedule: Json) -> None:
    if parameters["sourceType"] != "FIELD_VALUE":
        return
    if "field" not in parameters:
        raise RefusalError(400, "evaluationParameters.field is required when the source type is FIELD_VALUE")
    if parameters["field"]["kind"] == "HIGH_WATERMARK" and schedule["type"] != "SINCE_THE_LAST_CHECK":
        raise RefusalError(400, "A high watermark works only with the schedule SINCE_THE_LAST_CHECK")


def _delete(entity_type: str) -> Resolver:
    def delete(store: Store, _: Json, arguments: Json) -> bool:
        entity_urn(arguments["urn"], entity_type)
        store.delete(arguments["urn"])
        return True

    return delete


RESOLVERS: dict[str, Resolver] = {
    "Mutation.reportOperation": _report_operation,
    "Mutation.raiseIncident": _raise_incident,
    "Mutation.updateIncidentStatus": _update_incident_status,
    "Mutation.upsertCustomAssertion": _upsert_custom_assertion,
    "Mutation.reportAssertionResult": _report_assertion_result,
    "Mutation.deleteAssertion": _delete("assertion"),
    "Mutation.upsertDatasetFreshnessAssertionMonitor": _upsert_freshness_monitor,
    "Mutation.deleteMonitor": _delete("monitor"),
}
