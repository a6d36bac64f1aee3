"""Reads tags and policies, and where they apply. ACCOUNT_USAGE is the only source that covers many tables at once."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from airflow_dq_provider.adapters.database import Row
from airflow_dq_provider.collect.objects import Inventory, Json, as_list, common_facts, name_in
from airflow_dq_provider.collect.reader import ACCOUNT_USAGE, Reader, in_list
from airflow_dq_provider.model.names import ObjectName, SchemaName
from airflow_dq_provider.model.tables import ColumnType

MASKING, ROW_ACCESS = "MASKING_POLICY", "ROW_ACCESS_POLICY"
TAG = ("TAG_DATABASE", "TAG_SCHEMA", "TAG_NAME")
ENTITY = ("REF_DATABASE_NAME", "REF_SCHEMA_NAME", "REF_ENTITY_NAME")
_POLICY = ("POLICY_DB", "POLICY_SCHEMA", "POLICY_NAME")
_POLICY_VIEWS = {MASKING: "MASKING_POLICIES", ROW_ACCESS: "ROW_ACCESS_POLICIES"}
_LEVELS = {1: "database", 2: "schema", 3: "table", 4: "column"}
Path = tuple[str, ...]
TagsByObject = dict[Path, dict[ObjectName, str]]
"""The tags that are set on each database, schema, table and column, with their values."""


def read_tags(reader: Reader, inventory: Inventory) -> TagsByObject | None:
    databases = in_list(inventory.databases)
    rows = reader.account_usage(
        "tags",
        f"SELECT * FROM {ACCOUNT_USAGE}.TAG_REFERENCES WHERE OBJECT_DELETED IS NULL"
        f" AND (OBJECT_DATABASE {databases} OR (DOMAIN = 'DATABASE' AND OBJECT_NAME {databases}))",
    )
    if rows is None:
        return None
    set_tags: TagsByObject = defaultdict(dict)
    for row in rows:
        table = name_in(row, "OBJECT_DATABASE", "OBJECT_SCHEMA", "OBJECT_NAME")
        paths = {"DATABASE": table[2:], "SCHEMA": table[::2], "COLUMN": (*table, row["COLUMN_NAME"])}
        domain = str(row["DOMAIN"]).upper()
        if path := paths.get(domain, table if domain.endswith(("TABLE", "VIEW")) else None):
            set_tags[tuple(path)][name_in(row, *TAG)] = row["TAG_VALUE"]
    return dict(set_tags)


def _tags_at(set_tags: TagsByObject, path: Path) -> dict[ObjectName, tuple[str, str]]:
    """Return an object's tags, each with its value and the level that sets it. The nearest level wins."""
    return {
        tag: (value, _LEVELS[depth])
        for depth in range(1, len(path) + 1)
        for tag, value in set_tags.get(path[:depth], {}).items()
    }


def _objects(inventory: Inventory) -> Iterator[tuple[Path, Json]]:
    yield from (((name,), facts) for name, facts in inventory.databases.items())
    yield from inventory.schemas.items()
    for name, table in inventory.tables.items():
        yield name, table.facts
        yield from (((*name, column.name), column.facts) for column in table.columns.values())


def add_tags(reader: Reader, inventory: Inventory, set_tags: TagsByObject | None) -> list[Json] | None:
    """Add its tags to each object's facts. Return the tags that are used or defined in the collection."""
    if set_tags is None:
        return None
    used: set[ObjectName] = set()
    for path, facts in _objects(inventory):
        tags = _tags_at(set_tags, path)
        used.update(tags)
        facts["tags"] = [{"name": str(tag), "value": value, "level": at} for tag, (value, at) in sorted(tags.items())]
    rows = reader.account_usage("tags", f"SELECT * FROM {ACCOUNT_USAGE}.TAGS WHERE DELETED IS NULL") or []
    defined = {name_in(row, *TAG): row for row in rows}
    if system := sorted({tag.schema for tag in used - defined.keys() if tag.database == "SNOWFLAKE"}):
        # Snowflake's own tags are not in the account's view.
        for row in reader.show("tags", "TAGS", "SNOWFLAKE", system):
            renamed = {"TAG_COMMENT": row.get("COMMENT"), "TAG_OWNER": row.get("OWNER")}
            defined[name_in(row, "DATABASE_NAME", "SCHEMA_NAME", "NAME")] = row | renamed
    return [
        {
            "name": str(tag),
            "system": tag.database == "SNOWFLAKE",
            "allowed_values": as_list(defined.get(tag, {}).get("ALLOWED_VALUES")),
            **common_facts(defined.get(tag, {}), "TAG_OWNER"),
            "comment": defined.get(tag, {}).get("TAG_COMMENT") or None,
        }
        for tag in sorted(used | {tag for tag in defined if SchemaName(*tag[:2]) in inventory.schemas})
    ]


