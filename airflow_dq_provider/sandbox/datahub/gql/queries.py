"""GraphQL queries. A field that is not listed here is served from the stored member of the same name."""

from itertools import islice
from typing import Any

from airflow_dq_provider.sandbox.datahub.gql.resolvers import ACTOR, PRIORITIES, Resolver, entity
from airflow_dq_provider.sandbox.datahub.messages import Json, RefusalError
from airflow_dq_provider.sandbox.datahub.policies import VIEW_OPERATIONS
from airflow_dq_provider.sandbox.datahub.store import Store
from airflow_dq_provider.sandbox.datahub.timeseries import Search
from airflow_dq_provider.sandbox.datahub.urns import parse_urn

_DAY_SECONDS = 86_400
_UNIT_SECONDS = {
    "SECOND": 1,
    "MINUTE": 60,
    "HOUR": 3600,
    "DAY": _DAY_SECONDS,
    "WEEK": 7 * _DAY_SECONDS,
    "MONTH": 31 * _DAY_SECONDS,
    "QUARTER": 92 * _DAY_SECONDS,
    "YEAR": 365 * _DAY_SECONDS,
}


def _search(store: Store, urn: str, aspect_name: str, arguments: Json, sort_field: str) -> list[Json]:
    return Search(
        urn,
        aspect_name,
        start=arguments.get("startTimeMillis"),
        end=arguments.get("endTimeMillis"),
        limit=arguments.get("limit"),
        alternatives=[arguments.get("filter", {}).get("and", [])],
        sort_field=sort_field,
    ).run(store)


def _operations(store: Store, dataset: Json, arguments: Json) -> list[Json]:
    """Return operations, filtered by when they were reported but sorted by when the table changed."""
    if not store.policies.allows(dataset["urn"], VIEW_OPERATIONS):
        return []
    return _search(store, dataset["urn"], "operation", arguments, "lastUpdatedTimestamp")


def _run_events(store: Store, assertion: Json, arguments: Json) -> Json:
    """Return an assertion's run events and their counts. The ``status`` filter has no effect: every run is COMPLETE."""
    events = _search(store, assertion["urn"], "assertionRunEvent", arguments, "timestampMillis")
    outcomes = [event.get("result", {}).get("type") for event in events]
    return {
        "total": len(events),
        "failed": outcomes.count("FAILURE"),
        "succeeded": outcomes.count("SUCCESS"),
        "runEvents": events,
    }


def _page_bounds(arguments: Json, default_count: int) -> tuple[int, int]:
    start, count = arguments.get("start", 0), arguments.get("count", default_count)
    if start < 0 or count < 0:
        raise RefusalError(400, "start and count cannot be negative")
    return start, start + count


def _assertions(store: Store, dataset: Json, arguments: Json) -> Json:
    """Return a page of assertions. Soft-deleted ones are removed after paging, so they count in the total."""
    start, stop = _page_bounds(arguments, 200)
    urns = store.pointing_at(dataset["urn"], "assertion")
    page = list(islice(urns, start, stop))
    shown = [urn for urn in page if arguments.get("includeSoftDeleted") or not store.is_soft_deleted(urn)]
    return {"start": start, "count": len(page), "total": len(urns), "assertions": [entity(urn) for urn in shown]}


def _incidents(store: Store, dataset: Json, arguments: Json) -> Json:
    start, stop = _page_bounds(arguments, 20)
    infos = {urn: store.aspects(urn)["incidentInfo"] for urn in store.pointing_at(dataset["urn"], "incident")}
    urns = [urn for urn, info in infos.items() if arguments.get("state") in (None, info["status"]["state"])]
    newest_first = sorted(urns, key=lambda urn: infos[urn]["created"]["time"])[::-1]
    page = [{**infos[urn], "incidentType": infos[urn]["type"], **entity(urn)} for urn in newest_first[start:stop]]
    return {"start": start, "count": len(page), "total": len(urns), "incidents": page}


