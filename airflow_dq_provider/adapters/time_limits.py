"""Limits on how long a call to a database may take.

A driver can block for ever, in C code or on a network that has stopped answering. So each call runs in a thread of its
own, and the caller waits for it no longer than a ``TimeLimit`` allows.
"""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from decimal import Decimal
from typing import NamedTuple

from airflow_dq_provider.model.values import describe_duration

STATEMENT_SECONDS = 6 * 3600
"""The limit on a statement where ``query_timeout`` is not set."""
LOCK_SECONDS = 30
"""How long a history database waits for another session's lock."""


class TimeLimit(NamedTuple):
    end: float
    """On the clock of ``time.monotonic``."""
    words: str
    """Completes "gave no answer ..."."""

    @classmethod
    def after(cls, seconds: float, words: str) -> TimeLimit:
        """Return a limit that starts now, or the enclosing ``deadline`` if that comes first."""
        own = cls(time.monotonic() + seconds, words)
        return min(own, _DEADLINE.get() or own)

    @property
    def seconds_left(self) -> float:
        return max(0, self.end - time.monotonic())


_DEADLINE: ContextVar[TimeLimit | None] = ContextVar("deadline", default=None)


@contextmanager
def deadline(seconds: float, words: str) -> Iterator[None]:
    """Give all the database calls in the block this long, together. ``words`` complete "gave no answer ..."."""
    token = _DEADLINE.set(TimeLimit.after(seconds, words))
    try:
        yield
    finally:
        _DEADLINE.reset(token)


def describe_seconds(seconds: float) -> str:
    return describe_duration(Decimal(str(seconds)))
