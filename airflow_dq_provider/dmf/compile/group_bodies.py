"""Builds the query inside the DMF of an assertion with ``group_by``. It judges each group, and counts those that fail.

So unlike any other body it holds the threshold. ``Encoding.GROUPS`` says what it returns.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from typing import NamedTuple

from airflow_dq_provider.dmf.compile.bodies import Body, Formula, age_formula, formula_of
from airflow_dq_provider.dmf.compile.comparison_bodies import difference_body, their_scope
from airflow_dq_provider.dmf.compile.dialect import DMF_DIALECT
from airflow_dq_provider.dmf.compile.encoding import NO_DATA, Encoding
from airflow_dq_provider.dmf.compile.expectations import expectation
from airflow_dq_provider.metrics.binding import BoundAssertion
from airflow_dq_provider.metrics.comparisons import aligned_pair
from airflow_dq_provider.metrics.grouping import expected_keys, group_keys, grouped, is_group
from airflow_dq_provider.metrics.judge import judge
from airflow_dq_provider.metrics.rule import Rule, rule_of, stricter
from airflow_dq_provider.metrics.scope import Operand, Scope, filtered, listed
from airflow_dq_provider.model.assertion import ComparisonAssertion, FreshnessAssertion
from airflow_dq_provider.model.project import Settings
from airflow_dq_provider.model.result import Measurement, Status


class _Groups(NamedTuple):
    body: Body
    """It has a row for each group, with the keys, DQ_SIZE and DQ_VALUE."""
    keys: list[Operand]
    zero_if_absent: bool
    """Whether a group without rows has the value 0, rather than none."""


class _Side(NamedTuple):
    """One table's rows, ready to be grouped."""

    formula: Formula
    keys: Sequence[Operand]
    size: str
    source: str
    zero_if_absent: bool

    def groups(self) -> _Groups:
        named = [Operand(f"DQ_KEY{at}", key.type) for at, key in enumerate(self.keys)]
        keys = ", ".join(f"{key.sql} AS {own.sql}" for key, own in zip(self.keys, named, strict=True))
        query = (
            f"SELECT {listed(named)}, DQ_SIZE, {self.formula.result} AS DQ_VALUE\n"
            f"FROM (SELECT {keys}, {self.size} AS DQ_SIZE, {self.formula.aggregates}\n"
            f"FROM {self.source}\nGROUP BY {listed(self.keys)})"
        )
        return _Groups(Body(query, self.formula.encoding), named, self.zero_if_absent)


def group_body(bound: BoundAssertion, scope: Scope, settings: Settings, columns: Sequence[str] | None = None) -> Body:
    """``columns`` is the SQL of the ``group_by`` columns, if they are the DMF's arguments."""
    assertion = bound.assertion
    keys = tuple(Operand(scope.dialect.equatable(*key), key.type) for key in group_keys(bound, columns))
    if not isinstance(assertion, ComparisonAssertion):
        return _failing(bound, _side(bound, scope, keys, settings).groups())
    ours, theirs = bound.sides
    sides = _side(ours, scope, keys, settings), _side(theirs, their_scope(bound), group_keys(theirs), settings)
    return _failing(bound, _differences(*sides, percentage=assertion.percentage))


def _side(bound: BoundAssertion, scope: Scope, keys: tuple[Operand, ...], settings: Settings) -> _Side:
    if isinstance(bound.assertion, FreshnessAssertion):
        return _Side(age_formula(scope), keys, scope.count(), scope.rows, zero_if_absent=False)
    own = grouped(bound, scope, keys)
    source = own.source or filtered("\n".join([scope.table, *own.joins]), *scope.predicates)
    return _Side(formula_of(own.measure, scope, settings), own.keys, own.rows, source, own.measure.zero_on_no_rows)


def _differences(ours: _Side, theirs: _Side, *, percentage: bool) -> _Groups:
    """The sides' groups are put one under the other and grouped again, since a group may be on one side only."""
    pairs = [aligned_pair(DMF_DIALECT, *pair) for pair in zip(ours.keys, theirs.keys, strict=True)]
    own, other = (side._replace(keys=[pair[at] for pair in pairs]).groups() for at, side in enumerate((ours, theirs)))
    keys, absent = listed(own.keys), 0 if own.zero_if_absent else NO_DATA
    both = (
        f"(SELECT {keys}, MAX(DQ_PART_SIZE) AS DQ_SIZE,\n"
        f"  COALESCE(MAX(DQ_OWN), {absent}) AS DQ_OURS, COALESCE(MAX(DQ_OTHER), {absent}) AS DQ_THEIRS\n"
        f"FROM (SELECT {keys}, DQ_SIZE AS DQ_PART_SIZE, DQ_VALUE AS DQ_OWN, NULL AS DQ_OTHER FROM ({own.body.query})\n"
        f"UNION ALL SELECT {keys}, DQ_SIZE, NULL, DQ_VALUE FROM ({other.body.query}))\nGROUP BY {keys})"
    )
    carried = [*(key.sql for key in own.keys), "DQ_SIZE"]
    return own._replace(
        body=difference_body(both, own.body.encoding, other.body.encoding, percentage=percentage, carried=carried)
    )


def _failing(bound: BoundAssertion, groups: _Groups) -> Body:
    assertion, rule = bound.assertion, rule_of(bound.assertion)
    assert assertion.groups
    is_judged = f"DQ_SIZE >= {max(assertion.groups.min_rows, 1)}"

    def breaking(bounds: Rule) -> str:
        passes = expectation(bounds, groups.body.encoding, "DQ_VALUE")
        return DMF_DIALECT.count_if(f"{is_judged} AND NOT COALESCE({passes}, FALSE)")

    counts = {"DQ_JUDGED": DMF_DIALECT.count_if(is_judged), "DQ_BLOCKING": breaking(rule)}
    if rule.warn:
        counts["DQ_WARNING"] = breaking(replace(stricter(rule), on_no_data=Status.PASS))
    if absent := _absent(bound, groups.keys):
        verdict = judge(rule, Measurement(Decimal(0) if groups.zero_if_absent else None))
        counts["DQ_JUDGED"] += f" + {absent}"
        if verdict.status is not Status.PASS:
            counts["DQ_WARNING" if verdict.only_warns else "DQ_BLOCKING"] += f" + {absent}"
    warning = " WHEN DQ_BLOCKING = 0 THEN -DQ_WARNING" if rule.warn else ""
    return Formula(
        Encoding.GROUPS,
        ",\n  ".join(f"{count} AS {name}" for name, count in counts.items()),
        f"CASE WHEN DQ_JUDGED = 0 THEN {NO_DATA}{warning} ELSE DQ_BLOCKING END",
    ).over(f"({groups.body.query})")


def _absent(bound: BoundAssertion, keys: Sequence[Operand]) -> str | None:
    """Return the aggregate that counts the expected groups which have no rows, if any are expected."""
    tests = [is_group(bound.assertion, DMF_DIALECT, keys, key) for key in expected_keys(bound)]
    which = " ".join(f"WHEN {test} THEN {at}" for at, test in enumerate(tests))
    return f"({len(tests)} - COUNT(DISTINCT CASE {which} END))" if tests else None
