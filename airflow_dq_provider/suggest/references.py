"""Checks a table's declared foreign keys, and looks for undeclared ones to the other tables of its schema."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from airflow_dq_provider.collect.objects import Column, ForeignKey, Inventory, Relation
from airflow_dq_provider.collect.reader import Reader
from airflow_dq_provider.model.names import ObjectName
from airflow_dq_provider.model.tables import Family
from airflow_dq_provider.sql.dialect import Dialect
from airflow_dq_provider.suggest.evidence import ColumnStats, Evidence, Reference, comparable, key_columns

DECLARED, BY_NAME, BY_VALUE = (
    "It is a declared foreign key.",
    "The names match.",
    "The names differ, but the values match.",
)
_MOST_ORPHANS = {DECLARED: 1.0, BY_NAME: 0.2, BY_VALUE: 0.05}
_MOST_LOOKUPS = 20
_LARGEST_LOOKUP = 100_000
_CODE_LENGTHS = range(2, 17)


class _Parent(NamedTuple):
    """A table that others may refer to, and its likeliest key."""

    table: Relation
    key: Column


def orphans_query(dialect: Dialect, child: Relation, key: ForeignKey, parent: Relation) -> str:
    """Return a query that counts the child's rows whose key the parent lacks. A key with a NULL is not counted."""
    own = f"SELECT {key_columns(dialect, child, key.columns)} FROM {dialect.table(child.as_table)}"
    other = f"SELECT DISTINCT {key_columns(dialect, parent, key.referenced)} FROM {dialect.table(parent.as_table)}"
    numbers = range(1, len(key.columns) + 1)
    on, filled = (" AND ".join(map(test.format, numbers)) for test in ("C.K{0} = P.K{0}", "C.K{0} IS NOT NULL"))
    return f"SELECT COUNT(*) AS N FROM ({own}) AS C LEFT JOIN ({other}) AS P ON {on} WHERE {filled} AND P.K1 IS NULL"


