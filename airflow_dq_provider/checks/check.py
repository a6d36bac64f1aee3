"""``check``: evaluates every assertion by query, and records and reports the results."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from airflow_dq_provider.adapters.change_sources import failure
from airflow_dq_provider.checks.deployed import FileOrigin
from airflow_dq_provider.checks.earlier_results import EarlierResults
from airflow_dq_provider.checks.entries import entries_of
from airflow_dq_provider.checks.groups.failing_rows import rows_of_groups
from airflow_dq_provider.checks.groups.judging import Judged, Measured, judge_groups
from airflow_dq_provider.checks.groups.periods import describe_latest
from airflow_dq_provider.checks.partition import Partition
from airflow_dq_provider.checks.plan import ScanPlan, far_sides
from airflow_dq_provider.checks.recording import record_results
from airflow_dq_provider.checks.reuse import Reuse
from airflow_dq_provider.checks.row_counts import RowCounts, no_rows_warnings
from airflow_dq_provider.checks.scans import Answer, TableScan
from airflow_dq_provider.checks.selection import Selection
from airflow_dq_provider.checks.shown_rows import with_rows
from airflow_dq_provider.freshness.columns import observation_of
from airflow_dq_provider.freshness.first_poll import bind_and_observe
from airflow_dq_provider.freshness.probes import freshness_among, reads_a_table
from airflow_dq_provider.freshness.sources import observe
from airflow_dq_provider.freshness.windows import judge_observation
from airflow_dq_provider.history.entries import Entry, Series
from airflow_dq_provider.metrics.binding import BoundAssertion
from airflow_dq_provider.metrics.date_limits import date_limit_warnings
from airflow_dq_provider.metrics.difference import difference
from airflow_dq_provider.metrics.failing_rows import failing_rows_query
from airflow_dq_provider.metrics.judge import Baseline, judge
from airflow_dq_provider.metrics.rule import rule_of
from airflow_dq_provider.metrics.schema import schema_verdict
from airflow_dq_provider.metrics.time_filters import periods_of
from airflow_dq_provider.model.assertion import (
    Assertion,
    ComparisonAssertion,
    SchemaAssertion,
)
from airflow_dq_provider.model.errors import (
    CancelledError,
    InvalidInputError,
    ServiceError,
    StatementError,
    raise_on_errors,
)
from airflow_dq_provider.model.freshness import FreshnessProbe
from airflow_dq_provider.model.platforms import PLATFORMS
from airflow_dq_provider.model.problems import Problem, warning
from airflow_dq_provider.model.progress import tracked
from airflow_dq_provider.model.project import Project
from airflow_dq_provider.model.result import Measurement, Result, Status, Verdict
from airflow_dq_provider.model.values import digest, to_micros, utc_now
from airflow_dq_provider.outcomes.outcome import Outcome, history_problems, mark_muted
from airflow_dq_provider.outcomes.services import Run, Services

_NO_HISTORY = "the history does not exist, so no assertion has a baseline. Check its place, or record a run."


@dataclass(frozen=True)
class CheckOptions:
    now: datetime | None = None
    partition: str | None = None
    record: bool = True
    show_rows: int = 0
    series: Mapping[str, Series] = field(default_factory=dict)
    """The series to record each assertion under, by id, when a staging table is checked in place of its target."""
    in_place_of_dmfs: Collection[str] = ()
    """The ids of assertions whose DMF gave no result in time. Their changes continue the DMF's series."""
    skip_unchanged: bool | None = None
    """For None, the command ``check`` fills in the project's setting."""
    origin: FileOrigin = FileOrigin.UNKNOWN


