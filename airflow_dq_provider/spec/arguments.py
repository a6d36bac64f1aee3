"""Reads a freshness assertion from a sensor's or a trigger's arguments, by the same rules as an entry in a file."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from airflow_dq_provider.model.errors import raise_on_errors
from airflow_dq_provider.model.platforms import OPERATIONS
from airflow_dq_provider.model.problems import Location, Problem, strict_errors
from airflow_dq_provider.model.project import Project
from airflow_dq_provider.spec.entries import EntryReader
from airflow_dq_provider.spec.freshness import GIVEN_WINDOW
from airflow_dq_provider.spec.given_files import unread_file_problems
from airflow_dq_provider.spec.nodes import node_of
from airflow_dq_provider.spec.settings import Options, configure
from airflow_dq_provider.spec.wildcards import TableFinder, expand


def project_of(
    entity: Any,
    keys: Mapping[str, Any],
    reader: str,
    options: Options | None = None,
    *,
    given_window: bool = False,
    find: TableFinder | None = None,
) -> Project:
    """Return a project with one freshness assertion for each entity.

    ``reader`` is mixed into each id, so that it never equals the id of an assertion in the files.
    """
    problems: list[Problem] = []
    options = options or Options()
    configuration = configure(None, options, problems)
    entry = {
        **{key: value for key, value in keys.items() if value is not None},
        "type": "freshness",
        "id_raw": reader,
        "schedule": {"type": "manual"},
        "for_each": {"entity": [entity] if isinstance(entity, str) else entity},
    }
    extra = {GIVEN_WINDOW: True} if given_window else {}

    entries = EntryReader(configuration.settings, configuration.renames, {}, problems, extra)
    read = list(entries.read(node_of(entry, Location("arguments"))))
    if find and entries.wildcards and all(problem.level == "warning" for problem in problems):
        read, unlisted = expand(read, entries.wildcards, find, configuration.settings, problems)
        for error in unlisted.values():
            raise error
    assertions = tuple({assertion.id: assertion for assertion in read}.values())
    problems += unread_file_problems(configuration, assertions) if assertions else ()
    problems += strict_errors(problems) if options.strict else ()  # It goes by the positions, which are dropped next.
    warnings = raise_on_errors(replace(problem, location=None) for problem in problems)
    return Project(configuration.settings, assertions, assertions, "it has no files", warnings, strict=options.strict)


def urn_of(entity: str, platform: str | None) -> str:
    """Return an entity's dataset URN. A URN is unchanged, and a table's name is lower-cased and placed in PROD."""
    keys = {"platform": platform, "source_type": OPERATIONS, "since_last_check": True}
    return project_of([entity], keys, "").loaded[0].entity.urn
