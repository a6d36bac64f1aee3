"""The rows of OBJECT_DEPENDENCIES: what each definition names. As in Snowflake, procedures are not looked into."""

from __future__ import annotations

from collections.abc import Iterator

from sqlglot import exp

from airflow_dq_provider.sandbox.snowflake.catalog.catalog import Catalog
from airflow_dq_provider.sandbox.snowflake.catalog.namespace import Namespace
from airflow_dq_provider.sandbox.snowflake.catalog.objects import CustomMetric, Kind, SchemaObject, Stream, Table
from airflow_dq_provider.sandbox.snowflake.catalog.routines import Routine, functions_named
from airflow_dq_provider.sandbox.snowflake.metadata.account_usage.governance import TimestampedRows
from airflow_dq_provider.sandbox.snowflake.results import Row, fields
from airflow_dq_provider.sandbox.snowflake.sql.parsed import ParsedSql, name_of, path_of
from airflow_dq_provider.sandbox.snowflake.tokens import Name
from airflow_dq_provider.sandbox.snowflake.types import COUNT, TEXT, Field

_SIDE = fields(DATABASE=TEXT, SCHEMA=TEXT, OBJECT_NAME=TEXT, OBJECT_ID=COUNT, OBJECT_DOMAIN=TEXT)
FIELDS: list[Field] = [
    *(Field(f"{side}_{name}", type_) for side in ("REFERENCED", "REFERENCING") for name, type_ in _SIDE),
    Field("DEPENDENCY_TYPE", TEXT),
]


def rows(catalog: Catalog) -> TimestampedRows:
    for one in catalog.securables():
        if isinstance(one, SchemaObject):
            by_id = isinstance(one, Stream) or (isinstance(one, Table) and one.kind is Kind.MATERIALIZED_VIEW)
            for referenced in dict.fromkeys(_referenced(catalog, one)):
                yield one.created, (*_side(referenced), *_side(one), "BY_ID" if by_id else "BY_NAME")


def _side(one: SchemaObject) -> Row:
    return *one.path, one.id, {"DATA METRIC FUNCTION": "FUNCTION", "ICEBERG TABLE": "TABLE"}.get(one.noun, one.noun)


def _referenced(catalog: Catalog, one: SchemaObject) -> Iterator[SchemaObject]:
    namespace = Namespace(*one.schema.path)
    if isinstance(one, Stream) and not one.source.dropped:
        yield one.source
    elif isinstance(one, CustomMetric):
        yield from _named(catalog, one.body, namespace, {name for name, _ in one.parameters})
    elif isinstance(one, (Table, Routine)) and one.query:
        yield from _named(catalog, one.query, namespace, set())


def _named(catalog: Catalog, body: ParsedSql, namespace: Namespace, local: set[str]) -> Iterator[SchemaObject]:
    local = local | {name_of(cte.args["alias"].this) for cte in body.tree.find_all(exp.CTE)}
    for node in body.tree.find_all(exp.Table, exp.Anonymous):
        is_table = isinstance(node, exp.Table)
        if is_table and not isinstance(node.this, (exp.Identifier, exp.DynamicIdentifier)):
            continue
        name = path_of(node) if is_table else _called(node)
        schema = catalog.find_schema(namespace.qualify(name[-3:]))
        if schema and not is_table:
            yield from (one for one in functions_named(schema, name[-1]) if one.takes(len(node.expressions)))
        elif schema and name[-1] in schema.tables and not (len(name) == 1 and name[0] in local):
            yield schema.tables[name[-1]]


def _called(node: exp.Expr) -> Name:
    is_qualified = isinstance(node.parent, exp.Dot) and node.parent.expression is node
    qualifier = list(node.parent.flatten())[:-1] if node.parent and is_qualified else []
    return *map(name_of, qualifier), name_of(node.this) if isinstance(node.this, exp.Identifier) else node.name.upper()
