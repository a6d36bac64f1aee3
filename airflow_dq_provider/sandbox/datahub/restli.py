"""The Rest.li API: what DataHub's Python client uses to write aspects and to read them back."""

import json
import re
from collections.abc import Callable
from urllib.parse import unquote

from airflow_dq_provider.sandbox.datahub.aspects import (
    ENTITY_ASPECTS,
    TIMESERIES_ASPECTS,
    Write,
    entity_urn,
    shape_of,
    validate,
)
from airflow_dq_provider.sandbox.datahub.messages import Json, RefusalError, Request, not_simulated, parse_json
from airflow_dq_provider.sandbox.datahub.shapes import Declarations, ShapeError
from airflow_dq_provider.sandbox.datahub.store import Store
from airflow_dq_provider.sandbox.datahub.timeseries import CONDITIONS, Search

# The parameters of each action, in a record of the action's name.
PARAMETERS = Declarations(f"""
enum Async true false
enum ChangeType UPSERT CREATE UPDATE DELETE PATCH RESTATE CREATE_ENTITY
record mxe.GenericAspect contentType:string value:string
record common.AuditStamp time:long actor:urn impersonator?:urn message?:string
record mxe.SystemMetadata lastObserved?:long runId?:string lastRunId?:string pipelineName?:string registryName?:string
  registryVersion?:string properties?:{{string}} version?:string schemaVersion?:long aspectCreated?:AuditStamp
  aspectModified?:AuditStamp
record mxe.Proposal entityType:string entityUrn:string changeType:ChangeType aspectName:string aspect?:GenericAspect
  systemMetadata?:SystemMetadata headers?:{{string}}
record ingestProposal proposal:Proposal async?:Async
record ingestProposalBatch proposals:[Proposal] async?:Async

enum Condition {" ".join(CONDITIONS)}
enum SortOrder ASCENDING DESCENDING
record Criterion field:string value?:string values?:[string] condition?:Condition negated?:boolean
record Conjunction and:[Criterion]
record Filter or?:[Conjunction]
record Sort field:string order:SortOrder
record getTimeseriesAspectValues urn:string entity:string aspect:string startTimeMillis?:long endTimeMillis?:long
  limit?:int latestValue?:boolean filter?:Filter sort?:Sort

record delete urn:string aspectName?:string startTimeMillis?:long endTimeMillis?:long
""").records


def error_body(status: int, message: str) -> Json:
    return {"exceptionClass": "com.linkedin.restli.server.RestLiServiceException", "message": message, "status": status}


def handle(store: Store, request: Request) -> Json:
    resource, _, key = request.path.removeprefix("/").partition("/")
    action = request.query.get("action", "")
    if not key and (resource, action) in _ACTIONS:
        if request.method != "POST":
            raise RefusalError(400, f"Action '{action}' must be submitted as a POST (was {request.method})")
        try:
            parameters = PARAMETERS[action].check(request.json(), "")
        except ShapeError as error:
            raise RefusalError(400, f"Parameters of method '{action}' failed validation: {error}") from None
        return {"value": _ACTIONS[resource, action](store, parameters)}
    if key and request.method == "GET" and resource in _READS:
        if request.headers.get("x-restli-protocol-version") == "2.0.0" and re.search(r"[(),:/]", key):
            raise RefusalError(400, f"The urn in the path must be percent-encoded: {key}")
        return _READS[resource](store, unquote(key), request.query)
    raise RefusalError(404, f"The sandbox has no endpoint {request.method} {request.target}")


def _ingest(store: Store, parameters: Json) -> str:
    store.apply([_to_write(parameters["proposal"])])
    return "success"


def _ingest_batch(store: Store, parameters: Json) -> str:
    store.apply(map(_to_write, filter(_has_valid_urn, parameters["proposals"])))
    return "success"


def _has_valid_urn(proposal: Json) -> bool:
    """In a batch, DataHub only logs an invalid URN. It stores the other proposals, and answers with success."""
    try:
        entity_urn(proposal["entityUrn"])
    except RefusalError:
        return False
    return True


