"""Splits work into batches that one request can carry, and finds the items at fault when a batch is refused."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

from airflow_dq_provider.model.errors import ServiceError, StatementError

T = TypeVar("T")
R = TypeVar("R")
STATEMENT_BYTES = 800_000
"""Snowflake cannot retry a request of over 1 MB."""


def batches(
    items: Iterable[T], most: int, weigh: Callable[[T], int] | None = None, limit: int = 0
) -> Iterator[list[T]]:
    """Yield lists of at most ``most`` items.

    With ``weigh``, a list's total weight is also at most ``limit``. An item that is heavier gets a list of its own.
    """
    batch: list[T] = []
    load = 0
    for item in items:
        weight = weigh(item) if weigh else 0
        if batch and (len(batch) == most or load + weight > limit):
            yield batch
            batch, load = [], 0
        batch.append(item)
        load += weight
    if batch:
        yield batch


def is_refusal(error: ServiceError) -> bool:
    """Whether the statement itself is at fault. After an outage or a timeout, a smaller one would fare no better."""
    return isinstance(error, StatementError) and not error.retryable


def is_missing(error: ServiceError) -> bool:
    """Whether the statement names an object that is gone, or that we may not see."""
    return isinstance(error, StatementError) and error.missing


def isolate_failures(
    attempt: Callable[[Sequence[T]], Iterable[R]],
    items: Sequence[T],
    failed: Callable[[T, ServiceError], Iterable[R]] = lambda *_: (),
    splits: Callable[[ServiceError], bool] = is_refusal,
) -> list[R]:
    """Return what ``attempt`` gives for the items, trying a refused batch again in halves.

    An item that is refused even alone gives what ``failed`` returns for it, by default nothing. An error for which
    ``splits`` is false is raised.
    """
    try:
        return list(attempt(items)) if items else []
    except ServiceError as error:
        if not splits(error):
            raise
        if len(items) == 1:
            return list(failed(items[0], error))
    middle = len(items) // 2
    halves = items[:middle], items[middle:]
    return [answer for half in halves for answer in isolate_failures(attempt, half, failed, splits)]
