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
from airflow_dq_provider.history.page_queries import Shown, Trace
from airflow_dq_provider.history.store import History
from airflow_dq_provider.metrics.rule import Rule, rule_of
from airflow_dq_provider.metrics.wording import describe_warning
from airflow_dq_provider.model import urls
from airflow_dq_provider.model.assertion import Assertion, SqlAssertion
from airflow_dq_provider.model.platforms import PLATFORMS
from airflow_dq_provider.model.project import Project
from airflow_dq_provider.model.values import to_micros
from airflow_dq_provider.outcomes.mutes import Mutes
from airflow_dq_provider.report import rules
from airflow_dq_provider.report.decisions import describe_mutes, latest_acceptances
from airflow_dq_provider.report.failures import Failures, describe_result, without_passwords
from airflow_dq_provider.report.groups import failing_groups
from airflow_dq_provider.report.health import Health, HealthAssessor, latest_by_reader, letter_of
from airflow_dq_provider.report.partitions import Partitions, read_partitions
from airflow_dq_provider.report.states import row_state
from airflow_dq_provider.report.traces import packed
from airflow_dq_provider.spec.placement import place

_POINTS_A_PAGE, _FEWEST_POINTS, _MOST_POINTS = 450_000, 30, 720
_RECENT = 24
_FEW_POINTS = 4
_FAILURES = 30
_FAILED_PARTITIONS = 100
"""How many of an assertion's failed partitions are listed. All of them count for its state."""
_COUNT_OF_GROUPS = {"unit": "groups", "upper": "0"}
_NO_PARTITIONS = Partitions()


