"""Every key of an assertion entry, and the variants of entry that each belongs to."""

from __future__ import annotations

from decimal import Decimal
from typing import Any

from airflow_dq_provider.metrics.catalog import FIELD_METRICS, REPEAT_METRICS
from airflow_dq_provider.model.bounds import Incident
from airflow_dq_provider.model.errors import invalid
from airflow_dq_provider.model.platforms import PLATFORMS
from airflow_dq_provider.model.schedule import Schedule
from airflow_dq_provider.spec import scalars
from airflow_dq_provider.spec.comparisons import AGAINST, DISTRIBUTION
from airflow_dq_provider.spec.conditions import CONDITION, SENSITIVITY
from airflow_dq_provider.spec.entities import ENTITIES, META
from airflow_dq_provider.spec.freshness import FRESHNESS_KEYS, HOLIDAY_KEYS
from airflow_dq_provider.spec.nodes import Node
from airflow_dq_provider.spec.scalars import COLUMN, FIELD
from airflow_dq_provider.spec.schemas import SCHEMA_CONDITION
from airflow_dq_provider.spec.shapes import (
    BOOLEAN,
    NON_BLANK,
    NUMBER,
    TEXT,
    Record,
    Shape,
    by_type,
    choice,
    list_of,
    scalar_or,
)
from airflow_dq_provider.spec.slices import GROUP_KEYS, PERIOD, READING_KEYS, TIME_KEYS
from airflow_dq_provider.spec.spellings import KEY_ADVICE, with_metric_advice, with_type_advice
from airflow_dq_provider.spec.thresholds import LIMIT, THRESHOLD

TYPES = ("volume", "field", "row", "aggregate", "sql", "comparison", "freshness", "schema", "dmf")
TYPE = with_type_advice(choice(TYPES, {"custom_sql": "sql"}))
PRE_RELEASE_KEYS = {
    "operator": "condition",
    "filter": "filters",
    "volume_metric": "metric",
    "fail_threshold": "failure_threshold",
    "sql": "statement",
}
_NOT_NULL = {"type": "field", "metric": None, "condition": {"type": "is_not_null"}}
_UNIQUE = {
    "type": "field",
    "metric": "duplicate_count",
    "exclude_nulls": True,
    "condition": {"type": "equal_to", "value": 0},
}
BUILT_IN_RULES: dict[str, list[dict[str, Any]]] = {
    "not_null": [_NOT_NULL],
    "unique": [_UNIQUE],
    "primary_key": [_NOT_NULL, _UNIQUE],
    "not_empty_table": [{"type": "volume", "condition": {"type": "greater_than", "value": 0}}],
}
_USE = Shape(NON_BLANK.read, {"anyOf": [{"enum": list(BUILT_IN_RULES)}, NON_BLANK.schema]})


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


_SEVERITY = choice(["LOW", "MEDIUM", "HIGH"])
_INEQUALITY = choice(["GREATER_THAN", "GREATER_THAN_OR_EQUAL_TO", "LESS_THAN", "LESS_THAN_OR_EQUAL_TO"])
_SEVERITY_RULE = Record(
    {"severity": _SEVERITY, "operator": _INEQUALITY, "value": NUMBER}, ("severity", "operator", "value")
).shape()
_CONDITION = CONDITION.about("What must hold.")
_CHANGE = choice(["absolute", "percentage"]).about("Judge the change since the previous measurement.")
_ANOMALY_DETECTION = scalar_or(
    Shape(lambda node, key: BOOLEAN.read(node, key) and "medium", BOOLEAN.schema),
    Record({"sensitivity": SENSITIVITY}).shape(lambda values, _: values.get("sensitivity", "medium")),
)

