"""The rows of ACCOUNT_USAGE's views on policies and tags, each paired with the time at which it was created."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import datetime

from airflow_dq_provider.sandbox.snowflake.catalog.catalog import Catalog
from airflow_dq_provider.sandbox.snowflake.catalog.objects import Database, Policy, Schema, SchemaObject, Table, Tag
from airflow_dq_provider.sandbox.snowflake.catalog.policies import own_tags, policy_uses
from airflow_dq_provider.sandbox.snowflake.metadata import policy_references
from airflow_dq_provider.sandbox.snowflake.results import Row, fields, text_fields
from airflow_dq_provider.sandbox.snowflake.types import ARRAY, COUNT, LTZ, TEXT, Field

TimestampedRows = Iterator[tuple[datetime, Row]]

POLICY_REFERENCE_FIELDS: list[Field] = [*policy_references.POLICY_FIELDS, *fields(POLICY_ID=COUNT)]
TAG_REFERENCE_FIELDS: list[Field] = [
    *policy_references.TAG_FIELDS,
    *fields(TAG_ID=COUNT, OBJECT_ID=COUNT, OBJECT_DELETED=LTZ),
]


def _identity_fields(prefix: str) -> list[Field]:
    own = fields(ID=COUNT, NAME=TEXT, SCHEMA_ID=COUNT, SCHEMA=TEXT, CATALOG_ID=COUNT, CATALOG=TEXT, OWNER=TEXT)
    # The view TAGS says DATABASE where the others say CATALOG.
    names = [name.replace("CATALOG", "DATABASE") if prefix == "TAG" else name for name, _ in own]
    return [
        *(Field(f"{prefix}_{name}", type_) for name, (_, type_) in zip(names, own, strict=True)),
        Field(f"{prefix}_COMMENT", TEXT),
        *fields(CREATED=LTZ, LAST_ALTERED=LTZ, DELETED=LTZ),
    ]


TAG_FIELDS: list[Field] = [*_identity_fields("TAG"), *fields(ALLOWED_VALUES=ARRAY)]
POLICY_FIELDS: list[Field] = [
    *_identity_fields("POLICY"),
    *text_fields("POLICY_SIGNATURE POLICY_RETURN_TYPE POLICY_BODY"),
]


def _identity(one: SchemaObject) -> Row:
    schema, database = one.schema, one.schema.database
    where = schema.id, schema.name, database.id, database.name
    return one.id, one.name, *where, one.owner, one.comment, one.created, one.created, None


def tags(catalog: Catalog) -> TimestampedRows:
    for tag in catalog.securables():
        if isinstance(tag, Tag):
            yield tag.created, (*_identity(tag), tag.allowed_json)


def policies(catalog: Catalog, kind: str) -> TimestampedRows:
    for policy in catalog.securables():
        if isinstance(policy, Policy) and policy.kind == kind:
            yield policy.created, (*_identity(policy), policy.signature, str(policy.returns), policy.body.text)


def policy_reference_rows(catalog: Catalog) -> TimestampedRows:
    for table in catalog.tables():
        for use in policy_uses(table):
            yield (
                max(use.applied.since, table.created),
                (*policy_references.policy_row(table, use), use.applied.policy.id),
            )


def tag_reference_rows(catalog: Catalog) -> TimestampedRows:
    """Yield the rows of TAG_REFERENCES, which leaves out inherited tags."""
    for subject in catalog.securables():
        if isinstance(subject, (Database, Schema, Table)):
            for column in (None, *(subject.columns if isinstance(subject, Table) else ())):
                for tag, (value, since) in own_tags(column or subject).items():
                    where = policy_references.tagged_object(policy_references.lineage_of(subject, column))
                    yield max(since, subject.created), (*tag.path, value, "MANUAL", *where, tag.id, subject.id, None)
