"""Finds the databases, schemas and tables that were asked for, in a few statements a database."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from airflow_dq_provider.collect.objects import Inventory, Json, common_facts, is_yes
from airflow_dq_provider.collect.reader import Reader
from airflow_dq_provider.collect.request import NameParts, Patterns, matches
from airflow_dq_provider.collect.tables import read_keys, read_tables
from airflow_dq_provider.model.batches import batches
from airflow_dq_provider.model.errors import ServiceError, invalid, raise_on_errors
from airflow_dq_provider.model.names import Name, ObjectName, SchemaName
from airflow_dq_provider.model.problems import Problem, suggest, warning
from airflow_dq_provider.sql import quoting

_NAMES_A_QUERY = 1000


def read_inventory(reader: Reader, targets: Sequence[NameParts], *, keys: bool = True) -> Inventory:
    """Read the targets. For a target that names one table, the rest of its schema goes into ``others``."""
    inventory = Inventory()
    databases = {row["NAME"]: row for row in reader.warehouse.query("SHOW DATABASES")}
    by_database: dict[str, list[NameParts]] = defaultdict(list)
    for target in targets:
        by_database[_pick(target[0], databases, "database")].append(target)
    for database, own in sorted(by_database.items()):
        row = databases[database]
        inventory.databases[database] = {
            "name": quoting.qualified(database),
            **common_facts(row, "OWNER"),
            "kind": str(row.get("KIND") or "standard").lower(),
            "transient": "TRANSIENT" in str(row.get("OPTIONS")),
        }
        _read_database(reader, inventory, database, own, keys)
    if not inventory.tables:
        _raise_if_catalog_is_unreadable(reader)
    return inventory


def _read_database(reader: Reader, inventory: Inventory, database: str, targets: list[NameParts], keys: bool) -> None:
    existing = _schemas(reader, database)
    if existing is None:
        return
    wanted: dict[str, list[NameParts]] = defaultdict(list)
    for target in targets:
        for schema in [_pick(target[1], existing, "schema", database)] if len(target) > 1 else existing:
            wanted[schema].append(target)
    schemas = sorted(wanted)
    inventory.schemas |= {SchemaName(database, schema): existing[schema] for schema in schemas}
    found = read_tables(reader, database, schemas)
    if keys and found:
        read_keys(reader, database, schemas, found)
    if not found and any(len(target) == 3 for target in targets):
        _raise_if_catalog_is_unreadable(reader)
    by_schema: dict[str, set[str]] = defaultdict(set)
    for name in found:
        by_schema[name.schema].add(name.name)
    chosen = {
        ObjectName(database, schema, name)
        for schema, own in wanted.items()
        for target in own
        for name in ([_pick(t, by_schema[schema], "table", database, schema) for t in target[2:]] or by_schema[schema])
    }
    for name, relation in sorted(found.items()):
        (inventory.tables if name in chosen else inventory.others)[name] = relation


def _raise_if_catalog_is_unreadable(reader: Reader) -> None:
    """Raise if no table was found because the catalog could not be read, rather than because there is none."""
    for gap in reader.gaps:
        if gap.part in ("tables", "schemas"):
            raise ServiceError(f"The {gap.part} of {gap.subject} cannot be read: {gap.reason}")


def _schemas(reader: Reader, database: str) -> dict[str, Json] | None:
    source = quoting.qualified(database, "INFORMATION_SCHEMA", "SCHEMATA")
    rows = reader.rows("schemas", quoting.qualified(database), f"SELECT * FROM {source}")
    if rows is None:
        return None
    return {
        row["SCHEMA_NAME"]: {
            "name": quoting.qualified(database, row["SCHEMA_NAME"]),
            **common_facts(row, "SCHEMA_OWNER"),
            "transient": is_yes(row.get("IS_TRANSIENT")),
            "managed_access": is_yes(row.get("IS_MANAGED_ACCESS")),
        }
        for row in rows
        if row["SCHEMA_NAME"] != "INFORMATION_SCHEMA"
    }


def _pick(name: Name, existing: Collection[str], noun: str, *parents: str) -> str:
    if stored := name.pick(existing):
        return stored
    where = f" in {quoting.qualified(*parents)}" if parents else ""
    advice = suggest(name.text, sorted(map(quoting.qualified, existing)))
    raise invalid(None, f"there is no {noun} '{name}'{where}, or this role may not see it.{advice}")


def apply_patterns(inventory: Inventory, patterns: Patterns) -> list[Problem]:
    """Drop what the patterns leave out. An include that matches nothing is an error, and such an exclude a warning."""
    names = [*inventory.tables, *(routine.name for routine in inventory.routines)]
    unmatched = {
        pattern for pattern in (*patterns.include, *patterns.exclude) if not any(matches(pattern, n) for n in names)
    }
    advice = "A pattern is NAME, SCHEMA.NAME or DATABASE.SCHEMA.NAME, with * for any text."
    problems = [Problem(None, f"'{one}' includes nothing. {advice}") for one in patterns.include if one in unmatched]
    problems += [warning(None, f"'{one}' excludes nothing. {advice}") for one in patterns.exclude if one in unmatched]
    for name in [name for name in inventory.tables if not patterns.keep(name)]:
        inventory.others[name] = inventory.tables.pop(name)
    inventory.routines = [routine for routine in inventory.routines if patterns.keep(routine.name)]
    return list(raise_on_errors(problems))


def look_up_others(reader: Reader, inventory: Inventory, names: Iterable[ObjectName]) -> None:
    """Read tables from outside the collection into ``inventory.others``. Those that do not exist are skipped."""
    by_database: dict[str, list[ObjectName]] = defaultdict(list)
    for name in sorted(set(names)):
        if not inventory.find(name) and SchemaName(*name[:2]) not in inventory.schemas:
            by_database[name.database].append(name)
    quiet = Reader(reader.warehouse)  # Its gaps are dropped: callers report what they miss.
    for database, missing in by_database.items():
        for batch in batches(missing, _NAMES_A_QUERY):
            schemas, tables = (sorted({name[part] for name in batch}) for part in (1, 2))
            found = read_tables(quiet, database, schemas, tables)
            inventory.others |= {name: relation for name, relation in found.items() if name in batch}
