"""The lease that lets only one run at a time publish a target."""

from __future__ import annotations

import getpass
import logging
import socket
import threading

from airflow_dq_provider.history import leases
from airflow_dq_provider.history.processes import Process
from airflow_dq_provider.history.store import History
from airflow_dq_provider.model.errors import ServiceError
from airflow_dq_provider.model.publication import Publication
from airflow_dq_provider.model.threads import in_thread
from airflow_dq_provider.model.values import describe_instant

log = logging.getLogger(__name__)
SECONDS = 300
"""How long a killed run blocks its target. Several renewals in a row may fail or be queued before it expires."""
SECONDS_BETWEEN_RENEWALS = 60.0
_running: set[str] = set()
"""The attempts of this process that have not ended."""


class LeaseError(ServiceError):
    """The attempt does not hold the lease, or cannot show that it does."""


class Lease:
    """Use it in a ``with`` block, which raises ``LeaseError`` if another run holds it. It renews itself meanwhile."""

    def __init__(self, history: History, publication: Publication, attempt: str, run: str, who: str | None) -> None:
        self.lost = False
        """Another run has taken it. It is never won back, since that run may have published newer data."""
        self._leases, self._name, self._key = history.leases, publication.name, f"publish:{publication.target}"
        self._attempt, self._run = attempt, run
        self._detail = {"run": run, "who": who or _this_process(), "process": list(Process.current())}
        self._released = threading.Event()

    def __enter__(self) -> Lease:
        _running.add(self._attempt)
        try:
            self._claim()
        except BaseException:
            _running.discard(self._attempt)
            raise
        in_thread(self._keep, "lease")
        return self

    def __exit__(self, *_: object) -> None:
        self._released.set()
        _running.discard(self._attempt)
        try:
            self._leases.release(self._key, self._attempt)
        except ServiceError as error:
            log.warning("The lease on %s could not be released, and will expire by itself: %s", self._name, error)

    def confirm(self) -> None:
        """Renew it now. Raise unless it has been ours all along."""
        try:
            self._renew()
        except ServiceError as error:
            raise LeaseError(f"its lease could not be renewed, so nothing was published: {error}") from None
        if self.lost:
            raise LeaseError(
                "another run has taken over its lease, so this one published nothing. "
                "'publish history' shows how the other went."
            )

    def _claim(self) -> None:
        held = self._leases.claim(self._key, self._attempt, SECONDS, self._detail)
        if held.holder != self._attempt and self._is_abandoned(held):
            log.info("Taking over the lease on %s from %s", self._name, held.detail["who"])
            held = self._leases.claim(self._key, self._attempt, SECONDS, self._detail, replacing=held.holder)
        if held.holder != self._attempt:
            raise LeaseError(
                f"{held.detail['who']} has been publishing it since {describe_instant(held.since)}. Run again when "
                f"that has ended. If it was killed, its lease expires by itself at {describe_instant(held.until)}."
            )

    def _is_abandoned(self, held: leases.Lease) -> bool:
        """Whether its holder is known to have ended, or is an earlier try of this run, which Airflow has given up."""
        process = Process(*held.detail["process"])
        has_ended = held.holder not in _running if process == Process.current() else process.has_ended
        return has_ended or held.detail["run"] == self._run

    def _renew(self) -> None:
        # A renewal that is under way as we release the lease finds it gone, too.
        if not self._leases.renew(self._key, self._attempt, SECONDS) and not self._released.is_set():
            self.lost = True

    def _keep(self) -> None:
        while not self._released.wait(SECONDS_BETWEEN_RENEWALS) and not self.lost:
            try:
                self._renew()
            except ServiceError as error:
                log.warning("The lease on %s could not be renewed, and will be tried again: %s", self._name, error)


def _this_process() -> str:
    try:
        user = f" by {getpass.getuser()}"
    except (KeyError, OSError):  # A container's user may have no name.
        user = ""
    return f"a run{user} on {socket.gethostname()} (process {Process.current().pid})"
