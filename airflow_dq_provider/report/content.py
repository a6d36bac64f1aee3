"""All that the page shows, as JSON. Times are epoch seconds, and numbers are text, so that they stay exact."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from itertools import chain
from typing import Any

from airflow_dq_provider.dmf.results.results_query import RESULT_DELAY
from airflow_dq_provider.history import page_queries
from airflow_dq_provider.history.entries import Entry
from airflow_dq_provider.history.page_queries import WARNED, Shown, Trace
from airflow_dq_provider.history.store import History
from airflow_dq_provider.metrics.rule import Rule, rule_of
from airflow_dq_provider.metrics.wording import describe_warning
from airflow_dq_provider.model.assertion import Assertion, SqlAssertion
from airflow_dq_provider.model.project import Project
from airflow_dq_provider.model.values import to_micros
from airflow_dq_provider.outcomes.mutes import Mutes
from airflow_dq_provider.report import rules
from airflow_dq_provider.report.decisions import describe_mutes, latest_acceptances
from airflow_dq_provider.report.groups import failing_groups
from airflow_dq_provider.report.health import Health, HealthAssessor, latest_by_reader, only_warns
from airflow_dq_provider.report.traces import packed
from airflow_dq_provider.spec.placement import place

_POINTS_A_PAGE, _FEWEST_POINTS, _MOST_POINTS = 450_000, 30, 720
_RECENT = 24
_FEW_POINTS = 4
_FAILURES = 30
_PARTITIONS = 5
_COUNT_OF_GROUPS = {"unit": "groups", "upper": "0"}


def page_content(project: Project, history: History, now: datetime, days: int) -> dict[str, Any]:
    ids = [assertion.id for assertion in project.selected]
    # A result that is dated ahead, by check --now, must not count as the latest until that day comes.
    since, until = to_micros(now - timedelta(days=days)), to_micros(now + RESULT_DELAY)
    points = min(max(_POINTS_A_PAGE // max(len(ids), 1), _FEWEST_POINTS), _MOST_POINTS)
    shown = Shown(since, until, days * 86400 * 10**6 // points, _RECENT)
    latest = _by_assertion(page_queries.latest_results(history, ids, until=until))
    partitions = _by_assertion(page_queries.latest_partitions(history, ids, since=since, count=_PARTITIONS))
    traces = page_queries.traces(history, ids, shown)
    detailed = [one.id for one in project.selected if _needs_failures(one, traces.get(one.id, {}))]
    failures = _by_assertion(page_queries.latest_failures(history, detailed, shown, _FAILURES))
    assessor = HealthAssessor(place(project.loaded, project.settings.style), now)
    history.load("mute", "accepted")
    mutes, accepted = describe_mutes(Mutes(history).all), latest_acceptances(history, since)
    assertions, grouped = {}, []
    for assertion in project.selected:
        rule, by_reader = rule_of(assertion), traces.get(assertion.id, {})
        times = sorted(chain.from_iterable(trace.times for trace in by_reader.values()))
        entries = latest_by_reader(latest[assertion.id])
        health = assessor.assess(assertion, rule, entries, times)
        members = {
            **_definition(assertion, rule),
            **_health(assertion, health, by_reader),
            "readers": [_result(entry) for entry in entries if len(entries) > 1],
            "partitions": list(map(_result, partitions[assertion.id])),
            "traces": [_trace(*one, failures[assertion.id]) for one in _in_order(by_reader, health.latest)],
            "mutes": mutes.get(assertion.id),
            "accepted": accepted.get(assertion.id),
        }
        whole = next((mute for mute in mutes.get(assertion.id, ()) if mute["partition"] is None), None)
        if whole and members["state"] in ("fail", "error", "no_data", "silent", "warn"):
            members |= {"state": "muted", "unmuted": {"state": members["state"], "at": whole["until"]}}
        assertions[assertion.id] = _without_empty(members)
        if assertion.groups and health.latest:
            grouped.append(health.latest)
    for assertion_id, groups in failing_groups(history, grouped, failures, shown).items():
        assertions[assertion_id]["groups"] = groups
    return {
        "project": project.settings.project,
        "env": project.settings.env,
        "now": to_micros(now) // 10**6,
        "days": days,
        "assertions": list(assertions.values()),
        "unselected": len(project.loaded) - len(project.selected),
    }


def _by_assertion(entries: Iterable[Entry]) -> dict[str, list[Entry]]:
    grouped = defaultdict(list)
    for entry in entries:
        grouped[entry.assertion_id].append(entry)
    return grouped


def _without_empty(members: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in members.items() if value}


def _needs_failures(assertion: Assertion, traces: Mapping[str, Trace]) -> bool:
    """Whether its charts show more of a failure than its value: the groups, or why it has no value."""
    return any(trace.statuses.strip("pl") and (assertion.groups or "" in trace.values) for trace in traces.values())


def _definition(assertion: Assertion, rule: Rule) -> dict[str, Any]:
    entity, scale = assertion.entity, rules.scale_of(assertion, rule)
    if assertion.groups:
        scale = {
            **_COUNT_OF_GROUPS,
            "grouping": {"by": list(map(str, assertion.groups.fields)), **_without_empty(scale)},
        }
    return {
        "id": assertion.id,
        "name": assertion.name,
        "table": str(entity.table) + ("" if entity.can_have_dmfs else f" ({entity.platform})"),
        "type": assertion.type,
        "rule": rules.describe_rule(assertion, rule),
        "warnRule": describe_warning(assertion),
        "sql": assertion.statement.text if isinstance(assertion, SqlAssertion) else None,
        "filter": assertion.filter.text if assertion.filter else None,
        "schedule": rules.describe_schedule(assertion),
        **scale,
        "warning": assertion.severity == "warn",
        "description": assertion.description,
        "owner": assertion.owner,
        "runbook": assertion.runbook,
        "tags": assertion.tags,
    }


def _health(assertion: Assertion, health: Health, traces: Mapping[str, Trace]) -> dict[str, Any]:
    warns = assertion.severity == "warn" and health.state in ("fail", "no_data")
    members: dict[str, Any] = {"state": "warn" if warns else health.state, "note": health.note}
    if latest := health.latest:
        if health.state == "fail" and only_warns(latest):
            members["state"] = "warn"
        members |= {
            "latest": _result(latest),
            "since": _since(latest, traces[latest.reader]) if latest.reader in traces else None,
            "downstream": latest.detail.get("downstream"),
        }
    return members


def _letter(result: Entry) -> str:
    return WARNED if only_warns(result) else result.status[0]


def _since(latest: Entry, trace: Trace) -> int | None:
    """Return the time from which the charted results have had the latest one's verdict."""
    first = len(trace.statuses.rstrip(_letter(latest)))
    return trace.times[first] // 10**6 if first < len(trace.times) else None


