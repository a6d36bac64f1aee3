"""All that the page shows, as JSON. Times are epoch seconds, and numbers are text, so that they stay exact."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from itertools import pairwise, takewhile
from typing import Any

from airflow_dq_provider.dmf.results.results_query import RESULT_DELAY
from airflow_dq_provider.history import page_queries
from airflow_dq_provider.history.entries import Entry
from airflow_dq_provider.history.page_queries import Point
from airflow_dq_provider.history.store import History
from airflow_dq_provider.model.assertion import Assertion
from airflow_dq_provider.model.project import Project
from airflow_dq_provider.model.values import to_micros
from airflow_dq_provider.report import rules
from airflow_dq_provider.report.health import Health, HealthAssessor, latest_by_reader
from airflow_dq_provider.spec.placement import place
from airflow_dq_provider.sql import quoting

_POINTS_A_PAGE, _FEWEST_POINTS, _MOST_POINTS = 450_000, 30, 720
_RECENT = 24
_FEW_POINTS = 4
_MESSAGES = 10
_PARTITIONS = 5


def page_content(project: Project, history: History, now: datetime, days: int) -> dict[str, Any]:
    ids = [assertion.id for assertion in project.selected]
    # A result that is dated ahead, by check --now, must not count as the latest until that day comes.
    since, until = to_micros(now - timedelta(days=days)), to_micros(now + RESULT_DELAY)
    points = min(max(_POINTS_A_PAGE // max(len(ids), 1), _FEWEST_POINTS), _MOST_POINTS)
    bucket = days * 86400 * 10**6 // points
    latest = _by_assertion(page_queries.latest_results(history, ids, until=until))
    partitions = _by_assertion(page_queries.latest_partitions(history, ids, since=since, count=_PARTITIONS))
    traces = page_queries.traces(history, ids, since=since, until=until, bucket=bucket, recent=_RECENT)
    assessor = HealthAssessor(place(project.loaded, project.settings.style), now)
    assertions = []
    for assertion in project.selected:
        by_reader = traces.get(assertion.id, {})
        times = sorted(point.at for trace in by_reader.values() for point in trace)
        entries = latest_by_reader(latest[assertion.id])
        health = assessor.assess(assertion, entries, times)
        members = {
            **_definition(assertion),
            **_health(assertion, health, by_reader),
            "readers": [_result(entry) for entry in entries if len(entries) > 1],
            "partitions": list(map(_result, partitions[assertion.id])),
            "traces": [_trace(reader, trace) for reader, trace in _in_order(by_reader, health.latest)],
        }
        assertions.append({name: value for name, value in members.items() if value})
    return {
        "project": project.settings.project,
        "env": project.settings.env,
        "now": to_micros(now) // 10**6,
        "days": days,
        "assertions": assertions,
        "unselected": len(project.loaded) - len(project.selected),
    }


def _by_assertion(entries: Iterable[Entry]) -> dict[str, list[Entry]]:
    grouped = defaultdict(list)
    for entry in entries:
        grouped[entry.assertion_id].append(entry)
    return grouped


def _definition(assertion: Assertion) -> dict[str, Any]:
    lower, upper = (None if end is None else quoting.number(end) for end in rules.fixed_bounds(assertion))
    entity = assertion.entity
    return {
        "id": assertion.id,
        "name": assertion.name,
        "table": str(entity.table) + ("" if entity.can_have_dmfs else f" ({entity.platform})"),
        "type": assertion.type,
        "rule": rules.describe_rule(assertion),
        "filter": assertion.filter.text if assertion.filter else None,
        "schedule": rules.describe_schedule(assertion),
        "unit": rules.unit_of(assertion),
        "lower": lower,
        "upper": upper,
        "warning": assertion.severity == "warn",
        "description": assertion.description,
        "owner": assertion.owner,
        "runbook": assertion.runbook,
        "tags": assertion.tags,
    }


def _health(assertion: Assertion, health: Health, traces: Mapping[str, Sequence[Point]]) -> dict[str, Any]:
    warns = assertion.severity == "warn" and health.state in ("fail", "no_data")
    members: dict[str, Any] = {"state": "warn" if warns else health.state, "note": health.note}
    if latest := health.latest:
        streak = list(takewhile(lambda point: point.status == latest.status, reversed(traces.get(latest.reader, ()))))
        members |= {
            "latest": _result(latest),
            "since": streak[-1].at // 10**6 if streak else None,
            "downstream": latest.detail.get("downstream"),
        }
    return members


def _in_order(traces: Mapping[str, list[Point]], latest: Entry | None) -> list[tuple[str, list[Point]]]:
    """Order the readers' traces, since the page charts the first.

    That is the trace with the latest result, unless it has few points and a longer one ends in the same status.
    """

    def rank(reader: str) -> tuple[bool, bool, bool, int]:
        points, is_latest = traces[reader], latest is not None and reader == latest.reader
        agrees = is_latest or (latest is not None and points[-1].status == latest.status)
        return not agrees, len(points) < _FEW_POINTS, not is_latest, -points[-1].at

    return [(reader, traces[reader]) for reader in sorted(traces, key=rank)]


def _result(entry: Entry) -> dict[str, Any]:
    members = {
        "at": entry.at // 10**6,
        "reader": entry.reader,
        "status": "silent" if entry.source == page_queries.SILENCE else entry.status,
        "value": entry.value,
        "message": entry.detail.get("message"),
        "query": entry.detail.get("rows_query"),
        "partition": entry.detail.get("partition"),
    }
    return {name: value for name, value in members.items() if value is not None}


def _trace(reader: str, points: Sequence[Point]) -> dict[str, Any]:
    """Return a trace with each column joined into one text, which the browser splits only when it draws the chart."""
    times, statuses, values, lowers, uppers, messages = zip(*points, strict=True)
    seconds = [0, *(time // 10**6 for time in times)]
    columns = {"values": values, "lowers": lowers, "uppers": uppers}
    return {
        "reader": reader,
        "steps": ",".join([str(later - earlier) for earlier, later in pairwise(seconds)]),
        "statuses": "".join([status[0] for status in statuses]),
        **{name: ",".join([text or "" for text in column]) for name, column in columns.items() if any(column)},
        "messages": dict([(index, message) for index, message in enumerate(messages) if message][-_MESSAGES:]),
    }
