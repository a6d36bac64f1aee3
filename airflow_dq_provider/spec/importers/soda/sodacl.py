"""The sections of SodaCL files."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from airflow_dq_provider.model.patterns import matches
from airflow_dq_provider.model.problems import Problem, suggest, warning
from airflow_dq_provider.spec.importers.base import Check, Context, NotSupportedError, attempt
from airflow_dq_provider.spec.importers.soda.checks import Found, Section, read_checks
from airflow_dq_provider.spec.importers.soda.identity import numbered
from airflow_dq_provider.spec.importers.soda.metric_checks import NAME, RULES, SAMPLING, read_rule
from airflow_dq_provider.spec.importers.soda.options import Options
from airflow_dq_provider.spec.importers.soda.sql import our_name
from airflow_dq_provider.spec.importers.soda.variables import PatternVariables, Variables
from airflow_dq_provider.spec.nodes import Members, Node, node_of

_CHECKS = re.compile(rf"checks(?:\s+for\s+({NAME})(?:\s*\[({NAME})\])?)?\s*")
_FILTER = re.compile(rf"filter\s+({NAME})\s*\[({NAME})\]\s*")
_CONFIGURATIONS = re.compile(rf"configurations for\s+({NAME})\s*")
_FOR_EACH = re.compile(rf"for each (?:dataset|table)\s+({NAME})\s*")
_MONITORING = "automated monitoring"
_MONITORED = ["anomaly detection for row_count", {"schema": {"warn": {"when schema changes": "any"}}}]
_CONNECTIONS = ("data_source ", "soda_cloud")
_FOR_SODA_CLOUD = ("discover datasets", "discover tables", "profile columns", "sample datasets", "sample tables")
_HEADINGS = ("checks for TABLE", "filter TABLE [NAME]", "configurations for TABLE", "for each dataset D", "variables")


def read_sodacl(documents: Sequence[Members], context: Context) -> Found:
    """Read the files as one scan: variables and configurations hold for all of them, and a filter for its own."""
    scan = _Scan(Variables(context))
    files = [Options(members, scan.variables) for members in documents]
    for read in (scan.read_variables, scan.read_configurations):
        for file in files:
            yield from _each_section(file, read)
    for file in files:
        scan.filters = {}
        yield from _each_section(file, scan.read_filter)
        yield from _each_section(file, scan.read_checks)


def _each_section(file: Options, read: Callable[[Options, str], Found]) -> Found:
    for heading in file.members:
        yield from attempt(file.at(heading), heading, partial(read, file, heading))


class _Scan:
    """Each ``read_`` method reads the sections of one kind, and passes over the others."""

    def __init__(self, variables: Variables) -> None:
        self.variables = variables
        self.filters: dict[tuple[str, str], Options] = {}
        self._column_rules: dict[str, dict[str, dict[str, Any]]] = {}
        self._aliases: Counter[str] = Counter()

    def read_variables(self, file: Options, heading: str) -> Found:
        if heading == "variables":
            declared = file.inside(heading)
            for name in declared.members:
                yield from attempt(declared.at(name), name, partial(self._declare, declared, name))

    def _declare(self, declared: Options, name: str) -> list[Problem]:
        declared.require(name)
        self.variables.declare(name, declared.written(name), declared.at(name))
        return []

    def read_configurations(self, file: Options, heading: str) -> Found:
        if found := _CONFIGURATIONS.fullmatch(heading):
            table, rules = self.variables.fill(found[1], file.at(heading)), file.inside(heading)
            for key in (key for key in rules.members if key not in SAMPLING):
                yield from attempt(rules.at(key), key, partial(self._configure, table, rules, key))

    def _configure(self, table: str, rules: Options, key: str) -> Iterator[Problem]:
        rule, _, column = (part.strip() for part in key.partition(" for "))
        if rule not in RULES or not column:
            raise NotSupportedError(
                f"Soda expects a rule and a column, as in 'valid min for id'.{suggest(rule, RULES)}"
            )
        if rule.startswith("invalid"):
            yield warning(rules.at(key), f"Soda ignores '{rule}' among configurations. Put it under the check.")
        else:
            self._column_rules.setdefault(table, {}).setdefault(column, {})[rule] = read_rule(rule, rules, key)

    def read_filter(self, file: Options, heading: str) -> Found:
        if found := _FILTER.fullmatch(heading):
            table, name = (self.variables.fill(part, file.at(heading)) for part in found.groups())
            self.filters[table, name] = file.inside(heading)
        yield from ()

    def read_checks(self, file: Options, heading: str) -> Found:
        if found := _CHECKS.fullmatch(heading):
            table, name = (part and self.variables.fill(part, file.at(heading)) for part in found.groups())
            file.require(heading)
            section = replace(self._section(table), filter_name=name, scope=f"[{found[2]}]" if name else "")
            yield from read_checks(file.items(heading), section)
        elif found := _FOR_EACH.fullmatch(heading):
            body = file.inside(heading)
            body.require("checks")
            yield from self._for_each(body, body.items("checks"), found[1])
        elif heading == _MONITORING:
            yield from self._for_each(file.inside(heading), [node_of(one, file.at(heading)) for one in _MONITORED], "")
        elif heading.startswith(_FOR_SODA_CLOUD):
            yield warning(
                file.at(heading), f"'{heading}' holds no checks, and is passed over. 'collect' profiles tables."
            )
        elif heading.startswith("reconciliation"):
            raise NotSupportedError("reconciliations are not read. Write an assertion of 'type: comparison'.")
        elif heading.startswith("for each column"):
            raise NotSupportedError("Soda does not run these. Write an assertion with 'for_each: {field: [...]}'.")
        elif not _is_read_elsewhere(heading):
            raise NotSupportedError(f"Soda has no such section.{suggest(heading, _HEADINGS)}")

    def _section(self, table: str | None) -> Section:
        return Section(
            self.variables, table, filters=self.filters, column_rules=self._column_rules.get(table or "", {})
        )

    def _for_each(self, body: Options, checks: list[Node], alias: str) -> Found:
        self._aliases[alias] += 1
        scope = f"for each dataset {alias}".strip() + (f" #{self._aliases[alias]}" if self._aliases[alias] > 1 else "")
        included, excluded = _patterns(body)
        # A table that is named, or that has configurations of its own, is written out and so leaves the patterns.
        known = dict.fromkeys([*(one for one in included if "*" not in one), *self._column_rules])
        named = [table for table in known if _fits(table, included) and not _fits(table, excluded)]
        for table in named:
            section = replace(self._section(table), variables=self.variables.including(alias, table))
            yield from read_checks(checks, replace(section, scope=f"{scope}, by name"))
        patterns = [one for one in included if "*" in one and not _fits(one, excluded)]
        found: list[Check | Problem] = []
        for pattern in patterns:
            section = replace(self._section(pattern), variables=PatternVariables(self.variables, alias, pattern))
            yield from (found := list(numbered(read_checks(checks, replace(section, scope=scope)))))
        for other in (one for one in (*excluded, *named) if "*" in one or _fits(one, patterns)):
            keys = {"entity": self.variables.context.entity(our_name(other)), "enabled": False}
            yield from (one._replace(keys=one.keys | keys) for one in found if isinstance(one, Check))


def _fits(table: str, patterns: Sequence[str]) -> bool:
    return any(matches(pattern, table) for pattern in patterns)


def _is_read_elsewhere(heading: str) -> bool:
    known = heading == "variables" or _FILTER.fullmatch(heading) or _CONFIGURATIONS.fullmatch(heading)
    return bool(known) or heading.startswith(_CONNECTIONS)


def _patterns(body: Options) -> tuple[list[str], list[str]]:
    """Return the tables to include and those to exclude, with our wildcard in place of Soda's."""
    key = "tables" if "tables" in body else "datasets"
    body.require(key)
    included: list[str] = []
    excluded: list[str] = []
    for written in body.texts(key):
        tables = excluded if written.startswith("exclude ") else included
        # A part before the table names Soda's data source, which here is the run's connection.
        name = re.sub(r"^(in|ex)clude ", "", written).strip().rpartition(".")[2]
        tables.append(name.replace("%", "*"))
    return list(dict.fromkeys(included or ["*"])), list(dict.fromkeys(excluded))
