"""Primary, unique and foreign keys. They are recorded and listed, but not enforced."""

from __future__ import annotations

import uuid
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from airflow_dq_provider.sandbox.snowflake import errors
from airflow_dq_provider.sandbox.snowflake.catalog.objects import Key, Table
from airflow_dq_provider.sandbox.snowflake.clock import now
from airflow_dq_provider.sandbox.snowflake.results import Row, fields, text_fields
from airflow_dq_provider.sandbox.snowflake.runtime.sessions import Session
from airflow_dq_provider.sandbox.snowflake.tokens import Name, Reader, display
from airflow_dq_provider.sandbox.snowflake.types import COUNT, LTZ

PRIMARY, UNIQUE, FOREIGN = "PRIMARY KEY", "UNIQUE", "FOREIGN KEY"
_ACTIONS = ("CASCADE", "SET NULL", "SET DEFAULT", "RESTRICT", "NO ACTION")
_IGNORED_OPTIONS = (
    *("NOT ENFORCED", "ENFORCED", "NOT DEFERRABLE", "DEFERRABLE", "INITIALLY DEFERRED", "INITIALLY IMMEDIATE"),
    *("ENABLE", "DISABLE", "VALIDATE", "NOVALIDATE", "RELY", "NORELY", "MATCH FULL", "MATCH SIMPLE", "MATCH PARTIAL"),
    *(f"ON {event} {action}" for event in ("UPDATE", "DELETE") for action in _ACTIONS),
)
KEY_FIELDS = [
    *fields(created_on=LTZ),
    *text_fields("database_name schema_name table_name column_name"),
    *fields(key_sequence=COUNT),
    *text_fields("constraint_name rely comment"),
]
IMPORTED_FIELDS = [
    *fields(created_on=LTZ),
    *text_fields(
        " ".join(f"{side}_{part}_name" for side in ("pk", "fk") for part in ("database", "schema", "table", "column"))
    ),
    *fields(key_sequence=COUNT),
    *text_fields("update_rule delete_rule fk_name pk_name deferrability rely comment"),
]


class KeyRequest(NamedTuple):
    kind: str
    name: str | None
    columns: list[str]
    target: Name = ()
    target_columns: Sequence[str] = ()


def comes_next(reader: Reader) -> bool:
    return any(map(reader.at, ("CONSTRAINT", PRIMARY, UNIQUE, FOREIGN)))


def read(reader: Reader, column: str | None = None) -> KeyRequest:
    """Read a key constraint. For one that is written after a column, `column` is that column's name."""
    name = reader.identifier() if reader.accept("CONSTRAINT") else None
    kind = FOREIGN if column and reader.at("REFERENCES") else reader.expect(PRIMARY, UNIQUE, FOREIGN)
    request = KeyRequest(kind, name, [column] if column else reader.enclosed(Reader.identifier))
    if kind == FOREIGN:
        reader.expect("REFERENCES")
        target = reader.name()
        request = request._replace(
            target=target, target_columns=reader.enclosed(Reader.identifier) if reader.at("(") else ()
        )
    while reader.accept(*_IGNORED_OPTIONS):
        pass
    return request


def add(session: Session, table: Table, requests: Sequence[KeyRequest]) -> None:
    for request in sorted(requests, key=lambda one: one.kind == FOREIGN):  # A table may refer to its own key.
        if request.kind == PRIMARY and any(key.kind == PRIMARY for key in table.keys):
            raise errors.compilation(f"primary key already exists for table '{table.name}'")
        key = Key(
            request.kind, request.name or f"SYS_CONSTRAINT_{uuid.uuid4()}", table.column_ids(request.columns), now()
        )
        if any(other.name == key.name for other in table.keys):
            raise errors.exists(display(key.name))
        table.keys += (_with_target(session, table, key, request) if request.target else key,)


def _with_target(session: Session, table: Table, key: Key, request: KeyRequest) -> Key:
    is_own = session.namespace.qualify(request.target) == table.path
    target = table if is_own else session.table(request.target, "Table")
    session.rights.require("REFERENCES", target)
    wanted = target.column_ids(request.target_columns)
    for other in target.keys:
        is_meant = other.kind != FOREIGN and other.columns == wanted if wanted else other.kind == PRIMARY
        if is_meant and len(other.columns) == len(key.columns):
            return key._replace(target=target, target_columns=other.columns)
    raise errors.compilation(f"Table '{target.name}' has no primary or unique key that matches the foreign key.")


def drop(reader: Reader, table: Table) -> None:
    kind = reader.expect("CONSTRAINT", PRIMARY, UNIQUE, FOREIGN)
    name = reader.identifier() if kind == "CONSTRAINT" else None
    ids = table.column_ids(reader.enclosed(Reader.identifier)) if kind in (UNIQUE, FOREIGN) else None
    reader.accept("CASCADE", "RESTRICT")
    reader.finish()
    kept = tuple(
        key for key in table.keys if key.name != name and not (key.kind == kind and ids in (None, key.columns))
    )
    if kept == table.keys:
        raise errors.compilation(f"constraint '{name or kind}' does not exist")
    table.keys = kept


def key_rows(table: Table, kind: str) -> Iterator[Row]:
    for key in table.keys:
        for position, column in enumerate(table.column_names(key.columns) if key.kind == kind else (), 1):
            yield key.created, *table.path, column, position, key.name, "false", None


def imported_rows(table: Table) -> Iterator[Row]:
    """Yield the rows of SHOW IMPORTED KEYS, leaving out keys whose target table or key no longer exists."""
    for key in table.keys:
        target = key.target
        if target is None or target.dropped:
            continue
        referred = [one.name for one in target.keys if one.kind != FOREIGN and one.columns == key.target_columns]
        pairs = zip(target.column_names(key.target_columns), table.column_names(key.columns), strict=False)
        for position, (theirs, ours) in enumerate(pairs if referred else (), 1):
            yield (
                *(key.created, *target.path, theirs, *table.path, ours, position, "NO ACTION", "NO ACTION"),
                *(key.name, referred[0], "NOT DEFERRABLE", "false", None),
            )
