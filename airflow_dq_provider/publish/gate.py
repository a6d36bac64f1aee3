"""The target's assertions, turned on the staged data."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from airflow_dq_provider.adapters.snowflake.catalog import SnowflakeCatalog
from airflow_dq_provider.checks.check import Check, CheckOptions
from airflow_dq_provider.checks.dmf_calls import only_scheduled
from airflow_dq_provider.history.entries import Entry
from airflow_dq_provider.metrics import conditions
from airflow_dq_provider.metrics.binding import tables_of
from airflow_dq_provider.model.assertion import Assertion, DmfAssertion, FreshnessAssertion, RowAssertion, SqlAssertion
from airflow_dq_provider.model.fragment import Fragment, Mention
from airflow_dq_provider.model.names import ObjectName, TableRef
from airflow_dq_provider.model.problems import Problem, warning
from airflow_dq_provider.model.project import Project
from airflow_dq_provider.model.result import Result
from airflow_dq_provider.outcomes import format1
from airflow_dq_provider.outcomes.outcome import Outcome, record_and_report
from airflow_dq_provider.outcomes.records import series_of, to_entry
from airflow_dq_provider.outcomes.services import Run, Services
from airflow_dq_provider.publish.detours import Detours
from airflow_dq_provider.publish.standing import Standing
from airflow_dq_provider.sql import quoting
from airflow_dq_provider.sql.parsing import parse_filter, parse_query


class Gate:
    """Each target is a reader of its own, whoever publishes it, so its baselines are what was last published."""

    def __init__(self, standing: Standing, project: Project, services: Services) -> None:
        self._target, self._services = standing.name, services
        self._publication, self._has_old_data = standing.publication, bool(standing.table)
        self._reader = f"publication:{standing.publication.target}"
        self.is_live = standing.publication.kind == "view" and standing.ours and not standing.redefined
        """The view is published as it is, so readers already see what is checked."""
        here = [a for a in project.loaded if a.enabled and a.entity.platform == standing.publication.entity.platform]
        alike = {ref for ref in tables_of(here) if all(p.pick([own]) for p, own in zip(ref, self._target, strict=True))}
        twins = SnowflakeCatalog(services.snowflake, (), {ref.assumed for ref in alike} - {self._target}).tables
        self._spellings = {ref.assumed for ref in alike} - twins.keys()
        self.own = [assertion for assertion in here if assertion.entity.table.assumed in self._spellings]
        self._assertions = [a for a in self.own if _can_check_a_stage(a)]
        self._project = replace(project, selected=tuple(self._assertions), warnings=())
        self._series: dict[str, str] = {}

    def doubts(self) -> list[Problem]:
        """About assertions that would go on reading the old data, and pass on that."""
        detours = Detours(self._target, self._spellings, self._services.snowflake)
        return list(detours.problems(self._assertions)) if self._has_old_data else []

    def check(self, stage: ObjectName, source: str, show_rows: int) -> Outcome:
        """Nothing is recorded until it is known whether the data was published."""
        if not self._assertions:
            message = f"no assertion checks the rows of {self._publication.name}, so nothing can hold it back."
            return Outcome([], [warning(self._publication.location, message)])
        staged = tuple(self._on(stage, assertion) for assertion in self._assertions)
        series = {a.id: series_of(a, self._reader, former=format1.publication_fingerprint(a)) for a in self._assertions}
        options = CheckOptions(show_rows=show_rows, series=series)
        run = Run(self._reader, source)
        outcome, entries = Check(replace(self._project, selected=staged), self._services, options, run).evaluate()
        self._series = {entry.assertion_id: entry.series for entry in entries}
        outcome.results = [replace(r, assertion=a) for r, a in zip(outcome.results, self._assertions, strict=True)]
        return outcome

    def conclude(self, outcome: Outcome, stage: ObjectName, source: str, *, published: bool) -> None:
        """Data that readers never saw is no baseline, and its passes must not clear a failure of what they do see."""
        if not outcome.results:
            return
        seen = published or self.is_live
        outcome.results = [self._moved(r, stage) if seen else _held_back(r) for r in outcome.results]
        entries = [self._entry(result, source) for result in outcome.results if published or result.is_failure]
        entries = entries if published else [replace(entry, baseline=None) for entry in entries]
        record_and_report(outcome, entries, self._reader, self._project, self._services)

    def baselines(self, outcome: Outcome, stage: ObjectName, source: str) -> list[Entry]:
        """What ``conclude`` will record of the assertions that need a memory, once the data is published."""
        return [self._entry(self._moved(r, stage), source) for r in outcome.results if r.assertion.needs_history]

    def _entry(self, result: Result, source: str) -> Entry:
        return to_entry(result, self._reader, self._series[result.assertion.id], source)

    def _moved(self, result: Result, stage: ObjectName) -> Result:
        """The rows are in the target, which outlasts the stage."""
        if not result.rows_query:
            return result
        query = result.rows_query.replace(str(stage), str(self._target))
        return replace(result, rows_query=query.replace(stage.name, quoting.qualified(self._target.name)))

    def _on(self, stage: ObjectName, assertion: Assertion) -> Assertion:
        ref, home = TableRef.exactly(stage), assertion.entity.table
        changes: dict[str, Any] = {"entity": replace(assertion.entity, table=ref)}
        if assertion.filter:
            changes["filter"] = parse_filter(self._redirected(assertion.filter, home, stage, is_filter=True))
        if isinstance(assertion, SqlAssertion):
            changes["statement"] = parse_query(self._redirected(assertion.statement, home, stage, is_filter=False))
        if isinstance(assertion, DmfAssertion):
            changes["anomaly_detection"] = None
        reference = assertion.condition.reference if isinstance(assertion, RowAssertion) else None
        if isinstance(assertion, RowAssertion) and reference and reference[0].assumed in self._spellings:
            changes["condition"] = replace(assertion.condition, reference=(ref, reference[1]))
        return replace(assertion, **changes)

    def _redirected(self, sql: Fragment, home: TableRef, stage: ObjectName, *, is_filter: bool) -> str:
        """The stage takes the target's name as an alias, and other tables stay in the target's schema."""
        in_scope = sql.aliases | {m.parts[-1].stored for m in sql.mentions if m.kind == "table" and not m.aliased}

        def redirect(mention: Mention) -> str | None:
            if table := mention.table_from(home):
                if table.assumed in self._spellings:
                    return str(stage) if mention.aliased else f"{stage} AS {table.name}"
                missing = self._target[: 3 - len(mention.parts)]
                return f"{quoting.qualified(*missing)}.{sql.text[mention.start : mention.end]}" if missing else None
            *owner, column = mention.parts
            if mention.kind != "column" or not 1 <= len(owner) <= 3:
                return None
            if TableRef(*home[: 3 - len(owner)], *owner).assumed not in self._spellings:
                return None
            of_checked_row = is_filter and (not mention.nested or owner[-1].stored not in in_scope)
            return f"{stage.name if of_checked_row else owner[-1]}.{column}"

        return sql.rewrite(redirect)


def _can_check_a_stage(assertion: Assertion) -> bool:
    """Snowflake's anomaly detection cannot, but a condition beside it can."""
    if isinstance(assertion, DmfAssertion):
        return assertion.condition.operator != conditions.ANYTHING and not only_scheduled(assertion)
    return bool(assertion.fields) or not isinstance(assertion, FreshnessAssertion)


def _held_back(result: Result) -> Result:
    message = f"{result.verdict.message}; in new data that was not published"
    return replace(result, verdict=replace(result.verdict, message=message)) if result.is_failure else result
