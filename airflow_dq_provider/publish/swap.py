"""The swap: the one statement that publishes staged data, so that readers see all of it or none."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass

from airflow_dq_provider.adapters.snowflake import SnowflakeAdapter
from airflow_dq_provider.dmf.deploy.associations import Association, read_schedule
from airflow_dq_provider.model.errors import InvalidInputError, StatementError
from airflow_dq_provider.model.problems import Problem
from airflow_dq_provider.model.tables import Table
from airflow_dq_provider.publish.dmfs import attached_to, can_be_restored
from airflow_dq_provider.publish.governance import Governance, read_governance
from airflow_dq_provider.publish.records import hash_columns
from airflow_dq_provider.publish.stages import Column, Stage, describe
from airflow_dq_provider.publish.targets import TargetState
from airflow_dq_provider.sql import quoting
from airflow_dq_provider.sql.definitions import hash_query

_SIZED = re.compile(r"(\w+)\((\d+)(.*)", re.DOTALL)


@dataclass(frozen=True, slots=True)
class Swap:
    statement: str | None
    """None for a view that is already as it should be."""
    creates: bool = False
    """It creates or replaces the object, rather than overwriting its rows."""
    dmfs: tuple[str, ...] = ()
    """Hashes of the assertions whose DMFs the statement discards."""
    dmf_schedule: str = ""


def plan_swap(target: TargetState, stage: Stage, warehouse: SnowflakeAdapter, role: str, owner: str) -> Swap:
    """Return the statement that publishes the stage. Raise if it would lose a policy, tag, DMF or the owner."""
    publication, table = target.publication, target.table
    query = publication.sql if publication.kind == "view" else f"SELECT * FROM {stage.name}"
    if table is None:
        # Without OR REPLACE, an object created meanwhile is safe. Without COPY GRANTS, future grants apply.
        return Swap(f"CREATE {publication.kind.upper()} {target.name} AS\n{query}", creates=True)
    same_query = target.snapshot and target.snapshot.query_hash == hash_query(query)
    if same_query and hash_columns(table.columns) == hash_columns(stage.types):
        return Swap(None)
    present = present_columns(warehouse, table)
    if publication.kind == "table" and _fits(present, stage.columns):
        return Swap(f"INSERT OVERWRITE INTO {table.name} ({', '.join(map(quoting.quoted, present))})\n{query}")
    governance, associations = read_governance(warehouse, table, stage.columns), attached_to(warehouse, table, owner)
    losses = [
        *governance.losses,
        *(_describe_loss(association) for association in associations if not can_be_restored(association)),
        *([f"its owner, {table.owner}. Publish with that role"] if table.owner != role else []),
    ]
    if losses:
        why = "has a new definition" if publication.kind == "view" else "gets other columns"
        raise InvalidInputError(
            Problem(publication.location, f"{table.name} {why}, so it has to be replaced, and would lose {loss}.")
            for loss in losses
        )
    return Swap(
        f"{create_or_replace(warehouse, table, present, stage.columns, governance)}\nAS\n{query}",
        creates=True,
        dmfs=tuple(sorted({tag.assertion for association in associations for tag in association.tags})),
        dmf_schedule=read_schedule(warehouse, table.name) if associations else "",
    )


def _describe_loss(association: Association) -> str:
    if association.from_schema or association.made_by_us:
        return f"someone else's expectation on {association.target}. Ask its owner to drop it first"
    return f"someone else's DMF {association.target}. Ask its owner to detach it first"


def present_columns(warehouse: SnowflakeAdapter, table: Table) -> dict[str, Column]:
    try:
        return describe(warehouse, table.kind.value, table.name)
    except StatementError as error:
        # A view that its sources have broken cannot be described, and is just what needs replacing.
        if table.kind.is_view and not error.retryable:
            return {}
        raise


def _fits(present: Mapping[str, Column], staged: Mapping[str, Column]) -> bool:
    """Whether the present columns are the staged ones, or only wider, so that no checked value is rounded or cut."""

    def holds(present_type: str, staged_type: str) -> bool:
        room, need = _SIZED.match(present_type), _SIZED.match(staged_type)
        if not room or not need:
            return present_type == staged_type
        return room.group(1, 3) == need.group(1, 3) and int(room[2]) >= int(need[2])

    return list(present) == list(staged) and all(holds(present[name].type, staged[name].type) for name in present)


def create_or_replace(
    warehouse: SnowflakeAdapter,
    table: Table,
    present: Mapping[str, Column],
    staged: Mapping[str, Column],
    governance: Governance,
) -> str:
    """Return the statement up to its AS, with the staged columns and all that the present object can pass on."""
    views = quoting.qualified(table.name.database, "INFORMATION_SCHEMA")
    (properties,) = warehouse.query(
        f"SELECT T.IS_TRANSIENT, T.CLUSTERING_KEY, T.COMMENT, V.IS_SECURE FROM {views}.TABLES AS T\n"
        f"LEFT JOIN {views}.VIEWS AS V ON V.TABLE_SCHEMA = T.TABLE_SCHEMA AND V.TABLE_NAME = T.TABLE_NAME\n"
        f"WHERE T.TABLE_SCHEMA = {quoting.text(table.name.schema)} AND T.TABLE_NAME = {quoting.text(table.name.name)}"
    )
    is_view, lines = table.kind.is_view, []
    for name, column in staged.items():
        before = present.get(name, Column("", nullable=True, comment=None))
        typed = [] if is_view else [column.type, *([] if before.nullable else ["NOT NULL"])]
        comment = [f"COMMENT {quoting.text(before.comment)}"] if before.comment else []
        lines.append(" ".join([quoting.quoted(name), *typed, *governance.on_columns.get(name, ()), *comment]))
    options = [
        *(
            [f"CLUSTER BY {properties['CLUSTERING_KEY'].removeprefix('LINEAR')}"]
            if properties["CLUSTERING_KEY"]
            else []
        ),
        "COPY GRANTS",
        *([f"COMMENT = {quoting.text(properties['COMMENT'])}"] if properties["COMMENT"] else []),
    ]
    modifier = next((f"{word} " for word in ("SECURE", "TRANSIENT") if properties[f"IS_{word}"] == "YES"), "")
    head = f"CREATE OR REPLACE {modifier}{table.kind.value.upper()} {table.name} (\n  " + ",\n  ".join(lines) + "\n)"
    return "\n".join([head, *governance.on_object, *options] if is_view else [head, *options, *governance.on_object])
