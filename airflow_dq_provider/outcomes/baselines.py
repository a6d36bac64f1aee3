"""The earlier measurements that change assertions and learned conditions are judged by."""

from __future__ import annotations

import statistics
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from datetime import timedelta
from decimal import Decimal
from itertools import pairwise

from airflow_dq_provider.history.entries import Entry
from airflow_dq_provider.history.store import History
from airflow_dq_provider.learning.bounds import LEAST_POINTS, points_wanted
from airflow_dq_provider.model.assertion import Assertion
from airflow_dq_provider.model.values import digest
from airflow_dq_provider.sql import quoting

Measurements = dict[int, Decimal]
"""Measured values by their time, in epoch microseconds."""
_FIRST_READ = 128


def baseline_entries(
    history: History, series: Collection[str], until: int, run: str, wanted: Callable[[timedelta], int]
) -> dict[str, list[Entry]]:
    """Each series' baselines, oldest first. How many are ``wanted`` depends on how closely they follow each other."""

    def read(some: Collection[str], count: int) -> dict[str, list[Entry]]:
        found = defaultdict(list)
        for entry in history.baselines(some, until=until, run=run, count=count):
            found[entry.series].append(entry)
        return found

    entries, longer = read(series, _FIRST_READ), defaultdict(list)
    for key, own in entries.items():
        if len(own) >= _FIRST_READ:
            count = wanted(timedelta(microseconds=statistics.median(b.at - a.at for a, b in pairwise(own))))
            longer[1 << (count - 1).bit_length()].append(key)
    for count, some in longer.items():
        entries |= read(some, count) if count > _FIRST_READ else {}
    return entries


def measured(history: History, series: Collection[str], until: int, run: str = "") -> dict[str, Measurements]:
    entries = baseline_entries(history, series, until, run, points_wanted)
    return {key: {entry.at: Decimal(entry.baseline or 0) for entry in own} for key, own in entries.items()}


def merge_baselines(own: Measurements, borrowed: Measurements) -> Measurements:
    """Another reader measures at other moments, so its points count only from before ours, once ours are enough."""
    start = min(own) if len(own) >= LEAST_POINTS else None
    return {at: value for at, value in borrowed.items() if start is None or at < start} | own


def seed_key(assertion: Assertion) -> str:
    """Changes with what the assertion measures, and needs no connection."""
    texts = (sql.text if sql else "" for sql in (assertion.filter, assertion.statement, assertion.predicate))
    what = assertion.freshness.source if assertion.freshness else assertion.topic
    return digest(assertion.id, assertion.entity.urn, what, *map(str, assertion.fields), *texts, length=32)


def seed_entry(assertion: Assertion, past: Measurements) -> Entry:
    points = [[at, quoting.number(past[at])] for at in sorted(past)]
    key = seed_key(assertion)
    return Entry("seed", key, assertion.id, series=key, detail={"points": points})


def seeds(history: History, assertions: Iterable[Assertion]) -> dict[str, Measurements]:
    """What Snowflake held from before each assertion's time, by id. One that was never looked for is left out."""
    return {
        entry.assertion_id: {at: Decimal(value) for at, value in entry.detail["points"]}
        for entry in history.latest_in("seed", {seed_key(assertion) for assertion in assertions})
    }


def for_query(
    history: History,
    series: Mapping[str, tuple[str, str | None]],
    assertions: Collection[Assertion],
    until: int,
    run: str,
) -> dict[str, Measurements]:
    """By id. ``series`` gives each assertion's own and, except for a partition, that of its DMF to borrow from."""
    changing = [series[assertion.id][0] for assertion in assertions if assertion.change and not assertion.learned]
    pasts = {
        entry.assertion_id: {entry.at: Decimal(entry.baseline or 0)}
        for entry in history.baselines(changing, until=until, run=run)
    }
    learned = [assertion for assertion in assertions if assertion.learned and not assertion.freshness]
    # A change is from this reader's own previous value, so it borrows nothing.
    lenders = {a.id: lender for a in learned if (lender := series[a.id][1]) and not a.change}
    found = measured(history, [*(series[assertion.id][0] for assertion in learned), *lenders.values()], until, run)
    seeded = seeds(history, (assertion for assertion in learned if assertion.id in lenders))
    for own in (assertion.id for assertion in learned):
        borrowed = merge_baselines(found.get(lenders.get(own, ""), {}), seeded.get(own, {}))
        pasts[own] = merge_baselines(found.get(series[own][0], {}), borrowed)
    return pasts