def page_content(project: Project, history: History, now: datetime, days: int) -> dict[str, Any]:
    # A result that is dated ahead, by check --now, must not count as the latest until that day comes.
    since, until = to_micros(now - timedelta(days=days)), to_micros(now + RESULT_DELAY)
    points = min(max(_POINTS_A_PAGE // max(len(project.selected), 1), _FEWEST_POINTS), _MOST_POINTS)
    rows = _Rows(project, history, now, Shown(since, until, days * 86400 * 10**6 // points, _RECENT))
    return {
        "project": project.settings.project,
        "env": project.settings.env,
        "now": to_micros(now) // 10**6,
        "days": days,
        "assertions": rows.describe(),
        "partitionNames": list(rows.partition_numbers),
        "unselected": len(project.loaded) - len(project.selected),
    }


class _Rows:
    """Reads what history has on the selected assertions, and describes each one's row."""

    def __init__(self, project: Project, history: History, now: datetime, shown: Shown) -> None:
        self._assertions, self._history, self._shown = project.selected, history, shown
        self._assessor = HealthAssessor(place(project.loaded, project.settings.style), now)
        ids = [assertion.id for assertion in project.selected]
        latest = page_queries.latest_results(history, ids, until=shown.until)
        self._latest = _by_assertion(latest)
        self._partitions = read_partitions(history, ids, shown)
        self._traces = page_queries.traces(history, ids, shown)
        detailed = [one.id for one in project.selected if _needs_failures(one, self._traces.get(one.id, {}))]
        self._past_failures = _by_assertion(page_queries.latest_failures(history, detailed, shown, _FAILURES))
        history.load("mute", "accepted", "explanation")
        self._failures = Failures(history, latest, self._traces, self._partitions, shown.until)
        self._mutes = Mutes(history, now)
        self.partition_numbers: dict[str, int] = {}
        """Assertions share their partitions, so the page holds each name once, and charts hold its number."""

    def describe(self) -> list[dict[str, Any]]:
        mutes, accepted = describe_mutes(self._mutes.all), latest_acceptances(self._history, self._shown.since)
        rows, grouped = {}, []
        for assertion in self._assertions:
            members, result = self._row(assertion)
            decisions = {"mutes": mutes.get(assertion.id), "accepted": accepted.get(assertion.id)}
            rows[assertion.id] = _without_empty(members | decisions)
            if assertion.groups and result:
                grouped.append(result)
        for assertion_id, groups in failing_groups(self._history, grouped, self._past_failures, self._shown).items():
            rows[assertion_id]["groups"] = groups
        return list(rows.values())

    def _row(self, assertion: Assertion) -> tuple[dict[str, Any], Entry | None]:
        """Return the row's members, and the result that its state comes from."""
        rule, partitions = rule_of(assertion), self._partitions.get(assertion.id, _NO_PARTITIONS)
        entries = latest_by_reader(self._latest[assertion.id])
        health = self._health(assertion, rule, entries, partitions)
        failed = partitions.failed_besides(health.latest)
        state, result, unmuted = row_state(assertion, health, failed, self._mutes)
        failed.sort(key=lambda one: bool(self._mutes.covering(assertion.id, one.partition)))
        members = {
            **_definition(assertion, rule),
            "state": state,
            "unmuted": unmuted and {"state": unmuted[0], "at": unmuted[1]},
            "note": without_passwords(health.note),
            "latest": result and self._failures.describe(result),
            "downstream": result and result.detail.get("downstream"),
            "readers": [describe_result(one) for one in entries if len(entries) > 1 or result is not health.latest],
            "failedPartitions": list(map(self._failures.describe, failed[:_FAILED_PARTITIONS])),
            "unlistedPartitions": len(failed[_FAILED_PARTITIONS:]),
            "traces": self._charts(assertion, result, partitions),
        }
        return members, result

    def _health(self, assertion: Assertion, rule: Rule, entries: Sequence[Entry], partitions: Partitions) -> Health:
        """An assertion that is only ever checked by partition has the health of its latest one."""
        times = sorted(chain.from_iterable(trace.times for trace in self._traces.get(assertion.id, {}).values()))
        health = self._assessor.assess(assertion, rule, entries, times)
        if health.state != "unchecked" or partitions.latest is None:
            return health
        times = sorted(point.at for point in partitions.points.values())
        return self._assessor.assess(assertion, rule, [partitions.latest], times)

    def _charts(self, assertion: Assertion, result: Entry | None, partitions: Partitions) -> list[dict[str, Any]]:
        by_reader = _in_order(self._traces.get(assertion.id, {}), result)
        charts = [_trace(*one, self._past_failures[assertion.id]) for one in by_reader]
        if partitions.points:
            names, trace = partitions.trace()
            numbers = (self.partition_numbers.setdefault(name, len(self.partition_numbers)) for name in names)
            chart = {"reader": "partitions", "partitions": ",".join(map(str, numbers)), **packed(trace)}
            charts.insert(0 if assertion.per or (result and result.partition) else len(charts), chart)
        return charts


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
        "table": str(entity.table),
        "platform": PLATFORMS[entity.platform].title if entity.platform in PLATFORMS else entity.platform,
        "conn": entity.conn and urls.shown(entity.conn),
        "type": assertion.type,
        "rule": rules.describe_rule(assertion, rule),
        "warnRule": describe_warning(assertion),
        "sql": assertion.statement.text if isinstance(assertion, SqlAssertion) else None,
        "filter": assertion.filter.text if assertion.filter else None,
        "schedule": rules.describe_schedule(assertion),
        **scale,
        "warning": assertion.severity == "warn",
        "description": without_passwords(assertion.description),
        "owner": assertion.owner,
        "runbook": without_passwords(assertion.runbook),
        "tags": assertion.tags,
    }


def _in_order(traces: Mapping[str, Trace], latest: Entry | None) -> list[tuple[str, Trace]]:
    """Order the readers' traces, since the page charts the first.

    That is the trace with the latest result, unless it has few points and a longer one ends in the same status.
    """

    def rank(reader: str) -> tuple[bool, bool, bool, int]:
        trace, is_latest = traces[reader], latest is not None and reader == latest.reader
        agrees = is_latest or (latest is not None and trace.statuses[-1] == letter_of(latest))
        return not agrees, len(trace.times) < _FEW_POINTS, not is_latest, -trace.times[-1]

    return [(reader, traces[reader]) for reader in sorted(traces, key=rank)]


def _trace(reader: str, trace: Trace, failures: Sequence[Entry]) -> dict[str, Any]:
    unmeasured = (one for one in failures if one.reader == reader and one.value is None)
    reasons = {one.at: without_passwords(one.detail.get("message")) for one in unmeasured}
    messages = {index: reasons[at] for index, at in enumerate(trace.times) if at in reasons} if reasons else None
    return _without_empty({"reader": reader, **packed(trace), "messages": messages})
