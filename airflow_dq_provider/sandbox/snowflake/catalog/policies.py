"""Works out which policies and tags apply to a table or a column."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from airflow_dq_provider.sandbox.snowflake import errors
from airflow_dq_provider.sandbox.snowflake.catalog.catalog import Catalog
from airflow_dq_provider.sandbox.snowflake.catalog.objects import (
    AttachedPolicy,
    Column,
    Database,
    Policy,
    Schema,
    SchemaObject,
    Table,
    Tag,
    Tags,
    TagValue,
)

MASKING, ROW_ACCESS = "MASKING POLICY", "ROW ACCESS POLICY"


Taggable = Database | Schema | Table | Column


class PolicyUse(NamedTuple):
    applied: AttachedPolicy
    column: Column | None = None  # The masked column, or None for a row access policy.
    tag: Tag | None = None  # The tag that the masking policy comes from, if any.


def system_tags() -> Schema:
    """Return the schema SNOWFLAKE.CORE with its built-in classification tags."""
    core = Schema(0, Database(0, "SNOWFLAKE", owner=""), "CORE", owner="")
    allowed = {"PRIVACY_CATEGORY": ("IDENTIFIER", "QUASI_IDENTIFIER", "SENSITIVE"), "SEMANTIC_CATEGORY": ()}
    core.members = {("TAG", name): Tag(0, core, name, values, owner="") for name, values in allowed.items()}
    return core


def own_tags(holder: Taggable) -> Tags:
    """Return the tags that are set directly on an object, leaving out any that have since been dropped."""
    return {tag: tagging for tag, tagging in holder.tags.items() if tag.schema.members.get(tag.key) is tag}


def inherited_tags(*lineage: Taggable) -> dict[Tag, tuple[Taggable, TagValue]]:
    """Given an object and then its ancestors, return each tag with the nearest of them that sets it."""
    found: dict[Tag, tuple[Taggable, TagValue]] = {}
    for holder in lineage:
        for tag, tagging in own_tags(holder).items() if holder.tags else ():
            found.setdefault(tag, (holder, tagging))
    return found


def policy_uses(table: Table) -> list[PolicyUse]:
    """Return the policies that apply to a table. A column's own masking policy overrides one from a tag."""
    found = [PolicyUse(table.row_policy)] if table.row_policy else []
    is_tagged = table.tags or table.schema.tags or table.schema.database.tags
    for column in table.columns:
        if column.mask:
            found.append(PolicyUse(column.mask, column))
        elif column.tags or is_tagged:
            found += _masks_by_tag(table, column)[:1]
    return found


def _masks_by_tag(table: Table, column: Column) -> list[PolicyUse]:
    return [
        PolicyUse(AttachedPolicy(mask.policy, (column.id,), max(mask.since, tagging.since)), column, tag)
        for tag, (_, tagging) in inherited_tags(column, table, table.schema, table.schema.database).items()
        if (mask := tag.masks.get(column.type.family))
    ]


def policy_users(policy: Policy, catalog: Catalog) -> Iterator[SchemaObject]:
    """Yield the tags and tables that the policy is attached to."""
    for subject in catalog.securables():
        if isinstance(subject, Tag) and any(applied.policy is policy for applied in subject.masks.values()):
            yield subject
        if isinstance(subject, Table) and any(use.applied.policy is policy for use in policy_uses(subject)):
            yield subject


def require_unused(member: SchemaObject, catalog: Catalog) -> None:
    """Refuse to drop or replace a policy that is attached to something, or a tag that has a masking policy."""
    if isinstance(member, Policy) and any(policy_users(member, catalog)):
        raise member.in_use()
    if isinstance(member, Tag) and member.masks:
        raise errors.compilation(f"Tag {member.name} cannot be dropped/replaced as it has a masking policy.")
