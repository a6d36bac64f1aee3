"""The rules under ``quality``: the library's metrics, SQL, and Soda's checks."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Callable, Iterator
from functools import partial

from airflow_dq_provider.model.problems import Problem, suggest
from airflow_dq_provider.model.tables import Family
from airflow_dq_provider.model.values import parse_moment, parse_number
from airflow_dq_provider.spec.importers.base import Check, NotSupportedError, attempt
from airflow_dq_provider.spec.importers.odcs.constraints import allowed_values, fields_of, matching
from airflow_dq_provider.spec.importers.odcs.contract import (
    LABELS,
    Element,
    Entry,
    Property,
    Table,
    custom_property,
    labels_in,
    tags_of,
)
from airflow_dq_provider.spec.importers.odcs.operators import OPERATORS, conditions_of
from airflow_dq_provider.spec.importers.odcs.placeholders import with_names
from airflow_dq_provider.spec.importers.odcs.relationships import find_property
from airflow_dq_provider.spec.importers.odcs.soda_rules import soda_checks
from airflow_dq_provider.spec.importers.odcs.values import items_of, keys_of, label, one_or_more, with_variables
from airflow_dq_provider.spec.nodes import Node
from airflow_dq_provider.spec.shapes import text_of

_WARNING_SEVERITIES = ("info", "warning", "warn", "low", "minor", "trivial")
_PERCENT, _ROWS = ("percent", "percentage", "%"), ("", "rows", "row", "count", "records")
_OLDER_NAMES = {"duplicateCount": "duplicateValues", "validValues": "invalidValues"}
_ARGUMENTS = {
    "missingValues": ("missingValues",),
    "invalidValues": ("validValues", "pattern"),
    "duplicateValues": ("properties",),
}
_TYPE_BY_KEY = {"metric": "library", "rule": "library", "query": "sql", "engine": "custom"}


class _Rule:
    def __init__(self, element: Element, node: Node) -> None:
        self.element, self.node = element, node
        self.keys = keys_of(node, "a rule")
        implied = next((kind for key, kind in _TYPE_BY_KEY.items() if key in self.keys), "text")
        self.type = label(self.keys, "type") or implied
        self.metric = label(self.keys, "metric", "rule") if self.type == "library" else ""
        self.place = f"{element.place}.{self.metric or self.type}"
        self.name = label(self.keys, "name", "id") or element.distinct(self.place)

    def labels(self) -> Entry:
        """Its identity leaves out its bounds and its position in the list, so that editing either keeps its history."""
        own = label(self.keys, "id", "name")
        if not own and self.type == "sql":
            query = " ".join(label(self.keys, "query").split())
            own = f"sql {hashlib.sha256(query.encode()).hexdigest()[:8]}"
        identity = self.element.distinct(f"{self.element.place}: {own}") if own else self.name
        labels: Entry = {"name": self.name, "id_raw": identity, "tags": tags_of(self.keys)}
        labels["description"] = label(self.keys, "description", "businessImpact")
        if label(self.keys, "severity").lower() in _WARNING_SEVERITIES:
            labels["severity"] = "warn"
        return labels | labels_in(custom_property(self.keys, LABELS))

    def argument(self, name: str) -> Node | None:
        """ODCS 3.0 has no ``arguments``, and puts them beside the rule's other keys."""
        return keys_of(self.keys.get("arguments"), "arguments").get(name) or self.keys.get(name)

    @property
    def in_percent(self) -> bool:
        unit = label(self.keys, "unit").lower()
        if unit not in (*_PERCENT, *_ROWS):
            raise NotSupportedError(f"a metric's unit is rows or percent, not '{unit}'.", self.keys["unit"].location)
        return unit in _PERCENT

    @property
    def subject(self) -> Property:
        if not isinstance(self.element, Property):
            raise NotSupportedError(f"{self.metric} is a metric of a property. Move the rule under one.")
        return self.element


def quality_checks(table: Table) -> Iterator[Check | Problem]:
    for element in (*table.walk(), table):
        for rule in element.each("quality", partial(_Rule, element)):
            yield from attempt(rule.node.location, rule.name, partial(_checks, rule))


def _checks(rule: _Rule) -> Iterator[Check | Problem]:
    if rule.type == "custom":
        yield from _custom(rule)
        return
    if rule.type == "text":
        raise NotSupportedError("a text rule is prose, which cannot be run. Give it a 'metric', or a 'query'.")
    if rule.type not in ("library", "sql"):
        raise NotSupportedError(f"the standard has no type '{rule.type}'. Write library, sql, text or custom.")
    measured = _library(rule) if rule.type == "library" else {"type": "sql", "statement": _query(rule)}
    conditions = conditions_of(rule.keys)
    if not conditions and rule.metric != "validValues":
        raise NotSupportedError(f"the rule has no operator. Add one of {', '.join(OPERATORS)}.")
    labels = rule.labels()
    for index, (operator, condition) in enumerate((conditions or {"": {"type": "equal_to", "value": 0}}).items()):
        apart = {key: f"{labels[key]} ({operator})" for key in ("name", "id_raw")} if index else {}
        yield rule.element.check(rule.node, labels | apart, _bounded(measured, condition, rule))


def _bounded(measured: Entry, condition: Entry, rule: _Rule) -> Entry:
    """An assertion with a condition on each row takes the bound on its failing rows as a threshold."""
    if "condition" not in measured:
        return {**measured, "condition": condition}
    if rule.in_percent:
        return {**measured, "failure_threshold": {"type": "percentage_of_all_rows", "condition": condition}}
    allows_none = condition == {"type": "equal_to", "value": 0}
    return measured if allows_none else {**measured, "failure_threshold": {"condition": condition}}


