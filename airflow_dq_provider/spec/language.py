"""Every key of an assertion entry, and the variants of entry that each belongs to."""

from __future__ import annotations

from decimal import Decimal
from typing import Any

from airflow_dq_provider.metrics.catalog import FIELD_METRICS
from airflow_dq_provider.model.assertion import Incident, Schedule, Threshold
from airflow_dq_provider.model.errors import invalid
from airflow_dq_provider.model.platforms import PLATFORMS
from airflow_dq_provider.model.values import is_whole
from airflow_dq_provider.spec import scalars
from airflow_dq_provider.spec.conditions import CONDITION, SCHEMA_CONDITION, SENSITIVITY
from airflow_dq_provider.spec.entities import ENTITY, META
from airflow_dq_provider.spec.freshness import FRESHNESS_KEYS, SKIP_DATES
from airflow_dq_provider.spec.nodes import Node
from airflow_dq_provider.spec.rules import USE
from airflow_dq_provider.spec.scalars import COLUMN
from airflow_dq_provider.spec.shapes import (
    BOOLEAN,
    NON_BLANK,
    NUMBER,
    TEXT,
    Record,
    Shape,
    by_type,
    child,
    choice,
    list_of,
    scalar_or,
)

TYPES = ("volume", "field", "sql", "freshness", "schema", "dmf")
TYPE = choice(TYPES, {"custom_sql": "sql"})
PRE_RELEASE_KEYS = {
    "operator": "condition",
    "filter": "filters",
    "volume_metric": "metric",
    "fail_threshold": "failure_threshold",
    "sql": "statement",
}


def _schedule(kind: Any, keys: dict[str, Shape], required: tuple[str, ...] = ()) -> Shape:
    # A cron without a zone gets one from the entry that it stands in.
    return Record({"type": choice([kind]), **keys}, ("type", *required)).shape(
        lambda v, _: Schedule(kind, v.get("cron", ""), v.get("timezone", ""), v.get("interval", Decimal(0)))
    )


SCHEDULES = {
    "cron": _schedule("cron", {"cron": scalars.CRON, "timezone": scalars.ZONE}, ("cron",)),
    "interval": _schedule("interval", {"interval": scalars.DURATION}, ("interval",)),
    "on_table_change": _schedule("on_table_change", {}),
    "manual": _schedule("manual", {}),
}
_SCHEDULE = by_type(SCHEDULES)


def _threshold(values: dict[str, Any], node: Node) -> Threshold:
    threshold = Threshold(values.get("value", Decimal(0)), percentage=values.get("type") == "percentage")
    location = child(node, "value").location
    if threshold.percentage and not 0 <= threshold.value <= 100:
        raise invalid(
            location, f"a percentage runs from 0 to 100, and this is {threshold.value}. Give one in that range."
        )
    if not threshold.percentage and (threshold.value < 0 or not is_whole(threshold.value)):
        raise invalid(location, "a count of rows is a whole number from 0 up. For a share, add 'type: percentage'.")
    return threshold


_SEVERITY = choice(["LOW", "MEDIUM", "HIGH"])
_INEQUALITY = choice(["GREATER_THAN", "GREATER_THAN_OR_EQUAL_TO", "LESS_THAN", "LESS_THAN_OR_EQUAL_TO"])
_SEVERITY_RULE = Record(
    {"severity": _SEVERITY, "operator": _INEQUALITY, "value": NUMBER}, ("severity", "operator", "value")
).shape()
_FIELD = scalar_or(COLUMN, list_of(COLUMN))


_FILTERS = scalar_or(
    scalars.UNPARSED_SQL,
    Record({"type": choice(["sql"]), "sql": scalars.UNPARSED_SQL}, ("sql",)).shape(lambda values, _: values["sql"]),
).about("A SQL condition that keeps the rows to check.")
_CONDITION = CONDITION.about("What must hold.")
_CHANGE = choice(["absolute", "percentage"]).about("Judge the change since the previous measurement.")
_ANOMALY_DETECTION = scalar_or(
    Shape(lambda node, key: BOOLEAN.read(node, key) and "medium", BOOLEAN.schema),
    Record({"sensitivity": SENSITIVITY}).shape(lambda values, _: values.get("sensitivity", "medium")),
)

