"""Converts an assertion to DataHub's ``assertionInfo``. One that no built-in type describes exactly becomes CUSTOM."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any

from airflow_dq_provider.datahub.client import Proposal
from airflow_dq_provider.metrics.catalog import METRICS
from airflow_dq_provider.metrics.conditions import OPERATORS
from airflow_dq_provider.metrics.rule import has_times, rule_of
from airflow_dq_provider.metrics.wording import describe_warning, with_details
from airflow_dq_provider.model.assertion import (
    Assertion,
    DmfAssertion,
    FreshnessAssertion,
    MetricAssertion,
    NumberAssertion,
    RowAssertion,
    SchemaAssertion,
    SqlAssertion,
)
from airflow_dq_provider.model.names import Name
from airflow_dq_provider.model.project import Settings
from airflow_dq_provider.model.schemas import ExpectedColumn, ExpectedSchema
from airflow_dq_provider.model.slices import Value
from airflow_dq_provider.model.tables import ColumnType, Family
from airflow_dq_provider.model.values import is_whole, json_number
from airflow_dq_provider.sql import quoting

Aspect = dict[str, Any]
_INT32 = 2**31 - 1
_UNITS = (("DAY", 86400), ("HOUR", 3600), ("MINUTE", 60), ("SECOND", 1))
_URN_ESCAPES = str.maketrans({"(": "%28", ")": "%29", ",": "%2C"})
_SCHEMA_TYPES = {Family.TIMESTAMP: "Time", Family.STRUCT: "Record"}


def definition(assertion: Assertion, settings: Settings) -> list[Proposal]:
    """Return the aspects that register an assertion. They hold no timestamps, so sending them again changes nothing."""
    platform = f"urn:li:dataPlatform:{assertion.entity.platform}"
    instance = settings.platform_instance and f"urn:li:dataPlatformInstance:({platform},{settings.platform_instance})"
    return [
        Proposal(assertion.urn, "assertionInfo", _info(assertion, settings)),
        Proposal(assertion.urn, "dataPlatformInstance", _without_none(platform=platform, instance=instance)),
        Proposal(assertion.urn, "status", {"removed": False}),
    ]


def soft_delete(urn: str) -> Proposal:
    """Return a soft delete, which keeps the assertion's results in case it is restored."""
    return Proposal(urn, "status", {"removed": True})


def _without_none(**members: Any) -> Aspect:
    return {name: value for name, value in members.items() if value is not None}


def _info(assertion: Assertion, settings: Settings) -> Aspect:
    kind, member, build = _TYPED.get(assertion.type, ("", "", lambda _: None))
    typed = None if _has_keys_that_datahub_lacks(assertion) else build(assertion)
    if typed is None:
        kind, member, typed = "CUSTOM", "customAssertion", _custom(assertion)
    elif assertion.filter:
        typed["filter"] = {"type": "SQL", "sql": assertion.filter.written}
    link = assertion.runbook if assertion.runbook and assertion.runbook.startswith(("https://", "http://")) else None
    properties = _without_none(
        name=assertion.name,
        severity=assertion.severity,
        warn=describe_warning(assertion),
        project=settings.project,
        owner=assertion.owner,
        runbook=assertion.runbook,
        tags=", ".join(assertion.tags) or None,
    )
    return _without_none(
        type=kind,
        description=assertion.description or assertion.name,
        source={"type": "EXTERNAL"},
        externalUrl=link,
        customProperties=properties,
        **{member: {"entity": assertion.entity.urn, **typed}},
    )


def _has_keys_that_datahub_lacks(assertion: Assertion) -> bool:
    """Whether one of DataHub's own types would misstate which rows are read, how, or what they are compared with."""
    if assertion.groups or assertion.window or assertion.per or assertion.reading or assertion.limit:
        return True
    if isinstance(assertion, SqlAssertion) and (assertion.returns_rows or assertion.filter):
        return True
    return isinstance(assertion, NumberAssertion) and (assertion.from_last_pass or has_times(assertion.condition))


