"""Every condition, once: its arguments, its SQL, its meaning on a number and its name in DataHub."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Literal

from airflow_dq_provider.metrics.scope import Operand
from airflow_dq_provider.model.bounds import Condition, Threshold
from airflow_dq_provider.model.slices import Value
from airflow_dq_provider.model.tables import ColumnType
from airflow_dq_provider.sql import quoting
from airflow_dq_provider.sql.dialect import Dialect

NumberTest = Callable[[Decimal, Sequence[Decimal]], bool]


Test = Callable[[Dialect, Operand, Sequence[str]], str]
"""Gives a condition's SQL, from its subject and its arguments as literals."""
LENGTH = ColumnType("NUMBER", 0)
_BLANK = "[\\x09-\\x0D \x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000]*"
"""Any run of the characters that Unicode calls white space."""


@dataclass(frozen=True)
class Operator:
    """In a template, ``{x}`` is the subject, ``{0}`` and ``{1}`` are the arguments, and ``{all}`` is their list."""

    takes: Literal["nothing", "value", "list", "range", "reference"]
    subject: Literal["any", "equatable", "ordered", "number", "text", "length", "truth"]
    test: Test
    words: str
    about: str = field(kw_only=True)
    """When it holds, for the manual's list of conditions."""
    datahub_name: str | None = None
    """DataHub's operator, where it has one. Assertions' ids are built from it, so it must never change."""
    holds: NumberTest | None = None
    """Its meaning on a metric's value. Without one it applies to rows alone."""
    on_length: str | None = None
    """The condition that this one is short for, under ``field_transform: length``. Its subject is the length."""
    fault: str = ""
    """How a failing row is described, where "should be WORDS and is not" would not do."""
    excluded: tuple[str, ...] = ()
    """Of a range: those of the ends min and max that lie outside it."""


def _fill(template: str, subject: str, arguments: Sequence[str]) -> str:
    return template.format(*arguments, x=subject, all=", ".join(arguments))


def _standard(template: str) -> Test:
    """For SQL that every platform spells alike."""
    return lambda _, x, arguments: _fill(template, x.sql, arguments)


def _comparison(symbol: str, datahub_name: str, compare: Callable[[Decimal, Decimal], bool], name: str) -> Operator:
    subject: Literal["equatable", "ordered"] = "equatable" if symbol in ("=", "<>") else "ordered"
    test = _standard(f"{{x}} {symbol} {{0}}")
    fault = {"=": "should be {0} and is not", "<>": "should not be {0} and is"}.get(symbol, "")
    return Operator(
        "value",
        subject,
        test,
        f"{symbol} {{0}}",
        datahub_name,
        lambda x, a: compare(x, a[0]),
        fault=fault,
        about=f"The value is {name} `value`.",
    )


def _on_length(takes: Literal["value", "range"], comparison: str, short_for: str, bound: str) -> Operator:
    words, test = f"length {comparison.lower()}", _standard(f"{{x}} {comparison}")
    return Operator(
        takes,
        "length",
        test,
        words,
        on_length=short_for,
        fault=f"should have a {words} and does not",
        about=f"The length, in characters or in the elements of an array, is {bound}.",
    )


EXCLUDED_ENDS = {"min": ("min",), "max": ("max",), "both": ("min", "max")}
"""By the value of the key ``exclude``."""


def range_operator(written: str, exclude: str | None) -> str:
    """Return the name of the row for ``between`` or ``not_between`` with some ends excluded."""
    return f"{written}_excluding_{exclude}" if exclude else written


