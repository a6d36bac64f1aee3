"""Waits for tables to change: fixes their windows, polls those still stale, and gives each one final result."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from airflow_dq_provider.freshness.first_poll import bind_and_observe
from airflow_dq_provider.freshness.probes import freshness_among, probes_at, reads_a_table
from airflow_dq_provider.freshness.sources import observe
from airflow_dq_provider.freshness.windows import judge_observation
from airflow_dq_provider.model.assertion import Assertion, FreshnessAssertion
from airflow_dq_provider.model.errors import invalid, raise_on_errors
from airflow_dq_provider.model.freshness import FreshnessProbe, Observation
from airflow_dq_provider.model.platforms import WATERMARK
from airflow_dq_provider.model.problems import Problem, warning
from airflow_dq_provider.model.project import Project
from airflow_dq_provider.model.result import Result, Status, Verdict
from airflow_dq_provider.model.values import counted, from_micros, utc_now
from airflow_dq_provider.outcomes.mutes import mutes_of
from airflow_dq_provider.outcomes.outcome import Outcome, history_problems, record_and_report
from airflow_dq_provider.outcomes.records import series_of, to_entry
from airflow_dq_provider.outcomes.services import Run, Services


@dataclass
class PollState:
    """The state of a wait, which a trigger can continue. It is keyed by series, so an edited assertion starts over."""

    probes: Mapping[str, FreshnessProbe]
    blocking: frozenset[str]
    observations: dict[str, Observation] = field(default_factory=dict)
    first_poll: tuple[datetime, Mapping[str, Observation]] | None = None
    """When the tables were looked up, and the observations that this made. They serve the next poll only."""

    @property
    def stale(self) -> list[str]:
        def is_fresh(verdict: Verdict) -> bool:
            return verdict.status in (Status.PASS, Status.LEARNING) or verdict.only_warns

        return [
            key
            for key, probe in self.probes.items()
            if key not in self.observations or not is_fresh(judge_observation(probe, self.observations[key]))
        ]

    @property
    def is_over(self) -> bool:
        """Whether every blocking table is fresh, or one of them has an error that a retry cannot fix."""
        awaited = [key for key in self.stale if key in self.blocking]
        return not awaited or any(key in self.observations and not self.observations[key].retryable for key in awaited)

    def poll(self, services: Services) -> set[str]:
        """Poll the tables that are still stale, and return the errors that a retry may fix."""
        pending = {
            key: self.probes[key]
            for key in self.stale
            if key not in self.observations or self.observations[key].retryable
        }
        (now, known), self.first_poll = self.first_poll or (utc_now(), {}), None
        observations = observe(pending, services, now, self.observations, known=known)
        self.observations |= observations
        errors = {
            observation.error for observation in observations.values() if observation.error and observation.retryable
        }
        if errors:
            services.close()  # The session may have expired, so the next poll reconnects.
        return errors

    def dump_observations(self) -> dict[str, Any]:
        return {key: observation.to_json() for key, observation in self.observations.items()}

    @property
    def state(self) -> set[tuple[str, Observation]]:
        """The observations without their times and notes, to tell whether a poll found anything new."""
        return {
            (key, replace(observation, at=0, note=""))
            for key, observation in self.observations.items()
            if not observation.error
        }

    def restore_observations(self, stored: Mapping[str, Any]) -> None:
        self.observations = {
            key: Observation.from_json(observation) for key, observation in stored.items() if key in self.probes
        }


def freshness_only(project: Project, changed_after: datetime | None, services: Services) -> Project:
    """Return the project with only its freshness assertions selected. Raise if one cannot be waited for."""
    chosen = tuple(assertion for assertion in project.assertions if isinstance(assertion, FreshnessAssertion))
    if not chosen:
        raise invalid(None, "no enabled freshness assertion is selected, so there is nothing to wait for.")
    problems = list(project.warnings)
    if others := len(project.assertions) - len(chosen):
        skipped = counted(others, "selected assertion")
        message = f"a sensor waits only for freshness, so it skips {skipped}. Run other types with a check."
        problems.append(warning(None, message))
    problems += history_problems(chosen, services, caller_sets_window=bool(changed_after))
    problems += [
        Problem(a.location, "changed_after needs the time of a change, and a high watermark has none. Remove one.")
        for a in chosen
        if changed_after and a.source == WATERMARK
    ]
    return replace(project, selected=chosen, warnings=raise_on_errors(problems))


class FreshnessWait:
    """A sensor's wait. Creating one reads the tables' columns and the baselines."""

    def __init__(
        self,
        project: Project,
        services: Services,
        run: Run,
        started: datetime,
        changed_after: datetime | None,
        *,
        is_first_poll: bool = False,
    ) -> None:
        """``started`` is when the run's first try began, so that retries use the same windows and watermarks.

        Before the first poll every table is still to be asked about, so the lookup may do that in the same statement.
        """
        self._project, self._run = project, run
        self._assertions = {assertion.id: assertion for assertion in project.assertions}
        self._mutes = mutes_of(self._assertions, services.history)
        now = utc_now()
        on_tables = filter(reads_a_table, project.assertions)
        bindings, known = (
            bind_and_observe(on_tables, services, now) if is_first_poll else (services.bind(on_tables), {})
        )
        for _, error in bindings.unreachable:
            raise error
        resolved = freshness_among(project.assertions, {bound.assertion.id: bound for bound in bindings.bound})
        self._missing = {a.id: problem.message for a, problem in (*bindings.missing, *bindings.mistyped)}
        self._series = {
            assertion_id: series_of(self._assertions[assertion_id], run.reader) for assertion_id in self._missing
        }
        self._series |= {one.assertion.id: one.series(run.reader) for one in resolved}
        probes = probes_at(started, resolved, self._series, services.history, run, changed_after)
        self.polling = PollState(
            {self._series[assertion_id].key: probe for assertion_id, probe in probes.items()},
            frozenset(self._series[assertion_id].key for assertion_id in probes if self._can_block(assertion_id)),
            first_poll=(now, {self._series[own].key: one for own, one in known.items()}) if known else None,
        )

    def restore_observations(self, observations: Mapping[str, Any]) -> None:
        """Restore the observations of earlier polls, including those stored under the first release's keys."""
        keys = {series.former_key: series.key for series in self._series.values()}
        self.polling.restore_observations({keys.get(key, key): one for key, one in observations.items()})

    @property
    def is_over(self) -> bool:
        return self.polling.is_over or any(map(self._can_block, self._missing))

    def _can_block(self, assertion_id: str) -> bool:
        return self._assertions[assertion_id].severity == "error" and assertion_id not in self._mutes

    @property
    def has_polled(self) -> bool:
        return self.polling.observations.keys() == self.polling.probes.keys()

    def finish(self, services: Services) -> Outcome:
        """Record and report the results of the last poll."""
        mutes = self._mutes | mutes_of(self._assertions, services.history)  # Some may have been set during the wait.
        results = [replace(self._result(one), mute=mutes.get(own)) for own, one in self._assertions.items()]
        if self.is_over and any(result.blocks for result in results):
            # An error ended the wait early, so tables that are still stale are left out rather than failed.
            results = [result for result in results if result.status not in (Status.FAIL, Status.NO_DATA)]
        problems = list(self._project.warnings)
        problems += [
            warning(None, f"{result.assertion.entity.table} passed unchecked: {result.verdict.message}.")
            for result in results
            if result.status is Status.LEARNING
        ]
        entries = [
            to_entry(result, self._run.reader, self._series[result.assertion.id].key, self._run.id)
            for result in results
        ]
        return record_and_report(Outcome(results, problems), entries, self._run.reader, self._project, services)

    def _result(self, assertion: Assertion) -> Result:
        if assertion.id in self._missing:
            return Result(assertion, Verdict(Status.ERROR, self._missing[assertion.id]), utc_now())
        key = self._series[assertion.id].key
        observation = self.polling.observations[key]
        return Result(assertion, judge_observation(self.polling.probes[key], observation), from_micros(observation.at))
