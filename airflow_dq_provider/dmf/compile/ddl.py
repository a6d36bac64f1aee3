"""Builds the DDL statements that create, attach, change and drop DMFs."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeVar

from airflow_dq_provider.dmf.compile.compiler import ARGUMENT, Dmf, Function, Target, argument_name
from airflow_dq_provider.dmf.compile.naming import function_prefix
from airflow_dq_provider.model.batches import STATEMENT_BYTES, batches
from airflow_dq_provider.model.names import ObjectName
from airflow_dq_provider.model.project import Settings
from airflow_dq_provider.model.tables import Table, TableKind
from airflow_dq_provider.sql import quoting

_ASSOCIATIONS_A_STATEMENT = 500
# The keyword after ALTER for each kind of object: one to set the schedule, and one to change associations.
_KEYWORDS = {
    TableKind.VIEW: ("VIEW", "VIEW"),
    TableKind.MATERIALIZED_VIEW: ("MATERIALIZED VIEW", "VIEW"),
    TableKind.ICEBERG: ("ICEBERG TABLE", "ICEBERG TABLE"),
}


class Addition(NamedTuple):
    """A new association, with its expectations by name."""

    target: Target
    expectations: Mapping[str, str]
    predicate: str | None = None
    role: str | None = None
    anomaly_detection: str | None = None

    def __str__(self) -> str:
        role = f" EXECUTE AS ROLE {quoting.qualified(self.role)}" if self.role else ""
        detection = f" {_detection(self.anomaly_detection)}" if self.anomaly_detection else ""
        return (
            f"{_on(self.target, self.predicate)}\n    EXPECTATION {_expectations(self.expectations)}{role}{detection}"
        )


AdditionT = TypeVar("AdditionT", Addition, str)


def detection_of(dmfs: Iterable[Dmf]) -> str | None:
    return next(filter(None, (dmf.anomaly_detection for dmf in dmfs)), None)


def expectations_of(dmfs: Iterable[Dmf], owner: str, *, joined: bool = False) -> dict[str, str]:
    return {dmf.tag_for(joined=joined).name(owner, dmf.bound.assertion.name): dmf.expression for dmf in dmfs}


def addition(dmfs: Sequence[Dmf], settings: Settings, carried: Mapping[str, str] | None = None) -> Addition:
    """Return the association that these DMFs share. ``carried`` are expectations to keep from the one it replaces."""
    expectations = {**expectations_of(dmfs, settings.owner), **(carried or {})}
    return Addition(dmfs[0].target, expectations, dmfs[0].predicate, settings.execute_as_role, detection_of(dmfs))


def batch_additions(additions: Iterable[AdditionT]) -> Iterator[list[AdditionT]]:
    """Split additions, or their texts, into batches that each fit in one statement."""
    return batches(additions, _ASSOCIATIONS_A_STATEMENT, lambda one: len(str(one)), STATEMENT_BYTES)


def create_function(function: Function, *, replace: bool = False) -> str:
    columns = ", ".join(f"{argument_name(at)} {type_}" for at, type_ in enumerate(function.signature.types))
    verb = "CREATE OR REPLACE DATA METRIC FUNCTION" if replace else "CREATE DATA METRIC FUNCTION IF NOT EXISTS"
    return (
        f"{verb} {function.name}({ARGUMENT} TABLE({columns}))\nRETURNS NUMBER\n"
        f"COMMENT = {quoting.text(f'{function.description} {function.signature}')}\nAS {quoting.body(function.body)}"
    )


def trial(function: Function) -> tuple[str, str]:
    """Return statements that test a function by creating it under a temporary name and dropping it.

    If the temporary function is left behind, the next apply drops it as unused.
    """
    name = function.name._replace(name=f"{function_prefix(function.signature.owner)}TRIAL_{function.signature.body}")
    return create_function(dataclasses.replace(function, name=name)), drop_function(name, function.signature.types)


def drop_function(name: ObjectName, types: Sequence[str]) -> str:
    return f"DROP FUNCTION IF EXISTS {name}(TABLE({', '.join(types)}))"


def set_schedule(table: Table, schedule: str) -> str:
    keyword = _KEYWORDS.get(table.kind, ("TABLE",))[0]
    return f"ALTER {keyword} {table.name} SET DATA_METRIC_SCHEDULE = {quoting.text(schedule)}"


def attach(table: Table, additions: Iterable[Addition | str]) -> str:
    return f"{_alter(table)} ADD DATA METRIC FUNCTION\n  " + ",\n  ".join(map(str, additions))


def detach(table: Table, target: Target) -> str:
    return f"{_alter(table)} DROP DATA METRIC FUNCTION {_on(target)}"


def add_expectations(table: Table, target: Target, expectations: Mapping[str, str]) -> str:
    return _modify(table, target, f"ADD EXPECTATION {_expectations(expectations)}")


def change_expectations(table: Table, target: Target, expectations: Mapping[str, str]) -> str:
    return _modify(table, target, f"MODIFY EXPECTATION {_expectations(expectations)}")


def drop_expectations(table: Table, target: Target, names: Iterable[str]) -> str:
    return _modify(table, target, f"DROP EXPECTATION {', '.join(names)}")


def set_detection(table: Table, target: Target, sensitivity: str | None) -> str:
    return _modify(table, target, f"SET {_detection(sensitivity)}")


def _detection(sensitivity: str | None) -> str:
    return (
        f"ANOMALY_DETECTION = TRUE SENSITIVITY = '{sensitivity.upper()}'"
        if sensitivity
        else "ANOMALY_DETECTION = FALSE"
    )


def resume(table: Table, target: Target) -> str:
    return _modify(table, target, "RESUME")


def _modify(table: Table, target: Target, action: str) -> str:
    return f"{_alter(table)} MODIFY DATA METRIC FUNCTION {_on(target)} {action}"


def _alter(table: Table) -> str:
    return f"ALTER {_KEYWORDS.get(table.kind, ('TABLE',))[-1]} {table.name}"


def _on(target: Target, predicate: str | None = None) -> str:
    arguments = [quoting.quoted(column) for column in target.columns]
    if predicate:
        arguments.append(f"{arguments[0]} -> {predicate}")
    return f"{target.function} ON ({', '.join(arguments)})"


def _expectations(expectations: Mapping[str, str]) -> str:
    return ", ".join(f"{name} ({expression})" for name, expression in expectations.items())
