"""Builds one assertion from an entry's values, with the environment's renames applied."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from airflow_dq_provider.metrics import conditions
from airflow_dq_provider.metrics.catalog import REPEAT_METRICS
from airflow_dq_provider.model.assertion import (
    AggregateAssertion,
    Assertion,
    ComparisonAssertion,
    DmfAssertion,
    ExpressionAssertion,
    FreshnessAssertion,
    MetricAssertion,
    RowAssertion,
    SchemaAssertion,
    SqlAssertion,
)
from airflow_dq_provider.model.bounds import Condition, Incident, Learned
from airflow_dq_provider.model.errors import invalid
from airflow_dq_provider.model.names import Name, ObjectName, TableRef, split_name
from airflow_dq_provider.model.platforms import PLATFORMS
from airflow_dq_provider.model.project import Settings
from airflow_dq_provider.model.slices import Value
from airflow_dq_provider.model.values import counted
from airflow_dq_provider.spec.bounds import check_bounds
from airflow_dq_provider.spec.comparisons import DISTRIBUTION, comparison_fields
from airflow_dq_provider.spec.entities import Renames, entity_of, written_table
from airflow_dq_provider.spec.freshness import HOLIDAY_KEYS, read_freshness
from airflow_dq_provider.spec.identity import id_of
from airflow_dq_provider.spec.labels import default_name
from airflow_dq_provider.spec.language import METRIC_OPTIONS
from airflow_dq_provider.spec.parsed import ParsedEntry
from airflow_dq_provider.spec.scalars import names_of
from airflow_dq_provider.spec.shapes import child
from airflow_dq_provider.spec.slices import GROUP_KEYS, READING_KEYS, TIME_KEYS, grouping_of, reading_of, time_slice_of
from airflow_dq_provider.spec.thresholds import thresholds_of

_PLACES = {
    **{
        key: key
        for key in (
            *("condition", "metric", "filters", "statement", "schedule", "id", "function", "field", "expression"),
            *("anomaly_detection", "against", "key", "warn", "percentile", "period", "baseline"),
            *(*TIME_KEYS, *GROUP_KEYS, *READING_KEYS),
        )
    },
    **dict.fromkeys(("last_modified_field", "high_watermark_field", "fields"), "field"),
    "failing_rows": "statement",
    **dict.fromkeys(("last_modified_expression", "last_modified_query"), "expression"),
}
_EXAMPLES = {"percentile": 95, "period": "day"}
_EQUAL_TO_ZERO = Condition("equal_to", (Value("0"),))
_NO_INCIDENT = Incident()
_SYSTEM_SCHEMA = (Name("SNOWFLAKE"), Name("CORE"))
_WITH_ANOMALY_DETECTION = tuple(ObjectName("SNOWFLAKE", "CORE", name) for name in ("ROW_COUNT", "FRESHNESS"))


def build_assertion(entry: ParsedEntry, settings: Settings, renames: Renames) -> Assertion:
    """Return the entry's assertion. Its values must include the platform, and its SQL must already be parsed."""
    values, members = entry.values, entry.members
    entity = entity_of(
        values["entity"], values["platform"], values.get("meta", {}), settings, renames, values.get("conn")
    )
    places = {_PLACES[key]: members[key][1].location for key in members if key in _PLACES}
    places["entity"] = values["entity"].location
    if "condition" in members:
        places["condition.value"] = child(members["condition"][1], "value").location
    common: dict[str, Any] = {
        "name": values.get("name", ""),
        "entity": entity,
        "location": entry.node.location,
        "places": places,
        "schedule": values.get("schedule"),
        "timezone": values.get("timezone", "UTC"),
        "enabled": values.get("enabled", True),
        "severity": values.get("severity", "error"),
        "pass_on_no_data": values.get("on_no_data") == "pass",
        "zero_on_pass": values.get("zero_on_pass", False),
        "incident": values.get("incident", _NO_INCIDENT),
        "description": values.get("description"),
        "tags": values.get("tags", ()),
        "owner": values.get("owner"),
        "runbook": values.get("runbook"),
        "severity_config": values.get("failure_severity_config"),
    }
    kind, own = _class_and_fields(_renamed(entry, renames) if renames.rules else entry, settings, renames)
    common["id"] = id_of(entry, entity.urn, settings, renames)
    if kind is ComparisonAssertion:
        own |= comparison_fields(entry, common, own.pop("measured"), settings, renames)
    assertion = kind(**common, **own)
    check_bounds(assertion)
    if not assertion.name:
        # Nothing else holds it yet, and a copy would cost as much as making it did.
        object.__setattr__(assertion, "name", default_name(assertion))
    return assertion


