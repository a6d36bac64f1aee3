"""Finds the columns whose values must stay in Snowflake because they are masked, even if our role sees them unmasked.

No single source is complete: DESCRIBE omits a policy that comes from a tag, POLICY_REFERENCES shows a role only some
policies, and ACCOUNT_USAGE lags and needs a grant. All three are read, and in doubt a column counts as masked.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from airflow_dq_provider.collect.column_sources import FUNCTION, UNKNOWN, Source
from airflow_dq_provider.collect.governance import ENTITY, MASKING, TAG
from airflow_dq_provider.collect.lineage import SELECTED, Lineage
from airflow_dq_provider.collect.objects import Inventory, Relation, name_in, unquoted_name_in
from airflow_dq_provider.collect.reader import ACCOUNT_USAGE, Reader, in_list
from airflow_dq_provider.dmf.deploy.associations import entity_arguments
from airflow_dq_provider.model.names import Name, ObjectName
from airflow_dq_provider.sql import quoting

Withheld = dict[str, str]
"""For each column whose values must not be read, the reason."""
_MASKED = "it has a masking policy"
_FROM_MASKED = "it is made from a masked column"
_VIRTUAL = "it is a virtual column, and may be made from a masked one"
_UNTRACED = "it cannot be traced to its sources, which may be masked"
_UNKNOWN_MASKS = "this role cannot tell whether it is masked"
_TAGGED = "a tag may mask it. Telling takes SNOWFLAKE.GOVERNANCE_VIEWER, and two hours for a new tag"


class _KnownMasks(NamedTuple):
    """The masks that ACCOUNT_USAGE lists. A harmless tag is one that it lists without a masking policy."""

    columns: dict[ObjectName, set[str]]
    masking_tags: set[ObjectName]
    harmless_tags: set[ObjectName]


def find_withheld(
    reader: Reader, inventory: Inventory, lineage: Lineage, tables: Iterable[Relation]
) -> dict[ObjectName, Withheld]:
    """Return each table's withheld columns. A view's column is withheld if a source is, or if it cannot be traced."""
    wanted = list(tables)
    lineage.fetch_upstreams(table for table in wanted if table.derived)
    upstream = [
        (table.name, str(use.column), source)
        for table in wanted
        for use in (lineage.of_view(table) if table.lineage_continues else ())
        for source in (use.path if use.role == SELECTED else ())
    ]
    sources = filter(None, map(inventory.find, sorted({source.table for _, _, source in upstream})))
    involved = {table.name: table for table in (*wanted, *sources)}
    known = _read_known_masks(reader, {name.database for name in involved}) if involved else None
    found = reader.warehouse.map(lambda table: _masks_on(reader, table, known), involved.values())
    own = dict(zip(involved, found, strict=True))
    withheld = {table.name: dict(own[table.name]) for table in wanted}
    for name, column, source in upstream:
        if reason := _inherited(source, own):
            withheld[name].setdefault(column, reason)
    for name, reasons in withheld.items():
        for reason in set(reasons.values()) - {_MASKED, _FROM_MASKED}:
            reader.note_gap("values", name, f"a column's values were not read, since {reason}.")
    return withheld


def _inherited(source: Source, own: dict[ObjectName, Withheld]) -> str | None:
    if source in (UNKNOWN, FUNCTION) or source.table not in own:
        return _UNTRACED
    reason = own[source.table].get(str(source.column))
    return _FROM_MASKED if reason == _MASKED else reason


def _read_known_masks(reader: Reader, databases: set[str]) -> _KnownMasks | None:
    rows = reader.try_rows(
        f"SELECT * FROM {ACCOUNT_USAGE}.POLICY_REFERENCES WHERE POLICY_KIND = '{MASKING}'"
        f" AND (REF_DATABASE_NAME {in_list(databases)} OR REF_ENTITY_DOMAIN = 'TAG')"
    )
    if rows is None:
        return None
    columns = defaultdict(set)
    for row in rows:
        columns[name_in(row, *ENTITY)].add(row["REF_COLUMN_NAME"])
    masking = {name_in(row, *(ENTITY if row["REF_ENTITY_DOMAIN"] == "TAG" else TAG)) for row in rows}
    tags = reader.try_rows(
        f"SELECT DISTINCT {', '.join(TAG)} FROM {ACCOUNT_USAGE}.TAG_REFERENCES"
        f" WHERE OBJECT_DATABASE {in_list(databases)} OR OBJECT_NAME {in_list(databases)}"
    )
    return _KnownMasks(dict(columns), set(filter(all, masking)), {name_in(row, *TAG) for row in tags or ()} - masking)


def _masks_on(reader: Reader, table: Relation, known: _KnownMasks | None) -> Withheld:
    """Return the columns that are masked on the table itself, or that may be."""
    functions, name = quoting.qualified(table.name.database, "INFORMATION_SCHEMA"), quoting.text(str(table.name))
    described = reader.try_rows(f"DESCRIBE TABLE {table.name}")
    live = reader.try_rows(f"SELECT * FROM TABLE({functions}.POLICY_REFERENCES({entity_arguments(table.as_table)}))")
    tagged = reader.try_rows(f"SELECT * FROM TABLE({functions}.TAG_REFERENCES_ALL_COLUMNS({name}, 'TABLE'))")
    masked = {row["NAME"] for row in described or () if row.get("POLICY NAME")}
    masked |= {Name.parse(row["REF_COLUMN_NAME"] or "").text for row in live or () if row["POLICY_KIND"] == MASKING}
    masked |= known.columns.get(table.name, set()) if known else set()
    withheld: Withheld = {}
    if described is None or (tagged is None and (known is None or known.masking_tags)):
        withheld = dict.fromkeys(table.columns, _UNKNOWN_MASKS)
    for row in tagged or ():
        column, tag = Name.parse(row["COLUMN_NAME"]).text, unquoted_name_in(row, *TAG)
        if known is None or tag not in known.harmless_tags:
            withheld.setdefault(column, _TAGGED)
            masked |= {column} if known and tag in known.masking_tags else set()
    if masked or withheld:  # A virtual column, as each of an external table's is, is computed from the others.
        virtual = (row["NAME"] for row in described or () if str(row.get("KIND")).upper().startswith("VIRTUAL"))
        withheld |= dict.fromkeys(table.columns if table.kind == "external table" else virtual, _VIRTUAL)
    return withheld | {column: _MASKED for column in table.columns if column in masked}
