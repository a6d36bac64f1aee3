"""Reads the earlier measurements that change assertions and learned bounds are compared with."""

from __future__ import annotations

import statistics
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from datetime import timedelta
from decimal import Decimal
from itertools import pairwise
from typing import NamedTuple

from airflow_dq_provider.history.entries import Entry, Series
from airflow_dq_provider.history.store import History
from airflow_dq_provider.learning.bounds import MIN_POINTS, max_history_points
from airflow_dq_provider.model.assertion import Assertion, NumberAssertion
from airflow_dq_provider.outcomes import format1
from airflow_dq_provider.outcomes.records import series_of
from airflow_dq_provider.sql import quoting

Measurements = dict[int, Decimal]
"""Measured values by their time, in epoch microseconds."""
OVERLAP = 24
"""Each poll reads again from this many results back, so that a late row is still found and the cost stays bounded."""
_ANY_TIME = "any time"
_FIRST_READ = 128
_ACCEPTANCES_READ = 20


class Past(NamedTuple):
    """The earlier values that one assertion is compared with."""

    values: Measurements
    accepted: Collection[int] = ()
    """The times of those that someone has accepted as the new normal."""


def baseline_entries(
    history: History, series: Collection[Series], until: int, run: str, wanted: Callable[[timedelta], int]
) -> dict[str, list[Entry]]:
    """Return each series' baselines by its key, oldest first.

    ``wanted`` takes the usual time between a series' results, and returns how many of them to read.
    """
    entries, longer = history.baselines(series, until=until, run=run, count=_FIRST_READ), defaultdict(list)
    for one in series:
        if len(first_read := entries.get(one.key, ())) >= _FIRST_READ:
            count = wanted(timedelta(microseconds=statistics.median(b.at - a.at for a, b in pairwise(first_read))))
            longer[1 << (count - 1).bit_length()].append(one)
    for count, group in longer.items():
        entries |= history.baselines(group, until=until, run=run, count=count) if count > _FIRST_READ else {}
    return entries


def values_of(entries: Iterable[Entry]) -> Measurements:
    return {entry.at: Decimal(entry.baseline or 0) for entry in entries}


def for_learning(history: History, series: Collection[Series], until: int, run: str = "") -> dict[str, Measurements]:
    """Return as many of each series' values as learned bounds can use, by its key."""
    return {
        key: values_of(entries)
        for key, entries in baseline_entries(history, series, until, run, max_history_points).items()
    }


def merge_baselines(measured: Measurements, borrowed: Measurements) -> Measurements:
    """Return a reader's measurements together with those borrowed from another reader.

    The other measures at different times. So once there are enough in ``measured``, only older ones are borrowed.
    """
    start = min(measured) if len(measured) >= MIN_POINTS else None
    return {at: value for at, value in borrowed.items() if start is None or at < start} | measured


def _seed_series(assertion: Assertion) -> Series:
    return Series(series_of(assertion, "seed").key, format1.seed_key(assertion))


def seed_entry(assertion: Assertion, values: Measurements) -> Entry:
    points = [[at, quoting.number(values[at])] for at in sorted(values)]
    key = _seed_series(assertion).key
    return Entry("seed", key, assertion.id, series=key, detail={"points": points})


def seeds(history: History, assertions: Iterable[Assertion]) -> dict[str, Measurements]:
    """Return what Snowflake's DMFs had measured before each assertion existed, by id, where that has been stored."""
    return {
        entry.assertion_id: {at: Decimal(value) for at, value in entry.detail["points"]}
        for entry in history.latest_in("seed", {key for assertion in assertions for key in _seed_series(assertion)})
    }


def accepted_periods_series(assertion: Assertion, partition: str | None) -> Series:
    """Return where the accepted values of an assertion with ``per`` are kept.

    All readers take the earlier values from the table, so they share these. The partitions that only pick a time share
    theirs too, but not with the whole table, since such a partition may be just a part of a period.
    """
    assert assertion.per
    if partition:
        from airflow_dq_provider.sql.parsing import parse_filter

        mentions = parse_filter(partition, assertion.entity.platform).mentions
        columns = {one.parts[-1].text.casefold() for one in mentions if one.kind == "column" and not one.nested}
        partition = _ANY_TIME if columns == {assertion.per.field.text.casefold()} else partition
    return series_of(assertion, "", partition)


def accepted_values(history: History, series: Collection[Series]) -> dict[str, Measurements]:
    """Return the values that were last accepted as each series' new normal, by its key."""
    found: dict[str, Measurements] = defaultdict(dict)
    for entry in history.latest_in("accepted", {one.key for one in series}, _ACCEPTANCES_READ):
        found[entry.series] |= values_of([entry])
    return dict(found)


def for_query(
    history: History,
    assertions: Collection[NumberAssertion],
    series: Mapping[str, Series],
    dmf_series: Mapping[str, Series],
    until: int,
    run: str,
) -> dict[str, Past]:
    """Return the earlier values of each assertion, by id. Learned bounds may borrow from those in ``dmf_series``."""
    earlier = _learned_from(history, [a for a in assertions if a.learned], series, dmf_series, until, run)
    from_previous = [a for a in assertions if not a.learned and not a.from_last_pass]
    for passed, changing in ((False, from_previous), (True, [a for a in assertions if a.from_last_pass])):
        found = history.baselines([series[a.id] for a in changing], until=until, run=run, passed=passed)
        for assertion in changing:
            start = values_of(found.get(series[assertion.id].key, ()))
            # A change is measured from the last of the values, so the failures since its start are not learned from.
            values, accepted = earlier.get(assertion.id, Past({}))
            before = {at: value for at, value in values.items() if start and at < min(start)}
            earlier[assertion.id] = Past(before | start, accepted)
    return earlier


def _learned_from(
    history: History,
    learned: Collection[NumberAssertion],
    series: Mapping[str, Series],
    dmf_series: Mapping[str, Series],
    until: int,
    run: str,
) -> dict[str, Past]:
    # A change is measured from this reader's own previous value, so change assertions never use the DMF's values.
    borrowable = {a.id: dmf_series[a.id] for a in learned if a.id in dmf_series and not a.change}
    wanted = [*(series[assertion.id] for assertion in learned), *borrowable.values()]
    measured, accepted = for_learning(history, wanted, until, run), accepted_values(history, wanted)
    seeded = seeds(history, (assertion for assertion in learned if assertion.id in borrowable))
    earlier = {}
    for own in (assertion.id for assertion in learned):
        values, normal = measured.get(series[own].key, {}), accepted.get(series[own].key, {})
        if other := borrowable.get(own):
            values = merge_baselines(values, merge_baselines(measured.get(other.key, {}), seeded.get(own, {})))
            normal = normal or accepted.get(other.key, {})
        normal = {at: value for at, value in normal.items() if min(values, default=at) <= at <= until}
        earlier[own] = Past(values | normal, tuple(normal))
    return earlier
