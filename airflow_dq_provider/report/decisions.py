"""What people have decided about assertions, for the page: their mutes, and the values that were accepted as normal."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from airflow_dq_provider.history.store import History
from airflow_dq_provider.model.mute import Mute


def describe_mutes(mutes: Iterable[Mute]) -> dict[str, list[dict[str, Any]]]:
    """Return the mutes by assertion, with that of the whole assertion first."""
    found = defaultdict(list)
    for mute in sorted(mutes, key=lambda mute: mute.partition or ""):
        times = {"at": int(mute.at.timestamp()), "until": int(mute.until.timestamp())}
        found[mute.assertion_id].append({"by": mute.by, "reason": mute.reason, "partition": mute.partition, **times})
    return dict(found)


def latest_acceptances(history: History, since: int) -> dict[str, dict[str, Any]]:
    """Return who last accepted a value of each assertion, why and when, unless that was before ``since``."""
    # An acceptance that a later one replaced is kept under another key, and recorded anew.
    current = (one for one in history.current("accepted").values() if one.key == one.series and one.recorded >= since)
    return {
        entry.assertion_id: {"by": entry.detail["by"], "reason": entry.detail["reason"], "at": entry.recorded // 10**6}
        for entry in sorted(current, key=lambda entry: entry.recorded)
    }
