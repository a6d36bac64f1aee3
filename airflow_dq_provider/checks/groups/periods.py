"""``per`` with a change or a learned condition, whose earlier values are the table's own earlier periods."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from decimal import Decimal
from itertools import pairwise

from airflow_dq_provider.learning.bounds import max_history_points
from airflow_dq_provider.metrics.judge import Baseline, judge
from airflow_dq_provider.metrics.periods import Periods
from airflow_dq_provider.metrics.rule import Rule
from airflow_dq_provider.model.assertion import Assertion, NumberAssertion
from airflow_dq_provider.model.result import Measurement, Status, Verdict
from airflow_dq_provider.model.values import from_micros, to_micros
from airflow_dq_provider.model.zones import zone_of

_STEPS = {"hour": timedelta(hours=1), "day": timedelta(days=1), "week": timedelta(weeks=1), "month": timedelta(days=30)}
_SEARCHED_FOR_A_PASS = 60
_LEARNED_SEARCHED_FOR_A_PASS = 14
"""Fewer, since the bounds are learned again for each."""
_SHORTEST_STALL = 14


def periods_needed(assertion: Assertion) -> int:
    """Return how many periods have to be measured, the judged one included."""
    if not (assertion.per and isinstance(assertion, NumberAssertion) and assertion.uses_earlier_values):
        return 1
    if assertion.learned:
        return max_history_points(_STEPS[assertion.per.period]) + 1
    return _SEARCHED_FOR_A_PASS + 1 if assertion.from_last_pass else 2


def judge_latest(
    rule: Rule,
    numbering: Periods,
    indexes: Sequence[int],
    measured: Mapping[int, Measurement],
    empty: Measurement,
    accepted: Mapping[int, Decimal],
    *,
    must_arrive: bool,
    table_stalled: Sequence[int],
) -> Verdict:
    """Judge the last of the periods against the others. ``empty`` stands for each that is not in ``measured``.

    ``accepted`` holds the values that were accepted as the new normal, by their results' evaluation times.
    With ``must_arrive``, a long run of empty periods is not learned as normal, unless it has been accepted. Nor
    are the periods of ``table_stalled``, in which no group has had a row.
    """
    *earlier, latest = indexes
    if rule.learned or rule.from_last_pass:
        # Before its first row the table was not empty but absent. Its first period is most likely a part of one, and
        # so is not learned from.
        first = min(measured, default=latest)
        keeps_first = first == indexes[0] or not rule.learned
        earlier = [index for index in earlier if index > first or (index == first and keeps_first)]
    starts = {index: to_micros(numbering.start(index)) for index in earlier}
    values = {starts[index]: one for index in earlier if (one := measured.get(index, empty).value) is not None}
    normal = {to_micros(numbering.start(numbering.latest(from_micros(at))[0])): one for at, one in accepted.items()}
    at = to_micros(numbering.start(latest))
    if rule.from_last_pass:
        values = _until_last_pass(rule, values, normal)
    if at in normal and (rule.from_last_pass or not rule.change):
        values |= {at: normal[at]}
    verdict = judge(rule, measured.get(latest, empty), Baseline(values, at, normal, per_period=True))
    if verdict.status is Status.FAIL and at in normal and verdict.measured == normal[at]:
        message = f"{rule.subject}: the value {rule.show(normal[at])} was accepted"
        return replace(verdict, status=Status.PASS, only_warns=False, message=message)
    if verdict.status is Status.LEARNING and not measured:
        return replace(verdict, status=rule.on_no_data).noted(f"none of the last {len(indexes):,} periods has a row")
    stalled = table_stalled or (stalled_periods(indexes, measured) if must_arrive else ())
    is_learned_pass = verdict.status is Status.PASS and rule.learned
    if is_learned_pass and stalled and max(normal, default=0) < to_micros(numbering.start(stalled[0])):
        message = f"{rule.subject}: none of the last {len(stalled):,} periods has a row"
        return replace(verdict, status=rule.on_no_data, message=message, lower=None, upper=None)
    return verdict


def stalled_periods(indexes: Sequence[int], filled: Collection[int]) -> Sequence[int]:
    """Return the periods since the last row, if they are far more than any earlier pause."""
    places = [place for place, index in enumerate(indexes) if index in filled]
    since = indexes[places[-1] + 1 :] if places else indexes
    longest = max((later - earlier - 1 for earlier, later in pairwise(places)), default=0)
    return since if len(since) >= max(_SHORTEST_STALL, 2 * longest) else ()


def _until_last_pass(rule: Rule, values: Mapping[int, Decimal], accepted: Mapping[int, Decimal]) -> dict[int, Decimal]:
    """Return the values up to the latest that would have passed, had each period been checked in turn.

    Until one period meets the condition against the one before it, nothing is known to be normal, and each follows the
    last. A period that only breaks ``warn`` is no baseline, so that small steps add up.
    """
    times = list(values)
    replayed = times[-_LEARNED_SEARCHED_FOR_A_PASS:] if rule.learned else times
    last, is_settled = max(times[: len(times) - len(replayed)], default=None), False

    def until(end: int | None) -> dict[int, Decimal]:
        return {at: value for at, value in values.items() if end is not None and at <= end}

    for at in replayed:
        starts = [until(last), *([until(last) | {at: accepted[at]}] if at in accepted else [])]
        verdicts = [judge(rule, Measurement(values[at]), Baseline(one, at, accepted, True)) for one in starts]
        passed = values[at] == accepted.get(at) or any(one.status is Status.PASS for one in verdicts)
        is_settled = is_settled or passed or verdicts[0].only_warns
        if passed or not is_settled or verdicts[0].status is Status.LEARNING:
            last = at
    return until(last)


def describe_latest(numbering: Periods, now: datetime) -> str:
    """Return the judged period in words, such as "in the week from 2024-03-04"."""
    start = numbering.start(numbering.latest(now)[0]).astimezone(zone_of(numbering.zone))
    words = {
        "hour": f"in the hour from {start:%Y-%m-%d %H:%M}",
        "day": f"on {start:%Y-%m-%d}",
        "week": f"in the week from {start:%Y-%m-%d}",
        "month": f"in {start:%Y-%m}",
    }
    return f"{words[numbering.period]} ({numbering.zone})"
