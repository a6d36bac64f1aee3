"""SQL that sorts groups by where their numbers lie among a rule's limits: below, at, between or above them.

All the groups of one class have the same verdict, so only a few of each have to be fetched for ``judge`` to give it.
The SQL works in floats. A group whose number is too near a limit for floats to tell is in the class ``UNSURE``, and
shares a verdict only with the groups that have exactly the same aggregates.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import count
from typing import NamedTuple

from airflow_dq_provider.metrics import conditions
from airflow_dq_provider.metrics.judge import judge
from airflow_dq_provider.metrics.measure import Measure
from airflow_dq_provider.metrics.rule import Rule
from airflow_dq_provider.metrics.scope import Ratio
from airflow_dq_provider.model.result import Measurement, Status
from airflow_dq_provider.model.values import EXACT, is_whole
from airflow_dq_provider.sql.dialect import Dialect

LEFT_OUT, PASSES, UNSURE = 0, 1, 2
"""The first classes. Those above them fail or warn, and each expected group has one of its own, below zero."""
_ROUNDING, _FLOAT_ERROR = "1e-9", "1e-12"
_EXACT_IN_A_FLOAT = 2**50
_HUGE = "1e100"


class Estimate(NamedTuple):
    """A group's number as a float. The texts are SQL over its aggregates."""

    number: str
    """NULL if there is nothing to measure."""
    slack: str
    """How far it can be from the number that is judged."""
    whole: bool = False
    known: tuple[tuple[str, Decimal], ...] = ()
    """Tests under which the number is known exactly, each with that number."""
    broken: tuple[str, ...] = ()
    """Tests under which the measurement is an error."""
    unsure: tuple[str, ...] = ()
    """Tests under which the estimate says nothing."""


def estimate(measure: Measure, sql: Dialect, column: Callable[[str], str] = str, *, whole: bool = False) -> Estimate:
    """``column`` gives the SQL that stands for an aggregate. ``whole`` is whether the checked column is."""
    whole = measure.unit in ("count", "length") or (whole and measure.unit == "column")
    own = list(measure.value) if isinstance(measure.value, Ratio) else [measure.value]
    top, *divisor = map(column, own)
    number, known = sql.as_float(top), []
    if divisor:
        scale = 100 if measure.unit == "percentage" else 1
        number = f"{scale} * {number} / NULLIF({sql.as_float(divisor[0])}, 0)"
        known.append((f"{top} = {divisor[0]} AND {top} <> 0", Decimal(scale)))
    if measure.zero_on_no_rows:
        number = f"COALESCE({number}, 0)"
    return Estimate(
        number,
        f"{_ROUNDING} + ABS({number}) * {_FLOAT_ERROR}",
        whole and not divisor,
        ((f"{number} = 0", Decimal(0)), *known),
        tuple(f"{column(fault)} > 0" for fault in measure.aggregates if fault not in own),
    )


def estimate_difference(ours: Estimate, theirs: Estimate, same: str | None, *, percentage: bool) -> Estimate:
    """``same`` tests that both sides have the very same aggregates, where their types allow such a test."""
    a, b, slack = f"({ours.number})", f"({theirs.number})", f"2 * ({ours.slack} + {theirs.slack})"
    zeros = [f"{a} = 0 AND {b} = 0", *([f"{same} AND ABS({a}) < {_HUGE}"] if same else [])]
    known, broken = tuple((test, Decimal(0)) for test in zeros), (*ours.broken, *theirs.broken)
    unsure = [f"NOT (ABS({side}) < {_HUGE})" for side in (a, b)]
    if not percentage:
        unsure += [f"ABS({a}) + ABS({b}) > {_EXACT_IN_A_FLOAT}"] * (ours.whole and theirs.whole)
        return Estimate(f"{a} - {b}", slack, ours.whole and theirs.whole, known, broken, tuple(unsure))
    number = f"100 * ({a} - {b}) / NULLIF(ABS({b}), 0)"
    unsure += [f"{side} <> 0 AND ABS({side}) < 10 * {_ROUNDING}" for side in (a, b)]  # It may be rounded to zero.
    slack = f"{_ROUNDING} + (100 + ABS({number})) * {slack} / NULLIF(ABS({b}), 0)"
    return Estimate(number, slack, False, known, broken, tuple(unsure))


@dataclass(frozen=True)
class Classifier:
    estimate: Estimate
    limits: Sequence[Decimal]
    """In order. Between two neighbours, every number gets the same verdict."""
    passes: Callable[[Decimal | None], bool]

    @classmethod
    def of_rule(cls, rule: Rule, estimated: Estimate) -> Classifier:
        bounds = filter(None, (rule.condition, rule.warn))
        limits = {limit for bound in bounds for limit in conditions.numbers(bound) or [Decimal(0)]}
        return cls(estimated, sorted(limits), lambda value: judge(rule, Measurement(value)).status is Status.PASS)

    @property
    def middle(self) -> Decimal:
        """The further a failing number is from this one, the worse it is."""
        return EXACT.divide(EXACT.add(self.limits[0], self.limits[-1]), 2)

    def class_sql(self, sql: Dialect, number: str, slack: str, settled: str) -> str:
        """Return the SQL of a group's class, from the columns that hold the estimate's parts and ``settled_sql``."""
        failing = count(UNSURE + 2 + len(self.estimate.known))

        def class_at(value: Decimal | None) -> int:
            return PASSES if self.passes(value) else next(failing)

        exact = self.estimate.whole and all(is_whole(one) and abs(one) < _EXACT_IN_A_FLOAT for one in self.limits)
        cases = [
            (f"{settled} IS NOT NULL", settled),
            (f"{number} IS NULL", class_at(None)),
            (f"NOT (ABS({number}) < {_HUGE})", UNSURE),
        ]
        for below, limit in zip([EXACT.subtract(self.limits[0], 1), *self.limits], self.limits, strict=False):
            between, literal = class_at(EXACT.divide(EXACT.add(below, limit), 2)), float_literal(sql, limit)
            if exact:
                cases += [(f"{number} < {literal}", between), (f"{number} = {literal}", class_at(limit))]
            else:
                cases += [(f"{number} + {slack} < {literal}", between), (f"{number} - {slack} <= {literal}", UNSURE)]
        return case(cases, class_at(EXACT.add(self.limits[-1], 1)))

    def settled_sql(self) -> str:
        """Return the SQL of a group's class where its aggregates alone give that, and of NULL elsewhere."""
        estimated = self.estimate
        known = [
            (test, PASSES if self.passes(value) else UNSURE + 2 + position)
            for position, (test, value) in enumerate(estimated.known)
        ]
        cases = [*((test, UNSURE + 1) for test in estimated.broken), *known]
        return case([*cases, *((test, UNSURE) for test in estimated.unsure)] or [("1 = 0", UNSURE)])


def float_literal(sql: Dialect, number: Decimal) -> str:
    """Limits beyond what any measurement can be are moved in, so that a float can hold them."""
    return sql.as_float(sql.text(repr(max(-1e200, min(1e200, float(number))))))


def case(branches: Sequence[tuple[str, object]], otherwise: object = "NULL") -> str:
    return f"CASE {' '.join(f'WHEN {test} THEN {result}' for test, result in branches)} ELSE {otherwise} END"
