"""Runs a call that may block for ever in a thread, so that its caller can stop waiting."""

from __future__ import annotations

import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import copy_context
from typing import TypeVar

R = TypeVar("R")


def in_thread(work: Callable[[], R], name: str) -> Future[R]:
    """Start the work in a thread that can be abandoned. An executor's would keep the process from ending."""
    future = Future[R]()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    # Airflow keeps what a hook needs to find its connection in context variables.
    threading.Thread(target=copy_context().run, args=(run,), name=f"airflow-dq-{name}", daemon=True).start()
    return future