_COMMON: dict[str, Shape] = {
    "type": TYPE,
    "entity": ENTITY.about("DATABASE.SCHEMA.TABLE, a name from files, or a DataHub dataset URN."),
    "platform": choice(PLATFORMS).about("Where a plain entity lives."),
    "conn": scalars.CONNECTION.about("A connection id or a URL, in place of the platform's."),
    "use": USE,
    "name": TEXT.about("The label in output. It also tells two assertions of one kind apart."),
    "id": TEXT.about("Used as the id, unchanged."),
    "id_raw": TEXT.about("Mixed into the id in place of the name."),
    "description": TEXT,
    "meta": META.about("Free for your own use, apart from the keys that start with entity_."),
    "schedule": _SCHEDULE.about("When Snowflake measures. All of a table's DMFs share one schedule."),
    "timezone": scalars.ZONE.about("The zone of cron ticks, and of DATE and zone-less values."),
    "for_each": Record({"entity": list_of(ENTITY), "field": list_of(_FIELD)})
    .shape()
    .about("One for each combination."),
    "severity": choice(["error", "warn"], {"warning": "warn"}).about("A warning is reported and blocks nothing."),
    "on_no_data": choice(["pass", "no_data"]).about("'pass' turns no_data into a pass."),
    "enabled": BOOLEAN,
    "tags": list_of(NON_BLANK, or_one=True, may_be_empty=True),
    "owner": TEXT.about("Shown with every failure."),
    "runbook": TEXT.about("Shown with every failure."),
    "incident": scalar_or(
        Shape(lambda node, key: Incident(*[BOOLEAN.read(node, key)] * 2), BOOLEAN.schema),
        Record({"raise": BOOLEAN, "resolve": BOOLEAN}).shape(
            lambda values, _: Incident(values.get("raise", True), values.get("resolve", True))
        ),
    ).about("Raise a DataHub incident on a failure, and resolve it on a pass."),
    "failure_severity_config": Record(
        {"default_severity": _SEVERITY, "rules": list_of(_SEVERITY_RULE, may_be_empty=True)}
    )
    .shape()
    .about("How DataHub grades a failure. It does not decide what blocks."),
}


def _variant(keys: dict[str, Shape], *required: str) -> Record:
    return Record(_COMMON | keys, required, PRE_RELEASE_KEYS)


VARIANTS: dict[str, Record] = {
    "volume": _variant(
        {
            "condition": _CONDITION,
            "metric": choice(["row_count"], {"row_count_total": "row_count"}),
            "filters": _FILTERS,
            "change_type": _CHANGE,
            "skip_dates": SKIP_DATES,
        },
        "condition",
    ),
    "field": _variant(
        {
            "field": _FIELD,
            "condition": _CONDITION,
            "filters": _FILTERS,
            "exclude_nulls": BOOLEAN.about("With false, a NULL fails the condition."),
            "field_transform": choice(["length"]),
            "failure_threshold": Record({"type": choice(["count", "percentage"]), "value": NUMBER})
            .shape(_threshold)
            .about("How many rows, or what percentage of them, may fail."),
        },
        "condition",
    ),
    "field metric": _variant(
        {
            "field": _FIELD,
            "metric": choice(FIELD_METRICS),
            "exclude_nulls": BOOLEAN.about("For duplicate_count: leave out the rows with a NULL among the fields."),
            "condition": _CONDITION,
            "filters": _FILTERS,
            "change_type": _CHANGE,
            "skip_dates": SKIP_DATES,
        },
        "condition",
    ),
    "sql": _variant(
        {
            "statement": scalars.UNPARSED_SQL.about("One read-only query that returns one number."),
            "condition": _CONDITION,
            "change_type": _CHANGE,
            "skip_dates": SKIP_DATES,
        },
        "statement",
        "condition",
    ),
    "freshness": _variant({**FRESHNESS_KEYS, "filters": _FILTERS}),
    "schema": _variant({"condition": SCHEMA_CONDITION}, "condition"),
    "dmf": _variant(
        {
            "function": NON_BLANK.about("DATABASE.SCHEMA.FUNCTION, or the bare name of a system DMF."),
            "fields": list_of(COLUMN, or_one=True, may_be_empty=True),
            "predicate": scalars.LAMBDA.about("For ACCEPTED_VALUES: what a value must meet."),
            "condition": _CONDITION,
            "expectation": scalars.EXPECTATION.about("A raw Snowflake expectation, such as VALUE < 5."),
            "anomaly_detection": _ANOMALY_DETECTION.about("Snowflake's own, for ROW_COUNT and FRESHNESS."),
            "skip_dates": SKIP_DATES,
        },
        "function",
    ),
}
"""A ``field`` entry is a "field metric" when it has a ``metric``."""

ALL_KEYS = {key: shape for variant in VARIANTS.values() for key, shape in variant.keys.items()}
