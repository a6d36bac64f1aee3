"""What a target has besides its rows. CREATE OR REPLACE loses all of it, so each thing is written out or refused."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from airflow_dq_provider.adapters.database import Row
from airflow_dq_provider.adapters.snowflake import SnowflakeAdapter
from airflow_dq_provider.dmf.deploy.associations import entity_arguments
from airflow_dq_provider.model.errors import StatementError
from airflow_dq_provider.model.tables import ColumnType, Table
from airflow_dq_provider.publish.stages import Column
from airflow_dq_provider.sql import quoting
from airflow_dq_provider.sql.definitions import count_policies


@dataclass
class Carried:
    """Clauses of the new object's CREATE, so that it is never without them, and what no clause can keep."""

    on_columns: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    on_object: list[str] = field(default_factory=list)
    losses: list[str] = field(default_factory=list)


def carry(warehouse: SnowflakeAdapter, table: Table, columns: Mapping[str, Column]) -> Carried:
    """From the present object to one with these columns."""
    carried = Carried()
    _policies(warehouse, table, columns, carried)
    _tags(warehouse, table, columns, carried)
    return carried


def _policies(warehouse: SnowflakeAdapter, table: Table, columns: Mapping[str, Column], carried: Carried) -> None:
    # POLICY_REFERENCES leaves out, without a word, each policy that our role may not apply. GET_DDL shows them all.
    ddl = f"GET_DDL('{table.kind.value.upper()}', {quoting.text(str(table.name))})"
    declared = count_policies(warehouse.query(f"SELECT {ddl} AS DDL")[0]["DDL"])
    rows = _listed(warehouse, table, f"POLICY_REFERENCES({entity_arguments(table)})") if declared else []
    direct = [row for row in rows if not row["TAG_NAME"]]
    if len(direct) < declared:
        carried.losses.append("a policy that this role may not apply. Grant it APPLY on each policy that GET_DDL shows")
    for row in direct:
        kind, column = row["POLICY_KIND"].replace("_", " "), row["REF_COLUMN_NAME"]
        policy = quoting.qualified(row["POLICY_DB"], row["POLICY_SCHEMA"], row["POLICY_NAME"])
        needed = list(dict.fromkeys(filter(None, [column, *json.loads(row["REF_ARG_COLUMN_NAMES"] or "[]")])))
        arguments = f"({', '.join(map(quoting.quoted, needed))})"
        if gone := [name for name in needed if name not in columns]:
            advice = "Keep the column, or take the policy off first"
            carried.losses.append(f"the {kind.lower()} {policy}, which needs {gone[0]}. {advice}")
        elif kind == "MASKING POLICY":
            carried.on_columns[column].append(f"WITH {kind} {policy}" + (f" USING {arguments}" if needed[1:] else ""))
        elif kind == "ROW ACCESS POLICY":
            carried.on_object.append(f"WITH {kind} {policy} ON {arguments}")
        else:
            carried.losses.append(f"the {kind.lower()} {policy}, which cannot be carried over. Take it off first")


def _tags(warehouse: SnowflakeAdapter, table: Table, columns: Mapping[str, Column], carried: Carried) -> None:
    """A tag may bring a mask that we cannot see, and that holds only for one type of column."""
    arguments = f"({quoting.text(str(table.name))}, 'TABLE')"
    tags: dict[str | None, list[str]] = defaultdict(list)
    for function, level in (("TAG_REFERENCES", "TABLE"), ("TAG_REFERENCES_ALL_COLUMNS", "COLUMN")):
        for row in (row for row in _listed(warehouse, table, function + arguments) if row["LEVEL"] == level):
            tag, column = quoting.qualified(row["TAG_DATABASE"], row["TAG_SCHEMA"], row["TAG_NAME"]), row["COLUMN_NAME"]
            tags[column].append(f"{tag} = {quoting.text(row['TAG_VALUE'])}")
            new_type = ColumnType.parse(columns[column].type).name if column in columns else None
            if column and new_type != table.columns[column].name:
                advice = "Keep the column and its type, or unset the tag first"
                carried.losses.append(f"the tag {tag} on {column}, with any mask that it brings. {advice}")
    for column, pairs in tags.items():
        (carried.on_columns[column] if column else carried.on_object).append(f"WITH TAG ({', '.join(pairs)})")


def _listed(warehouse: SnowflakeAdapter, table: Table, call: str) -> list[Row]:
    try:
        return warehouse.query(
            f"SELECT * FROM TABLE({quoting.qualified(table.name.database)}.INFORMATION_SCHEMA.{call})"
        )
    except StatementError as error:
        if "Unsupported feature" in str(error):  # An edition without the feature has nothing of it to lose.
            return []
        raise
