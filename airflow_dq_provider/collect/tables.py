"""Reads tables and views with their columns, definitions and keys."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from airflow_dq_provider.adapters.database import Row
from airflow_dq_provider.collect.objects import (
    Column,
    ForeignKey,
    Relation,
    common_facts,
    is_yes,
    iso_time,
    name_in,
    optional_int,
)
from airflow_dq_provider.collect.reader import Reader, View
from airflow_dq_provider.model.names import ObjectName
from airflow_dq_provider.model.tables import ColumnType

Relations = Mapping[ObjectName, Relation]
_TABLE = ("TABLE_CATALOG", "TABLE_SCHEMA", "TABLE_NAME")
_TABLES = View("tables", "TABLES")
_VIEWS = View("definitions", "VIEWS")
_COLUMNS = View(
    "columns",
    "COLUMNS",
    columns=f"{', '.join(_TABLE)}, COLUMN_NAME, ORDINAL_POSITION, COLUMN_DEFAULT, IS_NULLABLE, DATA_TYPE,"
    " CHARACTER_MAXIMUM_LENGTH, NUMERIC_PRECISION, NUMERIC_SCALE, COLLATION_NAME, IS_IDENTITY, COMMENT",
)


def read_tables(
    reader: Reader, database: str, schemas: Sequence[str], only: Sequence[str] = ()
) -> dict[ObjectName, Relation]:
    rows = reader.view(_TABLES, database, schemas, only, only=bool(only))
    found = {table.name: table for table in map(_relation, rows) if "temporary" not in table.kind}
    names = sorted({name.name for name in found})
    columns = reader.view(_COLUMNS, database, schemas, names, only=bool(only)) if found else []
    for row in sorted(columns, key=lambda row: row["ORDINAL_POSITION"]):
        if table := found.get(name_in(row, *_TABLE)):
            table.columns[row["COLUMN_NAME"]] = _column(row)
    _read_definitions(reader, database, found, only=bool(only))
    return found


def _relation(row: Row) -> Relation:
    kind = str(row["TABLE_TYPE"]).lower().removeprefix("base ")
    facts = {
        **common_facts(row, "TABLE_OWNER"),
        **{flag: is_yes(row.get(f"IS_{flag.upper()}")) for flag in ("transient", "iceberg", "hybrid")},
        "bytes": optional_int(row.get("BYTES")),
        "clustering_key": row.get("CLUSTERING_KEY"),
        "retention_days": optional_int(row.get("RETENTION_TIME")),
        "last_ddl": iso_time(row.get("LAST_DDL")),
        "last_ddl_by": row.get("LAST_DDL_BY"),
    }
    rows = None if kind == "view" else optional_int(row.get("ROW_COUNT"))
    return Relation(name_in(row, *_TABLE), kind, rows, is_yes(row.get("IS_DYNAMIC")), facts=facts)


def _column(row: Row) -> Column:
    type_ = ColumnType.parse(row["DATA_TYPE"])._replace(collation=(row["COLLATION_NAME"] or "").lower())
    size = optional_int(row["CHARACTER_MAXIMUM_LENGTH"])
    written = f"{type_.name}({size})" if size else type_.name
    if type_.name == "NUMBER":
        type_ = ColumnType("NUMBER", int(row["NUMERIC_SCALE"] or 0))
        written = f"NUMBER({row['NUMERIC_PRECISION'] or 38},{type_.scale})"
    facts = {
        "type": written,
        "default": row["COLUMN_DEFAULT"],
        "identity": is_yes(row["IS_IDENTITY"]),
        "comment": row["COMMENT"] or None,
    }
    return Column(row["COLUMN_NAME"], type_, is_yes(row["IS_NULLABLE"]), facts)


def _read_definitions(reader: Reader, database: str, tables: Relations, *, only: bool) -> None:
    views = [table for table in tables.values() if table.is_view]
    names = sorted({view.name.name for view in views})
    for row in reader.view(_VIEWS, database, _schemas_of(views), names, only=only):
        if view := tables.get(name_in(row, *_TABLE)):
            view.definition = row["VIEW_DEFINITION"] or None
            view.facts["secure"] = is_yes(row.get("IS_SECURE"))
    # INFORMATION_SCHEMA shows a definition to its owner alone. SHOW hides only those of secure views.
    hidden = [view for view in views if not view.definition and not view.facts.get("secure")]
    dynamic = [table for table in tables.values() if table.dynamic]
    for what, wanted in (("VIEWS", hidden), ("DYNAMIC TABLES", dynamic)):
        for row in reader.show("definitions", what, database, _schemas_of(wanted)):
            if table := tables.get(ObjectName(database, row["SCHEMA_NAME"], row["NAME"])):
                table.definition = table.definition or row.get("TEXT") or None
                table.facts |= {"target_lag": row.get("TARGET_LAG")} if table.dynamic else {}


def _schemas_of(tables: Sequence[Relation]) -> list[str]:
    return sorted({table.name.schema for table in tables})


def read_keys(reader: Reader, database: str, schemas: Sequence[str], tables: Relations) -> None:
    primary, unique, imported = reader.warehouse.map(
        lambda kind: reader.show("keys", f"{kind} KEYS", database, schemas), ("PRIMARY", "UNIQUE", "IMPORTED")
    )
    for table, rows in _constraints(primary, tables, "", "CONSTRAINT_NAME"):
        table.primary_key = tuple(row["COLUMN_NAME"] for row in rows)
    for table, rows in _constraints(unique, tables, "", "CONSTRAINT_NAME"):
        table.unique_keys.append(tuple(row["COLUMN_NAME"] for row in rows))
    for table, rows in _constraints(imported, tables, "FK_", "FK_NAME"):
        own, referenced = (tuple(row[f"{side}_COLUMN_NAME"] for row in rows) for side in ("FK", "PK"))
        table.foreign_keys.append(ForeignKey(own, _keyed_table(rows[0], "PK_"), referenced))


def _keyed_table(row: Row, prefix: str) -> ObjectName:
    return name_in(row, *(f"{prefix}{part}_NAME" for part in ("DATABASE", "SCHEMA", "TABLE")))


def _constraints(rows: list[Row], tables: Relations, prefix: str, name: str) -> Iterator[tuple[Relation, list[Row]]]:
    """Group the rows of SHOW, which has one for each column of a key, by table and key."""
    grouped: dict[tuple[ObjectName, str], list[Row]] = defaultdict(list)
    for row in sorted(rows, key=lambda row: int(row["KEY_SEQUENCE"])):
        grouped[_keyed_table(row, prefix), row[name]].append(row)
    return ((tables[table], columns) for (table, _), columns in grouped.items() if table in tables)
