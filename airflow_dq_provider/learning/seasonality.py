"""Finds the trend of a series, and the effect of each weekday and hour. Values are logarithms, so effects add."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from airflow_dq_provider.learning.robust_stats import median, quantile, robust_stdev

_RECENT_CYCLES = 7
"""Each slot is estimated from this many of its latest values, so that a lasting change to one weekday is learned."""


@dataclass(slots=True)
class Seasonality:
    """How far each slot is above or below the level. A slot is a tick's place in the week, such as Monday 09:00."""

    effects: list[float]
    seen: set[int]
    idle: set[int] = field(default_factory=set)
    """Slots in which the value is normally zero, though in others it is not."""
    weekly: bool = False
    daily: bool = False
    effects_per_point: float = 0.0
    """The number of effects over the number of points. The higher it is, the more past errors understate the noise."""


def find_trend(ticks: Sequence[int], logs: Sequence[float], per_day: int) -> float:
    """Return the change per tick, from pairs of points a week or a day apart. A single jump is not a trend."""
    span, week = ticks[-1] - ticks[0] if ticks else 0, 7 * per_day
    # Points a week or more apart have no weekly rhythm to pass for a trend, so fewer will do.
    if len(ticks) < (6 if span >= (len(ticks) - 1) * week else 12):
        return 0.0
    lag = week if per_day == 1 or span >= 3 * week else per_day
    by_tick = dict(zip(ticks, logs, strict=True))
    slopes = [(log - by_tick[tick - lag]) / lag for tick, log in by_tick.items() if tick - lag in by_tick]
    if len(slopes) < max(5, len(ticks) / 3) or span > 4 * per_day * len(ticks):
        apart = max(1, min(len(ticks) // 5, 6))
        pairs = zip(ticks, logs, ticks[apart:], logs[apart:], strict=False)
        slopes = [(after - before) / (end - start) for start, before, end, after in pairs if end > start]
    slopes = sorted(slopes[-28 * per_day :])
    trim = 0.22 if len(slopes) > 12 else 0.0
    low, middle, high = (quantile(slopes, share) for share in (trim, 0.5, 0.99 - trim))
    return min(middle, 3 * low) if low > 0 else max(middle, 3 * min(high, 0.0))


def find_seasonality(ticks: Sequence[int], logs: Sequence[float], zeros: Sequence[bool], per_day: int) -> Seasonality:
    """Estimate effects for coarse groups of slots, such as weekends, and then finer ones. Keep those above noise."""
    week = 7 * per_day
    slots = [tick % week for tick in ticks]
    seasonality = Seasonality([0.0] * week, set(slots))
    if len(seasonality.seen) < 2:
        return seasonality
    hours = [slot % per_day for slot in range(week)]
    days = [slot // per_day for slot in range(week)]
    shifts = [hour + per_day * (day >= 5) for hour, day in zip(hours, days, strict=True)]
    relative = _subtract_weekly_levels(ticks, slots, logs, zeros, week)
    by_slot = {slot: values[-_RECENT_CYCLES:] for slot, values in _grouped(slots, relative).items()}
    noise = _noise(by_slot) if ticks[-1] - ticks[0] > 1.2 * week else math.inf
    noise = min(noise, _noise(_grouped(map(shifts.__getitem__, slots), relative)))
    effects = [median(relative)] * week
    for key in (hours, days, shifts, range(week)) if per_day > 1 else (shifts, days):
        left: dict[int, list[float]] = defaultdict(list)
        for slot, values in by_slot.items():
            before = effects[slot]
            left[key[slot]] += [value - before for value in values]
        own = {group: effect for group, values in left.items() if (effect := _significant_effect(values, noise))}
        effects = [effect + own.get(group, 0.0) for group, effect in zip(key, effects, strict=True)]
        seasonality.effects_per_point += len(own) / len(ticks)
        marked = sum(abs(effect) > max(2 * noise, 0.02) for effect in own.values())
        seasonality.daily |= key is hours and marked > 0
        seasonality.weekly |= key is not hours and marked > len(left) // 8
    seasonality.effects = effects
    return _with_idle_slots(seasonality, slots, zeros, shifts) if any(zeros) else seasonality


def _with_idle_slots(
    seasonality: Seasonality, slots: Sequence[int], zeros: Sequence[bool], shifts: Sequence[int]
) -> Seasonality:
    """Mark the slots in which the value is normally 0, such as weekends for a weekday load."""
    effects = seasonality.effects
    low = max(effects[slot] for slot in seasonality.seen) - 1
    busy = [zero for slot, zero in zip(slots, zeros, strict=True) if effects[slot] >= low]
    if sum(busy) > 0.2 * len(busy):
        # Busy slots have many zeros too, so any pattern in the zeros is chance.
        return Seasonality([0.0] * len(effects), seasonality.seen)
    alone, alike = _grouped(slots, zeros), _grouped(map(shifts.__getitem__, slots), zeros)
    for slot, effect in enumerate(effects):
        if (
            effect < low
            and median(alone[slot][-_RECENT_CYCLES:] if len(alone[slot]) > 1 else alike[shifts[slot]]) > 0.5
        ):
            seasonality.idle.add(slot)
    return seasonality


def _grouped(keys: Iterable[int], values: Iterable[float]) -> dict[int, list[float]]:
    groups = defaultdict(list)
    for key, value in zip(keys, values, strict=True):
        groups[key].append(value)
    return groups


def _subtract_weekly_levels(
    ticks: Sequence[int], slots: Sequence[int], logs: Sequence[float], zeros: Sequence[bool], week: int
) -> list[float]:
    """Subtract each week's own level, so that a change of level is not mistaken for seasonality."""
    usual = {slot: median(values) for slot, values in _grouped(slots, logs).items()}
    weeks = [(ticks[-1] - tick) // week for tick in ticks]
    offsets = defaultdict(list)
    for number, slot, log, zero in zip(weeks, slots, logs, zeros, strict=True):
        if not zero:
            offsets[number].append(log - usual[slot])
    levels = {number: median(values) for number, values in offsets.items() if len(values) > 2}
    return [log if zero else log - levels.get(n, 0.0) for n, log, zero in zip(weeks, logs, zeros, strict=True)]


def _noise(groups: dict[int, list[float]]) -> float:
    """Return the standard deviation within the groups, or infinity if there are too few points to tell."""
    steps = [later - earlier for values in groups.values() for earlier, later in pairwise(values[-_RECENT_CYCLES:])]
    # Steps between zeros say nothing about the noise of the rest.
    moved = [step for step in steps if step]
    steps = moved if len(moved) >= max(5, len(steps) / 5) else steps
    return robust_stdev(steps) / math.sqrt(2) if len(steps) >= 5 else math.inf


def _significant_effect(values: list[float], noise: float) -> float:
    """Return the median of the values, or 0 if noise could explain it."""
    count = len(values)
    if count < 2:
        return 0.0
    values.sort()
    low, high = values[(count - 1) // 2], values[count // 2]
    # Of two middle values, use the one nearer to 0, since the other may be an incident.
    cautious = low if low > 0 else min(high, 0.0)
    if abs(cautious) <= 2.5 * noise / math.sqrt(count) + 1e-12:
        return 0.0
    return (low + high) / 2 if high - low < 4 * noise else cautious
