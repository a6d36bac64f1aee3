"""Reads ``against``, and builds the two sides of a comparison."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from airflow_dq_provider.metrics.conditions import ANYTHING
from airflow_dq_provider.model.assertion import MetricAssertion
from airflow_dq_provider.model.bounds import Condition
from airflow_dq_provider.model.entity import Entity
from airflow_dq_provider.model.errors import invalid
from airflow_dq_provider.model.fragment import Fragment
from airflow_dq_provider.model.names import Name
from airflow_dq_provider.model.platforms import PLATFORMS, SNOWFLAKE
from airflow_dq_provider.model.project import Settings
from airflow_dq_provider.model.values import counted
from airflow_dq_provider.spec import scalars
from airflow_dq_provider.spec.entities import ENTITY, Renames, entity_of, platform_of, written_table
from airflow_dq_provider.spec.parsed import ParsedEntry
from airflow_dq_provider.spec.shapes import Record, choice
from airflow_dq_provider.spec.slices import WINDOW

DISTRIBUTION = "distribution"
AGAINST = (
    Record(
        {
            "entity": ENTITY,
            "filters": scalars.FILTERS,
            "window": WINDOW,
            "field": scalars.FIELD,
            "fields": scalars.COLUMNS,
            "key": scalars.COLUMNS,
            "platform": choice(PLATFORMS),
            "conn": scalars.CONNECTION,
        }
    )
    .shape()
    .about(
        "The table to compare with. Keys that you leave out are copied from this assertion, except `filters` "
        "and `window`."
    )
)
_COLUMN_KEYS = ("field", "key", "fields")


def comparison_fields(
    entry: ParsedEntry, common: dict[str, Any], measured: dict[str, Any], settings: Settings, renames: Renames
) -> dict[str, Any]:
    """Return the fields that only a ``ComparisonAssertion`` has.

    ``common`` holds the fields of every assertion, and ``measured`` those that say what our side measures.
    """
    values, against = entry.values, entry.values["against"]
    compares = "key" if "key" in values else DISTRIBUTION if values["metric"] == DISTRIBUTION else "metric"
    our_fields, their_fields = _fields(entry)
    entity = _their_entity(entry, common["entity"], settings, renames)
    _check_sides(entry, compares, common["entity"], entity)
    side = {key: common[key] for key in ("name", "entity", "location", "places", "timezone")} | measured
    side |= {"fields": our_fields, "metric": values["metric"] if compares == "metric" else "row_count"}
    ours = MetricAssertion(id=f"{common['id']}:ours", condition=Condition(ANYTHING), **side)
    places = {"field" if key in _COLUMN_KEYS else key: entry.inside("against", key).location for key in against}
    theirs = replace(
        ours,
        id=f"{common['id']}:theirs",
        entity=entity,
        places={**ours.places, "entity": entry.at("against"), **places},
        fields=their_fields,
        filter=_their_filter(entry, entity, renames),
        window=against.get("window"),
    )
    return {
        "compares": compares,
        "ours": ours,
        "theirs": theirs,
        "key_length": len(values.get("key", ())),
        "percentage": values.get("difference") == "percentage",
    }


def _fields(entry: ParsedEntry) -> tuple[tuple[Name, ...], tuple[Name, ...]]:
    """Return the columns of each side, which pair up by position."""
    ours: list[Name] = []
    theirs: list[Name] = []
    for key in _COLUMN_KEYS:
        own = scalars.names_of(entry.values.get(key, ()))
        other = scalars.names_of(entry.values["against"].get(key, ())) or own
        if other and not own:
            message = f"against has '{key}', but the assertion itself has none. Add one, or remove it from against."
            raise invalid(entry.inside("against", key).location, message)
        if len(other) != len(own):
            raise invalid(
                entry.inside("against", key).location,
                f"'{key}' has {counted(len(own), 'column')} on this side and {len(other)} in against. "
                "They are paired in order, so give as many on each side.",
            )
        ours += own
        theirs += other
    return tuple(ours), tuple(theirs)


def _their_entity(entry: ParsedEntry, ours: Entity, settings: Settings, renames: Renames) -> Entity:
    against = entry.values["against"]
    platform, conn = against.get("platform", ours.platform), ours.conn
    if dataset := against.get("entity"):
        is_file = not (dataset.urn or against.keys() & {"platform", "conn"}) and settings.files.find(
            renames.table(dataset.table)
        )
        if is_file or (dataset.urn and "platform" not in against):
            platform = platform_of(dataset, platform if platform in PLATFORMS else settings.platform, settings, renames)
        conn = None if is_file else conn
    # Our own connection is one to our platform.
    conn = against.get("conn", conn if platform == ours.platform else None)
    if not dataset and platform == ours.platform:
        return replace(ours, conn=conn)
    dataset = dataset or entry.values["entity"]._replace(parts=written_table(entry.values), urn=None)
    return entity_of(dataset, platform, {}, settings, renames, conn)


def _their_filter(entry: ParsedEntry, entity: Entity, renames: Renames) -> Fragment | None:
    against = entry.values["against"]
    if "filters" not in against:
        return None
    platform = entity.platform if entity.platform in PLATFORMS else SNOWFLAKE.name
    home = against["entity"].table if "entity" in against else written_table(entry.values)
    return renames.in_filter(scalars.read_filter(against["filters"], platform), home.database)


def _check_sides(entry: ParsedEntry, compares: str, ours: Entity, theirs: Entity) -> None:
    values = entry.values
    if "per" in values and "window" in values["against"]:
        message = "'per' chooses the same period on both sides, so against takes no window. Keep one of them."
        raise invalid(entry.inside("against", "window").location, message)
    if compares != "metric" and (ours.platform, ours.conn) != (theirs.platform, theirs.conn):
        where = f"{ours.platform} and {theirs.platform}" if ours.platform != theirs.platform else "two connections"
        raise invalid(
            entry.at("against"),
            f"a comparison by {compares} reads both sides in one query, and these are on {where}. "
            "Compare a metric such as row_count or sum instead, with 'group_by' to see where they differ.",
        )
