"""What every object has that can be owned and granted."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from airflow_dq_provider.sandbox.snowflake.clock import now
from airflow_dq_provider.sandbox.snowflake.tokens import Name, display

ROLE = "SYSADMIN"  # The connection's. Unlike Snowflake's, it may do everything.


class Grant(NamedTuple):
    by: str
    created: datetime
    passable: bool = False  # WITH GRANT OPTION


@dataclass(eq=False, kw_only=True)
class Securable:
    owner: str = ROLE
    comment: str | None = None
    created: datetime = field(default_factory=now)
    grants: dict[tuple[str, str], Grant] = field(default_factory=dict)  # By privilege and role.

    @property
    def noun(self) -> str:
        """What GRANT ... ON ALL calls one of these."""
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

    def endow(self, newcomer: Securable) -> None:
        """Apply future grants. A schema's for a kind of object hide all of its database's for that kind."""
        due = {key[1:]: grant for key, grant in self.future.items() if key[0] == newcomer.noun}
        if not due and self.parent:
            self.parent.endow(newcomer)
        for (privilege, role), grant in due.items():
            if privilege == "OWNERSHIP":
                newcomer.owner = role
            else:
                newcomer.grants[privilege, role] = grant._replace(created=now())


@dataclass(eq=False)
class Standalone(Securable):
    """An object that is only a name: the account, a warehouse, a role or the SNOWFLAKE database."""

    kind: str
    name: Name

    @property
    def noun(self) -> str:
        return self.kind

    @property
    def path(self) -> Name:
        return self.name
