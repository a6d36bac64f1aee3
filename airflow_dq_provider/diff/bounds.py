"""Edits to what an assertion expects: its condition, its threshold and its warn bound."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from airflow_dq_provider.diff.conditions import allows_only_zero, compare_on_numbers, compare_on_rows, is_ceiling
from airflow_dq_provider.diff.effects import Edit, Effect, of_any_change, of_leniency
from airflow_dq_provider.diff.predicates import compare_predicates
from airflow_dq_provider.metrics import conditions
from airflow_dq_provider.metrics.rule import Rule, rule_of, stricter
from airflow_dq_provider.metrics.wording import describe_warning
from airflow_dq_provider.model.assertion import (
    Assertion,
    EachRowAssertion,
    ExpressionAssertion,
    NumberAssertion,
    RowAssertion,
)
from airflow_dq_provider.model.bounds import SENSITIVITIES, Condition, Learned, Sensitivity, Threshold
from airflow_dq_provider.model.result import Status
from airflow_dq_provider.model.values import join_names

_NEVER_GREATER = {("count", "distinct_count"), ("percentage", "percentage_of_all_rows")}
"""Pairs of threshold types, of which the second measures at most what the first does."""


def number_edits(before: NumberAssertion, after: NumberAssertion) -> Iterator[Edit]:
    old, new = rule_of(before), rule_of(after)
    if old.change != new.change:
        yield Edit("change_type", Effect.UNCERTAIN)
    else:
        yield Edit("condition", _compare_rules(old, new), *_listed(before.condition, after.condition))
        yield warn_edit(before, after, _compare_rules(stricter(old), stricter(new)) if old.warn and new.warn else None)
    if before.pass_on_no_data == after.pass_on_no_data:  # The condition is_null passes no data too.
        yield Edit("condition", of_leniency(old.on_no_data is Status.PASS, new.on_no_data is Status.PASS))
    if before.from_last_pass != after.from_last_pass:
        # Under last_pass a value that leaps back to the old level passes, which it would not under previous.
        yield Edit("baseline", Effect.WEAKENS if before.from_last_pass else Effect.UNCERTAIN)


def _compare_rules(before: Rule, after: Rule) -> Effect:
    if before.learned or after.learned:
        return compare_learned(before.learned, after.learned)
    is_count = before.unit == after.unit == "count" and not before.change
    return compare_on_numbers(before.condition, after.condition, whole=is_count, signed=not is_count)


def compare_learned(before: Learned | None, after: Learned | None) -> Effect:
    """None stands for a fixed bound. A learned one passes anything at first, and then whatever has become usual."""
    if not before or not after:
        return Effect.WEAKENS if after else Effect.UNCERTAIN
    return max(compare_sensitivities(before.sensitivity, after.sensitivity), of_any_change(before[1:], after[1:]))


def compare_sensitivities(before: Sensitivity | None, after: Sensitivity | None) -> Effect:
    ranks = [None, *SENSITIVITIES]
    return of_leniency(-ranks.index(before), -ranks.index(after))


def warn_edit(before: Assertion, after: Assertion, effect: Effect | None) -> Edit:
    """``effect`` is None unless both have a warn bound."""
    old, new = describe_warning(before), describe_warning(after)
    words = (f"warns unless {one}" if one else "no warn bound" for one in (old, new))
    return Edit("warn", of_leniency(old is None, new is None) if effect is None else effect, *words)


def row_edits(before: EachRowAssertion, after: EachRowAssertion) -> Iterator[Edit]:
    yield Edit("failure_threshold", _compare_thresholds(before.threshold, after.threshold))
    yield warn_edit(before, after, _compare_thresholds(before.warn, after.warn) if before.warn and after.warn else None)
    nulls = Edit("exclude_nulls", of_leniency(_passes_null(before), _passes_null(after)))
    edits = [nulls]
    if isinstance(before, RowAssertion) and isinstance(after, RowAssertion):
        old, new = before.condition, after.condition
        effect = compare_on_rows(old, new, of_length=(before.of_length, after.of_length))
        if effect is Effect.TIGHTENS and new.operator == "is_null" and after.threshold.percentage:
            effect = Effect.UNCERTAIN  # The share is now one of more rows.
        nulls = nulls._replace(key="condition") if old.operator != new.operator else nulls
        edits = [Edit("condition", effect, *_listed(old, new)), nulls]
    if isinstance(before, ExpressionAssertion) and isinstance(after, ExpressionAssertion):
        effect = compare_predicates(before.expression, after.expression)
        if effect is Effect.TIGHTENS and after.threshold.percentage and not tolerates_nothing(after.threshold):
            effect = Effect.UNCERTAIN  # The rows where it is NULL, which a share may leave out, are others now.
        edits.append(Edit("expression", effect))
    # Under a threshold such as "more than 5 rows fail", more failing rows make a pass.
    counts_against = is_ceiling(conditions.threshold_condition(after.threshold))
    for edit in edits:
        yield edit if counts_against or not edit.effect else edit._replace(effect=max(edit.effect, Effect.UNCERTAIN))


def _passes_null(assertion: EachRowAssertion) -> bool:
    if isinstance(assertion, RowAssertion) and assertion.condition.operator in conditions.NULL_TESTS:
        return assertion.condition.operator == "is_null"
    return assertion.exclude_nulls


def _compare_thresholds(before: Threshold, after: Threshold) -> Effect:
    old, new = map(conditions.threshold_condition, (before, after))
    effect = compare_on_numbers(old, new, whole=not before.percentage and not after.percentage, signed=False)
    if before.type == after.type:
        return effect
    if tolerates_nothing(after):
        return Effect.NONE if tolerates_nothing(before) else Effect.TIGHTENS if is_ceiling(old) else Effect.WEAKENS
    if (after.type, before.type) in _NEVER_GREATER and is_ceiling(old) and is_ceiling(new):
        return max(effect, Effect.TIGHTENS)
    # 5% is more than 100 rows of a large table, and 100 rows are more than 5% of a small one.
    return Effect.WEAKENS


def tolerates_nothing(threshold: Threshold) -> bool:
    return allows_only_zero(conditions.threshold_condition(threshold), whole=not threshold.percentage)


def _listed(before: Condition, after: Condition) -> Sequence[str]:
    """Return the values that only one of two lists has, if the rule in words cuts either list short."""
    cut_short = any(conditions.describe(one).endswith(" more)") for one in (before, after))
    if not cut_short:
        return ()

    def only_in(own: Condition, other: Condition) -> str:
        others = set(other.values)
        values = [str(value) for value in own.values if value not in others]
        return f"the list has {join_names(values, 20)}" if values else ""

    return only_in(before, after), only_in(after, before)
