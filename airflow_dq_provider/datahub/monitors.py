"""Manages DataHub Cloud's own freshness assertions and their monitors. Open-source DataHub lacks these calls."""

from __future__ import annotations

from typing import Any

from airflow_dq_provider.datahub.client import DataHubClient
from airflow_dq_provider.datahub.definitions import field_path, freshness_schedule
from airflow_dq_provider.model.assertion import FreshnessAssertion
from airflow_dq_provider.model.errors import ServiceError, invalid
from airflow_dq_provider.model.operation_types import OPERATION_TYPES, WRITES
from airflow_dq_provider.model.platforms import AUDIT_LOG, OPERATIONS, WATERMARK

_UPSERT = """mutation($urn: String, $input: UpsertDatasetFreshnessAssertionMonitorInput!) {
  upsertDatasetFreshnessAssertionMonitor(assertionUrn: $urn, input: $input) { urn }
}"""


def upsert_monitor(
    client: DataHubClient, assertion: FreshnessAssertion, evaluation_cron: str, urn: str | None, *, active: bool
) -> str:
    """Update the assertion with this URN, or create one if ``urn`` is None, and return its URN."""
    if assertion.groups or assertion.reading or assertion.calendar:
        raise invalid(None, "DataHub Cloud's monitors have no group_by, path, read_as or calendar. Use monitor_dags.")
    schedule = freshness_schedule(assertion)
    if schedule is None:
        raise invalid(None, "DataHub Cloud has no such window. Give a lookback_interval of whole seconds.")
    raises, resolves = ([{"type": f"{verb}_INCIDENT"}] for verb in ("RAISE", "RESOLVE"))
    definition = {
        "entityUrn": assertion.entity.urn,
        "description": assertion.description,
        "schedule": schedule,
        "evaluationSchedule": {"cron": evaluation_cron, "timezone": assertion.timezone},
        "evaluationParameters": _parameters(client, assertion),
        "filter": assertion.filter and {"type": "SQL", "sql": assertion.filter.written},
        "mode": "ACTIVE" if active else "INACTIVE",
        "actions": {
            "onFailure": raises if assertion.incident.raises else [],
            "onSuccess": resolves if assertion.incident.resolves else [],
        },
    }
    variables = {"input": {key: value for key, value in definition.items() if value}, **({"urn": urn} if urn else {})}
    # Each call without a URN makes another assertion, so a call whose answer was lost must not be sent again.
    return str(
        _in_cloud(client, _UPSERT, variables, repeatable=bool(urn))["upsertDatasetFreshnessAssertionMonitor"]["urn"]
    )


def delete_monitor(client: DataHubClient, assertion_urn: str) -> None:
    """Delete an assertion and its monitor. The monitor is deleted first, since it is found through the assertion."""
    query = "query($urn: String!) { assertion(urn: $urn) { monitor { urn } } }"
    monitor = (_in_cloud(client, query, {"urn": assertion_urn})["assertion"] or {}).get("monitor")
    if monitor:
        _in_cloud(client, "mutation($urn: String!) { deleteMonitor(urn: $urn) }", {"urn": monitor["urn"]})
    elif (client.aspect(assertion_urn, "assertionInfo") or {}).get("source", {}).get("type") == "EXTERNAL":
        raise invalid(None, f"{assertion_urn} is not one of DataHub Cloud's own. To hide it, use retire_assertion.")
    client.graphql("mutation($urn: String!) { deleteAssertion(urn: $urn) }", {"urn": assertion_urn})


def _in_cloud(
    client: DataHubClient, query: str, variables: dict[str, Any], *, repeatable: bool = True
) -> dict[str, Any]:
    try:
        return client.graphql(query, variables, repeatable=repeatable)
    except ServiceError as error:
        if "Validation error" not in str(error):
            raise
        advice = "Only DataHub Cloud has monitors. Self-hosted, use monitor_dags."
        raise ServiceError(f"{error} {advice}", retryable=False) from None


def _parameters(client: DataHubClient, assertion: FreshnessAssertion) -> dict[str, Any]:
    if assertion.fields:
        kind = "HIGH_WATERMARK" if assertion.source == WATERMARK else "LAST_MODIFIED"
        return {"sourceType": "FIELD_VALUE", "field": {**_field(client, assertion), "kind": kind}}
    types = [kind if kind in OPERATION_TYPES else WRITES[kind] for kind in assertion.operation_types]
    options: dict[str, tuple[str, dict[str, Any]]] = {
        AUDIT_LOG: ("auditLog", {"operationTypes": types, "userName": assertion.user_name}),
        OPERATIONS: (
            "dataHubOperation",
            {"operationTypes": types, "customOperationTypes": assertion.custom_operation_types},
        ),
    }
    name, members = options.get(assertion.source, ("", {}))
    narrowed = {key: value for key, value in members.items() if value}
    return {"sourceType": assertion.source.upper(), **({name: narrowed} if narrowed else {})}


def _field(client: DataHubClient, assertion: FreshnessAssertion) -> dict[str, str]:
    """Return the column with the type that DataHub has for it, because Cloud builds its query from that type."""
    (name,) = assertion.fields
    fields_by_path = {
        field["fieldPath"]: field
        for field in (client.aspect(assertion.entity.urn, "schemaMetadata") or {}).get("fields", ())
    }
    path = field_path(name) if field_path(name) in fields_by_path else name.pick(fields_by_path)
    if path is None:
        raise invalid(None, f"DataHub knows no column '{name}' of {assertion.entity.urn}. Ingest its schema first.")
    kind = next(iter(fields_by_path[path]["type"]["type"])).rpartition(".")[2].removesuffix("Type").upper()
    return {"path": path, "type": kind, "nativeType": fields_by_path[path]["nativeDataType"]}
