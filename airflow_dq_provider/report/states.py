"""The state that an assertion's row shows: the worst that is not muted, among its whole table and partitions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from airflow_dq_provider.history.entries import Entry
from airflow_dq_provider.model.assertion import Assertion
from airflow_dq_provider.model.mute import Mute
from airflow_dq_provider.outcomes.mutes import Mutes
from airflow_dq_provider.report.health import Health
from airflow_dq_provider.report.results import only_warns

_CAN_BE_MUTED = ("fail", "error", "no_data", "silent", "warn")
_WORST_FIRST = (*_CAN_BE_MUTED, "overdue", "unchecked", "muted", "learning", "pass", "disabled")


class RowState(NamedTuple):
    state: str
    result: Entry | None
    """The result that the state comes from."""
    unmuted: tuple[str, int] | None = None
    """The worse state that it goes back to when a mute ends, and that time in epoch seconds."""


class _Finding(NamedTuple):
    state: str
    result: Entry | None
    mute: Mute | None

    @property
    def shown(self) -> str:
        return "muted" if self.mute else self.state


def row_state(assertion: Assertion, health: Health, failed_partitions: Sequence[Entry], mutes: Mutes) -> RowState:
    """Of equally bad findings the first decides: that of ``health``, and then those of the partitions in order."""
    if not assertion.enabled:
        return RowState(health.state, health.latest)
    findings = [
        _finding(assertion, health.state, health.latest, mutes),
        *(_finding(assertion, result.status, result, mutes) for result in failed_partitions),
    ]
    worst = min(findings, key=lambda one: (_rank(one.shown), _rank(one.state)))
    hidden = [(one.state, int(one.mute.until.timestamp())) for one in findings if one.mute]
    worse = (pair for pair in hidden if _rank(pair[0]) < _rank(worst.shown))
    return RowState(worst.shown, worst.result, min(worse, key=lambda pair: (pair[1], _rank(pair[0])), default=None))


def _finding(assertion: Assertion, state: str, result: Entry | None, mutes: Mutes) -> _Finding:
    if (assertion.severity == "warn" and state in ("fail", "no_data")) or (
        state == "fail" and result and only_warns(result)
    ):
        state = "warn"
    mute = mutes.covering(assertion.id, result.partition if result else None) if state in _CAN_BE_MUTED else None
    return _Finding(state, result, mute)


def _rank(state: str) -> int:
    return _WORST_FIRST.index(state)
