"""Putting policies and tags on objects and taking them off. Callers hold the lock."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from airflow_dq_provider.sandbox.snowflake import errors
from airflow_dq_provider.sandbox.snowflake.catalog.objects import (
    AttachedPolicy,
    Column,
    Policy,
    Table,
    Tag,
    Tags,
    TagValue,
)
from airflow_dq_provider.sandbox.snowflake.catalog.policies import MASKING, ROW_ACCESS, policy_uses
from airflow_dq_provider.sandbox.snowflake.catalog.securable import Securable
from airflow_dq_provider.sandbox.snowflake.clock import now
from airflow_dq_provider.sandbox.snowflake.runtime.execution import Execution
from airflow_dq_provider.sandbox.snowflake.statements import members
from airflow_dq_provider.sandbox.snowflake.statements.governance_clauses import Request, SetPolicy, SetTags, UnsetPolicy
from airflow_dq_provider.sandbox.snowflake.tokens import Name, display

_MAX_TAG_LENGTH = 256


def apply(execution: Execution, table: Table, requests: Sequence[Request]) -> None:
    """Apply the requests to the table. If one fails, none takes effect."""
    before = table.row_policy, table.tags, [(column.mask, column.tags) for column in table.columns]
    try:
        for request in requests:
            _apply_one(execution, table, request)
    except errors.SqlError:
        table.row_policy, table.tags, columns = before
        for column, (mask, tags) in zip(table.columns, columns, strict=True):
            column.mask, column.tags = mask, tags
        raise


def _apply_one(execution: Execution, table: Table, request: Request) -> None:
    column = None if request.column is None else table.column(request.column)
    if request.column is not None and column is None:
        raise errors.invalid_identifier(display(request.column))
    if isinstance(request, SetTags):
        holder = column or table
        holder.tags = changed_tags(execution, table, holder.tags, request.values)
        return
    present = column.mask if column else table.row_policy
    if isinstance(request, SetPolicy):
        applied: AttachedPolicy | None = _added(execution, table, column, present, request)
    else:
        _check_removal(execution, table, present, request)
        applied = None
    if column:
        column.mask = applied
    else:
        table.row_policy = applied


def _added(
    execution: Execution, table: Table, column: Column | None, present: AttachedPolicy | None, request: SetPolicy
) -> AttachedPolicy:
    policy = get_policy(execution, MASKING if column else ROW_ACCESS, request.policy)
    require_apply_privilege(execution, policy, table)
    if present and not request.force and not (column and present.policy is policy):
        if column:
            raise errors.compilation("Specified column already attached to another masking policy.", 3549, "23505")
        raise errors.compilation(
            f"Object {table.name} already has a ROW_ACCESS_POLICY. Only one is allowed.", 3549, "23505"
        )
    ids = table.column_ids(request.arguments)
    if column and ids[0] != column.id:
        raise errors.compilation("The first column in USING must be the masked one.")
    families = {one.id: one.type.family for one in table.columns}
    if [families[one] for one in ids] != [type_.family for _, type_ in policy.parameters]:
        raise errors.compilation(f"Column data types do not match the signature of the policy {policy.name}.", 3554)
    return AttachedPolicy(policy, ids, now())


def _check_removal(execution: Execution, table: Table, present: AttachedPolicy | None, request: UnsetPolicy) -> None:
    if request.policy and get_policy(execution, ROW_ACCESS, request.policy) is not (present and present.policy):
        raise errors.compilation(f"Policy {request.policy[-1]} is not attached to {table.name}.")
    if present:
        require_apply_privilege(execution, present.policy, table)
    elif not execution.session.rights.has(f"APPLY {MASKING if request.column else ROW_ACCESS}"):
        execution.session.rights.require("OWNERSHIP", table)


def require_apply_privilege(execution: Execution, applied: Policy | Tag, subject: Securable) -> None:
    rights = execution.session.rights
    if not rights.has(f"APPLY {applied.noun}"):
        rights.require("OWNERSHIP", subject)
        rights.require("APPLY", applied)


def get_policy(execution: Execution, kind: str, name: Name) -> Policy:
    policy = members.get(execution, kind, name)
    assert isinstance(policy, Policy)
    return policy


def get_tag(execution: Execution, name: Name) -> Tag:
    core = execution.account.system_tags
    tag = (name[:2] == core.path and core.members.get(("TAG", name[-1]))) or members.get(execution, "TAG", name)
    assert isinstance(tag, Tag)
    return tag


def changed_tags(execution: Execution, subject: Securable, present: Tags, values: Mapping[Name, str | None]) -> Tags:
    tags = dict(present)
    for name, value in values.items():
        tag = get_tag(execution, name)
        require_apply_privilege(execution, tag, subject)
        if value is None:
            tags.pop(tag, None)
        elif len(value) > _MAX_TAG_LENGTH or (tag.allowed and value not in tag.allowed):
            raise errors.compilation(
                f"Value '{value}' is not allowed by the specified allowed_values for tag '{tag.name}'."
            )
        else:
            tags[tag] = TagValue(value, now())
    return tags


def require_not_used_by_policy(table: Table, dropped: Sequence[Column]) -> None:
    """Refuse to drop a column that the row access policy, or another column's masking policy, takes as an argument."""
    for use in policy_uses(table):
        if use.column not in dropped and any(column.id in use.applied.columns for column in dropped):
            raise errors.compilation(f"Cannot drop a column that the policy {use.applied.policy.name} is given.")
