"""Edits to a freshness assertion's window, and to what counts as a change."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from airflow_dq_provider.diff.bounds import compare_learned, warn_edit
from airflow_dq_provider.diff.effects import Edit, Effect, of_allowed, of_any_change, of_leniency
from airflow_dq_provider.diff.schedules import longest_gap
from airflow_dq_provider.model.assertion import FreshnessAssertion
from airflow_dq_provider.model.values import join_names


def freshness_edits(before: FreshnessAssertion, after: FreshnessAssertion) -> Iterator[Edit]:
    yield Edit("cron" if after.cron else "lookback_interval", _compare_windows(before, after))
    warn = of_leniency(float(before.warn), float(after.warn)) if before.warn and after.warn else None
    yield warn_edit(before, after, warn)
    # A skipped date excuses a missed tick. A learned bound also leaves that date out of what it learns from.
    skipped = of_allowed(before.skip_dates, after.skip_dates)
    only = (before.skip_dates - after.skip_dates, after.skip_dates - before.skip_dates)
    yield Edit("skip_dates", skipped, *(f"skips {join_names(sorted(map(str, one)))}" if one else "" for one in only))
    yield Edit("calendar", _compare_optional(before.calendar, after.calendar, if_added=Effect.WEAKENS))
    ends = (f"a date counts from its {'end' if one.date_is_end_of_day else 'start'}" for one in (before, after))
    yield Edit("date_is_end_of_day", of_leniency(before.date_is_end_of_day, after.date_is_end_of_day), *ends)
    users = (f"by {one.user_name or 'any user'}" for one in (before, after))
    yield Edit("user_name", _compare_optional(before.user_name, after.user_name, if_added=Effect.TIGHTENS), *users)
    old, new = ({*one.operation_types, *(f"'{own}'" for own in one.custom_operation_types)} for one in (before, after))
    effect = of_allowed(old, new) if old and new else of_leniency(not old, not new)
    yield Edit("operation_types", effect and max(effect, _unless_both(old, new)), _operations(old), _operations(new))


def _compare_windows(before: FreshnessAssertion, after: FreshnessAssertion) -> Effect:
    if before.learned or after.learned:
        return compare_learned(before.learned, after.learned)
    if before.lookback is not None and after.lookback is not None:
        return of_leniency(float(before.lookback), float(after.lookback))
    if before.cron and after.cron and before.cron != after.cron:
        return max(of_leniency(longest_gap(before.cron), longest_gap(after.cron)), Effect.UNCERTAIN)
    return of_any_change(*((one.lookback, one.cron, one.since_last_check) for one in (before, after)))


def _compare_optional(before: str | None, after: str | None, *, if_added: Effect) -> Effect:
    if before == after or (before and after):
        return of_any_change(before, after)
    return if_added if after else Effect.TIGHTENS if if_added is Effect.WEAKENS else Effect.WEAKENS


def _unless_both(before: Collection[str], after: Collection[str]) -> Effect:
    """Adding or removing the list is uncertain, since a list may name operations that do not count by default."""
    return Effect.NONE if before and after else Effect.UNCERTAIN


def _operations(names: Collection[str]) -> str:
    return f"counting {join_names(sorted(names))}" if names else "counting any write"