def _ranges(exclude: str | None) -> dict[str, Operator]:
    """Two conditions: being inside a range, and being outside it."""
    ends = EXCLUDED_ENDS[exclude] if exclude else ()
    low, high = "min" in ends, "max" in ends
    words = "between {0} and {1}" + {
        "min": ", excluding {0}",
        "max": ", excluding {1}",
        "both": ", excluding both",
    }.get(exclude or "", "")

    def is_inside(x: Decimal, limits: Sequence[Decimal]) -> bool:
        return (x > limits[0] if low else x >= limits[0]) and (x < limits[1] if high else x <= limits[1])

    inside = _standard(f"{{x}} {'>' if low else '>='} {{0}} AND {{x}} {'<' if high else '<='} {{1}}")
    outside = _standard(f"({{x}} {'<=' if low else '<'} {{0}} OR {{x}} {'>=' if high else '>'} {{1}})")
    return {
        range_operator("between", exclude): Operator(
            "range",
            "ordered",
            inside,
            words,
            None if ends else "BETWEEN",
            is_inside,
            excluded=ends,
            about="The value is from `min` to `max`. Both ends are in the range, unless `exclude` is `min`, `max` or "
            "`both`.",
        ),
        range_operator("not_between", exclude): Operator(
            "range",
            "ordered",
            outside,
            f"not {words}",
            holds=lambda x, limits: not is_inside(x, limits),
            fault=f"should not be {words} and is",
            excluded=ends,
            about="The value is outside the range that `between` would accept.",
        ),
    }


OPERATORS: dict[str, Operator] = {
    "equal_to": _comparison("=", "EQUAL_TO", operator.eq, "equal to"),
    "not_equal_to": _comparison("<>", "NOT_EQUAL_TO", operator.ne, "different from"),
    "greater_than": _comparison(">", "GREATER_THAN", operator.gt, "greater than"),
    "greater_than_or_equal_to": _comparison(">=", "GREATER_THAN_OR_EQUAL_TO", operator.ge, "at least"),
    "less_than": _comparison("<", "LESS_THAN", operator.lt, "less than"),
    "less_than_or_equal_to": _comparison("<=", "LESS_THAN_OR_EQUAL_TO", operator.le, "at most"),
    **{name: row for exclude in (None, *EXCLUDED_ENDS) for name, row in _ranges(exclude).items()},
    "in": Operator(
        "list",
        "equatable",
        _standard("{x} IN ({all})"),
        "in ({all})",
        "IN",
        lambda x, a: x in a,
        about="The value is one of those in the list.",
    ),
    "not_in": Operator(
        "list",
        "equatable",
        _standard("{x} NOT IN ({all})"),
        "not in ({all})",
        "NOT_IN",
        lambda x, a: x not in a,
        fault="should not be in ({all}) and is",
        about="The value is none of those in the list.",
    ),
    "is_null": Operator(
        "nothing", "any", _standard("{x} IS NULL"), "is null", "NULL", lambda x, a: False, about="The value is NULL."
    ),
    "is_not_null": Operator(
        "nothing",
        "any",
        _standard("{x} IS NOT NULL"),
        "is not null",
        "NOT_NULL",
        lambda x, a: True,
        fault="should not be null and is",
        about="The value is not NULL.",
    ),
    "is_true": Operator(
        "nothing",
        "truth",
        lambda sql, x, _: sql.as_boolean(*x),
        "is true",
        "IS_TRUE",
        lambda x, a: x != 0,
        about="The value is true, or a number other than zero.",
    ),
    "is_false": Operator(
        "nothing",
        "truth",
        lambda sql, x, _: f"NOT {sql.as_boolean(*x)}",
        "is false",
        "IS_FALSE",
        lambda x, a: x == 0,
        about="The value is false, or zero.",
    ),
    "multiple_of": Operator(
        "value",
        "number",
        lambda sql, x, a: sql.is_multiple(*x, Decimal(a[0])),
        "is a multiple of {0}",
        about="The number is a whole multiple of `value`, such as 0.05.",
    ),
    "contains": Operator(
        "value",
        "text",
        lambda sql, x, a: sql.contains(x.sql, *a),
        "contains {0}",
        "CONTAIN",
        about="The text contains `value`, which has no wildcards.",
        fault="should contain {0} and does not",
    ),
    "starts_with": Operator(
        "value",
        "text",
        lambda sql, x, a: sql.starts_with(x.sql, *a),
        "starts with {0}",
        "START_WITH",
        about="The text starts with `value`, which has no wildcards.",
        fault="should start with {0} and does not",
    ),
    "ends_with": Operator(
        "value",
        "text",
        lambda sql, x, a: sql.ends_with(x.sql, *a),
        "ends with {0}",
        "END_WITH",
        about="The text ends with `value`, which has no wildcards.",
        fault="should end with {0} and does not",
    ),
    "matches_regex": Operator(
        "value",
        "text",
        lambda sql, x, a: sql.matches(x.sql, *a),
        "matches {0}",
        "REGEX_MATCH",
        about="The whole text matches the regular expression in `value`.",
        fault="should match {0} and does not",
    ),
    "contains_regex": Operator(
        "value",
        "text",
        lambda sql, x, a: sql.matches(x.sql, *a),
        "contains a match for {0}",
        fault="should contain a match for {0} and does not",
        about="Some part of the text matches the regular expression in `value`.",
    ),
    "not_empty": Operator(
        "nothing",
        "length",
        lambda sql, x, _: f"{sql.empty_if_blank(x.sql)} <> ''",
        "is not empty",
        fault="should not be empty and is",
        about="The text has a character other than a space, or the array has an element.",
    ),
    "not_blank": Operator(
        "nothing",
        "text",
        lambda sql, x, _: f"NOT ({sql.matches(x.sql, sql.pattern(_BLANK))})",
        "is not blank",
        fault="should not be blank and is",
        about="The text has a character that is not white space of any kind, such as a tab or a line end.",
    ),
    "length_greater_than": _on_length("value", "> {0}", "greater_than", "greater than `value`"),
    "length_less_than": _on_length("value", "< {0}", "less_than", "less than `value`"),
    "length_between": _on_length("range", "BETWEEN {0} AND {1}", "between", "from `min` to `max`"),
    "references": Operator(
        "reference",
        "equatable",
        lambda sql, x, a: sql.is_among([x.sql], a[0], a[1:]),
        "is in {0}.{1}",
        about="The value occurs in the column `field` of the table `entity`, like a foreign key.",
    ),
}
NULL_TESTS = ("is_null", "is_not_null")
REGEX_TESTS = ("matches_regex", "contains_regex")
EXPECTATION, LEARNED, ANYTHING = "expectation", "learned", "anything"
"""Conditions on a number alone. The last is that of an assertion which only Snowflake's anomaly detection judges."""
_UNBOUNDED = {LEARNED: "within learned bounds", ANYTHING: "with no anomaly"}
_SHOWN_VALUES = 8


