"""Writes a project's assertions as one contract. What the standard cannot say is reported, and never approximated."""

from __future__ import annotations

import dataclasses
import re
from decimal import Decimal
from typing import Any

from airflow_dq_provider.metrics.catalog import METRICS
from airflow_dq_provider.metrics.conditions import OPERATORS, threshold_condition
from airflow_dq_provider.model.assertion import (
    Assertion,
    EachRowAssertion,
    FreshnessAssertion,
    MetricAssertion,
    NumberAssertion,
    RowAssertion,
    SchemaAssertion,
    SqlAssertion,
)
from airflow_dq_provider.model.bounds import Condition
from airflow_dq_provider.model.entity import Entity
from airflow_dq_provider.model.names import Name, TableRef
from airflow_dq_provider.model.platforms import LAST_MODIFIED
from airflow_dq_provider.model.problems import UnsupportedCheck, warning
from airflow_dq_provider.model.project import Project
from airflow_dq_provider.model.schemas import ExpectedColumn, ExpectedSchema
from airflow_dq_provider.model.tables import ColumnType, Family
from airflow_dq_provider.model.values import is_whole, parse_moment
from airflow_dq_provider.spec.importers.base import NotSupportedError, unsupported
from airflow_dq_provider.spec.importers.odcs.contract import LABELS
from airflow_dq_provider.spec.importers.odcs.export_rules import one_sided, rules_of, written_value
from airflow_dq_provider.spec.importers.odcs.servers import SERVER_TYPES
from airflow_dq_provider.spec.importers.odcs.validation import describe, schema_errors
from airflow_dq_provider.spec.writing import WrittenYaml, comment, entry_lines, mapping_lines

Keys = dict[str, Any]
_VERSION = "v3.1"
_LOGICAL_TYPES = {Family.STRUCT: "object", Family.BYTES: "string"}
_BOUNDS = {
    "greater_than_or_equal_to": "minimum",
    "less_than_or_equal_to": "maximum",
    "greater_than": "exclusiveMinimum",
    "less_than": "exclusiveMaximum",
}
_LENGTHS = {
    "greater_than_or_equal_to": ("min", 0),
    "less_than_or_equal_to": ("max", 0),
    "greater_than": ("min", 1),
    "less_than": ("max", -1),
}
_LAST_KEYS = ("properties", "relationships", "quality", "customProperties")


def exported(project: Project) -> WrittenYaml:
    """Return the contract of the selected assertions, after checking it against the standard's schema."""
    problems, count = list(project.warnings), 0
    enabled = project.assertions
    writer = _Writer(enabled[0].entity if enabled else None)
    for assertion in sorted(project.selected, key=lambda one: not isinstance(one, SchemaAssertion)):
        if not assertion.enabled:
            problems.append(warning(assertion.location, f"'{assertion.name}' is not enabled, so it is left out."))
            continue
        try:
            writer.add(assertion)
            count += 1
        except NotSupportedError as error:
            problems.append(unsupported(assertion.location, assertion.name, str(error)))
    contract = writer.contract(project.settings.project)
    if errors := schema_errors(contract, _VERSION):
        raise AssertionError(f"the contract would not be valid: {describe(errors[0])}")
    left_out = [one for one in problems if isinstance(one, UnsupportedCheck)]
    lines = [line for one in left_out for line in comment(one.message)] + _lines(contract)
    return WrittenYaml("\n".join(lines) + "\n", count, problems)


def _lines(keys: Keys, indent: str = "") -> list[str]:
    """Tables, properties and rules get a line for each key, however short they are."""
    lines: list[str] = []
    for key in sorted(keys, key=lambda key: _LAST_KEYS.index(key) if key in _LAST_KEYS else -1):
        if key not in ("schema", "servers", "slaProperties", *_LAST_KEYS) or not isinstance(keys[key], list):
            lines += mapping_lines({key: keys[key]}, indent)
            continue
        lines.append(f"{indent}{key}:")
        for item in keys[key]:
            first = next(iter(item))
            lines += entry_lines({first: item[first]}, f"{indent}  ")
            lines += _lines({name: value for name, value in item.items() if name != first}, f"{indent}    ")
    return lines


