"""Reads the privileges that a role holds, directly or through other roles."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from airflow_dq_provider.adapters.database import Database
from airflow_dq_provider.adapters.snowflake.refusals import rows_if_visible
from airflow_dq_provider.model.errors import StatementError
from airflow_dq_provider.model.names import SchemaName, split_name
from airflow_dq_provider.sql import quoting

_ROLE_KINDS = ("ROLE", "DATABASE_ROLE", "APPLICATION_ROLE")
_CONTAINERS = ("ACCOUNT", "DATABASE", "SCHEMA", "FUNCTION", *_ROLE_KINDS)


class Privilege(NamedTuple):
    """``kind`` is as SHOW GRANTS spells it, but ``TABLE`` stands for views and for tables of every kind."""

    verb: str
    kind: str
    name: tuple[str, ...] = ()


@dataclass
class EffectivePrivileges:
    privileges: set[Privilege] = field(default_factory=set)
    roles: set[tuple[str, ...]] = field(default_factory=set)
    complete: bool = True
    """False if we may not read the grants of the role, or of one that it inherits."""

    def has(self, wanted: Privilege) -> bool:
        if wanted.kind in _ROLE_KINDS:
            return wanted.name in self.roles
        enough = {wanted, wanted._replace(verb="OWNERSHIP")}
        if wanted.verb == "APPLY":
            enough.add(Privilege(f"APPLY {wanted.kind.replace('_', ' ')}", "ACCOUNT"))
        return bool(enough & self.privileges)


@dataclass
class Grants:
    warehouse: Database
    _direct: dict[tuple[str, tuple[str, ...]], list[Privilege] | None] = field(default_factory=dict)

    def held_by(self, role: str) -> EffectivePrivileges:
        """Return what the role holds, with what it inherits from other roles and from PUBLIC."""
        held = EffectivePrivileges()
        todo: list[tuple[str, tuple[str, ...]]] = [("ROLE", (role,)), ("ROLE", ("PUBLIC",))]
        while todo:
            kind, name = todo.pop()
            if name in held.roles:
                continue
            held.roles.add(name)
            # Of the roles in the SNOWFLAKE database we only need to know that they are held, not what they hold.
            direct = [] if kind != "ROLE" and name[0] == "SNOWFLAKE" else self._granted_to(kind, name)
            held.complete &= direct is not None
            held.privileges.update(direct or ())
            todo += [(one.kind, one.name) for one in direct or () if one.kind in _ROLE_KINDS and one.verb == "USAGE"]
        return held

    def future_dmf_users(self, schema: SchemaName) -> set[tuple[str, ...]]:
        """Return the roles that will be able to use DMFs created in the schema later.

        A grant on future FUNCTIONS is not counted, since Snowflake is ceasing to apply those to DMFs.
        """
        for scope in (f"SCHEMA {schema}", f"DATABASE {quoting.qualified(schema.database)}"):
            try:
                rows = self.warehouse.query(f"SHOW FUTURE GRANTS IN {scope}")
            except StatementError:
                return set()
            # A schema's future grants on a kind of object override its database's.
            if on_dmfs := [row for row in rows if row["GRANT_ON"].replace(" ", "_") == "DATA_METRIC_FUNCTION"]:
                return {_name(row["GRANTEE_NAME"]) for row in on_dmfs if row["PRIVILEGE"] in ("USAGE", "OWNERSHIP")}
        return set()

    def _granted_to(self, kind: str, name: tuple[str, ...]) -> list[Privilege] | None:
        if (kind, name) not in self._direct:
            try:
                rows = self.warehouse.query(f"SHOW GRANTS TO {kind.replace('_', ' ')} {quoting.qualified(*name)}")
                self._direct[kind, name] = [_privilege(r["PRIVILEGE"], r["GRANTED_ON"], r["NAME"]) for r in rows]
            except StatementError:
                self._direct[kind, name] = None
        return self._direct[kind, name]


def schema_is_visible(warehouse: Database, schema: SchemaName) -> bool:
    views, name = quoting.qualified(schema.database, "INFORMATION_SCHEMA"), quoting.text(schema.schema)
    return bool(rows_if_visible(warehouse, f"SELECT 1 FROM {views}.SCHEMATA WHERE SCHEMA_NAME = {name}"))


def _privilege(verb: str, on: str, name: str) -> Privilege:
    kind = on.replace(" ", "_").removeprefix("DATA_METRIC_")
    if kind == "FUNCTION":  # The arguments follow the name, inside or outside its quotes.
        bare = name.partition("(")[0]
        name = bare + '"' * (bare.count('"') % 2)
    kind = "TABLE" if kind not in _CONTAINERS and kind.endswith(("TABLE", "VIEW")) else kind
    return Privilege(verb, kind, () if kind == "ACCOUNT" else _name(name))


def _name(shown: str) -> tuple[str, ...]:
    return tuple(part.text for part in split_name(shown))
