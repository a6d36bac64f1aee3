"""One list of SodaCL checks: which kind each line is, and the kinds that are not a metric or a schema."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial

from airflow_dq_provider.model.problems import Location, Problem, warning
from airflow_dq_provider.spec.importers.base import Check, NotSupportedError, attempt, python_value, unsupported
from airflow_dq_provider.spec.importers.soda.assertions import Rows
from airflow_dq_provider.spec.importers.soda.identity import labels
from airflow_dq_provider.spec.importers.soda.metric_checks import (
    COMMON_OPTIONS,
    NAME,
    ColumnRules,
    MetricLine,
    alert_bounds,
    metric_check,
    metric_warnings,
    user_query,
    validity_of,
)
from airflow_dq_provider.spec.importers.soda.options import Options, line_and_body, name_of
from airflow_dq_provider.spec.importers.soda.schema_checks import schema_check
from airflow_dq_provider.spec.importers.soda.sql import Sql, any_of, our_name
from airflow_dq_provider.spec.importers.soda.thresholds import ZERO, Bounds, Keys, as_sql
from airflow_dq_provider.spec.importers.soda.variables import Variables
from airflow_dq_provider.spec.nodes import Node

Found = Iterator[Check | Problem]
_COLUMNS = rf"(\(\s*{NAME}(?:\s*,\s*{NAME})*\s*\)|{NAME})"
_REFERENCE = re.compile(rf"values in\s+{_COLUMNS}\s+must (not )?exist in\s+({NAME})\s+{_COLUMNS}")
_SAME_COUNT = re.compile(rf"row_count same as\s+({NAME})(?:\s+\[({NAME})\])?(?:\s+in\s+({NAME}))?")
_OLD_FRESHNESS = re.compile(rf"freshness using\s+({NAME})(?:\s+with\s+({NAME}))?")


@dataclass(frozen=True)
class Section:
    """What the checks under one heading share."""

    variables: Variables
    table: str | None
    """As it is written. The section ``checks`` has none."""
    filter_name: str | None = None
    filters: Mapping[tuple[str, str], Options] = field(default_factory=dict)
    """The file's ``filter`` sections, by table and name."""
    column_rules: ColumnRules = field(default_factory=dict)
    scope: str = ""
    """What tells these checks from the same ones on the same table under another heading."""

    @property
    def sql(self) -> Sql:
        return Sql(self.variables.context.platform)

    def rows(self, query: str = "") -> Rows:
        """Return the section's rows. A query that stands under no table belongs to the first one that it reads."""
        if table := self.table or (query and self.sql.first_table(query)):
            return self.rows_of(table, self.filter_name)
        raise NotSupportedError("it names no table. Move it under 'checks for TABLE'.")

    def rows_of(self, table: str, filter_name: str | None = None) -> Rows:
        rows = Rows(self.variables.context.entity(our_name(table)), self.sql)
        if filter_name is None:
            return rows
        if (declared := self.filters.get((table, filter_name))) is None or "where" not in declared:
            raise NotSupportedError(f"this file has no 'filter {table} [{filter_name}]' with a 'where'. Add one.")
        return rows.where(declared.sql("where"))


def read_checks(items: list[Node], section: Section) -> Found:
    attributes: Keys = {}
    for item in items:
        line, body = line_and_body(item)
        if not line:
            yield unsupported(item.location, str(item), "Soda expects a check here, such as 'row_count > 0'.")
        elif line == "attributes" and body and isinstance(body.value, dict):
            attributes = python_value(body)
        else:
            for one in attempt(item.location, name_of(line, body), partial(_check, item, section)):
                if attributes and isinstance(one, Check):
                    one.keys["meta"] = {"attributes": one.keys.get("meta", {}).get("attributes", {}) | attributes}
                yield one


def _check(item: Node, section: Section) -> Found:
    line, body = line_and_body(item)
    if isinstance(item.value, dict) and len(item.value) > 1:
        stray = list(item.value.values())[1][0]
        message = f"{stray} is not under its check, so Soda does not apply it. Indent it further."
        if body is None or body.is_null:
            raise NotSupportedError(message, stray.location)
        yield warning(stray.location, message)
    options = Options.of(body, line, section.variables)
    if line.split()[:2] == ["group", "by"]:
        yield from _group_checks(options, section)
        return
    subject = line
    if (keys := _other_check(line, options, section, item.location)) is None:
        modern = _OLD_FRESHNESS.sub(lambda found: f"freshness({', '.join(filter(None, found.groups()))})", line)
        parsed = MetricLine.parse(modern, options, item.location)
        rows = section.rows(user_query(parsed, options))
        subject, keys = parsed.subject, metric_check(parsed, options, rows, section.column_rules)
        yield from metric_warnings(parsed, options, item.location)
        counts_invalid = parsed.metric in ("invalid_count", "invalid_percent") and parsed.arguments
        if counts_invalid and not validity_of(parsed, options, rows, section.column_rules).has_rules:
            yield warning(item.location, f"{subject} has no rule, so it is always 0. Add one, such as 'valid values'.")
    yield Check(item.location, labels(line, subject, section.scope, options) | keys)