def _refuse_what_has_no_form(assertion: Assertion, home: Entity) -> None:
    entity = assertion.entity
    if (entity.platform, entity.conn) != (home.platform, home.conn):
        raise NotSupportedError(f"a contract has one server, and {home.table} is on another. Export it with --select.")
    bounded = assertion if isinstance(assertion, (NumberAssertion, RowAssertion)) else None
    has_dates = bounded and any(parse_moment(value.text) for value in bounded.condition.values)
    lacking = {
        "learned bounds": assertion.learned,
        "change_type": isinstance(assertion, NumberAssertion) and assertion.change,
        "group_by": assertion.groups,
        "window": assertion.window,
        "per": assertion.per,
        "path or read_as": assertion.reading,
        "limit": assertion.limit,
        "on_no_data": assertion.pass_on_no_data and not _always_has_a_value(assertion),
        "timezone": assertion.timezone != "UTC" and (has_dates or isinstance(assertion, FreshnessAssertion)),
    }
    for feature in (feature for feature, is_used in lacking.items() if is_used):
        raise NotSupportedError(f"the standard has nothing like {feature}.")


def _uses_only(assertion: Assertion, *names: str) -> bool:
    """Whether all the other fields of its own type have their defaults."""
    allowed = {*names, *(one.name for one in dataclasses.fields(Assertion))}
    return all(
        one.name in allowed or getattr(assertion, one.name) == one.default for one in dataclasses.fields(assertion)
    )


def _always_has_a_value(assertion: Assertion) -> bool:
    if isinstance(assertion, MetricAssertion):
        return METRICS[assertion.metric].zero_on_no_rows
    if isinstance(assertion, SqlAssertion):
        return assertion.returns_rows
    return isinstance(assertion, (EachRowAssertion, SchemaAssertion))


def _allows_no_fault(assertion: Assertion) -> bool:
    """Whether one fault in any row of the table blocks, as it does for a keyword such as ``required``."""
    condition: Condition
    if isinstance(assertion, RowAssertion) and assertion.threshold.type == "count" and not assertion.warn:
        condition = threshold_condition(assertion.threshold)
    elif isinstance(assertion, MetricAssertion) and not assertion.warn:
        condition = assertion.condition
    else:
        return False
    is_zero = condition.operator == "equal_to" and condition.values[0].number == 0
    return is_zero and assertion.severity == "error" and not assertion.filter


def _labels(assertion: Assertion, *left_out: str) -> Keys:
    labels = {"name": assertion.name, "description": assertion.description, "tags": list(assertion.tags)}
    labels |= {"owner": assertion.owner, "runbook": assertion.runbook}
    return {key: value for key, value in labels.items() if value and key not in left_out}


def _saved(labels: Keys) -> Keys:
    return {"customProperties": [{"property": LABELS, "value": labels}]} if labels else {}


def _save_labels(element: Keys, keyword: str, assertion: Assertion) -> None:
    saved = element.setdefault("customProperties", [{"property": LABELS, "value": {}}])
    saved[0]["value"].setdefault(keyword, _labels(assertion))


def _element(siblings: list[Keys], name: str, physical: str) -> Keys:
    """Return the table or the property of this physical name, after adding it if need be.

    Its own name is one that a reference can hold.
    """
    for one in siblings:
        known = one.get("physicalName") or one["name"]
        if known == physical or ('"' not in physical and known.lower() == physical.lower()):
            return one
    name = re.sub(r"^(?=\d)|\W", "_", name, flags=re.ASCII)
    while any(one["name"] == name for one in siblings):
        name += "_"
    siblings.append({"name": name, **({"physicalName": physical} if physical != name else {})})
    return siblings[-1]


