"""Compares a table's columns with those that a schema assertion expects."""

from __future__ import annotations

from collections.abc import Callable

from airflow_dq_provider.model.assertion import SchemaAssertion
from airflow_dq_provider.model.result import ColumnDifferences
from airflow_dq_provider.model.tables import NO_VALUES, ColumnType, Table


def differences(
    expected: SchemaAssertion, table: Table, fold: Callable[[str], str]
) -> tuple[ColumnDifferences, list[str]]:
    """Return the columns that are missing, of another type family or, for an exact match, extra, and each in words."""
    missing, mistyped, found = [], [], []
    matched = set()
    for name, written in expected.columns:
        stored = name.pick(table.columns, fold)
        if stored is None:
            missing.append(name.text)
            found.append(f"{name} is missing")
            continue
        matched.add(stored)
        actual = table.columns[stored]
        if actual != NO_VALUES and actual.family is not ColumnType.parse(written).family:
            mistyped.append(name.text)
            found.append(f"{name} is {actual.native or actual.name}, not {written}")
    extra = [name for name in table.columns if expected.exact and name not in matched]
    return ColumnDifferences(missing, mistyped, extra), [*found, *(f"{name} is extra" for name in extra)]