def _in_order(traces: Mapping[str, Trace], latest: Entry | None) -> list[tuple[str, Trace]]:
    """Order the readers' traces, since the page charts the first.

    That is the trace with the latest result, unless it has few points and a longer one ends in the same status.
    """

    def rank(reader: str) -> tuple[bool, bool, bool, int]:
        trace, is_latest = traces[reader], latest is not None and reader == latest.reader
        agrees = is_latest or (latest is not None and trace.statuses[-1] == _letter(latest))
        return not agrees, len(trace.times) < _FEW_POINTS, not is_latest, -trace.times[-1]

    return [(reader, traces[reader]) for reader in sorted(traces, key=rank)]


def _result(entry: Entry) -> dict[str, Any]:
    members = {
        "at": entry.at // 10**6,
        "reader": entry.reader,
        "status": "silent" if entry.source == page_queries.SILENCE else "warn" if only_warns(entry) else entry.status,
        "value": entry.value,
        "message": entry.detail.get("message"),
        "query": entry.detail.get("rows_query"),
        "partition": entry.detail.get("partition"),
    }
    return {name: value for name, value in members.items() if value is not None}


def _trace(reader: str, trace: Trace, failures: Sequence[Entry]) -> dict[str, Any]:
    reasons = {one.at: one.detail.get("message") for one in failures if one.reader == reader and one.value is None}
    messages = {index: reasons[at] for index, at in enumerate(trace.times) if at in reasons} if reasons else None
    return _without_empty({"reader": reader, **packed(trace), "messages": messages})
