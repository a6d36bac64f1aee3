"""Reads which DMFs are attached to which tables, with their expectations, in few statements."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from airflow_dq_provider.adapters.database import Database, Row
from airflow_dq_provider.adapters.snowflake import SnowflakeAdapter
from airflow_dq_provider.dmf.compile.compiler import Target
from airflow_dq_provider.dmf.compile.naming import DATAHUB_PREFIX, ExpectationTag, Signature, function_prefix
from airflow_dq_provider.dmf.deploy.error_messages import with_advice
from airflow_dq_provider.model.batches import batches, is_missing, isolate_failures
from airflow_dq_provider.model.errors import ServiceError, StatementError, invalid
from airflow_dq_provider.model.names import Name, ObjectName, SchemaName
from airflow_dq_provider.model.tables import Table
from airflow_dq_provider.sql import quoting

CALLS_A_UNION = 50
_STATE_CALLS_A_UNION = 100
"""Calls that list associations or expectations return a few rows each, so more of them fit in one statement."""


class Expectation(NamedTuple):
    """``tag`` is None for one that is not ours."""

    name: str
    expression: str
    tag: ExpectationTag | None

    def means(self, expression: str) -> bool:
        """Return whether it passes the same values as an expression. Snowflake may not show it as it was written."""
        from airflow_dq_provider.sql.expectation import equivalent

        return self.expression == expression or equivalent(self.expression, expression)


@dataclass(frozen=True, slots=True)
class Association:
    id: str
    target: Target
    expectations: tuple[Expectation, ...] = ()
    status: str = "STARTED"
    schedule: str = ""
    role: str | None = None
    filter: str | None = None
    grouped: bool = False
    anomaly_detection: str | None = None
    """Its sensitivity, if it is on."""
    training: bool = False
    own_columns: tuple[str, ...] = field(default=(), compare=False)
    """The arguments that are columns of its table. ``target`` also lists a second table."""
    from_schema: bool = False
    """It comes from a DMF on the table's schema, and Snowflake gives a replacement of the table one too."""

    @property
    def tags(self) -> list[ExpectationTag]:
        return [expectation.tag for expectation in self.expectations if expectation.tag]

    @property
    def made_by_us(self) -> bool:
        return any(not tag.joined for tag in self.tags)

    @property
    def ours_alone(self) -> bool:
        return self.made_by_us and len(self.tags) == len(self.expectations)

    @property
    def suspended_for(self) -> str | None:
        """The cause. A bare SUSPENDED has none: it may only mean that our role does not own the table."""
        return self.status.removeprefix("SUSPENDED_") if self.status.startswith("SUSPENDED_") else None

    def expectation_of(self, assertion_hash: str) -> Expectation | None:
        return next((e for e in self.expectations if e.tag and e.tag.assertion == assertion_hash), None)


Attached = Mapping[ObjectName, Mapping[Target, Association]]
Functions = Mapping[ObjectName, list[Signature | None]]
"""Each overload's signature, or None where its comment holds none of ours."""
Calls = Mapping[ObjectName, tuple[str, str]]
"""For each table or DMF to ask about: the database whose INFORMATION_SCHEMA to call, and the call's arguments."""
OnRefusal = Callable[[ObjectName, ServiceError], None]


def entity_arguments(table: Table) -> str:
    domain = "VIEW" if table.kind.is_view else "TABLE"
    return f"REF_ENTITY_NAME => {quoting.text(str(table.name))}, REF_ENTITY_DOMAIN => '{domain}'"


def table_calls(tables: Iterable[Table]) -> Calls:
    return {table.name: (table.name.database, entity_arguments(table)) for table in tables}


def function_calls(functions: Iterable[ObjectName], database: str | None = None) -> Calls:
    return {one: (database or one.database, f"METRIC_NAME => {quoting.text(str(one))}") for one in functions}


def read_associations(
    warehouse: Database, calls: Calls, owner: str = "", on_refusal: OnRefusal | None = None
) -> list[tuple[ObjectName, Association]]:
    """Return each association of some tables or some DMFs, with its table. ``owner`` marks our own expectations."""
    rows = _read_rows(warehouse, "REFERENCES", calls, on_refusal=on_refusal)
    in_use = {name for row in rows for name in (table_in(row), function_in(row))}
    used = {name: call for name, call in calls.items() if name in in_use}
    expectations: dict[str, list[Expectation]] = defaultdict(list)
    for row in _read_rows(warehouse, "EXPECTATIONS", used, on_refusal=on_refusal):
        name = unquoted(row["EXPECTATION_NAME"])
        expectations[row["REF_ID"]].append(
            Expectation(name, row["EXPECTATION_EXPRESSION"], ExpectationTag.read(name, owner))
        )
    return [(table_in(row), _association(row, tuple(expectations[row["REF_ID"]]))) for row in rows]


def read_attached(warehouse: SnowflakeAdapter, tables: Iterable[Table], owner: str) -> Attached:
    attached: dict[ObjectName, dict[Target, Association]] = defaultdict(dict)
    for table, association in read_associations(warehouse, table_calls(tables), owner):
        attached[table][association.target] = association
    return dict(attached)


def read_uses(warehouse: SnowflakeAdapter, functions: Iterable[ObjectName]) -> dict[ObjectName, set[str]]:
    """Return the ids of each function's associations, on any table in the account."""
    uses: dict[ObjectName, set[str]] = defaultdict(set)
    for row in _read_rows(warehouse, "REFERENCES", function_calls(functions)):
        uses[function_in(row)].add(row["REF_ID"])
    return uses


