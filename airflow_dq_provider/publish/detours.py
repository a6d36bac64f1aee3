"""Views and functions that lead an assertion back to the target. We cannot turn those on the stage."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Literal, NamedTuple

from airflow_dq_provider.adapters.database import Row
from airflow_dq_provider.adapters.snowflake import SnowflakeAdapter
from airflow_dq_provider.adapters.snowflake.catalog import SnowflakeCatalog
from airflow_dq_provider.metrics.binding import tables_of
from airflow_dq_provider.model.assertion import Assertion, DmfAssertion
from airflow_dq_provider.model.errors import StatementError
from airflow_dq_provider.model.names import Name, ObjectName
from airflow_dq_provider.model.problems import Problem, warning
from airflow_dq_provider.publish.marks import definitions_of
from airflow_dq_provider.sql import quoting
from airflow_dq_provider.sql.parsing import objects_used

_METADATA = ("INFORMATION_SCHEMA", "ACCOUNT_USAGE")
_ABOUT = "FUNCTION_SCHEMA, FUNCTION_NAME, ARGUMENT_SIGNATURE, FUNCTION_LANGUAGE, FUNCTION_DEFINITION"
_TABLE_ARGUMENT = re.compile(r'("[^"]+"|[\w$]+)\s+TABLE\b', re.IGNORECASE)


class _Used(NamedTuple):
    kind: Literal["view", "function"]
    """A table is a view that reads nothing."""
    name: ObjectName
    guessed: bool = False
    """A bare function's name, which may just as well be one of Snowflake's."""


class Detours:
    def __init__(self, target: ObjectName, spellings: Collection[ObjectName], warehouse: SnowflakeAdapter) -> None:
        self._target, self._spellings, self._warehouse = _Used("view", target), spellings, warehouse
        self._uses: dict[_Used, set[_Used] | None] = {self._target: set()}
        """None where we cannot tell."""

    def problems(self, assertions: Sequence[Assertion]) -> Iterator[Problem]:
        """An error where an assertion that could block is certain to read the old data, else a warning."""
        others = [ref for ref in tables_of(assertions) if ref.assumed not in self._spellings]
        catalog = SnowflakeCatalog(self._warehouse, (ref for ref in others if ref.assumed.schema not in _METADATA))
        starts = [
            {_Used("view", catalog.name(ref)) for ref in tables_of([one]) if ref in others} | self._called_by(one)
            for one in assertions
        ]
        self._explore(set().union(*starts))
        for assertion, used in zip(assertions, starts, strict=True):
            yield from filter(None, (self._problem(assertion, one) for one in sorted(used)))

    def _problem(self, assertion: Assertion, start: _Used) -> Problem | None:
        reached, target = self._beneath(start), self._target.name
        if self._target in reached:
            message = (
                f"'{assertion.name}' reads {target} through the {start.kind} {start.name}, so it checks the old "
                "data. Name the target itself, in an assertion of type sql."
            )
            return (Problem if assertion.severity == "error" else warning)(assertion.location, message)
        if not (unknown := sorted(one.name for one in reached if self._uses[one] is None)):
            return None
        if unknown[0].schema in _METADATA:
            doubt = f"which describes {target} as it was published, and not the new data"
        else:
            doubt = f"and this role cannot tell what that reads. If it is {target}, the old data is checked"
        return warning(assertion.location, f"'{assertion.name}' uses {unknown[0]}, {doubt}.")

    def _called_by(self, assertion: Assertion) -> set[_Used]:
        used = set()
        if isinstance(assertion, DmfAssertion) and not assertion.system_name:
            used.add(_Used("function", assertion.function))
        for sql in assertion.sql:
            _, calls = objects_used(sql.text) or ((), ())
            for parts in calls:
                homes = [self._target.name] if len(parts) == 3 else self._search_path
                used |= {_function(parts, home) for home in homes}
        return used

    @cached_property
    def _search_path(self) -> list[tuple[str, str]]:
        (row,) = self._warehouse.query("SELECT CURRENT_DATABASE() AS DB, CURRENT_SCHEMA() AS SCH")
        return [(row["DB"], schema) for schema in (row["SCH"], "PUBLIC") if row["DB"] and schema]

    def _beneath(self, start: _Used) -> set[_Used]:
        found: set[_Used] = set()
        todo = {start}
        while todo:
            found |= todo
            todo = {used for one in todo for used in self._uses[one] or ()} - found
        return found

    def _explore(self, level: set[_Used]) -> None:
        while level := level - self._uses.keys():
            views = definitions_of(self._warehouse, {one.name for one in level if one.kind == "view"})
            functions = self._functions({one.name for one in level if one.kind == "function"})
            for one in level:
                if one.kind == "function":
                    self._uses[one] = _of_function(one, functions.get(one.name, ()))
                elif one.name in views:
                    stamp, definition = views[one.name]
                    self._uses[one] = _in_body(definition, one.name) if stamp.is_view else set()
                else:
                    self._uses[one] = None
            level = {used for one in level for used in self._uses[one] or ()}

    def _functions(self, names: Collection[ObjectName]) -> dict[ObjectName, list[Row]]:
        """Each with all its overloads."""
        found = defaultdict(list)
        for database in {name.database for name in names}:
            wanted = ", ".join(sorted({quoting.text(name.name) for name in names if name.database == database}))
            listing = quoting.qualified(database, "INFORMATION_SCHEMA", "FUNCTIONS")
            try:
                rows = self._warehouse.query(f"SELECT {_ABOUT} FROM {listing} WHERE FUNCTION_NAME IN ({wanted})")
            except StatementError as error:
                if not error.missing:
                    raise
                rows = []
            for row in rows:
                found[ObjectName(database, row["FUNCTION_SCHEMA"], row["FUNCTION_NAME"])].append(row)
        return found


def _of_function(function: _Used, overloads: Sequence[Row]) -> set[_Used] | None:
    """Only a function in SQL can read a table."""
    if not overloads:
        return set() if function.guessed else None
    bodies = [
        _in_body(row["FUNCTION_DEFINITION"], function.name, _TABLE_ARGUMENT.findall(row["ARGUMENT_SIGNATURE"] or ""))
        for row in overloads
        if row["FUNCTION_LANGUAGE"] == "SQL"
    ]
    return None if None in bodies else {used for body in bodies for used in body or ()}


def _in_body(body: str | None, home: ObjectName, table_arguments: Iterable[str] = ()) -> set[_Used] | None:
    if not (found := objects_used(body or "")):
        return None
    tables, calls = found
    arguments = {Name.parse(argument).stored for argument in table_arguments}
    read = (parts for parts in tables if len(parts) > 1 or parts[0].stored not in {*arguments, "DUAL"})
    return {_Used("view", _in_full(parts, home)) for parts in read} | {_function(parts, home) for parts in calls}


def _function(parts: Sequence[Name], home: Sequence[str]) -> _Used:
    return _Used("function", _in_full(parts, home), guessed=len(parts) == 1)


def _in_full(parts: Sequence[Name], home: Sequence[str]) -> ObjectName:
    return ObjectName(*home[: 3 - len(parts)], *(part.stored for part in parts))
