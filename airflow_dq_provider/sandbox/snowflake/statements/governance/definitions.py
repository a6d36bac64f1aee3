"""CREATE, ALTER, DESCRIBE and SHOW of policies and tags."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from airflow_dq_provider.sandbox.snowflake import errors, types
from airflow_dq_provider.sandbox.snowflake.catalog.objects import AttachedPolicy, Policy, Schema, Tag
from airflow_dq_provider.sandbox.snowflake.catalog.policies import MASKING, ROW_ACCESS
from airflow_dq_provider.sandbox.snowflake.clock import now
from airflow_dq_provider.sandbox.snowflake.compiler.casts import assign
from airflow_dq_provider.sandbox.snowflake.compiler.parser import parse
from airflow_dq_provider.sandbox.snowflake.compiler.policies import evaluate
from airflow_dq_provider.sandbox.snowflake.query_compiler import QueryCompiler
from airflow_dq_provider.sandbox.snowflake.results import Result, Row, status, text_fields
from airflow_dq_provider.sandbox.snowflake.runtime.execution import Execution
from airflow_dq_provider.sandbox.snowflake.sql.compiled import Value
from airflow_dq_provider.sandbox.snowflake.sql.parsed import ParsedSql
from airflow_dq_provider.sandbox.snowflake.statements import clauses, members
from airflow_dq_provider.sandbox.snowflake.statements.governance.attachments import (
    get_policy,
    get_tag,
    require_apply_privilege,
)
from airflow_dq_provider.sandbox.snowflake.statements.listing import CREATED, Listing
from airflow_dq_provider.sandbox.snowflake.tokens import Name, Reader, TokenKind
from airflow_dq_provider.sandbox.snowflake.types import Field


def create_policy(execution: Execution, reader: Reader, modifiers: set[str], kind: str) -> Result:
    execution.account.require_enterprise(kind)
    creation = clauses.read_create_clause(reader, modifiers)
    reader.expect("AS")
    parameters = reader.enclosed(lambda inner: Field(inner.identifier(), types.read_type(inner)))
    reader.expect("RETURNS")
    returns = types.read_type(reader)
    body, comment = _read_body(reader)
    if returns.family is not (parameters[0].type if kind == MASKING else types.BOOLEAN).family:
        wanted = "the type of its first argument" if kind == MASKING else "BOOLEAN"
        raise errors.compilation(f"A {kind.lower()} must return {wanted}.")

    def make(policy_id: int, schema: Schema, name: str) -> Policy:
        policy = Policy(policy_id, schema, name, kind, parameters, returns, body, owner=execution.session.role)
        policy.comment = comment
        _compile(policy, execution)
        return policy

    return members.create(execution, creation, make)


def _read_body(reader: Reader) -> tuple[ParsedSql, str | None]:
    reader.expect("->")
    tokens = reader.rest().tokens
    if (
        len(tokens) > 3
        and [token.key for token in tokens[-3:-1]] == ["COMMENT", "="]
        and tokens[-1].kind is TokenKind.STRING
    ):
        return parse(Reader(reader.source, tokens[:-3])), tokens[-1].text
    return parse(Reader(reader.source, tokens)), None


def _compile(policy: Policy, execution: Execution) -> None:
    arguments = [Value(f"NULL::{type_.duckdb}", type_) for _, type_ in policy.parameters]
    assign(evaluate(policy, arguments, QueryCompiler(execution)), policy.returns, policy.name)


def alter_policy(execution: Execution, reader: Reader, kind: str) -> Result:
    name = reader.name()
    if not reader.accept("SET BODY"):
        raise errors.not_modelled(f"ALTER {kind} other than SET BODY")
    body, _ = _read_body(reader)
    with execution.account.lock:
        policy = get_policy(execution, kind, name)
        execution.session.rights.require("OWNERSHIP", policy)
        _compile(replace(policy, body=body), execution)
        policy.body = body
        execution.account.catalog.changed()
    return status()


def describe_policy(execution: Execution, reader: Reader, kind: str) -> Result:
    name = reader.name()
    reader.finish()
    with execution.account.lock:
        policy = get_policy(execution, kind, name)
    row = policy.name, policy.signature, str(policy.returns), policy.body.text
    return Result.of(text_fields("name signature return_type body"), [row])


def create_tag(execution: Execution, reader: Reader, modifiers: set[str]) -> Result:
    creation = clauses.read_create_clause(reader, modifiers)
    allowed = tuple(reader.listed(Reader.string)) if reader.accept("ALLOWED_VALUES") else ()
    comment = reader.string() if reader.accept("COMMENT =") else None
    reader.finish()
    return members.create(execution, creation, partial(Tag, allowed=allowed, comment=comment))


def alter_tag(execution: Execution, reader: Reader) -> Result:
    name = reader.name()
    action = reader.expect("ADD ALLOWED_VALUES", "DROP ALLOWED_VALUES", "UNSET ALLOWED_VALUES", "SET", "UNSET")
    with execution.account.lock:
        tag = get_tag(execution, name)
        if action in ("SET", "UNSET"):
            _change_masks(execution, reader, tag, setting=action == "SET")
        else:
            values = tag.allowed if action.startswith("UNSET") else reader.listed(Reader.string)
            reader.finish()
            execution.session.rights.require("OWNERSHIP", tag)
            kept = [value for value in tag.allowed if value not in values]
            tag.allowed = (*kept, *values) if action.startswith("ADD") else tuple(kept)
        execution.account.catalog.changed()
    return status()


def _change_masks(execution: Execution, reader: Reader, tag: Tag, setting: bool) -> None:
    def read(inner: Reader) -> Policy:
        inner.expect(MASKING)
        return get_policy(execution, MASKING, inner.name())

    policies, force = reader.listed(read), setting and reader.accept("FORCE")
    reader.finish()
    masks = dict(tag.masks)
    for policy in policies:
        require_apply_privilege(execution, policy, tag)
        if len(policy.parameters) > 1:
            raise errors.not_modelled("a conditional masking policy on a tag")
        present = masks.pop(policy.returns.family, None)
        if present and present.policy is not policy and not force:
            raise errors.compilation(f"Tag {tag.name} has another masking policy for {policy.returns.bare_name}.")
        if setting:
            masks[policy.returns.family] = AttachedPolicy(policy, (), now())
    tag.masks = masks


def _tag_rows(execution: Execution, within: Name) -> Iterator[Row]:
    core = execution.account.system_tags
    built_in = core.members.values() if within == core.path[: len(within)] else ()
    for tag in (*execution.session.rights.members(within, Tag), *built_in):
        assert isinstance(tag, Tag)
        yield tag.created, tag.name, *tag.schema.path, tag.owner, tag.comment or "", tag.allowed_json, "ROLE"


def _policy_rows(execution: Execution, within: Name, kind: str) -> Iterator[Row]:
    for one in execution.session.rights.members(within, Policy):
        if one.kind == kind:
            yield (
                one.created,
                one.name,
                *one.schema.path,
                kind.replace(" ", "_"),
                one.owner,
                one.comment or "",
                "ROLE",
                "",
            )


_POLICY_FIELDS = [*CREATED, *text_fields("name database_name schema_name kind owner comment owner_role_type options")]
LISTINGS = {
    "TAGS": Listing(
        [*CREATED, *text_fields("name database_name schema_name owner comment allowed_values owner_role_type")],
        _tag_rows,
    ),
    "MASKING POLICIES": Listing(_POLICY_FIELDS, partial(_policy_rows, kind=MASKING)),
    "ROW ACCESS POLICIES": Listing(_POLICY_FIELDS, partial(_policy_rows, kind=ROW_ACCESS)),
}