def numbers(condition: Condition) -> list[Decimal]:
    """The arguments of a condition on a metric, which loading has shown to be numbers."""
    return [number for value in condition.values if (number := value.number) is not None]


def threshold_condition(threshold: Threshold) -> Condition:
    """Return what must hold of the number of failures."""
    return threshold.condition or at_most(threshold.value)


def at_most(limit: Decimal) -> Condition:
    """For a number that is never below zero."""
    return Condition("less_than_or_equal_to" if limit else "equal_to", (Value(quoting.number(limit)),))


def holds(condition: Condition, value: Decimal) -> bool:
    """As far as the condition alone can tell."""
    if condition.operator in _UNBOUNDED:
        return True
    if condition.operator == EXPECTATION:
        from airflow_dq_provider.sql.expectation import parse_expectation

        return parse_expectation(condition.values[0].text).holds(value)
    test = OPERATORS[condition.operator].holds
    if test is None:
        raise ValueError(f"{condition.operator} is a condition on rows, not on a metric")
    return test(value, numbers(condition))


def describe(condition: Condition) -> str:
    if condition.operator in _UNBOUNDED:
        return _UNBOUNDED[condition.operator]
    if condition.operator == EXPECTATION:
        return condition.values[0].text
    return _fill(OPERATORS[condition.operator].words, "", _shown_arguments(condition))


def describe_fault(condition: Condition) -> str:
    """Return what is wrong with a value that fails a row condition, such as "should be > 0 and is not"."""
    operator = OPERATORS[condition.operator]
    words = operator.fault or f"should be {operator.words.removeprefix('is ')} and is not"
    return _fill(words, "", _shown_arguments(condition))


def _shown_arguments(condition: Condition) -> list[str]:
    if condition.reference:
        table, fields = condition.reference
        return [str(table), str(fields[0]) if len(fields) == 1 else f"({', '.join(map(str, fields))})"]
    shown = list(map(str, condition.values[:_SHOWN_VALUES]))
    if len(condition.values) > _SHOWN_VALUES:
        shown.append(f"and {len(condition.values) - _SHOWN_VALUES} more")
    return shown
