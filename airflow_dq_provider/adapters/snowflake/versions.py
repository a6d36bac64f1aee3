"""Proves that a query's answer cannot have changed, from the metadata of all that it reads.

An ordinary table is unchanged while its change token, CREATED and LAST_DDL are. A view is while the same holds for it
and for all that it reads. A policy can change what a query sees without moving any of these, so a table has no version
if it has a policy, or a tag that could bring one.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import NamedTuple

from airflow_dq_provider.adapters.database import Database, Row
from airflow_dq_provider.adapters.snowflake.metadata import name_in, read_rows_with_definitions
from airflow_dq_provider.adapters.snowflake.views import full_name
from airflow_dq_provider.model.batches import batches, isolate_failures
from airflow_dq_provider.model.graphs import reachable, walk
from airflow_dq_provider.model.names import ObjectName
from airflow_dq_provider.model.platforms import SNOWFLAKE
from airflow_dq_provider.model.values import digest
from airflow_dq_provider.sql import quoting
from airflow_dq_provider.sql.definitions import count_policies
from airflow_dq_provider.sql.inputs import has_computed_columns, inputs_of

_OBJECTS_A_STATEMENT = 100
_SPECIAL = ("IS_ICEBERG", "IS_HYBRID", "IS_DYNAMIC", "IS_TEMPORARY")
_COLUMNS = (
    *(f"T.{name}" for name in (*_SPECIAL, "TABLE_OWNER")),
    *(f"CURRENT_{name}() AS DQ_{name}" for name in ("REGION", "ACCOUNT", "ROLE", "SECONDARY_ROLES")),
)
_IDENTITY = ("DQ_REGION", "DQ_ACCOUNT", "DQ_ROLE", "DQ_SECONDARY_ROLES")
_PARAMETERS_WITHOUT_EFFECT = ("QUERY_TAG", "STATEMENT_", "LOCK_TIMEOUT", "CLIENT_")


class _Object(NamedTuple):
    version: str
    reads: set[ObjectName]


def read_versions(warehouse: Database, queries: Sequence[str]) -> list[str | None]:
    """Return each query's version. For 100 tables that takes three statements, and two more for each level of views."""
    read = [_tables_in(query, home=None) for query in queries]
    objects: dict[ObjectName, _Object] = {}

    def read_level(level: set[ObjectName]) -> dict[ObjectName, set[ObjectName]]:
        found = _read_objects(warehouse, level)
        objects.update(found)
        return {name: one.reads for name, one in found.items()}

    uses = walk((name for names in read for name in names or ()), read_level)
    parameters = _parameters(warehouse) if objects else ""

    def version(names: set[ObjectName] | None) -> str | None:
        beneath = sorted(reachable(uses, names or ()))
        if not beneath or not all(name in objects for name in beneath):
            return None
        return digest(parameters, *(objects[name].version for name in beneath), length=32)

    return list(map(version, read))


def _tables_in(sql: str, home: ObjectName | None) -> set[ObjectName] | None:
    """Only in a view, which is then ``home``, may a name lack its database or its schema."""
    inputs = inputs_of(sql, SNOWFLAKE.name)
    if (
        inputs is None
        or inputs.files
        or any(len(parts) > 3 or (len(parts) < 3 and not home) for parts in inputs.tables)
    ):
        return None
    return {full_name(parts, home or ()) for parts in inputs.tables}


def _parameters(warehouse: Database) -> str:
    """Parameters such as TIMEZONE and WEEK_START change what the same SQL means."""
    rows = (row for row in warehouse.query("SHOW PARAMETERS") if not row["KEY"].startswith(_PARAMETERS_WITHOUT_EFFECT))
    return digest(*sorted(f"{row['KEY']}={row['VALUE']}" for row in rows), length=32)


def _read_objects(warehouse: Database, names: Collection[ObjectName]) -> dict[ObjectName, _Object]:
    """Return those of the objects that have a version, and that our role may read."""

    def with_details(rows: Sequence[Row]) -> list[Row]:
        details = warehouse.query("\nUNION ALL ".join(_details_query(at, row) for at, row in enumerate(rows)))
        return [rows[int(one["DQ_POSITION"])] | one for one in details]

    ordinary = filter(_is_ordinary, read_rows_with_definitions(warehouse, names, _COLUMNS))
    detailed = warehouse.map(lambda rows: isolate_failures(with_details, rows), batches(ordinary, _OBJECTS_A_STATEMENT))
    return {name_in(row): found for rows in detailed for row in rows if (found := _object_of(row))}


def _is_ordinary(row: Row) -> bool:
    """Whether we know what moves this object's change token. We do not for a shared one, which has no owner."""
    special = any(row[flag] == "YES" for flag in (*_SPECIAL, "IS_SECURE"))
    return row["TABLE_TYPE"] in ("BASE TABLE", "VIEW") and not special and bool(row["TABLE_OWNER"] and row["LAST_DDL"])


def _details_query(position: int, row: Row) -> str:
    """GET_DDL shows a policy to every role, which POLICY_REFERENCES does not. System tags cannot bring one."""
    name, kind = quoting.text(str(name_in(row))), "VIEW" if row["TABLE_TYPE"] == "VIEW" else "TABLE"
    functions = quoting.qualified(row["TABLE_CATALOG"], "INFORMATION_SCHEMA")
    return (
        f"SELECT {position} AS DQ_POSITION, SYSTEM$LAST_CHANGE_COMMIT_TIME({name}) AS TOKEN, "
        f"GET_DDL('{kind}', {name}) AS DDL, COUNT(*) AS TAGS "
        f"FROM TABLE({functions}.TAG_REFERENCES_ALL_COLUMNS({name}, 'TABLE')) WHERE TAG_DATABASE <> 'SNOWFLAKE'"
    )


def _object_of(row: Row) -> _Object | None:
    name, ddl = name_in(row), row["DDL"]
    if row["TAGS"] or not ddl or count_policies(ddl):
        return None
    if row["TABLE_TYPE"] == "VIEW":
        reads = _tables_in(ddl, home=name)
    else:
        has_token = row["TOKEN"] or (row["TOKEN"] == 0 and row["ROW_COUNT"] == 0)  # A new, empty table's is 0.
        reads = set() if has_token and not has_computed_columns(ddl, SNOWFLAKE.name) else None
    facts = (str(row[column]) for column in ("TOKEN", "CREATED", "LAST_DDL", "DDL", *_IDENTITY))
    return None if reads is None else _Object(digest(*name, *facts, length=32), reads)
