"""Turns freshness assertions into probes, which say what to read about a table and how recent a change must be."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from airflow_dq_provider.freshness import windows
from airflow_dq_provider.history.entries import Series
from airflow_dq_provider.history.store import History
from airflow_dq_provider.learning.freshness import CHANGE_HISTORY_WINDOW
from airflow_dq_provider.metrics.binding import BoundAssertion
from airflow_dq_provider.model.assertion import Assertion, FreshnessAssertion
from airflow_dq_provider.model.freshness import FreshnessProbe, Observation, Window
from airflow_dq_provider.model.platforms import OPERATIONS
from airflow_dq_provider.model.values import to_micros
from airflow_dq_provider.outcomes import baselines, format1
from airflow_dq_provider.outcomes.records import series_of
from airflow_dq_provider.outcomes.services import Run, Services

_CLOSEST_CHECKS = timedelta(minutes=10)


@dataclass(frozen=True)
class ResolvedFreshness:
    """A freshness assertion and its table. The source ``datahub_operation`` needs no table."""

    assertion: FreshnessAssertion
    bound: BoundAssertion | None

    def series(self, reader: str, partition: str | None = None) -> Series:
        former = format1.freshness_fingerprint(self.assertion, self.bound, partition)
        return series_of(self.assertion, reader, partition, former)

    def probe(self, window: Window | None = None) -> FreshnessProbe:
        assertion, bound = self.assertion, self.bound
        probe = FreshnessProbe(
            assertion.source,
            assertion.entity.platform,
            bound.table.name if bound else assertion.entity.table.assumed,
            assertion.entity.urn,
            timezone=assertion.timezone,
            operation_types=assertion.operation_types,
            custom_operation_types=assertion.custom_operation_types,
            user_name=assertion.user_name,
            pass_on_no_data=assertion.pass_on_no_data,
            window=window or Window(),
            conn=assertion.entity.conn,
            date_is_end_of_day=assertion.date_is_end_of_day,
        )
        if bound:
            probe = replace(probe, kind=bound.table.kind.value, filter=bound.filter)
        for name, type_ in bound.columns if bound else ():
            probe = replace(probe, column=name, column_type=type_.name, native_type=type_.native)
        if bound and bound.computed:
            probe = replace(probe, column="the time", rows=bound.dialect.table(bound.table) if bound.statement else "")
        for value, type_, unreadable, *_ in bound.values if bound and (bound.reading or bound.computed) else ():
            probe = replace(probe, value=value, column_type=type_.name, native_type=type_.native, unreadable=unreadable)
        return probe


def reads_a_table(assertion: Assertion) -> bool:
    """Return False for a freshness assertion that reads only DataHub's operations, and True for any other."""
    return not (isinstance(assertion, FreshnessAssertion) and assertion.source == OPERATIONS)


def freshness_among(assertions: Iterable[Assertion], bound: Mapping[str, BoundAssertion]) -> list[ResolvedFreshness]:
    """Return the freshness assertions whose table was found or is not needed. ``bound`` is keyed by id."""
    return [
        ResolvedFreshness(assertion, bound.get(assertion.id))
        for assertion in assertions
        if isinstance(assertion, FreshnessAssertion) and (assertion.id in bound or not reads_a_table(assertion))
    ]


def resolve(assertions: Sequence[Assertion], services: Services) -> tuple[list[ResolvedFreshness], dict[str, str]]:
    """Return the assertions whose tables and columns are usable, and an error message by id for the others.

    Raise if a connection fails.
    """
    bindings = services.bind(filter(reads_a_table, assertions))
    for _, error in bindings.unreachable:
        raise error
    resolved = freshness_among(assertions, {bound.assertion.id: bound for bound in bindings.bound})
    return resolved, {assertion.id: problem.message for assertion, problem in (*bindings.missing, *bindings.mistyped)}


def probes_at(
    at: datetime,
    resolved: Sequence[ResolvedFreshness],
    series: Mapping[str, Series],
    history: History | None,
    run: Run,
    changed_after: datetime | None = None,
    *,
    whole_table: bool = True,
) -> dict[str, FreshnessProbe]:
    """Return each assertion's probe with its window, by id. For a wait, ``at`` is the start of its first try."""
    assertions = [one.assertion for one in resolved]
    with_baseline = [series[a.id] for a in assertions if a.reads_history]
    latest = history.baselines(with_baseline, until=to_micros(at), run=run.id) if history else {}
    previous = {key: Observation.from_json(entry.baseline or "") for key, (entry,) in latest.items()}
    learning = [one for one in resolved if one.assertion.learned and not changed_after]
    earlier = (
        _earlier_observations(learning, series, history, run, at, borrow=whole_table) if history and learning else {}
    )

    def window(assertion: FreshnessAssertion) -> Window:
        before = previous.get(series[assertion.id].key) if previous else None
        if changed_after:
            return windows.after(changed_after, before)
        if assertion.learned:
            return windows.learned_window(assertion.learned, at, earlier.get(assertion.id, ()), before)
        return windows.window_of(assertion, at, before)

    return {one.assertion.id: one.probe(window(one.assertion)) for one in resolved}


def _earlier_observations(
    learning: Sequence[ResolvedFreshness],
    series: Mapping[str, Series],
    history: History,
    run: Run,
    at: datetime,
    *,
    borrow: bool,
) -> dict[str, list[Observation]]:
    """Return the observations to learn each assertion's window from, by id.

    A table's changes are the same whoever observes them. So with ``borrow``, a reader (a task or the CLI) also uses
    what other readers observed before its own first run.
    """
    assertions = [one.assertion for one in learning]
    other_readers = history.readers_of([assertion.id for assertion in assertions]) - {run.reader} if borrow else set()
    ages = baselines.seeds(history, assertions) if borrow else {}
    series_by_id = {one.assertion.id: [series[one.assertion.id], *map(one.series, other_readers)] for one in learning}

    def wanted(spacing: timedelta) -> int:
        return CHANGE_HISTORY_WINDOW // max(spacing, _CLOSEST_CHECKS)

    entries = baselines.baseline_entries(
        history, {one for group in series_by_id.values() for one in group}, to_micros(at), run.id, wanted
    )
    observations = {}
    for assertion_id, all_series in series_by_id.items():
        by_this_reader, *others = (
            [Observation.from_json(e.baseline or "") for e in entries.get(one.key, ())] for one in all_series
        )
        others.append([Observation(time, time - int(age) * 10**6) for time, age in ages.get(assertion_id, {}).items()])
        first = by_this_reader[0].at if by_this_reader else to_micros(at)
        observations[assertion_id] = [*(one for other in others for one in other if one.at < first), *by_this_reader]
    return observations
