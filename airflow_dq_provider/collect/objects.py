"""The objects that ``collect`` finds. An object's ``facts`` are further members to write in its JSON."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from datetime import datetime, timezone
from typing import Any, NamedTuple

from airflow_dq_provider.adapters.database import Row
from airflow_dq_provider.model.names import Name, ObjectName, SchemaName
from airflow_dq_provider.model.tables import ColumnType, Table, TableKind

Json = dict[str, Any]


@dataclass
class Column:
    name: str
    type: ColumnType
    nullable: bool = True
    facts: Json = field(default_factory=dict)


class ForeignKey(NamedTuple):
    columns: tuple[str, ...]
    table: ObjectName
    referenced: tuple[str, ...]


@dataclass
class Relation:
    """A table or a view of any kind."""

    name: ObjectName
    kind: str
    rows: int | None = None
    dynamic: bool = False
    definition: str | None = None
    columns: dict[str, Column] = field(default_factory=dict)
    primary_key: tuple[str, ...] = ()
    unique_keys: list[tuple[str, ...]] = field(default_factory=list)
    foreign_keys: list[ForeignKey] = field(default_factory=list)
    facts: Json = field(default_factory=dict)
    source: str = ""
    """For a file, the SQL that reads it."""

    @property
    def is_view(self) -> bool:
        return self.kind.endswith("view")

    @property
    def derived(self) -> bool:
        """Whether a query defines its rows."""
        return self.is_view or self.dynamic

    @property
    def lineage_continues(self) -> bool:
        """Whether lineage continues to its sources. A dynamic table whose query is hidden counts as a plain table."""
        return self.is_view or (self.dynamic and bool(self.definition))

    @property
    def as_table(self) -> Table:
        """The table without its columns, which is enough to name it in SQL."""
        return Table(self.name, {}, TableKind.VIEW if self.is_view else TableKind.TABLE, source=self.source)

    def to_json(self) -> Json:
        return {
            "name": str(self.name),
            "kind": self.kind,
            "rows": self.rows,
            "dynamic": self.dynamic,
            **self.facts,
            "definition": self.definition,
            "primary_key": list(self.primary_key),
            "unique_keys": [list(key) for key in self.unique_keys],
            "foreign_keys": [
                {"columns": list(key.columns), "table": str(key.table), "referenced": list(key.referenced)}
                for key in self.foreign_keys
            ],
            "columns": [{"name": c.name, "nullable": c.nullable, **c.facts} for c in self.columns.values()],
        }


@dataclass
class Routine:
    """One overload of a function, a DMF or a procedure."""

    name: ObjectName
    kind: str
    types: tuple[str, ...]
    language: str
    definition: str | None
    facts: Json = field(default_factory=dict)

    @property
    def signature(self) -> str:
        return f"{self.name}({', '.join(self.types)})"

    def to_json(self) -> Json:
        own = {"name": str(self.name), "signature": self.signature, "kind": self.kind, "language": self.language}
        return {**own, **self.facts, "definition": self.definition}


@dataclass
class Inventory:
    """The objects that were asked for. ``others`` are tables that were read only to trace lineage or references."""

    databases: dict[str, Json] = field(default_factory=dict)
    schemas: dict[SchemaName, Json] = field(default_factory=dict)
    tables: dict[ObjectName, Relation] = field(default_factory=dict)
    routines: list[Routine] = field(default_factory=list)
    others: dict[ObjectName, Relation] = field(default_factory=dict)

    def find(self, name: ObjectName) -> Relation | None:
        return self.tables.get(name) or self.others.get(name)

    def schemas_by_database(self) -> dict[str, list[str]]:
        return {name: [schema for database, schema in self.schemas if database == name] for name in self.databases}


def name_in(row: Row, *columns: str) -> ObjectName:
    """Return the object name that three columns of a row hold, exactly as stored."""
    return ObjectName(*(row[column] for column in columns))


def unquoted_name_in(row: Row, *columns: str) -> ObjectName:
    """Return the object name that three columns hold, where Snowflake may have put a part in quotes."""
    return ObjectName(*(Name.parse(row.get(column) or "").text for column in columns))


def is_yes(value: object) -> bool:
    return str(value).upper() in ("YES", "Y", "TRUE")


def optional_int(value: Any) -> int | None:
    return None if value is None else int(value)


def iso_time(value: datetime | None) -> str | None:
    return value.astimezone(timezone.utc).isoformat() if value else None


def as_list(value: Any) -> list[Any]:
    """Parse an array, which arrives as JSON text or, from some views, as words between brackets."""
    if not isinstance(value, str):
        return list(value or ())
    try:
        parsed = json.loads(value)
    except ValueError:
        return [item.strip(" '\"") for item in value.strip().strip("[]").split(",") if item.strip()]
    return parsed if isinstance(parsed, list) else [parsed] * (parsed is not None)


def common_facts(row: Row, owner: str) -> Json:
    """Return the owner, the comment and the times that nearly every catalog view gives."""
    return {
        "owner": row.get(owner) or None,
        "comment": row.get("COMMENT") or None,
        "created": iso_time(row.get("CREATED") or row.get("CREATED_ON")),
        "last_altered": iso_time(row.get("LAST_ALTERED")),
    }
