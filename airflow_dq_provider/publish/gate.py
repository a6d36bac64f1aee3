"""Runs the target's assertions on the stage, and records their results once we know whether it was published."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeVar

from airflow_dq_provider.adapters.snowflake.catalog import SnowflakeCatalog
from airflow_dq_provider.checks.check import Check, CheckOptions
from airflow_dq_provider.history.entries import PASSING, Entry
from airflow_dq_provider.metrics import conditions
from airflow_dq_provider.metrics.binding import bind_all, tables_of
from airflow_dq_provider.metrics.failing_rows import failing_rows_query
from airflow_dq_provider.model.assertion import (
    AggregateAssertion,
    Assertion,
    ComparisonAssertion,
    DmfAssertion,
    ExpressionAssertion,
    FreshnessAssertion,
    RowAssertion,
)
from airflow_dq_provider.model.fragment import Fragment, Mention
from airflow_dq_provider.model.names import ObjectName, TableRef
from airflow_dq_provider.model.problems import Problem, warning
from airflow_dq_provider.model.project import Project
from airflow_dq_provider.model.result import Result
from airflow_dq_provider.model.tables import Table, TableKind
from airflow_dq_provider.outcomes import format1
from airflow_dq_provider.outcomes.outcome import Outcome, record_and_report
from airflow_dq_provider.outcomes.records import series_of, to_entry
from airflow_dq_provider.outcomes.services import Run, Services
from airflow_dq_provider.publish.indirect_references import IndirectReferences
from airflow_dq_provider.publish.stages import Stage
from airflow_dq_provider.publish.targets import TargetState
from airflow_dq_provider.sql import quoting
from airflow_dq_provider.sql.parsing import parse_query, parse_rewritten

A = TypeVar("A", bound=Assertion)


class Gate:
    """Checks a stage with its target's assertions. Baselines are those of the data last published, by any task."""

    def __init__(self, target: TargetState, project: Project, services: Services) -> None:
        self._target, self._services = target.name, services
        self._publication, self._has_old_data = target.publication, bool(target.table)
        self._reader = f"publication:{target.publication.target}"
        self.is_live = target.publication.kind == "view" and target.ours and not target.redefined
        """The view is already published with this query, so its readers see the data that is being checked."""
        enabled = [a for a in project.loaded if a.enabled and a.entity.platform == target.publication.entity.platform]
        # A name in another letter case means the target too, unless a table with exactly that name exists.
        alike = {
            r.assumed for r in tables_of(enabled) if all(p.pick([n]) for p, n in zip(r, self._target, strict=True))
        }
        self._spellings = alike - SnowflakeCatalog(services.snowflake, (), alike - {self._target}).tables.keys()
        self.target_assertions = [a for a in enabled if a.entity.table.assumed in self._spellings]
        self._assertions = [a for a in self.target_assertions if _can_check_a_stage(a)]
        self._project = replace(project, selected=tuple(self._assertions), warnings=())
        self._series = {
            a.id: series_of(a, self._reader, former=format1.publication_fingerprint(a)) for a in self._assertions
        }
        self._target_queries: dict[str, str] = {}
        self._groups: list[Entry] = []

    def indirect_references(self) -> list[Problem]:
        """Return a problem for each assertion that would still read the old data, and could pass on that."""
        references = IndirectReferences(self._target, self._spellings, self._services.snowflake)
        return list(references.problems(self._assertions)) if self._has_old_data else []

    def on_stage(self, stage: ObjectName) -> list[Assertion]:
        """Return the assertions that can check a stage, made to read it in place of the target."""
        return [self._on_stage(assertion, stage) for assertion in self._assertions]

    def check(self, stage: Stage, source: str, show_rows: int) -> Outcome:
        """Evaluate the assertions on the stage, and record nothing."""
        if not self._assertions:
            message = f"no assertion checks the rows of {self._publication.name}, so nothing can hold it back."
            return Outcome([], [warning(self._publication.location, message)])
        staged = replace(self._project, selected=tuple(self.on_stage(stage.name)))
        options = CheckOptions(show_rows=show_rows, series=self._series)
        outcome, entries = Check(staged, self._services, options, Run(self._reader, source)).evaluate()
        self._groups = [entry for entry in entries if entry.group is not None]
        pairs = zip(outcome.results, self._assertions, strict=True)
        outcome.results = [replace(r, assertion=own, table=self._target, on_stage=r.assertion) for r, own in pairs]
        if self.is_live or not any(result.blocks for result in outcome.results):
            self._target_queries = self._rows_queries_on_target([r for r in outcome.results if r.rows_query], stage)
        return outcome

    def record(self, outcome: Outcome, source: str, *, published: bool) -> None:
        """Record and report the results.

        Of data that was not published, only failures are recorded. It is no baseline, and its passes must not clear a
        failure of the data that readers do see.
        """
        if not outcome.results:
            return
        outcome.results = list(map(self._on_target if published or self.is_live else _held_back, outcome.results))
        entries = [*(self._entry(result, source) for result in outcome.results), *self._groups]
        entries = entries if published else [_without_baseline(one) for one in entries if one.status not in PASSING]
        record_and_report(outcome, entries, self._reader, self._project, self._services)

    def baselines(self, outcome: Outcome, source: str) -> list[Entry]:
        """Return the entries that later loads will be compared with, if this data is published."""
        remembered = [self._entry(self._on_target(r), source) for r in outcome.results if r.assertion.needs_history]
        return [*remembered, *self._groups]

    def _entry(self, result: Result, source: str) -> Entry:
        return to_entry(result, self._reader, self._series[result.assertion.id].key, source)

    def _on_target(self, result: Result) -> Result:
        return replace(result, rows_query=self._target_queries.get(result.assertion.id), on_stage=None)

    def _rows_queries_on_target(self, failures: Sequence[Result], stage: Stage) -> dict[str, str]:
        """Return, by assertion id, queries that find the failing rows in the target, since the stage gets dropped."""
        assertions, times = [r.assertion for r in failures], {r.assertion.id: r.measured_at for r in failures}
        refs = tables_of(assertions)
        catalog = SnowflakeCatalog(self._services.snowflake, (r for r in refs if r.assumed not in self._spellings))
        # The target may not exist yet, or have other columns, so it is described as it will be after the swap.
        published = Table(self._target, stage.types, TableKind(self._publication.kind))
        catalog.assume(published, (ref for ref in refs if ref.assumed in self._spellings))
        bindings = bind_all(assertions, catalog).bound
        return {b.assertion.id: failing_rows_query(b, at) for b in bindings if (at := times[b.assertion.id])}

    def _on_stage(self, assertion: A, stage: ObjectName) -> A:
        """Return the assertion with the stage wherever it names the target."""
        ref, entity = TableRef.exactly(stage), assertion.entity
        changes: dict[str, Any] = {}
        if entity.table.assumed in self._spellings:  # Only the other side of a comparison can be about another table.
            changes["entity"] = replace(entity, table=ref, stands_for=self._publication.name)
        if isinstance(assertion, ComparisonAssertion):
            changes["ours"] = self._on_stage(assertion.ours, stage)
            if assertion.on_one_connection:
                changes["theirs"] = self._on_stage(assertion.theirs, stage)
        elif assertion.filter:
            changes["filter"] = self._with_stage(assertion.filter, entity.table, stage, is_filter=True)
        if (
            isinstance(assertion, (ExpressionAssertion, AggregateAssertion, FreshnessAssertion))
            and assertion.expression
        ):
            changes["expression"] = self._with_stage(assertion.expression, entity.table, stage, is_filter=True)
        for key in ("statement", "query"):
            if query := getattr(assertion, key, None):
                changes[key] = self._with_stage(query, entity.table, stage, is_filter=False)
        if isinstance(assertion, DmfAssertion):
            changes["anomaly_detection"] = None
        reference = assertion.condition.reference if isinstance(assertion, RowAssertion) else None
        if isinstance(assertion, RowAssertion) and reference and reference.table.assumed in self._spellings:
            changes["condition"] = replace(assertion.condition, reference=reference._replace(table=ref))
        return replace(assertion, **changes)

    def _with_stage(self, sql: Fragment, home: TableRef, stage: ObjectName, *, is_filter: bool) -> Fragment:
        """Return the user's SQL with the stage aliased as the target. Other tables stay in the schema of ``home``."""
        is_staged = home.assumed in self._spellings
        in_scope = sql.aliases | {m.parts[-1].stored for m in sql.mentions if m.kind == "table" and not m.aliased}

        def redirect(mention: Mention) -> str | None:
            if table := mention.table_from(home):
                if table.assumed in self._spellings:
                    return str(stage) if mention.aliased else f"{stage} AS {table.name}"
                missing = self._target[: 3 - len(mention.parts)] if is_staged else ()
                return f"{quoting.qualified(*missing)}.{sql.text[mention.start : mention.end]}" if missing else None
            *owner, column = mention.parts
            if mention.kind != "column" or not 1 <= len(owner) <= 3:
                return None
            if TableRef(*home[: 3 - len(owner)], *owner).assumed not in self._spellings:
                return None
            of_checked_row = is_staged and is_filter and (not mention.nested or owner[-1].stored not in in_scope)
            return f"{stage.name if of_checked_row else owner[-1]}.{column}"

        text = sql.rewrite(redirect)
        return parse_rewritten(sql, text) if is_filter else parse_query(text)


def _can_check_a_stage(assertion: Assertion) -> bool:
    """Whether an assertion can run on new data. Freshness from metadata, or anomaly detection alone, cannot."""
    if isinstance(assertion, DmfAssertion):
        return assertion.condition.operator != conditions.ANYTHING and not assertion.only_scheduled
    return not isinstance(assertion, FreshnessAssertion) or assertion.reads_rows


def _without_baseline(entry: Entry) -> Entry:
    """Keep the measured value only where ``accept`` finds it."""
    return replace(entry, baseline=None, detail={**entry.detail, "held_back": entry.baseline})


def _held_back(result: Result) -> Result:
    message = f"{result.verdict.message}; in new data that was not published"
    return replace(result, verdict=replace(result.verdict, message=message)) if result.is_failure else result
