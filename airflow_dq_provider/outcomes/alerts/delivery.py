"""Sends a destination's unsent notices, while no other run does."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from uuid import uuid4

from airflow_dq_provider.adapters.messengers import messengers_of
from airflow_dq_provider.history.processes import Process
from airflow_dq_provider.history.store import History
from airflow_dq_provider.model.errors import ServiceError
from airflow_dq_provider.model.routes import Route
from airflow_dq_provider.outcomes.alerts.message import Heading, compose
from airflow_dq_provider.outcomes.alerts.queue import AlertQueue

LEASE_SECONDS = 300
"""How long a run that was killed on another machine holds up a destination's alerts."""
WAIT_SECONDS = 30.0


@dataclass
class Delivery:
    sent: int = 0
    """How many services took a message."""
    failures: list[str] = field(default_factory=list)
    busy: bool = False
    """Whether another run held the destination for the whole wait."""


def deliver(route: Route, history: History, heading: Heading, run_id: str) -> Delivery:
    """A notice is dropped only after its service has taken it. So a kill in between repeats it, and loses nothing."""
    queue, done = AlertQueue(history, route.destination), Delivery()
    try:
        messengers = messengers_of(route)
    except ServiceError as error:
        return Delivery(failures=[str(error)])
    keys = [messenger.key for messenger in messengers]
    with _only_sender(history, route.destination, run_id) as held:
        done.busy = not held
        for messenger in messengers if held else ():
            unsent = queue.unsent()
            try:
                if due := [state for state in unsent.values() if messenger.key not in state.delivered_to]:
                    messenger.send(compose(due, heading, messenger.longest))
                    done.sent += 1
            except ServiceError as error:
                done.failures.append(str(error))
            else:
                queue.mark_delivered(unsent, messenger.key, keys)
    return done


@contextmanager
def _only_sender(history: History, destination: str, run_id: str) -> Iterator[bool]:
    """Yield whether this run got the destination's lease. That of a run which is known to be over is taken from it."""
    key, holder, detail = f"alerts:{destination}", uuid4().hex, {"run": run_id, "process": list(Process.current())}
    deadline, pause = time.monotonic() + WAIT_SECONDS, 0.1
    lease = history.leases.claim(key, holder, LEASE_SECONDS, detail)
    while lease.holder != holder and time.monotonic() < deadline:
        is_over = lease.detail["run"] == run_id or Process(*lease.detail["process"]).has_ended
        if not is_over:
            time.sleep(pause := min(2 * pause, 5))
        lease = history.leases.claim(key, holder, LEASE_SECONDS, detail, replacing=lease.holder if is_over else "")
    try:
        yield lease.holder == holder
    finally:
        with suppress(ServiceError):  # It lapses by itself.
            history.leases.release(key, holder)
