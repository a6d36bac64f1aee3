"""What goes into an id beyond the keys that DataHub hashes."""

from __future__ import annotations

from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from airflow_dq_provider.model import urls
from airflow_dq_provider.model.fragment import Fragment
from airflow_dq_provider.model.names import Name
from airflow_dq_provider.model.project import Settings
from airflow_dq_provider.spec.entities import Dataset, Renames
from airflow_dq_provider.spec.ids import assertion_id
from airflow_dq_provider.spec.nodes import Node
from airflow_dq_provider.spec.parsed import ParsedEntry

_MEASURING = frozenset(
    ("expression", "failing_rows", "group_by", "window", "per", "path", "read_as", "percentile", "period", "against")
)
_COMPARING = ("metric", "field", "key", "fields")


def id_of(entry: ParsedEntry, urn: str, settings: Settings, renames: Renames) -> str:
    """Return the assertion's id. An explicit id gets the environment as a suffix if the environment renames its table.

    A renamed table is another dataset, and with the same id its assertion would replace the original in DataHub.
    """
    values = entry.values
    if "id" in values and renames.rules and renames.table(values["entity"].table) != values["entity"].table:
        return f"{values['id']}_{(settings.env or '').lower()}"
    if _MEASURING.isdisjoint(values):
        return assertion_id(urn, values)
    return assertion_id(urn, values | {"id_raw": [values.get("id_raw", values.get("name")), _measured(entry)]})


def _measured(entry: ParsedEntry) -> dict[str, Any]:
    """Return the keys that change what is measured. Bounds, and the choice of groups to judge, are not among them."""
    values = entry.values
    measured = {key: values[key] for key in _MEASURING & values.keys()}
    if (against := values.get("against")) is not None:
        if "conn" in against:  # As written, since a file's path has by now been made absolute.
            measured["against"] = against | {"conn": _place_of(str(entry.inside("against", "conn").value))}
        measured |= {key: values[key] for key in _COMPARING if key in values}
        measured["percentage"] = values.get("difference") == "percentage"
    return {key: _plain(value) for key, value in measured.items()}


def _place_of(conn: str) -> str:
    """Return a connection id, or a URL without its user and options, so that a new password keeps the id."""
    return conn.partition("://")[2].partition("?")[0].rpartition("@")[2] if urls.is_url(conn) else conn


def _plain(value: Any) -> Any:
    """Return a value as JSON, the same however its spaces and its numbers were typed."""
    match value:
        case Fragment():
            return value.text.split()
        case Node():
            return str(value.value).split()
        case Dataset():
            return value.urn or str(value.table)
        case Name():
            return str(value)
        case Decimal():
            return f"{value.normalize():f}"
        case Mapping():
            return {key: _plain(one) for key, one in value.items()}
        case tuple():
            return list(map(_plain, value))
    return value