class _Use(NamedTuple):
    table: ObjectName
    column: str | None
    tag: ObjectName | None
    arguments: tuple[str, ...] = ()


def add_policies(reader: Reader, inventory: Inventory, set_tags: TagsByObject | None) -> list[Json] | None:
    """Add its policy to each table's and column's facts. Return the policies that apply or are defined there."""
    references = reader.account_usage(
        "policies",
        f"SELECT * FROM {ACCOUNT_USAGE}.POLICY_REFERENCES WHERE POLICY_KIND {in_list(_POLICY_VIEWS)}"
        f" AND (REF_DATABASE_NAME {in_list(inventory.databases)} OR REF_ENTITY_DOMAIN = 'TAG')",
    )
    if references is None:
        return None
    defined = {
        (kind, name_in(row, "POLICY_CATALOG", "POLICY_SCHEMA", "POLICY_NAME")): row
        for kind, view in _POLICY_VIEWS.items()
        for row in reader.account_usage("policies", f"SELECT * FROM {ACCOUNT_USAGE}.{view} WHERE DELETED IS NULL") or ()
    }
    uses, tags = _uses(references, inventory)
    _add_uses_by_tag(uses, tags, defined, inventory, set_tags or {})
    for table in inventory.tables.values():
        table.facts["row_access_policy"] = None
        for column in table.columns.values():
            column.facts["masking_policy"] = None
    for (kind, name), own in uses.items():
        for use in own:
            table = inventory.tables[use.table]
            (table.columns[use.column].facts if use.column else table.facts)[kind.lower()] = str(name)
    wanted = uses.keys() | {key for key in defined if SchemaName(*key[1][:2]) in inventory.schemas}
    return [_policy(*key, defined.get(key, {}), uses.get(key, []), tags.get(key, set())) for key in sorted(wanted)]


_Key = tuple[str, ObjectName]


def _uses(references: list[Row], inventory: Inventory) -> tuple[dict[_Key, list[_Use]], dict[_Key, set[ObjectName]]]:
    uses: dict[_Key, list[_Use]] = defaultdict(list)
    tags: dict[_Key, set[ObjectName]] = defaultdict(set)
    for row in references:
        key, entity = (row["POLICY_KIND"], name_in(row, *_POLICY)), name_in(row, *ENTITY)
        column = row["REF_COLUMN_NAME"] if key[0] == MASKING else None
        table = inventory.tables.get(entity)
        if row["REF_ENTITY_DOMAIN"] == "TAG":
            tags[key].add(entity)
        elif table and (key[0] != MASKING or column in table.columns):
            tag = name_in(row, *TAG) if row.get("TAG_NAME") else None
            tags[key].update(filter(None, [tag]))
            uses[key].append(_Use(entity, column, tag, tuple(as_list(row["REF_ARG_COLUMN_NAMES"]))))
    return uses, tags


def _add_uses_by_tag(
    uses: dict[_Key, list[_Use]],
    tags: dict[_Key, set[ObjectName]],
    defined: dict[_Key, Row],
    inventory: Inventory,
    set_tags: TagsByObject,
) -> None:
    """A tag's policy masks the columns of its type that have or inherit the tag, and have no policy of their own."""
    masks = {key: own for key, own in sorted(tags.items()) if key[0] == MASKING}
    taken = {(use.table, use.column) for own in uses.values() for use in own}
    for name, table in inventory.tables.items() if masks else ():
        for column in (column for column in table.columns.values() if (name, column.name) not in taken):
            inherited = _tags_at(set_tags, (*name, column.name)).keys()
            for key, own in masks.items():
                returns = defined.get(key, {}).get("POLICY_RETURN_TYPE")
                if own & inherited and (not returns or _same_type(returns, column.type)):
                    uses[key].append(_Use(name, column.name, min(own & inherited)))
                    break


def _same_type(returns: str, type_: ColumnType) -> bool:
    """Whether a policy returns a column's type. The view gives the type's name, or JSON whose first text is that."""
    written = returns.split('"')[3] if returns.lstrip().startswith("{") else returns
    return ColumnType.parse(written).name == type_.name


def _policy(kind: str, name: ObjectName, row: Row, uses: list[_Use], tags: set[ObjectName]) -> Json:
    return {
        "name": str(name),
        "kind": kind.removesuffix("_POLICY").lower(),
        **{member: row.get(f"POLICY_{member.upper()}") for member in ("signature", "return_type", "body")},
        **common_facts(row, "POLICY_OWNER"),
        "comment": row.get("POLICY_COMMENT") or None,
        "tags": sorted(map(str, tags)),
        "applies_to": [
            {"table": str(table), "column": column, "arguments": list(arguments), "tag": tag and str(tag)}
            for table, column, tag, arguments in sorted(uses, key=lambda use: (use.table, use.column or ""))
        ],
    }
