"""Compares two conditions by the values that each passes.

A condition's answer can change only at one of its constants. So trying both conditions at, between and beyond all their
constants settles it for every operator, and for an edit from one operator to another.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Collection, Iterable
from dataclasses import replace
from decimal import Decimal

from airflow_dq_provider.diff.effects import Effect, of_allowed
from airflow_dq_provider.metrics import conditions
from airflow_dq_provider.metrics.conditions import OPERATORS
from airflow_dq_provider.model.bounds import Condition
from airflow_dq_provider.model.slices import Value
from airflow_dq_provider.model.values import EXACT, as_datetime, parse_moment

_LISTS = {"in": True, "equal_to": True, "not_in": False, "not_equal_to": False}
"""Whether the listed values are those that pass."""
_TEXT_TESTS = {"contains": str.__contains__, "starts_with": str.startswith, "ends_with": str.endswith}


def compare_on_numbers(before: Condition, after: Condition, *, whole: bool = False, signed: bool = True) -> Effect:
    """``whole`` and ``signed`` say what the number can be. For a count, ``> 0`` and ``>= 1`` are the same."""
    if before == after:
        return Effect.NONE
    points = _points({Decimal(0), *_constants(before), *_constants(after)}, whole=whole)
    possible = [point for point in points if signed or point >= 0]
    return of_allowed(_passing(before, possible), _passing(after, possible))


def is_ceiling(condition: Condition) -> bool:
    """Whether a count that passes would also pass if it were smaller."""
    points = sorted(point for point in _points({Decimal(0), *_constants(condition)}, whole=True) if point >= 0)
    passing = _passing(condition, points)
    return passing == set(points[: len(passing)])


def allows_only_zero(condition: Condition, *, whole: bool) -> bool:
    return compare_on_numbers(conditions.at_most(Decimal(0)), condition, whole=whole, signed=False) is Effect.NONE


def _passing(condition: Condition, points: Collection[Decimal]) -> set[Decimal]:
    if condition.operator in _LISTS:  # Trying each point against a long list would take quadratic time.
        listed = set(conditions.numbers(condition))
        return {point for point in points if (point in listed) == _LISTS[condition.operator]}
    return {point for point in points if conditions.holds(condition, point)}


def _constants(condition: Condition) -> Iterable[Decimal]:
    if condition.operator == conditions.EXPECTATION:
        from airflow_dq_provider.sql.expectation import parse_expectation

        return parse_expectation(condition.values[0].text).constants
    return conditions.numbers(condition)


def _points(constants: Collection[Decimal], *, whole: bool) -> set[Decimal]:
    if whole:
        return {Decimal(math.floor(one) + step) for one in constants for step in (-1, 0, 1)}
    ordered = sorted(constants)
    between = (EXACT.divide(EXACT.add(low, high), 2) for low, high in itertools.pairwise(ordered))
    return {*ordered, *between, EXACT.subtract(ordered[0], 1), EXACT.add(ordered[-1], 1)}


def compare_on_rows(before: Condition, after: Condition, *, of_length: tuple[bool, bool]) -> Effect:
    """Compare two row conditions on the values that are not NULL. The column's type is not known."""
    (before, was_length), (after, is_length) = map(_without_shorthand, (before, after), of_length)
    if (before, was_length) == (after, is_length):
        return Effect.NONE
    if after.operator == "is_not_null" or before.operator == "is_null":
        return Effect.WEAKENS
    if before.operator == "is_not_null" or after.operator == "is_null":
        return Effect.TIGHTENS
    if was_length != is_length:
        return Effect.UNCERTAIN
    if before.operator in _LISTS and after.operator in _LISTS:
        return _compare_lists(before, after)
    if OPERATORS[before.operator].holds and OPERATORS[after.operator].holds:
        ordered = _on_one_scale(before, after)
        return compare_on_numbers(*ordered, whole=is_length, signed=not is_length) if ordered else Effect.UNCERTAIN
    if _implies(after, before):
        return Effect.NONE if _implies(before, after) else Effect.TIGHTENS
    return Effect.WEAKENS if _implies(before, after) else Effect.UNCERTAIN


def _without_shorthand(condition: Condition, of_length: bool) -> tuple[Condition, bool]:
    operator = OPERATORS[condition.operator].on_length
    return (replace(condition, operator=operator), True) if operator else (condition, of_length)


def _compare_lists(before: Condition, after: Condition) -> Effect:
    """On a text column 007 and 7 are two values, and on a numeric one they are the same."""

    def compare(*listed: Collection[object]) -> Effect:
        values = {*listed[0], *listed[1], None}  # None stands for all those that neither lists.
        old, new = (
            {value for value in values if (value in own) == _LISTS[condition.operator]}
            for condition, own in zip((before, after), listed, strict=True)
        )
        return of_allowed(old, new)

    as_text = compare(*({value.text for value in one.values} for one in (before, after)))
    as_numbers = compare(*({v.text if v.number is None else v.number for v in one.values} for one in (before, after)))
    return as_text if as_text is as_numbers else max(as_numbers, Effect.UNCERTAIN)


def _on_one_scale(before: Condition, after: Condition) -> tuple[Condition, Condition] | None:
    """Return both conditions with numbers for their values, or None if only the database knows their order."""
    values = [*before.values, *after.values]
    if all(value.kind != "text" for value in values):
        return before, after
    moments = {value: as_datetime(moment) for value in values if (moment := parse_moment(value.text))}
    if moments.keys() != set(values) or len({moment.tzinfo is None for moment in moments.values()}) > 1:
        return None
    if any(one.operator in ("is_true", "is_false") for one in (before, after)):
        return None
    ranks = {moment: Value(str(rank)) for rank, moment in enumerate(sorted(set(moments.values())))}
    old, new = (replace(one, values=tuple(ranks[moments[value]] for value in one.values)) for one in (before, after))
    return old, new


def _implies(strict: Condition, loose: Condition) -> bool:
    """Whether every value that passes the first is known to pass the second."""
    if (strict.operator, loose.operator) == ("not_blank", "not_empty"):
        return True
    if strict.operator == loose.operator == "multiple_of":
        return not EXACT.remainder(*conditions.numbers(strict), *conditions.numbers(loose))
    if (strict.operator, loose.operator) == conditions.REGEX_TESTS:
        return strict.values == loose.values
    if strict.operator in _TEXT_TESTS and loose.operator in (strict.operator, "contains"):
        return _TEXT_TESTS[loose.operator](strict.values[0].text, loose.values[0].text)
    return False