def _assertion_platform(store: Store, assertion: Json, _: Json) -> Json:
    instance = store.aspects(assertion["urn"]).get("dataPlatformInstance", {})
    return entity(instance.get("platform", "urn:li:dataPlatform:unknown"))


def _monitor(store: Store, assertion: Json, _: Json) -> Json | None:
    return next(({"urn": urn} for urn in store.pointing_at(assertion["urn"], "monitor")), None)


def _custom_field(_store: Store, custom: Json, _: Json) -> Json | None:
    if "field" not in custom:
        return None
    key = parse_urn(custom["field"]).key
    return {"urn": key["parent"], "path": key["fieldPath"]}


def _schema_fields(_store: Store, assertion: Json, _: Json) -> list[Json]:
    return [
        {"path": field["fieldPath"], "type": _data_type(field), "nativeType": field["nativeDataType"]}
        for field in assertion["schema"]["fields"]
    ]


def _data_type(field: Json) -> str:
    [tag] = field["type"]["type"]
    kind: str = tag.rpartition(".")[2].removesuffix("Type").upper()
    return "STRUCT" if kind == "RECORD" else kind


def _duration(_store: Store, window: Json, _: Json) -> int:
    length = window["length"]
    return int(length.get("multiple", 1)) * _UNIT_SECONDS[length["unit"]] * 1000


def _aspect(name: str) -> Resolver:
    return lambda store, parent, _: store.aspects(parent["urn"]).get(name)


def _member(name: str, default: Any = None) -> Resolver:
    return lambda _store, parent, _: parent.get(name, default)


RESOLVERS: dict[str, Resolver] = {
    "Query.me": lambda *_: {"corpUser": entity(ACTOR)},
    "Query.dataset": lambda _store, _, arguments: entity(arguments["urn"], "dataset"),
    "Query.assertion": lambda _store, _, arguments: entity(arguments["urn"], "assertion"),
    "Dataset.exists": lambda store, dataset, _: store.exists(dataset["urn"]),
    "Dataset.platform": lambda _store, dataset, _: entity(dataset["platform"]),
    "Dataset.status": _aspect("status"),
    "Dataset.operations": _operations,
    "Dataset.assertions": _assertions,
    "Dataset.incidents": _incidents,
    "Operation.partition": lambda _store, operation, _: operation.get("partitionSpec", {}).get("partition"),
    "TimeWindow.durationMillis": _duration,
    "Assertion.platform": _assertion_platform,
    "Assertion.status": _aspect("status"),
    "Assertion.info": _aspect("assertionInfo"),
    "Assertion.actions": _aspect("assertionActions"),
    "Assertion.runEvents": _run_events,
    "Assertion.monitor": _monitor,
    "CustomAssertionInfo.field": _custom_field,
    "SchemaAssertionInfo.fields": _schema_fields,
    "Incident.entity": lambda _store, info, _: entity(info["entities"][0]),
    "Incident.priority": lambda _store, info, _: PRIORITIES[info["priority"]] if "priority" in info else None,
    "IncidentSource.source": lambda _store, source, _: entity(source["sourceUrn"]) if "sourceUrn" in source else None,
    # Members that GraphQL knows by another name.
    "DataPlatform.name": _member("platformName"),
    "DatasetAssertionInfo.datasetUrn": _member("dataset"),
    **{
        f"{kind}AssertionInfo.entityUrn": _member("entity")
        for kind in ("Freshness", "Volume", "Sql", "Field", "Schema", "Custom")
    },
    # Members that an aspect may leave to their default.
    "Status.removed": _member("removed", False),
    "PartitionSpec.type": _member("type", "PARTITION"),
    "AssertionActions.onSuccess": _member("onSuccess", ()),
    "AssertionActions.onFailure": _member("onFailure", ()),
    "FixedIntervalSchedule.multiple": _member("multiple", 1),
    "FieldValuesAssertion.excludeNulls": _member("excludeNulls", True),
    "FieldValuesFailThreshold.type": _member("type", "COUNT"),
    "FieldValuesFailThreshold.value": _member("value", 0),
    "SchemaAssertionInfo.compatibility": _member("compatibility", "EXACT_MATCH"),
}
