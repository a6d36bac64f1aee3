"""Builds one assertion from an entry's values, with the environment's renames applied."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

from airflow_dq_provider.metrics import conditions
from airflow_dq_provider.metrics.judge import rule_of
from airflow_dq_provider.model.assertion import (
    Assertion,
    Condition,
    DmfAssertion,
    FreshnessAssertion,
    Incident,
    Learned,
    MetricAssertion,
    RowAssertion,
    SchemaAssertion,
    SqlAssertion,
    Threshold,
    Value,
)
from airflow_dq_provider.model.errors import invalid
from airflow_dq_provider.model.names import Name, ObjectName, TableRef, split_name
from airflow_dq_provider.model.platforms import PLATFORMS
from airflow_dq_provider.model.problems import Location
from airflow_dq_provider.model.project import Settings
from airflow_dq_provider.spec.conditions import check_can_hold
from airflow_dq_provider.spec.entities import Renames, entity_of
from airflow_dq_provider.spec.freshness import read_freshness
from airflow_dq_provider.spec.ids import assertion_id
from airflow_dq_provider.spec.nodes import Members, Node
from airflow_dq_provider.spec.shapes import child

_PLACES = {
    **{
        key: key
        for key in (
            "condition",
            "metric",
            "filters",
            "statement",
            "schedule",
            "id",
            "function",
            "field",
            "anomaly_detection",
        )
    },
    **dict.fromkeys(("last_modified_field", "high_watermark_field", "fields"), "field"),
}
_SYSTEM_SCHEMA = (Name("SNOWFLAKE"), Name("CORE"))
_WITH_ANOMALY_DETECTION = tuple(ObjectName("SNOWFLAKE", "CORE", name) for name in ("ROW_COUNT", "FRESHNESS"))


class ParsedEntry(NamedTuple):
    """An entry's values, and the nodes that they were read from."""

    values: dict[str, Any]
    members: Members
    node: Node

    def at(self, *keys: str) -> Location:
        """Return the location of the first of these keys that the entry has, or else of the entry."""
        return next((self.members[key][1] for key in keys if key in self.members), self.node).location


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
    if renames.rules:
        _rename_in_sql(values, renames)
    kind, type_fields = _class_and_fields(entry, settings, renames)
    assertion = kind(
        id=_id_in_environment(values, entity.urn, settings, renames),
        name=values.get("name", ""),
        entity=entity,
        location=entry.node.location,
        places=places,
        schedule=values.get("schedule"),
        timezone=values.get("timezone", "UTC"),
        enabled=values.get("enabled", True),
        severity=values.get("severity", "error"),
        pass_on_no_data=values.get("on_no_data") == "pass",
        incident=values.get("incident", Incident()),
        description=values.get("description"),
        tags=values.get("tags", ()),
        owner=values.get("owner"),
        runbook=values.get("runbook"),
        severity_config=values.get("failure_severity_config"),
        **type_fields,
    )
    check_can_hold(assertion)
    return assertion if assertion.name else replace(assertion, name=_default_name(assertion))


def _id_in_environment(values: dict[str, Any], urn: str, settings: Settings, renames: Renames) -> str:
    """Return the assertion's id. An explicit id gets the environment as a suffix if the environment renames its table.

    A renamed table is another dataset, and with the same id its assertion would replace the original in DataHub.
    """
    moved = "id" in values and renames.rules and renames.table(values["entity"].table) != values["entity"].table
    return f"{values['id']}_{(settings.env or '').lower()}" if moved else assertion_id(urn, values)


def _learned(entry: ParsedEntry) -> Learned | None:
    values = entry.values
    condition = values.get("condition")
    if values.get("lookback_interval") == conditions.LEARNED:
        sensitivity = values.get("sensitivity", "medium")
    elif isinstance(condition, Condition) and condition.operator == conditions.LEARNED:
        sensitivity = condition.values[0].text
        if values["type"] == "field" and "metric" not in values:
            message = (
                "bounds are learned for a metric, and not for each row. Add one, such as 'metric: null_percentage'."
            )
            raise invalid(entry.at("condition"), message)
    elif values.get("skip_dates") and values["type"] != "freshness":
        raise invalid(
            entry.at("skip_dates"), "skip_dates is for 'condition: {type: learned}'. Write that, or remove it."
        )
    else:
        return None
    return Learned(sensitivity, values.get("timezone", "UTC"), frozenset(values.get("skip_dates", ())))


