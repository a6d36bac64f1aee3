"""All that the page shows, as JSON. Times are epoch seconds, and numbers are text, so that they stay exact."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime, timedelta
from itertools import chain
from typing import Any

from airflow_dq_provider.dmf.results.results_query import RESULT_DELAY
from airflow_dq_provider.history import page_queries
from airflow_dq_provider.history.entries import Entry
from airflow_dq_provider.history.page_queries import Shown
from airflow_dq_provider.history.spans import table_spans
from airflow_dq_provider.history.store import History
from airflow_dq_provider.metrics.rule import rule_of
from airflow_dq_provider.model.assertion import Assertion
from airflow_dq_provider.model.project import Project
from airflow_dq_provider.model.values import to_micros
from airflow_dq_provider.outcomes.mutes import Mutes
from airflow_dq_provider.report.charts import Charts, needs_failures
from airflow_dq_provider.report.decisions import describe_mutes, latest_acceptances
from airflow_dq_provider.report.definitions import describe_definition
from airflow_dq_provider.report.failures import Failures
from airflow_dq_provider.report.groups import failing_groups
from airflow_dq_provider.report.health import HealthAssessor, latest_by_reader
from airflow_dq_provider.report.partitions import Partitions, read_partitions
from airflow_dq_provider.report.results import describe_result, without_empty, without_passwords
from airflow_dq_provider.report.states import row_state
from airflow_dq_provider.spec.placement import place

_POINTS_A_PAGE, _FEWEST_POINTS, _MOST_POINTS = 450_000, 30, 720
"""Chart points are shared out among the assertions, and each gets between the fewest and the most."""
_RECENT = 24
"""How many of a chart's latest results are never thinned."""
_FAILURES = 30
"""How many of an assertion's past failures are read in full."""
_FAILED_PARTITIONS = 100
"""How many of an assertion's failed partitions are listed. All of them count for its state."""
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
        "partitionNames": list(rows.charts.partition_numbers),
        "unselected": len(project.loaded) - len(project.selected),
    }


class _Rows:
    """Reads what history has on the selected assertions, and describes each one's row."""

    def __init__(self, project: Project, history: History, now: datetime, shown: Shown) -> None:
        self._assertions, self._history, self._shown = project.selected, history, shown
        self._assessor = HealthAssessor(place(project.loaded, project.settings.style), now)
        ids = [assertion.id for assertion in project.selected]
        spans = table_spans(history.access, ids)
        latest = page_queries.latest_results(history, spans, until=shown.until)
        self._latest = _by_assertion(latest)
        self._partitions = read_partitions(history, project.selected, shown)
        unseen = [own for own in ids if own not in self._latest and own not in self._partitions]
        for result in page_queries.last_partition_results(history, unseen, until=shown.until):
            self._partitions[result.assertion_id] = Partitions(latest=result)
        self._traces = page_queries.traces(history, spans, shown)
        wanted = {one.id for one in project.selected if needs_failures(one, self._traces.get(one.id, {}))}
        detailed = (span for span in spans if span.assertion_id in wanted)
        self._past_failures = _by_assertion(page_queries.latest_failures(history, detailed, shown, _FAILURES))
        history.load("mute", "accepted", "explanation")
        self._failures = Failures(history, spans, latest, self._traces, self._partitions, shown.until)
        self._mutes = Mutes(history, now)
        self.charts = Charts(self._traces, self._past_failures)

    def describe(self) -> list[dict[str, Any]]:
        mutes, accepted = describe_mutes(self._mutes.all), latest_acceptances(self._history, self._shown.since)
        rows, grouped = {}, []
        for assertion in self._assertions:
            members, result = self._row(assertion)
            decisions = {"mutes": mutes.get(assertion.id), "accepted": accepted.get(assertion.id)}
            rows[assertion.id] = without_empty(members | decisions)
            if assertion.groups and result:
                grouped.append(result)
        for assertion_id, groups in failing_groups(self._history, grouped, self._past_failures, self._shown).items():
            rows[assertion_id]["groups"] = groups
        return list(rows.values())

    def _row(self, assertion: Assertion) -> tuple[dict[str, Any], Entry | None]:
        """Return the row's members, and the result that its state comes from."""
        rule, partitions = rule_of(assertion), self._partitions.get(assertion.id, _NO_PARTITIONS)
        entries = latest_by_reader(self._latest[assertion.id])
        times = sorted(chain.from_iterable(trace.times for trace in self._traces.get(assertion.id, {}).values()))
        health = self._assessor.assess(assertion, rule, entries, times)
        if partitions.latest and health.yields_to(partitions.latest):
            times = sorted(point.at for point in partitions.points.values())
            health = self._assessor.assess(assertion, rule, [partitions.latest], times)
        failed = partitions.failed_besides(health.latest)
        state, result, unmuted = row_state(assertion, health, failed, self._mutes)
        failed.sort(key=lambda one: bool(self._mutes.covering(assertion.id, one.partition)))
        members = {
            **describe_definition(assertion, rule),
            "state": state,
            "unmuted": unmuted and {"state": unmuted[0], "at": unmuted[1]},
            "note": without_passwords(health.note),
            "latest": result and self._failures.describe(result),
            "downstream": result and result.detail.get("downstream"),
            "readers": [describe_result(one) for one in entries if len(entries) > 1 or result is not health.latest],
            "failedPartitions": list(map(self._failures.describe, failed[:_FAILED_PARTITIONS])),
            "unlistedPartitions": len(failed[_FAILED_PARTITIONS:]),
            "traces": self.charts.describe(assertion, result, partitions),
        }
        return members, result


def _by_assertion(entries: Iterable[Entry]) -> dict[str, list[Entry]]:
    grouped = defaultdict(list)
    for entry in entries:
        grouped[entry.assertion_id].append(entry)
    return grouped
