"""The DMFs that are attached to the collected tables, whoever attached them, and what they last measured."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import datetime

from airflow_dq_provider.adapters.database import Row
from airflow_dq_provider.collect.lineage import Lineage
from airflow_dq_provider.collect.masking import Withheld, find_withheld
from airflow_dq_provider.collect.objects import Inventory, Json, instant, listed, name_in, unquoted_name_in
from airflow_dq_provider.collect.reading import ACCOUNT_USAGE, Reader, among
from airflow_dq_provider.collect.routines import read_functions
from airflow_dq_provider.dmf.deploy.associations import CALLS_A_UNION, entity_arguments
from airflow_dq_provider.dmf.results.results_query import RESULTS
from airflow_dq_provider.model.batches import batches
from airflow_dq_provider.model.errors import StatementError
from airflow_dq_provider.model.names import Name, ObjectName
from airflow_dq_provider.model.values import json_number, parse_number
from airflow_dq_provider.sql import quoting

_TELLING = re.compile(r"(?<![a-z])(min|max|median|quantile|percentile|avg|mean|sum)(?![a-z])", re.IGNORECASE)
"""In the name of a DMF whose result may be a row's own value."""
_MOST_ASKED_OF_MASKS = 10
Attached = set[tuple[ObjectName, ObjectName]]
"""Pairs of a DMF and a table."""


def _function(row: Row) -> ObjectName:
    return unquoted_name_in(row, "METRIC_DATABASE_NAME", "METRIC_SCHEMA_NAME", "METRIC_NAME")


def _table(row: Row) -> ObjectName:
    containers = (f"REF_ENTITY_{part}_NAME|REF_{part}_NAME" for part in ("DATABASE", "SCHEMA"))
    return unquoted_name_in(row, *containers, "REF_ENTITY_NAME")


def read_recorded(reader: Reader, inventory: Inventory) -> Attached:
    """In one statement, but up to three hours behind."""
    view = f"{ACCOUNT_USAGE}.DATA_METRIC_FUNCTION_REFERENCES"
    sql = f"SELECT * FROM {view} WHERE REF_DATABASE_NAME {among(inventory.databases)}"
    rows = reader.account_usage("DMF dependencies", sql) or []
    return {(_function(row), _table(row)) for row in rows if _table(row) in inventory.tables}


def add_dmfs(reader: Reader, inventory: Inventory, since: datetime) -> tuple[list[Json], Attached]:
    """Puts its associations on each table, as they are now, and returns the DMFs that they use."""
    home = quoting.qualified(next(iter(inventory.databases)), "INFORMATION_SCHEMA")
    # The functions answer for one table or for one DMF. Asking by DMF costs the same for any number of tables.
    by_table = len(inventory.tables) <= CALLS_A_UNION
    if by_table:
        calls = {name: entity_arguments(table.bare) for name, table in inventory.tables.items()}
    else:
        calls = {name: f"METRIC_NAME => {quoting.text(str(name))}" for name in _all_functions(reader)}
    rows = [r for r in _ask(reader, f"{home}.DATA_METRIC_FUNCTION_REFERENCES", calls) if _table(r) in inventory.tables]
    used = {name: calls[name] for name in map(_table if by_table else _function, rows) if name in calls}
    expectations = defaultdict(list)
    for row in _ask(reader, f"{home}.DATA_METRIC_FUNCTION_EXPECTATIONS", used):
        name = Name.parse(row["EXPECTATION_NAME"]).text
        expectations[row["REF_ID"]].append({"name": name, "expression": row["EXPECTATION_EXPRESSION"]})
    latest = _latest(reader, inventory, since) if rows else {}
    for table in inventory.tables.values():
        table.facts["dmfs"] = []
    for row in sorted(rows, key=lambda row: (_function(row), str(row["REF_ARGUMENTS"]))):
        entry = {**_association(row), "expectations": expectations[row["REF_ID"]], "latest": latest.get(row["REF_ID"])}
        inventory.tables[_table(row)].facts["dmfs"].append(entry)
    attached = {(_function(row), _table(row)) for row in rows}
    return _definitions(reader, inventory, {function for function, _ in attached}), attached


