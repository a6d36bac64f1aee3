"""Reads a table's columns, name and kind from DataHub."""

from __future__ import annotations

from dataclasses import replace

from airflow_dq_provider.datahub.client import DataHubClient
from airflow_dq_provider.model.entity import Entity
from airflow_dq_provider.model.names import Name, TableRef, split_name
from airflow_dq_provider.model.tables import ColumnType, TableKind


def describe_dataset(client: DataHubClient, entity: Entity) -> Entity:
    """Return the entity with the columns, real name and kind that DataHub has for it, where it has them."""
    schema = client.aspect(entity.urn, "schemaMetadata") or {}
    columns = tuple(
        (_name(field["fieldPath"]), ColumnType.parse(field["nativeDataType"])) for field in schema.get("fields", ())
    )
    properties = client.aspect(entity.urn, "datasetProperties") or {}
    parts = split_name(properties.get("qualifiedName") or "")
    kinds = [kind.lower() for kind in (client.aspect(entity.urn, "subTypes") or {}).get("typeNames", ())]
    return replace(
        entity,
        columns=columns,
        table=TableRef(*map(_name, map(str, parts))) if len(parts) == 3 and not entity.qualified else entity.table,
        kind=next((kind for kind in TableKind if kind.value in kinds), entity.kind),
    )


def _name(written: str) -> Name:
    """Parse a name. DataHub lower-cases names by default, so only a mixed-case name is taken as case-sensitive."""
    name = Name.parse(written)
    return Name(name.text, name.exact or name.text not in (name.text.lower(), name.text.upper()))