class ReferenceFinder:
    """Finds tables' foreign keys. It remembers what it has measured of each possible parent table."""

    def __init__(self, reader: Reader, inventory: Inventory) -> None:
        self._reader, self._inventory = reader, inventory
        self._parents: dict[tuple[str, ...], list[_Parent]] = defaultdict(list)
        self._lengths: dict[ObjectName, range] = {}
        self._rows: dict[ObjectName, int] = {}
        tables = [*inventory.tables.values(), *inventory.others.values()]
        for table in sorted(tables, key=lambda table: (table.rows or 0, table.name)):
            if table.rows != 0 and table.columns and not table.is_view and len(table.primary_key) < 2:
                likeliest = (*table.primary_key, "ID", "id", "Id", *table.columns)
                key = next(table.columns[name] for name in likeliest if name in table.columns)
                self._parents[table.name[:2]].append(_Parent(table, key))

    def find(self, evidence: Evidence) -> list[Reference]:
        """Return the table's declared foreign keys, and the undeclared ones that nearly all of its rows obey."""
        declared = evidence.table.foreign_keys
        found = [self._try(evidence, key, DECLARED) for key in declared if evidence.columns.keys() >= {*key.columns}]
        for stats in evidence.columns.values():
            if stats.count and not stats.withheld and not any(stats.name in key.columns for key in declared):
                tried = (self._try(evidence, key, reason) for key, reason in self._candidates(evidence, stats))
                found.append(next(filter(None, tried), None))
        return [reference for reference in found if reference]

    def _candidates(self, evidence: Evidence, stats: ColumnStats) -> Iterator[tuple[ForeignKey, str]]:
        if stats.family is not Family.TEXT and not stats.is_integer:
            return
        table, kind = evidence.table.name, (stats.column.type.name, stats.column.type.whole)
        siblings = (parent for parent in self._parents[table[:2]] if parent.table.name != table)
        parents = [parent for parent in siblings if (parent.key.type.name, parent.key.type.whole) == kind]
        # A table's own key is also in its copies, which are not its parents.
        own_key = stats.distinct == evidence.rows and evidence.in_key(stats.name)
        named = [parent for parent in parents if _is_named_for(stats.name, parent, own_key=own_key)]
        for parent in named:
            if self._key_lengths(parent):
                yield ForeignKey((stats.name,), parent.table.name, (parent.key.name,)), BY_NAME
        # Small numbers are among any table's ids by chance, so only text codes are matched by their values.
        lengths = {stats.min_length, stats.max_length}
        is_code = not own_key and (stats.distinct or 0) >= 3 and lengths <= {*_CODE_LENGTHS}
        for parent in parents[:_MOST_LOOKUPS] if is_code else ():
            if (
                parent not in named
                and self._is_small(parent.table)
                and all(n in self._key_lengths(parent) for n in lengths)
            ):
                yield ForeignKey((stats.name,), parent.table.name, (parent.key.name,)), BY_VALUE

    def _is_small(self, table: Relation) -> bool:
        """Whether it could be a lookup table. If the catalog has no row count, this counts only as far as needed."""
        if table.rows is None and table.name not in self._rows:
            dialect = self._reader.warehouse.dialect
            first = dialect.subquery(
                f"SELECT 1 AS ONE FROM {dialect.table(table.as_table)} LIMIT {_LARGEST_LOOKUP + 1}"
            )
            rows = self._reader.try_rows(f"SELECT COUNT(*) AS N FROM {first}")
            self._rows[table.name] = rows[0]["N"] if rows else 0
        return 0 < (table.rows or self._rows[table.name]) <= _LARGEST_LOOKUP

    def _key_lengths(self, parent: _Parent) -> range:
        """Return the lengths that a parent's keys have as text. The range is empty unless they are unique."""
        if parent.table.name not in self._lengths:
            dialect = self._reader.warehouse.dialect
            key = comparable(dialect, parent.key)
            length = dialect.length(dialect.as_text(key))
            rows = self._reader.try_rows(
                f"SELECT COUNT(*) AS N, COUNT(DISTINCT {key}) AS D, MIN({length}) AS LOW, MAX({length}) AS HIGH"
                f" FROM {dialect.table(parent.table.as_table)}"
            )
            unique = (range(row["LOW"], row["HIGH"] + 1) for row in rows or () if row["N"] == row["D"] > 0)
            self._lengths[parent.table.name] = next(unique, range(0))
        return self._lengths[parent.table.name]

    def _try(self, evidence: Evidence, key: ForeignKey, reason: str) -> Reference | None:
        parent = self._inventory.find(key.table) or Relation(key.table, "table")
        sql = orphans_query(evidence.dialect, evidence.table, key, parent)
        rows = self._reader.rows("references", evidence.label, sql)
        filled = min(evidence.columns[name].count for name in key.columns)
        if rows is None or rows[0]["N"] > _MOST_ORPHANS[reason] * filled:
            return None
        alike = all(
            _are_alike(evidence.table.columns[own], parent.columns.get(other))
            for own, other in zip(key.columns, key.referenced, strict=True)
        )
        return Reference(key, reason, filled, rows[0]["N"], None if alike else sql)


def _are_alike(own: Column, other: Column | None) -> bool:
    return other is not None and (own.type.family, own.type.zoned) == (other.type.family, other.type.zoned)


def _is_named_for(column: str, parent: _Parent, *, own_key: bool) -> bool:
    """Whether a column is named for a key, as BILLED_CUSTOMER_ID is for CUSTOMERS.ID or DIM_CUSTOMER.CUSTOMER_ID."""
    own, key = _letters(column), _letters(parent.key.name)
    words = re.split(r"[\W_]+", parent.table.name.name.upper())
    stems = {re.sub(plural, single, words[-1]) for plural, single in (("S$", ""), ("ES$", ""), ("IES$", "Y"))} - {""}
    if any(own.endswith(stem + key.removeprefix(stem)) and (own != key or key.startswith(stem)) for stem in stems):
        return True
    return own == key and key != "ID" and not own_key


def _letters(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.upper())
