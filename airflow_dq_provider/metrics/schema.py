"""Compares a table's columns with those that a schema assertion expects."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal
from typing import Literal, NamedTuple

from airflow_dq_provider.metrics.judge import judge
from airflow_dq_provider.metrics.rule import rule_of
from airflow_dq_provider.model.assertion import SchemaAssertion
from airflow_dq_provider.model.platforms import Platform
from airflow_dq_provider.model.result import ColumnDifferences, Measurement, Status, Verdict
from airflow_dq_provider.model.schemas import ExpectedColumn, ExpectedSchema
from airflow_dq_provider.model.tables import NO_VALUES, ColumnType, Table


class _Fault(NamedTuple):
    column: str
    kind: Literal["missing", "mistyped", "extra", "misplaced"]
    words: str


def schema_verdict(
    assertion: SchemaAssertion, table: Table, platform: Platform, previous: str | None = None
) -> Verdict:
    """Return the verdict, whose value is the number of columns that are wrong.

    ``previous`` is the ``observation`` of the previous verdict.
    """
    if not assertion.needs_history:
        return _verdict(assertion, table, platform, [])
    columns = {name: _described(type_) for name, type_ in table.columns.items()}
    changes = list(_changes(json.loads(previous), columns)) if previous else []
    verdict = replace(_verdict(assertion, table, platform, changes), observation=json.dumps(columns))
    if previous is None and verdict.status is Status.PASS:
        return replace(verdict, status=Status.LEARNING).noted("there are no earlier columns to compare with")
    return verdict


def _described(type_: ColumnType) -> str:
    return (type_.native or type_.name) + (f" with a scale of {type_.scale}" if type_.scale else "")


def _changes(before: dict[str, str], after: dict[str, str]) -> Iterator[tuple[str, _Fault]]:
    """Yield each difference between two tables' types by column, with its key in CHANGES."""
    positions = {name: at for at, name in enumerate(before, 1)}
    yield from (("removed", _Fault(name, "missing", f"{name} was removed")) for name in before if name not in after)
    for at, (name, type_) in enumerate(after.items(), 1):
        if name not in before:
            yield "added", _Fault(name, "extra", f"{name} was added")
            continue
        if type_ != before[name]:
            yield "type", _Fault(name, "mistyped", f"{name} was {before[name]}, and is now {type_}")
        if at != positions[name]:
            yield "position", _Fault(name, "misplaced", f"{name} was column {positions[name]}, and is now column {at}")


def _verdict(
    assertion: SchemaAssertion, table: Table, platform: Platform, changes: list[tuple[str, _Fault]]
) -> Verdict:
    def by(expected: ExpectedSchema) -> Verdict:
        faults = list(_faults(expected, table, platform))
        faults += [fault for change, fault in changes if change in expected.unchanged]
        verdict = judge(rule_of(assertion), Measurement(Decimal(len({fault.column for fault in faults}))))
        names = ([one.column for one in faults if one.kind == kind] for kind in ColumnDifferences._fields)
        message = "; ".join([verdict.message, *(fault.words for fault in faults)])
        return replace(verdict, message=message, columns=ColumnDifferences(*names))

    verdict = by(assertion.expected)
    if verdict.status is Status.PASS and assertion.warn and (warning := by(assertion.warn)).status is Status.FAIL:
        return replace(warning, only_warns=True).noted("this is only a warning")
    return verdict


def _faults(expected: ExpectedSchema, table: Table, platform: Platform) -> Iterator[_Fault]:
    positions = {name: at for at, name in enumerate(table.columns, 1)}
    listed: dict[str, str] = {}
    for column in expected.columns:
        name = column.name
        if (stored := name.pick(table.columns, platform.fold)) is None:
            yield from () if column.optional else [_Fault(name.text, "missing", f"{name} is missing")]
            continue
        listed[stored], actual = name.text, table.columns[stored]
        if wanted := _unmet_type(column, actual, platform):
            yield _Fault(
                name.text, "mistyped", f"{name} is {actual.native or _with_scale(column, actual)}, not {wanted}"
            )
        if column.position not in (None, positions[stored]):
            yield _Fault(name.text, "misplaced", f"{name} is column {positions[stored]}, not {column.position}")
    for stored, there in zip(listed, sorted(listed, key=positions.__getitem__), strict=True):
        if expected.in_order and stored != there:
            yield _Fault(listed[stored], "misplaced", f"{listed[stored]} is out of order")
    for stored in table.columns:
        if any(_fits(stored, pattern) for pattern in expected.forbidden):
            yield _Fault(listed.get(stored, stored), "extra", f"{stored} is forbidden")
        elif expected.exact and stored not in listed:
            yield _Fault(stored, "extra", f"{stored} is extra")


def _unmet_type(column: ExpectedColumn, actual: ColumnType, platform: Platform) -> str | None:
    """Return the type that the column should have, unless it does."""
    if actual == NO_VALUES:
        return None
    if column.types and all(ColumnType.parse(one).family is not actual.family for one in column.types):
        return " or ".join(column.types)
    if not column.exact_type:
        return None
    from airflow_dq_provider.sql.type_names import is_exact_type

    return None if is_exact_type(actual, column.exact_type, platform.name) else column.exact_type


def _with_scale(column: ExpectedColumn, actual: ColumnType) -> str:
    return (
        f"{actual.name} with a scale of {actual.scale}"
        if column.exact_type and actual.scale is not None
        else actual.name
    )


def _fits(name: str, pattern: str) -> bool:
    return bool(re.fullmatch(".*".join(map(re.escape, pattern.split("*"))), name, re.IGNORECASE | re.DOTALL))
