"""One attempt at one publication: take its lease, build a stage, check it, swap it in, and record that."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property, partial

from airflow_dq_provider.adapters.snowflake.views import read_view_graph
from airflow_dq_provider.adapters.writers.tables import WritePlan
from airflow_dq_provider.datahub.client import DataHubClient
from airflow_dq_provider.model.errors import (
    DataQualityError,
    InvalidInputError,
    ServiceError,
    StatementError,
    invalid,
    raise_on_errors,
)
from airflow_dq_provider.model.problems import Problem, strict_errors
from airflow_dq_provider.model.project import Project
from airflow_dq_provider.model.values import counted, to_micros, utc_now
from airflow_dq_provider.outcomes.outcome import Outcome
from airflow_dq_provider.outcomes.services import Run, Services
from airflow_dq_provider.publish import dmfs, quarantined, stages
from airflow_dq_provider.publish.datahub_events import report_publication
from airflow_dq_provider.publish.gate import Gate
from airflow_dq_provider.publish.lease import Lease, LeaseError
from airflow_dq_provider.publish.records import REFUSED, Attempt, Trigger, Version, hash_columns
from airflow_dq_provider.publish.snapshots import Snapshots, hash_rows, snapshot_sources
from airflow_dq_provider.publish.stages import Stage
from airflow_dq_provider.publish.swap import Swap, plan_swap
from airflow_dq_provider.publish.targets import TargetState, describe_targets, read_targets

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class PublishOptions:
    message: str | None = None
    republish: bool = False
    adopt: bool = False
    show_rows: int = 0
    trigger: Trigger = "manual"
    started_by: str | None = None
    """Who to name to a run that finds the lease taken. By default it is this process and its user."""


@dataclass(frozen=True)
class RunContext:
    """What all the attempts of one run share."""

    project: Project
    services: Services
    options: PublishOptions
    run: Run
    role: str


class Publisher:
    def __init__(self, target: TargetState, attempt: Attempt, context: RunContext) -> None:
        self.attempt = attempt
        self.outcome = Outcome([])
        self.refused = False
        """The attempt ended in an error that no retry can mend, but only a change to the files, flags or target."""
        self._target, self._context, self._publication = target, context, target.publication
        self._project, self._services = context.project, context.services
        self._warehouse, self._history = context.services.snowflake, context.services.require_history()
        self._source = f"{context.run.id}/{attempt.id}"
        self._bad_rows: quarantined.BadRows | None = None
        self._keeps_bad_rows = False
        """Whether the stage with the bad rows must stay, because they could not be written to their table."""

    @cached_property
    def _gate(self) -> Gate:
        return Gate(self._target, self._project, self._services)

    def publish(self) -> None:
        """Make the attempt. A failure goes in ``attempt`` and ``outcome``, so that unrelated publications go on."""
        context, outbox = self._context, self._services.outbox
        earlier_reports = len(outbox)
        lease = Lease(self._history, self._publication, self.attempt.id, context.run.id, context.options.started_by)
        try:
            with lease:
                self._target = self._take_over()
                self._publish(lease)
        except DataQualityError as error:
            self._fail(error)
        self._record_end()
        outbox[earlier_reports:] = [partial(self._send, report) for report in outbox[earlier_reports:]]

    def skip(self, reason: str) -> None:
        self.attempt = replace(self.attempt, status="blocked", error=reason)
        self._record_end()

    def _take_over(self) -> TargetState:
        """Return the target's state now that we hold its lease, once no earlier holder can overwrite it any more.

        A run that has recorded its intent may only be stalled, and yet send its swap. That reads the run's stage, and
        so fails once the stage is gone.
        """
        (target,) = read_targets([self._publication], self._services)
        if not target.interrupted:
            return target
        stage = stages.name_of(self._publication, self._project.settings, target.interrupted)
        stages.drop(self._warehouse, self._publication.kind, stage)
        if self._publication.quarantine_to:
            flagged = stages.flagged_name_of(self._publication, self._project.settings, target.interrupted)
            stages.drop(self._warehouse, "table", flagged)
        return read_targets([self._publication], self._services)[0]

    def _publish(self, lease: Lease) -> None:
        stage = swapped = None
        gate, killed = self._gate, self._target.unrecorded
        try:
            self._history.append([self.attempt.to_entry(), *(killed.baselines if killed else ())])
            upstream = self._snapshot_sources()
            references = gate.indirect_references()
            raise_on_errors(problem for problem in references if problem.level == "error")
            self.outcome.problems += references
            log.info("Building %s", self._publication.name)
            stage = stages.build(self._warehouse, self._publication, self._project.settings, self.attempt.id)
            self.attempt = replace(self.attempt, rows=stage.rows, stage=str(stage.name))
            stage = self._without_bad_rows(stage) if self._publication.quarantine_to else stage
            self._source = self._source_of_earlier_try(upstream) or self._source
            swapped = self._swap(stage, upstream, lease) if self._passes(stage) else None
        except DataQualityError as error:
            self._fail(error)
        if stage:
            gate.record(self.outcome, self._source, published=bool(swapped))
        if self._bad_rows:  # It is none of the project's assertions, so history and DataHub do not get it.
            self.outcome.results.append(self._bad_rows.result(published=bool(swapped)))
        if stage and swapped:
            self._after_swap(stage, *swapped)
        elif stage and lease.lost and self.attempt.status == "error":
            self.attempt = replace(self.attempt, stage=None)  # The next holder may have dropped it already.
            self._drop(stage)
        elif self._target.ours and self._target.version and not lease.lost:
            self._attach_again(self._target.version)

    def _without_bad_rows(self, stage: Stage) -> Stage:
        flagged = stages.flagged_name_of(self._publication, self._project.settings, self.attempt.id)
        conditions = self._gate.on_stage(stage.name)
        self._bad_rows = bad = quarantined.take_out(self._publication, stage, flagged, conditions, self._warehouse)
        self.attempt = replace(self.attempt, rows=stage.rows - bad.count, quarantined=bad.count)
        return replace(stage, rows=stage.rows - bad.count)

    def _fail(self, error: DataQualityError) -> None:
        self.refused = isinstance(error, InvalidInputError)
        problems = error.problems if isinstance(error, InvalidInputError) else [Problem(None, str(error))]
        reason = " ".join(problem.message for problem in problems)
        self.attempt = replace(self.attempt, status="error", error=reason)
        self.outcome.problems.append(Problem(problems[0].location, f"{self._publication.name} failed: {reason}"))

    def _snapshot_sources(self) -> Snapshots:
        """Snapshot the sources before the query runs, so that a load which overlaps it shows later as a change."""
        publication = self._publication
        graph = read_view_graph(self._warehouse, publication.reads)
        upstream = graph.upstream(publication.reads)
        for name, what in ((self._target.name, "the target"), (publication.quarantine_to, "its quarantine_to table")):
            if name in upstream:
                raise invalid(publication.location, f"its query reads {what} through a view. Read its sources instead.")
        return snapshot_sources(self._warehouse, graph)

    def _source_of_earlier_try(self, upstream: Snapshots) -> str | None:
        """Return an earlier try's source, if this run has already published the same data.

        The retry is then compared with the same baselines as that try was, and not with that try's own results.
        """
        last = self._target.unrecorded or self._target.version
        if not last or last.run_id != self._context.run.id:
            return None
        same = (last.sql, last.upstream, last.rows) == (self._publication.sql, upstream, self.attempt.rows)
        return last.source if same else None

    def _passes(self, stage: Stage) -> bool:
        warnings = self.outcome.problems
        self.outcome = self._gate.check(stage, self._source, self._context.options.show_rows)
        self.outcome.problems += warnings
        if self._bad_rows and (share := self._bad_rows.result()).blocks:
            self.attempt = replace(self.attempt, status="blocked", error=f"Held back: {share.verdict.message}.")
            return False
        if blockers := [f"'{result.assertion.name}'" for result in self.outcome.results if result.blocks]:
            error = f"Held back by {counted(len(blockers), 'assertion')}: {', '.join(blockers)}."
            error += " The view is unchanged, so its readers already see this data." if self._gate.is_live else ""
            self.attempt = replace(self.attempt, status="blocked" if self.outcome.bad_data else "error", error=error)
        elif self._project.strict and strict_errors(self.outcome.problems):
            self.attempt = replace(self.attempt, status="blocked", error="Held back by a warning, in a strict run.")
            return False
        return not blockers

    def _swap(self, stage: Stage, upstream: Snapshots, lease: Lease) -> tuple[Swap, Version]:
        """Publish the stage. The build may have taken hours, so the target's state is read again first."""
        publication, options, started = self._publication, self._context.options, to_micros(self.attempt.started_at)
        lease.confirm()
        (target,) = read_targets([publication], self._services)
        self._target, last = target, target.version if target.ours else None
        if last and last.started > started:
            raise ServiceError("a run that started later has published it meanwhile, so this run did not.")
        raise_on_errors(target.overwrite_problems(republish=options.republish, adopt=options.adopt))
        swap = plan_swap(target, stage, self._warehouse, self._context.role, self._project.settings.owner)
        bad_rows_plan = self._bad_rows.plan(self._warehouse) if self._bad_rows else None
        version = Version(
            self.attempt.id,
            self._source,
            started,
            publication.sql,
            hash_columns(stage.types),
            stage.rows,
            stage.built,
            upstream,
            dmfs=sorted({*swap.dmfs, *(last.dmfs if last else ())}),
            dmf_schedule=swap.dmf_schedule or (last.dmf_schedule if last else ""),
            baselines=self._gate.baselines(self.outcome, self._source),
        )
        # Our intent supersedes that of a killed run, which may be the only record that the target is ours.
        recovered = [last] if last and not last.published else []
        self._history.append(one.to_entry(publication) for one in (*recovered, version))
        try:
            # Whoever takes the lease after this finds our intent, and drops our stage.
            lease.confirm()
            self._send_swap(swap, bad_rows_plan)
        except (StatementError, LeaseError):
            self._history.append([version.to_entry(publication, REFUSED)])
            lease.confirm()  # If that is why the statement failed, say so.
            raise
        except ServiceError as error:
            raise ServiceError(f"{error} Readers have either the old data or the new, whole.") from None
        self.attempt = replace(self.attempt, status="published", error=None, stage=None)
        return swap, replace(version, published=to_micros(utc_now()))

    def _send_swap(self, swap: Swap, plan: WritePlan | None) -> None:
        """Run the swap, in one transaction with the bad rows. If either needs DDL, write the bad rows afterwards."""
        bad = self._bad_rows
        if bad and plan and swap.statement and not swap.creates and not plan.replacements:
            bad.write(plan, self._warehouse, [swap.statement])
            return
        if swap.statement:
            self._warehouse.query(swap.statement)
        if bad and plan:
            self.attempt, self._keeps_bad_rows = replace(self.attempt, status="published"), True
            with self._on_failure(f"its bad rows are only in {bad.flagged}"):
                self.outcome.problems += bad.write(plan, self._warehouse)
                self._keeps_bad_rows = False

    def _after_swap(self, stage: Stage, swap: Swap, version: Version) -> None:
        """Attach DMFs, record and clean up. Readers have the new data, whatever fails from here on."""
        publication, now = self._publication, utc_now()
        with self._on_failure("history could not record that"):
            version = self._attach_again(version)
            (after,) = describe_targets([publication], self._warehouse)
            # If another run has been quicker, what is there now is for that one to record.
            if after.table and after.matches(version):
                content = None if publication.kind == "view" else hash_rows(self._warehouse, after.table)
                self._history.append([replace(version, target=after.snapshot, content=content).to_entry(publication)])
        if self._services.datahub:
            self._services.outbox.append(partial(self._report, self._services.datahub, swap, stage.rows, now))
        self._drop(stage)

    def _drop(self, stage: Stage) -> None:
        with self._on_failure("its staging table could not be dropped"):
            stages.drop(self._warehouse, self._publication.kind, stage.name)
            if self._bad_rows and not self._keeps_bad_rows:
                stages.drop(self._warehouse, "table", self._bad_rows.flagged)

    def _report(self, datahub: DataHubClient, swap: Swap, rows: int, at: datetime) -> tuple[int, list[Problem]]:
        try:
            report_publication(datahub, self._publication, swap, rows, at, self._project)
        except DataQualityError as error:
            return 0, [self._problem("DataHub was not told", error)]
        return 0, []

    def _send(self, report: Callable[[], tuple[int, list[Problem]]]) -> tuple[int, list[Problem]]:
        """Send one report to DataHub. The attempt is in history already, so after an error it is recorded again."""
        sent, problems = report()
        known = len(self.outcome.problems)
        self.outcome.problems += problems
        if self.attempt.status == "published" and any(problem.level == "error" for problem in problems):
            self._record_end()
        return sent, self.outcome.problems[known:]

    def _attach_again(self, version: Version) -> Version:
        if version.dmfs and self._target.table:
            with self._on_failure("its DMFs are not attached again. 'apply' or the next publication does that"):
                assertions = self._gate.target_assertions
                dmfs.attach_again(version, self._target.table, assertions, self._project, self._services)
                return replace(version, dmfs=(), dmf_schedule="")
        return version

    def _record_end(self) -> None:
        faults = " ".join(fault.message for fault in self.outcome.service_errors)
        error = faults if self.attempt.status == "published" else self.attempt.error or faults
        # Of two records of one attempt, history shows the one with the later end.
        ended_at = self.attempt.ended_at + timedelta(microseconds=1) if self.attempt.ended_at else utc_now()
        self.attempt = replace(self.attempt, ended_at=ended_at, error=error or None)
        with self._on_failure("history could not record how the run ended"):
            self._history.append([self.attempt.to_entry()])

    @contextmanager
    def _on_failure(self, consequence: str) -> Iterator[None]:
        """Turn a failure inside the block into a problem that names its consequence, and go on."""
        try:
            yield
        except DataQualityError as error:
            self.outcome.problems.append(self._problem(consequence, error))

    def _problem(self, consequence: str, error: DataQualityError) -> Problem:
        state = "was published, but" if self.attempt.status == "published" else "was not published, and"
        return Problem(None, f"{self._publication.name} {state} {consequence}: {error}")