def _other_check(line: str, options: Options, section: Section, location: Location) -> Keys | None:
    """Return the assertion of any line but a metric's."""
    if line == "schema":
        options.allow((*COMMON_OPTIONS, "fail", "warn"))
        return schema_check(options, section.rows().entity)
    if line == "failed rows":
        return _failed_rows(options, section)
    if line == "group evolution":
        raise NotSupportedError(
            "it has no counterpart. Write a volume assertion with 'group_by' and 'expected_groups'."
        )
    if not line.startswith(("values in", "row_count same as")):
        return None
    options.allow(COMMON_OPTIONS)
    line = section.variables.fill(line, location)
    if found := _REFERENCE.fullmatch(line):
        return _reference(found, section)
    if found := _SAME_COUNT.fullmatch(line):
        against = section.rows_of(found[1], found[2]).keys | ({"conn": found[3]} if found[3] else {})
        return {"type": "comparison", **section.rows().keys, "metric": "row_count", "against": against}
    example = "values in (a) must exist in other (b)" if line.startswith("values") else "row_count same as other"
    raise NotSupportedError(f"Soda cannot read this line. Write it as '{example}'.")


def _failed_rows(options: Options, section: Section) -> Keys:
    options.allow((*COMMON_OPTIONS, "fail", "warn", "fail condition", "fail query"))
    bounds = alert_bounds(options)
    bounds = bounds if bounds.fail or bounds.warn else Bounds(ZERO)
    if condition := options.sql("fail condition"):
        return section.rows().meeting(condition, bounds)
    if query := options.sql("fail query"):
        return section.rows(query).rows_query(query, bounds)
    raise NotSupportedError("it needs 'fail condition' or 'fail query'. Add one.")


def _reference(line: re.Match[str], section: Section) -> Keys:
    rows, other = section.rows(), section.rows_of(line[3]).entity
    ours, theirs = re.findall(NAME, line[1]), re.findall(NAME, line[4])
    if len(ours) != len(theirs):
        raise NotSupportedError("the columns are paired in order, so give as many on each side.")
    if line[2]:
        pairs = " AND ".join(f"ours.{own} = theirs.{its}" for own, its in zip(ours, theirs, strict=True))
        query = f"SELECT ours.* FROM dq_table AS ours JOIN {section.sql.table(other)} AS theirs ON {pairs}"
        return {"type": "sql", **rows.keys, "failing_rows": query}
    fields = [[our_name(name) for name in names] if names[1:] else our_name(names[0]) for names in (ours, theirs)]
    keys: Keys = {"field": fields[0], "condition": {"type": "references", "entity": other, "field": fields[1]}}
    if ours[1:]:  # A row that has only some of its columns matches nothing, and so fails.
        rows, keys = rows.where(any_of(f"{name} IS NOT NULL" for name in ours)), keys | {"exclude_nulls": False}
    return {"type": "field", **rows.keys, **keys}


def _group_checks(options: Options, section: Section) -> Found:
    """Yield an assertion for each check of a ``group by``. Its value is the number of groups that fail."""
    options.allow((*COMMON_OPTIONS, "query", "fields", "checks", "group_limit", "group_name"))
    for key in ("query", "fields", "checks"):
        options.require(key)
    section = replace(
        section, scope=", ".join(filter(None, (section.scope, "by " + " ".join(options.texts("fields")))))
    )
    for item in options.items("checks"):
        translate = partial(_group_check, item, options.sql("query"), section)
        yield from attempt(item.location, name_of(*line_and_body(item)), translate)


def _group_check(item: Node, query: str, section: Section) -> Found:
    line, body = line_and_body(item)
    options = Options.of(body, line, section.variables)
    options.allow((*COMMON_OPTIONS, "fail", "warn"))
    parsed = MetricLine.parse(line, options, item.location)
    if parsed.change or parsed.is_anomaly:
        raise NotSupportedError("a query's groups have no history. Write a metric of the table with 'group_by'.")
    bounds, rows = parsed.bounds(options), section.rows(query)
    for level, condition, limit in (("", bounds.fail, Bounds(ZERO)), ("warn", bounds.warn, Bounds(warn=ZERO))):
        if condition:
            failing = (
                f"SELECT * FROM {rows.sql.subquery(query)} AS measured WHERE NOT ({as_sql(condition, parsed.metric)})"
            )
            keys = labels(line, f"{parsed.subject} {level}".strip(), section.scope, options)
            keys["name"] += " (warn)" if level and bounds.fail else ""
            yield Check(item.location, keys | rows.rows_query(failing, limit))
