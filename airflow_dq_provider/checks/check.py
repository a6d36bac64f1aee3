"""``check``: evaluates every assertion by query, and records and reports the results."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from decimal import Decimal
from typing import Any

from airflow_dq_provider.adapters.base import Adapter
from airflow_dq_provider.adapters.change_sources import failure
from airflow_dq_provider.checks.dmf_calls import NotCallableError
from airflow_dq_provider.checks.partition import Partition
from airflow_dq_provider.checks.row_counts import RowCounts, no_rows_warnings
from airflow_dq_provider.checks.scans import Answer, TableScan
from airflow_dq_provider.checks.statements import Scan, Selection, in_batches, selection_for
from airflow_dq_provider.freshness.columns import observation_of
from airflow_dq_provider.freshness.probes import freshness_among, probes_at, reads_a_table
from airflow_dq_provider.freshness.sources import observe
from airflow_dq_provider.freshness.windows import judge_observation
from airflow_dq_provider.history.entries import Entry, Series
from airflow_dq_provider.metrics.binding import BoundAssertion, sharing_sources
from airflow_dq_provider.metrics.catalog import COPIES
from airflow_dq_provider.metrics.date_limits import date_limit_warnings
from airflow_dq_provider.metrics.failing_rows import failing_rows_query
from airflow_dq_provider.metrics.judge import Baseline, judge, rule_of
from airflow_dq_provider.metrics.schema import differences
from airflow_dq_provider.model.assertion import Assertion, FreshnessAssertion, NumberAssertion, SchemaAssertion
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
from airflow_dq_provider.model.project import Project
from airflow_dq_provider.model.result import Measurement, Result, Status, Verdict
from airflow_dq_provider.model.values import digest, to_micros, utc_now
from airflow_dq_provider.outcomes import baselines, format1
from airflow_dq_provider.outcomes.outcome import Outcome, history_problems, record_and_report
from airflow_dq_provider.outcomes.records import DMF_READER, series_of, to_entry
from airflow_dq_provider.outcomes.services import Run, Services

_NO_HISTORY = "the history does not exist, so no assertion has a baseline. Check its place, or record a run."
_OWN_PAST = (
    "each partition is compared only with its own past, so on a new one an assertion that needs a memory is 'learning' "
    "and blocks nothing. Check those without a partition."
)


@dataclass(frozen=True)
class CheckOptions:
    now: datetime | None = None
    partition: str | None = None
    record: bool = True
    show_rows: int = 0
    series: Mapping[str, Series] = field(default_factory=dict)
    """By assertion id, where the checked table is a stand-in whose name differs from run to run."""
    in_place_of_dmfs: Collection[str] = ()
    """The ids of assertions whose DMF gave no result in time. Their changes continue the DMF's series."""


