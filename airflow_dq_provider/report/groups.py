"""The groups that failed in an assertion's latest result, and their earlier values, for the page."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any

from airflow_dq_provider.history import page_queries
from airflow_dq_provider.history.entries import Entry, Series
from airflow_dq_provider.history.page_queries import WARNED, Point, Shown, Trace
from airflow_dq_provider.history.store import History
from airflow_dq_provider.model.result import Group, GroupKey, Status
from airflow_dq_provider.outcomes.records import group_series, verdict_of
from airflow_dq_provider.report.charts import packed
from airflow_dq_provider.report.results import only_warns, without_empty
from airflow_dq_provider.sql import quoting

_CHARTED = 20
"""How many of a result's groups, the worst first, are charted over time."""


def failing_groups(
    history: History, latest: Sequence[Entry], failures: Mapping[str, Sequence[Entry]], shown: Shown
) -> dict[str, list[dict[str, Any]]]:
    """Return the groups that each of the ``latest`` results lists, by assertion. ``failures`` are oldest first."""
    listed = [(result, groups) for result in latest if (groups := verdict_of(result).groups)]
    series = [_series(result, group) for result, groups in listed for group in groups]
    remembered = page_queries.group_traces(history, series, shown)
    found = {}
    for result, groups in listed:
        failed = _when_listed([one for one in failures.get(result.assertion_id, ()) if one.series == result.series])
        found[result.assertion_id] = [
            _group(result, group, remembered.get(_series(result, group)), failed.get(group.key), place < _CHARTED)
            for place, group in enumerate(groups)
        ]
    return found


def _series(result: Entry, group: Group) -> str:
    return group_series(Series(result.series, result.series), group.key).key


def _when_listed(failures: Sequence[Entry]) -> dict[GroupKey, Trace]:
    """Return each group's values at the times when a result listed it. Under a fixed bound, no others are recorded."""
    points = defaultdict(list)
    for result in failures:
        for group in verdict_of(result).groups or ():
            letter = WARNED if only_warns(result) else group.status.value[0]
            points[group.key].append(Point(result.at, letter, _value(group)))
    return {key: Trace.of(own) for key, own in points.items()}


def _group(result: Entry, group: Group, whole: Trace | None, failed: Trace | None, charted: bool) -> dict[str, Any]:
    members: dict[str, Any] = {
        "key": [_key_part(part) for part in group.key],
        "status": "warn" if only_warns(result) and group.status is Status.FAIL else group.status.value,
        "value": _value(group),
    }
    if whole and result.at in whole.times:
        point = whole.point(whole.times.index(result.at))
        members |= {"lower": point.lower, "upper": point.upper}
    if charted and (trace := whole or failed):
        members["trace"] = {**packed(trace), **({} if whole else {"failuresOnly": True})}
    return without_empty(members)


def _value(group: Group) -> str:
    return "" if group.value is None else quoting.number(group.value)


def _key_part(part: Decimal | str | bool | None) -> str | None:
    if isinstance(part, bool):
        return str(part).lower()
    return quoting.number(part) if isinstance(part, Decimal) else part
