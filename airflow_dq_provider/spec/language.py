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
_CONDITION = CONDITION.about("What must be true for the assertion to pass, such as `{type: greater_than, value: 0}`.")
_CHANGE = choice(["absolute", "percentage"]).about(
    "Apply the condition to the change since the previous measurement, instead of to the value itself."
)
_ANOMALY_DETECTION = scalar_or(
    Shape(lambda node, key: BOOLEAN.read(node, key) and "medium", BOOLEAN.schema),
    Record({"sensitivity": SENSITIVITY}).shape(lambda values, _: values.get("sensitivity", "medium")),
)

_COMMON: dict[str, Shape] = {
    "type": TYPE.about("The kind of assertion. It decides which other keys are allowed."),
    "entity": ENTITIES.about(
        "The table to check: `DATABASE.SCHEMA.TABLE`, a name from the setting `files`, or a DataHub dataset "
        "URN. Use `*` in the table's name to check every table that matches."
    ),
    "platform": choice(PLATFORMS).about(
        "The kind of database that holds the table. The default is the setting `platform`."
    ),
    "conn": scalars.CONNECTION.about(
        "An Airflow connection id or a URL, if this table is not on the platform's usual connection."
    ),
    "use": _USE.about(
        "Copy the keys of a rule, which is built in or defined under `rules`. Keys that you write beside "
        "`use` override those of the rule."
    ),
    "name": TEXT.about(
        "The label shown in results. It is part of the assertion's id, so renaming starts a new history."
    ),
    "id": TEXT.about("The assertion's id, if you do not want a computed one."),
    "id_raw": TEXT.about("Text that goes into the computed id instead of `name`, so that you can rename freely."),
    "description": TEXT.about("A longer explanation, which is sent to DataHub."),
    "meta": META.about(
        "Anything that you want to keep with the assertion. Only the keys that start with `entity_` are read: "
        "they describe the table, so that it can be compiled without a connection."
    ),
    "schedule": _SCHEDULE.about(
        "When the assertion is measured, by its DMF or by a DAG from `monitor_dags`. All the DMFs of a table "
        "share one schedule. With `manual` it never becomes a DMF."
    ),
    "timezone": scalars.ZONE.about(
        "The time zone of cron expressions, dates, and timestamps that have no zone. The default is UTC."
    ),
    "for_each": Record({"entity": list_of(ENTITIES), "field": list_of(FIELD)})
    .shape()
    .about("Repeat the assertion for every combination of these tables and columns."),
    "severity": choice(["error", "warn"], {"warning": "warn"}).about(
        "With `warn`, a failure is reported but does not fail the task. The default is `error`."
    ),
    "on_no_data": choice(["pass", "no_data"]).about(
        "With `pass`, the assertion passes when there is nothing to measure. By default that gives `no_data`, "
        "which blocks."
    ),
    "zero_on_pass": BOOLEAN.about(
        "Report the value as 0 when the assertion passes, as dbt does. The message and the history keep the "
        "real number."
    ),
    "enabled": BOOLEAN.about("With `false`, the assertion is not run. Its history is kept."),
    "tags": list_of(NON_BLANK, or_one=True, may_be_empty=True).about(
        "Labels to select by, as in `--select tag:finance`. They are sent to DataHub too."
    ),
    "owner": TEXT.about("The person or team to contact. It is shown with every failure."),
    "runbook": TEXT.about("A link or a note that says what to do. It is shown with every failure."),
    "incident": scalar_or(
        Shape(lambda node, key: Incident(*[BOOLEAN.read(node, key)] * 2), BOOLEAN.schema),
        Record({"raise": BOOLEAN, "resolve": BOOLEAN}).shape(
            lambda values, _: Incident(values.get("raise", True), values.get("resolve", True))
        ),
    ).about("Raise a DataHub incident when the assertion fails, and resolve it when it passes again."),
    "failure_severity_config": Record(
        {"default_severity": _SEVERITY, "rules": list_of(_SEVERITY_RULE, may_be_empty=True)}
    )
    .shape()
    .about("The severity that DataHub shows for a failure. It has no effect on whether a task fails."),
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
    return record.shape(lambda values, _: values[bound]).about(
        "A second, stricter bound. A value that breaks only this one gives a warning and blocks nothing."
    )


METRIC_OPTIONS = {
    "percentile": ("percentile",),
    "period": ("missing_period_count",),
    "exclude_nulls": REPEAT_METRICS,
    "limit": ("duplicate_count", "surplus_row_count"),
}
"""The keys that only some metrics take, and those metrics."""
_ROWS = {"filters": scalars.FILTERS, **TIME_KEYS}
_ROW_BOUNDS = {
    "failure_threshold": THRESHOLD.about(
        "How many failing rows are allowed, such as `{type: percentage, value: 0.5}`. By default none is."
    ),
    "warn": _warn("failure_threshold", THRESHOLD, "condition"),
    "limit": LIMIT,
}
_BOUNDS = {"condition": _CONDITION, "warn": _warn("condition", CONDITION, "failure_threshold"), **HOLIDAY_KEYS}
_NUMBER_BOUNDS = {
    **_BOUNDS,
    "change_type": _CHANGE,
    "baseline": choice(["previous", "last_pass"]).about(
        "What `change_type` compares with: the previous value (the default), or the last one that passed."
    ),
}
_ONE_FIELD = {
    "field": FIELD.about(
        "The column to check. `references` and the metrics of duplicates also take a list of columns."
    ),
    **READING_KEYS,
}
_METRIC_KEYS = {
    "exclude_nulls": BOOLEAN.about(
        "For the metrics of duplicates and surplus rows: with `true`, a row that has a NULL in any of the "
        "columns is not a repeat."
    ),
    "percentile": Shape(_percentile, NUMBER.schema).about(
        "For `metric: percentile`: which percentile to measure, from 0 to 100."
    ),
    "period": PERIOD.about("For `metric: missing_period_count`: the length of each period."),
}
_COMPARISON = {"against": AGAINST, **_ROWS, **_NUMBER_BOUNDS}
_COMPARED_METRIC = {
    "metric": with_metric_advice(choice(["row_count", *FIELD_METRICS, DISTRIBUTION])).about(
        "What to compare: `row_count`, a metric of a column, or `distribution`."
    )
}
_DIFFERENCE = {
    "difference": choice(["absolute", "percentage"]).about(
        "Give the difference as a plain number (the default), or as a percentage of the other side's value."
    )
}


def _variant(keys: dict[str, Shape], *required: str) -> Record:
    return Record(_COMMON | keys, required, PRE_RELEASE_KEYS, advice=KEY_ADVICE)


VARIANTS: dict[str, Record] = {
    "volume": _variant(
        {
            "metric": choice(["row_count"], {"row_count_total": "row_count"}).about(
                "Optional, since a volume is always the number of rows."
            ),
            **_NUMBER_BOUNDS,
            **_ROWS,
            **GROUP_KEYS,
        },
        "condition",
    ),
    "field": _variant(
        {
            **_ONE_FIELD,
            "condition": _CONDITION,
            "exclude_nulls": BOOLEAN.about(
                "By default rows where the column is NULL are skipped. With `false` they fail."
            ),
            "field_transform": choice(["length"]).about("Apply the condition to the length of the value."),
            **_ROW_BOUNDS,
            **_ROWS,
            **GROUP_KEYS,
        },
        "condition",
    ),
    "field metric": _variant(
        {
            **_ONE_FIELD,
            "metric": with_metric_advice(choice(FIELD_METRICS)).about(
                "What to measure, such as `null_count` or `mean`."
            ),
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
            "exclude_nulls": BOOLEAN.about(
                "By default rows where the expression is NULL are skipped. With `false` they fail."
            ),
            **_ROW_BOUNDS,
            **_ROWS,
            **GROUP_KEYS,
        },
        "expression",
    ),
    "aggregate": _variant(
        {
            "expression": scalars.UNPARSED_SQL.about(
                "A SQL aggregate that gives one number, such as `SUM(amount) / COUNT(*)`."
            ),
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
            "key": scalars.COLUMNS.about(
                "The columns that identify a row, used to match it with a row of the other table."
            ),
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
        {
            "condition": SCHEMA_CONDITION.about(
                "The columns that the table must have. `contains` allows other columns too, and `exact_match` does not."
            ),
            "warn": _warn("condition", SCHEMA_CONDITION, "failure_threshold"),
        },
        "condition",
    ),
    "dmf": _variant(
        {
            "function": NON_BLANK.about(
                "The DMF to attach: `DATABASE.SCHEMA.FUNCTION`, or just the name of one of Snowflake's own."
            ),
            "fields": list_of(COLUMN, or_one=True, may_be_empty=True).about(
                "The columns to pass to the function, if it takes any."
            ),
            "predicate": scalars.LAMBDA.about(
                "For the function ACCEPTED_VALUES: the SQL condition that each value must meet."
            ),
            "expectation": scalars.EXPECTATION.about(
                "A Snowflake expectation such as `VALUE < 5`, instead of a `condition`."
            ),
            "anomaly_detection": _ANOMALY_DETECTION.about(
                "Turn on Snowflake's own anomaly detection. Only ROW_COUNT and FRESHNESS have it."
            ),
            **_BOUNDS,
        },
        "function",
    ),
}
"""The first word of a variant's name is its type."""

ALL_KEYS = {key: shape for variant in VARIANTS.values() for key, shape in variant.keys.items()}
ANY_ENTRY = Record(dict.fromkeys(ALL_KEYS, Shape(lambda *_: None, {})), renamed=PRE_RELEASE_KEYS, advice=KEY_ADVICE)
"""Checks the keys of an entry whose type is not known, and reads no value."""