def _parameter(value: Value, *, numeric: bool) -> Aspect:
    if value.number is not None and (numeric or value.kind == "number"):
        return {"type": "NUMBER", "value": quoting.number(value.number)}
    return {"type": "STRING", "value": value.text}


def _comparison(assertion: NumberAssertion | RowAssertion) -> Aspect | None:
    """Return the condition as DataHub's operator and parameters, or None if DataHub has no such operator."""
    if assertion.learned:
        return None
    condition = assertion.condition
    operator = OPERATORS[OPERATORS[condition.operator].on_length or condition.operator]
    if operator.datahub_name is None:
        return None
    numeric = operator.subject == "ordered" or not isinstance(assertion, RowAssertion) or assertion.of_length
    values = [_parameter(value, numeric=numeric) for value in condition.values]
    if operator.takes == "list":
        items = [json_number(Decimal(v["value"])) if v["type"] == "NUMBER" else v["value"] for v in values]
        values = [{"type": "LIST", "value": json.dumps(items)}]
    names = ("minValue", "maxValue") if operator.takes == "range" else ("value",)
    return _without_none(
        operator=operator.datahub_name,
        parameters=dict(zip(names, values, strict=False)),
        failureSeverityConfig=_severities(assertion.severity_config),
    )


def _severities(config: Mapping[str, Any] | None) -> Aspect | None:
    if not config:
        return None
    rules = [
        {
            "severity": rule["severity"],
            "operator": rule["operator"],
            "parameters": {"value": {"type": "NUMBER", "value": quoting.number(rule["value"])}},
        }
        for rule in config.get("rules", ())
    ]
    return {"defaultSeverity": config.get("default_severity", "MEDIUM"), "rules": rules}


def _volume(assertion: MetricAssertion) -> Aspect | None:
    comparison = _comparison(assertion)
    if comparison and assertion.change:
        return {"type": "ROW_COUNT_CHANGE", "rowCountChange": {"type": assertion.change.upper(), **comparison}}
    return {"type": "ROW_COUNT_TOTAL", "rowCountTotal": comparison} if comparison else None


def _sql(assertion: SqlAssertion) -> Aspect | None:
    comparison = _comparison(assertion)
    if not comparison:
        return None
    change = {"type": "METRIC_CHANGE", "changeType": assertion.change.upper()} if assertion.change else {}
    return {"type": "METRIC", "statement": assertion.statement.written, **comparison, **change}


def field_path(name: Name) -> str:
    """Return a column's name in DataHub, whose Snowflake ingestion lower-cases column names."""
    return name.text if name.exact else name.text.lower()


def _field(assertion: MetricAssertion | RowAssertion) -> Aspect | None:
    if not (comparison := _comparison(assertion)):
        return None
    comparison["field"] = {"path": field_path(assertion.fields[0]), "type": "", "nativeType": ""}
    if isinstance(assertion, MetricAssertion):
        typed = {"type": "FIELD_METRIC", "fieldMetricAssertion": {"metric": assertion.metric.upper(), **comparison}}
        return typed if METRICS[assertion.metric].in_datahub and not assertion.change else None
    condition, threshold = assertion.condition, assertion.threshold
    if threshold.condition or threshold.type not in ("count", "percentage"):
        return None
    if not is_whole(threshold.value) or threshold.value > _INT32:
        return None
    values = _without_none(
        transform={"type": "LENGTH"} if assertion.of_length or OPERATORS[condition.operator].on_length else None,
        failThreshold={"type": "PERCENTAGE" if threshold.percentage else "COUNT", "value": int(threshold.value)},
        excludeNulls=assertion.exclude_nulls and condition.operator not in ("is_null", "is_not_null"),
    )
    return {"type": "FIELD_VALUES", "fieldValuesAssertion": values | comparison}


