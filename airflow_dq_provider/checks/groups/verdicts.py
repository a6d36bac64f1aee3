"""Makes one verdict of those of an assertion's groups."""

from __future__ import annotations

from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple

from airflow_dq_provider.checks.groups.statement import MOST_LISTED
from airflow_dq_provider.metrics import conditions
from airflow_dq_provider.metrics.grouping import describe_key
from airflow_dq_provider.metrics.rule import Rule, rule_of
from airflow_dq_provider.model.assertion import Assertion
from airflow_dq_provider.model.result import Group, GroupKey, Status, Verdict
from airflow_dq_provider.model.values import EXACT, counted

_NAMED = 5


class GroupVerdict(NamedTuple):
    key: GroupKey
    verdict: Verdict
    stands_for: int = 1


def of_all_groups(assertion: Assertion, judged: Sequence[GroupVerdict], passing: int = 0) -> Verdict:
    """``passing`` is how many more groups passed. The value counts those that block or, if none does, that warn."""
    assert assertion.groups
    rule, by = rule_of(assertion), ", ".join(map(str, assertion.groups.fields))
    total = passing + sum(one.stands_for for one in judged)
    if not total:
        least = f" with at least {counted(assertion.groups.min_rows, 'row')}" * (assertion.groups.min_rows > 1)
        status = Status.PASS if assertion.pass_on_no_data else Status.NO_DATA
        return Verdict(status, f"{rule.subject}: there is no group by {by}{least} to measure", groups=())
    failed = [one for one in judged if one.verdict.status not in (Status.PASS, Status.LEARNING)]
    blocking = [one for one in failed if not one.verdict.only_warns]
    groups = f"{counted(total, 'group')} by {by}"
    if not failed:
        learning = [one for one in judged if one.verdict.status is Status.LEARNING]
        if len(learning) == total:
            message = f"{groups}, all still learning; {describe_key(learning[0].key)}: {learning[0].verdict.message}"
            return Verdict(Status.LEARNING, message, groups=())
        still = f", of which {len(learning):,} still learning" if learning else ""
        return Verdict(Status.PASS, f"{rule.subject}: none fails among {groups}{still}", Decimal(0), groups=())
    listed = sorted(blocking or failed, key=lambda one: _worst_first(rule, one))[:MOST_LISTED]
    number = sum(one.stands_for for one in blocking or failed)
    worst, *others = listed[:_NAMED]
    message = f"{number:,} of {groups} {'fails' if number == 1 else 'fail'}; {describe_key(worst.key)}: "
    message += worst.verdict.message.removesuffix(".")
    if others:
        message += f"; also {', '.join(f'{describe_key(one.key)} ({_briefly(rule, one.verdict)})' for one in others)}"
        message += f" and {number - _NAMED:,} more" * (number > _NAMED)
    return Verdict(
        Status.FAIL,
        message,
        Decimal(number),
        groups=tuple(Group(one.key, one.verdict.status, one.verdict.value) for one in listed),
        only_warns=not blocking,
        too_few=all(one.verdict.too_few for one in listed),
    )


def _briefly(rule: Rule, verdict: Verdict) -> str:
    if verdict.value is None:
        return {Status.ERROR: "error", Status.NO_DATA: "no data"}.get(verdict.status, "no value")
    return f"{rule.show(verdict.value)}{rule.suffix}"


def _worst_first(rule: Rule, one: GroupVerdict) -> tuple[bool, Decimal, list[tuple[bool, str]]]:
    """Those with a value come first, the furthest from their bounds leading, and ties go by key."""
    verdict, distance = one.verdict, Decimal(0)
    if verdict.value is not None:
        learned = [bound for bound in (verdict.lower, verdict.upper) if bound is not None]
        limits = learned or [n for bound in (rule.condition, rule.warn) if bound for n in conditions.numbers(bound)]
        low, high = min(limits, default=Decimal(0)), max(limits, default=Decimal(0))
        distance = EXACT.subtract(verdict.value, EXACT.divide(EXACT.add(low, high), 2)).copy_abs()
        if learned:  # Each group has bounds of its own, so a large group's distance is not a small one's.
            distance = EXACT.divide(distance, EXACT.subtract(high, low) or 1)
    return verdict.value is None, distance.copy_negate(), [(part is None, str(part)) for part in one.key]
