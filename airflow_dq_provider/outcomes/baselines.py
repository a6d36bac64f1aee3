"""The earlier measurements that change assertions and learned conditions are judged by."""

from __future__ import annotations

import statistics
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from datetime import timedelta
from decimal import Decimal
from itertools import pairwise

from airflow_dq_provider.history.entries import Entry, Series
from airflow_dq_provider.history.store import History
from airflow_dq_provider.learning.bounds import MIN_POINTS, max_history_points
from airflow_dq_provider.model.assertion import Assertion, NumberAssertion
from airflow_dq_provider.outcomes import format1
from airflow_dq_provider.outcomes.records import series_of
from airflow_dq_provider.sql import quoting

Measurements = dict[int, Decimal]
"""Measured values by their time, in epoch microseconds."""
_FIRST_READ = 128


def baseline_entries(
    history: History, series: Collection[Series], until: int, run: str, wanted: Callable[[timedelta], int]
) -> dict[str, list[Entry]]:
    """Return each series' baselines by its key, oldest first. ``wanted`` gives how many, from their usual spacing."""
    entries, longer = history.baselines(series, until=until, run=run, count=_FIRST_READ), defaultdict(list)
    for one in series:
        if len(own := entries.get(one.key, ())) >= _FIRST_READ:
            count = wanted(timedelta(microseconds=statistics.median(b.at - a.at for a, b in pairwise(own))))
            longer[1 << (count - 1).bit_length()].append(one)
    for count, some in longer.items():
        entries |= history.baselines(some, until=until, run=run, count=count) if count > _FIRST_READ else {}
    return entries


def values_of(entries: Iterable[Entry]) -> Measurements:
    return {entry.at: Decimal(entry.baseline or 0) for entry in entries}


def for_learning(history: History, series: Collection[Series], until: int, run: str = "") -> dict[str, Measurements]:
    """Return as many of each series' values as learned bounds can use, by its key."""
    return {
        key: values_of(own) for key, own in baseline_entries(history, series, until, run, max_history_points).items()
    }


def merge_baselines(own: Measurements, borrowed: Measurements) -> Measurements:
    """Another reader measures at other moments, so its points count only from before ours, once ours are enough."""
    start = min(own) if len(own) >= MIN_POINTS else None
    return {at: value for at, value in borrowed.items() if start is None or at < start} | own


def _seed_series(assertion: Assertion) -> Series:
    return Series(series_of(assertion, "seed").key, format1.seed_key(assertion))


def seed_entry(assertion: Assertion, values: Measurements) -> Entry:
    points = [[at, quoting.number(values[at])] for at in sorted(values)]
    key = _seed_series(assertion).key
    return Entry("seed", key, assertion.id, series=key, detail={"points": points})


def seeds(history: History, assertions: Iterable[Assertion]) -> dict[str, Measurements]:
    """Return what Snowflake had measured before each assertion existed, by id, where that has been looked for."""
    return {
        entry.assertion_id: {at: Decimal(value) for at, value in entry.detail["points"]}
        for entry in history.latest_in("seed", {key for assertion in assertions for key in _seed_series(assertion)})
    }


def for_query(
    history: History,
    assertions: Collection[NumberAssertion],
    series: Mapping[str, Series],
    dmf_series: Mapping[str, Series],
    until: int,
    run: str,
) -> dict[str, Measurements]:
    """Return the earlier values of each assertion, by id. Learned bounds may borrow from those in ``dmf_series``."""
    changing = {a.id: series[a.id] for a in assertions if a.change and not a.learned}
    previous = history.baselines(changing.values(), until=until, run=run)
    earlier = {own: values_of(previous.get(one.key, ())) for own, one in changing.items()}
    learned = [assertion for assertion in assertions if assertion.learned]
    # A change is from this reader's own previous value, so it borrows nothing.
    lenders = {a.id: dmf_series[a.id] for a in learned if a.id in dmf_series and not a.change}
    found = for_learning(history, [*(series[assertion.id] for assertion in learned), *lenders.values()], until, run)
    seeded = seeds(history, (assertion for assertion in learned if assertion.id in lenders))
    for own in (assertion.id for assertion in learned):
        borrowed = merge_baselines(found.get(lenders[own].key, {}), seeded.get(own, {})) if own in lenders else {}
        earlier[own] = merge_baselines(found.get(series[own].key, {}), borrowed)
    return earlier
