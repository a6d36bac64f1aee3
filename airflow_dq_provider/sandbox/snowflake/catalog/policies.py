"""Works out which policies and tags apply to a table or a column."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from airflow_dq_provider.sandbox.snowflake import errors
from airflow_dq_provider.sandbox.snowflake.catalog.catalog import Catalog
from airflow_dq_provider.sandbox.snowflake.catalog.objects import (
    Applied,
    Column,
    Database,
    Member,
    Policy,
    Schema,
    Table,
    Tag,
    Tagging,
    Tags,
)

MASKING, ROW_ACCESS = "MASKING POLICY", "ROW ACCESS POLICY"


Holder = Database | Schema | Table | Column


class Use(NamedTuple):
    applied: Applied
    column: Column | None = None  # Of a mask.
    tag: Tag | None = None  # That brought the mask.


def system_tags() -> Schema:
    """SNOWFLAKE.CORE, as far as classification's tags go."""
    core = Schema(0, Database(0, "SNOWFLAKE", owner=""), "CORE", owner="")
    allowed = {"PRIVACY_CATEGORY": ("IDENTIFIER", "QUASI_IDENTIFIER", "SENSITIVE"), "SEMANTIC_CATEGORY": ()}
    core.members = {("TAG", name): Tag(0, core, name, values, owner="") for name, values in allowed.items()}
    return core


def own_tags(holder: Holder) -> Tags:
    """Dropping a tag takes it off everything."""
    return {tag: tagging for tag, tagging in holder.tags.items() if tag.schema.members.get(tag.key) is tag}


def inherited_tags(*lineage: Holder) -> dict[Tag, tuple[Holder, Tagging]]:
    """Each tag with the nearest holder that sets it, given an object and then its ancestors."""
    found: dict[Tag, tuple[Holder, Tagging]] = {}
    for holder in lineage:
        for tag, tagging in own_tags(holder).items() if holder.tags else ():
            found.setdefault(tag, (holder, tagging))
    return found


def uses(table: Table) -> list[Use]:
    """A column's own mask comes before one that a tag brings."""
    found = [Use(table.row_policy)] if table.row_policy else []
    is_tagged = table.tags or table.schema.tags or table.schema.database.tags
    for column in table.columns:
        if column.mask:
            found.append(Use(column.mask, column))
        elif column.tags or is_tagged:
            found += _masks_by_tag(table, column)[:1]
    return found


def _masks_by_tag(table: Table, column: Column) -> list[Use]:
    return [
        Use(Applied(mask.policy, (column.id,), max(mask.since, tagging.since)), column, tag)
        for tag, (_, tagging) in inherited_tags(column, table, table.schema, table.schema.database).items()
        if (mask := tag.masks.get(column.type.family))
    ]


def policy_users(policy: Policy, catalog: Catalog) -> Iterator[Member]:
    """Yield the tags and tables that the policy is attached to."""
    for subject in catalog.securables():
        if isinstance(subject, Tag) and any(applied.policy is policy for applied in subject.masks.values()):
            yield subject
        if isinstance(subject, Table) and any(use.applied.policy is policy for use in uses(subject)):
            yield subject


def require_unused(member: Member, catalog: Catalog) -> None:
    """Refuse to drop or replace a policy that is attached to something, or a tag that has a masking policy."""
    if isinstance(member, Policy) and any(policy_users(member, catalog)):
        raise member.in_use()
    if isinstance(member, Tag) and member.masks:
        raise errors.compilation(f"Tag {member.name} cannot be dropped/replaced as it has a masking policy.")