class Check:
    """Creating one looks up the tables' columns and writes the statements. No row is read before ``evaluate``."""

    def __init__(self, project: Project, services: Services, options: CheckOptions, run: Run) -> None:
        self._project, self._services, self._options, self._run = project, services, options, run
        self.now = options.now or utc_now()
        far = far_sides(project.assertions)
        self._partition = Partition(options.partition, [*project.assertions, *far])
        self._verdicts: dict[str, Verdict] = {}
        self._history, self._history_exists = services.history, True
        if self._history and (options.record or services.datahub):
            self._history.read_along("deployed")
        self._history_outage: ServiceError | None = None
        self._row_counts: dict[str, RowCounts] = {}
        raise_on_errors(history_problems(project.assertions, services))
        measurable = self._with_readable_history()
        self._bound = self._bind(measurable)
        freshness = {one.assertion.id: one for one in freshness_among(measurable, self._bound)}
        self._past = EarlierResults(
            self._history,
            run,
            self.now,
            self._partition.text,
            self._bound,
            freshness,
            options.series,
            options.in_place_of_dmfs,
        )
        self._plan = ScanPlan(measurable, self._bound, self._partition, services, self.now)
        skips = bool(options.skip_unchanged) and self._history is services.history  # Unless it has proved unreadable.
        self._reuse = Reuse(self._plan.scans, self._history, self._plan.select, enabled=skips)
        self._scans = self._reuse.scans

    def submit(self) -> dict[str, str]:
        """Start the statements that can run while the task is deferred. ``finish`` takes what this returns."""

        def start(scan: TableScan) -> tuple[str, str | None]:
            try:
                return digest(scan.statement.sql), scan.adapter.submit(scan.statement.sql)
            except StatementError:
                return "", None  # It runs again after the wait, which finds the assertion at fault.

        started = [pair for adapter, own in self._scans.items() for pair in adapter.map(start, filter(_can_wait, own))]
        return self._reuse.with_versions({key: query_id for key, query_id in started if query_id})

    def finish(self, submitted: Mapping[str, str] | None = None) -> Outcome:
        """Evaluate, record and report."""
        outcome, entries = self.evaluate(submitted)
        origin, record = self._options.origin, self._options.record
        return record_results(outcome, entries, self._run.reader, self._project, self._services, origin, record=record)

    def evaluate(self, submitted: Mapping[str, str] | None = None) -> tuple[Outcome, list[Entry]]:
        """Return the results, and the history entries that would record them."""
        assertions = self._project.assertions
        judged = self._judge_all(submitted or {})
        groups = {own: one.groups for own, one in judged.items()}
        at_given_time = self._options.now is not None
        backfilled = self._past.backfilled(assertions) if at_given_time else set()
        results = [replace(self._result(one), is_backfill=one.id in backfilled) for one in assertions]
        outcome = Outcome(results, list(dict.fromkeys((*self._project.warnings, *self._warnings()))))
        outcome.history_outage = self._history_outage or self._reuse.outage
        outcome.problems += [*self._reuse.problems, *(problem for one in judged.values() for problem in one.warnings)]
        outcome.problems += dict.fromkeys(self._partition.no_baseline_warnings(results, self._bound))
        if not self._history_exists:
            outcome.problems.append(warning(None, _NO_HISTORY))
        if self._options.show_rows:
            outcome.results = list(map(self._with_rows, results))
        entries = (
            entries_of(one, groups.get(one.assertion.id, ()), self._past, at_given_time=at_given_time)
            for one in results
        )
        return mark_muted(outcome, self._history, self.now), [entry for own in entries for entry in own]

    def _judge_all(self, submitted: Mapping[str, str]) -> dict[str, Judged]:
        """Give every assertion its verdict. Return what more is known of those with groups or periods, by id."""
        earlier, probes = self._past.earlier_values(self._project.assertions), self._past.probes()
        unscanned = {own: probe for own, probe in probes.items() if not probe.column}
        for own, observation in observe(unscanned, self._services, self.now, known=self._observed).items():
            self._verdicts[own] = self._partition.on_whole_table(judge_observation(probes[own], observation))
        columns = self._past.previous_columns()
        for own, bound in self._bound.items():
            if isinstance(bound.assertion, SchemaAssertion):
                platform = bound.dialect.platform
                self._verdicts[own] = schema_verdict(bound.assertion, bound.table, platform, columns.get(own))
            elif own in self._plan.errors:
                self._error(bound.assertion, self._plan.errors[own])
        answers, split = self._run_scans(submitted), {}
        for own, selections in self._plan.selections.items():
            assertion = self._bound[own].assertion
            values = {one: answer for one in selections if not isinstance(answer := answers[one], ServiceError)}
            if own in probes:
                self._verdicts[own] = self._judge_freshness(selections[0], answers[selections[0]], probes[own])
            elif failed := [answers[one] for one in selections if one not in values]:
                self._error(assertion, str(failed[0]))
            elif selections[0].split:
                split[own] = Measured.read(assertion, values)
            else:
                self._verdicts[own] = self._judge_number(assertion, values, earlier.get(own, ()))
        judged = judge_groups(split, self._past)
        self._verdicts |= {own: one.verdict for own, one in judged.items()}
        return judged

    def _with_readable_history(self) -> Sequence[Assertion]:
        """Return the assertions that can be judged. If history cannot be read, those that need it get that error."""
        assertions, history = self._project.assertions, self._services.history
        try:
            if history and any(assertion.needs_history for assertion in assertions):
                self._history_exists = history.require_readable(may_create=self._options.record)
        except CancelledError:
            raise
        except ServiceError as error:
            verdict = Verdict(Status.ERROR, f"it needs earlier results. {error}")
            self._verdicts |= {assertion.id: verdict for assertion in assertions if assertion.needs_history}
            self._history, self._history_outage = None, error if error.retryable else None
        return [assertion for assertion in assertions if assertion.id not in self._verdicts]

    def _bind(self, assertions: Sequence[Assertion]) -> dict[str, BoundAssertion]:
        """Return the assertions whose tables and columns fit, by id. Each of the others gets its error."""
        on_tables = list(filter(reads_a_table, [*assertions, *far_sides(assertions)]))
        for assertion in (a for a in on_tables if a.entity.platform not in PLATFORMS):
            self._error(assertion, f"{assertion.entity.platform} is not one of {', '.join(PLATFORMS)}")
        supported = (a for a in on_tables if a.entity.platform in PLATFORMS)
        bindings, self._observed = bind_and_observe(supported, self._services, self.now)
        if bindings.unreachable and {a.id for a in self._project.assertions} <= {a.id for a, _ in bindings.unreachable}:
            raise bindings.unreachable[0][1]
        self._verdicts |= {a.id: Verdict(Status.ERROR, str(error)) for a, error in bindings.unreachable}
        for assertion, problem in (*bindings.missing, *bindings.mistyped):
            self._verdicts[assertion.id] = Verdict(Status.ERROR, f"{problem.location}: {problem.message}")
        for assertion in assertions:
            if isinstance(assertion, ComparisonAssertion) and assertion.theirs.id in self._verdicts:
                self._verdicts.setdefault(assertion.id, self._verdicts[assertion.theirs.id])
        return {bound.assertion.id: bound for bound in bindings.bound if bound.assertion.id not in self._verdicts}

    def _error(self, assertion: Assertion, reason: str) -> None:
        self._verdicts[assertion.id] = judge(rule_of(assertion), Measurement(error=reason))

    def _run_scans(self, submitted: Mapping[str, str]) -> dict[Selection, Answer]:
        def run(scan: TableScan) -> dict[Selection, Answer]:
            return scan.run(submitted.get(digest(scan.statement.sql)) if submitted and _can_wait(scan) else None)

        answers = (
            part
            for adapter, scans in self._scans.items()
            for part in adapter.map(*tracked(f"Scanning tables in {adapter.title}", run, scans))
        )
        measured = {selection: answer for part in answers for selection, answer in part.items()}
        if self._options.record:
            self._reuse.remember(measured, submitted)
        return self._reuse.answers | measured

    def _judge_freshness(self, selection: Selection, answer: Answer, probe: FreshnessProbe) -> Verdict:
        now = to_micros(self.now)
        if isinstance(answer, ServiceError):
            return judge_observation(probe, failure(answer, now))
        values = [answer[aggregate] for aggregate in selection.aggregates]
        return judge_observation(probe, observation_of(probe, selection.bound.dialect, values, now))

    def _judge_number(
        self, assertion: Assertion, answers: Mapping[Selection, Mapping[str, Any]], earlier: Sequence[Baseline]
    ) -> Verdict:
        """``answers`` has one selection, or one for each side of a comparison."""
        measurement, *other = (one.measure.read(values) for one, values in answers.items() if one.measure)
        counts = [one.counters.read(values) for one, values in answers.items() if one.counters]
        rows = None
        if counts:
            self._row_counts[assertion.id] = max(counts, key=lambda count: count.considered)
            # A volume's value is that count itself.
            rows = counts[0].considered if (assertion.fields or assertion.type == "row") and not other else None
        if other and isinstance(assertion, ComparisonAssertion):
            measurement = difference(measurement, other[0], percentage=assertion.percentage)
        rule = rule_of(assertion)
        verdicts = [judge(rule, measurement, past, rows) for past in earlier] or [judge(rule, measurement, None, rows)]
        verdict = max(verdicts, key=lambda one: (one.status is Status.FAIL, not one.only_warns))
        return verdict if self._is_narrowed(assertion.id) else self._partition.on_whole_table(verdict)

    def _is_narrowed(self, assertion_id: str) -> bool:
        """Whether a partition applies to an assertion."""
        return any(not one.whole_table for one in self._plan.selections.get(assertion_id, ()))

    def _warnings(self) -> Iterator[Problem]:
        """Yield the warnings that only the tables could give."""
        for bound in self._bound.values():
            yield from (warning(None, note) for note in bound.table.warnings)
            yield from date_limit_warnings(bound.assertion, bound.table.columns.items())
        yield from self._partition.warnings(bound for own, bound in self._bound.items() if self._is_narrowed(own))
        counts = ((a, self._row_counts[a.id]) for a in self._project.assertions if a.id in self._row_counts)
        yield from no_rows_warnings(counts, self._partition.text)

    def _result(self, assertion: Assertion) -> Result:
        bound, verdict = self._bound.get(assertion.id), self._verdicts[assertion.id]
        if bound and bound.time_column and assertion.per and verdict.status is not Status.ERROR:
            period = describe_latest(periods_of(assertion, bound.time_column), self.now)
            verdict = replace(verdict, message=f"{period}, {verdict.message}")
        selections = self._plan.selections.get(assertion.id, ())
        reused = bool(selections) and all(one in self._reuse.answers for one in selections)
        table = bound.table.name if bound else None
        result = Result(assertion, verdict, self.now, None, self._partition.text, table, reused=reused)
        if bound and result.is_failure:
            with suppress(InvalidInputError):  # The partition does not fit, which the verdict says.
                return replace(result, rows_query=self._rows_query(bound, verdict))
        return result

    def _rows_query(self, bound: BoundAssertion, verdict: Verdict) -> str:
        predicate = self._partition.predicate(bound)
        partition, bound = (
            predicate if self._is_narrowed(bound.assertion.id) else None,
            self._partition.on_their_side(bound),
        )
        if verdict.groups:
            return rows_of_groups(bound, self.now, partition, [group.key for group in verdict.groups])
        return failing_rows_query(bound, self.now, partition)

    def _with_rows(self, result: Result) -> Result:
        assertion = result.assertion
        if result.status is not Status.FAIL or not result.failing_rows_query or isinstance(assertion, SchemaAssertion):
            return result
        adapter = self._services.adapter(assertion.entity)
        return with_rows(result, self._bound[assertion.id], adapter, self._options.show_rows)


def _can_wait(scan: TableScan) -> bool:
    """The trigger watches queries in one account, that of the DMFs."""
    return scan.selections[0].bound.assertion.entity.can_have_dmfs
