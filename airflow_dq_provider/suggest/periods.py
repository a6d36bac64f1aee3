"""Finds the column that says when a row happened, and a period in which the table gets a steady number of rows."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from datetime import timedelta
from decimal import Decimal
from statistics import median
from typing import NamedTuple

from airflow_dq_provider.collect.aggregates import micros
from airflow_dq_provider.collect.reader import Reader
from airflow_dq_provider.learning.bounds import learn_bounds, max_history_points
from airflow_dq_provider.learning.results import COUNT, Bounds
from airflow_dq_provider.metrics.periods import Periods
from airflow_dq_provider.model.slices import Period
from airflow_dq_provider.model.tables import TIMES
from airflow_dq_provider.model.values import EPOCH, to_micros
from airflow_dq_provider.suggest.evidence import ColumnStats, Evidence, PeriodVolume
from airflow_dq_provider.suggest.vocabulary import EVENTS, LOADS, OTHER_TIMES, PLAIN_TIMES, REWRITTEN

_DAY = 86400 * 10**6
_MOST_COLUMNS = 2
_LEAST_FILLED = 0.99
_LEAST_ROWS = 20
"""In a typical period. With fewer, chance alone moves a count by half."""
_MOST_FLAGGED = 0.15
_DAYS_READ = 72 * 31


class _Scale(NamedTuple):
    period: Period
    length: timedelta
    least: int
    """How many whole periods the table must have."""
    replayed: int
    longest_pause: int
    """After more empty periods than this, the table has stopped."""


_SCALES = (
    _Scale("day", timedelta(days=1), 21, 28, 6),
    _Scale("week", timedelta(weeks=1), 12, 13, 1),
    _Scale("month", timedelta(days=30), 10, 12, 1),
)


def find_period_volume(reader: Reader, evidence: Evidence) -> PeriodVolume | None:
    """Return the shortest period whose row counts a learned condition can follow. It scans at most twice."""
    for stats in _event_columns(evidence)[:_MOST_COLUMNS]:
        days = _count_by_day(reader, evidence, stats)
        for scale in _SCALES if days else ():
            if found := _try_scale(evidence, stats, scale, days):
                return found
    return None


def _event_columns(evidence: Evidence) -> list[ColumnStats]:
    """Return the columns that may say when a row happened or arrived, the likeliest first."""

    def rank(stats: ColumnStats) -> int:
        kinds = (bool(stats.words & EVENTS), stats.words <= PLAIN_TIMES, bool(stats.words & LOADS), True)
        return kinds.index(True)

    columns = (
        stats
        for stats in evidence.columns.values()
        if stats.family in TIMES
        and stats.high is not None
        and stats.count >= _LEAST_FILLED * evidence.rows
        and stats.count >= _LEAST_ROWS * min(scale.least for scale in _SCALES)
        and not stats.words & (OTHER_TIMES | REWRITTEN)
    )
    return sorted(columns, key=rank)


def _count_by_day(reader: Reader, evidence: Evidence, stats: ColumnStats) -> dict[int, int]:
    """Return the rows of each day of UTC, by its number. A column that lies partly in the future gets none."""
    assert stats.high is not None
    dialect, now = evidence.dialect, to_micros(evidence.now)
    at, since = micros(dialect, stats.column), (min(int(stats.high), now) // _DAY - _DAYS_READ) * _DAY
    # A time without a zone may be up to a day ahead of UTC. All that is later is counted as one day.
    future = now // _DAY + 2
    day = Periods("day", "UTC", stats.column.type).index_sql(dialect, dialect.quoted(stats.name))
    sql = (
        f"SELECT CASE WHEN {at} >= {future * _DAY} THEN {future} ELSE {day} END AS D, COUNT(*) AS N"
        f" FROM {evidence.source} WHERE {at} >= {max(since, 0)} GROUP BY 1"
    )
    days = {int(row["D"]): int(row["N"]) for row in reader.rows("rows by period", evidence.label, sql) or ()}
    return {} if days.pop(future, 0) > (1 - _LEAST_FILLED) * stats.count else days


def _try_scale(evidence: Evidence, stats: ColumnStats, scale: _Scale, days: Mapping[int, int]) -> PeriodVolume | None:
    periods = Periods(scale.period, "UTC", stats.column.type)
    counts: Counter[int] = Counter()
    for day, rows in days.items():
        counts[periods.index_of(EPOCH + timedelta(days=day))] += rows
    (latest,) = periods.latest(evidence.now)
    last_filled = max((index for index in counts if index <= latest), default=latest)
    has_stopped = latest - last_filled > scale.longest_pause
    # The table's first period is usually a part of one, and so is the last of a table that has stopped.
    whole = range(min(counts) + 1, last_filled if has_stopped else latest + 1)
    recent = whole[-scale.replayed :]
    if len(whole) < scale.least or (typical := median(counts[index] for index in recent)) < _LEAST_ROWS:
        return None
    bounds = {index: found for index in recent if (found := _bounds(periods, scale, counts, index))}
    flagged = [index for index, found in bounds.items() if not found.holds(Decimal(counts[index]))]
    if not bounds or len(flagged) > _MOST_FLAGGED * len(bounds):
        return None
    return PeriodVolume(
        stats,
        scale.period,
        typical=round(typical),
        replayed=len(bounds),
        flagged=[periods.start(index).date() for index in flagged],
        ended_on=(EPOCH + timedelta(days=max(days))).date() if has_stopped else None,
        failing_now=(counts[latest], bounds[latest]) if latest in flagged else None,
    )


def _bounds(periods: Periods, scale: _Scale, counts: Counter[int], judged: int) -> Bounds | None:
    """Return the bounds that ``check`` would learn for a period, or None if it would still be learning."""
    oldest = judged - max_history_points(scale.length)
    first = min((index for index in counts if index >= oldest), default=judged)
    earlier = range(oldest if first == oldest else first + 1, judged)
    points = [(periods.start(index), Decimal(counts[index])) for index in earlier]
    found = learn_bounds(points, periods.start(judged), per_period=True, limits=COUNT)
    return found if isinstance(found, Bounds) else None