class _Writer:
    """Builds the contract. ``add`` decides before it writes, so an assertion that it refuses leaves no trace."""

    def __init__(self, home: Entity | None) -> None:
        self._home = home
        self._server = _server(home) if home else None
        self._tables: list[Keys] = []
        self._service_levels: list[Keys] = []
        self._types: dict[tuple[Any, str], Family] = {}

    def contract(self, project: str | None) -> Keys:
        name = project or (self._tables[0]["name"] if self._tables else "contract")
        head = {"apiVersion": f"{_VERSION}.0", "kind": "DataContract", "id": name, "name": name}
        parts = {
            "servers": self._server and [self._server],
            "schema": self._tables,
            "slaProperties": self._service_levels,
        }
        return {**head, "version": "1.0.0", "status": "draft", **{key: part for key, part in parts.items() if part}}

    def add(self, assertion: Assertion) -> None:
        assert self._home
        _refuse_what_has_no_form(assertion, self._home)
        if isinstance(assertion, SchemaAssertion):
            self._add_columns(assertion)
        elif isinstance(assertion, FreshnessAssertion):
            self._add_freshness(assertion)
        elif not (_allows_no_fault(assertion) and self._added_as_keyword(assertion)):
            self._add_rules(assertion)

    def _table(self, table: TableRef) -> Keys:
        """A table outside the server's schema has its full name as its physical one."""
        is_home = self._server and self._home and table.assumed[:2] == self._home.table.assumed[:2]
        return _element(self._tables, table.name.text, str(table.name) if is_home else str(table))

    def _property(self, table: TableRef, column: Name) -> Keys:
        return _element(self._table(table).setdefault("properties", []), column.text, str(column))

    def _family(self, assertion: Assertion) -> Family | None:
        """Return the type of the assertion's column, if a schema assertion or ``meta`` gives it."""
        column = assertion.fields[0].stored
        declared = (type_.family for name, type_ in assertion.entity.columns if name.stored == column)
        return self._types.get((assertion.entity.table.assumed, column)) or next(declared, None)

    def _set_type(self, table: TableRef, column: Name, family: Family) -> None:
        self._types[table.assumed, column.stored] = family
        keys = self._property(table, column)
        keys["logicalType"] = _LOGICAL_TYPES.get(family, family.value)
        if family is Family.BYTES:
            keys["physicalType"] = "binary"

    def _add_columns(self, assertion: SchemaAssertion) -> None:
        table = assertion.entity.table
        plain = ExpectedSchema(tuple(ExpectedColumn(one.name, one.types[:1]) for one in assertion.expected.columns))
        if assertion.expected != plain or assertion.severity != "error" or not _uses_only(assertion, "expected"):
            raise NotSupportedError("a contract's properties say only that some columns must exist, and of what type.")
        families = {one.name: ColumnType.parse(written).family for one in plain.columns for written in one.types}
        for name, family in families.items():
            if self._types.get((table.assumed, name.stored), family) is not family:
                raise NotSupportedError(f"another assertion gives {name} another type.")
        for one in plain.columns:
            self._property(table, one.name)
        for name, family in families.items():
            self._set_type(table, name, family)
        _save_labels(self._table(table), "properties", assertion)

    def _add_freshness(self, assertion: FreshnessAssertion) -> None:
        seconds, table = assertion.lookback, assertion.entity.table
        is_plain = assertion.source == LAST_MODIFIED and _uses_only(assertion, "source", "fields", "lookback")
        if not (seconds and assertion.fields and is_plain and assertion.severity == "error"):
            raise NotSupportedError("a contract's freshness is one blocking limit on the age of a whole column.")
        sizes = (("d", 86_400), ("h", 3600), ("min", 60))
        unit, size = next(((unit, size) for unit, size in sizes if seconds % size == 0), ("", 1))
        limit = {"value": seconds // size, "unit": unit} if unit else {"value": f"PT{seconds:f}S"}
        column = self._property(table, assertion.fields[0])
        element = f"{self._table(table)['name']}.{column['name']}"
        self._service_levels.append({"property": "freshness", **limit, "element": element})
        # A service level takes no custom properties, so its column keeps them.
        count = sum(level["element"] == element for level in self._service_levels)
        _save_labels(column, "freshness" if count == 1 else f"freshness {count}", assertion)

    def _added_as_keyword(self, assertion: Assertion) -> bool:
        table = assertion.entity.table
        if isinstance(assertion, RowAssertion) and assertion.topic != "is_not_null":
            if assertion.condition.reference and assertion.exclude_nulls:
                self._add_relationship(assertion)
                return True
            return assertion.exclude_nulls and self._added_as_options(assertion)
        is_unique = isinstance(assertion, MetricAssertion) and assertion.exclude_nulls
        keyword = {"is_not_null": "required", "duplicate_count": is_unique and "unique"}.get(assertion.topic)
        if not keyword or len(assertion.fields) != 1 or keyword in (keys := self._property(table, assertion.fields[0])):
            return False
        keys[str(keyword)] = True
        _save_labels(keys, str(keyword), assertion)
        return True

    def _added_as_options(self, assertion: RowAssertion) -> bool:
        family, options = _type_options(assertion, self._family(assertion))
        if not (family and options):
            return False
        table, column = assertion.entity.table, assertion.fields[0]
        keys = self._property(table, column)
        if options.keys() & keys.get("logicalTypeOptions", {}).keys():
            return False
        self._set_type(table, column, family)
        keys.setdefault("logicalTypeOptions", {}).update(options)
        for option in options:
            _save_labels(keys, option, assertion)
        return True

    def _add_relationship(self, assertion: RowAssertion) -> None:
        assert assertion.condition.reference
        ends = {"from": (assertion.entity.table, assertion.fields), "to": assertion.condition.reference}
        relationship: Keys = {}
        for end, (table, columns) in ends.items():
            names = [f"{self._table(table)['name']}.{self._property(table, column)['name']}" for column in columns]
            relationship[end] = names if len(names) > 1 else names[0]
        self._table(assertion.entity.table).setdefault("relationships", []).append(
            relationship | _saved(_labels(assertion))
        )

    def _add_rules(self, assertion: Assertion) -> None:
        rules, table, fields = rules_of(assertion), assertion.entity.table, assertion.fields
        element = self._property(table, fields[0]) if len(fields) == 1 else self._table(table)
        described = _labels(assertion, "name", "owner", "runbook")
        described |= _saved(_labels(assertion, "name", "description", "tags"))
        for rule in rules:
            if len(fields) > 1 and "metric" in rule:
                rule["arguments"] = {"properties": [self._property(table, column)["name"] for column in fields]}
            element.setdefault("quality", []).append(rule | described)


def _type_options(assertion: RowAssertion, family: Family | None) -> tuple[Family | None, Keys]:
    """Return the column's type and the options that say the condition, if there are any for that type."""
    sides = [(side, value) for side, value in one_sided(assertion.condition) if side in _BOUNDS]
    are_numbers = all(value.kind == "number" for _, value in sides)
    if assertion.of_length or OPERATORS[assertion.condition.operator].on_length:
        noun = {Family.TEXT: "Length", Family.ARRAY: "Items"}.get(family or Family.UNKNOWN)
        lengths = {f"{_LENGTHS[side][0]}{noun}": (value.number or 0) + _LENGTHS[side][1] for side, value in sides}
        if not noun or not all(length >= 0 and is_whole(Decimal(length)) for length in lengths.values()):
            return family, {}
        return family, {option: int(length) for option, length in lengths.items()}
    if assertion.topic == "multiple_of" and family in (None, Family.NUMBER):
        return Family.NUMBER, {"multipleOf": assertion.condition.values[0].number}
    if are_numbers and family in (None, Family.NUMBER):
        return Family.NUMBER, {_BOUNDS[side]: value.number for side, value in sides}
    if not are_numbers and family in (Family.DATE, Family.TIMESTAMP, Family.TIME):
        return family, {_BOUNDS[side]: written_value(value) for side, value in sides}
    return family, {}


def _server(home: Entity) -> Keys | None:
    """Return the server of the contract's first table. What only a connection knows is left as a variable."""
    kind, table = SERVER_TYPES.get(home.platform), home.table
    if not kind or not table.database.text or (kind.database_is_a_file and "." in table.database.text):
        return None
    server: Keys = {"server": home.platform, "type": home.platform}
    server |= {key: f"${{{home.platform}_{key}}}".upper() for key in kind.also_required}
    server |= {"port": kind.port} if kind.port else {}
    database = f"{table.database.text}.duckdb" if kind.database_is_a_file else str(table.database)
    return {**server, kind.database: database, kind.schema: str(table.schema)}
