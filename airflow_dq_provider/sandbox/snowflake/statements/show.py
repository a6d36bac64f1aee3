"""SHOW and DESCRIBE."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from airflow_dq_provider.sandbox.snowflake import errors
from airflow_dq_provider.sandbox.snowflake.catalog.metrics import schedule_of
from airflow_dq_provider.sandbox.snowflake.catalog.objects import CustomMetric, Kind, Metric
from airflow_dq_provider.sandbox.snowflake.catalog.policies import policy_uses
from airflow_dq_provider.sandbox.snowflake.dmf.schedules import HOURLY
from airflow_dq_provider.sandbox.snowflake.dmf.system import SYSTEM_METRICS, MetricInput
from airflow_dq_provider.sandbox.snowflake.metadata.information_schema.relations import size_of
from airflow_dq_provider.sandbox.snowflake.query_compiler import QueryCompiler
from airflow_dq_provider.sandbox.snowflake.results import Result, Row, fields, text_fields
from airflow_dq_provider.sandbox.snowflake.runtime.execution import Execution
from airflow_dq_provider.sandbox.snowflake.runtime.sessions import DEFAULT_PARAMETERS
from airflow_dq_provider.sandbox.snowflake.statements import keys, streamlits, streams
from airflow_dq_provider.sandbox.snowflake.statements.governance import definitions as governance
from airflow_dq_provider.sandbox.snowflake.statements.listing import CREATED, Listing, flag
from airflow_dq_provider.sandbox.snowflake.statements.security import listings
from airflow_dq_provider.sandbox.snowflake.tokens import Name, Reader
from airflow_dq_provider.sandbox.snowflake.types import COUNT, TEXT, Family, Field, Type

_MAX_ROWS = 10_000
_CORE = ("SNOWFLAKE", "CORE")
_FLAGGED_KINDS = (Kind.EXTERNAL, Kind.EVENT, Kind.HYBRID, Kind.ICEBERG, Kind.DYNAMIC)
_METRIC_FIELDS = [
    *CREATED,
    *text_fields("name schema_name is_builtin is_aggregate is_ansi"),
    *fields(min_num_arguments=COUNT, max_num_arguments=COUNT),
    *text_fields(
        """arguments description catalog_name is_table_function valid_for_clustering is_secure is_external_function
        language is_memoizable is_data_metric"""
    ),
]


def show(execution: Execution, reader: Reader) -> Result:
    subject = reader.accept("PARAMETERS", *_LISTINGS)
    if subject is None:
        raise errors.not_modelled(f"SHOW {reader.peek().text}")
    pattern = _like(reader.string() if reader.accept("LIKE") else "%")
    with execution.account.lock:
        if subject == "PARAMETERS":
            rows = [row for row in _parameters(execution, reader) if pattern.fullmatch(row[0])]
            return Result.of(text_fields("key value default level description type"), rows)
        within = _read_container(execution, reader, depth=1 if subject == "SCHEMAS" else 2)
        prefix = reader.string() if reader.accept("STARTS WITH") else ""
        reader.finish()
        listing = _LISTINGS[subject]
        rows = [
            row for row in listing.rows(execution, within) if pattern.fullmatch(row[1]) and row[1].startswith(prefix)
        ]
    return Result.of(listing.fields, rows[:_MAX_ROWS])


def _like(pattern: str) -> re.Pattern[str]:
    pieces = ({"%": ".*", "_": "."}.get(piece) or re.escape(piece[-1]) for piece in re.findall(r"(?s)\\.|.", pattern))
    return re.compile("".join(pieces), re.IGNORECASE | re.DOTALL)


def _read_container(execution: Execution, reader: Reader, depth: int) -> Name:
    """Read the IN clause of SHOW, and return the path that it names. For the whole account that is empty."""
    namespace, rights = execution.session.namespace, execution.session.rights
    current = tuple(part for part in namespace if part)
    if not reader.accept("IN"):
        return current[:depth]
    if reader.accept("ACCOUNT"):
        return ()
    level = reader.accept("DATABASE", "SCHEMA")
    depth = {"DATABASE": 1, "SCHEMA": 2}.get(level or "", depth)
    if level and (reader.done or reader.at("STARTS WITH")):
        return current[:depth]
    path = namespace.qualify(reader.name(), depth)
    if path != _CORE[: len(path)]:  # Looked up only to refuse what is missing.
        rights.schema(path) if depth == 2 else rights.database(path[0])
    return path


def _database_rows(execution: Execution, _: Name) -> Iterator[Row]:
    current = execution.session.namespace.database
    rows = [
        (one.created, one.name, "N", flag(one.name == current), "", one.owner, one.comment or "", "", "1", "STANDARD")
        for one in execution.session.rights.databases()
    ]
    shared = ("SNOWFLAKE", "N", "N", "SNOWFLAKE.ACCOUNT_USAGE", "", "", "", "0", "APPLICATION")
    yield from sorted([*rows, (execution.account.created, *shared)], key=lambda row: row[1])


def _schema_rows(execution: Execution, within: Name) -> Iterator[Row]:
    rights = execution.session.rights
    for database in rights.databases():
        if within in ((), database.path):
            listed = {one.name: (one.created, one.owner, one.comment) for one in rights.schemas(database.path)}
            listed["INFORMATION_SCHEMA"] = database.created, "", ""
            for name, (created, owner, comment) in sorted(listed.items()):
                is_current = flag((database.name, name) == execution.session.namespace)
                yield created, name, "N", is_current, database.name, owner, comment or "", "", "1"


def _table_rows(execution: Execution, within: Name) -> Iterator[Row]:
    for table in execution.session.rights.tables(within):
        if not table.kind.is_view:
            yield (
                *(table.created, table.name, *table.schema.path, "TRANSIENT" if table.transient else "TABLE"),
                *(table.comment or "", table.clustering or "", *size_of(table, QueryCompiler(execution)), table.owner),
                *(flag(table.kind is kind) for kind in _FLAGGED_KINDS),
            )


def _view_rows(execution: Execution, within: Name) -> Iterator[Row]:
    rights = execution.session.rights
    for view in rights.tables(within):
        if view.kind.is_view:
            text = view.definition if rights.owns(view) or not view.secure else ""
            flags = (str(one).lower() for one in (view.secure, view.kind is Kind.MATERIALIZED_VIEW))
            yield view.created, view.name, "", *view.schema.path, view.owner, view.comment or "", text, *flags


def _metric_rows(execution: Execution, within: Name) -> Iterator[Row]:
    execution.account.require_enterprise()
    rights = execution.session.rights
    for schema in rights.schemas(within):
        for custom in filter(rights.can_see, schema.all_metrics()):
            yield _metric_row(custom, custom.argument_types, execution)
    if within == _CORE[: len(within)]:
        for _, metrics in sorted(SYSTEM_METRICS.items()):
            for metric in metrics:
                tables = 2 if metric.input_kind is MetricInput.TWO_TABLES else 1
                overloads = [[Type(family)] for family in Family if family in metric.families - {Family.NULL}]
                for columns in overloads or [[]]:
                    yield _metric_row(metric, [columns] * tables, execution)


def _metric_row(metric: Metric, tables: Sequence[Sequence[Type]], execution: Execution) -> Row:
    custom = metric if isinstance(metric, CustomMetric) else None
    listed = ", ".join(f"TABLE({', '.join(type_.bare_name for type_ in table)})" for table in tables)
    database, schema, name = metric.path
    return (
        *((custom or execution.account).created, name, schema, "N", "N", "N", len(tables), len(tables)),
        *(f"{name}({listed}) RETURN NUMBER", (custom and custom.comment) or "user-defined function", database),
        *("N", "N", "Y" if custom and custom.secure else "N", "N", "SQL", "N", "Y"),
    )


def _parameters(execution: Execution, reader: Reader) -> Iterator[Row]:
    session = execution.session
    if reader.accept("IN TABLE", "FOR TABLE"):
        name = reader.name()
        reader.finish()
        schedule, level = schedule_of(session.table(name, "Table"), execution.account.catalog)
        description = "The schedule on which the data metric functions of the object run."
        yield "DATA_METRIC_SCHEDULE", schedule.parameter, HOURLY.parameter, level, description, "STRING"
        return
    reader.accept("IN SESSION", "FOR SESSION")
    reader.finish()
    for key, value in sorted(session.parameters.items()):
        default = DEFAULT_PARAMETERS.get(key, "")
        shown = (str(one).lower() if isinstance(one, bool) else str(one) for one in (value, default))
        yield (
            key,
            *shown,
            "" if value == default else "SESSION",
            "",
            {bool: "BOOLEAN", int: "NUMBER"}.get(type(value), "STRING"),
        )


def show_keys(execution: Execution, reader: Reader, kind: str) -> Result:
    session = execution.session
    with execution.account.lock:
        is_container = reader.done or any(reader.at(f"IN {level}") for level in ("ACCOUNT", "DATABASE", "SCHEMA"))
        if is_container:
            tables = list(session.rights.tables(_read_container(execution, reader, depth=2)))
        else:
            reader.expect("IN TABLE", "IN")
            tables = [session.table(reader.name(), "Table")]
        reader.finish()
        if kind == keys.FOREIGN:
            return Result.of(
                keys.IMPORTED_FIELDS, [row for one in tables for row in keys.imported_rows(one)][:_MAX_ROWS]
            )
        return Result.of(keys.KEY_FIELDS, [row for one in tables for row in keys.key_rows(one, kind)][:_MAX_ROWS])


def describe_table(execution: Execution, reader: Reader) -> Result:
    name = reader.name()
    reader.finish()
    with execution.account.lock:
        table = execution.session.table(name, "Table")
        keyed = {(key.kind, column_id) for key in table.keys for column_id in key.columns}
        masks = {use.column: use.applied.policy.full_name for use in policy_uses(table) if not use.tag}
        rows = [
            (
                *(
                    column.name,
                    str(column.type),
                    "COLUMN",
                    flag(column.nullable),
                    column.default and column.default.text,
                ),
                *(flag((kind, column.id) in keyed) for kind in (keys.PRIMARY, keys.UNIQUE)),
                *(None, None, column.comment, masks.get(column)),
            )
            for column in table.columns
        ]
    names = ("name", "type", "kind", "null?", "default", "primary key", "unique key", "check", "expression", "comment")
    return Result.of([Field(name, TEXT) for name in (*names, "policy name")], rows)


_LISTINGS = {
    "DATABASES": Listing(
        [*CREATED, *text_fields("name is_default is_current origin owner comment options retention_time kind")],
        _database_rows,
    ),
    "SCHEMAS": Listing(
        [*CREATED, *text_fields("name is_default is_current database_name owner comment options retention_time")],
        _schema_rows,
    ),
    "TABLES": Listing(
        [
            *CREATED,
            *text_fields("name database_name schema_name kind comment cluster_by"),
            *fields(rows=COUNT, bytes=COUNT),
            *text_fields("owner is_external is_event is_hybrid is_iceberg is_dynamic"),
        ],
        _table_rows,
    ),
    "VIEWS": Listing(
        [
            *CREATED,
            *text_fields("name reserved database_name schema_name owner comment text is_secure is_materialized"),
        ],
        _view_rows,
    ),
    "DATA METRIC FUNCTIONS": Listing(_METRIC_FIELDS, _metric_rows),
    "ROLES": listings.ROLES,
    "STREAMS": streams.LISTING,
    "STREAMLITS": streamlits.LISTING,
    **governance.LISTINGS,
}
