"""Forecasts totals that keep growing or shrinking, such as a table's row count, from what they gain each period."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import date, tzinfo
from decimal import Decimal
from itertools import pairwise, takewhile
from typing import NamedTuple

from airflow_dq_provider.learning.forecast import (
    NEW_LEVEL_POINTS,
    NEW_ZERO_POINTS,
    REGULAR_LOAD_SHARE,
    Range,
)
from airflow_dq_provider.learning.outlook import Options, Outlook, look_ahead
from airflow_dq_provider.learning.robust_stats import quantile
from airflow_dq_provider.learning.timeline import DAY, WEEK, Timeline, day_numbers, wall_clock
from airflow_dq_provider.model.values import EXACT

_WRONG_TOTAL_FACTOR = 3
"""A gain of over this many times the upper bound means that the total is wrong, and not that a load was doubled."""
_STALL_GAPS = 7
"""A total has stalled after this many average gaps. Of loads at random times, one in a thousand comes later."""
_MIN_CHANGES = 6


@dataclass(frozen=True, slots=True)
class GrowthForecast:
    base: Decimal
    gain: Range
    """The expected change from ``base``, the last value. It is positive in the direction in which the total moves."""
    rates: list[float]
    """What the total has gained in each period."""
    outlook: Outlook
    """The forecast of those rates."""
    last_is_normal: bool
    off_course: bool
    """Whether the total has fallen or leapt, so that ``gain`` is the way back to its earlier course."""


def direction(timeline: Timeline) -> int:
    """Return 1 for a total that grows, -1 for one that shrinks, and 0 for any other series."""
    values = timeline.recent().values
    moves = [(later > earlier) - (later < earlier) for earlier, later in pairwise(values)]
    ups, downs = moves.count(1), moves.count(-1)
    along = max(ups, downs)
    if along < max(6, 0.1 * len(moves)) or along < 0.88 * (ups + downs):
        return 0
    sign = 1 if ups > downs else -1
    if not min(ups, downs):
        return sign
    # A count that resets each day or week also rises at most points, so require progress from week to week.
    week = 7 * timeline.per_day
    lag = week if len(values) >= 2 * week else min(timeline.per_day, len(values) // 2)
    gains = [max(sign * float(EXACT.subtract(later, earlier)), 0.0) for earlier, later in pairwise(values)]
    most = quantile(filter(None, gains), 0.8)
    progress = (sign * float(EXACT.subtract(b, a)) for a, b in zip(values, values[lag:], strict=False))
    return sign if quantile(progress, 0.7) >= 0.5 * lag * sum(min(gain, most) for gain in gains) / len(gains) else 0


def forecast_growth(timeline: Timeline, sign: int, options: Options, skipped: float) -> GrowthForecast:
    """Return the gain expected next. ``skipped`` is the share of the time since the last point on skipped dates."""
    gains = [sign * float(EXACT.subtract(later, earlier)) for earlier, later in pairwise(timeline.values)]
    spans = _periods_covered(timeline, gains)
    rates = [gain / span for gain, span in zip(gains, spans, strict=False)]
    outlook = look_ahead(rates, timeline.drop_oldest(1), options, rates=True, mirrored=sign < 0)
    found = outlook.ordinary
    lower, expected, upper = (rate * spans[-1] for rate in outlook.next)
    unusual = found.incidents | outlook.holidays
    lower = min(lower, lower * (1 - skipped))
    # Add up how far the latest run of incidents has left the total below its forecast.
    latest = list(takewhile(unusual.__contains__, reversed(range(len(gains))[-NEW_LEVEL_POINTS:])))
    behind = sum(found.past[index].expected * spans[index] - gains[index] for index in latest)
    wrong_total, count = False, len(latest)
    # A total that fell or leapt stays wrong until it comes back, or has gone on from there for a few points.
    for index in range(max(0, len(gains) - NEW_LEVEL_POINTS + 1), len(gains)):
        past = found.past[index]
        if index in unusual and is_wrong_total(rates[index], past):
            since = range(max(0, index - (index - 1 in found.incidents)), len(gains))
            off = sum(found.past[i].expected * spans[i] - gains[i] for i in since)
            recovery = any(_reverses(gains[i], gains[index]) for i in range(max(0, index - 12), index))
            if abs(off) > abs(gains[index]) / 2 and not recovery:
                behind, wrong_total, count = off, True, len(since)
                break
    slack = (upper - lower) / 2 * ((1 + count) ** 0.5 - 1)
    if wrong_total:
        gain = Range(lower + behind - slack, expected + behind, upper + behind + slack)
    else:
        # A missed load may be made up for.
        gain = Range(lower, expected, upper + behind + slack if behind > 0 else upper)
    last_is_normal = not wrong_total and len(gains) - 1 not in found.incidents
    return GrowthForecast(timeline.values[-1], gain, rates, outlook, last_is_normal, wrong_total)


class Stall(NamedTuple):
    seconds: float
    gains: tuple[Decimal, Decimal, Decimal]
    """The smallest, usual and largest gains that would pass."""


def find_stall(timeline: Timeline, zone: tzinfo, skip_dates: Collection[date]) -> Stall | None:
    """Return a stall if a total that is loaded at irregular times has been unchanged for far longer than usual."""
    values = timeline.values
    moves = [index for index in range(1, len(values)) if values[index] != values[index - 1]]
    if len(moves) < _MIN_CHANGES or moves[-1] == len(values) - 1 or len(moves) > REGULAR_LOAD_SHARE * moves[-1]:
        return None
    sign = direction(replace(timeline, values=[values[index] for index in (0, *moves)], step=DAY))
    gaps = [timeline.times[later] - timeline.times[earlier] for earlier, later in pairwise(moves)]
    since, now = timeline.times[moves[-1]], timeline.times[-1]
    first, today = (wall // DAY for wall in wall_clock([since, now], zone))
    holidays = DAY * sum(first < day <= today for day in day_numbers(skip_dates))
    # With under a week of history, allow three days in case this is the first weekend.
    due = since + holidays + max(_STALL_GAPS * sum(gaps) / len(gaps), 1.5 * max(gaps), 3 * DAY * (sum(gaps) < WEEK))
    accepted = now - due > WEEK and sum(time > due for time in timeline.times[:-1]) >= NEW_ZERO_POINTS
    if not sign or now <= due or accepted:
        return None
    steps = (EXACT.subtract(values[index], values[index - 1]) for index in moves)
    gains = sorted((step for step in steps if step.is_signed() == (sign < 0)), key=abs)
    usual = gains[len(gains) // 2]
    # The loads that were missed may be made up for.
    missed = math.ceil((now - since) * len(gaps) / sum(gaps))
    return Stall(now - since, (gains[0], usual, EXACT.multiply(usual, 2 * missed)))


def is_wrong_total(rate: float, past: Range) -> bool:
    """Return whether the total jumped or fell by more than an early, doubled or missed load could explain."""
    reach = _WRONG_TOTAL_FACTOR * max(past.upper, 0.0)
    return reach > 0 and (rate > reach or rate < min(past.lower, 0.0) - past.upper)


def _reverses(earlier: float, later: float) -> bool:
    """Return whether two gains roughly cancel out."""
    return abs(earlier + later) < abs(later) / 2


def _periods_covered(timeline: Timeline, gains: Sequence[float]) -> list[float]:
    """Return how many periods each gain covers, and the next one.

    Periods are counted in ticks, in elapsed time or as one for each gain, whichever gives the steadiest rate.
    """
    clock = [(later - earlier) / timeline.step for earlier, later in pairwise(timeline.times)]
    ticks = [later - earlier for earlier, later in pairwise(timeline.ticks)]
    # The two differ by a whole step only when the clocks change.
    schedule = [
        max(own if abs(own - real) < 0.75 else round(real), 1.0) for own, real in zip(ticks, clock, strict=True)
    ]
    options = [schedule, clock] if timeline.regular else [clock, [1.0] * len(clock)]

    def roughness(spans: Sequence[float]) -> float:
        rates = [gain / span for gain, span in zip(gains[-100:], spans[-101:-1], strict=True) if gain > 0]
        return quantile((abs(a - b) / (a + b) for a, b in pairwise(rates)), 0.7)

    best = min(options, key=roughness)
    return best if roughness(best) < 0.8 * roughness(options[0]) else options[0]
