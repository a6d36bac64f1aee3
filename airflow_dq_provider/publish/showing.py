"""The one statement that shows staged data to readers. Snowflake runs all of it or none."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass

from airflow_dq_provider.adapters.snowflake import SnowflakeAdapter
from airflow_dq_provider.dmf.deploy.associations import read_schedule
from airflow_dq_provider.model.errors import InvalidInputError, StatementError
from airflow_dq_provider.model.problems import Problem
from airflow_dq_provider.model.tables import Table
from airflow_dq_provider.publish.carrying import Carried, carry
from airflow_dq_provider.publish.dmfs import attached_to
from airflow_dq_provider.publish.records import layout
from airflow_dq_provider.publish.stages import Column, Stage, describe
from airflow_dq_provider.publish.standing import Standing
from airflow_dq_provider.sql import quoting
from airflow_dq_provider.sql.definitions import gist

_SIZED = re.compile(r"(\w+)\((\d+)(.*)", re.DOTALL)


@dataclass(frozen=True, slots=True)
class Showing:
    statement: str | None
    """None for a view that is already as it should be."""
    dmfs: tuple[str, ...] = ()
    """Hashes of the assertions whose DMFs the statement discards."""
    dmf_schedule: str = ""

    @property
    def creates(self) -> bool:
        return bool(self.statement and self.statement.startswith("CREATE"))


def plan_showing(standing: Standing, stage: Stage, warehouse: SnowflakeAdapter, role: str, owner: str) -> Showing:
    """Only reads. Raises if something that is not ours to lose would go with the present object."""
    publication, table = standing.publication, standing.table
    query = publication.sql if publication.kind == "view" else f"SELECT * FROM {stage.name}"
    if table is None:
        # Without OR REPLACE, whatever appears there meanwhile is safe. Without COPY GRANTS, future grants apply.
        return Showing(f"CREATE {publication.kind.upper()} {standing.name} AS\n{query}")
    if standing.mark and standing.mark.query == gist(query) and layout(table.columns) == layout(stage.types):
        return Showing(None)
    present = _present_columns(warehouse, table)
    if publication.kind == "table" and _takes(present, stage.columns):
        return Showing(f"INSERT OVERWRITE INTO {table.name} ({', '.join(map(quoting.quoted, present))})\n{query}")
    carried, associations = carry(warehouse, table, stage.columns), attached_to(warehouse, table, owner)
    losses = [
        *carried.losses,
        *(f"someone else's DMF {a.target}. Ask its owner to detach it first" for a in associations if not a.ours_alone),
        *([f"its owner, {table.owner}. Publish with that role"] if table.owner != role else []),
    ]
    if losses:
        why = "has a new definition" if publication.kind == "view" else "gets other columns"
        raise InvalidInputError(
            Problem(publication.location, f"{table.name} {why}, so it has to be replaced, and would lose {loss}.")
            for loss in losses
        )
    return Showing(
        f"{_replacing(warehouse, table, present, stage.columns, carried)}\nAS\n{query}",
        tuple(sorted({claim.assertion for association in associations for claim in association.claims})),
        read_schedule(warehouse, table.name) if associations else "",
    )


def _present_columns(warehouse: SnowflakeAdapter, table: Table) -> dict[str, Column]:
    try:
        return describe(warehouse, table.kind.value, table.name)
    except StatementError as error:
        if (
            table.kind.is_view and not error.retryable
        ):  # A view that its sources have broken is just what needs replacing.
            return {}
        raise


def _takes(present: Mapping[str, Column], staged: Mapping[str, Column]) -> bool:
    """Whether the columns are the same, or just roomier, so that no checked value is rounded or cut on its way in."""

    def holds(own: str, other: str) -> bool:
        room, need = _SIZED.match(own), _SIZED.match(other)
        return room.group(1, 3) == need.group(1, 3) and int(room[2]) >= int(need[2]) if room and need else own == other

    return list(present) == list(staged) and all(holds(present[name].type, staged[name].type) for name in present)


def _replacing(
    warehouse: SnowflakeAdapter,
    table: Table,
    present: Mapping[str, Column],
    staged: Mapping[str, Column],
    carried: Carried,
) -> str:
    views = quoting.qualified(table.name.database, "INFORMATION_SCHEMA")
    (about,) = warehouse.query(
        f"SELECT T.IS_TRANSIENT, T.CLUSTERING_KEY, T.COMMENT, V.IS_SECURE FROM {views}.TABLES AS T\n"
        f"LEFT JOIN {views}.VIEWS AS V ON V.TABLE_SCHEMA = T.TABLE_SCHEMA AND V.TABLE_NAME = T.TABLE_NAME\n"
        f"WHERE T.TABLE_SCHEMA = {quoting.text(table.name.schema)} AND T.TABLE_NAME = {quoting.text(table.name.name)}"
    )
    is_view, lines = table.kind.is_view, []
    for name, column in staged.items():
        before = present.get(name, Column("", nullable=True, comment=None))
        typed = [] if is_view else [column.type, *([] if before.nullable else ["NOT NULL"])]
        comment = [f"COMMENT {quoting.text(before.comment)}"] if before.comment else []
        lines.append(" ".join([quoting.quoted(name), *typed, *carried.on_columns.get(name, ()), *comment]))
    options = [
        *([f"CLUSTER BY {about['CLUSTERING_KEY'].removeprefix('LINEAR')}"] if about["CLUSTERING_KEY"] else []),
        "COPY GRANTS",
        *([f"COMMENT = {quoting.text(about['COMMENT'])}"] if about["COMMENT"] else []),
    ]
    modifier = "SECURE " if about["IS_SECURE"] == "YES" else "TRANSIENT " if about["IS_TRANSIENT"] == "YES" else ""
    head = f"CREATE OR REPLACE {modifier}{table.kind.value.upper()} {table.name} (\n  " + ",\n  ".join(lines) + "\n)"
    return "\n".join([head, *carried.on_object, *options] if is_view else [head, *options, *carried.on_object])