_COMMON: dict[str, Shape] = {
    "type": TYPE,
    "entity": ENTITIES.about("DATABASE.SCHEMA.TABLE, where TABLE may hold *, a name from files, or a dataset URN."),
    "platform": choice(PLATFORMS).about("Where a plain entity lives."),
    "conn": scalars.CONNECTION.about("A connection id or a URL, in place of the platform's."),
    "use": _USE.about("Take the keys of a rule, built in or from 'rules'. The entry's own keys win."),
    "name": TEXT.about("The label in output. It also tells two assertions of one kind apart."),
    "id": TEXT.about("Used as the id, unchanged."),
    "id_raw": TEXT.about("Mixed into the id in place of the name."),
    "description": TEXT,
    "meta": META.about("Free for your own use, apart from the keys that start with entity_."),
    "schedule": _SCHEDULE.about("When Snowflake measures. All of a table's DMFs share one schedule."),
    "timezone": scalars.ZONE.about("The zone of cron ticks, and of DATE and zone-less values."),
    "for_each": Record({"entity": list_of(ENTITIES), "field": list_of(FIELD)}).shape().about("One for each of them."),
    "severity": choice(["error", "warn"], {"warning": "warn"}).about("A warning is reported and blocks nothing."),
    "on_no_data": choice(["pass", "no_data"]).about("'pass' turns no_data into a pass."),
    "zero_on_pass": BOOLEAN.about(
        "Give the value of a pass as 0, as dbt does. Its message and history keep the number."
    ),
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


def _percentile(node: Node, key: str) -> Decimal:
    percentile: Decimal = NUMBER.read(node, key)
    if not 0 <= percentile <= 100:
        raise invalid(node.location, f"a percentile runs from 0 to 100, and this is {node}. Give one in that range.")
    return percentile


def _warn(bound: str, shape: Shape, other: str) -> Shape:
    """Return the shape of ``warn``, which holds the same key as the assertion's own bound."""
    advice = dict.fromkeys((other, "type", "value", "min", "max"), f"For this assertion, warn holds a '{bound}'.")
    record = Record({bound: shape}, (bound,), advice=advice)
    return record.shape(lambda values, _: values[bound]).about("A stricter bound. Breaking it alone is a warning.")


METRIC_OPTIONS = {
    "percentile": ("percentile",),
    "period": ("missing_period_count",),
    "exclude_nulls": REPEAT_METRICS,
    "limit": ("duplicate_count", "surplus_row_count"),
}
"""The keys that only some metrics take, and those metrics."""
_ROWS = {"filters": scalars.FILTERS, **TIME_KEYS}
_ROW_BOUNDS = {
    "failure_threshold": THRESHOLD.about("How many rows or values, or what percentage of the rows, may fail."),
    "warn": _warn("failure_threshold", THRESHOLD, "condition"),
    "limit": LIMIT,
}
_BOUNDS = {"condition": _CONDITION, "warn": _warn("condition", CONDITION, "failure_threshold"), **HOLIDAY_KEYS}
_NUMBER_BOUNDS = {
    **_BOUNDS,
    "change_type": _CHANGE,
    "baseline": choice(["previous", "last_pass"]).about("What a change is measured from. By default previous."),
}
_ONE_FIELD = {"field": FIELD, **READING_KEYS}
_METRIC_KEYS = {
    "exclude_nulls": BOOLEAN.about("For duplicates and surplus rows: leave out the rows with a NULL among the fields."),
    "percentile": Shape(_percentile, NUMBER.schema).about("For the metric percentile: which one, from 0 to 100."),
    "period": PERIOD.about("For missing_period_count."),
}
_COMPARISON = {"against": AGAINST, **_ROWS, **_NUMBER_BOUNDS}
_COMPARED_METRIC = {"metric": with_metric_advice(choice(["row_count", *FIELD_METRICS, DISTRIBUTION]))}
_DIFFERENCE = {"difference": choice(["absolute", "percentage"]).about("A percentage is of the other side's value.")}


def _variant(keys: dict[str, Shape], *required: str) -> Record:
    return Record(_COMMON | keys, required, PRE_RELEASE_KEYS, advice=KEY_ADVICE)


VARIANTS: dict[str, Record] = {
    "volume": _variant(
        {"metric": choice(["row_count"], {"row_count_total": "row_count"}), **_NUMBER_BOUNDS, **_ROWS, **GROUP_KEYS},
        "condition",
    ),
    "field": _variant(
        {
            **_ONE_FIELD,
            "condition": _CONDITION,
            "exclude_nulls": BOOLEAN.about("With false, a NULL fails the condition."),
            "field_transform": choice(["length"]),
            **_ROW_BOUNDS,
            **_ROWS,
            **GROUP_KEYS,
        },
        "condition",
    ),
    "field metric": _variant(
        {
            **_ONE_FIELD,
            "metric": with_metric_advice(choice(FIELD_METRICS)),
            **_METRIC_KEYS,
            "limit": LIMIT,
            **_NUMBER_BOUNDS,
            **_ROWS,
            **GROUP_KEYS,
        },
        "condition",
    ),
    "row": _variant(
        {
            "expression": scalars.UNPARSED_SQL.about("A SQL condition that each row must meet."),
            "exclude_nulls": BOOLEAN.about("With false, a row fails where the expression is NULL."),
            **_ROW_BOUNDS,
            **_ROWS,
            **GROUP_KEYS,
        },
        "expression",
    ),
    "aggregate": _variant(
        {
            "expression": scalars.UNPARSED_SQL.about("A SQL aggregate that makes one number of the rows."),
            **_NUMBER_BOUNDS,
            **_ROWS,
            **GROUP_KEYS,
        },
        "expression",
        "condition",
    ),
    "sql": _variant(
        {
            "statement": scalars.UNPARSED_SQL.about("One read-only query that returns one number."),
            **_NUMBER_BOUNDS,
            **_ROWS,
        },
        "statement",
        "condition",
    ),
    "sql with failing_rows": _variant(
        {
            "failing_rows": scalars.UNPARSED_SQL.about("One read-only query that returns the rows that are wrong."),
            **_ROW_BOUNDS,
            **_ROWS,
        },
        "failing_rows",
    ),
    "comparison": _variant(
        {**_COMPARISON, **_COMPARED_METRIC, **_ONE_FIELD, **_METRIC_KEYS, **_DIFFERENCE, **GROUP_KEYS},
        "against",
        "metric",
    ),
    "comparison of row counts": _variant({**_COMPARISON, **_COMPARED_METRIC, **_DIFFERENCE, **GROUP_KEYS}, "against"),
    "comparison of distributions": _variant({**_COMPARISON, **_COMPARED_METRIC, **_ONE_FIELD}, "against"),
    "comparison by key": _variant(
        {
            **_COMPARISON,
            "key": scalars.COLUMNS.about("The columns that pair the rows of the two sides."),
            "fields": scalars.COLUMNS.about("The columns to compare. Without any, only the keys are compared."),
        },
        "against",
        "key",
    ),
    "freshness": _variant(
        {
            **FRESHNESS_KEYS,
            "warn": _warn("lookback_interval", scalars.DURATION, "condition"),
            "filters": scalars.FILTERS,
            **READING_KEYS,
            **GROUP_KEYS,
        }
    ),
    "schema": _variant(
        {"condition": SCHEMA_CONDITION, "warn": _warn("condition", SCHEMA_CONDITION, "failure_threshold")}, "condition"
    ),
    "dmf": _variant(
        {
            "function": NON_BLANK.about("DATABASE.SCHEMA.FUNCTION, or the bare name of a system DMF."),
            "fields": list_of(COLUMN, or_one=True, may_be_empty=True),
            "predicate": scalars.LAMBDA.about("For ACCEPTED_VALUES: what a value must meet."),
            "expectation": scalars.EXPECTATION.about("A raw Snowflake expectation, such as VALUE < 5."),
            "anomaly_detection": _ANOMALY_DETECTION.about("Snowflake's own, for ROW_COUNT and FRESHNESS."),
            **_BOUNDS,
        },
        "function",
    ),
}
"""The first word of a variant's name is its type."""

ALL_KEYS = {key: shape for variant in VARIANTS.values() for key, shape in variant.keys.items()}
ANY_ENTRY = Record(dict.fromkeys(ALL_KEYS, Shape(lambda *_: None, {})), renamed=PRE_RELEASE_KEYS, advice=KEY_ADVICE)
"""Checks the keys of an entry whose type is not known, and reads no value."""