def _library(rule: _Rule) -> Entry:
    metric = _OLDER_NAMES.get(rule.metric, rule.metric)
    if metric not in _METRICS:
        what = f"the standard has no metric '{metric}'" if metric else "the rule has no 'metric'"
        raise NotSupportedError(f"{what}. Use one of {', '.join(_METRICS)}, or write a sql rule.")
    for name, node in keys_of(rule.keys.get("arguments"), "arguments").items():
        if name not in (known := _ARGUMENTS.get(metric, ())):
            raise NotSupportedError(f"{metric} takes no argument '{name}'.{suggest(name, known)}", node.location)
    return _METRICS[metric](rule)


def _row_count(rule: _Rule) -> Entry:
    if rule.in_percent:
        raise NotSupportedError("a row count has no total to take a percentage of. Write 'unit: rows'.")
    return {"type": "volume"}


def _null_values(rule: _Rule) -> Entry:
    if rule.subject.is_repeated:
        return {**rule.subject.field, "condition": {"type": "is_not_null"}}
    return {**rule.subject.field, "metric": "null_percentage" if rule.in_percent else "null_count"}


def _missing_values(rule: _Rule) -> Entry:
    one = rule.subject
    if not (values := one.values(items_of(rule.argument("missingValues"), "missingValues"))):
        return _null_values(rule)
    # As text, a number or a time would match only in the database's own spelling of it.
    typed = [value for value in values if not isinstance(value, str) or _can_hold(one.stored, value)]
    if typed and one.stored in (Family.NUMBER, Family.DATE, Family.TIMESTAMP):
        values = typed
    is_text = len(typed) < len(values) and all(isinstance(value, str) for value in values)
    field = one.text_field if is_text else {**one.field, **one.timezone}
    return {**field, "condition": {"type": "not_in", "value": values}, "exclude_nulls": False}


def _can_hold(family: Family, text: str) -> bool:
    """Whether a text spells a number or a time that a column of this family could hold."""
    is_number, is_time = parse_number(text) is not None, parse_moment(text) is not None
    by_family = {Family.NUMBER: is_number, Family.DATE: is_time, Family.TIMESTAMP: is_time}
    return by_family.get(family, family is Family.UNKNOWN and (is_number or is_time))


def _invalid_values(rule: _Rule) -> Entry:
    one, listed, pattern = rule.subject, rule.argument("validValues"), rule.argument("pattern")
    if listed is None:
        if pattern is None:
            raise NotSupportedError(f"{rule.metric} needs 'validValues' or a 'pattern' among its arguments.")
        return matching(one, pattern)
    nodes = items_of(listed, "validValues")
    if pattern is not None:
        try:
            regex = re.compile(matching(one, pattern)["condition"]["value"], re.ASCII)
        except re.error as error:
            raise NotSupportedError(f"the pattern {pattern} is malformed ({error}).", pattern.location) from None
        nodes = [node for node in nodes if not node.is_null and regex.search(text_of(node, "validValues"))]
    return allowed_values(one, one.values(nodes))


def _duplicate_values(rule: _Rule) -> Entry:
    table = rule.element.table
    named = one_or_more(rule.argument("properties"))
    properties = [find_property(table.contract, text_of(node, "properties"), node, table) for node in named]
    if not properties and rule.element is table:
        raise NotSupportedError(f"on a table, {rule.metric} needs 'properties' among its arguments.")
    if other := next((one for one in properties if one.table is not table), None):
        raise NotSupportedError(f"{other.place} is not a property of {table.name}.")
    metric = "duplicate_percentage" if rule.in_percent else "duplicate_count"
    return {**fields_of(properties or [rule.subject]), "metric": metric}


_METRICS: dict[str, Callable[[_Rule], Entry]] = {
    "nullValues": _null_values,
    "missingValues": _missing_values,
    "invalidValues": _invalid_values,
    "duplicateValues": _duplicate_values,
    "rowCount": _row_count,
}


def _query(rule: _Rule) -> str:
    if "query" not in rule.keys:
        raise NotSupportedError("a sql rule needs a 'query'. Add one.")
    node, table = rule.keys["query"], rule.element.table
    if node.joined_comments:
        comment = node.joined_comments[0]
        raise NotSupportedError(f"'{comment}' would hide the lines after it. Start the query with '|'.", node.location)
    query = with_names(text_of(node, "query"), rule.element)
    return with_variables(query, table.contract.variables).strip()


def _custom(rule: _Rule) -> Iterator[Check | Problem]:
    engine = label(rule.keys, "engine")
    if engine.lower() not in ("soda", "sodacl"):
        raise NotSupportedError(f"of the custom engines only soda can be run, and this rule is for '{engine}'.")
    if "implementation" not in rule.keys:
        raise NotSupportedError("a custom rule needs an 'implementation'. Add one.")
    found = list(soda_checks(rule.element, rule.keys["implementation"]))
    labels = {key: value for key, value in rule.labels().items() if value}
    keeps_its_name = len(found) == 1 and label(rule.keys, "name", "id")
    for one in found:
        if isinstance(one, Problem):
            yield one
            continue
        identity = rule.element.distinct(f"{rule.element.place}: {label(rule.keys, 'id', 'name')} {one.keys['id_raw']}")
        own = {"name": rule.name if keeps_its_name else one.keys["name"], "id_raw": identity}
        yield rule.element.check(rule.node, labels | own, one.keys)
