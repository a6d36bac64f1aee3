"""Finds which tables a project checks, and ranks the others by how much they are used."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, NamedTuple

from airflow_dq_provider.adapters.snowflake import SnowflakeAdapter
from airflow_dq_provider.collect.inventory import read_inventory
from airflow_dq_provider.collect.objects import Json
from airflow_dq_provider.collect.reader import Reader
from airflow_dq_provider.collect.request import NameParts
from airflow_dq_provider.collect.usage import read_usage
from airflow_dq_provider.history.tables import NAMES as HISTORY_NAMES
from airflow_dq_provider.model.errors import invalid
from airflow_dq_provider.model.problems import Problem
from airflow_dq_provider.model.project import Project
from airflow_dq_provider.model.values import utc_now
from airflow_dq_provider.spec.collected import TableNames, object_name


class TableCoverage(NamedTuple):
    """A table and how many assertions it has. ``queries`` is None where usage is not known."""

    name: str
    kind: str
    assertions: int
    queries: int | None
    rows: int | None


@dataclass(frozen=True)
class Coverage:
    """The tables with and without assertions. Each list has the most queried first, and then the largest."""

    checked: list[TableCoverage]
    unchecked: list[TableCoverage]


def read_tables(
    warehouse: SnowflakeAdapter, project: Project, targets: Sequence[NameParts], lookback: timedelta
) -> tuple[list[Json], list[Problem]]:
    """Return the tables in a collected file's form. Without targets, those of the databases that the project checks."""
    on_snowflake = (assertion.entity for assertion in project.loaded if assertion.entity.can_have_dmfs)
    targets = targets or sorted({(entity.table.database,) for entity in on_snowflake})
    if not targets:
        raise invalid(None, "the files name no Snowflake table, so there is nowhere to look. Pass --in DATABASE.")
    reader = Reader(warehouse)
    tables = read_inventory(reader, targets, keys=False).tables
    usage = read_usage(reader, tables, utc_now() - lookback) or {}
    entries = [{"name": str(n), "kind": t.kind, "rows": t.rows, "usage": usage.get(n)} for n, t in tables.items()]
    return entries, reader.warnings()


def measure_coverage(project: Project, tables: Sequence[Mapping[str, Any]], targets: Sequence[NameParts]) -> Coverage:
    """Split the tables into those that have a selected, enabled assertion and those that have none."""
    names = TableNames(table["name"] for table in tables)
    counts = Counter(names.pick(a.entity.table) for a in project.assertions if a.entity.can_have_dmfs)
    schema = project.settings.dmf_schema
    found = []
    for table in tables:
        name = object_name(table["name"])
        if name is None or (schema and name in map(schema.object, HISTORY_NAMES)):
            continue
        if not targets or any(all(p.pick([own]) for p, own in zip(t, name, strict=False)) for t in targets):
            queries = (table.get("usage") or {}).get("queries")
            found.append(TableCoverage(table["name"], table["kind"], counts[name], queries, table.get("rows")))
    if not found:
        raise invalid(None, "there are no tables to look at, or this role may see none. Check --in and the role.")
    found.sort(key=lambda table: (-(table.queries or 0), -(table.rows or 0), table.name))
    return Coverage([table for table in found if table.assertions], [table for table in found if not table.assertions])
