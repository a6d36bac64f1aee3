"""Which values of a column are missing and which are invalid, for SodaCL and for Soda 4 alike."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from airflow_dq_provider.spec.importers.soda.formats import FORMATS, NUMBER_FORMATS
from airflow_dq_provider.spec.importers.soda.options import Scalar
from airflow_dq_provider.spec.importers.soda.sql import FALSE, Column, Sql, any_of
from airflow_dq_provider.spec.importers.soda.thresholds import Keys, as_sql, between
from airflow_dq_provider.sql.regex import regex_error, split_pattern

LISTS = ("missing values", "valid values", "invalid values")
NAMED_FORMATS = ("missing format", "valid format", "invalid format")
REGEXES = ("missing regex", "valid regex", "invalid regex")
LIMITS = ("valid min", "valid max", "valid length", "valid min length", "valid max length")
INCLUDE_NULL, REFERENCE = "include null", "valid reference"
# What these stand for depends on the platform's locale, while in our own conditions it is ASCII.
_LOCAL_CLASSES = (r"\w", r"\W", r"\b", r"\B", "[:")


class _Test(NamedTuple):
    sql: str
    keys: Keys | None = None
    """The same test as the keys of a field assertion, if one can say it exactly."""


@dataclass(frozen=True)
class Validity:
    """A column and its rules, by their names in SodaCL. ``valid reference`` holds a table and its column's name."""

    column: Column
    rules: Mapping[str, Any]
    sql: Sql

    @property
    def only_null_is_missing(self) -> bool:
        return not self._matching("missing")

    @property
    def has_rules(self) -> bool:
        return bool(self._valid() or self._matching("invalid"))

    @property
    def number_format(self) -> str | None:
        return name if (name := self.rules.get("valid format")) in NUMBER_FORMATS else None

    def is_present(self) -> str:
        """Return a condition that is true for the rows that are not missing, and false for the others."""
        return self.sql.all_of(f"{self.column.sql} IS NOT NULL", _none_of(self._matching("missing")))

    def is_not_invalid(self) -> str:
        """Return a condition that is false for the invalid rows, and true for the others, missing ones included."""
        sound = self.sql.all_of(*(test.sql for test in self._valid()), _none_of(self._matching("invalid")))
        if not sound:
            return f"NOT ({FALSE})"
        accepted = any_of([*(test.sql for test in self._matching("missing")), sound])
        if self.rules.get(INCLUDE_NULL):
            return self.sql.all_of(f"{self.column.sql} IS NOT NULL", accepted)
        return f"{self.column.sql} IS NULL OR {accepted}"

    def is_usable(self) -> str:
        """Return a condition for the rows that SodaCL aggregates. Beside a valid rule, it ignores the invalid ones."""
        valid = [test.sql for test in self._valid()] or [_none_of(self._matching("invalid"))]
        return self.sql.all_of(self.is_present(), *valid)

    def as_number(self) -> str:
        """Return the column's value, which is read from its text if ``valid format`` is that of a number."""
        if not (name := self.number_format):
            return self.column.sql
        return f"CASE WHEN {self._format(name).sql} THEN {self.sql.as_number(self.column.sql, name)} END"

    def missing_rows(self) -> Keys:
        """Return an assertion that the missing rows fail."""
        if self.column.field and [rule for rule in self.rules if rule.startswith("missing")] == ["missing values"]:
            return self._field({"condition": {"type": "not_in", "value": self.rules["missing values"]}}, nulls=True)
        return {"type": "row", "expression": self.is_present()}

    def invalid_rows(self) -> Keys:
        """Return an assertion that the invalid rows fail. One rule is a field assertion, and several an expression."""
        tests = self._valid()
        if invalid := self._matching("invalid"):
            values = self.rules.get("invalid values")
            keys = {"condition": {"type": "not_in", "value": values}} if values and not invalid[1:] else None
            tests.append(_Test(_none_of(invalid), keys))
        if self.column.field and self.only_null_is_missing and len(tests) == 1 and tests[0].keys:
            return self._field(tests[0].keys, nulls=bool(self.rules.get(INCLUDE_NULL)))
        return {"type": "row", "expression": self.is_not_invalid()}

    def _field(self, keys: Keys, *, nulls: bool) -> Keys:
        return {"type": "field", "field": self.column.field, **keys, **({"exclude_nulls": False} if nulls else {})}

    def _valid(self) -> list[_Test]:
        tests, length = self._matching("valid"), f"LENGTH({self.column.sql})"
        tests += self._range(self.as_number(), "valid min", "valid max", None if self.number_format else {})
        tests += self._range(length, "valid min length", "valid max length", {"field_transform": "length"})
        tests += self._range(length, "valid length", "valid length", {"field_transform": "length"})
        if REFERENCE in self.rules:
            entity, name = self.rules[REFERENCE]
            theirs = f"reference.{self.sql.identifier(name)}"
            known = f"SELECT {theirs} FROM {self.sql.table(entity)} AS reference WHERE {theirs} IS NOT NULL"
            condition = {"type": "references", "entity": entity, "field": name}
            tests.append(_Test(f"{self.column.sql} IN ({known})", {"condition": condition}))
        return tests

    def _matching(self, kind: str) -> list[_Test]:
        """Return the tests of the list, the format and the regex of one kind: missing, valid or invalid."""
        builders = {f"{kind} values": self._list, f"{kind} format": self._format, f"{kind} regex": self._regex}
        return [build(self.rules[rule]) for rule, build in builders.items() if rule in self.rules]

    def _list(self, values: Sequence[Scalar]) -> _Test:
        if not values:
            return _Test(FALSE)
        listed = ", ".join(map(self.sql.literal, values))
        return _Test(f"{self.column.sql} IN ({listed})", {"condition": {"type": "in", "value": list(values)}})

    def _format(self, name: str) -> _Test:
        condition = {"type": "matches_regex", "value": FORMATS[name]}
        return _Test(self.sql.matches(self.column.sql, f"^({FORMATS[name]})$"), {"condition": condition})

    def _regex(self, regex: str) -> _Test:
        keys = {"condition": {"type": "matches_regex", "value": regex}} if _means_one_thing(regex) else None
        return _Test(self.sql.matches(self.column.sql, regex), keys)

    def _range(self, value: str, low: str, high: str, keys: Keys | None) -> Iterator[_Test]:
        least, most = self.rules.get(low), self.rules.get(high)
        if least is None and most is None:
            return
        if least is None or most is None or least == most:
            kind = "equal_to" if least == most else f"{'less' if least is None else 'greater'}_than_or_equal_to"
            condition = {"type": kind, "value": most if least is None else least}
        else:
            condition = between(least, most)
        yield _Test(as_sql(condition, value), None if keys is None else {**keys, "condition": condition})


def _none_of(tests: Sequence[_Test]) -> str:
    return f"NOT ({any_of(test.sql for test in tests)})" if tests else ""


def _means_one_thing(regex: str) -> bool:
    """Whether every platform reads a pattern alike: it is tied to both ends of the text, and is in our syntax."""
    pieces, depth = split_pattern(regex), 0
    for piece in pieces:
        depth += {"(": 1, ")": -1}.get(piece, 0)
        if piece == "|" and not depth:
            return False
    is_anchored = pieces[:1] == ["^"] and pieces[-1:] == ["$"]
    return is_anchored and not regex_error(regex) and not any(one in regex for one in _LOCAL_CLASSES)