def _class_and_fields(
    entry: ParsedEntry, settings: Settings, renames: Renames
) -> tuple[type[Assertion], dict[str, Any]]:
    """Return the entry's type of assertion, and the fields that only that type has."""
    values, learned = entry.values, _learned(entry)
    kind, condition, row_filter = values["type"], values.get("condition"), values.get("filters")
    if kind == "freshness":
        return FreshnessAssertion, {
            **read_freshness(values, values["platform"], entry.at),
            "filter": row_filter,
            "learned": learned,
        }
    if kind == "schema":
        return SchemaAssertion, values["condition"]
    if kind == "dmf":
        return DmfAssertion, {**_dmf(entry, renames), "learned": learned}
    number = {"condition": condition, "change": values.get("change_type"), "learned": learned}
    if kind == "sql":
        return SqlAssertion, {**number, "statement": values["statement"]}
    columns = {"fields": _fields(entry), "filter": row_filter}
    if kind == "volume":
        return MetricAssertion, {**number, **columns, "metric": "row_count"}
    if "metric" in values:
        if "exclude_nulls" in values and values["metric"] != "duplicate_count":
            raise invalid(
                entry.at("exclude_nulls"), "of the metrics, only duplicate_count takes 'exclude_nulls'. Remove it."
            )
        return MetricAssertion, {
            **number,
            **columns,
            "metric": values["metric"],
            "exclude_nulls": values.get("exclude_nulls", False),
        }
    return RowAssertion, {
        **columns,
        "condition": _with_reference(entry, settings, renames),
        "of_length": "field_transform" in values,
        "exclude_nulls": values.get("exclude_nulls", True),
        "threshold": values.get("failure_threshold", Threshold()),
    }


def _fields(entry: ParsedEntry) -> tuple[Name, ...]:
    values = entry.values
    fields = [values["field"]] if isinstance(values.get("field"), str) else values.get("field", ())
    if len(fields) > 1 and values.get("metric") != "duplicate_count":
        message = "only duplicate_count takes a list of fields. To check each one, write for_each: {field: [...]}."
        raise invalid(entry.at("field"), message)
    return tuple(map(Name.parse, fields))


def _with_reference(entry: ParsedEntry, settings: Settings, renames: Renames) -> Condition:
    """Return the row condition, with the environment's renames applied to any table that it references."""
    condition: Condition = entry.values["condition"]
    if not condition.reference:
        return condition
    (table, column), platform = condition.reference, entry.values["platform"]
    location = child(entry.members["condition"][1], "entity").location
    if platform in PLATFORMS and not PLATFORMS[platform].reads_files and not table.database.text:
        is_file = settings.files.find(renames.table(table))
        advice = (
            f"It is a file, which {PLATFORMS[platform].title} cannot read."
            if is_file
            else "Write DATABASE.SCHEMA.TABLE."
        )
        raise invalid(location, f"'{table}' names no table beside this entity. {advice}")
    return replace(condition, reference=(renames.table(table), column))


def _dmf(entry: ParsedEntry, renames: Renames) -> dict[str, Any]:
    values, at = entry.values, entry.at
    parts = split_name(values["function"])
    if len(parts) not in (1, 3):
        raise invalid(at("function"), "function must be DATABASE.SCHEMA.FUNCTION, or the bare name of a system DMF.")
    function = ObjectName(*(part.stored for part in (*_SYSTEM_SCHEMA, *parts)[-3:]))
    condition, anomalies = _dmf_condition(entry), values.get("anomaly_detection") or None
    if anomalies and function not in _WITH_ANOMALY_DETECTION:
        message = "Snowflake detects anomalies in ROW_COUNT and FRESHNESS alone. Write 'condition: {type: learned}'."
        raise invalid(at("anomaly_detection"), message)
    if anomalies and "schedule" in values and values["schedule"].kind == "manual":
        raise invalid(at("anomaly_detection"), "Snowflake detects anomalies only on a schedule. Give it one.")
    fields = tuple(map(Name.parse, values.get("fields", ())))
    predicate = values.get("predicate")
    takes_predicate = function.database == "SNOWFLAKE" and function.name.startswith("ACCEPTED_VALUES")
    if takes_predicate != bool(predicate):
        advice = "needs 'predicate'. Add it" if takes_predicate else "takes no predicate. Remove it"
        raise invalid(at("predicate", "function"), f"{function.name} {advice}.")
    mentioned = {mention.parts[-1].text.upper() for mention in predicate.mentions} if predicate else set()
    if predicate and (len(fields) != 1 or mentioned != {fields[0].text.upper()}):
        raise invalid(at("predicate"), f"{function.name} takes one field, and a predicate on that field alone.")
    if function.database != "SNOWFLAKE" and (renamed := renames.table(TableRef.exactly(function)).assumed) != function:
        function, values["function"] = renamed, str(renamed)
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


def _rename_in_sql(values: dict[str, Any], renames: Renames) -> None:
    from airflow_dq_provider.sql.parsing import parse_filter, parse_query

    home = (values.get("meta", {}).get("entity_qualified_name") or values["entity"].table)[0]
    for key, parse in (("filters", parse_filter), ("statement", parse_query)):
        if key in values and (text := renames.sql(values[key], home)):
            values[key] = parse(text, values[key].platform)


def _default_name(assertion: Assertion) -> str:
    what = (
        assertion.type if isinstance(assertion, (FreshnessAssertion, SchemaAssertion)) else rule_of(assertion).subject
    )
    return f"{assertion.entity.table.name} {what}"
