"""``check``: evaluates every assertion by query, and records and reports the results."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from decimal import Decimal
from typing import Any

from airflow_dq_provider.adapters.snowflake.adapter import Row
from airflow_dq_provider.adapters.snowflake.catalog import SnowflakeCatalog
from airflow_dq_provider.checks.partitions import in_partition, read_partition
from airflow_dq_provider.checks.statements import NotCallableError, Probe, probe, statement
from airflow_dq_provider.freshness.columns import seen_in
from airflow_dq_provider.freshness.probes import Resolved, catalog_for, resolve, watch_of, with_windows
from airflow_dq_provider.freshness.sources import observe
from airflow_dq_provider.freshness.windows import judge_observation
from airflow_dq_provider.history.entries import Entry
from airflow_dq_provider.metrics.binding import BoundAssertion, bind_all, bind_filter
from airflow_dq_provider.metrics.judge import Baseline, judge, judge_stored, rule_of
from airflow_dq_provider.metrics.measure import fingerprint, rows_query
from airflow_dq_provider.metrics.schema import differences
from airflow_dq_provider.metrics.scope import filtered
from airflow_dq_provider.model.assertion import Assertion
from airflow_dq_provider.model.batches import STATEMENT_BYTES, batches
from airflow_dq_provider.model.errors import InvalidInputError, ServiceError, StatementError, raise_on_errors
from airflow_dq_provider.model.names import ObjectName
from airflow_dq_provider.model.problems import warning
from airflow_dq_provider.model.project import Project
from airflow_dq_provider.model.result import Measurement, Result, Status, Verdict
from airflow_dq_provider.model.values import digest, to_micros, utc_now
from airflow_dq_provider.outcomes import baselines
from airflow_dq_provider.outcomes.outcome import Outcome, history_problems, record_and_report
from airflow_dq_provider.outcomes.records import DMF_READER, series_of, to_entry
from airflow_dq_provider.outcomes.services import Run, Services

_PROBES_A_STATEMENT = 1000
_OWN_PAST = (
    "each partition is compared only with its own past, so on a new one an assertion that needs a memory is 'learning' "
    "and blocks nothing. Check those without a partition."
)
_Answer = list[Any] | str
"""A probe's values, or why it has none."""


@dataclass(frozen=True)
class CheckOptions:
    now: datetime | None = None
    partition: str | None = None
    record: bool = True
    show_rows: int = 0
    fingerprints: Mapping[str, str] = field(default_factory=dict)
    """What each assertion measures, by id, where the table's name differs from run to run and so cannot say."""


@dataclass(frozen=True)
class _Query:
    probes: Sequence[Probe]
    partition: str | None

    @property
    def sql(self) -> str:
        return statement(self.probes, self.partition)


