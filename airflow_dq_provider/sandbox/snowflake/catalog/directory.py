"""The account's roles and warehouses, and the privileges that it starts with."""

from __future__ import annotations

from dataclasses import dataclass, field

from airflow_dq_provider.sandbox.snowflake.catalog.privileges import PRIVILEGES
from airflow_dq_provider.sandbox.snowflake.catalog.securable import ROLE, AccountObject, Grant
from airflow_dq_provider.sandbox.snowflake.clock import now
from airflow_dq_provider.sandbox.snowflake.tokens import Name

ACCOUNT = "SANDBOX"
USER = "SANDBOX"
WAREHOUSE = "SANDBOX_WH"
PUBLIC = "PUBLIC"

_SYSTEM_ROLES = {
    "ACCOUNTADMIN": "",
    ROLE: "ACCOUNTADMIN",
    "SECURITYADMIN": "ACCOUNTADMIN",
    "USERADMIN": "SECURITYADMIN",
}
_DATABASE_ROLES = ("DATA_METRIC_USER", "USAGE_VIEWER", "GOVERNANCE_VIEWER", "OBJECT_VIEWER", "SECURITY_VIEWER")


@dataclass(eq=False)
class Role(AccountObject):
    """A role. Granting it to another role is stored as a USAGE grant on it."""

    users: dict[str, Grant] = field(default_factory=dict)

    @property
    def key(self) -> str:
        return role_key(self.name)


def role_key(name: Name) -> str:
    return ".".join(name)


class Directory:
    def __init__(self) -> None:
        self.account = AccountObject("ACCOUNT", (ACCOUNT,), owner="")
        self.snowflake = AccountObject("DATABASE", ("SNOWFLAKE",), owner="")
        self.warehouses = {WAREHOUSE: AccountObject("WAREHOUSE", (WAREHOUSE,))}
        self.roles: dict[str, Role] = {}
        self._held: dict[str, frozenset[str]] = {}
        built_in = Grant("", now())
        for name, holder in {**_SYSTEM_ROLES, PUBLIC: ""}.items():
            self._add_built_in("ROLE", (name,), holder)
        for name in _DATABASE_ROLES:
            self._add_built_in("DATABASE ROLE", ("SNOWFLAKE", name), ROLE)
        for name, holder in {"ADMIN": ROLE, "VIEWER": ROLE, "LOOKUP": PUBLIC}.items():
            self._add_built_in("APPLICATION ROLE", ("SNOWFLAKE", f"DATA_QUALITY_MONITORING_{name}"), holder)
        self.roles[ROLE].users[USER] = built_in
        held = [(privilege, ROLE) for privilege in PRIVILEGES["ACCOUNT"]]
        self.account.grants = dict.fromkeys(
            [*held, ("MANAGE GRANTS", "SECURITYADMIN"), ("CREATE ROLE", "USERADMIN")], built_in
        )
        self.warehouses[WAREHOUSE].grants["USAGE", PUBLIC] = built_in

    def _add_built_in(self, kind: str, name: Name, holder: str) -> None:
        grants = {("USAGE", holder): Grant("", now())} if holder else {}
        self.roles[role_key(name)] = Role(kind, name, owner="", grants=grants)

    def changed(self) -> None:
        self._held = {}

    def held_by(self, key: str) -> frozenset[str]:
        """Return the role and every role granted to it, directly or not. For an unknown role, return none."""
        known = self._held
        if key not in known:
            role = self.roles.get(key)
            held: set[str] = set()
            found = set() if role is None else {key, PUBLIC} if role.kind == "ROLE" else {key}
            while found:
                held |= found
                found = {one.key for one in self.roles.values() if any(to in found for _, to in one.grants)} - held
            known[key] = frozenset(held)
        return known[key]
