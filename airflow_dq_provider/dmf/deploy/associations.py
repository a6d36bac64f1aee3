"""What Snowflake says is attached, read in few statements."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from airflow_dq_provider.adapters.database import Row
from airflow_dq_provider.adapters.snowflake import SnowflakeAdapter
from airflow_dq_provider.dmf.compile.compiler import Target
from airflow_dq_provider.dmf.compile.naming import DATAHUB_PREFIX, Claim, Signature, function_prefix
from airflow_dq_provider.dmf.deploy.error_messages import explained
from airflow_dq_provider.model.batches import batches, is_missing, isolate_failures
from airflow_dq_provider.model.errors import StatementError, invalid
from airflow_dq_provider.model.names import Name, ObjectName, SchemaName
from airflow_dq_provider.model.tables import Table
from airflow_dq_provider.sql import quoting

CALLS_A_UNION = 50


class Expectation(NamedTuple):
    """``claim`` is None for one that is not ours."""

    name: str
    expression: str
    claim: Claim | None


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

    @property
    def claims(self) -> list[Claim]:
        return [expectation.claim for expectation in self.expectations if expectation.claim]

    @property
    def made_by_us(self) -> bool:
        return any(not claim.joined for claim in self.claims)

    @property
    def ours_alone(self) -> bool:
        return self.made_by_us and len(self.claims) == len(self.expectations)

    @property
    def suspended_for(self) -> str | None:
        """The cause. A bare SUSPENDED has none: it may only mean that our role does not own the table."""
        return self.status.removeprefix("SUSPENDED_") if self.status.startswith("SUSPENDED_") else None

    def expectation_of(self, assertion_hash: str) -> Expectation | None:
        return next((e for e in self.expectations if e.claim and e.claim.assertion == assertion_hash), None)


Attached = Mapping[ObjectName, Mapping[Target, Association]]
Functions = Mapping[ObjectName, list[Signature | None]]
"""Each overload's signature, or None where its comment holds none of ours."""


def entity_arguments(table: Table) -> str:
    domain = "VIEW" if table.kind.is_view else "TABLE"
    return f"REF_ENTITY_NAME => {quoting.text(str(table.name))}, REF_ENTITY_DOMAIN => '{domain}'"


def read_attached(warehouse: SnowflakeAdapter, tables: Iterable[Table], owner: str) -> Attached:
    calls = [(table.name.database, entity_arguments(table)) for table in tables]
    rows = [row for kind in ("REFERENCES", "EXPECTATIONS") for row in _rows_of_existing(warehouse, kind, calls)]
    expectations: dict[str, list[Expectation]] = defaultdict(list)
    for row in (row for row in rows if "EXPECTATION_NAME" in row):
        name = unquoted(row["EXPECTATION_NAME"])
        expectations[row["REF_ID"]].append(Expectation(name, row["EXPECTATION_EXPRESSION"], Claim.read(name, owner)))
    attached: dict[ObjectName, dict[Target, Association]] = defaultdict(dict)
    for row in (row for row in rows if "EXPECTATION_NAME" not in row):
        association = _association(row, tuple(expectations[row["REF_ID"]]))
        attached[_table(row)][association.target] = association
    return dict(attached)


def read_uses(warehouse: SnowflakeAdapter, functions: Iterable[ObjectName]) -> dict[ObjectName, set[str]]:
    """The ids of each function's associations, on any table in the account."""
    calls = [(function.database, f"METRIC_NAME => {quoting.text(str(function))}") for function in functions]
    uses: dict[ObjectName, set[str]] = defaultdict(set)
    for row in _rows_of_existing(warehouse, "REFERENCES", calls):
        uses[_function(row)].add(row["REF_ID"])
    return uses