class Check:
    """Creating one reads the tables' columns and refuses what cannot work. No row is read before ``finish``."""

    def __init__(self, project: Project, services: Services, options: CheckOptions, run: Run) -> None:
        self._project, self._services, self._options, self._run = project, services, options, run
        self.now = options.now or utc_now()
        self._assertions = {assertion.id: assertion for assertion in project.assertions}
        self._partition = read_partition(options.partition, project.assertions)
        self._verdicts: dict[str, Verdict] = {}
        self._predicates: dict[ObjectName, str] = {}
        raise_on_errors(history_problems(project.assertions, services))
        scanned = [a for a in project.assertions if a.entity.platform == "snowflake" and (a.fields or not a.freshness)]
        catalog = catalog_for(project.assertions, services)
        bindings = bind_all(scanned, catalog)
        raise_on_errors([*project.warnings, *(problem for _, problem in bindings.mistyped)])
        for assertion, problem in bindings.missing:
            self._verdicts[assertion.id] = Verdict(Status.ERROR, f"{problem.location}: {problem.message}")
        self._bound = {bound.assertion.id: bound for bound in bindings.bound}
        self._watches = {own: watch_of(bound) for own, bound in self._bound.items() if bound.assertion.freshness}
        self._resolve_unscanned(catalog)
        self._queries = self._plan_queries()

    def submit(self) -> dict[str, str]:
        """Start the statements without waiting. ``finish`` takes what this returns, in this process or another."""
        warehouse = self._services.warehouse

        def start(sql: str) -> tuple[str, str]:
            try:
                return digest(sql), warehouse.submit(sql)
            except StatementError:
                return digest(sql), ""  # finish() runs it again, and finds the assertion at fault.

        return {key: query_id for key, query_id in warehouse.map(start, [q.sql for q in self._queries]) if query_id}

    def finish(self, submitted: Mapping[str, str] | None = None) -> Outcome:
        outcome, entries = self.evaluate(submitted)
        recording = self._services if self._options.record else replace(self._services, history=None)
        return record_and_report(outcome, entries, self._run.reader, self._project, recording)

    def evaluate(self, submitted: Mapping[str, str] | None = None) -> tuple[Outcome, list[Entry]]:
        """The results, and what history would hold of them. Nothing is recorded or reported."""
        services, options = self._services, self._options
        series = {own: self._series(own, self._run.reader) for own in self._assertions}
        earlier = self._earlier(series)
        self._watches = with_windows(
            self._watches,
            self._assertions,
            series,
            services.history,
            self._run,
            self.now,
            whole_table=not self._partition,
        )
        unscanned = {own: watch for own, watch in self._watches.items() if own not in self._bound}
        for own, seen in observe(unscanned, services, self.now).items():
            verdict = judge_observation(unscanned[own], seen)
            self._verdicts[own] = verdict if unscanned[own].column else self._noting_partition(verdict)
        answers = services.warehouse.map(lambda query: self._answer(query, submitted or {}), self._queries)
        for one, answer in (pair for pairs in answers for pair in pairs):
            self._verdicts[one.bound.assertion.id] = self._judge(one, answer, earlier.get(one.bound.assertion.id))
        results = [self._result(assertion) for assertion in self._project.assertions]
        outcome = Outcome(results, list(self._project.warnings))
        if self._partition and any(result.status is Status.LEARNING for result in results):
            outcome.problems.append(warning(None, _OWN_PAST))
        if options.show_rows:
            outcome.results = services.warehouse.map(self._with_rows, results)
        entries = [to_entry(result, self._run.reader, series[result.assertion.id], self._run.id) for result in results]
        return outcome, entries

    def _resolve_unscanned(self, catalog: SnowflakeCatalog) -> None:
        """Freshness that is not read from a Snowflake table's rows, and whatever else is on another platform."""
        others = [a for own, a in self._assertions.items() if own not in self._bound and own not in self._verdicts]
        for assertion in (assertion for assertion in others if not assertion.freshness):
            self._error(assertion, f"{assertion.type} assertions cannot be evaluated on {assertion.entity.platform}")
        for platform in dict.fromkeys(assertion.entity.platform for assertion in others):
            own = [assertion for assertion in others if assertion.freshness and assertion.entity.platform == platform]
            try:
                resolved = resolve(own, self._services, catalog)
            except ServiceError as error:  # One warehouse's outage must not hide another's results.
                resolved = Resolved(missing={assertion.id: str(error) for assertion in own})
            self._verdicts |= {key: Verdict(Status.ERROR, why) for key, why in resolved.missing.items()}
            self._watches |= {key: in_partition(watch, self._partition) for key, watch in resolved.watches.items()}

    def _error(self, assertion: Assertion, reason: str) -> None:
        self._verdicts[assertion.id] = judge(rule_of(assertion), Measurement(error=reason))

    def _plan_queries(self) -> list[_Query]:
        by_table: dict[ObjectName, list[Probe]] = defaultdict(list)
        for bound in self._bound.values():
            assertion = bound.assertion
            if assertion.schema:
                found = differences(assertion.schema, bound.table)
                verdict = judge(rule_of(assertion), Measurement(Decimal(len(found))))
                self._verdicts[assertion.id] = replace(verdict, message="; ".join([verdict.message, *found]))
                continue
            try:
                by_table[bound.table.name].append(probe(bound, self.now, self._predicate(bound)))
            except NotCallableError as error:
                self._error(assertion, str(error))
            except InvalidInputError as error:
                self._error(assertion, f"the partition does not fit: {error.problems[0].message}")
        return [
            _Query(batch, self._predicates.get(table))
            for table, probes in by_table.items()
            for batch in batches(probes, _PROBES_A_STATEMENT, Probe.size, STATEMENT_BYTES)
        ]

    def _predicate(self, bound: BoundAssertion) -> str | None:
        """The partition, in the names of this table's columns."""
        if not self._partition or bound.statement:
            return None
        if bound.table.name not in self._predicates:
            self._predicates[bound.table.name] = bind_filter(self._partition, bound.table, None)[0]
        return self._predicates[bound.table.name]

    def _answer(self, query: _Query, submitted: Mapping[str, str]) -> list[tuple[Probe, _Answer]]:
        warehouse, sql = self._services.warehouse, query.sql
        query_id = submitted.get(digest(sql))
        try:
            return _split(query.probes, warehouse.fetch(query_id) if query_id else warehouse.query(sql))
        except StatementError as error:
            reason = str(error)
        scanning = [one for one in query.probes if not one.whole_table]
        if len(scanning) > 2:
            try:
                warehouse.query(f"SELECT COUNT(*) FROM {filtered(str(scanning[0].bound.table.name), query.partition)}")
            except StatementError as error:
                # It is the table or the partition, so there is no one assertion to look for.
                others = replace(query, probes=[one for one in query.probes if one.whole_table])
                return [*((one, str(error)) for one in scanning), *self._attempt(others)]
        return self._isolate(query, reason)

    def _attempt(self, query: _Query) -> list[tuple[Probe, _Answer]]:
        try:
            return _split(query.probes, self._services.warehouse.query(query.sql)) if query.probes else []
        except StatementError as error:
            return self._isolate(query, str(error))

    def _isolate(self, query: _Query, reason: str) -> list[tuple[Probe, _Answer]]:
        """Halve a failed statement until the assertions at fault stand alone."""
        if len(query.probes) == 1:
            return [(query.probes[0], reason)]
        middle = len(query.probes) // 2
        halves = (query.probes[:middle], query.probes[middle:])
        return [answer for half in halves for answer in self._attempt(replace(query, probes=half))]

    def _judge(self, one: Probe, answer: _Answer, earlier: Baseline | None) -> Verdict:
        assertion = one.bound.assertion
        if isinstance(answer, str):
            return judge(rule_of(assertion), Measurement(error=answer))
        if assertion.freshness:
            watch = self._watches[assertion.id]
            return judge_observation(watch, seen_in(watch, answer[0], answer[1], to_micros(self.now)))
        verdict = judge_stored(rule_of(assertion), one.measures[0].encoding, answer[0], earlier)
        return self._noting_partition(verdict) if one.whole_table else verdict

    def _noting_partition(self, verdict: Verdict) -> Verdict:
        note = "; it has no filters, so the partition does not apply" if self._partition else ""
        return replace(verdict, message=verdict.message + note)

    def _series(self, own: str, reader: str) -> str:
        bound, watch = self._bound.get(own), self._watches.get(own)
        measured = watch.fingerprint if watch else fingerprint(bound) if bound else ""
        measured = self._options.fingerprints.get(own, measured)
        return series_of(own, measured, reader, self._partition.text if self._partition else None)

    def _earlier(self, series: Mapping[str, str]) -> dict[str, Baseline]:
        history, now = self._services.history, to_micros(self.now)
        remembering = [assertion for assertion in self._project.assertions if assertion.needs_memory]
        both = {a.id: (series[a.id], None if self._partition else self._series(a.id, DMF_READER)) for a in remembering}
        found = baselines.for_query(history, both, remembering, now, self._run.id) if history else {}
        # With --now, an earlier run may bear the very same time. It is still the previous one, but no rhythm's part.
        return {own: Baseline(past, now + (not self._assertions[own].learned)) for own, past in found.items()}

    def _result(self, assertion: Assertion) -> Result:
        now, bound = self.now, self._bound.get(assertion.id)
        result = Result(
            assertion, self._verdicts[assertion.id], now, partition=self._partition.text if self._partition else None
        )
        if bound and result.is_failure:
            return replace(result, rows_query=rows_query(bound, now, self._predicates.get(bound.table.name)))
        return result

    def _with_rows(self, result: Result) -> Result:
        if result.status is not Status.FAIL or not result.rows_query or result.assertion.schema:
            return result
        query = f"SELECT * FROM (\n{result.rows_query}\n)" if result.assertion.statement else result.rows_query
        try:
            rows = self._services.warehouse.query(f"{query} LIMIT {int(self._options.show_rows)}", exact_names=True)
            return replace(result, rows=[{name: _showable(value) for name, value in row.items()} for row in rows])
        except ServiceError as error:
            message = f"{result.verdict.message}; its rows could not be read: {error}"
            return replace(result, verdict=replace(result.verdict, message=message))


def _showable(value: Any) -> Any:
    """JSON has no NaN or infinity."""
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def _split(probes: Sequence[Probe], rows: list[Row]) -> list[tuple[Probe, _Answer]]:
    values = iter(rows[0].values())
    return [(one, [next(values) for _ in one.measures]) for one in probes]