class Check:
    """Creating one looks up the tables' columns and writes the statements. No row is read before ``evaluate``."""

    def __init__(self, project: Project, services: Services, options: CheckOptions, run: Run) -> None:
        self._project, self._services, self._options, self._run = project, services, options, run
        self.now = options.now or utc_now()
        self._partition = Partition(options.partition, project.assertions)
        self._verdicts: dict[str, Verdict] = {}
        self._history, self._history_exists = services.history, True
        self._history_outage: ServiceError | None = None
        self._row_counts: dict[str, RowCounts] = {}
        self._narrowed: set[str] = set()
        """The ids of the assertions that a partition applies to."""
        raise_on_errors(history_problems(project.assertions, services))
        measurable = self._with_readable_history()
        self._bound = self._bind(measurable)
        self._freshness = {one.assertion.id: one for one in freshness_among(measurable, self._bound)}
        self._scans = self._plan_scans()

    def submit(self) -> dict[str, str]:
        """Start the statements that can run while the task is deferred. ``finish`` takes what this returns."""

        def start(scan: TableScan) -> tuple[str, str | None]:
            try:
                return digest(scan.statement.sql), scan.adapter.submit(scan.statement.sql)
            except StatementError:
                return "", None  # It runs again after the wait, which finds the assertion at fault.

        started = [pair for adapter, own in self._scans.items() for pair in adapter.map(start, filter(_can_wait, own))]
        return {key: query_id for key, query_id in started if query_id}

    def finish(self, submitted: Mapping[str, str] | None = None) -> Outcome:
        """Evaluate, record and report."""
        outcome, entries = self.evaluate(submitted)
        recording = self._services if self._options.record else replace(self._services, history=None)
        return record_and_report(outcome, entries, self._run.reader, self._project, recording)

    def evaluate(self, submitted: Mapping[str, str] | None = None) -> tuple[Outcome, list[Entry]]:
        """Return the results, and the history entries that would record them."""
        assertions, services, reader = self._project.assertions, self._services, self._run.reader
        series = {a.id: self._options.series.get(a.id) or self._series(a, self._reader_of(a)) for a in assertions}
        earlier = self._baselines(series)
        whole_table = self._partition.text is None
        probes = probes_at(
            self.now, list(self._freshness.values()), series, self._history, self._run, whole_table=whole_table
        )
        unscanned = {own: probe for own, probe in probes.items() if not probe.column}
        for own, observation in observe(unscanned, services, self.now).items():
            self._verdicts[own] = self._partition.on_whole_table(judge_observation(probes[own], observation))
        for selection, answer in self._run_scans(submitted or {}).items():
            own = selection.bound.assertion.id
            self._verdicts[own] = self._judge(selection, answer, earlier.get(own, ()), probes.get(own))
        results = list(map(self._result, assertions))
        outcome = Outcome(results, list(dict.fromkeys((*self._project.warnings, *self._warnings()))))
        outcome.history_outage = self._history_outage
        if not whole_table and any(result.status is Status.LEARNING for result in results):
            outcome.problems.append(warning(None, _OWN_PAST))
        if not self._history_exists:
            outcome.problems.append(warning(None, _NO_HISTORY))
        if self._options.show_rows:
            outcome.results = list(map(self._with_rows, results))
        return outcome, [to_entry(result, reader, series[result.assertion.id].key, self._run.id) for result in results]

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
        on_tables = list(filter(reads_a_table, assertions))
        for assertion in (a for a in on_tables if a.entity.platform not in PLATFORMS):
            self._error(assertion, f"{assertion.entity.platform} is not one of {', '.join(PLATFORMS)}")
        bindings = self._services.bind(a for a in on_tables if a.entity.platform in PLATFORMS)
        if bindings.unreachable and len(bindings.unreachable) == len(self._project.assertions):
            raise bindings.unreachable[0][1]
        self._verdicts |= {a.id: Verdict(Status.ERROR, str(error)) for a, error in bindings.unreachable}
        for assertion, problem in (*bindings.missing, *bindings.mistyped):
            self._verdicts[assertion.id] = Verdict(Status.ERROR, f"{problem.location}: {problem.message}")
        return {bound.assertion.id: bound for bound in bindings.bound}

    def _error(self, assertion: Assertion, reason: str) -> None:
        self._verdicts[assertion.id] = judge(rule_of(assertion), Measurement(error=reason))

    def _plan_scans(self) -> dict[Adapter, list[TableScan]]:
        by_table: dict[tuple[Adapter, Scan], list[Selection]] = defaultdict(list)
        for bound in sharing_sources(self._bound.values()):
            assertion = bound.assertion
            if isinstance(assertion, SchemaAssertion):
                self._verdicts[assertion.id] = _schema_verdict(assertion, bound)
            elif assertion.fields or not isinstance(assertion, FreshnessAssertion):
                try:
                    selection = selection_for(bound, self.now, self._partition.predicate(bound))
                except NotCallableError as error:
                    self._error(assertion, str(error))
                except InvalidInputError as error:
                    self._error(assertion, f"the partition does not fit: {error.problems[0].message}")
                else:
                    if not selection.whole_table:
                        self._narrowed.add(assertion.id)
                    by_table[self._services.adapter(assertion.entity), Scan(bound.dialect.table(bound.table))].append(
                        selection
                    )
        scans: dict[Adapter, list[TableScan]] = defaultdict(list)
        for (adapter, table), selections in by_table.items():
            predicates = {predicate for one in selections if (predicate := self._partition.predicate(one.bound))}
            scans[adapter] += [
                TableScan(adapter, batch, table._replace(predicates=tuple(predicates)))
                for batch in in_batches(selections)
            ]
        return scans

    def _run_scans(self, submitted: Mapping[str, str]) -> dict[Selection, Answer]:
        def run(scan: TableScan) -> dict[Selection, Answer]:
            return scan.run(submitted.get(digest(scan.statement.sql)) if submitted and _can_wait(scan) else None)

        answers = (part for adapter, scans in self._scans.items() for part in adapter.map(run, scans))
        return {selection: answer for part in answers for selection, answer in part.items()}

    def _judge(
        self, selection: Selection, answer: Answer, earlier: Sequence[Baseline], probe: FreshnessProbe | None
    ) -> Verdict:
        bound, now = selection.bound, to_micros(self.now)
        if probe:
            if isinstance(answer, ServiceError):
                return judge_observation(probe, failure(answer, now))
            top, ahead = (answer[aggregate] for aggregate in selection.aggregates)
            return judge_observation(probe, observation_of(probe, bound.dialect, top, ahead, now))
        assert selection.measure
        if isinstance(answer, ServiceError):
            return judge(rule_of(bound.assertion), Measurement(error=str(answer)))
        rows = None
        if selection.counters:
            counts = self._row_counts[bound.assertion.id] = selection.counters.read(answer)
            rows = counts.considered if bound.columns else None  # A volume's value is that count itself.
        rule, measurement = rule_of(bound.assertion), selection.measure.read(answer)
        verdicts = [judge(rule, measurement, past, rows) for past in earlier] or [judge(rule, measurement, None, rows)]
        verdict = next((one for one in verdicts if one.status is Status.FAIL), verdicts[0])
        return self._partition.on_whole_table(verdict) if selection.whole_table else verdict

    def _reader_of(self, assertion: Assertion) -> str:
        """Return whose series an assertion's result joins."""
        is_change = isinstance(assertion, NumberAssertion) and assertion.change
        return DMF_READER if is_change and assertion.id in self._options.in_place_of_dmfs else self._run.reader

    def _series(self, assertion: Assertion, reader: str) -> Series:
        if assertion.id in self._freshness:
            return self._freshness[assertion.id].series(reader, self._partition.text)
        bound = self._bound.get(assertion.id)
        former = format1.bound_fingerprint(bound) if bound and assertion.needs_history else ""
        return series_of(assertion, reader, self._partition.text, former)

    def _baselines(self, series: Mapping[str, Series]) -> dict[str, list[Baseline]]:
        """A query in place of a DMF must also pass against its reader's own baseline, if that is the newer one."""
        history, now = self._history, to_micros(self.now)
        remembering = [a for a in self._project.assertions if isinstance(a, NumberAssertion) and a.needs_history]
        if not history or not remembering:
            return {}
        of_dmfs = {a.id: self._series(a, DMF_READER) for a in remembering if self._partition.text is None}
        found = baselines.for_query(history, remembering, series, of_dmfs, now, self._run.id)
        pasts = {a.id: [found[a.id]] for a in remembering}
        if standing_in := [a for a in remembering if self._reader_of(a) != self._run.reader]:
            own_series = {a.id: self._series(a, self._run.reader) for a in standing_in}
            for key, own in baselines.for_query(history, standing_in, own_series, {}, now, self._run.id).items():
                if max(own, default=0) > max(found[key], default=0):
                    pasts[key] = [past for past in (found[key], own) if past]
        # With --now, an earlier run may bear the very same time. It is still the previous one, but not learned from.
        return {a.id: [Baseline(past, now + (not a.learned)) for past in pasts[a.id]] for a in remembering}

    def _warnings(self) -> Iterator[Problem]:
        """Yield the warnings that only the tables could give."""
        for bound in self._bound.values():
            yield from (warning(None, note) for note in bound.table.warnings)
            yield from date_limit_warnings(bound.assertion, bound.table.columns.items())
        yield from self._partition.warnings(bound for own, bound in self._bound.items() if own in self._narrowed)
        counts = ((a, self._row_counts[a.id]) for a in self._project.assertions if a.id in self._row_counts)
        yield from no_rows_warnings(counts, self._partition.text)

    def _result(self, assertion: Assertion) -> Result:
        bound = self._bound.get(assertion.id)
        result = Result(
            assertion,
            self._verdicts[assertion.id],
            self.now,
            None,
            self._partition.text,
            bound.table.name if bound else None,
        )
        if bound and result.is_failure:
            with suppress(InvalidInputError):  # The partition does not fit, which the verdict says.
                predicate = self._partition.predicate(bound)
                partition = predicate if assertion.id in self._narrowed else None
                return replace(result, rows_query=failing_rows_query(bound, self.now, partition))
        return result

    def _with_rows(self, result: Result) -> Result:
        assertion = result.assertion
        if result.status is not Status.FAIL or not result.rows_query or isinstance(assertion, SchemaAssertion):
            return result
        bound, query = self._bound[assertion.id], result.rows_query
        if bound.statement:  # It may have a LIMIT of its own.
            query = "SELECT * FROM " + bound.dialect.subquery(f"\n{query}\n")
        try:
            rows = self._services.adapter(assertion.entity).query(
                f"{query} LIMIT {int(self._options.show_rows)}", exact_names=True
            )
            ours = {COPIES, COPIES.lower()} - bound.table.columns.keys()
            shown = [{name: _showable(value) for name, value in row.items() if name not in ours} for row in rows]
            return replace(result, rows=shown)
        except ServiceError as error:
            message = f"{result.verdict.message}; its rows could not be read: {error}"
            return replace(result, verdict=replace(result.verdict, message=message))


def _can_wait(scan: TableScan) -> bool:
    """The trigger watches queries in one account, that of the DMFs."""
    return scan.selections[0].bound.assertion.entity.can_have_dmfs


def _schema_verdict(assertion: SchemaAssertion, bound: BoundAssertion) -> Verdict:
    columns, found = differences(assertion, bound.table, bound.dialect.platform.fold)
    verdict = judge(rule_of(assertion), Measurement(Decimal(len(found))))
    return replace(verdict, message="; ".join([verdict.message, *found]), columns=columns)


def _showable(value: Any) -> Any:
    """JSON has no bytes, NaN or infinity."""
    if isinstance(value, (bytes, bytearray, memoryview)):
        return f"0x{value.hex()}"
    if isinstance(value, list):
        return list(map(_showable, value))
    if isinstance(value, dict):
        return {key: _showable(member) for key, member in value.items()}
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value
