"""Compares a table's columns with those that a schema assertion expects."""

from __future__ import annotations

from collections.abc import Callable

from airflow_dq_provider.model.assertion import SchemaAssertion
from airflow_dq_provider.model.tables import NO_VALUES, ColumnType, Table


def differences(expected: SchemaAssertion, table: Table, fold: Callable[[str], str]) -> list[str]:
    """One entry for each column that is missing, of another type family or, for an exact match, extra."""
    found = []
    matched = set()
    for name, written in expected.columns:
        stored = name.pick(table.columns, fold)
        if stored is None:
            found.append(f"{name} is missing")
            continue
        matched.add(stored)
        actual = table.columns[stored]
        if actual != NO_VALUES and actual.family is not ColumnType.parse(written).family:
            found.append(f"{name} is {actual.native or actual.name}, not {written}")
    if expected.exact:
        found += [f"{name} is extra" for name in table.columns if name not in matched]
    return found