def _to_write(proposal: Json) -> Write:
    if proposal["changeType"] != "UPSERT":
        raise not_simulated(f"the change type {proposal['changeType']}")
    envelope = proposal.get("aspect")
    if envelope is None:
        raise RefusalError(400, "An UPSERT needs an aspect")
    if envelope["contentType"] != "application/json":
        raise RefusalError(400, f"{envelope['contentType']} is not a supported content type")
    if not envelope["value"].isascii():
        raise RefusalError(400, "aspect.value stands for bytes: escape the characters outside ASCII in its JSON")
    aspect = parse_json(envelope["value"], f"aspect {proposal['aspectName']}")
    return validate(proposal["entityType"], proposal["entityUrn"], proposal["aspectName"], aspect)


def _read_timeseries(store: Store, parameters: Json) -> Json:
    urn, entity_type, name = parameters["urn"], parameters["entity"], parameters["aspect"]
    entity_urn(urn, entity_type)
    if name not in TIMESERIES_ASPECTS or name not in ENTITY_ASPECTS.get(entity_type, ()):
        raise RefusalError(400, f"{name} is not a timeseries aspect of entity {entity_type}")
    sort = parameters.get("sort", {"field": "timestampMillis", "order": "DESCENDING"})
    search = Search(
        urn,
        name,
        start=parameters.get("startTimeMillis"),
        end=parameters.get("endTimeMillis"),
        limit=1 if parameters.get("latestValue") else parameters.get("limit"),
        alternatives=[conjunction["and"] for conjunction in parameters.get("filter", {}).get("or", [])],
        sort_field=sort["field"],
        descending=sort["order"] == "DESCENDING",
    )
    values = [{"aspect": {"contentType": "application/json", "value": json.dumps(one)}} for one in search.run(store)]
    return {"entityName": entity_type, "aspectName": name, "values": values}


def _delete(store: Store, parameters: Json) -> Json:
    urn = parameters["urn"]
    entity_urn(urn)
    if len(parameters) > 1:
        raise not_simulated("deleting part of an entity")
    rows, events = store.delete(urn)
    return {"urn": urn, "rows": rows, "timeseriesRows": events}


def _read_aspect(store: Store, urn: str, query: dict[str, str]) -> Json:
    parsed = entity_urn(urn)
    if "aspect" not in query:
        raise RefusalError(400, "Parameter 'aspect' is required")
    if query.get("version", "0") != "0":
        raise not_simulated("reading earlier versions of an aspect")
    name, entity_type = query["aspect"], parsed.entity_type
    if name == f"{entity_type}Key" and entity_type in ENTITY_ASPECTS and store.exists(urn):
        return {"version": 0, "aspect": {f"com.linkedin.metadata.key.{entity_type.title()}Key": parsed.key}}
    if name in ENTITY_ASPECTS.get(entity_type, ()) and name in store.aspects(urn):
        return {"version": 0, "aspect": {shape_of(name).name: store.aspects(urn)[name]}}
    raise RefusalError(404, f"{urn} has no aspect {name}")


def _read_entity(store: Store, urn: str, query: dict[str, str]) -> Json:
    parsed = entity_urn(urn)
    if parsed.entity_type not in ENTITY_ASPECTS:
        raise not_simulated(f"reading a {parsed.entity_type}")
    aspects = store.aspects(urn)
    if "aspects" in query:
        wanted = query["aspects"].removeprefix("List(").removesuffix(")").split(",")
        aspects = {name: value for name, value in aspects.items() if name in wanted}
    # The key is derived from the URN, so it comes back even for an entity that was never written.
    aspects = {f"{parsed.entity_type}Key": parsed.key, **aspects}
    return {
        "urn": urn,
        "entityName": parsed.entity_type,
        "aspects": {
            name: {"name": name, "type": "VERSIONED", "version": 0, "value": value} for name, value in aspects.items()
        },
    }


_ACTIONS: dict[tuple[str, str], Callable[[Store, Json], Json | str]] = {
    ("aspects", "ingestProposal"): _ingest,
    ("aspects", "ingestProposalBatch"): _ingest_batch,
    ("aspects", "getTimeseriesAspectValues"): _read_timeseries,
    ("entities", "delete"): _delete,
}
_READS = {"aspects": _read_aspect, "entitiesV2": _read_entity}
