"""The entries that generic tests are translated to, from the SQL and the values among their arguments."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

from airflow_dq_provider.model.values import parse_number
from airflow_dq_provider.spec.importers.dbt.manifest import DbtNode, Manifest, resolve
from airflow_dq_provider.spec.importers.dbt.names import column_name

Entry = dict[str, Any]
"""What a test measures, without its thresholds."""
Translation = Callable[..., Entry]
"""Takes a ``Scope``, and then the arguments of the test's macro under their own names and with their own defaults."""
_WORD = re.compile(r"\w+")


class NeedsCompiledSqlError(Exception):
    """No assertion of ours is sure to count what this test does, so it runs from dbt's SQL."""


class Scope(NamedTuple):
    """What the names in a test's arguments can mean."""

    manifest: Manifest
    parents: list[DbtNode]

    @property
    def adapter(self) -> str:
        return self.manifest.platform

    def field(self, sql: Any) -> str | None:
        return column_name(str(sql), self.manifest.platform)

    def fields(self, columns: Any, *, quote: bool = False) -> list[str]:
        """Return a list of different columns, none of which is an expression."""
        names = [self.field(f'"{column}"' if quote else column) or "" for column in listed(columns)]
        require(all(names) and len({name.lower() for name in names}) == len(names))
        return names

    def entity(self, reference: Any) -> str:
        node = resolve(str(reference), self.parents)
        if entity := node and self.manifest.entity(node):
            return entity
        raise NeedsCompiledSqlError


def require(holds: object) -> None:
    if not holds:
        raise NeedsCompiledSqlError


def listed(argument: Any) -> list[Any]:
    require(isinstance(argument, list) and argument)
    return list(argument)


def all_of(*conditions: str | None) -> str | None:
    given = [str(condition).strip() for condition in conditions if condition]
    if len(given) < 2:
        return given[0] if given else None
    return " AND ".join(map(bracketed, given))


def bracketed(sql: str) -> str:
    return f"({sql}\n)" if "--" in sql or "//" in sql or "#" in sql else f"({sql})"  # It may end in a comment.


def may_hold_or(condition: str | None) -> bool:
    """Some macros join a condition to theirs without brackets, so an OR in it makes it more than a filter."""
    return "or" in _WORD.findall(str(condition).lower())


def each_row(expression: str, filters: str | None = None) -> Entry:
    """Count the rows where the SQL is false."""
    return {"type": "row", "expression": expression, "filters": filters}


def each_value(field: str | list[str], condition: dict[str, Any], filters: str | None = None, **keys: Any) -> Entry:
    return {"type": "field", "field": field, "condition": condition, "filters": filters, **keys}


def null_test(scope: Scope, column: str, operator: str, filters: str | None = None) -> Entry:
    """``operator`` is ``is_null`` or ``is_not_null``."""
    if field := scope.field(column):
        return each_value(field, {"type": operator}, filters)
    return each_row(f"{column} {operator.replace('_', ' ').upper()}", filters)


def repeated_values(fields: list[str], *, exclude_nulls: bool, filters: str | None = None) -> Entry:
    entry = {"type": "field", "field": fields if len(fields) > 1 else fields[0], "metric": "duplicate_count"}
    return entry | {"exclude_nulls": exclude_nulls or None, "filters": filters}


def among(scope: Scope, column: str, operator: str, values: Any, quote: Any, **keys: Any) -> Entry:
    """``operator`` is ``in`` or ``not_in``. dbt pastes each value into its SQL, between quotes or not."""
    condition = {"type": operator, "value": [_quoted(one) if quote else _unquoted(one) for one in listed(values)]}
    return each_value(scope.fields([column])[0], condition, **keys)


def _quoted(value: Any) -> str:
    text = str(value)
    require("'" not in text and "\\" not in text)
    return text


def _unquoted(value: Any) -> str | bool | Decimal:
    text = str(value).strip()
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    if len(text) > 1 and text[0] == text[-1] == "'":
        return _quoted(text[1:-1])
    if (number := parse_number(text)) is None:
        raise NeedsCompiledSqlError
    return number


def between_sql(subject: str, low: Any, high: Any, strictly: Any) -> str:
    equal = "" if strictly else "="
    ends = [f"{subject} {sign}{equal} {end}" for sign, end in ((">", low), ("<", high)) if end is not None]
    require(ends)
    return " AND ".join(ends)


def within(
    scope: Scope, column: str, low: Any, high: Any, strictly: Any, filters: str | None = None, *, length: bool = False
) -> Entry:
    """Count the rows whose value, or its length, is out of a range. Either end may be missing, and may be SQL."""
    field, condition = scope.field(column), _range_condition(low, high, strictly)
    if field and condition and not length:
        return each_value(field, condition, filters)
    # Our language refuses a range that holds no whole length.
    if field and condition and not strictly and all(end is None or _is_length(end) for end in (low, high)):
        return each_value(field, condition, filters, field_transform="length")
    return each_row(between_sql(f"length({column})" if length else column, low, high, strictly), filters)


def _is_length(end: Any) -> bool:
    return isinstance(end, int) and end >= 0


def _range_condition(low: Any, high: Any, strictly: Any) -> dict[str, Any] | None:
    """Return None unless the ends are numbers with something between them."""
    ends = [parse_number(str(end)) for end in (low, high) if end is not None]
    numbers = [end for end in ends if end is not None]
    if not ends or len(numbers) < len(ends):
        return None
    if len(numbers) == 1:
        operator = ("less_than" if low is None else "greater_than") + ("" if strictly else "_or_equal_to")
        return {"type": operator, "value": numbers[0]}
    if numbers[0] > numbers[1] or (strictly and numbers[0] == numbers[1]):
        return None
    return {"type": "between", "min": numbers[0], "max": numbers[1], **({"exclude": "both"} if strictly else {})}


def each_group(scope: Scope, holds: str, group_by: Sequence[str] | None, filters: str | None = None) -> Entry:
    """Count the groups, or the one whole table, for which a condition on aggregates is false."""
    entry = {"type": "aggregate", "expression": f"CASE WHEN NOT {bracketed(holds)} THEN 1 ELSE 0 END"}
    groups = {"group_by": scope.fields(group_by), "on_no_data": "pass"} if group_by else {}
    return entry | groups | {"filters": filters}
