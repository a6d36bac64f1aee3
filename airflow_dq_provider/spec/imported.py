"""Turns the entries from an importer into assertions, by the same rules as the entries of our own files."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from importlib import import_module
from typing import Any

from airflow_dq_provider.model.assertion import Assertion
from airflow_dq_provider.model.entity import Dependency, TableKey
from airflow_dq_provider.model.errors import InvalidInputError
from airflow_dq_provider.model.names import TableRef, split_name
from airflow_dq_provider.model.problems import Problem, UnsupportedCheck
from airflow_dq_provider.spec.entries import EntryReader
from airflow_dq_provider.spec.importers.base import Check, Context, MadeFrom, refused
from airflow_dq_provider.spec.includes import Include
from airflow_dq_provider.spec.nodes import Members, Node, node_of
from airflow_dq_provider.spec.project_files import check_exists

INHERITED_DEFAULTS = frozenset(
    ("conn", "failure_severity_config", "incident", "meta", "owner", "platform", "runbook", "schedule", "tags")
)
"""Any other default of ``dq.yml`` could give a check another verdict than its own tool does."""
HOW_TO_SKIP = Problem(
    None,
    "some checks cannot be carried over. Fix them or, to go on without them, pass --skip-unsupported "
    "(skip_unsupported in dq.yml and in Airflow).",
)


def read_includes(
    includes: Iterable[Include], reader: EntryReader, dependencies: list[Dependency]
) -> Iterator[tuple[Assertion, Mapping[str, Any]]]:
    """Yield each assertion with the entry that it was made from. The rest is a dependency or a problem."""
    inherited = {key: pair for key, pair in reader.defaults.items() if key in INHERITED_DEFAULTS}
    if "schedule" in inherited and "timezone" in reader.defaults:
        inherited["schedule"] = _with_zone(reader.defaults)
    own = replace(reader, defaults=inherited, rules=None, problems=[])
    known: dict[str, Assertion] = {}
    for include in includes:
        for item in _translated(include, reader):
            if isinstance(item, Check):
                for assertion in _assertions(item, own, known):
                    yield assertion, item.keys
            elif isinstance(item, MadeFrom):
                dependencies.append(_dependency(item, reader))
            else:
                own.problems.append(item)
        reader.problems.extend(map(_skipped, own.problems) if include.skip_unsupported else own.problems)
        if not include.skip_unsupported and any(isinstance(one, UnsupportedCheck) for one in own.problems):
            reader.problems.append(HOW_TO_SKIP)
        own.problems.clear()


def _dependency(made: MadeFrom, reader: EntryReader) -> Dependency:
    tables = (TableRef.of(split_name(name)) for name in (made.table, made.source))
    return Dependency(*(TableKey.of(made.platform, reader.renames.table(table)) for table in tables))


def _with_zone(defaults: Members) -> tuple[Node, Node]:
    """Return the default schedule with the default zone written into it, so that a table keeps one schedule."""
    key, schedule = defaults["schedule"]
    if not isinstance(schedule.value, dict) or "cron" not in schedule.value:
        return key, schedule
    return key, replace(schedule, value={"timezone": defaults["timezone"]} | schedule.value)


def _translated(include: Include, reader: EntryReader) -> Iterator[Check | Problem | MadeFrom]:
    settings = reader.settings
    context = Context(settings.platform, include.default_schema, include.variables, settings.files)
    try:
        check_exists(include.path)
        yield from import_module(f"{__package__}.importers.{include.format}").read(include.path, context)
    except InvalidInputError as error:
        yield from error.problems


def _assertions(check: Check, reader: EntryReader, known: dict[str, Assertion]) -> list[Assertion]:
    """Return a check's assertions. If our language refuses the entry, report the check as unsupported."""
    problems, before, wildcards = reader.problems, len(reader.problems), len(reader.wildcards)
    assertions = list(reader.read(node_of(check.keys, check.location)))
    errors = [problem for problem in problems[before:] if problem.level == "error"]
    errors += [
        Problem(None, f"it has the same id as '{twin.name}' at {twin.location}. Give it a name of its own.")
        for assertion in assertions
        if (twin := known.get(assertion.id))
    ]
    if not errors:
        known.update((assertion.id, assertion) for assertion in assertions)
        return assertions
    if not reader.budget.is_spent:  # That error is about all later checks too, so it may not be skipped.
        problems[before:] = [refused(check.location, check.keys["name"], errors)]
    del reader.wildcards[wildcards:]
    return []


def _skipped(problem: Problem) -> Problem:
    return replace(problem, level="warning") if isinstance(problem, UnsupportedCheck) else problem
