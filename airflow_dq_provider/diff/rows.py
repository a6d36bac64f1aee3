"""Edits to which rows an assertion looks at: its filters, window, period and groups."""

from __future__ import annotations

from collections.abc import Iterator

from airflow_dq_provider.diff.bounds import tolerates_nothing
from airflow_dq_provider.diff.conditions import allows_only_zero, is_ceiling
from airflow_dq_provider.diff.effects import Edit, Effect, of_any_change, of_demanded, of_leniency
from airflow_dq_provider.diff.predicates import compare_predicates
from airflow_dq_provider.metrics.rule import rule_of
from airflow_dq_provider.model.assertion import Assertion, EachRowAssertion, FreshnessAssertion, MetricAssertion
from airflow_dq_provider.model.fragment import Fragment
from airflow_dq_provider.model.slices import Grouping, Per, TimeWindow
from airflow_dq_provider.model.values import join_names

_GROWING_COUNTS = ("row", "null", "zero", "negative", "empty", "blank", "duplicate")
"""More rows never make one of these counts smaller."""


def slice_edits(before: Assertion, after: Assertion) -> Iterator[Edit]:
    # Each comparison gives WEAKENS for fewer rows and TIGHTENS for more. The real effect depends on the metric.
    for key, coverage in (
        ("filters", _compare_filters(before.filter, after.filter)),
        ("window", _compare_windows(before.window, after.window)),
        ("per", _compare_periods(before.per, after.per)),
    ):
        yield Edit(key, effect_of_coverage(coverage, after))
    yield from _group_edits(before, after)


def effect_of_coverage(coverage: Effect, assertion: Assertion) -> Effect:
    """Return the effect of checking other rows. ``coverage`` is WEAKENS for fewer rows, and TIGHTENS for more."""
    if coverage not in (Effect.WEAKENS, Effect.TIGHTENS):
        return coverage
    if _more_rows_help(assertion):  # Fewer rows are then harder to pass, but nothing watches the others any more.
        return Effect.WEAKENS if coverage is Effect.TIGHTENS else Effect.UNCERTAIN
    if coverage is Effect.WEAKENS:
        return coverage
    may_supply_a_group = assertion.groups and assertion.groups.expected
    return coverage if _more_rows_only_hurt(assertion) and not may_supply_a_group else Effect.UNCERTAIN


def key_edit(before: MetricAssertion, after: MetricAssertion) -> Edit:
    """Compare the columns of a metric. Rows that repeat in ``[a]`` need not repeat in ``[a, b]``."""
    old, new = ([name.stored for name in one.fields] for one in (before, after))
    if after.metric.startswith("duplicate") and not after.uses_earlier_values and is_ceiling(after.condition):
        if set(old) < set(new):
            return Edit("field", Effect.WEAKENS)
        if set(old) > set(new) and allows_only_zero(after.condition, whole=after.metric.endswith("_count")):
            return Edit("field", Effect.TIGHTENS)
    return Edit("field", of_any_change(old, new))


def _more_rows_help(assertion: Assertion) -> bool:
    if isinstance(assertion, MetricAssertion) and assertion.metric == "row_count" and not assertion.uses_earlier_values:
        return assertion.condition.operator.startswith("greater_than")
    return isinstance(assertion, FreshnessAssertion)


def _more_rows_only_hurt(assertion: Assertion) -> bool:
    if isinstance(assertion, EachRowAssertion):
        threshold = assertion.threshold
        return tolerates_nothing(threshold) or (not threshold.percentage and is_ceiling(rule_of(assertion).condition))
    if isinstance(assertion, MetricAssertion) and not assertion.uses_earlier_values:
        return assertion.metric.removesuffix("_count") in _GROWING_COUNTS and is_ceiling(assertion.condition)
    return False


def _compare_filters(before: Fragment | None, after: Fragment | None) -> Effect:
    if not before or not after:
        return of_leniency(bool(before), bool(after))
    # A filter that is true of more rows has more rows checked.
    effect = compare_predicates(before, after)
    return {Effect.WEAKENS: Effect.TIGHTENS, Effect.TIGHTENS: Effect.WEAKENS}.get(effect, effect)


def _compare_windows(before: TimeWindow | None, after: TimeWindow | None) -> Effect:
    if not before or not after:
        return of_leniency(bool(before), bool(after))
    if (before.field.stored, before.read_as) != (after.field.stored, after.read_as):
        return Effect.UNCERTAIN
    start = of_leniency(float(after.offset + after.last), float(before.offset + before.last))
    return max(start, of_leniency(float(before.offset), float(after.offset)))


def _compare_periods(before: Per | None, after: Per | None) -> Effect:
    if not before or not after:
        return of_leniency(bool(before), bool(after))
    same = (before.field.stored, *before[1:]) == (after.field.stored, *after[1:])
    return Effect.NONE if same else Effect.UNCERTAIN


def _group_edits(before: Assertion, after: Assertion) -> Iterator[Edit]:
    old, new = before.groups or Grouping(()), after.groups or Grouping(())
    if [name.stored for name in old.fields] != [name.stored for name in new.fields]:
        finer = {name.stored for name in old.fields} < {name.stored for name in new.fields}
        coarser = {name.stored for name in old.fields} > {name.stored for name in new.fields}
        # Each group may use up the whole of a ceiling, and one group can hide another from a floor or a share.
        is_ceiling_on_count = _more_rows_only_hurt(after)
        is_strict = isinstance(after, EachRowAssertion) and tolerates_nothing(after.threshold)
        weakens = (finer and is_ceiling_on_count and not is_strict) or (coarser and not is_ceiling_on_count)
        yield Edit("group_by", Effect.WEAKENS if weakens else Effect.UNCERTAIN)
    yield Edit("min_group_rows", of_leniency(max(old.min_rows, 1), max(new.min_rows, 1)))
    effect = of_demanded(set(old.expected), set(new.expected))
    yield Edit("expected_groups", effect, _only_in(old, new), _only_in(new, old))


def _only_in(own: Grouping, other: Grouping) -> str:
    others = set(other.expected)
    keys = [
        "/".join("NULL" if part is None else str(part) for part in key) for key in own.expected if key not in others
    ]
    return f"the groups include {join_names(keys, 20)}" if keys and len(own.expected) > 10 else ""
