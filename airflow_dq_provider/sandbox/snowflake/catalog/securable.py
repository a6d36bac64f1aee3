"""The base classes of objects that have an owner and grants."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from airflow_dq_provider.sandbox.snowflake.clock import now
from airflow_dq_provider.sandbox.snowflake.tokens import Name, display

ROLE = "SYSADMIN"  # The default role. Unlike Snowflake's SYSADMIN, it may do everything.


class Grant(NamedTuple):
    by: str
    created: datetime
    with_grant_option: bool = False


@dataclass(eq=False, kw_only=True)
class Securable:
    owner: str = ROLE
    comment: str | None = None
    created: datetime = field(default_factory=now)
    grants: dict[tuple[str, str], Grant] = field(default_factory=dict)  # By privilege and role.

    @property
    def noun(self) -> str:
        """Return the object's type as GRANT spells it, such as TABLE or MASKING POLICY."""
        raise NotImplementedError

    @property
    def path(self) -> Name:
        raise NotImplementedError

    @property
    def full_name(self) -> str:
        return display(*self.path)


@dataclass(eq=False, kw_only=True)
class Container(Securable):
    future: dict[tuple[str, str, str], Grant] = field(default_factory=dict)  # By noun, privilege and role.

    @property
    def parent(self) -> Container | None:
        return None

    def apply_future_grants(self, created_object: Securable) -> None:
        """Give a new object its future grants. If the schema has any for its type, the database's are ignored."""
        due = {key[1:]: grant for key, grant in self.future.items() if key[0] == created_object.noun}
        if not due and self.parent:
            self.parent.apply_future_grants(created_object)
        for (privilege, role), grant in due.items():
            if privilege == "OWNERSHIP":
                created_object.owner = role
            else:
                created_object.grants[privilege, role] = grant._replace(created=now())


@dataclass(eq=False)
class AccountObject(Securable):
    """An object that is only a name: the account, a warehouse, a role or the SNOWFLAKE database."""

    kind: str
    name: Name

    @property
    def noun(self) -> str:
        return self.kind

    @property
    def path(self) -> Name:
        return self.name
