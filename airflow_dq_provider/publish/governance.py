"""A target's policies and tags. CREATE OR REPLACE drops them, so we write each one out again or refuse to replace."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from airflow_dq_provider.adapters.database import Row
from airflow_dq_provider.adapters.snowflake import SnowflakeAdapter
from airflow_dq_provider.adapters.snowflake.refusals import is_unsupported
from airflow_dq_provider.dmf.deploy.associations import entity_arguments
from airflow_dq_provider.model.errors import StatementError
from airflow_dq_provider.model.names import ObjectName
from airflow_dq_provider.model.tables import ColumnType, Table
from airflow_dq_provider.publish.stages import Column
from airflow_dq_provider.sql import quoting
from airflow_dq_provider.sql.definitions import count_policies


@dataclass
class Governance:
    """The clauses that give the new object its policies and tags as it is created, and what no clause can keep."""

    on_columns: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    on_object: list[str] = field(default_factory=list)
    losses: list[str] = field(default_factory=list)
    applied: list[tuple[str, ObjectName]] = field(default_factory=list)
    """The kind and name of each policy and tag in those clauses. The role needs APPLY on them."""


def read_governance(warehouse: SnowflakeAdapter, table: Table, columns: Mapping[str, Column]) -> Governance:
    """Return what it takes to keep the table's policies and tags on a replacement with these columns."""
    kept = Governance()
    _keep_policies(warehouse, table, columns, kept)
    _keep_tags(warehouse, table, columns, kept)
    return kept


def _keep_policies(warehouse: SnowflakeAdapter, table: Table, columns: Mapping[str, Column], kept: Governance) -> None:
    # POLICY_REFERENCES silently leaves out each policy that our role may not apply. GET_DDL shows them all.
    ddl = f"GET_DDL('{table.kind.value.upper()}', {quoting.text(str(table.name))})"
    declared = count_policies(warehouse.query(f"SELECT {ddl} AS DDL")[0]["DDL"])
    rows = _references(warehouse, table, f"POLICY_REFERENCES({entity_arguments(table)})") if declared else []
    direct = [row for row in rows if not row["TAG_NAME"]]
    if len(direct) < declared:
        kept.losses.append("a policy that this role may not apply. Grant it APPLY on each policy that GET_DDL shows")
    for row in direct:
        kind, column = row["POLICY_KIND"].replace("_", " "), row["REF_COLUMN_NAME"]
        policy = ObjectName(row["POLICY_DB"], row["POLICY_SCHEMA"], row["POLICY_NAME"])
        needed = list(dict.fromkeys(filter(None, [column, *json.loads(row["REF_ARG_COLUMN_NAMES"] or "[]")])))
        arguments = f"({', '.join(map(quoting.quoted, needed))})"
        if gone := [name for name in needed if name not in columns]:
            advice = "Keep the column, or take the policy off first"
            kept.losses.append(f"the {kind.lower()} {policy}, which needs {gone[0]}. {advice}")
        elif kind == "MASKING POLICY":
            kept.on_columns[column].append(f"WITH {kind} {policy}" + (f" USING {arguments}" if needed[1:] else ""))
            kept.applied.append((kind, policy))
        elif kind == "ROW ACCESS POLICY":
            kept.on_object.append(f"WITH {kind} {policy} ON {arguments}")
            kept.applied.append((kind, policy))
        else:
            kept.losses.append(f"the {kind.lower()} {policy}, which cannot be carried over. Take it off first")


def _keep_tags(warehouse: SnowflakeAdapter, table: Table, columns: Mapping[str, Column], kept: Governance) -> None:
    """Add clauses for the tags. A tagged column must keep its type, since a tag's mask applies to only one type."""
    arguments = f"({quoting.text(str(table.name))}, 'TABLE')"
    tags: dict[str | None, list[str]] = defaultdict(list)
    for function, level in (("TAG_REFERENCES", "TABLE"), ("TAG_REFERENCES_ALL_COLUMNS", "COLUMN")):
        for row in (row for row in _references(warehouse, table, function + arguments) if row["LEVEL"] == level):
            tag, column = ObjectName(row["TAG_DATABASE"], row["TAG_SCHEMA"], row["TAG_NAME"]), row["COLUMN_NAME"]
            kept.applied.append(("TAG", tag))
            tags[column].append(f"{tag} = {quoting.text(row['TAG_VALUE'])}")
            new_type = ColumnType.parse(columns[column].type).name if column in columns else None
            if column and new_type != table.columns[column].name:
                advice = "Keep the column and its type, or unset the tag first"
                kept.losses.append(f"the tag {tag} on {column}, with any mask that it brings. {advice}")
    for column, pairs in tags.items():
        (kept.on_columns[column] if column else kept.on_object).append(f"WITH TAG ({', '.join(pairs)})")


def _references(warehouse: SnowflakeAdapter, table: Table, call: str) -> list[Row]:
    try:
        return warehouse.query(
            f"SELECT * FROM TABLE({quoting.qualified(table.name.database)}.INFORMATION_SCHEMA.{call})"
        )
    except StatementError as error:
        if is_unsupported(error):  # An edition without policies or tags has none to lose.
            return []
        raise