def read_claimed_tables(
    warehouse: SnowflakeAdapter, database: str, functions: Sequence[ObjectName], owner: str
) -> set[ObjectName]:
    """The tables, anywhere in the account, on which any of these functions carries an expectation of ours."""
    calls = [(database, f"METRIC_NAME => {quoting.text(str(function))}") for function in functions]
    rows = _rows_of_existing(warehouse, "EXPECTATIONS", calls, f"CONTAINS(EXPECTATION_NAME, 'DQ_{owner}_')")
    return {_table(row) for row in rows if Claim.read(unquoted(row["EXPECTATION_NAME"]), owner)}


def read_schedule(warehouse: SnowflakeAdapter, table: ObjectName) -> str:
    return str(warehouse.query(f"SHOW PARAMETERS LIKE 'DATA_METRIC_SCHEDULE' IN TABLE {table}")[0]["VALUE"] or "")


def read_functions(warehouse: SnowflakeAdapter, schema: SchemaName, owner: str) -> Functions:
    """Those that bear our prefix or DataHub's. SHOW would stop at 10,000."""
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


def _rows_of_existing(
    warehouse: SnowflakeAdapter, function: str, calls: list[tuple[str, str]], where: str = ""
) -> list[Row]:
    """An object that is gone, as one may be at any moment, fails its whole union. The others are asked about again."""
    name = f"INFORMATION_SCHEMA.DATA_METRIC_FUNCTION_{function}"

    def read_union(batch: Sequence[tuple[str, str]]) -> list[Row]:
        union = "\nUNION ALL ".join(
            f"SELECT * FROM TABLE({quoting.qualified(db)}.{name}({given}))" for db, given in batch
        )
        return warehouse.query(f"SELECT * FROM ({union}) WHERE {where}" if where else union)

    def read(batch: list[tuple[str, str]]) -> list[Row]:
        try:
            return isolate_failures(read_union, batch, splits=is_missing)
        except StatementError as error:
            raise StatementError(explained(str(error)), retryable=error.retryable) from None

    return [row for rows in warehouse.map(read, batches(calls, CALLS_A_UNION)) for row in rows]


def _association(row: Row, expectations: tuple[Expectation, ...]) -> Association:
    properties = _json(row.get("PROPERTIES")) or {}
    # A second table's arguments are kept in a form of their own, so that the target equals none of ours.
    columns = tuple(
        unquoted(argument["name"]) if argument.get("domain") == "COLUMN" else f"<{argument.get('name')}>"
        for argument in _json(row["REF_ARGUMENTS"]) or ()
        if argument.get("domain") == "COLUMN" or "ACCEPTED_VALUES" not in row["METRIC_NAME"]
    )
    detection = row.get("ANOMALY_DETECTION_STATUS") or "DISABLED"
    sensitivity = str(row.get("ANOMALY_DETECTION_SENSITIVITY_LEVEL") or "medium").lower()
    return Association(
        id=row["REF_ID"],
        target=Target(_function(row), columns),
        expectations=expectations,
        status=row["SCHEDULE_STATUS"] or "",
        schedule=row["SCHEDULE"] or "",
        role=unquoted(row.get("USE_ROLE") or "") or None,
        filter=properties.get("filter") or None,
        grouped=properties.get("within_group") not in (None, "", "[]", []),
        anomaly_detection=None if detection == "DISABLED" else sensitivity,
        training=detection.startswith("TRAINING"),
    )


def _function(row: Row) -> ObjectName:
    return ObjectName(*(unquoted(row[f"METRIC_{part}NAME"]) for part in ("DATABASE_", "SCHEMA_", "")))


def _table(row: Row) -> ObjectName:
    # The documented column names and the real ones differ.
    parts = (row.get(f"REF_ENTITY_{part}NAME") or row[f"REF_{part}NAME"] for part in ("DATABASE_", "SCHEMA_", ""))
    return ObjectName(*map(unquoted, parts))


def unquoted(name: str) -> str:
    return Name.parse(name).text


def _json(value: Any) -> Any:
    return json.loads(value) if isinstance(value, str) and value else value
