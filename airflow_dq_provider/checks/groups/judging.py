"""Judges each group of the assertions that were measured by group or by period."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

from airflow_dq_provider.checks.earlier_results import EarlierResults
from airflow_dq_provider.checks.groups.missing import missing_groups, missing_groups_warning
from airflow_dq_provider.checks.groups.periods import judge_latest, stalled_periods
from airflow_dq_provider.checks.groups.slices import GroupSlices, Slice, Slices
from airflow_dq_provider.checks.groups.verdicts import GroupVerdict, of_all_groups
from airflow_dq_provider.checks.selection import Selection
from airflow_dq_provider.freshness.columns import observation_of
from airflow_dq_provider.freshness.windows import judge_observation
from airflow_dq_provider.metrics.judge import judge
from airflow_dq_provider.metrics.rule import Rule, rule_of
from airflow_dq_provider.metrics.time_filters import periods_of
from airflow_dq_provider.model.acceptance import can_be_accepted
from airflow_dq_provider.model.assertion import (
    Assertion,
    ComparisonAssertion,
    FreshnessAssertion,
    MetricAssertion,
    NumberAssertion,
)
from airflow_dq_provider.model.problems import Problem
from airflow_dq_provider.model.result import GroupKey, Measurement, Status, Verdict
from airflow_dq_provider.model.values import to_micros


class Measured(NamedTuple):
    selection: Selection
    """Of a comparison whose sides were measured apart, that of our side."""
    slices: Slices

    @property
    def periods(self) -> Sequence[int]:
        """Their numbers, oldest first. Empty unless several are measured."""
        assert self.selection.split
        return self.selection.split.periods

    @classmethod
    def read(cls, assertion: Assertion, answers: Mapping[Selection, Mapping[str, Any]]) -> Measured:
        """``answers`` has one selection, or one for each side of a comparison."""
        slices, *other = (Slices.read(one, answer) for one, answer in answers.items())
        if other and isinstance(assertion, ComparisonAssertion):
            slices = slices.minus(other[0], percentage=assertion.percentage)
        return cls(next(iter(answers)), slices)


class Judged(NamedTuple):
    verdict: Verdict
    groups: list[GroupVerdict]
    """Those that history must remember, for the next run or for ``accept``."""
    warnings: list[Problem]


def judge_groups(measured: Mapping[str, Measured], past: EarlierResults) -> dict[str, Judged]:
    """Both mappings are by assertion id. History is read once for all of them."""
    wanted = {own: dict(_judged_groups(one)) for own, one in measured.items()}
    assertions = {own: past.bound[own].assertion for own in measured}
    unjudged = {own: _gone_since_last_period(one, wanted[own]) for own, one in measured.items()}
    remembering = {own: wanted[own] for own, one in assertions.items() if one.groups and one.needs_history}
    for missing in list(missing_groups(remembering, past)):
        own = missing.assertion_id
        if missing.was_failing and (emptied := _as_emptied(assertions[own], measured[own].slices.empty)):
            wanted[own][missing.key] = emptied
        elif missing.was_in_previous_run:
            unjudged[own].append(missing.key)
    of_freshness = [
        (own, key) for own in wanted if isinstance(assertions[own], FreshnessAssertion) for key in wanted[own]
    ]
    probes = past.group_probes(of_freshness)
    earlier = past.group_baselines(
        [(own, key) for own in wanted if assertions[own].needs_history for key in wanted[own]]
    )
    accepted = past.accepted_periods([(own, key) for own in wanted if assertions[own].per for key in wanted[own]])
    stalled = {own: _stalled_as_a_whole(one) for own, one in measured.items()}

    def verdict_of(own: str, rule: Rule, key: GroupKey, group: GroupSlices) -> Verdict:
        selection, slices = measured[own]
        bound, whole = selection.bound, group.by_period.get(None, slices.empty)
        if probe := probes.get((own, key)):
            values = [whole.values[aggregate] for aggregate in selection.aggregates]
            return judge_observation(probe, observation_of(probe, bound.dialect, values, to_micros(past.now)))
        if (periods := measured[own].periods) and None not in group.by_period:
            assert bound.time_column
            by_period = {index: one.measurement for index, one in group.by_period.items() if index is not None}
            numbering = periods_of(bound.assertion, bound.time_column)
            normal = accepted.get((own, key), {})
            empty = slices.empty.measurement
            return judge_latest(
                rule,
                numbering,
                periods,
                by_period,
                empty,
                normal,
                must_arrive=group.is_expected,
                table_stalled=stalled[own],
            )
        return judge(rule, whole.measurement, earlier.get((own, key)))

    judged = {}
    for own, assertion in assertions.items():
        rule = rule_of(assertion)
        groups = [
            GroupVerdict(key, verdict_of(own, rule, key, one), one.stands_for) for key, one in wanted[own].items()
        ]
        if assertion.groups:
            verdict = of_all_groups(assertion, groups, measured[own].slices.passing)
            remembered = [one for one in groups if _is_remembered(assertion, one.verdict)]
            judged[own] = Judged(
                verdict, remembered, [missing_groups_warning(assertion, unjudged[own])] if unjudged[own] else []
            )
        else:
            judged[own] = Judged(groups[0].verdict, [], [])
    return judged


def _as_emptied(assertion: Assertion, empty: Slice) -> GroupSlices | None:
    """Under ``baseline: last_pass`` a failing group still fails once it has no rows. Return what it then measures."""
    assert assertion.groups
    if not (isinstance(assertion, NumberAssertion) and assertion.from_last_pass) or assertion.groups.min_rows > 1:
        return None  # With min_group_rows it may only be small.
    if isinstance(assertion, MetricAssertion) and assertion.metric == "sum":
        return GroupSlices({None: empty._replace(measurement=Measurement(Decimal(0)))})
    return None if empty.measurement.value is None else GroupSlices()


def _stalled_as_a_whole(measured: Measured) -> Sequence[int]:
    """One group may end for good. If all have, the table has stopped, and that never becomes normal by itself."""
    filled = {period for group in measured.slices.groups.values() for period in group.by_period if period is not None}
    return stalled_periods(measured.periods, filled)


def _gone_since_last_period(measured: Measured, judged: Collection[GroupKey]) -> list[GroupKey]:
    """Return the groups that were large enough to judge one period earlier, and now get no verdict."""
    grouping, periods = measured.selection.bound.assertion.groups, measured.periods
    if not grouping or len(periods) < 2:
        return []
    before = ((key, group.by_period.get(periods[-2])) for key, group in measured.slices.groups.items())
    return [key for key, one in before if one and one.rows >= grouping.min_rows and key not in judged]


def _is_remembered(assertion: Assertion, verdict: Verdict) -> bool:
    """Under ``per`` the table holds the earlier values, so only what ``accept`` may ask for is kept."""
    return assertion.needs_history or (can_be_accepted(assertion) and verdict.status in (Status.FAIL, Status.NO_DATA))


def _judged_groups(measured: Measured) -> Iterator[tuple[GroupKey, GroupSlices]]:
    """Leave out the small groups, and those that had rows only in earlier periods unless that makes their number 0."""
    selection, slices = measured
    grouping, periods = selection.bound.assertion.groups, measured.periods
    latest = periods[-1] if periods else None
    for key, group in slices.groups.items():
        is_absent = not group.by_period.keys() & {latest, None}
        if is_absent and group.is_expected:
            yield key, group
        elif is_absent and slices.empty.measurement.value is None:
            continue
        elif not grouping or group.size(latest) >= grouping.min_rows or (periods and None in group.by_period):
            yield key, group
