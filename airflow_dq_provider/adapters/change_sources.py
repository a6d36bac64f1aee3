"""Helpers for the code that reads when a table last changed, from metadata, an audit log or a column."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeVar

from airflow_dq_provider.model.batches import isolate_failures
from airflow_dq_provider.model.errors import ServiceError, StatementError, UnpopulatedViewError
from airflow_dq_provider.model.freshness import CLOCK_SKEW_MICROS, FreshnessProbe, Observation

T = TypeVar("T")
SECOND, HOUR, DAY = 10**6, 3600 * 10**6, 86400 * 10**6


class Write(NamedTuple):
    """A statement in an audit log. ``kind`` is a key of ``WRITES``."""

    at: int
    kind: str
    user: str | None


def failure(error: ServiceError, at: int) -> Observation:
    """Return the observation for a query that failed. A materialized view that was never refreshed counts as empty."""
    if isinstance(error, UnpopulatedViewError):
        return empty(at)
    return Observation(at, error=str(error), retryable=error.retryable)


def permanent_error(reason: str, at: int) -> Observation:
    """Return an observation with an error that a retry cannot fix."""
    return Observation(at, error=reason, retryable=False)


def missing_table(probe: FreshnessProbe, at: int) -> Observation:
    return permanent_error(f"{'.'.join(filter(None, probe.table))} does not exist, or this role may not see it.", at)


def empty(at: int) -> Observation:
    return Observation(at, rows=0, note="the table is empty")


def read_each_or_error(
    read: Callable[[Sequence[FreshnessProbe]], list[T]], probes: Sequence[FreshnessProbe], at: int
) -> Sequence[T | Observation]:
    """Return what ``read`` gives for each probe. A table that makes the statement fail gets the error instead."""
    try:
        return isolate_failures(lambda some: list[T | Observation](read(some)), probes, lambda _, e: [failure(e, at)])
    except StatementError as error:
        return [failure(error, at)] * len(probes)


def is_within_clock_skew(time: int, now: int) -> bool:
    """Return whether a change's time is in the past, or no further ahead than clock skew can explain."""
    return time <= now + CLOCK_SKEW_MICROS


def latest_write(probe: FreshnessProbe, writes: Iterable[Write], now: int) -> int | None:
    """Return the time of the latest write whose type and user the probe asks for."""
    times = (
        write.at for write in writes if probe.counts(write.kind, write.user) and is_within_clock_skew(write.at, now)
    )
    return max(times, default=None)


def from_log(probe: FreshnessProbe, writes: Iterable[Write], now: int, reach: int) -> Observation:
    """Return what an audit log shows. The log must have no lag, and ``reach`` is how far back it was read."""
    if (changed := latest_write(probe, writes, now)) is not None:
        return Observation(now, changed)
    return Observation(now, maybe=reach, note="the audit log holds no such write, as far back as it was read")


def log_start(probes: Iterable[FreshnessProbe], now: int, most: int) -> int:
    """Return the time to read an audit log from, at most ``most`` microseconds ago.

    It is a week before the earliest window, so that a stale table's last write is usually found too.
    """
    earliest = min(now if probe.window.start is None else probe.window.start for probe in probes)
    return max(min(earliest, now) - 7 * DAY, now - most)


def from_metadata(changed: int | None, now: int, **others: object) -> Observation:
    """Return what a table's last-changed time shows.

    Metadata keeps only the last change. If that came after ``now``, we cannot tell when the table changed before it.
    """
    if changed is None or is_within_clock_skew(changed, now):
        return Observation(now, changed, **others)  # type: ignore[arg-type]
    note = "it has changed since the evaluation time, and only the time of its latest change is known"
    return Observation(now, maybe=now, note=note)
