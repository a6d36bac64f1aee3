"""Stores mutes in history, and finds those that are in force."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime

from airflow_dq_provider.history.entries import Entry
from airflow_dq_provider.history.store import History
from airflow_dq_provider.model.errors import CancelledError, ServiceError
from airflow_dq_provider.model.mute import Mute
from airflow_dq_provider.model.values import digest, from_micros, to_micros, utc_now

_MUTED, _LIFTED = "muted", "lifted"


class Mutes:
    """The mutes that are in force.

    An evaluation time ``at`` can only end a mute early. A backfill of last month is muted if the assertion is today.
    """

    def __init__(self, history: History, at: datetime | None = None) -> None:
        now = max(utc_now(), at) if at else utc_now()
        stored = (_mute_of(entry) for entry in history.current("mute").values() if entry.status == _MUTED)
        self._mutes = {(mute.assertion_id, mute.partition): mute for mute in stored if mute.until > now}

    @property
    def all(self) -> list[Mute]:
        return list(self._mutes.values())

    def covering(self, assertion_id: str, partition: str | None = None) -> Mute | None:
        """Return the mute that covers a result for longest: that of the assertion, or that of just this partition."""
        found = (self._mutes.get((assertion_id, own)) for own in (None, partition))
        return max(filter(None, found), key=lambda mute: mute.until, default=None)


def save(history: History, mutes: Iterable[Mute]) -> None:
    """Store the mutes. Each replaces any earlier one of its assertion and partition."""
    history.put(map(_entry_of, mutes))


def lift(history: History, mutes: Iterable[Mute], *, by: str, reason: str | None) -> None:
    lifted = {"lifted_by": by, "lifted_reason": reason, "lifted_at": to_micros(utc_now())}
    history.put(replace(entry, status=_LIFTED, detail={**entry.detail, **lifted}) for entry in map(_entry_of, mutes))


def mutes_of(assertion_ids: Iterable[str], history: History | None) -> dict[str, Mute]:
    """Return the mutes of these assertions by id, or none if history cannot be read."""
    try:
        mutes = Mutes(history) if history else None
    except CancelledError:
        raise
    except ServiceError:  # Recording the results meets the same fault, and reports it.
        return {}
    return {own: mute for own in assertion_ids if mutes and (mute := mutes.covering(own))}


def _entry_of(mute: Mute) -> Entry:
    detail = {"until": to_micros(mute.until), "reason": mute.reason, "by": mute.by, "partition": mute.partition}
    key = digest(mute.assertion_id, mute.partition, length=32)
    return Entry("mute", key, mute.assertion_id, status=_MUTED, at=to_micros(mute.at), detail=detail)


def _mute_of(entry: Entry) -> Mute:
    detail = entry.detail
    until, at = from_micros(detail["until"]), from_micros(entry.at)
    return Mute(entry.assertion_id, until, detail["reason"], detail["by"], at, entry.partition)