def read_claimed_tables(
    warehouse: SnowflakeAdapter, database: str, functions: Sequence[ObjectName], owner: str
) -> set[ObjectName]:
    """Return the tables, anywhere in the account, on which any of these functions has an expectation of ours."""
    ours = f"CONTAINS(EXPECTATION_NAME, 'DQ_{owner}_')"
    rows = _read_rows(warehouse, "EXPECTATIONS", function_calls(functions, database), ours)
    return {table_in(row) for row in rows if ExpectationTag.read(unquoted(row["EXPECTATION_NAME"]), owner)}


def read_schedule(warehouse: SnowflakeAdapter, table: ObjectName) -> str:
    return str(warehouse.query(f"SHOW PARAMETERS LIKE 'DATA_METRIC_SCHEDULE' IN TABLE {table}")[0]["VALUE"] or "")


def read_functions(warehouse: SnowflakeAdapter, schema: SchemaName, owner: str) -> Functions:
    """Return the functions in a schema that have our prefix or DataHub's. SHOW would stop at 10,000."""
    views, name = quoting.qualified(schema.database, "INFORMATION_SCHEMA"), quoting.text(schema.schema)
    prefixes = " OR ".join(
        f"STARTSWITH(FUNCTION_NAME, '{start}')" for start in (function_prefix(owner), DATAHUB_PREFIX)
    )
    try:
        rows = warehouse.query(
            f"SELECT FUNCTION_NAME, COMMENT FROM {views}.FUNCTIONS WHERE FUNCTION_SCHEMA = {name} AND ({prefixes})\n"
            f"UNION ALL SELECT NULL, NULL FROM {views}.SCHEMATA WHERE SCHEMA_NAME = {name}"
        )
    except StatementError as error:
        if not error.missing:
            raise
        rows = []
    if not rows:
        message = (
            f"the DMF schema {schema} does not exist, or this role may not see it. Create it, or correct dmf_schema."
        )
        raise invalid(None, message)
    functions: dict[ObjectName, list[Signature | None]] = defaultdict(list)
    for row in (row for row in rows if row["FUNCTION_NAME"]):
        signature = Signature.read(row["COMMENT"] or "")
        functions[schema.object(row["FUNCTION_NAME"])].append(
            signature if signature and signature.owner == owner else None
        )
    return dict(functions)


def _read_rows(
    warehouse: Database, function: str, calls: Calls, where: str = "", on_refusal: OnRefusal | None = None
) -> list[Row]:
    """Return the calls' rows, skipping objects that are gone. Other refusals raise, unless ``on_refusal`` is set."""
    name = f"INFORMATION_SCHEMA.DATA_METRIC_FUNCTION_{function}"

    def read_union(batch: Sequence[ObjectName]) -> list[Row]:
        union = "\nUNION ALL ".join(
            f"SELECT * FROM TABLE({quoting.qualified(db)}.{name}({given}))" for db, given in (calls[o] for o in batch)
        )
        return warehouse.query(f"SELECT * FROM ({union}) WHERE {where}" if where else union)

    def skip(one: ObjectName, error: ServiceError) -> list[Row]:
        if on_refusal:
            on_refusal(one, error)
        return []

    def read(batch: list[ObjectName]) -> list[Row]:
        try:
            return isolate_failures(read_union, batch, skip, is_missing)
        except StatementError as error:
            if not on_refusal:
                raise StatementError(with_advice(str(error)), retryable=error.retryable) from None
            return [row for one in batch for row in skip(one, error)]

    return [row for rows in warehouse.map(read, batches(calls, _STATE_CALLS_A_UNION)) for row in rows]


def _association(row: Row, expectations: tuple[Expectation, ...]) -> Association:
    properties = _json(row.get("PROPERTIES")) or {}
    arguments = _json(row["REF_ARGUMENTS"]) or ()
    # A second table's arguments are kept in a form of their own, so that the target equals none of ours.
    columns = tuple(
        unquoted(argument["name"]) if argument.get("domain") == "COLUMN" else f"<{argument.get('name')}>"
        for argument in arguments
        if argument.get("domain") == "COLUMN" or "ACCEPTED_VALUES" not in row["METRIC_NAME"]
    )
    detection = row.get("ANOMALY_DETECTION_STATUS") or "DISABLED"
    sensitivity = str(row.get("ANOMALY_DETECTION_SENSITIVITY_LEVEL") or "medium").lower()
    return Association(
        id=row["REF_ID"],
        target=Target(function_in(row), columns),
        expectations=expectations,
        status=row["SCHEDULE_STATUS"] or "",
        schedule=row["SCHEDULE"] or "",
        role=unquoted(row.get("USE_ROLE") or "") or None,
        filter=properties.get("filter") or None,
        grouped=properties.get("within_group") not in (None, "", "[]", []),
        anomaly_detection=None if detection == "DISABLED" else sensitivity,
        training=detection.startswith("TRAINING"),
        own_columns=tuple(unquoted(one["name"]) for one in arguments if one.get("domain") == "COLUMN"),
        from_schema=str(row.get("LEVEL")).upper() == "SCHEMA",
    )


def function_in(row: Row) -> ObjectName:
    """Return the DMF that a row of DATA_METRIC_FUNCTION_REFERENCES is about."""
    return ObjectName(*(unquoted(row[f"METRIC_{part}NAME"] or "") for part in ("DATABASE_", "SCHEMA_", "")))


def table_in(row: Row) -> ObjectName:
    """Return the table that such a row is about. The documented column names and the real ones differ."""
    parts = (row.get(f"REF_ENTITY_{part}NAME") or row.get(f"REF_{part}NAME") for part in ("DATABASE_", "SCHEMA_", ""))
    return ObjectName(*(unquoted(part or "") for part in parts))


def unquoted(name: str) -> str:
    return Name.parse(name).text


def _json(value: Any) -> Any:
    return json.loads(value) if isinstance(value, str) and value else value
