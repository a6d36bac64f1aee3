"""``mute`` and ``unmute``."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

from airflow_dq_provider.api.session import Session
from airflow_dq_provider.checks.partition import Partition
from airflow_dq_provider.history.spans import spans_with
from airflow_dq_provider.model.assertion import Assertion
from airflow_dq_provider.model.errors import invalid
from airflow_dq_provider.model.mute import Mute
from airflow_dq_provider.model.values import describe_instant, utc_now
from airflow_dq_provider.outcomes import mutes


class MutedAssertion(NamedTuple):
    assertion: Assertion
    mute: Mute

    def to_json(self) -> dict[str, Any]:
        return {**self.assertion.to_json(), **self.mute.to_json()}


def mute(
    session: Session,
    assertions: Sequence[Assertion],
    *,
    until: datetime,
    reason: str,
    by: str,
    partition: str | None = None,
) -> list[MutedAssertion]:
    """Mute the assertions, or one partition of them. No table is read."""
    now = utc_now()
    if until <= now:
        raise invalid(None, f"a mute must end in the future, and {describe_instant(until)} has passed. Mind the zone.")
    if not reason.strip():
        raise invalid(None, "a mute needs a reason, for whoever finds it later. Give a few words or a ticket's number.")
    if not assertions:
        raise invalid(None, "there is nothing to mute, since no enabled assertion is selected.")
    text = _partition_text(session, partition, assertions)
    muted = [MutedAssertion(one, Mute(one.id, until, reason.strip(), by, now, text)) for one in assertions]
    mutes.save(session.services.require_history(), (one.mute for one in muted))
    return muted


def unmute(
    session: Session,
    assertions: Sequence[Assertion],
    *,
    by: str,
    reason: str | None = None,
    partition: str | None = None,
) -> list[MutedAssertion]:
    """Lift every mute of the assertions, or only that of one partition, and return those that were in force."""
    history, by_id = session.services.require_history(), {one.id: one for one in assertions}
    text = _partition_text(session, partition, assertions)
    lifted = [one for one in mutes.Mutes(history).all if one.assertion_id in by_id and text in (None, one.partition)]
    mutes.lift(history, lifted, by=by, reason=reason)
    return [MutedAssertion(by_id[one.assertion_id], one) for one in lifted]


def _partition_text(session: Session, written: str | None, assertions: Sequence[Assertion]) -> str | None:
    """Return a partition as history has it. It is SQL, or a period of ``per``, such as ``day on 2024-03-10 (UTC)``."""
    periodic, named = [one.id for one in assertions if one.per], "SCOPE = 'partition' AND PARTITION_KEY = %s"
    if written and spans_with(session.services.require_history().access, "ASSERTION_ID", periodic, named, [written]):
        return written
    return Partition(written, assertions).text
