"""``quarantine``: writes each row of one table to either of two outputs."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from airflow_dq_provider.adapters.base import Adapter
from airflow_dq_provider.adapters.connections import Connections
from airflow_dq_provider.adapters.writers.split import Role
from airflow_dq_provider.checks.partition import Partition
from airflow_dq_provider.metrics.binding import BoundAssertion
from airflow_dq_provider.model.assertion import Assertion
from airflow_dq_provider.model.entity import Entity
from airflow_dq_provider.model.errors import invalid, raise_on_errors
from airflow_dq_provider.model.names import ObjectName
from airflow_dq_provider.model.platforms import PLATFORMS
from airflow_dq_provider.model.problems import Problem, warning
from airflow_dq_provider.model.project import Project
from airflow_dq_provider.model.values import counted, utc_now
from airflow_dq_provider.quarantine.conditions import (
    bind_conditions,
    row_conditions,
    split_of,
    unknown_columns,
    why_not_applied,
)
from airflow_dq_provider.quarantine.outputs import file_outputs, table_outputs
from airflow_dq_provider.sql.parsing import parse_filter

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class QuarantineOptions:
    good: str
    bad: str
    partition: str | None = None
    now: datetime | None = None
    folder: Path = Path()
    """What the path of an output file is relative to."""


@dataclass(frozen=True)
class QuarantineResult:
    source: Entity
    good: int
    bad: int
    good_output: str
    bad_output: str
    partition: str | None
    assertions: Sequence[Assertion]
    """All that were selected, applied or not."""
    problems: Sequence[Problem]

    def to_json(self) -> dict[str, Any]:
        reasons = [({"id": one.id, "name": one.name}, why_not_applied(one)) for one in self.assertions]
        return {
            "table": str(self.source.table),
            **{name: getattr(self, name) for name in ("good", "bad", "good_output", "bad_output", "partition")},
            "applied": [names for names, reason in reasons if not reason],
            "not_applied": [{**names, "reason": reason} for names, reason in reasons if reason],
        }

    def lines(self) -> list[str]:
        skipped = [f"Not applied: '{one.name}', as {why}." for one in self.assertions if (why := why_not_applied(one))]
        rows, conditions = counted(self.good + self.bad, "row"), len(self.assertions) - len(skipped)
        where = f" where {self.partition}" if self.partition else ""
        return [
            f"Split {rows} of {self.source.table}{where} by {counted(conditions, 'row condition')}.",
            f"{counted(self.good, 'good row')} in {self.good_output}",
            f"{counted(self.bad, 'bad row')} in {self.bad_output}",
            *skipped,
        ]


def quarantine(project: Project, connections: Connections, options: QuarantineOptions) -> QuarantineResult:
    """Raises before anything is written, unless every row condition can be evaluated and both outputs are ours."""
    source = _only_table(project.assertions, connections)
    conditions = row_conditions(project.assertions, source.label)
    partition = Partition(options.partition, conditions)
    adapter = connections.adapter(source.platform, source.conn)
    bound = bind_conditions(conditions, adapter)
    table = bound[0].table
    split = split_of(bound, options.now or utc_now(), _predicate(partition, bound[0]))
    noticed = [*project.warnings, *(warning(None, note) for note in table.warnings), *partition.warnings(bound)]
    noticed += _missed_by_select(project, source, table.name, adapter)
    problems = raise_on_errors(noticed, strict=project.strict)
    names: dict[Role, str] = {"bad": options.bad, "good": options.good}
    log.info("Splitting %s", source.label)
    if file := adapter.find_file(source.table):
        files = file_outputs(names, file, options.folder)
        (bad, good), written = (one.label for one in files), adapter.write_files(split, files)
    else:
        tables = table_outputs(names, table.name, bound[0].dialect)
        (bad, good), written = (one.label for one in tables), adapter.write_tables(split, tables)
    problems += tuple(warning(None, message) for message in written.warnings)
    return QuarantineResult(source, written.good, written.bad, good, bad, partition.text, project.assertions, problems)


def _only_table(assertions: Sequence[Assertion], connections: Connections) -> Entity:
    """Return the table that all the assertions are on. They may spell it differently, as orders and main.orders."""
    entities = {(one.entity.platform, one.entity.conn, one.entity.table): one.entity for one in assertions}
    if not entities:
        raise invalid(None, "no enabled assertion is selected, so nothing says which rows are bad.")
    source, *others = entities.values()
    if source.platform not in PLATFORMS:
        raise invalid(None, f"{source.label} is on {source.platform}, which is not one of {', '.join(PLATFORMS)}.")
    if others and all(_may_be_same(source, one) for one in others):
        catalog = connections.adapter(source.platform, source.conn).catalog(one.table for one in entities.values())
        stored = {one.table: found.name for one in entities.values() if (found := catalog.table(one.table))}
        others = [one for one in others if stored.get(one.table) != stored.get(source.table)]
    if others:
        other_label = next((one for one in others if not _may_be_same(source, one)), others[0]).label
        raise invalid(
            None,
            f"quarantine splits one table, and the selected assertions are on both {source.label} and {other_label}. "
            "Choose one with --select (select= in Airflow).",
        )
    return source


def _may_be_same(one: Entity, other: Entity) -> bool:
    return (one.platform, one.conn, one.key.parts[-1]) == (other.platform, other.conn, other.key.parts[-1])


def _missed_by_select(project: Project, source: Entity, table: ObjectName, adapter: Adapter) -> Iterator[Problem]:
    """Yield a warning for each row condition on the source that was left out because it spells the name otherwise."""
    spellings = {one.entity.key for one in project.selected}
    conditions = (one for one in project.loaded if one.enabled and not why_not_applied(one))
    if missed := [one for one in conditions if one.entity.key not in spellings and _may_be_same(source, one.entity)]:
        catalog = adapter.catalog(one.entity.table for one in missed)
        for one in missed:
            if (found := catalog.table(one.entity.table)) and found.name == table:
                yield warning(
                    one.at("entity"),
                    f"'{one.name}' is not selected, so rows that break it count as good. It calls the same table "
                    f"{one.entity.label}. To apply it too, select {one.entity.table.name}.",
                )


def _predicate(partition: Partition, bound: BoundAssertion) -> str | None:
    """Return the partition as SQL. It must choose the same rows in the outputs, where they are deleted."""
    if partition.text is None:
        return None
    fragment = parse_filter(partition.text, bound.dialect.platform.name)
    if reason := "a subquery" if fragment.has_query else fragment.volatile:
        message = f"partition uses {reason}, so it could choose other rows to replace than it chose to read."
        raise invalid(None, f"{message} Write the value out, as in day = '2024-03-10'.")
    if unknown := unknown_columns(fragment, bound):
        raise invalid(None, f"partition names '{unknown[0]}', which is not a column of {bound.assertion.entity.label}.")
    return partition.predicate(bound)
