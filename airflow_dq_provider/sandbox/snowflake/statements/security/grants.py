"""GRANT and REVOKE."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

from airflow_dq_provider.sandbox.snowflake import errors
from airflow_dq_provider.sandbox.snowflake.catalog.directory import Role
from airflow_dq_provider.sandbox.snowflake.catalog.objects import Database, Schema
from airflow_dq_provider.sandbox.snowflake.catalog.privileges import IN_SCHEMA, PRIVILEGES, plural
from airflow_dq_provider.sandbox.snowflake.catalog.rights import Rights
from airflow_dq_provider.sandbox.snowflake.catalog.securable import ROLE, Grant, Securable
from airflow_dq_provider.sandbox.snowflake.clock import now
from airflow_dq_provider.sandbox.snowflake.results import Result, status
from airflow_dq_provider.sandbox.snowflake.runtime.execution import Execution
from airflow_dq_provider.sandbox.snowflake.statements.security.roles import ROLE_KINDS, get_role
from airflow_dq_provider.sandbox.snowflake.statements.security.subjects import read_container, read_subject
from airflow_dq_provider.sandbox.snowflake.tokens import Reader

Key = TypeVar("Key")
_PLURALS = {plural(noun): noun for noun in (*IN_SCHEMA, "SCHEMA")}


@dataclass(frozen=True)
class _Change:
    """A GRANT or REVOKE: who issues it, the grantee, and any option at its end."""

    rights: Rights
    granting: bool
    grantee: str
    ending: str | None

    def apply(self, grants: dict[Key, Grant], key: Key) -> None:
        if self.granting:
            with_grant_option = self.ending == "WITH GRANT OPTION" or (key in grants and grants[key].with_grant_option)
            grants[key] = Grant(self.rights.role, now(), with_grant_option)
        else:
            grants.pop(key, None)

    def require_authority(self, subject: Securable, privilege: str) -> None:
        held = (subject.grants.get((privilege, role)) for role in self.rights.roles)
        if not (self.rights.has("MANAGE GRANTS") or any(grant and grant.with_grant_option for grant in held)):
            self.rights.require("OWNERSHIP", subject)
        if not self.granting and not subject.owner and self.grantee == ROLE:
            raise errors.not_modelled(f"taking from {ROLE}, which may do everything; use another role")


def change_grants(execution: Execution, reader: Reader, granting: bool) -> Result:
    with execution.account.lock:
        if kind := reader.accept(*ROLE_KINDS):
            _change_role(execution, reader, kind, granting)
        else:
            _change_privileges(execution, reader, granting)
        execution.account.catalog.grants_changed()
    return status()


def _read_change(execution: Execution, reader: Reader, granting: bool) -> _Change:
    reader.expect("TO" if granting else "FROM")
    if reader.at("SHARE") or reader.at("USER") or reader.at("APPLICATION"):
        raise errors.not_modelled(f"privileges of a {reader.peek().key}")
    grantee = get_role(execution, reader.accept("ROLE", "DATABASE ROLE") or "ROLE", reader.name())
    endings = ("WITH GRANT OPTION", "COPY CURRENT GRANTS", "REVOKE CURRENT GRANTS")
    ending = reader.accept(*endings) if granting else reader.accept("RESTRICT", "CASCADE")
    reader.finish()
    return _Change(execution.session.rights, granting, grantee.key, ending)


def _change_role(execution: Execution, reader: Reader, kind: str, granting: bool) -> None:
    roles = [get_role(execution, kind, name) for name in reader.listed(Reader.name)]
    if reader.accept("TO USER" if granting else "FROM USER"):
        user = reader.identifier()
        reader.finish()
        change = _Change(execution.session.rights, granting, user, None)
        for role in roles:
            change.require_authority(role, "USAGE")
            change.apply(role.users, user)
        return
    change = _read_change(execution, reader, granting)
    for role in roles:
        change.require_authority(role, "USAGE")
        if granting and change.grantee in Rights(change.rights.catalog, role.key).roles - {"PUBLIC"}:
            raise errors.compilation(f"Granting {role.key} to {change.grantee} would create a cycle of roles.")
    for role in roles:
        change.apply(role.grants, ("USAGE", change.grantee))


def _change_privileges(execution: Execution, reader: Reader, granting: bool) -> None:
    named = reader.listed(_read_privilege)
    reader.expect("ON")
    if reader.at("FUNCTION SNOWFLAKE . CORE"):  # Everyone can use these already.
        reader.until("TO", "FROM")
        _read_change(execution, reader, granting)
    elif extent := reader.accept("ALL", "FUTURE"):
        noun = _PLURALS[reader.expect(*_PLURALS)]
        reader.expect("IN")
        container = read_container(execution, reader)
        change, privileges = _read_change(execution, reader, granting), _checked(named, noun)
        if extent == "FUTURE":
            _change_future(change, container, noun, privileges)
        else:
            _change_present(change, _all_in(container, noun), privileges)
    else:
        subject = read_subject(execution, reader)
        is_shared = subject is execution.account.catalog.directory.snowflake
        if is_shared and named != ["IMPORTED PRIVILEGES"]:
            raise errors.compilation("Granting individual privileges on imported database is not allowed.", 3042)
        privileges = ["USAGE"] if is_shared else _checked(named, subject.noun)
        _change_present(_read_change(execution, reader, granting), [subject], privileges)


def _read_privilege(reader: Reader) -> str:
    words = [token.key for token in reader.until(",", "ON").tokens]
    if not (words and all(words)):
        raise reader.unexpected()
    return " ".join(words)


def _checked(named: Sequence[str], noun: str) -> Sequence[str]:
    if list(named) in (["ALL"], ["ALL PRIVILEGES"]):
        return PRIVILEGES[noun]
    if list(named) == ["OWNERSHIP"] and noun != "ACCOUNT":
        return named
    for privilege in named:
        if privilege not in PRIVILEGES[noun]:
            raise errors.compilation(f"Invalid object type '{noun}' for privilege '{privilege}'.", 3008)
    return named


def _all_in(container: Database | Schema, noun: str) -> list[Securable]:
    schemas = [container] if isinstance(container, Schema) else container.schemas.values()
    # Assumption.FUNCTIONS_ARE_NOT_DMFS
    return [one for schema in schemas for one in (schema, *schema.contents()) if one.noun == noun]


def _change_future(change: _Change, container: Database | Schema, noun: str, privileges: Sequence[str]) -> None:
    if not change.rights.has("MANAGE GRANTS"):
        raise errors.insufficient_privileges(container.noun, container.name)
    for privilege in privileges:
        change.apply(container.future, (noun, privilege, change.grantee))


def _change_present(change: _Change, subjects: Sequence[Securable], privileges: Sequence[str]) -> None:
    for subject in subjects:
        if subject.noun == "ACCOUNT" and change.rights.catalog.directory.roles[change.grantee].kind != "ROLE":
            raise errors.compilation("A database role cannot hold privileges on the account.")
        for privilege in privileges:
            change.require_authority(subject, privilege)
    if list(privileges) == ["OWNERSHIP"]:
        _transfer(change, subjects)
        return
    for subject in subjects:
        for privilege in privileges:
            change.apply(subject.grants, (privilege, change.grantee))


def _transfer(change: _Change, subjects: Sequence[Securable]) -> None:
    if not change.granting:
        raise errors.compilation("OWNERSHIP can only be transferred, with GRANT.")
    for subject in subjects:
        if subject.grants and not isinstance(subject, Role) and not (change.ending or "").endswith("CURRENT GRANTS"):
            privilege, role = next(iter(subject.grants))
            raise errors.SqlError(
                f"SQL execution error: Dependent grant of privilege '{privilege}' on securable '{subject.full_name}' "
                f"to role '{role}' exists. It must be revoked first. More than one dependent grant may exist: use "
                "'REVOKE CURRENT GRANTS' or 'COPY CURRENT GRANTS'.",
                3036,
                "23001",
            )
    for subject in subjects:
        subject.owner = change.grantee
        if change.ending == "REVOKE CURRENT GRANTS":
            subject.grants = {}
