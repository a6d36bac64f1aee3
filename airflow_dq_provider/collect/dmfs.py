"""The DMFs that are attached to the collected tables, whoever attached them, and what they last measured."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from datetime import datetime
from functools import partial

from airflow_dq_provider.collect.lineage import Lineage
from airflow_dq_provider.collect.masked_columns import Withheld, find_withheld
from airflow_dq_provider.collect.objects import Inventory, Json, iso_time, name_in
from airflow_dq_provider.collect.reader import ACCOUNT_USAGE, Reader, in_list
from airflow_dq_provider.collect.routines import read_functions
from airflow_dq_provider.dmf.deploy.associations import (
    CALLS_A_UNION,
    Association,
    function_calls,
    function_in,
    read_associations,
    table_calls,
    table_in,
)
from airflow_dq_provider.dmf.results.results_query import RESULTS
from airflow_dq_provider.model.names import ObjectName
from airflow_dq_provider.model.values import json_number, parse_number
from airflow_dq_provider.sql import quoting

_REVEALS_A_VALUE = re.compile(r"(?<![a-z])(min|max|median|quantile|percentile|avg|mean|sum)(?![a-z])", re.IGNORECASE)
"""Matches the name of a DMF whose result may be a row's own value."""
_MOST_TABLES_TO_CHECK_FOR_MASKS = 10
Attached = set[tuple[ObjectName, ObjectName]]
"""Pairs of a DMF and a table."""


def read_from_account_usage(reader: Reader, inventory: Inventory) -> Attached:
    """Return which DMF is on which table. It takes one statement, but is up to three hours behind."""
    view = f"{ACCOUNT_USAGE}.DATA_METRIC_FUNCTION_REFERENCES"
    sql = f"SELECT * FROM {view} WHERE REF_DATABASE_NAME {in_list(inventory.databases)}"
    rows = reader.account_usage("DMF dependencies", sql) or []
    return {(function_in(row), table_in(row)) for row in rows if table_in(row) in inventory.tables}


def add_dmfs(reader: Reader, inventory: Inventory, since: datetime) -> tuple[list[Json], Attached]:
    """Add its DMFs to each table's facts. Return the DMFs' definitions, and which is on which table."""
    # Snowflake answers for one table or for one DMF. Asking by DMF costs the same for any number of tables.
    if len(inventory.tables) <= CALLS_A_UNION:
        calls = table_calls(table.as_table for table in inventory.tables.values())
    else:
        calls = function_calls(_all_functions(reader), next(iter(inventory.databases)))
    found = read_associations(reader.warehouse, calls, on_refusal=partial(reader.note_gap, "dmfs"))
    found = [(table, association) for table, association in found if table in inventory.tables]
    latest = _latest_results(reader, inventory, since) if found else {}
    for relation in inventory.tables.values():
        relation.facts["dmfs"] = []
    for table, association in sorted(found, key=lambda pair: pair[1].target):
        inventory.tables[table].facts["dmfs"].append(_to_json(association) | {"latest": latest.get(association.id)})
    attached = {(association.target.function, table) for table, association in found}
    return _definitions(reader, inventory, {function for function, _ in attached}), attached


def withhold_values(
    reader: Reader, inventory: Inventory, lineage: Lineage, known: Mapping[ObjectName, Withheld] | None
) -> None:
    """Remove results that could reveal a masked value, such as a maximum. ``known`` are the masks, if already read."""
    revealing = [
        (name, dmf)
        for name, table in inventory.tables.items()
        for dmf in table.facts["dmfs"]
        if dmf["latest"] and dmf["columns"] and _REVEALS_A_VALUE.search(dmf["function"].rpartition(".")[2])
    ]
    tables = [inventory.tables[name] for name in dict.fromkeys(name for name, _ in revealing)]
    # Finding masks takes statements for each table, so without profiles it is done only for a few tables.
    if known is None and len(tables) <= _MOST_TABLES_TO_CHECK_FOR_MASKS:
        known = find_withheld(reader, inventory, lineage, tables)
    for name, dmf in revealing:
        if known is None:
            reason = "their columns may be masked. Add the part 'profile', which finds that out"
            reader.note_gap("DMF results", name, f"minima, maxima, means and sums are left out, since {reason}.")
        else:
            reason = next(filter(None, map(known[name].get, dmf["columns"])), "")
        if reason:
            dmf["latest"] |= {"value": None, "withheld": reason}


def _all_functions(reader: Reader) -> list[ObjectName]:
    places = ("ACCOUNT", "SCHEMA SNOWFLAKE.CORE")
    listings = (reader.rows("dmfs", "the account", f"SHOW DATA METRIC FUNCTIONS IN {place}") for place in places)
    return sorted({name_in(row, "CATALOG_NAME", "SCHEMA_NAME", "NAME") for rows in listings for row in rows or ()})


def _to_json(association: Association) -> Json:
    return {
        "id": association.id,
        "function": str(association.target.function),
        "columns": list(association.own_columns),
        "schedule": association.schedule or None,
        "status": association.status or None,
        "filter": association.filter,
        "expectations": [{"name": one.name, "expression": one.expression} for one in association.expectations],
    }


def _latest_results(reader: Reader, inventory: Inventory, since: datetime) -> dict[str, Json]:
    rows = reader.rows(
        "DMF results",
        "the account",
        f"SELECT REFERENCE_ID, MEASUREMENT_TIME, VALUE FROM {RESULTS}\n"
        f"WHERE TABLE_DATABASE {in_list(inventory.databases)} AND MEASUREMENT_TIME >= {quoting.moment(since)}\n"
        "QUALIFY ROW_NUMBER() OVER (PARTITION BY REFERENCE_ID ORDER BY MEASUREMENT_TIME DESC) = 1",
        "Grant this role the application role SNOWFLAKE.DATA_QUALITY_MONITORING_VIEWER.",
    )
    return {
        row["REFERENCE_ID"]: {
            "value": json_number(parse_number(str(row["VALUE"]).strip().strip('"'))),
            "measured_at": iso_time(row["MEASUREMENT_TIME"]),
        }
        for row in rows or ()
    }


def _definitions(reader: Reader, inventory: Inventory, used: Iterable[ObjectName]) -> list[Json]:
    """Return the collection's own DMFs, and the used ones that are defined elsewhere."""
    names = set(used)
    known = [routine for routine in inventory.routines if routine.kind == "dmf"]
    system = {name for name in names if name.database == "SNOWFLAKE"}
    known += read_functions(reader, names - system - {routine.name for routine in known})
    entries = [{**routine.to_json(), "system": False} for routine in known]
    bare = sorted(names - {routine.name for routine in known})
    return entries + [{"name": str(name), "system": name in system, "definition": None} for name in bare]
