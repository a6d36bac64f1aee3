"""Remembers what each destination has been told, and what it has yet to be told.

There is one entry for each destination, reader, assertion and partition that has ever failed. It says whether that is
failing, and holds the notices that are unsent, so one write does both and a kill cannot come between them. Every write
is conditional, so two runs that see the same change queue it once.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from airflow_dq_provider.history.entries import Entry
from airflow_dq_provider.history.store import History
from airflow_dq_provider.model.errors import ServiceError
from airflow_dq_provider.model.values import digest
from airflow_dq_provider.outcomes.alerts.notices import BAD_DATA, Notice
from airflow_dq_provider.outcomes.mutes import Mutes

_VERSION = 1
_TRIES = 10
_ALL_TIMES = 10**6


class Observed(NamedTuple):
    """What one run found for one assertion and partition."""

    latest: Notice
    at: int
    """Orders the results of several runs. It is never in the future, or no later pass could follow it."""
    muted: bool = False
    earlier_failure: Notice | None = None
    """A failure since the previous run that is already over."""
    quiet: bool = False
    """Whether it is a failure of a severity that the route is not for."""
    last_passed: int = 0
    """When history says that it last passed, which a run without alerts may have found."""


@dataclass(frozen=True)
class AlertState:
    failing: str | None = None
    """The severity of the failure that the destination knows of, or is about to."""
    at: int = 0
    """The time of the latest bad data, or of the pass after it. An error has no time that a pass must follow."""
    failure: Notice | None = None
    recovery: Notice | None = None
    """These two are unsent. With both, the recovery came later."""
    delivered_to: tuple[str, ...] = ()
    """The services of the destination that have had them already, while another could not be reached."""
    causes: tuple[str, ...] = ()
    """Those of the failure that the destination knows of."""

    def after(self, observed: Observed) -> AlertState:
        """Return the state once a result is known. Applying the same result again changes nothing."""
        if observed.muted:
            # A failure that nobody has heard of is told when the mute ends, if it lasts that long.
            is_known = observed.latest.is_failure and self.failing and not self.failure
            return self if is_known else AlertState(at=self.at)
        earlier = observed.earlier_failure
        if earlier is None or earlier.at <= self.at:
            return self._after_latest(observed)
        # It counts as if a run in between had seen it.
        state = self._after_failure(Observed(earlier, min(earlier.at, observed.at)))._after_latest(observed)
        return replace(state, at=max(state.at, earlier.at))

    def _after_latest(self, observed: Observed) -> AlertState:
        latest = observed.latest
        if observed.quiet:
            return replace(self, failing="warn") if self.failing and latest.severity == "warn" else self
        if latest.is_failure:
            return self._after_failure(observed)
        if self.failing and observed.at >= self.at:  # An older pass, from a slower run, says nothing of now.
            return AlertState(None, observed.at, self.failure, latest)
        return self

    def _after_failure(self, observed: Observed) -> AlertState:
        latest, is_bad_data = observed.latest, BAD_DATA in observed.latest.causes
        at = max(self.at, observed.at) if is_bad_data else self.at
        starts_to_block = (self.failing, latest.severity) == ("warn", "error")
        has_new_cause = not set(latest.causes) <= set(self.causes)
        has_come_back = is_bad_data and self.at < observed.last_passed < observed.at
        if self.failing and not (starts_to_block or has_new_cause or has_come_back):
            return replace(self, failing=latest.severity, at=at, causes=tuple(latest.causes) or self.causes)
        # A warning must not take the place of a blocking failure that has yet to be sent.
        outranks = self.failure and (self.failure.severity, latest.severity) == ("error", "warn")
        return AlertState(latest.severity, at, self.failure if outranks else latest, causes=tuple(latest.causes))

    def without(self, sent: AlertState) -> AlertState:
        """Return the state once the notices of ``sent`` are delivered. Another run may have queued newer ones."""
        failure = None if self.failure == sent.failure else self.failure
        recovery = None if self.recovery == sent.recovery else self.recovery
        return replace(self, failure=failure, recovery=recovery, delivered_to=())

    def also_delivered_to(self, service: str, sent: AlertState) -> AlertState:
        same = (self.failure, self.recovery) == (sent.failure, sent.recovery)
        return replace(self, delivered_to=tuple(sorted({*self.delivered_to, service}))) if same else self


class AlertQueue:
    """The entries of one destination."""

    def __init__(self, history: History, destination: str) -> None:
        self._history, self._destination = history, destination

    def key(self, reader: str, assertion_id: str, slice_: str | None) -> str:
        return digest(self._destination, reader, assertion_id, slice_, length=32)

    def add(self, observed: Mapping[str, Observed]) -> None:
        self._update(observed, lambda key, state: state.after(observed[key]))

    def drop_muted(self, unsent: Mapping[str, AlertState], mutes: Mutes) -> bool:
        """Drop the failures that were muted while they waited to be sent. Return whether there were any."""
        failures = ((key, state.failure) for key, state in unsent.items() if state.failure)
        muted = {
            key: Observed(one, one.at, True) for key, one in failures if mutes.covering(one.assertion_id, one.partition)
        }
        self.add(muted)
        return bool(muted)

    def unsent(self) -> dict[str, AlertState]:
        """Return the states that have notices to send, whichever run queued them. It does not use the cache."""
        entries = self._history.latest_in("alert", [self._destination], _ALL_TIMES)
        return {entry.key: _state_of(entry) for entry in entries}

    def mark_delivered(self, sent: Mapping[str, AlertState], service: str, services: Sequence[str]) -> None:
        """Record that one of the destination's services has had these notices. Once all have, they are dropped."""

        def change(key: str, state: AlertState) -> AlertState:
            if set(services) <= {*sent[key].delivered_to, service}:
                return state.without(sent[key])
            return state.also_delivered_to(service, sent[key])

        self._history.clear_cache()
        self._update(sent, change)

    def _update(self, keys: Collection[str], change: Callable[[str, AlertState], AlertState]) -> None:
        """Write the changed states, and start again from another run's wherever that run wrote first."""
        for _ in range(_TRIES):
            stored = self._history.get("alert", keys)
            states = {key: _state_of(stored[key]) if key in stored else AlertState() for key in keys}
            changed = {key: new for key, old in states.items() if (new := change(key, old)) != old}
            if not changed:
                return
            self._history.put_unless_changed(self._entry_of(key, state) for key, state in changed.items())
            keys = changed.keys()
        raise ServiceError("Other runs kept changing the same alerts in history.")

    def _entry_of(self, key: str, state: AlertState) -> Entry:
        notices = {"failure": state.failure, "recovery": state.recovery}
        unsent = {name: notice.to_json() for name, notice in notices.items() if notice}
        detail = {"version": _VERSION, "severity": state.failing, "at": state.at}
        return Entry(
            "alert",
            key,
            series=self._destination if unsent else "",  # So the unsent ones are found by an index.
            status="failing" if state.failing else "sound",
            detail={**detail, **unsent, "delivered_to": list(state.delivered_to), "causes": list(state.causes)},
        )


def _state_of(entry: Entry) -> AlertState:
    detail = entry.detail
    failure, recovery = (Notice.from_json(detail[name]) if name in detail else None for name in ("failure", "recovery"))
    delivered_to, causes = tuple(detail["delivered_to"]), tuple(detail["causes"])
    return AlertState(detail["severity"], detail["at"], failure, recovery, delivered_to, causes)
