"""One attempt at one publication: build aside, check, show, and then put history and DataHub in step."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace

from airflow_dq_provider.model.errors import (
    DataQualityError,
    InvalidInputError,
    ServiceError,
    StatementError,
    invalid,
    raise_on_errors,
)
from airflow_dq_provider.model.names import ObjectName
from airflow_dq_provider.model.problems import Problem
from airflow_dq_provider.model.project import Project
from airflow_dq_provider.model.values import counted, to_micros, utc_now
from airflow_dq_provider.outcomes.outcome import Outcome
from airflow_dq_provider.outcomes.services import Run, Services
from airflow_dq_provider.publish import dmfs, stages
from airflow_dq_provider.publish.announcing import announce
from airflow_dq_provider.publish.gate import Gate
from airflow_dq_provider.publish.marks import Mark, hash_rows, trace
from airflow_dq_provider.publish.records import REFUSED, Attempt, Edition, Trigger, layout
from airflow_dq_provider.publish.showing import Showing, plan_showing
from airflow_dq_provider.publish.stages import Stage
from airflow_dq_provider.publish.standing import Standing, look, survey

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class PublishOptions:
    message: str | None = None
    republish: bool = False
    adopt: bool = False
    show_rows: int = 0
    trigger: Trigger = "manual"


@dataclass(frozen=True)
class Setting:
    """What all the attempts of one run share."""

    project: Project
    services: Services
    options: PublishOptions
    run: Run
    role: str


class Publishing:
    def __init__(self, standing: Standing, attempt: Attempt, setting: Setting) -> None:
        self.attempt = attempt
        self.outcome = Outcome([])
        self.refused = False
        """It ended in an error that only a change to the files, the flags or the target can mend."""
        self._standing, self._setting, self._publication = standing, setting, standing.publication
        self._project, self._services = setting.project, setting.services
        self._warehouse, self._history = setting.services.snowflake, setting.services.require_history()
        self._source = f"{setting.run.id}/{attempt.id}"
        self._gate = Gate(standing, setting.project, setting.services)

    def carry_out(self) -> None:
        """A failure is in ``attempt`` and ``outcome``, so that it holds up only the publications that read this one."""
        stage = shown = None
        killed = self._standing.unrecorded
        try:
            self._history.append([self.attempt.to_entry(), *(killed.baselines if killed else ())])
            upstream = self._trace()
            self.outcome.problems += self._doubts()
            log.info("Building %s", self._publication.name)
            stage = stages.build(self._warehouse, self._publication, self._project.settings, self.attempt.id)
            self.attempt = replace(self.attempt, rows=stage.rows, stage=str(stage.name))
            self._source = self._first_try(upstream) or self._source
            shown = self._show(stage, upstream) if self._passes(stage) else None
        except DataQualityError as error:
            self.refused = isinstance(error, InvalidInputError)
            problems = error.problems if isinstance(error, InvalidInputError) else [Problem(None, str(error))]
            words = " ".join(problem.message for problem in problems)
            self.attempt = replace(self.attempt, status="error", error=words)
            self.outcome.problems.append(Problem(problems[0].location, f"{self._publication.name} failed: {words}"))
        if stage:
            self._gate.conclude(self.outcome, stage.name, self._source, published=bool(shown))
        if stage and shown:
            self._follow_up(stage, *shown)
        elif self._standing.ours and self._standing.edition:
            self._attach_again(self._standing.edition)
        self._end()

    def pass_over(self, reason: str) -> None:
        self.attempt = replace(self.attempt, status="blocked", error=reason)
        self._end()

    def _trace(self) -> dict[ObjectName, Mark]:
        """Before the query runs, so that a load which overlaps it shows as a change."""
        publication = self._publication
        lineage = trace(self._warehouse, publication.reads)
        if self._standing.name in lineage.beneath(publication.reads):
            raise invalid(publication.location, "its query reads the target through a view. Read its sources instead.")
        return lineage.marks

    def _doubts(self) -> list[Problem]:
        doubts = self._gate.doubts()
        raise_on_errors(doubt for doubt in doubts if doubt.level == "error")
        return doubts

    def _first_try(self, upstream: Mapping[ObjectName, Mark]) -> str | None:
        """A retry that builds what its first try published is judged as that was. Other data is new to readers."""
        last = self._standing.unrecorded or self._standing.edition
        if not last or not last.source.startswith(f"{self._setting.run.id}/"):
            return None
        same = (last.sql, last.upstream, last.rows) == (self._publication.sql, upstream, self.attempt.rows)
        return last.source if same else None

    def _passes(self, stage: Stage) -> bool:
        doubts = self.outcome.problems
        self.outcome = self._gate.check(stage.name, self._source, self._setting.options.show_rows)
        self.outcome.problems += doubts
        if blockers := [f"'{result.assertion.name}'" for result in self.outcome.results if result.blocks]:
            error = f"Held back by {counted(len(blockers), 'assertion')}: {', '.join(blockers)}."
            error += " The view is unchanged, so its readers already see this data." if self._gate.is_live else ""
            self.attempt = replace(self.attempt, status="blocked" if self.outcome.bad_data else "error", error=error)
        return not blockers

    def _show(self, stage: Stage, upstream: Mapping[ObjectName, Mark]) -> tuple[Showing, Edition]:
        """The build may have taken hours, so the target is looked at again."""
        publication, options, started = self._publication, self._setting.options, to_micros(self.attempt.started_at)
        (standing,) = survey([publication], self._services)
        self._standing, last = standing, standing.edition if standing.ours else None
        if last and last.started > started:
            raise ServiceError("a run that started later has published it meanwhile, and that data stays.")
        raise_on_errors(standing.objections(republish=options.republish, adopt=options.adopt))
        showing = plan_showing(standing, stage, self._warehouse, self._setting.role, self._project.settings.owner)
        edition = Edition(
            self.attempt.id,
            self._source,
            started,
            publication.sql,
            layout(stage.types),
            stage.rows,
            stage.built,
            upstream,
            dmfs=sorted({*showing.dmfs, *(last.dmfs if last else ())}),
            dmf_schedule=showing.dmf_schedule or (last.dmf_schedule if last else ""),
            baselines=self._gate.baselines(self.outcome, stage.name, self._source),
        )
        # Our intent takes the place of one that was cut off, which may be all that says the target is ours.
        recovered = [last] if last and not last.published else []
        self._history.append(one.to_entry(publication) for one in (*recovered, edition))
        try:
            if showing.statement:
                self._warehouse.query(showing.statement)
        except StatementError:
            self._history.append([edition.to_entry(publication, REFUSED)])
            raise
        except ServiceError as error:
            raise ServiceError(f"{error} Readers have either the old data or the new, whole.") from None
        self.attempt = replace(self.attempt, status="published", error=None, stage=None)
        return showing, replace(edition, published=to_micros(utc_now()))

    def _follow_up(self, stage: Stage, showing: Showing, edition: Edition) -> None:
        """Readers have the new data, whatever fails from here on."""
        publication, now = self._publication, utc_now()
        with self._noting("history does not say so"):
            edition = self._attach_again(edition)
            (after,) = look([publication], self._warehouse)
            # If another run has been quicker, what is there now is for that one to record.
            if after.table and after.holds(edition):
                content = None if publication.kind == "view" else hash_rows(self._warehouse, after.table)
                self._history.append([replace(edition, target=after.mark, content=content).to_entry(publication)])
        if self._services.datahub:
            with self._noting("DataHub was not told"):
                announce(self._services.datahub, publication, showing, stage.rows, now, self._project)
        with self._noting("its stage stays"):
            stages.drop(self._warehouse, publication.kind, stage.name)

    def _attach_again(self, edition: Edition) -> Edition:
        if edition.dmfs and self._standing.table:
            with self._noting("its DMFs are not attached again. 'apply' or the next publication does that"):
                dmfs.attach_again(edition, self._standing.table, self._gate.own, self._project, self._services)
                return replace(edition, dmfs=(), dmf_schedule="")
        return edition

    def _end(self) -> None:
        faults = " ".join(fault.message for fault in self.outcome.faults)
        self.attempt = replace(self.attempt, ended_at=utc_now(), error=self.attempt.error or faults or None)
        with self._noting("its end is not in history"):
            self._history.append([self.attempt.to_entry()])

    @contextmanager
    def _noting(self, consequence: str) -> Iterator[None]:
        try:
            yield
        except DataQualityError as error:
            state = "was published, but" if self.attempt.status == "published" else "was not published, and"
            self.outcome.problems.append(Problem(None, f"{self._publication.name} {state} {consequence}: {error}"))
