"""Assertion ids, computed as DataHub computes them so that its history carries over."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from typing import Any

from airflow_dq_provider.metrics.conditions import OPERATORS

_CANONICAL = json.JSONEncoder(sort_keys=True, separators=(",", ":"))


def assertion_id(urn: str, values: Mapping[str, Any]) -> str:
    """Return the id for an entry's values.

    Fields are hashed exactly as typed. Thresholds and filters are not hashed.
    """
    if values.get("id"):
        return str(values["id"])
    members = {"entity": urn, "id_raw": values.get("id_raw", values.get("name")), "type": values["type"]}
    if values["type"] == "dmf":
        members |= {"function": values["function"], "fields": values.get("fields", ())}
    elif values["type"] == "field" and "metric" in values:
        members |= {"field": values["field"], "metric": values["metric"]}
    elif values["type"] == "field":
        name = values["condition"].operator
        members |= {"field": values["field"], "operator": OPERATORS[name].datahub_name or name.upper()}
    return hashlib.md5(_CANONICAL.encode(members).encode(), usedforsecurity=False).hexdigest()
