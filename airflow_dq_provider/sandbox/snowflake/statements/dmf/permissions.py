"""Who may attach a DMF, change an association and set a schedule."""

from __future__ import annotations

from airflow_dq_provider.sandbox.snowflake import errors
from airflow_dq_provider.sandbox.snowflake.catalog.metrics import EXECUTE
from airflow_dq_provider.sandbox.snowflake.catalog.objects import Association, Table
from airflow_dq_provider.sandbox.snowflake.catalog.rights import Rights
from airflow_dq_provider.sandbox.snowflake.tokens import display


def require_can_attach(rights: Rights, table: Table, role: str) -> None:
    """Raise unless the session may attach a DMF to the table.

    `role` is the EXECUTE AS ROLE, if any. SYSADMIN may name any role; the association is then suspended until that role
    has its privileges.
    """
    if rights.unlimited:
        return
    rights.require(EXECUTE)
    roles = rights.catalog.directory.roles
    if not role:
        rights.require("OWNERSHIP", table)
        if roles[table.owner].kind != "ROLE":
            raise errors.insufficient_privileges(table.noun, table.name)
    elif role not in rights.roles:  # Assumption.RUN_AS_HELD
        raise errors.missing("Role", display(role))
    else:
        Rights(rights.catalog, role).require("SELECT", table)


def require_can_change(rights: Rights, association: Association) -> None:
    if association.role not in rights.roles:  # Assumption.RUN_AS_HELD
        rights.require("OWNERSHIP", association.table)


def require_can_schedule(rights: Rights, table: Table) -> None:
    if not rights.has(EXECUTE):
        rights.require("OWNERSHIP", table)
