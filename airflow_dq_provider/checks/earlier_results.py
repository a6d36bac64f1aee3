"""What one check needs from history: the series of each assertion and group, and their earlier values."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime

from airflow_dq_provider.freshness.probes import ResolvedFreshness, probes_at
from airflow_dq_provider.history.entries import CLI_READER, Series
from airflow_dq_provider.history.spans import spans_with
from airflow_dq_provider.history.store import History
from airflow_dq_provider.metrics.binding import BoundAssertion
from airflow_dq_provider.metrics.judge import Baseline
from airflow_dq_provider.model.acceptance import can_be_accepted
from airflow_dq_provider.model.assertion import Assertion, FreshnessAssertion, NumberAssertion, SchemaAssertion
from airflow_dq_provider.model.errors import ServiceError
from airflow_dq_provider.model.freshness import FreshnessProbe
from airflow_dq_provider.model.result import GroupKey
from airflow_dq_provider.model.values import to_micros, utc_now
from airflow_dq_provider.outcomes import baselines, format1
from airflow_dq_provider.outcomes.records import DMF_READER, group_series, series_of
from airflow_dq_provider.outcomes.services import Run

GroupId = tuple[str, GroupKey]
"""An assertion's id, and the key of one of its groups."""


@dataclass(frozen=True)
class EarlierResults:
    history: History | None
    run: Run
    now: datetime
    partition: str | None
    bound: Mapping[str, BoundAssertion]
    freshness: Mapping[str, ResolvedFreshness]
    given: Mapping[str, Series]
    """The series that the caller has chosen for some assertions, by id. See ``CheckOptions.series``."""
    in_place_of_dmfs: Collection[str]

    def series(self, assertion: Assertion) -> Series:
        return self.given.get(assertion.id) or self._series(assertion, self._reader_of(assertion))

    def _reader_of(self, assertion: Assertion) -> str:
        """Return whose series an assertion's result joins."""
        is_change = isinstance(assertion, NumberAssertion) and assertion.change
        return DMF_READER if is_change and assertion.id in self.in_place_of_dmfs else self.run.reader

    def _series(self, assertion: Assertion, reader: str) -> Series:
        if assertion.id in self.freshness:
            return self.freshness[assertion.id].series(reader, self.partition)
        bound = self.bound.get(assertion.id)
        former = format1.bound_fingerprint(bound) if bound and assertion.needs_history else ""
        return series_of(assertion, reader, self.partition, former)

    def backfilled(self, assertions: Sequence[Assertion]) -> set[str]:
        """Return the ids of the assertions that this task has already judged as of a later time."""
        if self.history and self.run.reader != CLI_READER:
            keys = [self.series(assertion).key for assertion in assertions]
            later = f"LAST_MICROS > {to_micros(self.now)} AND LAST_MICROS <= {to_micros(utc_now())}"
            with suppress(ServiceError):  # Recording the results reports the fault.
                return {span.assertion_id for span in spans_with(self.history.access, "SERIES", keys, later)}
        return set()

    def probes(self) -> dict[str, FreshnessProbe]:
        """Return the probe of each freshness assertion without groups, by id."""
        resolved = [one for one in self.freshness.values() if not one.assertion.groups]
        series = {one.assertion.id: self.series(one.assertion) for one in resolved}
        return probes_at(self.now, resolved, series, self.history, self.run, whole_table=self.partition is None)

    def previous_columns(self) -> dict[str, str | None]:
        """Return the columns that were last seen by each schema assertion that compares with them, by id."""
        assertions = (bound.assertion for bound in self.bound.values())
        series = {a.id: self.series(a) for a in assertions if isinstance(a, SchemaAssertion) and a.needs_history}
        if not self.history or not series:
            return {}
        found = self.history.baselines(series.values(), until=to_micros(self.now), run=self.run.id)
        return {own: found[one.key][-1].baseline for own, one in series.items() if one.key in found}

    def earlier_values(self, assertions: Sequence[Assertion]) -> dict[str, list[Baseline]]:
        """Return what each assertion without groups is compared with, by id.

        A query in place of a DMF must also pass against its reader's own baseline, if that is the newer one.
        """
        history, now, run = self.history, to_micros(self.now), self.run
        remembering = [a for a in assertions if isinstance(a, NumberAssertion) and a.needs_history and not a.groups]
        if not history or not remembering:
            return {}
        series = {a.id: self.series(a) for a in remembering}
        of_dmfs = {a.id: self._series(a, DMF_READER) for a in remembering if self.partition is None}
        found = baselines.for_query(history, remembering, series, of_dmfs, now, run.id)
        pasts = {a.id: [found[a.id]] for a in remembering}
        if standing_in := [a for a in remembering if self._reader_of(a) != run.reader]:
            own_series = {a.id: self._series(a, run.reader) for a in standing_in}
            for key, own in baselines.for_query(history, standing_in, own_series, {}, now, run.id).items():
                if max(own.values, default=0) > max(found[key].values, default=0):
                    pasts[key] = [past for past in (found[key], own) if past.values]
        return {a.id: [self._baseline(a, past) for past in pasts[a.id]] for a in remembering}

    def _baseline(self, assertion: NumberAssertion, past: baselines.Past) -> Baseline:
        # With --now, an earlier run may bear the very same time. It is still the previous one, but not learned from.
        return Baseline(past.values, to_micros(self.now) + (not assertion.learned), past.accepted)

    def group_baselines(self, groups: Collection[GroupId]) -> dict[GroupId, Baseline]:
        """Return what each group is compared with, where its assertion needs history."""
        series, members = self._members(groups)
        numbers = {group: a for group, a in members.items() if isinstance(a, NumberAssertion) and a.needs_history}
        if not self.history or not numbers:
            return {}
        found = baselines.for_query(self.history, numbers.values(), series, {}, to_micros(self.now), self.run.id)
        return {group: self._baseline(member, found[member.id]) for group, member in numbers.items()}

    def accepted_periods(self, groups: Collection[GroupId]) -> dict[GroupId, baselines.Measurements]:
        """Return the values that were accepted for each group of an assertion with ``per``, by evaluation time."""
        assertions = (self.bound[own].assertion for own in {own for own, _ in groups})
        wholes = {
            one.id: baselines.accepted_periods_series(one, self.partition)
            for one in assertions
            if one.per and can_be_accepted(one)
        }
        series = {
            (own, key): group_series(wholes[own], key) if self.bound[own].assertion.groups else wholes[own]
            for own, key in groups
            if own in wholes
        }
        if self.history and series:
            # These assertions are judged without history too. Recording the results reports the fault.
            with suppress(ServiceError):
                found = baselines.accepted_values(self.history, series.values())
                return {group: found[one.key] for group, one in series.items() if one.key in found}
        return {}

    def group_probes(self, groups: Collection[GroupId]) -> dict[GroupId, FreshnessProbe]:
        """Return the probe of each group of a freshness assertion."""
        series, members = self._members(groups)
        resolved = {
            group: ResolvedFreshness(member, self.bound[group[0]])
            for group, member in members.items()
            if isinstance(member, FreshnessAssertion)
        }
        probes = probes_at(self.now, list(resolved.values()), series, self.history, self.run, whole_table=False)
        return {group: probes[one.assertion.id] for group, one in resolved.items()}

    def _members(self, groups: Collection[GroupId]) -> tuple[dict[str, Series], dict[GroupId, Assertion]]:
        """Return an assertion for each group alone, whose id is the key of the group's series, and those series."""
        parents = {own: self.series(self.bound[own].assertion) for own in {own for own, _ in groups}}
        series = {group: group_series(parents[group[0]], group[1]) for group in groups}
        members = {group: replace(self.bound[group[0]].assertion, id=one.key) for group, one in series.items()}
        return {one.key: one for one in series.values()}, members
