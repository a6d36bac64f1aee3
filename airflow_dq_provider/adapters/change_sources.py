"""What the readers share."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeVar

from airflow_dq_provider.metrics.measure import CLOCK_SKEW_MICROS
from airflow_dq_provider.model.errors import ServiceError, StatementError
from airflow_dq_provider.model.freshness import FreshnessProbe, Observation
from airflow_dq_provider.outcomes.services import Services
from airflow_dq_provider.warehouse.engines import UnfilledError

T = TypeVar("T")
Reader = Callable[[Sequence[FreshnessProbe], Services, int], list[Observation]]
"""Takes watches of one platform and the time in epoch microseconds, and answers each in turn."""

SECOND, HOUR, DAY = 10**6, 3600 * 10**6, 86400 * 10**6


class Write(NamedTuple):
    """A statement in an audit log. ``kind`` is a key of ``WRITES``."""

    at: int
    kind: str
    user: str | None


def failure(error: ServiceError, at: int) -> Observation:
    return Observation(at, error=str(error), retryable=error.retryable)


def refusal(reason: str, at: int) -> Observation:
    return Observation(at, error=reason, retryable=False)


def gone(watch: FreshnessProbe, at: int) -> Observation:
    return refusal(f"{'.'.join(watch.table)} does not exist, or this role may not see it.", at)


def empty(at: int) -> Observation:
    return Observation(at, rows=0, note="the table is empty")


def isolating(
    ask: Callable[[Sequence[FreshnessProbe]], list[T]], watches: Sequence[FreshnessProbe], at: int
) -> list[T | Observation]:
    """Halve a refused statement until the tables at fault stand alone, with their errors for answers."""
    try:
        return list(ask(watches))
    except StatementError as error:
        if len(watches) == 1 or error.retryable:
            return [empty(at) if isinstance(error, UnfilledError) else failure(error, at)] * len(watches)
    middle = len(watches) // 2
    return [*isolating(ask, watches[:middle], at), *isolating(ask, watches[middle:], at)]


def is_believable(time: int, now: int) -> bool:
    return time <= now + CLOCK_SKEW_MICROS


def latest_write(watch: FreshnessProbe, writes: Iterable[Write], now: int) -> int | None:
    times = (write.at for write in writes if watch.counts(write.kind, write.user) and is_believable(write.at, now))
    return max(times, default=None)


def from_log(watch: FreshnessProbe, writes: Iterable[Write], now: int, reach: int) -> Observation:
    """For a log without a lag, which holds nothing from before ``reach``."""
    if (changed := latest_write(watch, writes, now)) is not None:
        return Observation(now, changed)
    return Observation(now, maybe=reach, note="the audit log holds no such write, as far back as it was read")


def log_start(watches: Iterable[FreshnessProbe], now: int, most: int) -> int:
    """A week before the earliest window, so that a stale table's last write is usually found too."""
    earliest = min(now if watch.window.start is None else watch.window.start for watch in watches)
    return max(min(earliest, now) - 7 * DAY, now - most)


def from_metadata(changed: int | None, now: int, **others: object) -> Observation:
    """Metadata keeps only the last change, so a later one hides how things stood at an earlier evaluation time."""
    if changed is None or is_believable(changed, now):
        return Observation(now, changed, **others)  # type: ignore[arg-type]
    return Observation(now, maybe=now, note="it has changed since the evaluation time, which hides what came before")
