"""A wait for tables to change: fixed windows, polls of those still stale, and one final verdict each."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from airflow_dq_provider.freshness.probes import probes_at, resolve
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
from airflow_dq_provider.outcomes.outcome import Outcome, history_problems, record_and_report
from airflow_dq_provider.outcomes.records import series_of, to_entry
from airflow_dq_provider.outcomes.services import Run, Services


@dataclass
class PollState:
    """The part of a wait that a triggerer can carry on. Keys are series, so an edited assertion starts afresh."""

    probes: Mapping[str, FreshnessProbe]
    blocking: frozenset[str]
    seen: dict[str, Observation] = field(default_factory=dict)

    @property
    def stale(self) -> list[str]:
        sound = (Status.PASS, Status.LEARNING)
        return [
            key
            for key, probe in self.probes.items()
            if key not in self.seen or judge_observation(probe, self.seen[key]).status not in sound
        ]

    @property
    def is_over(self) -> bool:
        """Whether nothing that blocks is stale, or something that does has a fault that will not pass."""
        awaited = [key for key in self.stale if key in self.blocking]
        return not awaited or any(key in self.seen and not self.seen[key].retryable for key in awaited)

    def poll(self, services: Services) -> set[str]:
        """Ask about those still stale, and return the faults that may pass."""
        asking = {key: self.probes[key] for key in self.stale if key not in self.seen or self.seen[key].retryable}
        answers = observe(asking, services, utc_now(), self.seen)
        self.seen |= answers
        faults = {seen.error for seen in answers.values() if seen.error and seen.retryable}
        if faults:
            services.close()  # A session may have expired with it.
        return faults

    def remembered(self) -> dict[str, Any]:
        return {key: seen.to_json() for key, seen in self.seen.items()}

    @property
    def state(self) -> set[tuple[str, Observation]]:
        """Equal after two polls that found the same."""
        return {(key, replace(seen, at=0, note="")) for key, seen in self.seen.items() if not seen.error}

    def recall(self, remembered: Mapping[str, Any]) -> None:
        self.seen = {key: Observation.from_json(seen) for key, seen in remembered.items() if key in self.probes}


def freshness_only(project: Project, changed_after: datetime | None, services: Services) -> Project:
    """The project as a sensor sees it. Raises for what cannot be waited for."""
    chosen = tuple(assertion for assertion in project.assertions if isinstance(assertion, FreshnessAssertion))
    if not chosen:
        raise invalid(None, "no enabled freshness assertion is selected, so there is nothing to wait for.")
    problems = list(project.warnings)
    if others := len(project.assertions) - len(chosen):
        message = f"{counted(others, 'selected assertion')} of other types had no part in this. Use a check for those."
        problems.append(warning(None, message))
    problems += history_problems(chosen, services, own_window=bool(changed_after))
    problems += [
        Problem(a.location, "a high watermark has no time to compare with changed_after. Leave one of them out.")
        for a in chosen
        if changed_after and a.source == WATERMARK
    ]
    return replace(project, selected=chosen, warnings=raise_on_errors(problems))


class FreshnessWait:
    """Creating one reads the tables' columns and the baselines."""

    def __init__(
        self, project: Project, services: Services, run: Run, started: datetime, changed_after: datetime | None
    ) -> None:
        """``started`` is when the run's first try did. Every later try then has the same windows and watermarks."""
        self._project, self._run = project, run
        self._assertions = {assertion.id: assertion for assertion in project.assertions}
        resolved, self._missing = resolve(project.assertions, services)
        self._series = {own: series_of(self._assertions[own], run.reader) for own in self._missing}
        self._series |= {one.assertion.id: one.series(run.reader) for one in resolved}
        probes = probes_at(started, resolved, self._series, services.history, run, changed_after)
        self.polling = PollState(
            {self._series[own].key: probe for own, probe in probes.items()},
            frozenset(self._series[own].key for own in probes if self._assertions[own].severity == "error"),
        )

    def recall(self, observations: Mapping[str, Any]) -> None:
        """Take up the stored observations of earlier polls, which the first release kept under other keys."""
        keys = {series.former_key: series.key for series in self._series.values()}
        self.polling.recall({keys.get(key, key): one for key, one in observations.items()})

    @property
    def is_over(self) -> bool:
        return self.polling.is_over or any(self._assertions[own].severity == "error" for own in self._missing)

    @property
    def has_polled(self) -> bool:
        return self.polling.seen.keys() == self.polling.probes.keys()

    def finish(self, services: Services) -> Outcome:
        """Record and report how things stood at the last poll."""
        results = list(map(self._result, self._assertions.values()))
        if self.is_over and any(result.blocks for result in results):
            # A refusal cut the wait short, so the others have not had their time.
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
        seen = self.polling.seen[key]
        return Result(assertion, judge_observation(self.polling.probes[key], seen), from_micros(seen.at))
