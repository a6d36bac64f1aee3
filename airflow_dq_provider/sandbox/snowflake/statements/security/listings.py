"""SHOW GRANTS, SHOW FUTURE GRANTS and SHOW ROLES."""

from __future__ import annotations

from collections.abc import Iterator

from airflow_dq_provider.sandbox.snowflake import errors
from airflow_dq_provider.sandbox.snowflake.catalog.catalog import Catalog
from airflow_dq_provider.sandbox.snowflake.catalog.directory import USER, Role
from airflow_dq_provider.sandbox.snowflake.catalog.securable import ROLE, Container, Grant, Securable
from airflow_dq_provider.sandbox.snowflake.results import Result, Row, fields, text_fields
from airflow_dq_provider.sandbox.snowflake.runtime.execution import Execution
from airflow_dq_provider.sandbox.snowflake.statements.listing import CREATED, Listing, flag
from airflow_dq_provider.sandbox.snowflake.statements.security.roles import ROLE_KINDS, get_role
from airflow_dq_provider.sandbox.snowflake.statements.security.subjects import read_container, read_subject
from airflow_dq_provider.sandbox.snowflake.tokens import Name, Reader
from airflow_dq_provider.sandbox.snowflake.types import COUNT

_GRANT_FIELDS = [*CREATED, *text_fields("privilege granted_on name granted_to grantee_name grant_option granted_by")]
_HOLDER_FIELDS = [*CREATED, *text_fields("role granted_to grantee_name granted_by")]
_FUTURE_FIELDS = [*CREATED, *text_fields("privilege grant_on name grant_to grantee_name grant_option")]


def show_grants(execution: Execution, reader: Reader) -> Result:
    with execution.account.lock:
        result = _grants(execution, reader)
    reader.finish()
    return result


def _grants(execution: Execution, reader: Reader) -> Result:
    catalog = execution.account.catalog
    if reader.done or reader.accept("TO USER"):
        user = USER if reader.done else reader.identifier()
        held = [(role, role.users[user]) for role in catalog.directory.roles.values() if user in role.users]
        return Result.of(_HOLDER_FIELDS, [(grant.created, role.key, "USER", user, grant.by) for role, grant in held])
    form = reader.expect("ON", "TO", "OF")
    if form == "ON":
        rows = ((*row[:-1], "ROLE", row[-1]) for row in _grant_rows(catalog, read_subject(execution, reader)))
        return Result.of([*_GRANT_FIELDS[:-1], *text_fields("granted_by_role_type granted_by")], rows)
    role = _read_role(execution, reader)
    if form == "OF":
        holders = [(*_grantee(catalog, holder), grant) for (_, holder), grant in role.grants.items()]
        holders += [("USER", user, grant) for user, grant in role.users.items()]
        return Result.of(_HOLDER_FIELDS, [(one.created, role.key, kind, name, one.by) for kind, name, one in holders])
    return Result.of(_GRANT_FIELDS, (row for one in catalog.securables() for row in _grant_rows(catalog, one, role)))


def _read_role(execution: Execution, reader: Reader) -> Role:
    role, rights = get_role(execution, reader.expect(*ROLE_KINDS), reader.name()), execution.session.rights
    if not (rights.holds(role.key) or rights.owns(role) or rights.has("MANAGE GRANTS")):  # Assumption.OTHERS_GRANTS
        raise errors.missing(role.kind.capitalize(), role.full_name)
    return role


def _word(noun: str) -> str:
    return noun.replace(" ", "_")


def _grantee(catalog: Catalog, key: str) -> tuple[str, str]:
    role = catalog.directory.roles[key]
    return _word(role.kind), key


def _grant_rows(catalog: Catalog, subject: Securable, to: Role | None = None) -> Iterator[Row]:
    ownership = {("OWNERSHIP", subject.owner): Grant(subject.owner, subject.created, True)} if subject.owner else {}
    noun = "FUNCTION" if subject.noun == "DATA METRIC FUNCTION" else _word(subject.noun)
    for (privilege, role), grant in (ownership | subject.grants).items():
        if to is None or role == to.key:
            with_grant_option = str(grant.with_grant_option).lower()
            yield (
                grant.created,
                privilege,
                noun,
                subject.full_name,
                *_grantee(catalog, role),
                with_grant_option,
                grant.by,
            )


def show_future_grants(execution: Execution, reader: Reader) -> Result:
    catalog = execution.account.catalog
    with execution.account.lock:
        to = _read_role(execution, reader) if reader.expect("IN", "TO") == "TO" else None
        containers = catalog.securables() if to else [read_container(execution, reader)]
        reader.finish()
        rows = [
            (
                *(grant.created, privilege, _word(noun), f"{container.full_name}.<{_word(noun)}>"),
                *(*_grantee(catalog, role), str(grant.with_grant_option).lower()),
            )
            for container in containers
            if isinstance(container, Container)
            for (noun, privilege, role), grant in container.future.items()
            if to is None or role == to.key
        ]
    return Result.of(_FUTURE_FIELDS, rows)


def _role_rows(execution: Execution, _: Name) -> Iterator[Row]:
    roles, rights = execution.account.catalog.directory.roles, execution.session.rights
    for key, role in sorted(roles.items()):
        if role.kind == "ROLE":
            under = sum(("USAGE", key) in other.grants for other in roles.values())
            yield (
                *(role.created, key, flag(key == ROLE), flag(key == rights.role)),
                flag(key != rights.role and key in rights.roles),
                *(len(role.users), len(role.grants), under, role.owner, role.comment or ""),
            )


ROLES = Listing(
    [
        *CREATED,
        *text_fields("name is_default is_current is_inherited"),
        *fields(assigned_to_users=COUNT, granted_to_roles=COUNT, granted_roles=COUNT),
        *text_fields("owner comment"),
    ],
    _role_rows,
)
