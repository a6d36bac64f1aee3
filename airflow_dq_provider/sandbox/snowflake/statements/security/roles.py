"""CREATE and DROP of roles and warehouses. Users are accepted without effect: there is only one."""

from __future__ import annotations

from airflow_dq_provider.sandbox.snowflake import errors
from airflow_dq_provider.sandbox.snowflake.catalog.directory import Role, role_key
from airflow_dq_provider.sandbox.snowflake.catalog.securable import AccountObject, Container
from airflow_dq_provider.sandbox.snowflake.results import Result, status
from airflow_dq_provider.sandbox.snowflake.runtime.execution import Execution
from airflow_dq_provider.sandbox.snowflake.statements import clauses
from airflow_dq_provider.sandbox.snowflake.tokens import Name, Reader, display

ROLE_KINDS = ("ROLE", "DATABASE ROLE", "APPLICATION ROLE")


def _path(execution: Execution, kind: str, name: Name) -> Name:
    return execution.session.namespace.qualify(name, 1 if kind == "ROLE" else 2)


def get_role(execution: Execution, kind: str, name: Name) -> Role:
    path = _path(execution, kind, name)
    role = execution.account.catalog.directory.roles.get(role_key(path))
    if role is None or role.kind != kind:
        raise errors.missing(kind.capitalize(), display(*path))
    return role


def create_role(execution: Execution, reader: Reader, modifiers: set[str], kind: str) -> Result:
    catalog = execution.account.catalog
    creation = clauses.read_create_clause(reader, modifiers)
    comment = reader.string() if reader.accept("COMMENT =") else None
    reader.finish()
    with execution.account.lock:
        rights, path = execution.session.rights, _path(execution, kind, creation.name)
        rights.require(f"CREATE {kind}", None if kind == "ROLE" else rights.database(path[0]))
        if existing := catalog.directory.roles.get(role_key(path)):
            if not creation.replace:
                return clauses.already_exists(creation)
            _remove(execution, existing)
        catalog.directory.roles[role_key(path)] = Role(kind, path, owner=rights.role, comment=comment)
        catalog.grants_changed()
    return status(f"Role {path[-1]} successfully created.")


def drop_role(execution: Execution, reader: Reader, kind: str) -> Result:
    optional = reader.accept("IF EXISTS")
    name = reader.name()
    reader.finish()
    with execution.account.lock:
        if optional and role_key(_path(execution, kind, name)) not in execution.account.catalog.directory.roles:
            return clauses.already_dropped(name)
        _remove(execution, get_role(execution, kind, name))
    return status(f"{name[-1]} successfully dropped.")


def _remove(execution: Execution, role: Role) -> None:
    """Drop a role and its grants. The objects that it owned pass to the current role."""
    catalog, rights = execution.account.catalog, execution.session.rights
    if not role.owner or role.key == rights.role:
        raise errors.insufficient_privileges("role", role.key)
    rights.require("OWNERSHIP", role)
    del catalog.directory.roles[role.key]
    for subject in catalog.securables():
        subject.owner = rights.role if subject.owner == role.key else subject.owner
        subject.grants = {key: grant for key, grant in subject.grants.items() if key[-1] != role.key}
        if isinstance(subject, Container):
            subject.future = {key: grant for key, grant in subject.future.items() if key[-1] != role.key}
    catalog.grants_changed()


def create_warehouse(execution: Execution, reader: Reader, modifiers: set[str]) -> Result:
    """Create a warehouse, ignoring its settings."""
    creation = clauses.read_create_clause(reader, modifiers)
    name, warehouses = creation.name[-1], execution.account.catalog.directory.warehouses
    with execution.account.lock:
        rights = execution.session.rights
        rights.require("CREATE WAREHOUSE")
        if name in warehouses:
            if not creation.replace:
                return clauses.already_exists(creation)
            rights.require("OWNERSHIP", warehouses[name])
        warehouses[name] = AccountObject("WAREHOUSE", (name,), owner=rights.role)
    return status(f"Warehouse {name} successfully created.")


def accept_unmodelled(_: Execution, reader: Reader, noun: str) -> Result:
    """Accept a statement without doing anything, so that a set-up script written for a real account runs."""
    reader.accept("IF NOT EXISTS", "IF EXISTS")
    return status(f"{noun.title()} {display(*reader.name())} is accepted, but has no effect in the sandbox.")
