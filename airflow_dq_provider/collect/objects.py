"""What a collection finds. Members are what our own code reads, and ``facts`` is the rest of an object's JSON."""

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

    @property
    def is_view(self) -> bool:
        return self.kind.endswith("view")

    @property
    def derived(self) -> bool:
        """Whether a query defines its rows."""
        return self.is_view or self.dynamic

    @property
    def passes_through(self) -> bool:
        """Whether lineage goes on beyond it. A dynamic table whose query is hidden stores its rows like any other."""
        return self.is_view or (self.dynamic and bool(self.definition))

    @property
    def bare(self) -> Table:
        """Enough of it to name it to Snowflake's table functions."""
        return Table(self.name, {}, TableKind.VIEW if self.is_view else TableKind.TABLE)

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
    """What was asked for. ``others`` are tables that were only looked up, to understand these."""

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
    """The name in three columns of a row, which hold it as stored."""
    return ObjectName(*(row[column] for column in columns))


def unquoted_name_in(row: Row, *columns: str) -> ObjectName:
    """The same where Snowflake may put a part in quotes. ``A|B`` is a column that goes by either name."""
    parts = (next(filter(None, map(row.get, column.split("|"))), "") for column in columns)
    return ObjectName(*(Name.parse(part).text for part in parts))


def yes(value: object) -> bool:
    return str(value).upper() in ("YES", "Y", "TRUE")


def whole(value: Any) -> int | None:
    return None if value is None else int(value)


def instant(value: datetime | None) -> str | None:
    return value.astimezone(timezone.utc).isoformat() if value else None


def listed(value: Any) -> list[Any]:
    """An array, which arrives as JSON text or, from some views, as words between brackets."""
    if not isinstance(value, str):
        return list(value or ())
    try:
        parsed = json.loads(value)
    except ValueError:
        return [item.strip(" '\"") for item in value.strip().strip("[]").split(",") if item.strip()]
    return parsed if isinstance(parsed, list) else [parsed] * (parsed is not None)


def stamps(row: Row, owner: str) -> Json:
    """What nearly every view of the catalog says of its object."""
    return {
        "owner": row.get(owner) or None,
        "comment": row.get("COMMENT") or None,
        "created": instant(row.get("CREATED") or row.get("CREATED_ON")),
        "last_altered": instant(row.get("LAST_ALTERED")),
    }
