"""Sends collected profiles to DataHub. Schemas and lineage are not sent, as they would overwrite DataHub's own."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from airflow_dq_provider.datahub.client import DataHubClient, Proposal
from airflow_dq_provider.datahub.events import millis
from airflow_dq_provider.model.errors import ServiceError, invalid
from airflow_dq_provider.model.names import split_name
from airflow_dq_provider.model.platforms import SNOWFLAKE
from airflow_dq_provider.model.problems import Location, suggest
from airflow_dq_provider.model.project import Settings
from airflow_dq_provider.model.urns import DATAHUB_ENVS
from airflow_dq_provider.model.values import join_names
from airflow_dq_provider.spec.entities import Dataset, Renames, entity_of

_AS_TEXT = {"min": "min", "max": "max", "mean": "mean", "stddev": "stdev"}


def dataset_settings(env: str, platform_instance: str | None) -> Settings:
    """Return the settings that the same values would give under ``datahub`` in dq.yml."""
    if env.upper() not in DATAHUB_ENVS:
        raise invalid(None, f"DataHub has no environment '{env}'.{suggest(env, DATAHUB_ENVS, most=20)}")
    return Settings(datahub_env=env.upper(), platform_instance=platform_instance or None)


def send_profiles(
    client: DataHubClient, collected: Mapping[str, Any], settings: Settings
) -> tuple[int, ServiceError | None]:
    """Send each table's profile to the dataset that its assertions would use.

    Return how many DataHub took, and an error that names the others.
    """
    at = millis(datetime.fromisoformat(collected["collected_at"]))
    groups = {
        table["name"]: [Proposal(_urn(table["name"], settings), "datasetProfile", _table_profile(table, at))]
        for table in collected["tables"]
        if table.get("profile")
    }
    if not (refused := client.emit_groups(groups)):
        return len(groups), None
    message = f"No profile was stored for {join_names(list(refused))}. {next(iter(refused.values()))}"
    return len(groups) - len(refused), ServiceError(message, retryable=any(e.retryable for e in refused.values()))


def _urn(name: str, settings: Settings) -> str:
    return entity_of(Dataset(split_name(name), None, Location(name)), SNOWFLAKE.name, {}, settings, Renames()).urn


def _table_profile(table: Mapping[str, Any], at: int) -> dict[str, Any]:
    profile = table["profile"]
    aspect = {
        "timestampMillis": at,
        "rowCount": profile["rows"],
        "columnCount": len(table["columns"]),
        "sizeInBytes": table["bytes"],
        "fieldProfiles": [_field_profile(column) for column in table["columns"] if column.get("profile")],
    }
    if profile["sampled"]:
        aspect["partitionSpec"] = {"type": "QUERY", "partition": f"SAMPLE (sample rows {profile['rows_read']})"}
    return _without_empty(aspect)


def _field_profile(column: Mapping[str, Any]) -> dict[str, Any]:
    profile = column["profile"]
    count, nulls, distinct = profile["count"], profile["nulls"], profile.get("distinct")
    quantiles = {at: str(value) for at, value in profile.get("quantiles", {}).items() if value is not None}
    histogram, examples = profile.get("histogram"), profile.get("examples")
    return _without_empty(
        {
            # DataHub's ingestion lower-cases columns, as it does tables.
            "fieldPath": column["name"].lower(),
            "nullCount": nulls,
            "nullProportion": nulls / (count + nulls) if count + nulls else None,
            "uniqueCount": distinct,
            "uniqueProportion": distinct / count if distinct is not None and count else None,
            **{theirs: str(profile[ours]) for ours, theirs in _AS_TEXT.items() if profile.get(ours) is not None},
            "median": quantiles.get("0.5"),
            "quantiles": [{"quantile": at, "value": value} for at, value in quantiles.items()],
            "histogram": histogram
            and {"boundaries": list(map(str, histogram["boundaries"])), "heights": histogram["shares"]},
            "sampleValues": [example["value"] for example in examples or ()],
            "distinctValueFrequencies": [{"value": e["value"], "frequency": e["count"]} for e in examples or ()],
        }
    )


def _without_empty(members: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in members.items() if value is not None and value != []}
