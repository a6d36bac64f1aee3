"""The clauses that put policies and tags on a table or its columns, read into plain requests."""

from __future__ import annotations

from typing import NamedTuple

from airflow_dq_provider.sandbox.snowflake.tokens import Name, Reader


class SetPolicy(NamedTuple):
    column: str | None  # None for a row access policy.
    policy: Name
    arguments: list[str]
    force: bool = False


class UnsetPolicy(NamedTuple):
    column: str | None
    policy: Name = ()  # Empty to remove whichever policy is attached.


class SetTags(NamedTuple):
    column: str | None
    values: dict[Name, str | None]  # None takes the tag off.


Request = SetPolicy | UnsetPolicy | SetTags

_ON_TABLE = ("ADD ROW ACCESS POLICY", "DROP ROW ACCESS POLICY", "DROP ALL ROW ACCESS POLICIES", "SET TAG", "UNSET TAG")
_ON_COLUMN = ("SET MASKING POLICY", "UNSET MASKING POLICY", "SET TAG", "UNSET TAG")


def read_inline(reader: Reader, column: str | None) -> Request | None:
    """Read a policy or tag clause of CREATE, if one comes next. `column` is None after the column list."""
    policy = "ROW ACCESS POLICY" if column is None else "MASKING POLICY"
    if reader.accept(f"WITH {policy}", policy):
        return _read_policy(reader, column)
    if not reader.accept("WITH TAG (", "TAG ("):
        return None
    request = SetTags(column, read_tags(reader, setting=True))
    reader.expect(")")
    return request


def read_alteration(reader: Reader) -> list[Request]:
    """Read the policy and tag actions of an ALTER TABLE. For any other action, consume nothing and return []."""
    if any(map(reader.at, _ON_TABLE)):
        return reader.listed(lambda inner: _read_action(inner, None))
    start = reader.position
    if reader.accept("ALTER", "MODIFY"):
        named = reader.position + reader.at("COLUMN") + 1
        if any(map(Reader(reader.source, reader.tokens[named:]).at, _ON_COLUMN)):
            return reader.listed(_read_column_action)
    reader.position = start
    return []


def _read_column_action(reader: Reader) -> Request:
    reader.accept("COLUMN")
    return _read_action(reader, reader.identifier())


def _read_action(reader: Reader, column: str | None) -> Request:
    action = reader.expect(*(_ON_TABLE if column is None else _ON_COLUMN))
    if action.endswith("TAG"):
        return SetTags(column, read_tags(reader, setting=action == "SET TAG"))
    if action.startswith(("ADD", "SET")):
        request = _read_policy(reader, column)
        return request._replace(force=bool(column and reader.accept("FORCE")))
    return UnsetPolicy(column, reader.name() if action == "DROP ROW ACCESS POLICY" else ())


def _read_policy(reader: Reader, column: str | None) -> SetPolicy:
    name = reader.name()
    if column is not None and not reader.at("USING"):
        return SetPolicy(column, name, [column])
    reader.expect("ON" if column is None else "USING")
    return SetPolicy(column, name, reader.enclosed(Reader.identifier))


def read_tags(reader: Reader, setting: bool) -> dict[Name, str | None]:
    values: dict[Name, str | None] = {}
    while not values or (not reader.at(", COLUMN") and reader.accept(",")):
        name = reader.name()
        values[name] = reader.string() if setting and reader.expect("=") else None
    return values