def _renamed(entry: ParsedEntry, renames: Renames) -> ParsedEntry:
    """Return the entry with the environment's renames applied to its SQL and to its function."""
    values, home = entry.values, written_table(entry.values).database
    if len(parts := split_name(values.get("function", ""))) == 3 and parts[0].stored != "SNOWFLAKE":
        function = TableRef.of(parts).assumed
        if (renamed := renames.table(TableRef.exactly(function)).assumed) != function:
            values["function"] = str(renamed)  # In place, as the id is made from the new name.
    sql: dict[str, Any] = {
        key: renames.in_filter(values[key], home)
        for key in ("filters", "expression", "last_modified_expression")
        if key in values
    }
    sql |= {
        key: renames.in_query(values[key], home)
        for key in ("statement", "failing_rows", "last_modified_query")
        if key in values
    }
    return entry._replace(values=values | sql)


def _learned(entry: ParsedEntry) -> Learned | None:
    values = entry.values
    condition = values.get("condition")
    if values.get("lookback_interval") == conditions.LEARNED:
        sensitivity = values.get("sensitivity", "medium")
    elif isinstance(condition, Condition) and condition.operator == conditions.LEARNED:
        sensitivity = condition.values[0].text
        if values["type"] == "field" and "metric" not in values:
            message = "a learned condition needs a metric to learn. Add one, such as 'metric: null_percentage'."
            raise invalid(entry.at("condition"), message)
    else:
        for key in HOLIDAY_KEYS:
            if values.get(key) and values["type"] != "freshness":
                raise invalid(
                    entry.at(key), f"{key} needs 'condition: {{type: learned}}'. Use that condition, or remove {key}."
                )
        return None
    holidays = frozenset(values.get("skip_dates", ())), values.get("calendar")
    return Learned(sensitivity, values.get("timezone", "UTC"), *holidays)


def _class_and_fields(
    entry: ParsedEntry, settings: Settings, renames: Renames
) -> tuple[type[Assertion], dict[str, Any]]:
    """Return the entry's type of assertion, and the fields that only that type has."""
    values, learned = entry.values, _learned(entry)
    kind = values["type"]
    if kind == "freshness":
        own = read_freshness(values, values["platform"], entry.at)
        own |= {"reading": reading_of(entry, own["fields"]), "groups": grouping_of(entry)}
        return FreshnessAssertion, {**own, "filter": values.get("filters"), "learned": learned}
    if kind == "schema":
        return SchemaAssertion, {"expected": values["condition"], "warn": values.get("warn")}
    if kind == "dmf":
        return DmfAssertion, {**_dmf(entry), "learned": learned, "warn": values.get("warn")}
    rows: dict[str, Any] = {"filter": values.get("filters"), **time_slice_of(entry)}
    if "failing_rows" in values:
        return SqlAssertion, {**rows, **_query_bounds(entry), "statement": values["failing_rows"], "returns_rows": True}
    if kind == "sql":
        return SqlAssertion, {**rows, **_number_bounds(entry, learned), "statement": values["statement"]}
    rows["groups"] = grouping_of(entry)
    if kind == "row":
        return ExpressionAssertion, {**rows, **_row_bounds(entry), "expression": values["expression"]}
    if kind == "aggregate":
        return AggregateAssertion, {**rows, **_number_bounds(entry, learned), "expression": values["expression"]}
    fields = _fields(entry)
    rows |= {"fields": fields, "reading": reading_of(entry, fields)}
    if kind == "comparison":
        return ComparisonAssertion, {**_number_bounds(entry, learned), "measured": rows | _metric(entry)}
    if kind == "volume" or "metric" in values:
        return MetricAssertion, {**rows, **_number_bounds(entry, learned), **_metric(entry)}
    own = {"condition": _with_reference(entry, settings, renames), "of_length": "field_transform" in values}
    return RowAssertion, {**rows, **_row_bounds(entry), **own}


def _number_bounds(entry: ParsedEntry, learned: Learned | None) -> dict[str, Any]:
    values = entry.values
    change = values.get("change_type")
    if "baseline" in values and not change:
        message = "baseline applies only to an assertion that checks a change. Add 'change_type', or remove baseline."
        raise invalid(entry.at("baseline"), message)
    by_period = values["type"] != "sql" and "key" not in values and values.get("metric") != DISTRIBUTION
    if "per" in values and (change or learned) and not by_period:
        raise invalid(
            entry.at("per"),
            f"with 'per', {'a change' if change else 'a learned condition'} needs the value of each earlier period, "
            "which only a volume or a metric gives. Replace 'per' with 'window' to compare with earlier runs.",
        )
    return {
        "condition": values.get("condition", _EQUAL_TO_ZERO),
        "change": change,
        "learned": learned,
        "warn": values.get("warn"),
        "from_last_pass": values.get("baseline") == "last_pass",
    }


def _row_bounds(entry: ParsedEntry) -> dict[str, Any]:
    values = entry.values
    threshold, warn = thresholds_of(entry)
    nulls = values.get("exclude_nulls", True)
    return {"exclude_nulls": nulls, "threshold": threshold, "warn": warn, "limit": values.get("limit")}


def _query_bounds(entry: ParsedEntry) -> dict[str, Any]:
    """Return the thresholds of ``failing_rows`` as conditions on the number of its rows."""
    threshold, warn = thresholds_of(entry)
    if threshold.percentage:
        raise invalid(
            entry.at("failure_threshold"),
            "failing_rows has no total to take a percentage of. Give a count, or write 'type: row' with 'expression'.",
        )
    return {
        "condition": conditions.threshold_condition(threshold),
        "warn": warn and conditions.threshold_condition(warn),
        "limit": entry.values.get("limit"),
    }


