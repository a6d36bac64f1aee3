"""The history entries that record one result of a check."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from airflow_dq_provider.checks.earlier_results import EarlierResults
from airflow_dq_provider.checks.groups.periods import describe_latest
from airflow_dq_provider.checks.groups.verdicts import GroupVerdict
from airflow_dq_provider.history.entries import Entry
from airflow_dq_provider.metrics.time_filters import periods_of
from airflow_dq_provider.model.result import Result, Status
from airflow_dq_provider.model.values import digest, to_micros, utc_now
from airflow_dq_provider.outcomes.records import group_entry, group_series, series_of, to_entry


def entries_of(
    result: Result, groups: Sequence[GroupVerdict], past: EarlierResults, *, at_given_time: bool
) -> list[Entry]:
    """``at_given_time`` says that the caller chose the evaluation time, so that another try may have had the same."""
    assertion, series = result.assertion, past.series(result.assertion)
    whole = to_entry(result, past.run.reader, series.key, past.run.id)
    entries = [whole, *(group_entry(whole, group_series(series, key).key, key, one) for key, one, _ in groups)]
    if at_given_time:
        attempt = utc_now().isoformat()
        entries = [replace(entry, key=digest(entry.key, attempt, length=32)) for entry in entries]
    if result.is_backfill and not (assertion.window or assertion.per or result.partition):
        # It has measured the table as it is today, which says nothing of what was normal then.
        entries = [replace(entry, baseline=None) for entry in entries]
    return [*entries, *_period_entry(result, past)]


def _period_entry(result: Result, past: EarlierResults) -> Iterator[Entry]:
    """Yield the verdict on the period that ``per`` has judged, as that of a partition.

    Only a later check of the same period replaces it. Like a group's entry, it is neither counted nor reported.
    """
    assertion, bound = result.assertion, past.bound.get(result.assertion.id)
    if assertion.per and bound and bound.time_column and result.status is not Status.ERROR:
        period = f"{assertion.per.field} {describe_latest(periods_of(assertion, bound.time_column), past.now)}"
        name = ", ".join(filter(None, (period, result.partition)))
        series = series_of(assertion, past.run.reader, name).key
        entry = to_entry(replace(result, partition=name), past.run.reader, series, past.run.id)
        now = to_micros(utc_now())
        yield replace(entry, kind="group", key=digest(entry.key, str(now), length=32), baseline=None, at=now)
