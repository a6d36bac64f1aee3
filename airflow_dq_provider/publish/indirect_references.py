"""Finds assertions that read the target through a view or a function.

The gate redirects an assertion's own SQL to the stage. It cannot redirect a view or a function, so such an assertion
would check the old data.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Literal, NamedTuple

from airflow_dq_provider.adapters.database import Row
from airflow_dq_provider.adapters.snowflake import SnowflakeAdapter
from airflow_dq_provider.adapters.snowflake.catalog import SnowflakeCatalog
from airflow_dq_provider.adapters.snowflake.refusals import rows_if_visible
from airflow_dq_provider.adapters.snowflake.views import full_name, read_definitions
from airflow_dq_provider.metrics.binding import tables_of
from airflow_dq_provider.model.assertion import Assertion, DmfAssertion
from airflow_dq_provider.model.graphs import reachable, walk
from airflow_dq_provider.model.names import Name, ObjectName
from airflow_dq_provider.model.problems import Problem, warning
from airflow_dq_provider.sql import quoting
from airflow_dq_provider.sql.parsing import objects_used

_METADATA_SCHEMAS = ("INFORMATION_SCHEMA", "ACCOUNT_USAGE")
_FUNCTION_COLUMNS = "FUNCTION_SCHEMA, FUNCTION_NAME, ARGUMENT_SIGNATURE, FUNCTION_LANGUAGE, FUNCTION_DEFINITION"
_TABLE_ARGUMENT = re.compile(r'("[^"]+"|[\w$]+)\s+TABLE\b', re.IGNORECASE)


class _Reference(NamedTuple):
    kind: Literal["view", "function"]
    """A table counts as a view that reads nothing."""
    name: ObjectName
    guessed: bool = False
    """The function was called without a schema, so it may just as well be one of Snowflake's."""


class IndirectReferences:
    def __init__(self, target: ObjectName, spellings: Collection[ObjectName], warehouse: SnowflakeAdapter) -> None:
        self._target, self._spellings, self._warehouse = _Reference("view", target), spellings, warehouse
        self._opaque: set[_Reference] = set()
        """The views and functions of which we cannot tell what they read."""

    def problems(self, assertions: Sequence[Assertion]) -> Iterator[Problem]:
        """Yield an error where an assertion that could block is certain to read the old data, and else a warning."""
        others = [ref for ref in tables_of(assertions) if ref.assumed not in self._spellings]
        catalog = SnowflakeCatalog(self._warehouse, (r for r in others if r.assumed.schema not in _METADATA_SCHEMAS))
        direct = [
            {_Reference("view", catalog.name(ref)) for ref in tables_of([one]) if ref in others} | self._called_by(one)
            for one in assertions
        ]
        uses = walk(set().union(*direct), self._read_level, stop_at=[self._target])
        for assertion, references in zip(assertions, direct, strict=True):
            yield from filter(None, (self._problem(assertion, r, reachable(uses, [r])) for r in sorted(references)))

    def _problem(self, assertion: Assertion, start: _Reference, reached: set[_Reference]) -> Problem | None:
        target = self._target.name
        if self._target in reached:
            message = (
                f"'{assertion.name}' reads {target} through the {start.kind} {start.name}, so it checks the old "
                "data. Name the target itself, in an assertion of type sql."
            )
            return (Problem if assertion.severity == "error" else warning)(assertion.location, message)
        if not (opaque := min((one.name for one in reached & self._opaque), default=None)):
            return None
        if opaque.schema in _METADATA_SCHEMAS:
            doubt = f"which describes {target} as it was published, and not the new data"
        else:
            doubt = f"and this role cannot tell what that reads. If it is {target}, the old data is checked"
        return warning(assertion.location, f"'{assertion.name}' uses {opaque}, {doubt}.")

    def _called_by(self, assertion: Assertion) -> set[_Reference]:
        functions = set()
        if isinstance(assertion, DmfAssertion) and not assertion.system_name:
            functions.add(_Reference("function", assertion.function))
        for sql in assertion.sql:
            _, calls = objects_used(sql.text) or ((), ())
            for parts in calls:
                homes = [self._target.name] if len(parts) == 3 else self._search_path
                functions |= {_function(parts, home) for home in homes}
        return functions

    @cached_property
    def _search_path(self) -> list[tuple[str, str]]:
        (row,) = self._warehouse.query("SELECT CURRENT_DATABASE() AS DB, CURRENT_SCHEMA() AS SCH")
        return [(row["DB"], schema) for schema in (row["SCH"], "PUBLIC") if row["DB"] and schema]

    def _read_level(self, level: set[_Reference]) -> dict[_Reference, set[_Reference]]:
        objects = read_definitions(self._warehouse, {one.name for one in level if one.kind == "view"})
        overloads = self._read_overloads({one.name for one in level if one.kind == "function"})
        uses = {one: _used_by_function(one, overloads[one.name]) for one in level if one.kind == "function"}
        for name, (metadata, definition) in objects.items():
            uses[_Reference("view", name)] = _used_in(definition, name) if metadata.is_view else set()
        self._opaque |= {one for one in level if uses.get(one) is None}
        return {one: used for one, used in uses.items() if used}

    def _read_overloads(self, names: Collection[ObjectName]) -> dict[ObjectName, list[Row]]:
        overloads = defaultdict(list)
        for database in {name.database for name in names}:
            wanted = ", ".join(sorted({quoting.text(name.name) for name in names if name.database == database}))
            listing = quoting.qualified(database, "INFORMATION_SCHEMA", "FUNCTIONS")
            sql = f"SELECT {_FUNCTION_COLUMNS} FROM {listing} WHERE FUNCTION_NAME IN ({wanted})"
            for row in rows_if_visible(self._warehouse, sql):
                overloads[ObjectName(database, row["FUNCTION_SCHEMA"], row["FUNCTION_NAME"])].append(row)
        return overloads


def _used_by_function(function: _Reference, overloads: Sequence[Row]) -> set[_Reference] | None:
    """Return what any overload uses, or None if we cannot tell. Only a function written in SQL can read a table."""
    if not overloads:
        return set() if function.guessed else None
    bodies = [
        _used_in(row["FUNCTION_DEFINITION"], function.name, _TABLE_ARGUMENT.findall(row["ARGUMENT_SIGNATURE"] or ""))
        for row in overloads
        if row["FUNCTION_LANGUAGE"] == "SQL"
    ]
    return None if None in bodies else {used for body in bodies for used in body or ()}


def _used_in(body: str | None, home: ObjectName, table_arguments: Iterable[str] = ()) -> set[_Reference] | None:
    if not (used := objects_used(body or "")):
        return None
    tables, calls = used
    arguments = {Name.parse(argument).stored for argument in table_arguments}
    read = (parts for parts in tables if len(parts) > 1 or parts[0].stored not in {*arguments, "DUAL"})
    return {_Reference("view", full_name(parts, home)) for parts in read} | {_function(parts, home) for parts in calls}


def _function(parts: Sequence[Name], home: Sequence[str]) -> _Reference:
    return _Reference("function", full_name(parts, home), guessed=len(parts) == 1)