def withhold_values(
    reader: Reader, inventory: Inventory, lineage: Lineage, known: Mapping[ObjectName, Withheld] | None
) -> None:
    """The maximum of a masked column is one of its values. ``known`` are the masks, if profiling has found them."""
    telling = [
        (name, dmf)
        for name, table in inventory.tables.items()
        for dmf in table.facts["dmfs"]
        if dmf["latest"] and dmf["columns"] and _TELLING.search(dmf["function"].rpartition(".")[2])
    ]
    tables = [inventory.tables[name] for name in dict.fromkeys(name for name, _ in telling)]
    # Masks are asked for table by table, and only profiling may cost statements in step with tables.
    if known is None and len(tables) <= _MOST_ASKED_OF_MASKS:
        known = find_withheld(reader, inventory, lineage, tables)
    for name, dmf in telling:
        if known is None:
            reason = "their columns may be masked. Add the part 'profile', which finds that out"
            reader.lacks("DMF results", name, f"minima, maxima, means and sums are left out, since {reason}.")
        else:
            reason = next(filter(None, map(known[name].get, dmf["columns"])), "")
        if reason:
            dmf["latest"] |= {"value": None, "withheld": reason}


def _all_functions(reader: Reader) -> list[ObjectName]:
    places = ("ACCOUNT", "SCHEMA SNOWFLAKE.CORE")
    listings = (reader.rows("dmfs", "the account", f"SHOW DATA METRIC FUNCTIONS IN {place}") for place in places)
    return sorted({name_in(row, "CATALOG_NAME", "SCHEMA_NAME", "NAME") for rows in listings for row in rows or ()})


def _ask(reader: Reader, function: str, calls: dict[ObjectName, str]) -> list[Row]:
    def union(names: list[ObjectName]) -> list[Row]:
        """One call that is refused fails its whole union, which is then halved."""
        try:
            return reader.warehouse.query(
                "\nUNION ALL ".join(f"SELECT * FROM TABLE({function}({calls[name]}))" for name in names)
            )
        except StatementError as error:
            if len(names) == 1 or not error.missing:
                for name in names:
                    reader.lacks("dmfs", name, error)
                return []
        return union(names[: len(names) // 2]) + union(names[len(names) // 2 :])

    return [row for rows in reader.warehouse.map(union, batches(calls, CALLS_A_UNION)) for row in rows]


def _association(row: Row) -> Json:
    properties = json.loads(row.get("PROPERTIES") or "{}") or {}
    arguments = listed(row["REF_ARGUMENTS"])
    return {
        "id": row["REF_ID"],
        "function": str(_function(row)),
        "columns": [Name.parse(one["name"]).text for one in arguments if one.get("domain") == "COLUMN"],
        "schedule": row["SCHEDULE"] or None,
        "status": row["SCHEDULE_STATUS"],
        "filter": properties.get("filter") or None,
    }


def _latest(reader: Reader, inventory: Inventory, since: datetime) -> dict[str, Json]:
    rows = reader.rows(
        "DMF results",
        "the account",
        f"SELECT REFERENCE_ID, MEASUREMENT_TIME, VALUE FROM {RESULTS}\n"
        f"WHERE TABLE_DATABASE {among(inventory.databases)} AND MEASUREMENT_TIME >= {quoting.moment(since)}\n"
        "QUALIFY ROW_NUMBER() OVER (PARTITION BY REFERENCE_ID ORDER BY MEASUREMENT_TIME DESC) = 1",
        "Grant this role the application role SNOWFLAKE.DATA_QUALITY_MONITORING_VIEWER.",
    )
    return {
        row["REFERENCE_ID"]: {
            "value": json_number(parse_number(str(row["VALUE"]).strip().strip('"'))),
            "measured_at": instant(row["MEASUREMENT_TIME"]),
        }
        for row in rows or ()
    }


def _definitions(reader: Reader, inventory: Inventory, used: Iterable[ObjectName]) -> list[Json]:
    """A custom DMF often lives in a schema of its own, outside the collection."""
    names = set(used)
    known = [routine for routine in inventory.routines if routine.kind == "dmf"]
    system = {name for name in names if name.database == "SNOWFLAKE"}
    known += read_functions(reader, names - system - {routine.name for routine in known})
    entries = [{**routine.to_json(), "system": False} for routine in known]
    bare = sorted(names - {routine.name for routine in known})
    return entries + [{"name": str(name), "system": name in system, "definition": None} for name in bare]