def freshness_schedule(freshness: FreshnessAssertion) -> Aspect | None:
    if freshness.since_last_check:
        return {"type": "SINCE_THE_LAST_CHECK"}
    if freshness.cron:
        return (
            None
            if freshness.skip_dates or freshness.calendar
            else {"type": "CRON", "cron": {"cron": freshness.cron, "timezone": freshness.timezone}}
        )
    seconds = freshness.lookback or Decimal(0)
    fits = [
        (unit, int(seconds / size)) for unit, size in _UNITS if seconds % size == 0 and 0 < seconds / size <= _INT32
    ]
    return {"type": "FIXED_INTERVAL", "fixedInterval": {"unit": fits[0][0], "multiple": fits[0][1]}} if fits else None


def _freshness(assertion: FreshnessAssertion) -> Aspect | None:
    schedule = freshness_schedule(assertion)
    severities = _severities(assertion.severity_config)
    return (
        _without_none(type="DATASET_CHANGE", schedule=schedule, failureSeverityConfig=severities) if schedule else None
    )


def _schema(assertion: SchemaAssertion) -> Aspect | None:
    expected, fields = assertion.expected, []
    plain = tuple(ExpectedColumn(column.name, column.types[:1] or ("",)) for column in expected.columns)
    if expected != ExpectedSchema(plain, expected.exact):  # DataHub knows a name and one type for each column.
        return None
    for name, (written,), *_ in expected.columns:
        family = ColumnType.parse(written).family
        kind = f"com.linkedin.schema.{_SCHEMA_TYPES.get(family, family.value.title())}Type"
        fields.append(
            {"fieldPath": field_path(name), "nativeDataType": written, "nullable": True, "type": {"type": {kind: {}}}}
        )
    schema = {
        "schemaName": assertion.entity.table.name.text,
        "platform": f"urn:li:dataPlatform:{assertion.entity.platform}",
        "version": 0,
        "hash": "",
        "platformSchema": {"com.linkedin.schema.OtherSchema": {"rawSchema": ""}},
        "fields": fields,
    }
    return {"schema": schema, "compatibility": "EXACT_MATCH" if expected.exact else "SUPERSET"}


def _window_in_words(assertion: FreshnessAssertion) -> str | None:
    if assertion.cron:
        skipped = ", ".join(map(str, sorted(assertion.skip_dates)))
        ticks = f"a change by each tick of '{assertion.cron}' in {assertion.timezone}"
        return f"{ticks}, except on {skipped}" if skipped else ticks
    if assertion.since_last_check:
        return "a change since the last check"
    if assertion.learned:
        return "a change as lately as is usual, learned from history"
    return None if assertion.lookback else "a change after the time that each run gives"


def _logic(assertion: Assertion) -> str:
    if isinstance(assertion, SchemaAssertion):
        return str(assertion.expected)
    rule = (isinstance(assertion, FreshnessAssertion) and _window_in_words(assertion)) or str(rule_of(assertion))
    if predicate := assertion.predicate if isinstance(assertion, DmfAssertion) else assertion.filter:
        rule += f" where {predicate.written}"
    logic = with_details(rule, assertion)
    if isinstance(assertion, SqlAssertion) and _has_keys_that_datahub_lacks(assertion):
        logic += f"\n{assertion.statement.written}"
    return logic


def _custom(assertion: Assertion) -> Aspect:
    paths = (field_path(name).translate(_URN_ESCAPES) for name in assertion.fields)
    fields = [f"urn:li:schemaField:({assertion.entity.urn},{path})" for path in paths]
    # `field` is deprecated, but it is all that older releases read, so both are sent.
    columns = {"fields": fields, "field": fields[0]} if fields else {}
    return {"type": assertion.topic, **columns, "logic": _logic(assertion)}


_TYPED: dict[str, tuple[str, str, Callable[[Any], Aspect | None]]] = {
    "volume": ("VOLUME", "volumeAssertion", _volume),
    "sql": ("SQL", "sqlAssertion", _sql),
    "field": ("FIELD", "fieldAssertion", _field),
    "freshness": ("FRESHNESS", "freshnessAssertion", _freshness),
    "schema": ("DATA_SCHEMA", "schemaAssertion", _schema),
}
