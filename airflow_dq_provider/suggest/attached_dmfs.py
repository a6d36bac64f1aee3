"""Runs ``import``: turns DMFs that were attached by hand into ``type: dmf`` assertions."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Any

from airflow_dq_provider.adapters.snowflake import SnowflakeAdapter
from airflow_dq_provider.collect.inventory import read_inventory
from airflow_dq_provider.collect.reader import Reader
from airflow_dq_provider.collect.request import NameParts
from airflow_dq_provider.dmf.compile.compiler import SYSTEM
from airflow_dq_provider.dmf.compile.naming import ExpectationTag
from airflow_dq_provider.dmf.deploy.associations import Association, read_attached, read_schedule
from airflow_dq_provider.model.names import ObjectName
from airflow_dq_provider.model.platforms import SNOWFLAKE
from airflow_dq_provider.model.problems import warning
from airflow_dq_provider.model.values import describe_duration
from airflow_dq_provider.model.zones import find_zone
from airflow_dq_provider.spec.schedules import ON_CHANGE, as_cron
from airflow_dq_provider.sql.expectation import parse_satisfiable_expectation
from airflow_dq_provider.sql.parsing import SqlRefusedError
from airflow_dq_provider.suggest.draft import Draft, Entry, Section, to_yaml, yaml_name

_HEADING = (
    "Imported from the DMFs that are attached. 'apply' adds an expectation of its own to each, and attaches nothing. "
    "Deleting an assertion later takes that expectation away, and leaves the DMF."
)
_NO_SCHEDULE = "The table's schedule is empty, which suspends its DMFs. Give the table one, and enable this."


def import_dmfs(warehouse: SnowflakeAdapter, targets: Sequence[NameParts]) -> Draft:
    reader = Reader(warehouse)
    tables = read_inventory(reader, targets, keys=False).tables
    attached = read_attached(warehouse, (table.as_table for table in tables.values()), owner="")
    names = [name for name in tables if name in attached]
    schedules = warehouse.map(lambda name: _schedule(read_schedule(warehouse, name)), names)
    sections, warnings = [], []
    for name, schedule in zip(names, schedules, strict=True):
        section = Section(name)
        for _, association in sorted(attached[name].items()):
            if reason := _why_left_out(association, set(tables[name].columns)):
                section.notes.append(f"{association.target} is left out: {reason}")
            else:
                section.entries += _entries(association, schedule, section.notes)
        sections.append(section)
        warnings += [warning(None, f"on {name}, {note}") for note in section.notes]
    if not sections:
        warnings.append(warning(None, "no DMF is attached there, or none that this role may see."))
    return Draft.of(to_yaml(_HEADING, sections), sections, warnings)


def _schedule(parameter: str) -> dict[str, str] | None:
    """Return a table's DATA_METRIC_SCHEDULE as YAML keys. Each entry states it, so that no default changes it."""
    if parameter.strip().upper() == ON_CHANGE:
        return {"type": "on_table_change"}
    if minutes := re.fullmatch(r"\s*(\d+) ?M\w*\s*", parameter, re.IGNORECASE):
        return {"type": "interval", "interval": describe_duration(60 * int(minutes[1]))}
    clock = as_cron(parameter)
    return {"type": "cron", "cron": clock[0], "timezone": find_zone(clock[1]) or clock[1]} if clock else None


def _tag(expectation: str) -> ExpectationTag | None:
    """Parse an expectation's name if any airflow-dq project made it. The project id is its second word."""
    return ExpectationTag.read(expectation, expectation.partition("_")[2].partition("_")[0])


def _why_left_out(association: Association, columns: set[str]) -> str | None:
    function = association.target.function
    tags = [_tag(expectation.name) for expectation in association.expectations]
    reasons = (
        (tags and all(tag and not tag.joined for tag in tags), "an airflow-dq project manages it already."),
        (
            function.database == SYSTEM.database and function.name.startswith("ACCEPTED_VALUES"),
            "Snowflake does not show its predicate. Write a field assertion with a condition instead.",
        ),
        (association.grouped, "it gives a result for each group, and 'type: dmf' can judge only a single result."),
        (
            not columns.issuperset(association.target.columns),
            "it takes a second table, or a column that is gone. For a foreign key, write a 'references' condition.",
        ),
    )
    return next((reason for applies, reason in reasons if applies), None)


def _function(name: ObjectName) -> str:
    return yaml_name(SNOWFLAKE, name.name) if name[:2] == SYSTEM else yaml_name(SNOWFLAKE, *name)


def _entries(association: Association, schedule: dict[str, str] | None, notes: list[str]) -> Iterator[Entry]:
    target = association.target
    fields = [yaml_name(SNOWFLAKE, column) for column in target.columns]

    def keys(name: str, expression: str) -> dict[str, Any]:
        own = {"name": name, "type": "dmf", "function": _function(target.function), "fields": fields}
        return {key: value for key, value in (own | {"expectation": expression, "schedule": schedule}).items() if value}

    remarks = [
        association.filter and f"Snowflake measures it where {association.filter}. 'check' would read every row.",
        association.suspended_for and f"It is suspended ({association.suspended_for}), and so gives no results.",
    ]
    remark = "".join(f" {one}" for one in remarks if one)
    own = [expectation for expectation in association.expectations if not _tag(expectation.name)]
    for expectation in own:
        try:
            parse_satisfiable_expectation(expectation.expression)
        except SqlRefusedError as error:
            notes.append(f"the expectation {expectation.name} of {target} is left out: it {error}.")
        else:
            label = expectation.name.lower().replace("_", " ").strip() or str(target)
            entry = Entry(
                f"The expectation {expectation.name} of {target}.{remark}", keys(label, expectation.expression)
            )
            yield entry if schedule else entry.disabled(_NO_SCHEDULE)
    if not own:
        draft = keys(str(target).lower(), "VALUE > 0" if target.function.name == "ROW_COUNT" else "VALUE = 0")
        yield Entry(f"{target} has no expectation.{remark}", draft).disabled("Correct this guess, and enable it.")
