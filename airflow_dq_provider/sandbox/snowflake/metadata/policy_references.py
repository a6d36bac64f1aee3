"""Where policies and tags apply: the rows of POLICY_REFERENCES and TAG_REFERENCES, and the functions of those names."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Sequence

from airflow_dq_provider.sandbox.snowflake import errors
from airflow_dq_provider.sandbox.snowflake.catalog.objects import Column, Database, Schema, Table
from airflow_dq_provider.sandbox.snowflake.catalog.policies import (
    MASKING,
    ROW_ACCESS,
    PolicyUse,
    Taggable,
    inherited_tags,
    policy_uses,
)
from airflow_dq_provider.sandbox.snowflake.catalog.rights import Rights
from airflow_dq_provider.sandbox.snowflake.compiler.context import Scope
from airflow_dq_provider.sandbox.snowflake.results import Result, Row, text_fields
from airflow_dq_provider.sandbox.snowflake.tokens import display, parse_name

POLICY_FIELDS = text_fields(
    """POLICY_DB POLICY_SCHEMA POLICY_NAME POLICY_KIND REF_DATABASE_NAME REF_SCHEMA_NAME REF_ENTITY_NAME
    REF_ENTITY_DOMAIN REF_COLUMN_NAME REF_ARG_COLUMN_NAMES TAG_DATABASE TAG_SCHEMA TAG_NAME POLICY_STATUS"""
)
TAG_FIELDS = text_fields(
    """TAG_DATABASE TAG_SCHEMA TAG_NAME TAG_VALUE APPLY_METHOD OBJECT_DATABASE OBJECT_SCHEMA OBJECT_NAME DOMAIN
    COLUMN_NAME"""
)
Lineage = Sequence[Taggable]  # An object, and then its ancestors.


def policy_row(table: Table, use: PolicyUse) -> Row:
    policy = use.applied.policy
    given = table.column_names(use.applied.columns[1:] if use.column else use.applied.columns)
    return (
        *(*policy.path, policy.kind.replace(" ", "_"), *table.path, table.noun.replace(" ", "_")),
        *(use.column and use.column.name, f"[ {json.dumps(given, ensure_ascii=False)[1:-1]} ]" if given else None),
        *(use.tag.path if use.tag else (None, None, None)),
        "ACTIVE",
    )


def lineage_of(subject: Database | Schema | Table, column: Column | None = None) -> Lineage:
    if isinstance(subject, Table):
        return [*([column] if column else []), subject, subject.schema, subject.schema.database]
    return [subject, subject.database] if isinstance(subject, Schema) else [subject]


def _domain(holder: Taggable) -> str:
    return "COLUMN" if isinstance(holder, Column) else "TABLE" if isinstance(holder, Table) else holder.noun


def tagged_object(lineage: Lineage) -> Row:
    """Return the values of the columns from OBJECT_DATABASE to COLUMN_NAME."""
    column = lineage[0].name if isinstance(lineage[0], Column) else None
    *container, name = next(holder for holder in lineage if not isinstance(holder, Column)).path
    return *(*container, None, None)[:2], name, _domain(lineage[0]), column


def _policy_references(arguments: dict[str, str], scope: Scope) -> Result:
    rights = scope.compilation.rights
    if set(arguments) == {"POLICY_NAME"}:
        path = scope.namespace.qualify(parse_name(arguments["POLICY_NAME"]))
        named = [one for kind in (MASKING, ROW_ACCESS) if (one := rights.schema(path).members.get((kind, path[2])))]
        if not named:
            raise errors.missing("Policy", display(*path))
        found = [
            (table, use)
            for table in rights.catalog.tables()
            for use in policy_uses(table)
            if use.applied.policy in named
        ]
    elif set(arguments) == {"REF_ENTITY_NAME", "REF_ENTITY_DOMAIN"}:
        table = _entity(arguments["REF_ENTITY_NAME"], arguments["REF_ENTITY_DOMAIN"].upper(), scope)
        found = [(table, use) for use in policy_uses(table)]
    else:
        raise errors.compilation("POLICY_REFERENCES takes POLICY_NAME, or REF_ENTITY_NAME and REF_ENTITY_DOMAIN.")
    return Result.of(POLICY_FIELDS, (policy_row(table, use) for table, use in found if _is_shown(rights, table, use)))


def _is_shown(rights: Rights, table: Table, use: PolicyUse) -> bool:
    policy = use.applied.policy  # Assumption.HIDDEN_POLICIES
    return rights.has(f"APPLY {policy.kind}") or (rights.owns(table) and rights.has("APPLY", policy))


def _entity(name: str, domain: str, scope: Scope) -> Table:
    if domain not in ("TABLE", "VIEW"):
        raise errors.not_modelled(f"the domain '{domain}'")
    table = scope.compilation.session.table(parse_name(name), domain.capitalize(), scope.namespace)
    if domain == "VIEW" and not table.kind.is_view:
        raise errors.missing("View", table.full_name)
    return table


def _name_and_domain(arguments: dict[str, str]) -> tuple[str, str]:
    if set(arguments) != {"0", "1"}:
        raise errors.compilation("The tag reference functions take a name and a domain, by position.")
    if arguments["1"].upper() == "VIEW":
        raise errors.compilation("Invalid value VIEW for argument OBJECT_TYPE. Please use object type TABLE.")
    return arguments["0"], arguments["1"].upper()


def _tag_references(arguments: dict[str, str], scope: Scope) -> Result:
    (name, domain), rights = _name_and_domain(arguments), scope.compilation.rights
    if domain in ("DATABASE", "SCHEMA"):
        path = scope.namespace.qualify(parse_name(name), 1 if domain == "DATABASE" else 2)
        return _tags([lineage_of(rights.database(path[0]) if domain == "DATABASE" else rights.schema(path))])
    if domain != "COLUMN":
        return _tags([lineage_of(_entity(name, domain, scope))])
    *table_name, column_name = parse_name(name, most=4)
    table = _entity(display(*table_name), "TABLE", scope)
    table.column_ids([column_name])
    return _tags([lineage_of(table, table.column(column_name))])


def _column_tag_references(arguments: dict[str, str], scope: Scope) -> Result:
    table = _entity(*_name_and_domain(arguments), scope)
    return _tags([lineage_of(table, column) for column in table.columns])


def _tags(lineages: Sequence[Lineage]) -> Result:
    def rows(lineage: Lineage) -> Iterator[Row]:
        for tag, (holder, tagging) in inherited_tags(*lineage).items():
            method = "MANUAL" if holder is lineage[0] else "INHERITED"
            yield *tag.path, tagging.value, method, *tagged_object(lineage), _domain(holder)

    return Result.of([*TAG_FIELDS, *text_fields("LEVEL")], (row for lineage in lineages for row in rows(lineage)))


FUNCTIONS: dict[str, Callable[[dict[str, str], Scope], Result]] = {
    "POLICY_REFERENCES": _policy_references,
    "TAG_REFERENCES": _tag_references,
    "TAG_REFERENCES_ALL_COLUMNS": _column_tag_references,
}
