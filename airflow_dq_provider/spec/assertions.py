"""From an entry's values to one assertion, with the environment's renames applied."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

from airflow_dq_provider.metrics import conditions
from airflow_dq_provider.metrics.judge import rule_of
from airflow_dq_provider.model.assertion import Assertion, Condition, Incident, Learned, Threshold, Value
from airflow_dq_provider.model.errors import invalid
from airflow_dq_provider.model.names import Name, ObjectName, TableRef, split_name
from airflow_dq_provider.model.problems import Location
from airflow_dq_provider.model.project import Settings
from airflow_dq_provider.spec.conditions import check_can_hold
from airflow_dq_provider.spec.entities import Renames, entity_of
from airflow_dq_provider.spec.freshness import read_freshness
from airflow_dq_provider.spec.ids import assertion_id
from airflow_dq_provider.spec.nodes import Members, Node
from airflow_dq_provider.spec.scalars import read_filter
from airflow_dq_provider.spec.shapes import child

_PLACES = {
    **{
        key: key
        for key in ("condition", "metric", "filters", "schedule", "id", "function", "field", "anomaly_detection")
    },
    **dict.fromkeys(("last_modified_field", "high_watermark_field", "fields"), "field"),
}
_SYSTEM_SCHEMA = (Name("SNOWFLAKE"), Name("CORE"))
_WITH_ANOMALY_DETECTION = tuple(ObjectName("SNOWFLAKE", "CORE", name) for name in ("ROW_COUNT", "FRESHNESS"))


class Written(NamedTuple):
    """An entry's values, and the nodes that they were read from."""

    values: dict[str, Any]
    members: Members
    node: Node

    def at(self, *keys: str) -> Location:
        return next((self.members[key][1] for key in keys if key in self.members), self.node).location


def build_assertion(entry: Written, settings: Settings, renames: Renames) -> Assertion:
    values, members = entry.values, entry.members
    entity = entity_of(values["entity"], values.get("platform"), values.get("meta", {}), settings, renames)
    places = {_PLACES[key]: members[key][1].location for key in members if key in _PLACES}
    places["entity"] = values["entity"].location
    if "condition" in members:
        places["condition.value"] = child(members["condition"][1], "value").location
    specific, learned = _specific(entry, entity.platform), _learned(entry)
    dialect = entity.platform if values["type"] == "freshness" else "snowflake"
    if "filters" in values and values["type"] == "freshness":
        values["filters"] = read_filter(Node(values["filters"].written, *entry.at("filters")), "filters", dialect)
    if renames.rules:
        _rename(values, specific, renames, dialect)
    assertion = Assertion(
        id=_own_id(values, entity.urn, settings, renames),
        name=values.get("name", ""),
        type=values["type"],
        entity=entity,
        location=entry.node.location,
        places=places,
        filter=values.get("filters"),
        of_length="field_transform" in values,
        exclude_nulls=values.get("exclude_nulls", True),
        threshold=values.get("failure_threshold", Threshold()),
        statement=values.get("statement"),
        change=values.get("change_type"),
        predicate=values.get("predicate"),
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
        learned=learned,
        **specific,
    )
    check_can_hold(assertion)
    return assertion if assertion.name else replace(assertion, name=_label(assertion))


def _own_id(values: dict[str, Any], urn: str, settings: Settings, renames: Renames) -> str:
    """A renamed table is another dataset. With the same stated id, it would take the original's place in DataHub."""
    moved = "id" in values and renames.rules and renames.table(values["entity"].table) != values["entity"].table
    return f"{values['id']}_{(settings.env or '').lower()}" if moved else assertion_id(urn, values)


def _learned(entry: Written) -> Learned | None:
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


def _specific(entry: Written, platform: str) -> dict[str, Any]:
    """The members of an assertion that depend on its type."""
    values = entry.values
    kind, condition = values["type"], values.get("condition")
    if kind == "freshness":
        freshness, column = read_freshness(values, platform, entry.at)
        return {"freshness": freshness, "fields": (Name.parse(column),) if column else ()}
    if kind == "schema":
        return {"schema": condition}
    if kind == "dmf":
        return _dmf(entry)
    fields = [values["field"]] if isinstance(values.get("field"), str) else values.get("field", ())
    if len(fields) > 1 and values.get("metric") != "duplicate_count":
        message = "only duplicate_count takes a list of fields. To check each one, write for_each: {field: [...]}."
        raise invalid(entry.at("field"), message)
    metric = "row_count" if kind == "volume" else values.get("metric")
    return {"condition": condition, "fields": tuple(map(Name.parse, fields)), "metric": metric}


def _dmf(entry: Written) -> dict[str, Any]:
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
    return {"function": function, "fields": fields, "condition": condition, "anomaly_detection": anomalies}


def _dmf_condition(entry: Written) -> Condition:
    values = entry.values
    given = values.keys() & {"condition", "expectation"}
    if len(given) > 1 or not (given or values.get("anomaly_detection")):
        message = "a dmf assertion takes either 'condition' or 'expectation'. Give one of them."
        raise invalid(entry.at("expectation"), message)
    if "expectation" in values:
        return Condition(conditions.EXPECTATION, (Value(values["expectation"], "text"),))
    return values.get("condition") or Condition(conditions.ANYTHING)


def _rename(values: dict[str, Any], specific: dict[str, Any], renames: Renames, dialect: str) -> None:
    from airflow_dq_provider.sql.parsing import parse_filter, parse_query

    home = (values.get("meta", {}).get("entity_qualified_name") or values["entity"].table)[0]
    for key, parse in (("filters", lambda text: parse_filter(text, dialect)), ("statement", parse_query)):
        if key in values and (text := renames.sql(values[key], home)):
            values[key] = parse(text)
    condition = specific.get("condition")
    if condition and condition.reference:
        table, column = condition.reference
        specific["condition"] = replace(condition, reference=(renames.table(table), column))
    function = specific.get("function")
    if function and function.database != "SNOWFLAKE":
        renamed = renames.table(TableRef.exactly(function)).assumed
        if renamed != function:
            specific["function"], values["function"] = renamed, str(renamed)


def _label(assertion: Assertion) -> str:
    what = assertion.type if assertion.freshness or assertion.schema else rule_of(assertion).subject
    return f"{assertion.entity.table.name} {what}"
