"""What queries and mutations have in common."""

from collections.abc import Callable
from typing import Any

from airflow_dq_provider.sandbox.datahub.aspects import entity_urn
from airflow_dq_provider.sandbox.datahub.messages import Json, not_simulated
from airflow_dq_provider.sandbox.datahub.store import Store

# Takes the parent object and the field's arguments, from which nulls have been dropped at every depth.
Resolver = Callable[[Store, Json, Json], Any]

ACTOR = "urn:li:corpuser:sandbox"  # The user whom the token belongs to.
PRIORITIES = ("CRITICAL", "HIGH", "MEDIUM", "LOW")  # An aspect stores the position.

_TYPES = {
    "assertion": ("Assertion", "ASSERTION"),
    "corpuser": ("CorpUser", "CORP_USER"),
    "dataPlatform": ("DataPlatform", "DATA_PLATFORM"),
    "dataset": ("Dataset", "DATASET"),
    "incident": ("Incident", "INCIDENT"),
}


def entity(urn: str, *entity_types: str) -> Json:
    """Return the fields of an entity that its URN gives. Resolvers look up the rest when a query asks for them."""
    parsed = entity_urn(urn, *entity_types)
    if parsed.entity_type not in _TYPES:
        raise not_simulated(f"reading a {parsed.entity_type}")
    type_name, symbol = _TYPES[parsed.entity_type]
    return {"__typename": type_name, "type": symbol, "urn": urn, **parsed.key}