def _metric(entry: ParsedEntry) -> dict[str, Any]:
    values = entry.values
    metric = values.get("metric", "row_count")
    for key, owners in METRIC_OPTIONS.items():
        if key in values and metric not in owners:
            takers = f"{', '.join(owners[:-1])} and {owners[-1]} take" if owners[1:] else f"{owners[0]} takes"
            raise invalid(entry.at(key), f"{metric} does not take '{key}': only {takers} it. Remove it.")
        if key not in values and metric in owners and key in _EXAMPLES:
            raise invalid(entry.at("metric"), f"{metric} needs '{key}'. Add one, such as '{key}: {_EXAMPLES[key]}'.")
    return {"metric": metric, **{key: values[key] for key in METRIC_OPTIONS if key in values}}


def _fields(entry: ParsedEntry) -> tuple[Name, ...]:
    values = entry.values
    fields = names_of(values.get("field", ()))
    reference = None if "metric" in values or "condition" not in values else values["condition"].reference
    if reference and values["type"] == "field" and len(reference.fields) != len(fields):
        raise invalid(
            entry.inside("condition", "field").location,
            f"the assertion has {counted(len(fields), 'field')}, and references {len(reference.fields)}. They are "
            "paired in order, so give as many on each side. To check each one, write for_each: {field: [...]}.",
        )
    if len(fields) > 1 and values.get("metric") not in REPEAT_METRICS and not reference:
        raise invalid(
            entry.at("field"),
            "field can be a list only for references, and for the duplicate and surplus row metrics. "
            "To check each one, write for_each: {field: [...]}.",
        )
    return fields


def _with_reference(entry: ParsedEntry, settings: Settings, renames: Renames) -> Condition:
    """Return the row condition, with the environment's renames applied to any table that it references."""
    condition: Condition = entry.values["condition"]
    if not condition.reference:
        return condition
    table, platform = condition.reference.table, entry.values["platform"]
    location = child(entry.members["condition"][1], "entity").location
    if platform in PLATFORMS and not PLATFORMS[platform].reads_files and not table.database.text:
        is_file = settings.files.find(renames.table(table))
        advice = (
            f"It is a file, which {PLATFORMS[platform].title} cannot read."
            if is_file
            else "Write DATABASE.SCHEMA.TABLE."
        )
        raise invalid(location, f"this assertion cannot reference '{table}'. {advice}")
    return replace(condition, reference=condition.reference._replace(table=renames.table(table)))


def _dmf(entry: ParsedEntry) -> dict[str, Any]:
    values, at = entry.values, entry.at
    parts = split_name(values["function"])
    if len(parts) not in (1, 3):
        raise invalid(at("function"), "function must be DATABASE.SCHEMA.FUNCTION, or the bare name of a system DMF.")
    function = ObjectName(*(part.stored for part in (*_SYSTEM_SCHEMA, *parts)[-3:]))
    condition, anomalies = _dmf_condition(entry), values.get("anomaly_detection") or None
    if anomalies and function not in _WITH_ANOMALY_DETECTION:
        message = "Snowflake detects anomalies only in ROW_COUNT and FRESHNESS. Use 'condition: {type: learned}'."
        raise invalid(at("anomaly_detection"), message)
    if anomalies and "schedule" in values and values["schedule"].kind == "manual":
        raise invalid(
            at("anomaly_detection"), "anomaly_detection cannot run on a manual schedule. Change the schedule."
        )
    fields = tuple(map(Name.parse, values.get("fields", ())))
    predicate = values.get("predicate")
    takes_predicate = function.database == "SNOWFLAKE" and function.name.startswith("ACCEPTED_VALUES")
    if takes_predicate != bool(predicate):
        advice = "needs 'predicate'. Add it" if takes_predicate else "takes no predicate. Remove it"
        raise invalid(at("predicate", "function"), f"{function.name} {advice}.")
    mentioned = {mention.parts[-1].text.upper() for mention in predicate.mentions} if predicate else set()
    if predicate and (len(fields) != 1 or mentioned != {fields[0].text.upper()}):
        raise invalid(at("predicate"), f"{function.name} takes one field, and its predicate may name only that field.")
    return {
        "function": function,
        "fields": fields,
        "predicate": predicate,
        "condition": condition,
        "anomaly_detection": anomalies,
    }


def _dmf_condition(entry: ParsedEntry) -> Condition:
    values = entry.values
    given = values.keys() & {"condition", "expectation"}
    if len(given) > 1 or not (given or values.get("anomaly_detection")):
        message = "a dmf assertion takes either 'condition' or 'expectation'. Give one of them."
        raise invalid(entry.at("expectation"), message)
    if "expectation" in values:
        return Condition(conditions.EXPECTATION, (Value(values["expectation"], "text"),))
    return values.get("condition") or Condition(conditions.ANYTHING)
